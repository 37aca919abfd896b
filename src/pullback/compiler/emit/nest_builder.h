// From a group of statements to a nest.
#pragma once

#include "pullback/compiler/emit/frame.h"
#include "pullback/compiler/emit/schedule.h"

namespace pullback::detail::compiler {

// What all the nests of a procedure share.
struct Setting {
  const Storage& storage;
  const Strides& strides;
  Frame& frame;
  // Whether `chain` is taken as a plain product, and the run is spoiled if that makes a NaN.
  bool plain_products = true;
};

struct BuiltNest {
  std::shared_ptr<const Nest> nest;
  Buffers buffers;
  std::vector<int> slots;
  // The members whose targets must be cleared first, since their totals pass through memory.
  std::vector<const Member*> unfinished;
};

// Without `loops`, every fresh fold is marked as whole, as `choose_schedule` takes it.
BuiltNest build_nest(const Group& group, const Schedule& schedule,
                     const std::vector<LoopFacts>& loops, const Setting& setting);

}  // namespace pullback::detail::compiler

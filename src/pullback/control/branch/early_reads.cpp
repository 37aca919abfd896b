#include "pullback/control/branch/early_reads.h"

#include <algorithm>
#include <limits>
#include <unordered_set>
#include <utility>

#include "pullback/analysis/dependence.h"
#include "pullback/control/body.h"
#include "pullback/control/branch/cond_op.h"
#include "pullback/control/stored.h"
#include "pullback/graph/lists.h"
#include "pullback/graph/node.h"
#include "pullback/graph/visible.h"
#include "pullback/ops/shape/create.h"
#include "pullback/ops/shape/pieces.h"

namespace pullback::detail {
namespace {

constexpr double unbounded = std::numeric_limits<double>::infinity();

double elements_of(const ValueType& type) {
  double elements = 1;
  for (const Extent& extent : type.shape) {
    if (!extent.is_fixed()) {
      return unbounded;
    }
    elements *= static_cast<double>(extent.fixed);
  }
  return elements;
}

bool is_large(const Array& x) {
  return !is_fixed(x.shape()) || element_count(fixed_dims(x.shape())) > short_axis;
}

// One side of the reverse pass, cut after the operations that make small arrays from large ones.
class SplitSide {
 public:
  SplitSide(Staged staged, const std::unordered_set<const Output*>& cotangents)
      : staged_(std::move(staged)), results_(graph().outputs) {
    Flags is_cotangent;
    for (const Array& capture : staged_.captures) {
      is_cotangent.push_back(cotangents.contains(&output_of(capture)));
    }
    const Flags late =
        downstream(graph(), joined(chosen(graph().inputs, is_cotangent), visible_values(graph())));
    for (const ValueId id : effects_of(graph())) {
      (late[id] ? results_ : early_effects_).push_back(id);
    }
    const Flags parts = small_parts(late);
    const Flags needed = upstream(graph(), results_, parts);
    for (const ValueId id : graph().inputs) {
      frees_an_array_ =
          frees_an_array_ || (!needed[id] && elements_of(graph().types[id]) > short_axis);
    }
    for (ValueId id = 0; frees_an_array_ && id < std::ssize(needed); ++id) {
      if (needed[id] && parts[id]) {
        cut_.push_back(id);
      }
    }
    if (!frees_an_array_) {
      results_ = joined(results_, std::exchange(early_effects_, {}));
    }
  }

  [[nodiscard]] std::size_t reads() const { return cut_.size(); }
  [[nodiscard]] bool has_first_half() const { return !cut_.empty() || !early_effects_.empty(); }

  // The values on the cut, or zeros like them if the side is not `taken`.
  [[nodiscard]] Arrays read(bool taken) const {
    if (taken) {
      const Graph half = extract(graph(), graph().inputs, joined(cut_, early_effects_));
      return part(replay(half, staged_.captures), 0, cut_.size());
    }
    Arrays nothing;
    for (const ValueId id : cut_) {
      Shape shape;
      for (const Extent& extent : graph().types[id].shape) {
        shape.emplace_back(extent.fixed);
      }
      nothing.push_back(zeros(shape, graph().types[id].dtype));
    }
    return nothing;
  }

  [[nodiscard]] Arrays finish(const Arrays& read) const {
    const Graph rest = extract(graph(), joined(graph().inputs, cut_), results_);
    return part(replay(rest, joined(staged_.captures, read)), 0, graph().outputs.size());
  }

 private:
  [[nodiscard]] const Graph& graph() const { return staged_.graph; }

  [[nodiscard]] Flags small_parts(const Flags& late) const {
    Flags parts(graph().types.size());
    for (const Instruction& step : graph().instructions) {
      double largest = 0;
      for (const ValueId id : step.inputs) {
        largest = std::max(largest, elements_of(graph().types[id]));
      }
      for (const ValueId id : step.outputs) {
        parts[id] = !late[id] && largest > short_axis && !reads_storage(*step.op) &&
                    4 * elements_of(graph().types[id]) < largest;
      }
      if (reads_storage(*step.op)) {
        parts[step.inputs[0]] = false;
      }
    }
    return parts;
  }

  Staged staged_;
  ValueIds results_;
  ValueIds early_effects_;  // They go with the reads, since they may need a large array.
  ValueIds cut_;
  bool frees_an_array_ = false;
};

}  // namespace

Arrays apply_reverse_cond(const Array& predicate, FunctionRef<Arrays(bool)> branch,
                          const Arrays& primals, const Cotangents& cotangents) {
  std::unordered_set<const Output*> given;
  for (const Cotangent& cotangent : cotangents) {
    if (cotangent.values.defined() && cotangent.values.is_traced()) {
      given.insert(&output_of(cotangent.values));
    }
  }
  if (given.empty() || std::ranges::none_of(primals, is_large)) {
    return apply_cond(predicate, branch);
  }
  const SplitSide first(defer("cond", [&] { return branch(true); }), given);
  const SplitSide second(defer("cond", [&] { return branch(false); }), given);
  Arrays read;
  if (first.has_first_half() || second.has_first_half()) {
    read = apply_cond(predicate,
                      [&](bool which) { return joined(first.read(which), second.read(!which)); });
  }
  return apply_cond(predicate, [&](bool which) {
    return which ? first.finish(part(read, 0, first.reads()))
                 : second.finish(part(read, first.reads()));
  });
}

}  // namespace pullback::detail

// What `simplify` asks of operations that hold graphs. Both are mixins beside `Op`, for operations
// that are `long_running`.
#pragma once

#include <cstddef>

#include "pullback/graph/graph.h"

namespace pullback::detail {

class Prunable {
 public:
  // The inputs that its checks and the `needed` outputs depend on.
  [[nodiscard]] virtual Flags needed_inputs(const Flags& needed) const = 0;

  // The operation without the work for the other outputs, which may be left undefined, as the
  // inputs that are not needed may be. An empty result declines, if all of those are needed.
  [[nodiscard]] virtual Arrays pruned(const Arrays& inputs, const Flags& needed) const = 0;

  // Whether `other`, which has the same name and attributes, holds the same graphs.
  [[nodiscard]] virtual bool holds_same(const Op& other) const = 0;

 protected:
  ~Prunable() = default;
};

class Joinable {
 public:
  // How many of the first inputs say which steps a loop takes, or which side a branch does.
  [[nodiscard]] virtual std::size_t trip_inputs() const = 0;

  // Whether its last output is how many steps it took. It then joins a loop of that many steps,
  // which is given none of the inputs of its trip.
  [[nodiscard]] virtual bool counts_steps() const { return false; }

  // The outputs of this operation and then those of `other`, from one. The two have the same name,
  // attributes and trip. An empty result declines, if that would save nothing or move a check.
  [[nodiscard]] virtual Arrays joined_with(const Arrays& inputs, const Op& other,
                                           const Arrays& other_inputs) const = 0;

 protected:
  ~Joinable() = default;
};

template <class Mixin>
const Mixin* nested_as(const Op& op) {
  return op.traits().long_running ? dynamic_cast<const Mixin*>(&op) : nullptr;
}

}  // namespace pullback::detail

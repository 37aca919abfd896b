// Finds, among traced values, those that equal operations have made from equal inputs.
#pragma once

#include <cstddef>
#include <unordered_map>
#include <utility>

#include "pullback/graph/node.h"

namespace pullback::detail {

class EqualValues {
 public:
  // The first of the values shown so far that is known to equal `x`. It looks a few operations
  // back.
  Array first_like(const Array& x) { return first_like(x, 0); }

 private:
  struct Made {
    Array value;
    Arrays inputs;  // The first of each.
  };

  Array first_like(const Array& x, int depth);

  // A value that was shown, which the entry keeps alive, and its first.
  std::unordered_map<const Output*, std::pair<Array, Array>> answers_;
  std::unordered_multimap<std::size_t, Made> made_;
};

}  // namespace pullback::detail

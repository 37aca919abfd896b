// Combining slices into an array. Under `jit` this is done in place if nothing else reads it.
#pragma once

#include <cstdint>

#include "pullback/graph/array.h"

namespace pullback::detail {

enum class Combine : std::uint8_t {
  set,           // The last of equal indices wins.
  set_distinct,  // The caller knows that no index repeats.
  add,
  minimum,
  maximum,
};

// `x`, with slice k of `values` combined into its slice indices[k] along `axis`, in that order.
// The indices are as `gather` takes them, and the dtypes and the other sizes agree.
Array scatter_into(const Array& x, const Array& indices, const Array& values, int axis,
                   Combine combine);

// Whether comparing each of `count` indices with each costs less than a pass over their axis.
bool are_few_indices(const Size& count, const Size& length);

}  // namespace pullback::detail

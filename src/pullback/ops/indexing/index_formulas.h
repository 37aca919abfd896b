// Formulas for the operations that read or write at indices.
#pragma once

#include "pullback/graph/formula.h"

namespace pullback::detail {

// A look-up along `axis` by the int64 `indices` in `input`, whose other axes are the first of
// `index`. An index that is out of range, as `no_slice` is, gives place 0.
struct Pick {
  Pick(Elements& in, std::size_t input, std::size_t indices_rank, Place index, std::size_t axis,
       const Extent& length);

  Place place;
  Scalar is_valid;
};

// The places that the indices in `input` pick along `axis`, if they are known to be a range within
// its `length`. Otherwise empty.
PlaceFunction picked_range(const Formula& formula, std::size_t input, std::size_t axis,
                           const Extent& length);

// The rule of an update or a scatter, whose values and indices are in the inputs from
// `first_input`.
struct Scatter {
  std::size_t first_input = 0;
  std::size_t axis = 0;
  Fold fold = Fold::add;
};

// Into zeros if the values are input 0, and otherwise into input 0. Adding drops an index that is
// out of range, and the other folds fail at one.
void lower_scatter(Formula& formula, Scatter scatter);

}  // namespace pullback::detail

// The products of the chain rule, and what they know of their zeros.
//
// A derivative is *live* at an element that a seed reaches. Elsewhere it is zero by structure, and
// wins over any slope. A live zero is only a number, and makes NaN of an infinite slope.
#pragma once

#include <cstdint>

#include "pullback/ops/elementwise/elementwise_op.h"

namespace pullback::detail {

// The elements at which neither factor's zero wins.
struct Exposure {
  Array where;  // Bools. Undefined is nowhere.
  // Holds only for the derivatives of the product, and so costs nothing in a compiled program.
  bool latent = false;
};

// The product of a tangent or cotangent with a partial, as cheaply as the partial allows.
Array times_partial(const Array& derivative, const Factors& partial, const Exposure& exposure = {});

// `slope`, which jumps where `gap` leaves zero at the elements `at`. Its derivative there is NaN.
Array jumping_slope(const Array& slope, const Array& at, const Array& gap);

// The derivative, with NaN for its finite elements that are `doubtful`. None is if the scalar
// `all_clear` holds, which is cheaper to find and is all that an `UnmaskedPlan` looks at.
Array spoiled(const Array& derivative, const Array& doubtful, const Array& all_clear);

// The derivative with its `live` zeros written as -0 and the others as +0, so that the difference
// survives a move through a loop or a branch. `is_marked_live` reads it.
Array mark_live(const Array& derivative, const Array& live);
Array is_marked_live(const Array& derivative);

// The arguments of the `mark_live` that made `x`, or else `x` and nothing.
struct Marked {
  Array derivative;
  Array live;
};
Marked unmarked(const Array& x);

}  // namespace pullback::detail

// Which elements of a derivative are live (see `ops/elementwise/chain.h`) after an operation that
// is not elementwise. A mask is bools shaped like the derivative, or a scalar that stands for them
// all.
#pragma once

#include "pullback/graph/op.h"

namespace pullback::detail {

// `a & b` and `a | b`, which cost nothing if either is a known scalar.
Array both(const Array& a, const Array& b);
Array either(const Array& a, const Array& b);

// Whether the mask is a known scalar of this value.
bool is_everywhere(const Array& mask, bool value);

// The mask as a scalar, if it is known to hold everywhere.
Array compact(const Array& mask);

// The mask as ones and zeros with the type of `like`.
Array as_weights(const Array& mask, const Array& like);

// The masks of `tangents`, which `op` has made from those `given`, with the masks `live`.
Arrays reach_forward(const Op& op, const Primal& primal, const Arrays& live, const Arrays& given,
                     const Arrays& tangents);

// The masks of the values of `cotangents`, which `op` has made from cotangents with the masks
// `live`. Only the `wanted` ones are found.
Arrays reach_backward(const Op& op, const Primal& primal, const Arrays& live,
                      const Cotangents& cotangents, const Flags& wanted);

// The elements of `to` that may be computed with those of `from` where `mask` holds, if nothing is
// known but that the first `members` axes of both are a batch.
Array across(const Array& mask, const Array& from, const Array& to, int members);

// How many of the first axes of `input` the operation seems to treat as a batch.
int member_axes(const Op& op, const Primal& primal, const Array& input);

}  // namespace pullback::detail

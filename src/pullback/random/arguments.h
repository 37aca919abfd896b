// What the draws share: checks of their arguments, and the uniform numbers that they begin with.
#pragma once

#include <optional>
#include <string_view>

#include "pullback/ops/elementwise/arithmetic.h"
#include "pullback/ops/shape/shape.h"
#include "pullback/ops/shape/size.h"

namespace pullback::random::detail {

using pullback::detail::broadcast_as;
using pullback::detail::broadcast_shapes;
using pullback::detail::require;

void check_key(std::string_view caller, const Array& key);
void check_floating(std::string_view caller, DType dtype);
void check_sizes(std::string_view caller, const Shape& shape);
// As int64.
Array integer_scalar(std::string_view caller, std::string_view name, const Array& x);
// As float64. It must be real.
Array parameter(std::string_view caller, const Array& x);
// `dtype`, or else the one that goes with the parameters.
DType floating_dtype(std::string_view caller, std::optional<DType> dtype, const Arrays& parameters);
// `x` broadcast to `shape`, unless it is a scalar.
Array spread(std::string_view caller, const Array& x, const Shape& shape);

// One of the keys that `split` gives.
Array subkey(std::string_view caller, const Array& key, int index);
Array draw_bits(std::string_view caller, const Array& key, const Shape& shape);
// Uniform on (0, 1): (k + 1/2) / 2^52, where k is the high 52 of the bits.
Array draw_fractions(std::string_view caller, const Array& key, const Shape& shape);
// On [0, span), with `span` read as unsigned.
Array below(const Array& key, const Array& span);

}  // namespace pullback::random::detail

// A key's counters are shared out so that no two uses meet: draws count up from 0, `split` counts
// down from -1, and `fold_in` has the lowest.
#include "pullback/random/random.h"

#include <cstdint>
#include <string_view>

#include "pullback/ops/elementwise/arithmetic.h"
#include "pullback/ops/elementwise/math.h"
#include "pullback/ops/indexing/take.h"
#include "pullback/ops/reduce/reduce.h"
#include "pullback/ops/shape/create.h"
#include "pullback/ops/shape/shape.h"
#include "pullback/ops/shape/size.h"
#include "pullback/random/arguments.h"
#include "pullback/random/kernels.h"

namespace pullback::random {
namespace {

using namespace detail;

// On [0, 1), from as many of the high bits as `dtype` has digits.
Array unit_interval(const Array& bits, DType dtype) {
  const int digits = dtype == DType::float32 ? 24 : 53;
  const std::int64_t count = std::int64_t{1} << digits;
  const Array whole = bitwise_right_shift(bits, 64 - digits) & (count - 1);
  return astype(whole, dtype) * (1.0 / static_cast<double>(count));
}

}  // namespace

Array key(const Array& seed) { return integer_scalar("random.key", "seed", seed); }

Array split(const Array& key, const Size& n) {
  check_key("random.split", key);
  if (n.is_fixed() && n.fixed() < 0) {
    throw ValueError("random.split: `n` must not be negative, but is ", n, ".");
  }
  return detail::threefry(key, ~arange(n));
}

Array fold_in(const Array& key, const Array& data) {
  constexpr std::string_view caller = "random.fold_in";
  check_key(caller, key);
  return detail::threefry(detail::threefry(key, INT64_MIN), integer_scalar(caller, "data", data));
}

Array bits(const Array& key, const Shape& shape) { return draw_bits("random.bits", key, shape); }

Array uniform(const Array& key, const Shape& shape, DType dtype, const Array& minval,
              const Array& maxval) {
  constexpr std::string_view caller = "random.uniform";
  check_floating(caller, dtype);
  Array unit = unit_interval(draw_bits(caller, key, shape), dtype);
  const auto is = [](const Array& x, double value) {
    return x.rank() == 0 && !x.is_traced() && x.item() == value;
  };
  if (is(minval, 0) && is(maxval, 1)) {
    return unit;
  }
  const Array low = astype(minval, dtype);
  const Array high = astype(maxval, dtype);
  const Array span = high - low;
  require(all((span >= 0) & isfinite(span)), ErrorKind::value,
          "random.uniform: `maxval - minval` must be finite and not negative.");
  const Array draws = low + broadcast_as(caller, span, shape) * unit;
  return where(draws < high, draws, nextafter(high, low));  // Rounding must not reach `maxval`.
}

Array normal(const Array& key, const Shape& shape, DType dtype) {
  constexpr std::string_view caller = "random.normal";
  check_floating(caller, dtype);
  return astype(detail::normal_from_bits(draw_bits(caller, key, shape)), dtype);
}

Array bernoulli(const Array& key, const Array& p, const std::optional<Shape>& shape) {
  constexpr std::string_view caller = "random.bernoulli";
  const Array unit =
      unit_interval(draw_bits(caller, key, shape.value_or(p.shape())), DType::float64);
  require(all((p >= 0) & (p <= 1)), ErrorKind::value, "random.bernoulli: `p` must be in [0, 1].");
  return unit < broadcast_as(caller, p, unit.shape());
}

Array randint(const Array& key, const Shape& shape, const Array& minval, const Array& maxval,
              DType dtype) {
  constexpr std::string_view caller = "random.randint";
  check_key(caller, key);
  if (!is_integer(minval.dtype()) || !is_integer(maxval.dtype()) || !is_integer(dtype)) {
    throw TypeError(caller, ": `minval`, `maxval` and `dtype` must be of integers, but are ",
                    minval.dtype(), ", ", maxval.dtype(), " and ", dtype, ".");
  }
  const Array low = astype(minval, DType::int64);
  const Array high = astype(maxval, DType::int64);
  require(all(low < high), ErrorKind::value, "random.randint: `minval` must be below `maxval`.");
  if (dtype == DType::int32) {
    require(all((low >= INT32_MIN) & (high - 1 <= INT32_MAX)), ErrorKind::value,
            "random.randint: the range does not fit in int32.");
  }
  return astype(low + below(key, broadcast_as(caller, high - low, shape)), dtype);
}

Array permutation(const Array& key, const Array& x, int axis) {
  constexpr std::string_view caller = "random.permutation";
  check_key(caller, key);
  const auto order = [&key](const Size& n) {
    return detail::shuffled_order(below(key, arange(n) + 1));
  };
  if (x.rank() == 0) {
    const Array count = integer_scalar(caller, "x", x);
    require(count >= 0, ErrorKind::value, "random.permutation: the count {} is negative.", {count});
    return order(Size(count));
  }
  axis = pullback::detail::checked_axis(caller, axis, x.rank());
  return pullback::detail::take_checked(x, order(x.shape(axis)), axis);
}

}  // namespace pullback::random

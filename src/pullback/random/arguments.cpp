#include "pullback/random/arguments.h"

#include "pullback/graph/parts.h"
#include "pullback/ops/elementwise/math.h"
#include "pullback/ops/shape/create.h"
#include "pullback/random/kernels.h"
#include "pullback/random/random.h"

namespace pullback::random::detail {

void check_key(std::string_view caller, const Array& key) {
  if (key.dtype() != DType::int64 || key.is_weak()) {
    throw TypeError(caller, ": `key` must come from `random.key`, `split` or `fold_in`, but is ",
                    key.is_weak() ? "a plain number" : to_text(key.type()), ".");
  }
  if (key.rank() > 0) {
    throw ShapeError(caller, ": `key` must be one key, but has shape ", key.shape(),
                     ". Pick one, or map over them with `vmap`.");
  }
}

Array integer_scalar(std::string_view caller, std::string_view name, const Array& x) {
  if (!is_integer(x.dtype()) || x.rank() > 0) {
    throw TypeError(caller, ": `", name, "` must be an integer scalar, but is ", x.type(), ".");
  }
  return astype(x, DType::int64);
}

void check_floating(std::string_view caller, DType dtype) {
  if (!is_floating(dtype)) {
    throw TypeError(caller, ": `dtype` must be float32 or float64, but is ", dtype, ".");
  }
}

void check_sizes(std::string_view caller, const Shape& shape) {
  for (const Size& size : shape) {
    if (size.is_fixed() && size.fixed() < 0) {
      throw ShapeError(caller, ": the shape ", shape, " has a negative size.");
    }
  }
}

Array draw_bits(std::string_view caller, const Array& key, const Shape& shape) {
  check_key(caller, key);
  check_sizes(caller, shape);
  return threefry(key, reshape(arange(element_count(shape)), shape));
}

Array below(const Array& key, const Array& span) {
  const auto half = [&](int index) { return bits(threefry(key, ~index), span.shape()); };
  return scale_fraction(half(0), half(1), span);
}

Array draw_fractions(std::string_view caller, const Array& key, const Shape& shape) {
  const Array whole = bitwise_right_shift(draw_bits(caller, key, shape), 12);
  return (astype(whole & ((std::int64_t{1} << 52) - 1), DType::float64) + 0.5) * 0x1p-52;
}

Array subkey(std::string_view caller, const Array& key, int index) {
  check_key(caller, key);
  return threefry(key, ~index);
}

Array parameter(std::string_view caller, const Array& x) {
  pullback::detail::require_real(caller, x);
  return astype(x, DType::float64);
}

DType floating_dtype(std::string_view caller, std::optional<DType> dtype,
                     const Arrays& parameters) {
  const bool is_narrow = result_type(parameters) == DType::float32;
  const DType chosen = dtype.value_or(is_narrow ? DType::float32 : DType::float64);
  check_floating(caller, chosen);
  return chosen;
}

Array spread(std::string_view caller, const Array& x, const Shape& shape) {
  return x.rank() == 0 ? x : broadcast_as(caller, x, shape);
}

}  // namespace pullback::random::detail

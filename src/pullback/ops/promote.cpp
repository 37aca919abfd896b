// NumPy 2's rules for dtypes, and conversion between them.
#include <algorithm>
#include <limits>
#include <optional>

#include "pullback/ops/elementwise_rule.h"

namespace pullback {
namespace {

int kind_of(DType dtype) { return is_floating(dtype) ? 2 : is_integer(dtype) ? 1 : 0; }

// As `Primitive::convert`: floats saturate, and NaN gives 0.
template <class To, class From>
To convert_number(From x) {
  if constexpr (std::is_floating_point_v<From> && std::is_integral_v<To> &&
                !std::is_same_v<To, bool>) {
    using Limits = std::numeric_limits<To>;
    if (!(x > static_cast<From>(Limits::min()) && x < static_cast<From>(Limits::max()))) {
      return x > 0 ? Limits::max() : x < 0 ? Limits::min() : 0;
    }
  }
  return static_cast<To>(x);
}

class Convert final : public Named<"astype", ElementwiseOp> {
 public:
  explicit Convert(DType to) : to_(to) {}

  std::string attributes() const override { return text(to_); }
  Smoothness smoothness() const override {
    return is_floating(to_) ? Smoothness::smooth : Smoothness::jumping;
  }
  DType result_dtype(const Arrays& /*inputs*/) const override { return to_; }

  detail::BlockKernel plain_kernel(const Tensors& inputs) const override {
    return dispatch(inputs[0].dtype(), [this]<class From>(From) {
      return dispatch(to_, []<class To>(To) -> detail::BlockKernel {
        return [](void* const* ports, std::int64_t count) {
          const auto* from = static_cast<const From*>(ports[0]);
          std::transform(from, from + count, static_cast<To*>(ports[1]), convert_number<To, From>);
        };
      });
    });
  }

  Scalar emit(std::span<const Scalar> operands) const override {
    return to_ == DType::boolean ? operands[0] != 0 : convert(operands[0], to_);
  }
  Array partial(const Primal& /*primal*/, std::size_t /*index*/) const override { return 1.0; }

 private:
  DType to_;
};

}  // namespace

DType result_type(const Arrays& arrays) {
  std::optional<DType> strong;
  std::optional<DType> weak;
  for (const Array& x : arrays) {
    std::optional<DType>& own = x.is_weak() ? weak : strong;
    own = promote(own.value_or(x.dtype()), x.dtype());
  }
  if (strong && (!weak || kind_of(*weak) <= kind_of(*strong))) {
    return *strong;
  }
  return weak.value_or(DType::float64);
}

Array astype(const Array& x, DType dtype) {
  if (x.dtype() == dtype) {
    return x.with_weak(false);
  }
  if (x.is_weak() && x.dtype() == DType::int64 && dtype == DType::int32 && x.has_value()) {
    if (const auto value = x.item<std::int64_t>(); value != static_cast<std::int32_t>(value)) {
      throw ValueError("The integer ", value, " does not fit in int32.");
    }
  }
  return apply_new<Convert>({x}, dtype);
}

Arrays elementwise::promote_operands(std::string_view caller, Arrays operands, Domain domain) {
  DType dtype = result_type(operands);
  if (domain == Domain::floats && !is_floating(dtype)) {
    dtype = DType::float64;
  } else if (domain == Domain::numbers && dtype == DType::boolean) {
    throw TypeError(caller, " is not defined for bools. Use `~`, `&`, `|` or `^`, or `astype`.");
  } else if (domain == Domain::integers && is_floating(dtype)) {
    throw TypeError(caller, " needs integers or bools, but got ", dtype,
                    ". Put comparisons in brackets: `(a < x) & (x < b)`.");
  }
  for (Array& operand : operands) {
    if (operand.dtype() != dtype) {
      operand = astype(operand, dtype);
    }
  }
  return operands;
}

}  // namespace pullback

// NumPy 2's rules for dtypes, and conversion between them.
#include <algorithm>
#include <limits>
#include <optional>
#include <utility>

#include "pullback/graph/parts.h"
#include "pullback/ops/elementwise_rule.h"
#include "pullback/ops/shape/create.h"
#include "pullback/ops/shape/size.h"

namespace pullback {
namespace {

int kind_of(DType dtype) {
  return is_complex(dtype) ? 3 : is_floating(dtype) ? 2 : is_integer(dtype) ? 1 : 0;
}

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
  Algebra algebra() const override {
    Algebra own{.linearity = Linearity::additive, .origin = Origin::converted};
    if (is_integer(to_)) {
      own.pieces = Pieces::whole_number;
      own.rounding = Rounding::toward_zero;
    }
    return own;
  }
  Smoothness smoothness() const override {
    return is_floating(to_) ? Smoothness::smooth : Smoothness::jumping;
  }
  DType result_dtype(Operands /*inputs*/) const override { return to_; }

  detail::BlockKernel plain_kernel(std::span<const DType> dtypes) const override {
    return dispatch(dtypes[0], [this]<class From>(From) {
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

DType common_dtype(Operands arrays) {
  std::optional<DType> strong;
  std::optional<DType> weak;
  for (const Array& x : arrays) {
    std::optional<DType>& own = x.is_weak() ? weak : strong;
    own = promote(own.value_or(x.dtype()), x.dtype());
  }
  if (strong && (!weak || kind_of(*weak) <= kind_of(*strong))) {
    return *strong;
  }
  if (strong && is_complex(*weak)) {
    return complex_dtype(*strong);
  }
  return weak.value_or(DType::float64);
}

// The dtype in which `caller` computes on operands whose common dtype is `dtype`.
DType dtype_in(elementwise::Domain domain, DType dtype, std::string_view caller) {
  using elementwise::Domain;
  if (domain == Domain::numbers && dtype == DType::boolean) {
    throw TypeError(caller, " is not defined for bools. Use `~`, `&`, `|` or `^`, or `astype`.");
  }
  if (domain == Domain::integers && is_floating(dtype)) {
    throw TypeError(caller, " needs integers or bools, but got ", dtype,
                    ". Put comparisons in brackets: `(a < x) & (x < b)`.");
  }
  return domain == Domain::floats && !is_inexact(dtype) ? DType::float64 : dtype;
}

Array convert_complex(const Array& x, DType dtype) {
  if (dtype == DType::boolean) {
    return x != 0;
  }
  if (!is_complex(dtype)) {
    throw TypeError("A ", x.dtype(), " array would lose its imaginary part as ", dtype,
                    ". Take `pb.real`, `pb.imag` or `abs` of it first.");
  }
  const Array first = astype(x.is_complex() ? x.part(0) : x, real_dtype(dtype));
  return Array::of_parts(first,
                         x.is_complex() ? astype(x.part(1), first.dtype()) : zeros_like(first));
}

// The operands get the precision of `dtype`, but a real one stays real.
Array apply_to_complex(const Op& op, Operands operands, DType dtype) {
  Arrays converted;
  for (const Array& x : operands) {
    converted.push_back(astype(x, x.is_complex() ? dtype : real_dtype(dtype)));
  }
  const Arrays results = op.on_complex(converted);
  for (std::size_t i = 0; i < operands.size() && results.empty(); ++i) {
    detail::require_real(op.name(), operands[i]);
  }
  return results[0];
}

}  // namespace

DType result_type(const Arrays& arrays) { return common_dtype(arrays); }

Array astype(const Array& x, DType dtype) {
  if (x.dtype() == dtype) {
    return x.with_weak(false);
  }
  if (x.is_complex() || is_complex(dtype)) {
    return convert_complex(x, dtype);
  }
  if (x.is_weak() && x.dtype() == DType::int64 && dtype == DType::int32) {
    using Limits = std::numeric_limits<std::int32_t>;
    if (!x.has_value()) {
      detail::require((x >= Limits::min()) & (x <= Limits::max()), ErrorKind::value,
                      "The integer {} does not fit in int32.", {x});
    } else if (const auto value = x.item<std::int64_t>(); !std::in_range<std::int32_t>(value)) {
      throw ValueError("The integer ", value, " does not fit in int32.");
    }
  }
  return detail::apply_elementwise(std::make_shared<Convert>(dtype), {&x, 1});
}

Arrays elementwise::promote_operands(std::string_view caller, Arrays operands, Domain domain) {
  const DType dtype = dtype_in(domain, common_dtype(operands), caller);
  for (Array& operand : operands) {
    if (operand.dtype() != dtype) {
      operand = astype(operand, dtype);
    }
  }
  return operands;
}

Array elementwise::apply_promoted(const OpPtr& op, Operands operands, Domain domain) {
  const DType first = operands[0].dtype();
  const auto agrees = [first](const Array& x) { return x.dtype() == first; };
  if (!is_complex(first) && std::all_of(operands.begin() + 1, operands.end(), agrees) &&
      dtype_in(domain, first, op->name()) == first) {
    return detail::apply_elementwise(op, operands);
  }
  if (std::ranges::any_of(operands, &Array::is_complex)) {
    return apply_to_complex(*op, operands, common_dtype(operands));
  }
  return detail::apply_elementwise(
      op, promote_operands(op->name(), {operands.begin(), operands.end()}, domain));
}

}  // namespace pullback

// A function and its derivatives of every order as one operation, for those whose derivatives are
// no simple formula in other functions.
#pragma once

#include "pullback/ops/elementwise/math_rule.h"

namespace pullback::elementwise {

// `Family(order)` has a `value` for double and for float64 Scalars. The order is also the second
// operand, because that is all that a plain kernel sees.
template <class Family>
class DerivativeOp final : public ElementwiseOp {
 public:
  explicit DerivativeOp(int order) : order_(order) {}

  static Array apply(int order, const Array& x) {
    if (order < 0 || order > Family::highest_order) {
      throw ValueError(Family::name, ": the order must be from 0 to ", Family::highest_order,
                       ", but is ", order, ".");
    }
    return apply_new<DerivativeOp>({as_floating(x), order}, order);
  }

  [[nodiscard]] std::string_view name() const override {
    static_cast<void>(registered);
    return Family::name;
  }
  [[nodiscard]] std::string attributes() const override { return text(order_); }
  [[nodiscard]] Smoothness smoothness() const override { return Smoothness::smooth; }
  [[nodiscard]] DType result_dtype(Operands inputs) const override { return inputs[0].dtype(); }

  [[nodiscard]] pullback::detail::BlockKernel plain_kernel(
      std::span<const DType> dtypes) const override {
    return dtypes[0] == DType::float32 ? &loop<float> : &loop<double>;
  }

  [[nodiscard]] Scalar emit(std::span<const Scalar> operands) const override {
    return in_float64(operands[0], [this](Scalar x) { return Family(order_).value(x); });
  }

  [[nodiscard]] Array partial(const Primal& primal, std::size_t index) const override {
    return index == 0 ? apply(order_ + 1, primal.inputs[0]) : Array();
  }

 private:
  template <class T>
  static void loop(void* const* ports, std::int64_t count) {
    const Family family(static_cast<int>(*static_cast<const std::int64_t*>(ports[1])));
    const auto* x = static_cast<const T*>(ports[0]);
    for (std::int64_t i = 0; i < count; ++i) {
      static_cast<T*>(ports[2])[i] = static_cast<T>(family.value(static_cast<double>(x[i])));
    }
  }

  static inline const bool registered = pullback::detail::register_op(Family::name);

  int order_;
};

}  // namespace pullback::elementwise

// Powers.
#include <array>
#include <cmath>
#include <utility>

#include "pullback/ops/complex/elementary.h"
#include "pullback/ops/elementwise/math.h"
#include "pullback/ops/elementwise_rule.h"
#include "pullback/ops/reduce/reduce.h"
#include "pullback/ops/shape/size.h"

namespace pullback {
namespace elementwise {
namespace {

Array is_in_range(const Array& x) { return isfinite(x) & isfinite(1 / x); }

// d a^b = b a^(b-1) da + a^b log(a) db. At a = 0 the zero factor wins: a^0 is flat in a, and 0^b is
// flat in b > 0.
struct Power {
  static constexpr auto name = "pow";
  static constexpr auto on_complex = complex_math::pow;
  static constexpr Algebra algebra{.curve = Curve::power};
  static constexpr Singularities singularities{.steep_operand = 0};
  static constexpr auto smoothness = Smoothness::smooth;
  static constexpr auto domain = Domain::numbers;
  template <class T>
  static T value(T a, T b) {
    return pow(a, b);
  }
  // By squaring. The exponent is not negative.
  template <class T>
  static T integer_value(T a, T b) {
    T product = constant_like(a, 1);
    for (int bit = 0; bit < 63; ++bit, a = a * a, b = b >> 1) {
      product = select((b & 1) != 0, product * a, product);
    }
    return product;
  }
  // Where a^(b-1) is out of range and y is not, the slope is (b y) / a.
  static Factors partial_a(const Array& a, const Array& b, const Array& y) {
    const Array lower = pow(a, b - 1);
    if (b.rank() == 0 && !b.is_traced() && b.item() >= 0.5) {
      return chain(b, lower);
    }
    const Array splits = ~is_in_range(lower) & is_in_range(y) & is_in_range(a);
    return {chain(b, where(splits, y, lower)), 1 / where(splits, a, 1)};
  }
  static Array partial_b(const Array& a, const Array& b, const Array& y) {
    // Past b = 1 this is flat in a at 0 too, which an infinite logarithm would make doubtful.
    return chain(y, log(where((a == 0) & (b > 1), 1, a)));
  }
  static Array pinned(const Array& a, const Array& b, std::size_t index, bool other_moves) {
    return index == 0 ? zero_factor(a, b, other_moves) : zero_factor(b, a, other_moves) | (a == 1);
  }
};

// By squaring, so that x^6 shares x^3. Inverting first keeps every product between 1 and the
// result, so none leaves the range early.
template <int N, class T>
T whole_power(T x) {
  if constexpr (N < 0) {
    return whole_power<-N>(1 / x);
  } else if constexpr (N <= 1) {
    return N == 1 ? x : constant_like(x, 1);
  } else if constexpr (N % 2 == 1) {
    return whole_power<N - 1>(x) * x;
  } else {
    const T root = whole_power<N / 2>(x);
    return root * root;
  }
}

// A float to a small whole power n, which is also its second input. The relative error is at most
// n - 1 roundings for n > 0, and 2 |n| - 1 for n < 0.
class WholePower final : public RuleOp<Power> {
 public:
  static constexpr int largest = 16;

  explicit WholePower(int exponent) : exponent_(exponent) {}

  std::string attributes() const override { return text(exponent_); }

  pullback::detail::BlockKernel plain_kernel(std::span<const DType> dtypes) const override {
    return dtypes[0] == DType::float32 ? code().narrow : code().wide;
  }

  Scalar emit(std::span<const Scalar> operands) const override { return code().emit(operands[0]); }

  // For n < 0 the slope is (n y) / a, in which a^(n-1) alone may be out of range.
  Factors factors(const Primal& primal, std::size_t index) const override {
    if (index == 1 || exponent_ > 0) {
      return RuleOp::factors(primal, index);
    }
    const Array& a = primal.inputs[0];
    return {multiply(primal.inputs[1], primal.outputs[0]), divide(like(a, 1), a)};
  }

 private:
  struct Code {
    pullback::detail::BlockKernel narrow;
    pullback::detail::BlockKernel wide;
    Scalar (*emit)(Scalar);
  };

  [[nodiscard]] const Code& code() const {
    static constexpr auto table = []<int... I>(std::integer_sequence<int, I...>) {
      return std::array{Code{&loop<float, I - largest>, &loop<double, I - largest>,
                             &whole_power<I - largest, Scalar>}...};
    }(std::make_integer_sequence<int, 2 * largest + 1>());
    return table[exponent_ + largest];
  }

  template <class T, int Exponent>
  static void loop(void* const* ports, std::int64_t count) {
    const auto* bases = static_cast<const T*>(ports[0]);
    auto* powers = static_cast<T*>(ports[2]);
#pragma omp simd
    for (std::int64_t i = 0; i < count; ++i) {
      powers[i] = whole_power<Exponent>(bases[i]);
    }
  }

  int exponent_;
};

// The common exponents cost a few products or a root. Undefined for the others.
Array simple_power(const Array& a, double exponent) {
  if (exponent == 1) {
    return a.with_weak(false);
  }
  if (exponent == 2) {
    return square(a);
  }
  if (exponent == 3 || exponent == 4) {
    return exponent == 3 ? multiply(square(a), a) : square(square(a));
  }
  if (is_floating(a.dtype()) && (exponent == 0.5 || exponent == -1)) {
    return exponent == 0.5 ? sqrt(a) : divide(like(a, 1), a);
  }
  if (is_floating(a.dtype()) && exponent != 0 && std::abs(exponent) <= WholePower::largest &&
      exponent == std::trunc(exponent)) {
    return pullback::detail::apply_elementwise(
        std::make_shared<WholePower>(static_cast<int>(exponent)), std::array{a, like(a, exponent)});
  }
  return {};
}

}  // namespace
}  // namespace elementwise

Array pow(const Array& a, const Array& b) {
  if (a.is_complex() || b.is_complex()) {
    return elementwise::apply_rule<elementwise::Power>({a, b});
  }
  // As between Python's own integers, so that `x.shape[0] ** -1` works for an open size too.
  const bool inverts =
      a.is_weak() && a.is_traced() && b.is_weak() && !b.is_traced() && b.item() < 0;
  const Arrays operands =
      promote_operands("pow", {a, inverts ? b.item() : b}, elementwise::Domain::numbers);
  if (b.rank() == 0 && !b.is_traced()) {
    if (Array power = elementwise::simple_power(operands[0], b.item()); power.defined()) {
      return power;
    }
  }
  if (is_integer(operands[0].dtype())) {
    detail::require(all(b >= 0), ErrorKind::value,
                    "pow: an integer cannot have a negative exponent. Make the base a float.");
  }
  return elementwise::apply_rule<elementwise::Power>({operands[0], operands[1]});
}

}  // namespace pullback

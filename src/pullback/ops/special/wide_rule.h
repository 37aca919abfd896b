// Elementwise operations on float64 alone, each with a table of coefficients for every order of
// derivative. The public functions convert, so a float32 derivative is rounded only once.
#pragma once

#include <array>
#include <memory>
#include <utility>
#include <vector>

#include "pullback/ir/polynomial.h"
#include "pullback/ops/elementwise/math_rule.h"
#include "pullback/ops/special/special.h"

namespace pullback::elementwise::wide {

using elementwise::select;
using pullback::detail::evaluate_polynomial;
using Coefficients = std::vector<double>;

// One of the functions that a rule describes: a derivative, of one of its kinds.
struct Member {
  int order = 0;
  int kind = 0;
};

// A rule derives from this, and has a `name`, a `value` for doubles and for Scalars, and a
// `partial(inputs, output, index)`. One with several members is constructed from a `Member`.
struct Rule {
  static constexpr std::size_t arity = 1;
  static constexpr int highest_order = 0;
  static constexpr int kinds = 1;
  static constexpr Singularities singularities{};
  static constexpr Algebra algebra{};
};

template <class R>
class WideOp : public ElementwiseOp {
 public:
  static constexpr int count = (R::highest_order + 1) * R::kinds;

  explicit WideOp(int place) : place_(place) {}

  [[nodiscard]] std::string_view name() const override {
    static_cast<void>(registered);
    return R::name;
  }
  [[nodiscard]] std::string attributes() const override {
    return count > 1 ? text(place_ / R::kinds, " ", place_ % R::kinds) : "";
  }
  [[nodiscard]] Smoothness smoothness() const override { return Smoothness::smooth; }
  [[nodiscard]] Singularities singularities() const override { return R::singularities; }
  [[nodiscard]] Algebra algebra() const override { return R::algebra; }
  [[nodiscard]] DType result_dtype(Operands /*inputs*/) const override { return DType::float64; }

  [[nodiscard]] pullback::detail::BlockKernel plain_kernel(
      std::span<const DType> /*dtypes*/) const override {
    static constexpr auto kernels = []<int... Place>(std::integer_sequence<int, Place...>) {
      return std::array<decltype(&kernel<0>), sizeof...(Place)>{&kernel<Place>...};
    }(std::make_integer_sequence<int, count>());
    return kernels[place_];
  }

  [[nodiscard]] Scalar emit(std::span<const Scalar> operands) const override {
    return value(rule(place_), [operands](std::size_t k) { return operands[k]; });
  }

  [[nodiscard]] Array partial(const Primal& primal, std::size_t index) const override {
    const auto [first, second] = factors(primal, index);
    return second.defined() ? chain(first, second) : first;
  }

  [[nodiscard]] Factors factors(const Primal& primal, std::size_t index) const override {
    return rule(place_).partial(primal.inputs, primal.outputs[0], index);
  }

 private:
  static const R& rule(int place) {
    static const std::vector<R> rules = [] {
      std::vector<R> all;
      for (int k = 0; k < count; ++k) {
        if constexpr (count > 1) {
          all.emplace_back(Member{k / R::kinds, k % R::kinds});
        } else {
          all.emplace_back();
        }
      }
      return all;
    }();
    return rules[place];
  }

  static auto value(const R& own, const auto& operand) {
    return [&]<std::size_t... K>(std::index_sequence<K...>) {
      return own.value(operand(K)...);
    }(std::make_index_sequence<R::arity>());
  }

  [[gnu::noinline]] static void loop(int place, void* const* ports, std::int64_t length) {
    const R& own = rule(place);
    for (std::int64_t i = 0; i < length; ++i) {
      static_cast<double*>(ports[R::arity])[i] =
          value(own, [&](std::size_t k) { return static_cast<const double*>(ports[k])[i]; });
    }
  }

  template <int Place>
  static void kernel(void* const* ports, std::int64_t length) {
    loop(Place, ports, length);
  }

  static inline const bool registered = pullback::detail::register_op(R::name);

  int place_;
};

// Broadcasts the float64 operands, and applies one member of the rule.
template <class R, class Operation = WideOp<R>>
Array apply(std::initializer_list<Array> operands, Member member = {}) {
  static const auto ops = [] {
    std::array<OpPtr, WideOp<R>::count> all;
    for (int k = 0; k < WideOp<R>::count; ++k) {
      all[k] = std::make_shared<Operation>(k);
    }
    return all;
  }();
  if (member.order > R::highest_order) {
    throw ValueError(R::name, " has derivatives up to order ", R::highest_order, " only.");
  }
  return pullback::detail::apply_elementwise(ops[member.order * R::kinds + member.kind], operands);
}

inline Array widen(const Array& x) { return astype(x, DType::float64); }

// `f` of the real arguments in float64, rounded to their dtype.
Array widened(std::string_view caller, const auto& f, const std::same_as<Array> auto&... x) {
  if ((x.is_complex() || ...)) {
    throw TypeError("special.", caller, " takes real arguments only, but one is complex.");
  }
  const bool is_narrow = result_type({x...}) == DType::float32;
  return astype(f(widen(x)...), is_narrow ? DType::float32 : DType::float64);
}

// The public function that is just this rule.
template <class R>
Array call(const std::same_as<Array> auto&... x) {
  return widened(R::name, [](const auto&... own) { return apply<R>({own...}); }, x...);
}

// A factor that makes a slope and its own derivatives NaN `outside` the function's domain.
inline Array nan_where(const Array& outside) { return where(outside, not_a_number, 1.0); }

template <class T>
std::pair<T, T> select(auto condition, const std::pair<T, T>& a, const std::pair<T, T>& b) {
  return {select(condition, a.first, b.first), select(condition, a.second, b.second)};
}

// `select` between the results of two functions. Plain numbers pay for one of them.
template <class Condition>
auto branch(Condition condition, const auto& if_true, const auto& if_false) {
  if constexpr (std::is_same_v<Condition, Scalar>) {
    const auto first = if_true();
    return select(condition, first, if_false());
  } else {
    return condition ? if_true() : if_false();
  }
}

// NaN stays NaN.
template <class T>
T at_most(T x, double limit) {
  return select(x > limit, limit, x);
}

// x (x + 1) ... (x + n - 1).
inline double rising(double x, int n) {
  double product = 1;
  for (int k = 0; k < n; ++k) {
    product *= x + k;
  }
  return product;
}

inline double minus_one_to(int n) { return n % 2 == 0 ? 1 : -1; }

}  // namespace pullback::elementwise::wide

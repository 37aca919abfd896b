// An elementwise operation, said once. From a rule like
//
//   // d sqrt(x) = dx / (2 sqrt(x)). The slope is +inf at 0 and NaN below.
//   struct Sqrt {
//     static constexpr auto name = "sqrt";
//     static constexpr auto smoothness = Smoothness::smooth;
//     static constexpr auto domain = Domain::floats;
//     template <class T> static T value(T x) { return sqrt(x); }
//     static Array partial(const Array& /*x*/, const Array& y) { return 0.5 / y; }
//   };
//
// `apply_rule<Sqrt>({x})` gives the plain loop, the compiled kernel and every derivative.
//
// `value` is instantiated for numbers and for `Scalar`, with one, two or three operands. It may
// return bool. `integer_value`, if there is one, replaces it for integers and bools.
// With two operands the partials are `partial_a(a, b, y)` and `partial_b(a, b, y)`. A rule that is
// constant piece by piece says `static constexpr bool flat = true` instead.
//
// A partial may be two `Factors`. A rule with an infinite slope or a kink states its
// `singularities`, and one in which an operand can silence the other has a `pinned`. What else
// the passes may rely on goes in a `static constexpr Algebra algebra`: see `graph/algebra.h`.
// A rule that takes complex operands names the function for them in `on_complex`. That gets them
// unbroadcast, and a real operand still real.
#pragma once

#include <cstddef>
#include <initializer_list>
#include <memory>
#include <type_traits>
#include <utility>

#include "pullback/ir/scalar.h"
#include "pullback/ops/elementwise/arithmetic.h"
#include "pullback/ops/elementwise/elementwise_op.h"
#include "pullback/ops/elementwise/numbers.h"

namespace pullback::elementwise {

// The dtypes that a rule computes in.
enum class Domain : std::uint8_t {
  floats,    // Integers and bools become float64.
  numbers,   // Bools are refused.
  integers,  // And bools. Floats are refused.
  all,
};

// Converts the operands to their common dtype in `domain`, or raises naming `caller`.
Arrays promote_operands(std::string_view caller, Arrays operands, Domain domain);

// The same, and then `apply_elementwise`.
Array apply_promoted(const OpPtr& op, Operands operands, Domain domain);

// A scalar with the dtype of `x`, for partials.
inline Array like(const Array& x, double value) { return astype(value, x.dtype()); }

// For `pinned`: where `other` is zero, unless it moves and `own` is zero too.
inline Array zero_factor(const Array& own, const Array& other, bool other_moves) {
  return other_moves ? (other == 0) & (own != 0) : other == 0;
}

template <class Rule>
class RuleOp : public ElementwiseOp {
 public:
  [[nodiscard]] std::string_view name() const override {
    static_cast<void>(registered);
    return Rule::name;
  }
  [[nodiscard]] Smoothness smoothness() const override { return Rule::smoothness; }

  [[nodiscard]] DType result_dtype(Operands inputs) const override {
    return is_predicate ? DType::boolean : inputs[0].dtype();
  }

  [[nodiscard]] pullback::detail::BlockKernel plain_kernel(
      std::span<const DType> dtypes) const override {
    return dispatch(dtypes[0], []<class T>(T) -> pullback::detail::BlockKernel {
      if constexpr (accepts<T>) {
        return &loop<T>;
      } else {
        return nullptr;
      }
    });
  }

  [[nodiscard]] Scalar emit(std::span<const Scalar> operands) const override {
    const auto operand = [operands](std::size_t i) { return operands[i]; };
    return is_floating(operands[0].dtype()) ? value<true>(operand) : value<false>(operand);
  }

  [[nodiscard]] Array partial(const Primal& primal, std::size_t index) const override {
    const auto [first, second] = RuleOp::factors(primal, index);
    return second.defined() ? chain(first, second) : first;
  }

  [[nodiscard]] Factors factors(const Primal& primal, std::size_t index) const override {
    const Arrays& x = primal.inputs;
    const Array& y = primal.outputs[0];
    if constexpr (is_predicate || Rule::domain == Domain::integers || requires { Rule::flat; }) {
      return {};
    } else if constexpr (arity == 1) {
      return Rule::partial(x[0], y);
    } else if constexpr (arity == 2) {
      return index == 0 ? Factors(Rule::partial_a(x[0], x[1], y))
                        : Factors(Rule::partial_b(x[0], x[1], y));
    } else {
      return index == 0   ? Factors(Rule::partial_a(x[0], x[1], x[2], y))
             : index == 1 ? Factors(Rule::partial_b(x[0], x[1], x[2], y))
                          : Factors(Rule::partial_c(x[0], x[1], x[2], y));
    }
  }

  [[nodiscard]] Algebra algebra() const override {
    if constexpr (requires { Rule::algebra; }) {
      return Rule::algebra;
    } else {
      return {};
    }
  }

  [[nodiscard]] Singularities singularities() const override {
    if constexpr (requires { Rule::singularities; }) {
      return Rule::singularities;
    } else {
      return {};
    }
  }

  [[nodiscard]] Array pinned(const Arrays& x, std::size_t index, bool other_moves) const override {
    if constexpr (requires { Rule::pinned(x[0], x[1], index, other_moves); }) {
      return Rule::pinned(x[0], x[1], index, other_moves);
    } else {
      return {};
    }
  }

  [[nodiscard]] Arrays on_complex(const Arrays& x) const override {
    if constexpr (requires { Rule::on_complex(x[0]); }) {
      return {Rule::on_complex(x[0])};
    } else if constexpr (requires { Rule::on_complex(x[0], x[1]); }) {
      return {Rule::on_complex(x[0], x[1])};
    } else {
      return {};
    }
  }

 private:
  using Sample = std::conditional_t<Rule::domain == Domain::integers, std::int64_t, double>;

  static constexpr std::size_t arity = requires(Sample x) { Rule::value(x); }      ? 1
                                       : requires(Sample x) { Rule::value(x, x); } ? 2
                                                                                   : 3;

  template <class T>
  static constexpr bool accepts =
      Rule::domain == Domain::all || (std::is_floating_point_v<T> ? Rule::domain != Domain::integers
                                      : std::is_same_v<T, bool>   ? Rule::domain == Domain::integers
                                                                  : Rule::domain != Domain::floats);

  template <bool Floating, class Operand>
  static auto value(const Operand& operand) {
    return [&]<std::size_t... I>(std::index_sequence<I...>) {
      if constexpr (!Floating && requires { Rule::integer_value(operand(I)...); }) {
        return Rule::integer_value(operand(I)...);
      } else {
        return Rule::value(operand(I)...);
      }
    }(std::make_index_sequence<arity>());
  }

  static constexpr bool is_predicate = requires(Sample x) {
    requires std::is_same_v<decltype(Rule::value(x)), bool>;
  } || requires(Sample x) { requires std::is_same_v<decltype(Rule::value(x, x)), bool>; };

  template <class T>
  static void loop(void* const* ports, std::int64_t count) {
    using Result = std::conditional_t<is_predicate, bool, T>;
    const T* operands[arity];
    for (std::size_t k = 0; k < arity; ++k) {
      operands[k] = static_cast<const T*>(ports[k]);
    }
    auto* results = static_cast<Result*>(ports[arity]);
#pragma omp simd
    for (std::int64_t i = 0; i < count; ++i) {
      const auto operand = [&operands, i](std::size_t k) { return operands[k][i]; };
      results[i] = static_cast<Result>(value<std::is_floating_point_v<T>>(operand));
    }
  }

  static inline const bool registered = pullback::detail::register_op(Rule::name);
};

// Promotes and broadcasts the operands, and applies the rule.
template <class Rule>
Array apply_rule(std::initializer_list<Array> operands) {
  static const OpPtr op = std::make_shared<RuleOp<Rule>>();
  return apply_promoted(op, operands, Rule::domain);
}

}  // namespace pullback::elementwise

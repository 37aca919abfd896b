// Comparisons, operations on bits, and selection.
#include <array>
#include <utility>

#include "pullback/graph/node.h"
#include "pullback/ops/complex/complex.h"
#include "pullback/ops/complex/elementary.h"
#include "pullback/ops/elementwise/meeting_kinks.h"
#include "pullback/ops/elementwise_rule.h"
#include "pullback/ops/shape/create.h"

namespace pullback {
namespace elementwise {
namespace {

struct Comparison {
  static constexpr auto smoothness = Smoothness::jumping;
  static constexpr auto domain = Domain::all;
};

struct Equal : Comparison {
  static constexpr auto name = "equal";
  static constexpr auto on_complex = complex_math::equal;
  static constexpr Algebra algebra{.pieces = Pieces::equality, .holds_at_tie = true};
  template <class T>
  static auto value(T a, T b) {
    return a == b;
  }
};

struct NotEqual : Comparison {
  static constexpr auto name = "not_equal";
  static constexpr auto on_complex = complex_math::not_equal;
  static constexpr Algebra algebra{.pieces = Pieces::equality};
  template <class T>
  static auto value(T a, T b) {
    return a != b;
  }
};

struct Less : Comparison {
  static constexpr auto name = "less";
  static constexpr Algebra algebra{.pieces = Pieces::order};
  template <class T>
  static auto value(T a, T b) {
    return a < b;
  }
};

struct LessEqual : Comparison {
  static constexpr auto name = "less_equal";
  static constexpr Algebra algebra{.pieces = Pieces::order, .holds_at_tie = true};
  template <class T>
  static auto value(T a, T b) {
    return a <= b;
  }
};

// Operations of their own, so that a solve does not take them for switches.
struct Classification {
  static constexpr auto smoothness = Smoothness::smooth;
  static constexpr auto domain = Domain::floats;
};

struct IsNan : Classification {
  static constexpr auto name = "isnan";
  static constexpr auto on_complex = complex_math::isnan;
  static constexpr Algebra algebra{.classifies = true};
  template <class T>
  static auto value(T x) {
    return x != x;  // NOLINT(misc-redundant-expression)
  }
};

struct IsFinite : Classification {
  static constexpr auto name = "isfinite";
  static constexpr auto on_complex = complex_math::isfinite;
  static constexpr Algebra algebra{.classifies = true};
  template <class T>
  static auto value(T x) {
    return abs(x) < infinity;
  }
};

struct Bitwise {
  static constexpr auto smoothness = Smoothness::smooth;
  static constexpr auto domain = Domain::integers;
};

struct And : Bitwise {
  static constexpr auto name = "bitwise_and";
  template <class T>
  static T value(T a, T b) {
    return a & b;
  }
};

struct Or : Bitwise {
  static constexpr auto name = "bitwise_or";
  template <class T>
  static T value(T a, T b) {
    return a | b;
  }
};

struct Xor : Bitwise {
  static constexpr auto name = "bitwise_xor";
  template <class T>
  static T value(T a, T b) {
    return a ^ b;
  }
};

// Smooth in its branches. Any jump belongs to the comparison that made the condition.
class Where : public Named<"where", ElementwiseOp> {
 public:
  Algebra algebra() const override {
    return {.linearity = Linearity::additive, .origin = Origin::chosen};
  }
  Smoothness smoothness() const override { return Smoothness::smooth; }
  DType result_dtype(Operands inputs) const override { return inputs[1].dtype(); }

  pullback::detail::BlockKernel plain_kernel(std::span<const DType> dtypes) const override {
    return dispatch(dtypes[1], []<class T>(T) -> pullback::detail::BlockKernel {
      return [](void* const* ports, std::int64_t count) {
        const auto* condition = static_cast<const bool*>(ports[0]);
        const T* branches[] = {static_cast<const T*>(ports[2]), static_cast<const T*>(ports[1])};
        for (std::int64_t i = 0; i < count; ++i) {
          static_cast<T*>(ports[3])[i] = branches[static_cast<int>(condition[i])][i];
        }
      };
    });
  }

  Scalar emit(std::span<const Scalar> operands) const override {
    return select(operands[0], operands[1], operands[2]);
  }
  Array partial(const Primal& primal, std::size_t index) const override {
    return index == 1 ? primal.inputs[0] : ~primal.inputs[0];
  }
};

class Choice final : public Where {
 public:
  Arrays for_derivative(const Arrays& inputs, const Flags& /*active*/) const override {
    Array result = pullback::detail::choice_of_kinks(shared_from_this(), inputs);
    return result.defined() ? Arrays{std::move(result)} : Arrays();
  }
};

class AtTie final : public Where {};

template <class Rule>
class OrderOp final : public RuleOp<Rule> {
 public:
  Arrays for_derivative(const Arrays& inputs, const Flags& /*active*/) const override {
    if (!pullback::detail::MeetingKinksScope::are_heeded()) {
      return {};
    }
    const OpPtr op = this->shared_from_this();
    Arrays results = [&] {
      const pullback::detail::MeetingKinksScope suspended(false);
      return apply_op(op, inputs);
    }();
    pullback::detail::remember_comparison(results[0], op, inputs);
    return results;
  }
};

bool may_exceed(const Array& integer, const Array& narrow) {
  return narrow.dtype() == DType::int32 && integer.dtype() == DType::int64 && integer.is_weak() &&
         !(integer.has_value() && std::in_range<std::int32_t>(integer.item<std::int64_t>()));
}

// As in NumPy, int32 compares with any weak integer, though it would not add to a large one.
template <class Rule>
Array compare(const Array& a, const Array& b) {
  if (may_exceed(a, b) || may_exceed(b, a)) {
    return apply_rule<Rule>({astype(a, DType::int64), astype(b, DType::int64)});
  }
  return apply_rule<Rule>({a, b});
}

template <class Rule>
Array order(const Array& a, const Array& b) {
  if (a.is_complex() || b.is_complex()) {
    throw TypeError("Complex numbers have no order. Compare `pb.real` or `abs` of them.");
  }
  if ((!a.is_traced() && !b.is_traced()) || (!is_floating(a.dtype()) && !is_floating(b.dtype()))) {
    return compare<Rule>(a, b);
  }
  static const OpPtr op = std::make_shared<OrderOp<Rule>>();
  const Arrays operands = promote_operands(Rule::name, {a, b}, Rule::domain);
  Array result = pullback::detail::apply_elementwise(op, operands);
  // Small operands with known numbers are evaluated at once, which skips `for_derivative`.
  pullback::detail::remember_comparison(result, op, operands);
  return result;
}

// So that `x.shape == y.shape` has an answer for sizes that are known to agree.
bool same_integer_scalar(const Array& a, const Array& b) {
  return a.is(b) && a.rank() == 0 && is_integer(a.dtype());
}

}  // namespace
}  // namespace elementwise

using elementwise::apply_rule;
using elementwise::compare;
using elementwise::same_integer_scalar;

Array equal(const Array& a, const Array& b) {
  return same_integer_scalar(a, b) ? full({}, true) : compare<elementwise::Equal>(a, b);
}

Array not_equal(const Array& a, const Array& b) {
  return same_integer_scalar(a, b) ? full({}, false) : compare<elementwise::NotEqual>(a, b);
}

Array less(const Array& a, const Array& b) { return elementwise::order<elementwise::Less>(a, b); }
Array greater(const Array& a, const Array& b) { return less(b, a); }
Array greater_equal(const Array& a, const Array& b) { return less_equal(b, a); }

Array less_equal(const Array& a, const Array& b) {
  return elementwise::order<elementwise::LessEqual>(a, b);
}

Array isnan(const Array& x) { return apply_rule<elementwise::IsNan>({x}); }
Array isfinite(const Array& x) { return apply_rule<elementwise::IsFinite>({x}); }

Array bitwise_and(const Array& a, const Array& b) { return apply_rule<elementwise::And>({a, b}); }
Array bitwise_or(const Array& a, const Array& b) { return apply_rule<elementwise::Or>({a, b}); }
Array bitwise_xor(const Array& a, const Array& b) { return apply_rule<elementwise::Xor>({a, b}); }

Array bitwise_invert(const Array& x) {
  return bitwise_xor(x, x.dtype() == DType::boolean ? Array(true) : Array(-1));
}

Array where(const Array& condition, const Array& if_true, const Array& if_false) {
  static const OpPtr op = std::make_shared<elementwise::Choice>();
  const DType dtype = result_type({if_true, if_false});
  if (is_complex(dtype)) {
    const Array a = astype(if_true, dtype);
    const Array b = astype(if_false, dtype);
    const Array holds = astype(condition, DType::boolean);
    return make_complex(where(holds, real(a), real(b)), where(holds, imag(a), imag(b)));
  }
  Array result =
      detail::apply_elementwise(op, std::array{astype(condition, DType::boolean),
                                               astype(if_true, dtype), astype(if_false, dtype)});
  // Small operands with known numbers are evaluated at once, which skips `for_derivative`.
  if (result.node()->op == op && result.has_value()) {
    if (Array sided = detail::choice_of_kinks(op, result.node()->inputs); sided.defined()) {
      return sided;
    }
  }
  return result;
}

Array detail::at_tie(const Array& tie, const Array& sided, const Array& plain) {
  static const OpPtr op = std::make_shared<elementwise::AtTie>();
  return apply_elementwise(op, std::array{tie, astype(sided, plain.dtype()), plain});
}

Array detail::without_sides(const Array& x) {
  const OpPtr& op = x.node()->op;
  const bool is_sided = op != nullptr && op->algebra().origin == Origin::chosen &&
                        producer<elementwise::AtTie>(x) != nullptr;
  return is_sided ? x.node()->inputs[2] : x;
}

}  // namespace pullback

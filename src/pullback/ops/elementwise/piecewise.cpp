// Arithmetic with kinks and jumps.
#include "pullback/ops/complex/elementary.h"
#include "pullback/ops/elementwise/magnitude.h"
#include "pullback/ops/elementwise/math.h"
#include "pullback/ops/elementwise/meeting_kinks.h"
#include "pullback/ops/elementwise/sides.h"
#include "pullback/ops/elementwise_rule.h"

namespace pullback {
namespace elementwise {
namespace {

using pullback::detail::Leans;
using pullback::detail::MeetingKinksScope;

// The result with the derivatives that its ties call for, or nothing if those are the plain ones.
Array with_ties_decided(const OpPtr& op, const Arrays& operands) {
  const Array sided = Leans::one_sided(op, operands);
  return sided.defined() ? sided : pullback::detail::kink_after_kinks(op, operands);
}

template <class Rule>
class KinkedOp : public RuleOp<Rule> {
 public:
  Arrays for_derivative(const Arrays& inputs, const Flags& /*active*/) const final {
    Array result = with_ties_decided(this->shared_from_this(), inputs);
    return result.defined() ? Arrays{std::move(result)} : Arrays();
  }
};

template <class Operation>
Array apply_kinked(std::initializer_list<Array> operands, Domain domain) {
  static const OpPtr op = std::make_shared<Operation>();
  Array result = apply_promoted(op, operands, domain);
  // Small operands with known numbers are evaluated at once, which skips `for_derivative`.
  if ((MeetingKinksScope::are_heeded() || Leans::are_nested()) && result.has_value() &&
      result.node()->op == op) {
    if (Array sided = with_ties_decided(op, result.node()->inputs); sided.defined()) {
      return sided;
    }
  }
  return result;
}

struct Abs {
  static constexpr auto name = "abs";
  static constexpr Algebra algebra{.sign = ResultSign::magnitude, .pieces = Pieces::magnitude};
  static constexpr Singularities singularities{.kinked = true};
  static constexpr auto smoothness = Smoothness::kinked;
  static constexpr auto domain = Domain::numbers;
  template <class T>
  static T value(T x) {
    return abs(x);
  }
  template <class T>
  static T integer_value(T x) {
    return select(x < 0, -x, x);
  }
  static Array partial(const Array& x, const Array& /*y*/) { return sign(x); }
};

class AbsOp final : public KinkedOp<Abs>, public pullback::detail::Magnitude {
 public:
  Array squared(const Arrays& inputs) const override { return square(inputs[0]); }
};

// NaN stays NaN.
struct Sign {
  static constexpr auto name = "sign";
  static constexpr auto on_complex = complex_math::sign;
  static constexpr Algebra algebra{.pieces = Pieces::sign};
  static constexpr auto smoothness = Smoothness::jumping;
  static constexpr auto domain = Domain::numbers;
  static constexpr bool flat = true;
  template <class T>
  static T value(T x) {
    return select(x > 0, 1, select(x < 0, -1, select(x == 0, 0, x)));
  }
};

struct Floor {
  static constexpr auto name = "floor";
  static constexpr Algebra algebra{.pieces = Pieces::whole_number, .rounding = Rounding::down};
  static constexpr auto smoothness = Smoothness::jumping;
  static constexpr auto domain = Domain::floats;
  static constexpr bool flat = true;
  template <class T>
  static T value(T x) {
    return floor(x);
  }
};

// The derivative of max(a, b) in a: a half at a tie, and NaN if either is.
Array share_of_larger(const Array& a, const Array& b) {
  return where(a > b, 1, where(a < b, 0, where(a == b, like(a, 0.5), not_a_number)));
}

struct Maximum {
  static constexpr auto name = "maximum";
  static constexpr Algebra algebra{.pieces = Pieces::larger_operand};
  static constexpr Singularities singularities{.kinked = true};
  static constexpr auto smoothness = Smoothness::kinked;
  static constexpr auto domain = Domain::all;
  template <class T>
  static T value(T a, T b) {
    return select((a > b) | (a != a), a, b);  // NOLINT(misc-redundant-expression)
  }
  static Array partial_a(const Array& a, const Array& b, const Array& /*y*/) {
    return share_of_larger(a, b);
  }
  static Array partial_b(const Array& a, const Array& b, const Array& /*y*/) {
    return share_of_larger(b, a);
  }
  static Array pinned(const Array& a, const Array& b, std::size_t index, bool /*other_moves*/) {
    return index == 0 ? a < b : b < a;
  }
};

struct Minimum {
  static constexpr auto name = "minimum";
  static constexpr Algebra algebra{.pieces = Pieces::larger_operand, .reversed = true};
  static constexpr Singularities singularities{.kinked = true};
  static constexpr auto smoothness = Smoothness::kinked;
  static constexpr auto domain = Domain::all;
  template <class T>
  static T value(T a, T b) {
    return select((a < b) | (a != a), a, b);  // NOLINT(misc-redundant-expression)
  }
  static Array partial_a(const Array& a, const Array& b, const Array& /*y*/) {
    return share_of_larger(b, a);
  }
  static Array partial_b(const Array& a, const Array& b, const Array& /*y*/) {
    return share_of_larger(a, b);
  }
  static Array pinned(const Array& a, const Array& b, std::size_t index, bool /*other_moves*/) {
    return index == 0 ? a > b : b > a;
  }
};

// Whether C's remainder `r` is on the other side of zero from the divisor.
template <class T>
auto overshoots(T r, T b) {
  return (r != 0) & ((r < 0) != (b < 0));
}

// a = floor_divide(a, b) b + remainder(a, b). An integer divisor of 0 gives 0, as in NumPy.
struct Remainder {
  static constexpr auto name = "remainder";
  static constexpr Algebra algebra{.pieces = Pieces::remainder, .rounding = Rounding::down};
  static constexpr auto smoothness = Smoothness::jumping;
  static constexpr auto domain = Domain::numbers;
  template <class T>
  static T value(T a, T b) {
    const T r = fmod(a, b);
    return select(overshoots(r, b), r + b, copysign(r, b));
  }
  template <class T>
  static T integer_value(T a, T b) {
    const T r = fmod(a, b);
    return select(overshoots(r, b), r + b, r);
  }
  static Array partial_a(const Array& /*a*/, const Array& /*b*/, const Array& /*y*/) { return 1; }
  static Array partial_b(const Array& a, const Array& b, const Array& /*y*/) {
    return -floor_divide(a, b);
  }
};

// From the exact remainder, since floor(a / b) is one too large where the quotient rounds up.
struct FloorDivide {
  static constexpr auto name = "floor_divide";
  static constexpr Algebra algebra{.pieces = Pieces::whole_quotient};
  static constexpr auto smoothness = Smoothness::jumping;
  static constexpr auto domain = Domain::numbers;
  static constexpr bool flat = true;
  template <class T>
  static T value(T a, T b) {
    const T r = fmod(a, b);
    const T toward_zero = rint((a - r) / b);
    const T quotient = select(overshoots(r, b), toward_zero - 1, toward_zero);
    return select(b == 0, a / b, copysign(quotient, a / b));
  }
  template <class T>
  static T integer_value(T a, T b) {
    const T toward_zero = divide_toward_zero(a, b);
    return select(overshoots(fmod(a, b), b), toward_zero - 1, toward_zero);
  }
};

}  // namespace
}  // namespace elementwise

using elementwise::apply_kinked;
using elementwise::apply_rule;
using elementwise::Domain;
using elementwise::KinkedOp;

Array abs(const Array& x) {
  if (x.is_complex()) {
    return hypot(real(x), imag(x));
  }
  return x.dtype() == DType::boolean ? x.with_weak(false)
                                     : apply_kinked<elementwise::AbsOp>({x}, Domain::numbers);
}

Array floor(const Array& x) {
  return is_inexact(x.dtype()) ? apply_rule<elementwise::Floor>({x}) : x.with_weak(false);
}

Array sign(const Array& x) { return apply_rule<elementwise::Sign>({x}); }

Array maximum(const Array& a, const Array& b) {
  return apply_kinked<KinkedOp<elementwise::Maximum>>({a, b}, Domain::all);
}

Array minimum(const Array& a, const Array& b) {
  return apply_kinked<KinkedOp<elementwise::Minimum>>({a, b}, Domain::all);
}

Array remainder(const Array& a, const Array& b) {
  return apply_rule<elementwise::Remainder>({a, b});
}

Array floor_divide(const Array& a, const Array& b) {
  return apply_rule<elementwise::FloorDivide>({a, b});
}

}  // namespace pullback

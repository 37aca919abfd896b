// The incomplete beta function.
#include "pullback/ops/special/beta_tail.h"
#include "pullback/ops/special/incomplete.h"

namespace pullback {
namespace elementwise::wide {
namespace {

// x and y = 1 - x as one number that loses the digits of neither: x if that is the smaller, and
// otherwise -y = x - 1. The sign of a zero tells the two ends apart.
struct FromNearerEnd : Rule {
  static constexpr auto name = "from_nearer_end";
  static constexpr std::size_t arity = 2;
  template <class T>
  static T value(T x, T y) {
    return select((x >= 0) & (y >= 0), select(x <= y, abs(x), -abs(y)), not_a_number);
  }
  // Outside the domain, the NaN goes to both.
  static Factors partial(const Arrays& x, const Array& /*y*/, std::size_t index) {
    return index == 0 ? where(x[0] > x[1], 0.0, 1.0) : where(x[0] <= x[1], 0.0, -1.0);
  }
};

template <class J>
class BetaLaw {
 public:
  using T = J::Number;

  BetaLaw(const J& from_end, const J& a, const J& b)
      : x(from_end),
        is_valid((a.value() >= 0) & (b.value() >= 0) & (abs(from_end.value()) <= 1) &
                 ((a.value() > 0) | (b.value() > 0)) &
                 ((a.value() < infinity) | (b.value() < infinity))),
        is_at_limit_((a.value() == infinity) | (b.value() == infinity)),
        tails_(tails(from_end, finite(a), finite(b))) {}

  [[nodiscard]] Tail<J> tail() const {
    Tail<J> own = tails_.tail(is_valid);
    own.exponent.set(0, select(is_at_limit_, -infinity, own.exponent.value()));
    return own;
  }
  [[nodiscard]] J density() const { return tails_.density(); }

  J x;
  Mask<J> is_valid;

 private:
  static BetaTail<J> tails(const J& from_end, const J& a, const J& b) {
    const Mask<J> is_left = copysign(constant_like(a.value(), 1), from_end.value()) > 0;
    const J near = select(is_left, from_end, -from_end);
    const J far = 1 - near;
    const J log_near = log(near);
    const J log_far = log1p(-near);
    const BetaSide<J> left{a, select(is_left, near, far), select(is_left, log_near, log_far)};
    const BetaSide<J> right{b, select(is_left, far, near), select(is_left, log_far, log_near)};
    // Near the mean lambda cancels, so the rounding of a + b is put back.
    const T total = a.value() + b.value();
    const T part = total - a.value();
    const T lost = (a.value() - (total - part)) + (b.value() - part);
    const T lambda = fma(-total, from_end.value(), select(is_left, a.value(), -b.value())) -
                     lost * from_end.value();
    return {left, right, (a * right.x - b * left.x).with_value(lambda)};
  }

  Mask<J> is_at_limit_;
  BetaTail<J> tails_;
};

struct BetaTraits : Rule {
  static constexpr auto name = "betainc";
  static constexpr std::size_t arity = 3;
  static constexpr int kinds = 2;
  static constexpr Singularities singularities{.steep_operand = 0};
};

Array lower_tail(int kind, const Array& a, const Array& b, const Array& x, const Array& y) {
  return apply<TailRule<BetaLaw, BetaTraits>>({apply<FromNearerEnd>({x, y}), a, b}, {0, kind});
}

}  // namespace
}  // namespace elementwise::wide

namespace wide = elementwise::wide;

Array special::betainc(const Array& a, const Array& b, const Array& x) {
  const auto f = [](const Array& p, const Array& q, const Array& u) {
    return wide::lower_tail(0, p, q, u, 1 - u);
  };
  return wide::widened("betainc", f, a, b, x);
}

Array special::betaincc(const Array& a, const Array& b, const Array& x) {
  const auto f = [](const Array& p, const Array& q, const Array& u) {
    return wide::lower_tail(0, q, p, 1 - u, u);
  };
  return wide::widened("betaincc", f, a, b, x);
}

Array special::log_betainc(const Array& a, const Array& b, const Array& x,
                           const Array& one_minus_x) {
  const auto f = [](const auto&... own) { return wide::lower_tail(wide::logarithmic, own...); };
  return wide::widened("log_betainc", f, a, b, x, one_minus_x);
}

}  // namespace pullback

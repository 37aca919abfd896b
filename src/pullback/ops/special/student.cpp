// Student's distribution. Its tail beyond |t| is I_x(df / 2, 1 / 2) / 2, where x = df / (df + t^2).
#include "pullback/ops/special/beta_tail.h"
#include "pullback/ops/special/incomplete.h"

namespace pullback {
namespace elementwise::wide {
namespace {

template <class J>
class StudentLaw {
 public:
  using T = J::Number;

  StudentLaw(const J& t, const J& df)
      : x(t), is_valid((df.value() > 0) & (abs(t.value()) >= 0)), half_(0.5 * finite(df)) {
    // The odds t^2 / df, or their reciprocal if that is smaller. They may underflow.
    const J size = finite(select(t.value() < 0, -t, t));
    const J freedom = finite(df);
    const Mask<J> is_inner = size.value() * size.value() < freedom.value();
    const J odds = select(is_inner, size / freedom * size, freedom / size / size);
    const J log_larger = -log1p(odds);
    const J log_parts = 2 * log(size) - log(freedom);
    const J parts = select(is_inner, log_parts, -log_parts);
    const T log_odds = select(odds.value() > 1e-290, log(odds.value()), parts.value());
    const J log_smaller = parts.with_value(log_odds) + log_larger;
    const J smaller = odds / (odds + 1);
    left_ = {half_, select(is_inner, 1 - smaller, smaller),
             select(is_inner, log_larger, log_smaller)};
    right_ = {t.literal(0.5), select(is_inner, smaller, 1 - smaller),
              select(is_inner, log_smaller, log_larger)};
  }

  [[nodiscard]] Tail<J> tail() const {
    const Tail<J> own = BetaTail<J>(left_, right_, half_ * right_.x - 0.5 * left_.x).tail(is_valid);
    const auto outer = [&] { return own.exponent - log1p(2 * half_); };
    const auto inner = [&] { return log1p(-share(own.p, own.q) * exp(own.exponent)); };
    const J exponent = branch(own.is_lower, outer, inner) - std::numbers::ln2;
    const Mask<J> is_at_limit = abs(x.value()) == infinity;
    return {x.value() < 0, x.literal(1), x.literal(0),
            exponent.with_value(select(is_at_limit, -infinity, exponent.value()))};
  }

  // With a = df / 2, it is x^(a + 1/2) Gamma(a + 1/2) / (Gamma(a) sqrt(2 pi a)).
  [[nodiscard]] J density() const {
    const J gap = 0.5 * log_gamma_slope(half_ + 1, x.literal(0.5));
    const J front = gap + 0.5 * (log(half_) - std::log(2 * pi)) - log(half_ + 0.5);
    const J density = exp(front + (half_ + 0.5) * left_.log_x);
    return select(abs(x.value()) == infinity, x.literal(0), density);
  }

  J x;
  Mask<J> is_valid;

 private:
  J half_;
  BetaSide<J> left_;
  BetaSide<J> right_;
};

struct StudentTraits : Rule {
  static constexpr auto name = "stdtr";
  static constexpr std::size_t arity = 2;
  static constexpr int kinds = 2;
  // The second derivative of log(df) would overflow before that of df log(df) does.
  template <class T>
  static T unit(T df) {
    return select(df < 1e-100, sqrt(df), 1);
  }
};

// The normal deviate with the same tail, by Hill's expansion, for df > 1000 and t^2 < df / 100.
// As a series in 1 / df, it keeps the derivatives in df from cancelling.
Array normal_deviate(const Array& df, const Array& t) {
  const Array inverse = 1 / df;
  const Array odds = t * inverse * t;
  Array log_ratio = 0.1;  // log(1 + odds) / odds
  for (int k = 9; k > 0; --k) {
    log_ratio = 1.0 / k - odds * log_ratio;
  }
  const Array shrink = 1 - 0.5 * inverse;
  const Array z = t * sqrt(shrink * log_ratio);
  const Array step = inverse / shrink;  // 1 / (df - 1/2)
  const Array w = z * step * z;
  const Array first = (w + 3 * step) / 48;
  const Array second =
      (((4 * w + 33 * step) * w + 240 * step * step) * w + 855 * step * step * step);
  return z * (1 + step * (first - second / 23040));
}

Array student(std::string_view caller, int kind, const Array& df, const Array& t) {
  const auto f = [kind](const Array& n, const Array& x) {
    const Array general = apply<TailRule<StudentLaw, StudentTraits>>({x, n}, {0, kind});
    const Array is_large = (n > 1000) & (100 * x * x < n);
    const Array is_nearly_normal = is_large | ((n == infinity) & ~isnan(x));
    // A NaN on the side that is not taken would cost a compiled gradient a second, careful run.
    const Array z =
        where(is_large, normal_deviate(where(is_large, n, infinity), where(is_large, x, 0)), x);
    return where(is_nearly_normal, kind == logarithmic ? log_ndtr(z) : ndtr(z), general);
  };
  return widened(caller, f, df, t);
}

}  // namespace
}  // namespace elementwise::wide

Array special::stdtr(const Array& df, const Array& t) {
  return elementwise::wide::student("stdtr", 0, df, t);
}

Array special::log_stdtr(const Array& df, const Array& t) {
  return elementwise::wide::student("log_stdtr", elementwise::wide::logarithmic, df, t);
}

}  // namespace pullback

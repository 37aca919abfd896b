// The logistic function, and the logarithms that must not overflow or meet 0 log(0).
#include "pullback/ops/elementwise/math_rule.h"
#include "pullback/ops/elementwise/special.h"

namespace pullback {
namespace elementwise {
namespace {

using std::numbers::ln2, std::numbers::log2e;

struct SigmoidSlope : MathsFunction {
  static constexpr auto name = "sigmoid_slope";
  template <class T>
  static T value(T x) {
    const T decay = exp(-abs(x));
    return decay / ((1 + decay) * (1 + decay));
  }
  static Array partial(const Array& x, const Array& y) { return -tanh(0.5 * x) * y; }
};

// The slope y (1 - y) would lose its digits as y nears 1.
struct Sigmoid : MathsFunction {
  static constexpr auto name = "sigmoid";
  static constexpr Algebra algebra{.sign = ResultSign::positive};
  template <class T>
  static T value(T x) {
    const T decay = exp(-abs(x));
    return select(x < 0, decay, 1) / (1 + decay);
  }
  static Array partial(const Array& x, const Array& /*y*/) { return apply_rule<SigmoidSlope>({x}); }
};

// log(p / (1 - p)) loses its digits near p = 1/2, where 2 p - 1 is exact.
struct Logit : MathsFunction {
  static constexpr auto name = "logit";
  static constexpr Algebra algebra{.curve = Curve::logarithm};
  static constexpr Singularities singularities{.steep_operand = 0, .low = 0, .high = 1};
  template <class T>
  static T value(T p) {
    return select(p < 0.25, log(p / (1 - p)), log1p((2 * p - 1) / (1 - p)));
  }
  static Array partial(const Array& p, const Array& /*y*/) {
    return positive_reciprocal(p * (1 - p));
  }
};

struct Softplus : MathsFunction {
  static constexpr auto name = "softplus";
  static constexpr Algebra algebra{.sign = ResultSign::positive};
  template <class T>
  static T value(T x) {
    return select(x < 0, 0, x) + log1p(exp(-abs(x)));
  }
  static Array partial(const Array& x, const Array& /*y*/) { return sigmoid(x); }
};

// a - b, but 0 for two equal infinities.
struct Gap : MathsFunction {
  static constexpr auto name = "gap";
  template <class T>
  static T value(T a, T b) {
    return select(a == b, 0, a - b);
  }
  static Array partial_a(const Array& /*a*/, const Array& /*b*/, const Array& /*y*/) { return 1; }
  static Array partial_b(const Array& /*a*/, const Array& /*b*/, const Array& /*y*/) { return -1; }
};

struct LogAddExp : MathsFunction {
  static constexpr auto name = "logaddexp";
  template <class T>
  static T value(T a, T b) {
    return select(a < b, b, a) + log1p(exp(-abs(Gap::value(a, b))));
  }
  static Array partial_a(const Array& a, const Array& b, const Array& /*y*/) {
    return sigmoid(apply_rule<Gap>({a, b}));
  }
  static Array partial_b(const Array& a, const Array& b, const Array& /*y*/) {
    return sigmoid(-apply_rule<Gap>({a, b}));
  }
};

struct LogAddExp2 : MathsFunction {
  static constexpr auto name = "logaddexp2";
  template <class T>
  static T value(T a, T b) {
    const T ratio = pow(constant_like(a, 2), -abs(Gap::value(a, b)));
    return select(a < b, b, a) + select(ratio == 1, ratio, log2e * log1p(ratio));
  }
  static Array partial_a(const Array& a, const Array& b, const Array& /*y*/) {
    return sigmoid(ln2 * apply_rule<Gap>({a, b}));
  }
  static Array partial_b(const Array& a, const Array& b, const Array& /*y*/) {
    return sigmoid(-ln2 * apply_rule<Gap>({a, b}));
  }
};

// At x = 0 it is flat in y, even at y = 0, and its slope in x is still log(y).
struct XLogY : MathsFunction {
  static constexpr auto name = "xlogy";
  static constexpr Algebra algebra{.curve = Curve::logarithm};
  static constexpr Singularities singularities{.steep_operand = 1};
  template <class T>
  static T value(T x, T y) {
    return select((x == 0) & (abs(y) <= infinity), 0, x * log(y));
  }
  static Array partial_a(const Array& /*x*/, const Array& y, const Array& /*result*/) {
    return log(y);
  }
  static Array partial_b(const Array& x, const Array& y, const Array& /*result*/) {
    return chain(x, positive_reciprocal(y));
  }
  static Array pinned(const Array& x, const Array& y, std::size_t index, bool other_moves) {
    return index == 0 ? y == 1 : zero_factor(y, x, other_moves);
  }
};

struct XLog1pY : MathsFunction {
  static constexpr auto name = "xlog1py";
  static constexpr Algebra algebra{.curve = Curve::logarithm};
  static constexpr Singularities singularities{.steep_operand = 1, .low = -1};
  template <class T>
  static T value(T x, T y) {
    return select((x == 0) & (abs(y) <= infinity), 0, x * log1p(y));
  }
  static Array partial_a(const Array& /*x*/, const Array& y, const Array& /*result*/) {
    return log1p(y);
  }
  static Array partial_b(const Array& x, const Array& y, const Array& /*result*/) {
    return chain(x, positive_reciprocal(1 + y));
  }
  static Array pinned(const Array& x, const Array& y, std::size_t index, bool other_moves) {
    return index == 0 ? y == 0 : zero_factor(1 + y, x, other_moves);
  }
};

}  // namespace
}  // namespace elementwise

using elementwise::apply_rule;

Array sigmoid(const Array& x) { return apply_rule<elementwise::Sigmoid>({x}); }
Array softplus(const Array& x) { return apply_rule<elementwise::Softplus>({x}); }
Array logit(const Array& p) { return apply_rule<elementwise::Logit>({p}); }
Array log_sigmoid(const Array& x) { return -softplus(-elementwise::as_floating(x)); }
Array xlogy(const Array& x, const Array& y) { return apply_rule<elementwise::XLogY>({x, y}); }
Array xlog1py(const Array& x, const Array& y) { return apply_rule<elementwise::XLog1pY>({x, y}); }

Array logaddexp(const Array& a, const Array& b) {
  return apply_rule<elementwise::LogAddExp>({a, b});
}

Array logaddexp2(const Array& a, const Array& b) {
  return apply_rule<elementwise::LogAddExp2>({a, b});
}

}  // namespace pullback

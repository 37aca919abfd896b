// The terms of an entropy and of a relative entropy.
#include "pullback/ops/special/wide_rule.h"

namespace pullback {
namespace elementwise::wide {
namespace {

struct Entr : Rule {
  static constexpr auto name = "entr";
  static constexpr Singularities singularities{.steep_operand = 0};
  static constexpr Algebra algebra{.curve = Curve::logarithm};
  template <class T>
  static T value(T x) {
    return select(x < 0, -infinity, select(x == 0, 0, -x * log(x)));
  }
  static Factors partial(const Arrays& x, const Array& /*y*/, std::size_t /*index*/) {
    return -1 - log(x[0]);
  }
};

// At x = 0 it is flat in y, even at y = 0, and its slope in x is -inf.
struct RelEntr : Rule {
  static constexpr auto name = "rel_entr";
  static constexpr std::size_t arity = 2;
  static constexpr Singularities singularities{.steep_operand = 0};
  static constexpr Algebra algebra{.curve = Curve::logarithm};
  template <class T>
  static T value(T x, T y) {
    const T ratio = x / y;
    const auto is_extreme = (ratio < 1e-300) | (ratio > 1e300);
    const auto apart = [&] {
      return branch(is_extreme, [&] { return log(x) - log(y); }, [&] { return log(ratio); });
    };
    const T logarithm = branch(abs(ratio - 1) < 0.5, [&] { return log1p((x - y) / y); }, apart);
    const T inside = select((x == 0) & (y >= 0), 0, x * logarithm);
    return select(((x < 0) | (y < 0)) & (abs(x) + abs(y) >= 0), infinity, inside);
  }
  static Factors partial(const Arrays& x, const Array& /*y*/, std::size_t index) {
    if (index == 0) {
      return log(x[0]) - log(x[1]) + 1;
    }
    const Array divisor = where((x[0] == 0) & (x[1] == 0), 1, x[1]);
    return -x[0] / divisor * nan_where((x[0] < 0) | (x[1] < 0));
  }
};

}  // namespace
}  // namespace elementwise::wide

namespace wide = elementwise::wide;

Array special::entr(const Array& x) { return wide::call<wide::Entr>(x); }
Array special::rel_entr(const Array& x, const Array& y) { return wide::call<wide::RelEntr>(x, y); }

}  // namespace pullback

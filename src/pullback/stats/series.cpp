#include "pullback/stats/series.h"

#include "pullback/ops/special/wide_rule.h"

namespace pullback {
namespace elementwise::wide {
namespace {

class Series : public Rule {
 public:
  enum Kind : std::uint8_t { stirling, digamma, student, logarithm };

  static constexpr auto name = "density_series";
  static constexpr int highest_order = 8;
  static constexpr int kinds = 4;

  explicit Series(Member member) : member_(member) {
    if (member.kind == stirling) {
      powers_ = {0, 1.0 / 12, 0, -1.0 / 360, 0, 1.0 / 1260, 0, -1.0 / 1680};
    } else if (member.kind == digamma) {
      powers_ = {0, -0.5, -1.0 / 12, 0, 1.0 / 120, 0, -1.0 / 252, 0, 1.0 / 240};
    } else if (member.kind == student) {
      powers_ = {0, -1.0 / 4, 0, 1.0 / 24, 0, -1.0 / 20, 0, 17.0 / 112};
    } else {
      for (int k = 0; k < 6 + member.order; ++k) {
        powers_.push_back(minus_one_to(k) / (k + 1));
      }
    }
    for (int n = 0; n < member.order; ++n) {
      differentiate();
    }
  }

  template <class T>
  [[nodiscard]] T value(T x) const {
    return evaluate_polynomial(powers_, member_.kind == logarithm ? x : 1 / x);
  }

  [[nodiscard]] Factors partial(const Arrays& x, const Array& /*y*/, std::size_t /*index*/) const {
    return apply<Series>({x[0]}, {member_.order + 1, member_.kind});
  }

 private:
  void differentiate() {
    const bool is_inverse = member_.kind != logarithm;
    for (int k = 0; k < std::ssize(powers_); ++k) {
      powers_[k] *= is_inverse ? -k : k;
    }
    if (is_inverse) {
      powers_.insert(powers_.begin(), 0);
    } else {
      powers_.erase(powers_.begin());
    }
  }

  Member member_;
  Coefficients powers_;  // Of x for the logarithm, and otherwise of 1 / x.
};

Array series(Series::Kind kind, const Array& x) { return apply<Series>({x}, {.kind = kind}); }

}  // namespace
}  // namespace elementwise::wide

namespace stats::detail {

using elementwise::wide::Series, elementwise::wide::series;

Array stirling_rest(const Array& x) { return series(Series::stirling, x); }
Array digamma_rest(const Array& x) { return series(Series::digamma, x); }
Array student_rest(const Array& df) { return series(Series::student, df); }
Array log1p_ratio(const Array& u) { return series(Series::logarithm, u); }

}  // namespace stats::detail
}  // namespace pullback

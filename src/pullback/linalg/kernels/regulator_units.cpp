// The exponents are fitted by least squares to the logarithms of the elements. A change of units
// only shifts such a fit, so the converted problem stays the same to within factors of two.
#include "pullback/linalg/kernels/regulator_units.h"

#include <algorithm>
#include <array>

namespace pullback::linalg::detail::dense {
namespace {

using Exponents = std::vector<int>;

// After conversion, its logarithm is `size` plus the sum of these exponents with these signs.
struct Element {
  std::array<Index, 3> unknowns;
  std::array<double, 3> signs;
  double size;
  double weight;
};

// The unknowns are the exponents of the states, those of the controls, and that of the rate.
std::vector<Element> elements_of(const Regulator& p) {
  const Index n = p.a.rows();
  const Index rate = n + p.r.rows();
  const double rate_sign = p.equation == Equation::continuous ? -1 : 0;
  std::vector<Element> elements;
  const auto add = [&](const Dense& x, Index row, double row_sign, Index column, double weight) {
    small::for_each_element(View(x), [&](Index i, Index j) {
      if (const double size = largest_part(x.block(i, j, 1, 1)); size > 0) {
        elements.push_back(
            {{row + i, column + j, rate}, {row_sign, 1, rate_sign}, std::log2(size), weight});
      }
    });
  };
  // A control may be cheap or dear, so its cost settles only what the rest leaves open.
  constexpr double slight = 1e-3;
  add(p.a, 0, -1, 0, 1);
  add(p.b, 0, -1, n, 1);
  add(p.q, 0, 1, 0, 1);
  add(p.s, 0, 1, n, slight);
  add(p.r, n, 1, n, slight);
  return elements;
}

// Moves the column of `exponents` to the best fit. If it `discounts`, an element that is far below
// 1 counts for little: it may be mere rounding, and does no harm.
void fit(const std::vector<Element>& elements, bool discounts, const Dense& exponents) {
  // An exponent that changes no element stays as it is.
  const Dense normal = 1e-9 * identity(exponents.rows());
  const Dense slope(exponents.rows(), 1);
  for (const auto& [unknowns, signs, size, full_weight] : elements) {
    double miss = size;
    for (int k = 0; k < 3; ++k) {
      miss += signs[k] * exponents(unknowns[k], 0).real();
    }
    const double weight = discounts && miss < 0 ? full_weight / (1 + miss * miss) : full_weight;
    for (int k = 0; k < 3; ++k) {
      slope(unknowns[k], 0) += weight * signs[k] * miss;
      for (int l = 0; l < 3; ++l) {
        normal(unknowns[k], unknowns[l]) += weight * signs[k] * signs[l];
      }
    }
  }
  if (Dense inverse; invert(normal, 0, inverse)) {
    add_product(-1, inverse, slope, exponents);
  }
}

Exponents negated(Exponents exponents) {
  std::ranges::transform(exponents, exponents.begin(), std::negate());
  return exponents;
}

Dense scaled(Dense x, const Exponents& rows, const Exponents& columns, int common) {
  small::for_each_element(View(x), [&](Index i, Index j) {
    const int exponent = rows[i] + columns[j] + common;
    x(i, j) = {std::ldexp(x(i, j).real(), exponent), std::ldexp(x(i, j).imag(), exponent)};
  });
  return x;
}

}  // namespace

RegulatorUnits::RegulatorUnits(const Regulator& problem) {
  const Index n = problem.a.rows();
  const std::vector<Element> elements = elements_of(problem);
  const Dense exponents(n + problem.r.rows() + 1, 1);
  constexpr int rounds = 6;
  for (int round = 0; round < rounds; ++round) {
    fit(elements, round > 0, exponents);
  }
  for (Index k = 0; k + 1 < exponents.rows(); ++k) {
    (k < n ? states_ : controls_).push_back(int(std::lround(exponents(k, 0).real())));
  }
  rate_ = int(std::lround(exponents.elements().back().real()));
}

Regulator RegulatorUnits::convert(const Regulator& problem) const {
  const Exponents inverse = negated(states_);
  return {problem.equation,
          scaled(problem.a, inverse, states_, -rate_),
          scaled(problem.b, inverse, controls_, -rate_),
          scaled(problem.q, states_, states_, -rate_),
          scaled(problem.r, controls_, controls_, -rate_),
          scaled(problem.s, states_, controls_, -rate_)};
}

void RegulatorUnits::restore(RiccatiSolution& solution) const {
  const Exponents inverse = negated(states_);
  const Exponents none(states_.size());
  const Schur& form = solution.form;
  solution = {scaled(solution.x, inverse, inverse, 0),
              scaled(solution.weight_inverse, controls_, controls_, -rate_),
              scaled(solution.gain, controls_, inverse, 0),
              scaled(solution.closed_loop, states_, inverse, rate_),
              {scaled(form.t, none, none, rate_), scaled(form.basis, states_, none, 0),
               scaled(form.dual, inverse, none, 0)}};
}

}  // namespace pullback::linalg::detail::dense

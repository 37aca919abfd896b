#include "pullback/ode/stepping/stage_sums.h"

#include <algorithm>

#include "pullback/ode/lanes/packs.h"

namespace pullback::detail::integration {
namespace {

// A short row ends in zeros.
Combination column(const std::vector<Coefficients>& matrix, int j) {
  Combination sum;
  for (int row = 0; row < std::ssize(matrix); ++row) {
    sum.add(row, j < std::ssize(matrix[row]) ? matrix[row][j] : 0);
  }
  return sum;
}

double binomial(int n, int k) {
  double product = 1;
  for (int i = 0; i < k; ++i) {
    product = product * (n - i) / (i + 1);
  }
  return k < 0 ? 0 : product;
}

// Row r of `dense` has the basis function x^a (1 - x)^b. Raised to the degree n, that has the
// coefficient C(n - a - b, k - a) / C(n, k) on the Bernstein polynomial k.
double weight_in_point(const std::vector<Coefficients>& dense, int stage, int k) {
  const int degree = static_cast<int>(dense.size());
  double weight = 0;
  for (int row = 0; row < degree; ++row) {
    weight += dense[row][stage] * binomial(degree - row - 1, k - (row / 2 + 1));
  }
  return weight / binomial(degree, k);
}

}  // namespace

StageSums::StageSums(const Tableau& tableau)
    : inputs(tableau.a.begin(), tableau.a.end()),
      couplings(tableau.coupling.begin(), tableau.coupling.end()),
      error(tableau.error),
      coarse_error(tableau.coarse_error),
      is_quartic_(tableau.dense.size() <= 4) {
  for (int stage = 0; stage < std::ssize(tableau.c); ++stage) {
    input_readers.push_back(column(tableau.a, stage));
    coupling_readers.push_back(column(tableau.coupling, stage));
    all_stages.add(stage, 1);
    if (column(tableau.dense, stage).count > 0) {
      std::transform(tableau.dense.begin(), tableau.dense.end(),
                     dense_.emplace_back(Column{stage}).weights,
                     [stage](const Coefficients& row) { return row[stage]; });
      for (int k = 1; k < std::ssize(tableau.dense); ++k) {
        dense_.back().in_points[k - 1] = weight_in_point(tableau.dense, stage, k);
      }
    }
  }
}

// The basis is x, x (1 - x), x^2 (1 - x) and so on.
template <int Degree, bool Slope>
void StageSums::weigh_basis(const PerLane& fractions, int width, LaneCombination& sum) const {
  sum.count = static_cast<int>(dense_.size());
  for_each_pack(std::max(width, 4), [&]<class T>(LanePack<T> pack) {
    const T x = pack.load(fractions);
    T basis[Degree];
    T value = pack.all(1);
    T rate = {};
#pragma GCC unroll 8
    for (int row = 0; row < Degree; ++row) {
      const T factor = row % 2 == 0 ? x : 1 - x;
      rate = factor * rate + (row % 2 == 0 ? value : -value);
      value *= factor;
      basis[row] = Slope ? rate : value;
    }
    const Index repeat = width < max_width ? 4 : 0;
    int term = 0;
    for (const Column& column : dense_) {
      T weight = basis[0] * column.weights[0];
#pragma GCC unroll 8
      for (int row = 1; row < Degree; ++row) {
        weight += basis[row] * column.weights[row];
      }
      sum.vectors[term] = column.stage;
      pack.store(sum.weights[term], weight);
      pack.store(sum.weights[term++].values + repeat, weight);
    }
  });
}

void StageSums::weigh(const PerLane& fractions, int width, LaneCombination& sum) const {
  if (is_quartic_) {
    weigh_basis<4, false>(fractions, width, sum);
  } else {
    weigh_basis<most_degree, false>(fractions, width, sum);
  }
}

void StageSums::weigh_slope(const PerLane& fractions, int width, LaneCombination& sum) const {
  weigh_basis<most_degree, true>(fractions, width, sum);
}

template <int Degree>
void StageSums::find_points(const Step& step, std::span<const Curve> curves, int width,
                            double* points) const {
  for_each_pack(width, [&]<class T>(LanePack<T> pack) {
    const T scale = pack.load(step.scale);
    for (const auto [state, first] : curves) {
      const Index at = state * width;
      T sums[Degree - 1] = {};
      for (const Column& column : dense_) {
        const T increment = pack.load(step.increments + column.stage * step.size + at);
#pragma GCC unroll 8
        for (int k = 0; k < Degree - 1; ++k) {
          sums[k] += column.in_points[k] * increment;
        }
      }
      double* own = points + first * width;
      const T before = pack.load(step.before + at);
      pack.store(own, before);
#pragma GCC unroll 8
      for (int k = 1; k < Degree; ++k) {
        pack.store(own + k * width, before + scale * sums[k - 1]);
      }
      pack.store(own + Degree * width, pack.load(step.after + at));
    }
  });
}

void StageSums::find_control_points(const Step& step, std::span<const Curve> curves, int width,
                                    double* points) const {
  if (is_quartic_) {
    find_points<4>(step, curves, width, points);
  } else {
    find_points<most_degree>(step, curves, width, points);
  }
}

const StageSums& sums_of(ode::Method method) {
  using enum ode::Method;
  static const StageSums sums[] = {StageSums(tableau_of(dopri5)), StageSums(tableau_of(tsit5)),
                                   StageSums(tableau_of(dop853)), StageSums(tableau_of(rodas5p))};
  return sums[static_cast<int>(method)];
}

}  // namespace pullback::detail::integration

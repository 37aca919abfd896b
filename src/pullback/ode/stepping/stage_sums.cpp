#include "pullback/ode/stepping/stage_sums.h"

#include <algorithm>

#include "pullback/ode/problem/packs.h"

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

const StageSums& sums_of(ode::Method method) {
  using enum ode::Method;
  static const StageSums sums[] = {StageSums(tableau_of(dopri5)), StageSums(tableau_of(tsit5)),
                                   StageSums(tableau_of(dop853)), StageSums(tableau_of(rodas5p))};
  return sums[static_cast<int>(method)];
}

}  // namespace pullback::detail::integration

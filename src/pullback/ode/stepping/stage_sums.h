// A method's table as sums over its stages, without the zeros.
#pragma once

#include <vector>

#include "pullback/ode/problem/vector_math.h"
#include "pullback/ode/stepping/tableau.h"

namespace pullback::detail::integration {

class StageSums {
 public:
  explicit StageSums(const Tableau& tableau);

  // The weights of dense output at a fraction of each lane's step, and their slopes in it.
  void weigh(const PerLane& fractions, int width, LaneCombination& sum) const;
  void weigh_slope(const PerLane& fractions, int width, LaneCombination& sum) const;

  // The rows of `a` and of `coupling`, and for the transpose their columns.
  std::vector<Combination> inputs;
  std::vector<Combination> couplings;
  std::vector<Combination> input_readers;
  std::vector<Combination> coupling_readers;
  Combination error;
  Combination coarse_error;
  Combination all_stages;

 private:
  template <int Degree, bool Slope>
  void weigh_basis(const PerLane& fractions, int width, LaneCombination& sum) const;

  static constexpr int most_degree = 7;  // That of dop853.

  // A stage that dense output uses, and its column of `dense`.
  struct Column {
    int stage = 0;
    double weights[most_degree] = {};
  };
  std::vector<Column> dense_;
  bool is_quartic_;
};

const StageSums& sums_of(ode::Method method);

}  // namespace pullback::detail::integration

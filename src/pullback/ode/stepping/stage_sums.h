// A method's table as sums over its stages, without the zeros.
#pragma once

#include <span>
#include <vector>

#include "pullback/ode/lanes/vector_math.h"
#include "pullback/ode/stepping/tableau.h"

namespace pullback::detail::integration {

class StageSums {
 public:
  explicit StageSums(const Tableau& tableau);

  // The weights of dense output at a fraction of each lane's step, and their slopes in it.
  void weigh(const PerLane& fractions, int width, LaneCombination& sum) const;
  void weigh_slope(const PerLane& fractions, int width, LaneCombination& sum) const;

  struct Step {
    const double* before;
    const double* after;
    const double* increments;  // A stack of vectors of this size.
    Index size;
    const PerLane& scale;
  };
  // A row of the state, and the first of the rows that get the control points of its dense output.
  struct Curve {
    Index state = 0;
    Index first = 0;
  };
  void find_control_points(const Step& step, std::span<const Curve> curves, int width,
                           double* points) const;

  static constexpr int most_degree = 7;  // Of dense output: that of dop853.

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

  template <int Degree>
  void find_points(const Step& step, std::span<const Curve> curves, int width,
                   double* points) const;

  // A stage that dense output uses, its column of `dense`, and its weights in the inner control
  // points.
  struct Column {
    int stage = 0;
    double weights[most_degree] = {};
    double in_points[most_degree - 1] = {};
  };
  std::vector<Column> dense_;
  bool is_quartic_;
};

const StageSums& sums_of(ode::Method method);

}  // namespace pullback::detail::integration

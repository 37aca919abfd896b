#include "pullback/ode/stepping/iteration_matrix.h"

#include <algorithm>
#include <cmath>

#include "pullback/core/scattered.h"
#include "pullback/ode/lanes/vector_math.h"

namespace pullback::detail::integration {

IterationMatrix::IterationMatrix(Group& group, const PerLane& t, const double* y)
    : group_(group),
      jacobian_(group.system.problem.jacobian()),
      t_(t),
      y_(y),
      entries_(jacobian_.pattern().size(), group.width),
      solver_(jacobian_.plan, group.width),
      direction_(group.new_state()),
      product_(group.new_state()) {}

void IterationMatrix::factor(const PerLane& diagonal, Mask lanes) {
  group_.run(FormKind::jacobian, {t_.values, group_.modes.data(), y_, entries_.data()}, lanes);
  // An infinite slope, as of sqrt(y) at 0, is left out. Step control then sees to that term.
  negate_finite(entries_.data(), entries_.size());
  const sparse::Pattern& pattern = jacobian_.pattern();
  const int width = group_.width;
  diagonal_ = diagonal;
  for (Index i = 0; i < group_.size; ++i) {
    if (jacobian_.diagonal[i] < 0) {
      continue;
    }
    for (const int lane : lanes_of(group_.without_jacobian)) {
      for (Index entry = pattern.starts[i]; entry < pattern.starts[i + 1]; ++entry) {
        entries_.at(entry, lane) = 0;
      }
    }
    for (int lane = 0; lane < width; ++lane) {
      entries_.at(jacobian_.diagonal[i], lane) += diagonal[lane];
    }
  }
  solver_.factor(entries_.data(), lanes);
}

double IterationMatrix::fastest_rate(int lane) const {
  const sparse::Pattern& pattern = jacobian_.pattern();
  double fastest = 0;
  for (Index i = 0; i < group_.size; ++i) {
    double loops = 0;
    for (Index entry = pattern.starts[i]; entry < pattern.starts[i + 1]; ++entry) {
      const double shift = entry == jacobian_.diagonal[i] ? diagonal_[lane] : 0;
      if (const Index back = pattern.find(pattern.columns[entry], i); back >= 0) {
        loops += std::abs((entries_.at(entry, lane) - shift) * (entries_.at(back, lane) - shift));
      }
    }
    fastest = std::max(fastest, loops);
  }
  return std::sqrt(fastest);
}

// Where a fast exchange conserves a total, W is nearly singular once the diagonal is lost among the
// rounding errors of J.
double IterationMatrix::lost_digits(int lane, FunctionRef<double(Index)> sizes) {
  const auto is_swamped = [&](Index entry) {
    return entry >= 0 && std::abs(entries_.at(entry, lane)) >= 1e8 * std::abs(diagonal_[lane]);
  };
  if (std::ranges::none_of(jacobian_.diagonal, is_swamped)) {
    return 0;
  }
  direction_.clear();
  for (Index i = 0; i < group_.size; ++i) {
    direction_.at(i, lane) = y_[i * group_.width + lane] * scattered(i);
  }
  multiply(only(lane));
  for (Index i = 0; i < group_.size; ++i) {
    const double own = jacobian_.diagonal[i] < 0 ? 0 : diagonal_[lane] * direction_.at(i, lane);
    product_.at(i, lane) = own - product_.at(i, lane);
  }
  solver_.solve(product_.data());
  double lost = 0;
  for (Index i = 0; i < group_.size; ++i) {
    lost = std::max(lost, std::abs(product_.at(i, lane) - direction_.at(i, lane)) / sizes(i));
  }
  return lost;
}

void IterationMatrix::multiply(Mask lanes) {
  const PerLane no_time;
  group_.run(
      FormKind::linear,
      {t_.values, group_.modes.data(), no_time.values, y_, direction_.data(), product_.data()},
      lanes);
}

void IterationMatrix::clear_product(Mask lanes) const {
  for (const int lane : lanes_of(group_.without_jacobian & lanes)) {
    product_.fill(lane, 0);
  }
}

void IterationMatrix::solve(double* x, Mask lanes) {
  const Index block = group_.size * group_.width;
  solver_.solve(x);
  for (Index first = block; first < direction_.size(); first += block) {
    copy_numbers(direction_.data(), x, first);
    std::fill(direction_.data() + first, direction_.data() + direction_.size(), 0.0);
    multiply(lanes);
    clear_product(lanes);
    add_scaled(x + first, 1, product_.data() + first, block);
    solver_.solve(x + first);
  }
}

void IterationMatrix::solve_transposed(double* x, Mask lanes) {
  const Index block = group_.size * group_.width;
  const Index size = direction_.size();
  solver_.solve(x + size - block, /*transposed=*/true);
  for (Index first = size - 2 * block; first >= 0 && block > 0; first -= block) {
    std::fill_n(direction_.data(), first + block, 0.0);
    std::copy(x + first + block, x + size, direction_.data() + first + block);
    group_.run(FormKind::slope,
               {t_.values, group_.modes.data(), y_, direction_.data(), product_.data()}, lanes,
               Sweep::reverse_state);
    clear_product(lanes);
    add_scaled(x + first, 1, product_.data() + first, block);
    solver_.solve(x + first, /*transposed=*/true);
  }
}

}  // namespace pullback::detail::integration

#include "pullback/ode/stepping/iteration_matrix.h"

#include <algorithm>
#include <cmath>

#include "pullback/ode/problem/scattered.h"
#include "pullback/ode/problem/vector_math.h"

namespace pullback::detail::integration {
namespace {

// Below this size a search for a band saves little.
constexpr Index smallest_banded = 48;
constexpr Index most_elements = Index{1} << 24;

}  // namespace

IterationMatrix::IterationMatrix(Group& group, const PerLane& t, const double* y)
    : group_(group),
      t_(t),
      y_(y),
      lu_(group.size, group.size < smallest_banded ? group.size - 1 : 1, group.width),
      direction_(group.new_state()),
      product_(group.new_state()) {}

void IterationMatrix::factor(const PerLane& diagonal, Mask lanes) {
  find_jacobian(lanes);
  // An infinite slope, as of sqrt(y) at 0, is left out. Step control then sees to that term.
  double* elements = lu_.elements.data();
  for (Index i = 0; i < lu_.elements.size(); ++i) {
    elements[i] = std::isfinite(elements[i]) ? -elements[i] : 0;
  }
  for (Index i = 0; i < lu_.size; ++i) {
    for (int lane = 0; lane < group_.width; ++lane) {
      lu_.at(i, i)[lane] += diagonal[lane];
    }
  }
  lu_.factor();
}

// The band of a large system starts at 1, and grows until it is seen to hold the whole Jacobian.
void IterationMatrix::find_jacobian(Mask lanes) {
  const Index size = group_.size;
  while (!lu_.is_dense()) {
    fill_band(lanes);
    if (band_holds_all(lanes)) {
      return;
    }
    const Index wider = lu_.band + (lu_.band + 1) / 2;
    const Index band = 6 * wider < size ? wider : size - 1;
    if (LaneLu::storage(size, band) > most_elements) {
      throw ValueError(
          "ode.solve: the Jacobian of these ", size, " states does not lie within ", lu_.band,
          " places of its diagonal, and is too large for rodas5p to factor. ",
          "Order the states so that those that interact are close, or use an explicit ", "method.");
    }
    lu_ = LaneLu(size, band, group_.width);
  }
  group_.run(FormKind::jacobian, {t_.values, group_.modes.data(), y_, lu_.elements.data()}, lanes);
}

// Columns that are more than two bands apart share no row, so one product gives them all.
void IterationMatrix::fill_band(Mask lanes) {
  const Index size = group_.size;
  const Index band = lu_.band;
  lu_.elements.clear();
  for (Index first = 0; first <= 2 * band; ++first) {
    direction_.clear();
    for (Index column = first; column < size; column += 2 * band + 1) {
      std::fill_n(direction_.row(column), group_.width, 1.0);
    }
    multiply(lanes);
    for (Index column = first; column < size; column += 2 * band + 1) {
      for (Index i = std::max<Index>(column - band, 0); i <= column + band && i < size; ++i) {
        std::copy_n(product_.row(i), group_.width, lu_.at(i, column));
      }
    }
  }
}

bool IterationMatrix::band_holds_all(Mask lanes) {
  const Index size = group_.size;
  const double tolerance = group_.call.model.dtype == DType::float32 ? 1e-5 : 1e-13;
  for (Index i = 0; i < size; ++i) {
    std::fill_n(direction_.row(i), group_.width, scattered(i));
  }
  multiply(lanes);
  for (const int lane : lanes_of(lanes)) {
    for (Index i = 0; i < size; ++i) {
      double rest = product_.at(i, lane);
      double magnitude = 0;
      for (Index j = std::max<Index>(i - lu_.band, 0); j <= i + lu_.band && j < size; ++j) {
        rest -= lu_.at(i, j)[lane] * direction_.at(j, lane);
        magnitude += std::abs(lu_.at(i, j)[lane]);
      }
      if (std::abs(rest) > tolerance * magnitude) {
        return false;
      }
    }
  }
  return true;
}

void IterationMatrix::multiply(Mask lanes) {
  const PerLane no_time;
  group_.run(
      FormKind::linear,
      {t_.values, group_.modes.data(), no_time.values, y_, direction_.data(), product_.data()},
      lanes);
}

void IterationMatrix::solve(double* x, Mask lanes) {
  const Index block = group_.size * group_.width;
  lu_.solve(x);
  for (Index first = block; first < direction_.size(); first += block) {
    std::copy_n(x, first, direction_.data());
    std::fill(direction_.data() + first, direction_.data() + direction_.size(), 0.0);
    multiply(lanes);
    add_scaled(x + first, 1, product_.data() + first, block);
    lu_.solve(x + first);
  }
}

void IterationMatrix::solve_transposed(double* x, Mask lanes) {
  const Index block = group_.size * group_.width;
  const Index size = direction_.size();
  lu_.solve_transposed(x + size - block);
  for (Index first = size - 2 * block; first >= 0 && block > 0; first -= block) {
    std::fill_n(direction_.data(), first + block, 0.0);
    std::copy(x + first + block, x + size, direction_.data() + first + block);
    group_.run(FormKind::slope,
               {t_.values, group_.modes.data(), y_, direction_.data(), product_.data()}, lanes,
               Sweep::reverse_state);
    add_scaled(x + first, 1, product_.data() + first, block);
    lu_.solve_transposed(x + first);
  }
}

}  // namespace pullback::detail::integration

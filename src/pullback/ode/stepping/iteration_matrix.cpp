#include "pullback/ode/stepping/iteration_matrix.h"

#include <algorithm>
#include <cmath>

#include "pullback/ode/lanes/vector_math.h"
#include "pullback/ode/system/probe_direction.h"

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
  for (const int lane : lanes_of(group_.without_jacobian)) {
    lu_.elements.fill(lane, 0);
  }
  diagonal_ = diagonal;
  fastest_ = {};
  for (Index i = 0; i < lu_.size; ++i) {
    for (int lane = 0; lane < group_.width; ++lane) {
      fastest_.values[lane] = std::max(fastest_[lane], std::abs(lu_.at(i, i)[lane]));
      lu_.at(i, i)[lane] += diagonal[lane];
    }
  }
  lu_.factor(diagonal);
}

// Where a fast exchange conserves a total, W is nearly singular once the diagonal is lost among the
// rounding errors of J.
double IterationMatrix::lost_digits(int lane, FunctionRef<double(Index)> sizes) {
  if (fastest_[lane] < 1e8 * std::abs(diagonal_[lane])) {
    return 0;
  }
  direction_.clear();
  for (Index i = 0; i < group_.size; ++i) {
    direction_.at(i, lane) = y_[i * group_.width + lane] * scattered(i);
  }
  multiply(only(lane));
  for (Index i = 0; i < group_.size; ++i) {
    product_.at(i, lane) = diagonal_[lane] * direction_.at(i, lane) - product_.at(i, lane);
  }
  lu_.solve(product_.data());
  double lost = 0;
  for (Index i = 0; i < group_.size; ++i) {
    lost = std::max(lost, std::abs(product_.at(i, lane) - direction_.at(i, lane)) / sizes(i));
  }
  return lost;
}

// The band of a large system starts at 1, and grows until it is seen to hold the whole Jacobian.
void IterationMatrix::find_jacobian(Mask lanes) {
  const Index size = group_.size;
  while (!lu_.is_dense()) {
    fill_band(lanes);
    if (band_holds_all(lanes, false) && band_holds_all(lanes, true)) {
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
  if (size >= smallest_banded && group_.system.runs_on_lanes()) {
    fill_columns(lanes);
    return;
  }
  group_.run(FormKind::jacobian, {t_.values, group_.modes.data(), y_, lu_.elements.data()}, lanes);
}

// The products that the search for a band has used serve again. A program for the whole matrix
// would take as long to write as f has steps times states.
void IterationMatrix::fill_columns(Mask lanes) {
  direction_.clear();
  for (Index column = 0; column < group_.size; ++column) {
    std::fill_n(direction_.row(column), group_.width, 1.0);
    multiply(lanes);
    std::fill_n(direction_.row(column), group_.width, 0.0);
    for (Index i = 0; i < group_.size; ++i) {
      std::copy_n(product_.row(i), group_.width, lu_.at(i, column));
    }
  }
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

// An element that is tiny beside the others in its row may be so only in the units of its state,
// which a direction that `is_relative` to the states makes up for.
bool IterationMatrix::band_holds_all(Mask lanes, bool is_relative) {
  const Index size = group_.size;
  const double tolerance = group_.call.model.dtype == DType::float32 ? 1e-5 : 1e-13;
  // Products that underflow have lost their digits.
  const double smallest_rest = group_.call.model.dtype == DType::float32 ? 1e-33 : 1e-290;
  for (Index i = 0; i < size; ++i) {
    for (int lane = 0; lane < group_.width; ++lane) {
      direction_.at(i, lane) = scattered(i) * (is_relative ? y_[i * group_.width + lane] : 1);
    }
  }
  multiply(lanes);
  for (const int lane : lanes_of(lanes)) {
    for (Index i = 0; i < size; ++i) {
      double rest = product_.at(i, lane);
      double magnitude = 0;
      for (Index j = std::max<Index>(i - lu_.band, 0); j <= i + lu_.band && j < size; ++j) {
        rest -= lu_.at(i, j)[lane] * direction_.at(j, lane);
        magnitude += std::abs(lu_.at(i, j)[lane] * direction_.at(j, lane));
      }
      if (std::abs(rest) > tolerance * magnitude + smallest_rest) {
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

void IterationMatrix::clear_product(Mask lanes) const {
  for (const int lane : lanes_of(group_.without_jacobian & lanes)) {
    product_.fill(lane, 0);
  }
}

void IterationMatrix::solve(double* x, Mask lanes) {
  const Index block = group_.size * group_.width;
  lu_.solve(x);
  for (Index first = block; first < direction_.size(); first += block) {
    std::copy_n(x, first, direction_.data());
    std::fill(direction_.data() + first, direction_.data() + direction_.size(), 0.0);
    multiply(lanes);
    clear_product(lanes);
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
    clear_product(lanes);
    add_scaled(x + first, 1, product_.data() + first, block);
    lu_.solve_transposed(x + first);
  }
}

}  // namespace pullback::detail::integration

#include "pullback/sparse/kernels/conditioning.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "pullback/core/scattered.h"

namespace pullback::sparse::detail {
namespace {

using Vector = std::vector<double>;
using pullback::detail::scattered;

constexpr double epsilon = std::numeric_limits<double>::epsilon();
constexpr int most_refinements = 3;
constexpr double roundings = 8;  // Of an equation's terms, that a solution may leave.

// Calls `visit(equation, term)` for each term of the product with x.
template <class Visit>
void for_each_term(const System& system, const double* x, bool transposed, const Visit& visit) {
  const Pattern& pattern = system.pattern;
  for (Index row = 0; row < pattern.height; ++row) {
    for (Index entry = pattern.starts[row]; entry < pattern.starts[row + 1]; ++entry) {
      const Index column = pattern.columns[entry];
      visit(transposed ? column : row, system.values[entry] * x[transposed ? row : column]);
    }
  }
}

Vector sizes_of_terms(const System& system, const Vector& x) {
  Vector sizes(x.size());
  for_each_term(system, x.data(), false, [&](Index i, double term) { sizes[i] += std::abs(term); });
  return sizes;
}

// A right-hand side in the units of each equation, so that no part of a solution overflows.
Vector scattered_side(const System& system, bool transposed) {
  const Vector ones(system.pattern.height, 1);
  Vector side(ones.size());
  for_each_term(system, ones.data(), transposed,
                [&](Index i, double term) { side[i] = std::max(side[i], std::abs(term)); });
  for (std::size_t i = 0; i < side.size(); ++i) {
    side[i] = std::sqrt(side[i]) * scattered(2 * i + (transposed ? 1 : 0));
  }
  return side;
}

// Exact zeros among the pivots leave no solution to look at. A slight change of the entries would,
// but needs other factors: this names an unknown only if its own column is zero.
Index first_suspect(const System& system, const Vector& x) {
  const Vector sizes = scattered_side(system, true);
  const auto empty = std::ranges::find(sizes, 0.0);
  return empty != sizes.end()
             ? empty - sizes.begin()
             : std::ranges::find_if_not(x, [](double y) { return std::isfinite(y); }) - x.begin();
}

}  // namespace

void solve_refining(const System& system, double* x, bool transposed) {
  const Index size = system.pattern.height;
  const Vector given(x, x + size);
  system.solve(x, transposed);
  double last = std::numeric_limits<double>::infinity();
  for (int round = 0; round < most_refinements; ++round) {
    Vector residual = given;
    Vector sizes(size);
    for_each_term(system, x, transposed, [&](Index i, double term) {
      residual[i] -= term;
      sizes[i] += std::abs(term);
    });
    double worst = 0;
    for (Index i = 0; i < size; ++i) {
      if (!std::isfinite(residual[i])) {
        return;
      }
      worst = std::fmax(worst, std::abs(residual[i]) / (sizes[i] + std::abs(given[i])));
    }
    if (worst <= roundings * epsilon || worst > last / 2) {
      return;
    }
    last = worst;
    system.solve(residual.data(), transposed);
    std::transform(x, x + size, residual.begin(), x, std::plus());
  }
}

// The matrix is singular to that accuracy if the spectral radius of |A^-1||A| reaches its
// reciprocal (Bauer, 1963; Rump, 1999). This is one step of the power method from a solution, with
// the signs that a transposed solution shows to add up, as in Hager's estimate.
Index undetermined_unknown(const System& system, double accuracy) {
  Vector x = scattered_side(system, false);
  Vector signs = scattered_side(system, true);
  system.solve(x.data(), false);
  system.solve(signs.data(), true);
  const Vector before = sizes_of_terms(system, x);
  Vector next(x.size());
  for (std::size_t i = 0; i < x.size(); ++i) {
    next[i] = std::copysign(before[i], signs[i]);
  }
  system.solve(next.data(), false);
  if (!std::ranges::all_of(next, [](double y) { return std::isfinite(y); })) {
    return first_suspect(system, next);
  }
  const Vector after = sizes_of_terms(system, next);
  for (Index i = 0; i < std::ssize(x); ++i) {
    if (before[i] > 0 && after[i] * accuracy >= before[i]) {
      const Index first = system.pattern.starts[i];
      const auto term = [&](Index k) {
        return std::abs(system.values[first + k] * next[system.pattern.columns[first + k]]);
      };
      Index largest = 0;
      for (Index k = 1; k < std::ssize(system.pattern.row(i)); ++k) {
        largest = term(k) > term(largest) ? k : largest;
      }
      return system.pattern.columns[first + largest];
    }
  }
  return -1;
}

}  // namespace pullback::sparse::detail

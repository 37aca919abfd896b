#include "pullback/sparse/kernels/conditioning.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <limits>
#include <ranges>

#include "pullback/core/scattered.h"

namespace pullback::sparse::detail {
namespace {

using Vector = std::vector<double>;
using pullback::detail::scattered;

constexpr double epsilon = std::numeric_limits<double>::epsilon();
constexpr double smallest = std::numeric_limits<double>::min();
constexpr int most_refinements = 30;  // Each must halve the residual. One or two are usual.
// Of an equation's terms: what a solution aims to leave, and the most that it may.
constexpr double least_residual = 8 * epsilon;
constexpr double most_residual = 1e-8;
// Factors are those of a matrix that is some epsilon times their growth away. So they may show a
// singular matrix as one that amplifies errors by much less than 1 / epsilon, but not by this.
constexpr double doubtful_amplification = 1e7;
// Of an error, what a round of refinement may leave. With a singular matrix it leaves all.
constexpr double most_contraction = 0.25;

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

// Returns the largest residual that is left, relative to its equation's terms and least size.
double refine(const System& system, const Vector& given, const Vector& least_sizes, double* x,
              bool transposed) {
  double last = std::numeric_limits<double>::infinity();
  for (int round = 0;; ++round) {
    Vector residual = given;
    Vector sizes = least_sizes;
    for_each_term(system, x, transposed, [&](Index i, double term) {
      residual[i] -= term;
      sizes[i] += std::abs(term);
    });
    double worst = 0;
    for (std::size_t i = 0; i < given.size(); ++i) {
      if (!std::isfinite(residual[i])) {
        return 0;
      }
      worst = std::fmax(worst, std::abs(residual[i]) / (sizes[i] + std::abs(given[i])));
    }
    if (worst <= least_residual || worst > last / 2 || round == most_refinements) {
      return worst;
    }
    last = worst;
    system.solve(residual.data(), transposed);
    std::transform(x, x + given.size(), residual.begin(), x, std::plus());
  }
}

// Where a solution is zero or has decayed, an equation's terms are all noise, and need not cancel.
// With these sizes it may leave the rounding of the largest unknown (Arioli, Demmel and Duff,
// 1989).
Vector sizes_of_noise(const System& system, const double* x, bool transposed) {
  double largest = 0;
  std::for_each(x, x + system.pattern.height,
                [&](double y) { largest = std::max(largest, std::abs(y)); });
  const Vector noise(system.pattern.height, (epsilon * largest + smallest) / most_residual);
  Vector sizes(noise.size(), smallest / most_residual);
  for_each_term(system, noise.data(), transposed,
                [&](Index i, double term) { sizes[i] += std::abs(term); });
  return sizes;
}

// In the first equation whose terms at x reach `ratio` times its `sizes`, the unknown of the
// largest term. Otherwise -1.
Index first_to_reach(const System& system, const Vector& x, const Vector& terms,
                     const Vector& sizes, double ratio) {
  const Pattern& pattern = system.pattern;
  const auto term = [&](Index at) { return std::abs(system.values[at] * x[pattern.columns[at]]); };
  for (Index i = 0; i < pattern.height; ++i) {
    if (sizes[i] > 0 && terms[i] / ratio >= sizes[i]) {
      const auto entries = std::views::iota(pattern.starts[i], pattern.starts[i + 1]);
      return pattern.columns[std::ranges::max(entries, {}, term)];
    }
  }
  return -1;
}

// What a round of refinement would leave of the error x.
Vector left_of(const System& system, const Vector& x) {
  Vector left(x.size());
  for_each_term(system, x.data(), false, [&](Index i, double term) { left[i] += term; });
  system.solve(left.data(), false);
  std::ranges::transform(x, left, left.begin(), std::minus());
  return left;
}

}  // namespace

bool solve_refining(const System& system, double* x, bool transposed) {
  const Vector given(x, x + system.pattern.height);
  system.solve(x, transposed);
  return refine(system, given, Vector(given.size()), x, transposed) <= most_residual ||
         refine(system, given, sizes_of_noise(system, x, transposed), x, transposed) <=
             most_residual;
}

// The matrix is singular to that accuracy if the spectral radius of |A^-1||A| reaches its
// reciprocal (Bauer, 1963; Rump, 1999). This is one step of the power method from a solution, with
// the signs that a transposed solution shows to add up, as in Hager's estimate.
Verdict undetermined_unknown(const System& system, double accuracy) {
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
    return {first_suspect(system, next)};
  }
  const Vector after = sizes_of_terms(system, next);
  const Index open = first_to_reach(system, next, after, before, 1 / accuracy);
  if (open >= 0 || first_to_reach(system, next, after, before, doubtful_amplification) < 0) {
    return {open};
  }
  // `next` lies along what the factors amplify most, so it is the error that is hardest to remove.
  const Vector left = left_of(system, next);
  const Index unsettled =
      first_to_reach(system, left, sizes_of_terms(system, left), after, most_contraction);
  return {unsettled, unsettled >= 0};
}

}  // namespace pullback::sparse::detail

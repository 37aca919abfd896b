#include "pullback/sparse/kernels/balancing.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

namespace pullback::sparse::detail {
namespace {

// A line is a row or a column, and the rows come first.
using Shifts = std::vector<int>;
using Vector = std::vector<double>;

// A round halves the exponent of the spread.
constexpr int ruiz_rounds = 8;
// Ruiz's method alone served shuffled grids whose rows spanned 2^200, and failed at 2^265.
constexpr int harmless_spread = 64;
// What conjugate gradients leave after these varies slowly, so neighbours still compare fairly.
constexpr int most_mean_rounds = 200;
constexpr double settled_mean = 1e-2;
constexpr int largest_shift = 1000;

// One that is not zero.
struct Entry {
  Index row;
  Index column;
  int exponent;
};
using Entries = std::vector<Entry>;

// Divides each line by the root of its largest entry, in rounds (Ruiz, 2001).
Shifts by_largest(const Entries& entries, Shifts shifts) {
  constexpr int none = std::numeric_limits<int>::min();
  Shifts largest;
  bool has_moved = true;
  for (int round = 0; round < ruiz_rounds && has_moved; ++round) {
    largest.assign(shifts.size(), none);
    for (const auto& [row, column, exponent] : entries) {
      const int scaled = exponent + shifts[row] + shifts[column];
      largest[row] = std::max(largest[row], scaled);
      largest[column] = std::max(largest[column], scaled);
    }
    has_moved = false;
    for (std::size_t line = 0; line < shifts.size(); ++line) {
      const int step = largest[line] == none ? 0 : largest[line] / 2;
      shifts[line] -= step;
      has_moved = has_moved || step != 0;
    }
  }
  return shifts;
}

double dot(const Vector& a, const Vector& b) {
  return std::inner_product(a.begin(), a.end(), b.begin(), 0.0);
}

// Brings the geometric mean of each line to 1, which minimises the squares of the exponents (Curtis
// and Reid, 1972). The scaled matrix is then the same whatever units it came in.
Shifts by_means(const Entries& entries, std::size_t lines) {
  Vector counts(lines);
  Vector residual(lines);
  for (const auto& [row, column, exponent] : entries) {
    for (const Index line : {row, column}) {
      ++counts[line];
      residual[line] -= exponent;
    }
  }
  Vector shifts(lines);
  Vector means(lines);
  Vector direction(lines);
  double last = 1;
  for (int round = 0; round < most_mean_rounds; ++round) {
    std::ranges::transform(residual, counts, means.begin(),
                           [](double sum, double count) { return sum / std::max(count, 1.0); });
    if (std::ranges::all_of(means, [](double mean) { return std::abs(mean) < settled_mean; })) {
      break;
    }
    const double size = dot(residual, means);
    std::ranges::transform(means, direction, direction.begin(),
                           [&](double mean, double old) { return mean + size / last * old; });
    last = size;
    Vector change(lines);
    for (const Entry& entry : entries) {
      const double both = direction[entry.row] + direction[entry.column];
      change[entry.row] += both;
      change[entry.column] += both;
    }
    const double step = size / dot(direction, change);
    for (std::size_t line = 0; line < lines; ++line) {
      shifts[line] += step * direction[line];
      residual[line] -= step * change[line];
    }
  }
  Shifts rounded(lines);
  std::ranges::transform(shifts, rounded.begin(),
                         [](double shift) { return static_cast<int>(std::lround(shift)); });
  return rounded;
}

Index total(const Shifts& shifts) { return std::reduce(shifts.begin(), shifts.end(), Index{0}); }

// Ruiz's method has many fixed points, and from extreme units it reaches one that hides entries
// which matter. Means undo any units, but are misled by entries that really are negligible. Either
// leaves no entry much above 1, so the one with the larger determinant is the better conditioned.
Shifts best_shifts(const Entries& entries, std::size_t lines) {
  Shifts plain = by_largest(entries, Shifts(lines));
  if (plain.empty() || std::ranges::max(plain) - std::ranges::min(plain) <= harmless_spread) {
    return plain;
  }
  Shifts unitless = by_largest(entries, by_means(entries, lines));
  const bool fits =
      std::ranges::all_of(unitless, [](int shift) { return std::abs(shift) <= largest_shift; });
  return fits && total(unitless) > total(plain) ? unitless : plain;
}

}  // namespace

Balance balance(const Pattern& pattern, const double* values, Index stride) {
  Entries entries;
  entries.reserve(pattern.size());
  for (Index row = 0; row < pattern.height; ++row) {
    for (Index at = pattern.starts[row]; at < pattern.starts[row + 1]; ++at) {
      if (const double value = values[at * stride]; std::isnormal(value)) {
        entries.push_back({row, pattern.height + pattern.columns[at], std::ilogb(value)});
      }
    }
  }
  const Shifts shifts = best_shifts(entries, pattern.height + pattern.width);
  const auto middle = shifts.begin() + pattern.height;
  return {{shifts.begin(), middle}, {middle, shifts.end()}};
}

}  // namespace pullback::sparse::detail

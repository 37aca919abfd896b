#include "pullback/optim/argmin/curvature.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "pullback/core/scattered.h"

namespace pullback::detail::descent {
namespace {

// Each round of Ruiz's balancing halves the exponent of an imbalance.
constexpr int balancing_rounds = 12;
// Of inverse iteration. Each gains at least 1/8 on the directions that do not fall.
constexpr int most_inverse_steps = 200;
constexpr int fewest_inverse_steps = 4;

// Calls `visit(row, column, entry)`.
template <class Visit>
void for_each_entry(const sparse::Pattern& pattern, const Visit& visit) {
  for (Index row = 0; row < pattern.height; ++row) {
    for (Index entry = pattern.starts[row]; entry < pattern.starts[row + 1]; ++entry) {
      visit(row, pattern.columns[entry], entry);
    }
  }
}

}  // namespace

Index Curvature::factor_plainly(const Vector& entries) {
  if (block_.plan != nullptr) {
    factors = nullptr;  // Its memory serves the next.
    factors = std::make_shared<sparse::detail::Factors>(
        block_.pattern, sparse::detail::Factoring::cholesky, entries, accuracy_, block_.plan);
    return factors->fault == sparse::detail::no_fault ? -1 : factors->culprit;
  }
  const Index n = block_.pattern->height;
  lower_.assign(n * n, 0);
  for_each_entry(*block_.pattern,
                 [&](Index i, Index j, Index entry) { lower_[i * n + j] = entries[entry]; });
  for (Index i = 0; i < n; ++i) {
    double* row = &lower_[i * n];
    const double given = row[i];
    for (Index j = 0; j < i; ++j) {
      for (Index k = 0; k < j; ++k) {
        row[j] -= row[k] * lower_[j * n + k];
      }
    }
    for (Index j = 0; j < i; ++j) {
      const double multiplier = row[j] / lower_[j * n + j];
      row[i] -= row[j] * multiplier;
      row[j] = multiplier;
    }
    if (!(row[i] > accuracy_ * std::abs(given))) {
      return i;
    }
  }
  return -1;
}

bool Curvature::factor(const Vector& entries) {
  const Index failed = factor_plainly(entries);
  culprit = failed < 0 ? culprit : failed;
  return failed < 0;
}

void Curvature::balance(const Vector& entries) {
  for (Index i = 0; i < std::ssize(scales_); ++i) {
    const double own = std::abs(diagonal(entries, i));
    scales_[i] = own > 0 ? 1 / std::sqrt(own) : scales_[i];
  }
  for (int round = 0; round < balancing_rounds; ++round) {
    Vector largest(scales_.size());
    for_each_entry(*block_.pattern, [&](Index i, Index j, Index entry) {
      largest[i] = std::max(largest[i], std::abs(scales_[i] * entries[entry] * scales_[j]));
    });
    if (std::ranges::all_of(largest, [](double x) { return x == 0 || (x > 0.5 && x < 2); })) {
      return;
    }
    for (std::size_t i = 0; i < scales_.size(); ++i) {
      scales_[i] /= largest[i] > 0 ? std::sqrt(std::min(largest[i], 1e300)) : 1;
    }
  }
}

bool Curvature::factor_shifted(const Vector& entries, Vector lengths) {
  scales_ = std::move(lengths);
  balance(entries);
  const auto succeeds = [&](double shift) {
    Vector shifted = entries;
    for (Index i = 0; i < std::ssize(scales_); ++i) {
      shifted[block_.pattern->find(i, i)] += shift / scales_[i] / scales_[i];
    }
    return factor_plainly(shifted) < 0;
  };
  // No eigenvalue of the balanced matrix exceeds twice its size.
  const double most = 16 * static_cast<double>(scales_.size());
  shift_ = std::max(shift_ / 16, 16 * accuracy_);
  while (shift_ < most && !succeeds(shift_)) {
    shift_ *= 4;
  }
  // That one may be barely enough, and its step would then be far too long.
  return succeeds(2 * shift_);
}

void Curvature::solve(Vector& x) const {
  if (block_.plan != nullptr) {
    factors->solve(x.data(), false);
    return;
  }
  const Index n = std::ssize(x);
  for (Index i = 0; i < n; ++i) {
    for (Index j = 0; j < i; ++j) {
      x[i] -= lower_[i * n + j] * x[j];
    }
  }
  for (Index i = n - 1; i >= 0; --i) {
    x[i] /= lower_[i * n + i];
    for (Index j = i + 1; j < n; ++j) {
      x[i] -= lower_[j * n + i] * x[j];
    }
  }
}

double Curvature::along(const Vector& entries, const Vector& v, bool absolute) const {
  double total = 0;
  for_each_entry(*block_.pattern, [&](Index i, Index j, Index entry) {
    const double term = v[i] * entries[entry] * v[j];
    total += absolute ? std::abs(term) : term;
  });
  return total;
}

Vector Curvature::falling_direction(const Vector& entries) const {
  Vector v(scales_.size());
  for (std::size_t i = 0; i < v.size(); ++i) {
    v[i] = scales_[i] * scattered(i);
  }
  for (int step = 1; step <= most_inverse_steps; ++step) {
    std::ranges::transform(v, scales_, v.begin(), [](double x, double s) { return x / s / s; });
    solve(v);
    double largest = 0;
    for (std::size_t i = 0; i < v.size(); ++i) {
      largest = std::max(largest, std::abs(v[i] / scales_[i]));
    }
    std::ranges::for_each(v, [&](double& x) { x /= largest; });
    if (step >= fewest_inverse_steps && along(entries, v) < -accuracy_ * along(entries, v, true)) {
      return v;
    }
  }
  return {};
}

void Curvature::find_weak_direction(const Vector& entries, Vector& v) const {
  for (Index i = 0; i < std::ssize(v); ++i) {
    v[i] = std::sqrt(diagonal(entries, i)) * scattered(i);
  }
  solve(v);
}

// Sparse factors have made their own test. Small pivots need not show it, but H_ii (H^-1)_ii does.
bool Curvature::is_sound(const Vector& entries) {
  const Index n = block_.pattern->height;
  Vector column;
  dense_inflation_ = block_.plan == nullptr ? entries.back() / lower_.back() : 0;
  for (Index i = 0; i + 1 < n && block_.plan == nullptr; ++i) {
    column.assign(n, 0);
    column[i] = diagonal(entries, i);
    solve(column);
    if (!(column[i] * accuracy_ < 1)) {
      culprit = i;
      return false;
    }
    dense_inflation_ += column[i];
  }
  return true;
}

// With H scaled to a unit diagonal, and w = H^-1 v for a scattered v, v.w is about the trace of the
// inverse. Should v all but miss a weak direction, w.w / v.w still shows it.
double Curvature::inflation(const Vector& entries, double limit) const {
  if (block_.plan == nullptr) {
    return dense_inflation_;
  }
  Vector w(block_.pattern->height);
  find_weak_direction(entries, w);
  double trace = 0;
  double squares = 0;
  for (Index i = 0; i < std::ssize(w); ++i) {
    const double scaled = std::sqrt(diagonal(entries, i)) * w[i];
    trace += scaled * scattered(i);
    squares += scaled * scaled;
  }
  if (std::max(trace, squares / trace) < limit / 100) {
    return trace;
  }
  Vector inverse(entries.size());
  factors->invert({}, inverse.data());
  trace = 0;
  for (Index i = 0; i < std::ssize(w); ++i) {
    trace += diagonal(entries, i) * diagonal(inverse, i);
  }
  return trace;
}

}  // namespace pullback::detail::descent

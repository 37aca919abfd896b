#include "pullback/ode/driver/ritz.h"

#include <Eigen/Eigenvalues>
#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

namespace pullback::detail::integration {
namespace {

using Vector = Arnoldi::Vector;

// The part of a vector that is taken for rounding errors.
constexpr double negligible = 1e-13;

double dot(const Vector& a, const Vector& b) {
  return std::inner_product(a.begin(), a.end(), b.begin(), 0.0);
}

// Returns the length that it had.
double normalise(Vector& x) {
  const double length = std::sqrt(dot(x, x));
  for (double& element : x) {
    element /= length;
  }
  return length;
}

}  // namespace

Arnoldi::Arnoldi(Vector start) {
  normalise(start);
  basis_.push_back(std::move(start));
}

void Arnoldi::extend(std::size_t dimension, FunctionRef<void(Vector&)> map) {
  while (columns_.size() < dimension && columns_.size() < basis_.size()) {
    Vector next = basis_.back();
    map(next);
    const double length = std::sqrt(dot(next, next));
    Vector& column = columns_.emplace_back(basis_.size() + 1);
    // The second round removes the rounding errors of the first.
    for (std::size_t k = 0; k < 2 * basis_.size(); ++k) {
      const Vector& other = basis_[k % basis_.size()];
      const double share = dot(next, other);
      column[k % basis_.size()] += share;
      for (std::size_t i = 0; i < next.size(); ++i) {
        next[i] -= share * other[i];
      }
    }
    column.back() = normalise(next);
    if (column.back() > negligible * length) {
      basis_.push_back(std::move(next));
    }
  }
}

// The residual is the last element of the unit eigenvector, times the last subdiagonal entry.
std::vector<RitzValue> Arnoldi::values() const {
  const Eigen::Index size = std::ssize(columns_);
  if (size == 0 || !std::isfinite(columns_.back().back())) {
    return {};
  }
  Eigen::MatrixXd hessenberg = Eigen::MatrixXd::Zero(size, size);
  for (Eigen::Index j = 0; j < size; ++j) {
    std::copy_n(columns_[j].begin(), std::min(j + 2, size), &hessenberg(0, j));
  }
  const Eigen::EigenSolver<Eigen::MatrixXd> solver(hessenberg);
  if (solver.info() != Eigen::Success) {
    return {};
  }
  const Eigen::MatrixXcd vectors = solver.eigenvectors();
  std::vector<RitzValue> found;
  found.reserve(size);
  for (Eigen::Index i = 0; i < size; ++i) {
    found.push_back(
        {solver.eigenvalues()[i], columns_.back().back() * std::abs(vectors(size - 1, i))});
  }
  return found;
}

}  // namespace pullback::detail::integration

#include "pullback/ode/driver/ritz.h"

#include <cmath>
#include <numeric>
#include <utility>

namespace pullback::detail::integration {
namespace {

using Complex = std::complex<double>;
using Matrix = std::vector<std::vector<Complex>>;
using Vector = Arnoldi::Vector;

// A part of a vector, or of a diagonal entry, that is taken for rounding errors.
constexpr double negligible = 1e-13;
// For one eigenvalue, which takes about three.
constexpr int most_sweeps = 60;
constexpr int sweeps_between_kicks = 10;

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

// The eigenvalue of the last two rows and columns that is nearer to the last entry.
Complex wilkinson_shift(const Matrix& h, std::size_t last) {
  const Complex half = 0.5 * (h[last - 1][last - 1] - h[last][last]);
  const Complex root = std::sqrt(half * half + h[last - 1][last] * h[last][last - 1]);
  return h[last][last] +
         (std::norm(half + root) < std::norm(half - root) ? half + root : half - root);
}

// H - shift = Q R becomes R Q + shift, in the rows and columns up to `last`.
void sweep(Matrix& h, std::size_t last, Complex shift) {
  std::vector<std::pair<Complex, Complex>> rotations(last, {1, 0});
  for (std::size_t i = 0; i <= last; ++i) {
    h[i][i] -= shift;
  }
  for (std::size_t i = 0; i < last; ++i) {
    auto& [c, s] = rotations[i];
    if (const double length = std::sqrt(std::norm(h[i][i]) + std::norm(h[i + 1][i])); length > 0) {
      c = h[i][i] / length;
      s = h[i + 1][i] / length;
    }
    for (std::size_t j = i; j <= last; ++j) {
      const Complex upper = h[i][j];
      h[i][j] = std::conj(c) * upper + std::conj(s) * h[i + 1][j];
      h[i + 1][j] = c * h[i + 1][j] - s * upper;
    }
  }
  for (std::size_t j = 0; j < last; ++j) {
    const auto [c, s] = rotations[j];
    for (std::size_t i = 0; i <= j + 1; ++i) {
      const Complex left = h[i][j];
      h[i][j] = c * left + s * h[i][j + 1];
      h[i][j + 1] = std::conj(c) * h[i][j + 1] - std::conj(s) * left;
    }
  }
  for (std::size_t i = 0; i <= last; ++i) {
    h[i][i] += shift;
  }
}

// Leaves the eigenvalues of a Hessenberg matrix on its diagonal.
void triangulate(Matrix& h) {
  for (std::size_t last = h.size(); last-- > 1;) {
    for (int count = 1; count <= most_sweeps; ++count) {
      const double below = std::abs(h[last][last - 1]);
      if (below <= negligible * std::abs(h[last][last])) {
        break;
      }
      // The usual shift stalls among eigenvalues that lie evenly on a circle.
      sweep(h, last, wilkinson_shift(h, last) + (count % sweeps_between_kicks == 0 ? below : 0));
    }
  }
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

// The eigenvector follows row by row from its last element, and the residual is that element's
// share of it, times the last subdiagonal entry.
double Arnoldi::residual_of(Complex value) const {
  std::vector<Complex> x(columns_.size(), 1);
  double square = 1;
  for (std::size_t i = x.size() - 1; i > 0 && std::isfinite(square); --i) {
    Complex sum = value * x[i];
    for (std::size_t j = i; j < x.size(); ++j) {
      sum -= columns_[j][i] * x[j];
    }
    x[i - 1] = sum / columns_[i - 1][i];
    square += std::norm(x[i - 1]);
  }
  return columns_.back().back() / std::sqrt(square);
}

std::vector<RitzValue> Arnoldi::values() const {
  const std::size_t size = columns_.size();
  if (size == 0 || !std::isfinite(columns_.back().back())) {
    return {};
  }
  Matrix h(size, std::vector<Complex>(size));
  for (std::size_t j = 0; j < size; ++j) {
    for (std::size_t i = 0; i <= j + 1 && i < size; ++i) {
      h[i][j] = columns_[j][i];
    }
  }
  triangulate(h);
  std::vector<RitzValue> found;
  found.reserve(size);
  for (std::size_t i = 0; i < size; ++i) {
    found.push_back({h[i][i], residual_of(h[i][i])});
  }
  return found;
}

}  // namespace pullback::detail::integration

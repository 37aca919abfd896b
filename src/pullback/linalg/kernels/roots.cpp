#include "pullback/linalg/kernels/roots.h"

#include <algorithm>
#include <array>

#include "pullback/core/blas.h"

namespace pullback::linalg::detail::dense {
namespace {

namespace blas = pullback::detail::blas;

// In place. The block above the diagonal of R R = T is R11 R12 + R12 R22 = T12.
void triangular_root(View t) {
  if (t.rows == 1) {
    t(0, 0) = std::sqrt(t(0, 0));
    return;
  }
  const Index first = t.rows / 2;
  const Index rest = t.rows - first;
  const View top = t.block(0, 0, first, first);
  const View bottom = t.block(first, first, rest, rest);
  triangular_root(top);
  triangular_root(bottom);
  solve_triangular(Equation::continuous, top, bottom, t.block(0, first, first, rest));
}

// Puts the eigenvalues that are within `noise` of the negative axis on its upper side.
Status settle_cut(const Dense& t, double noise, bool is_complex) {
  for (Index k = 0; k < t.rows(); ++k) {
    if (t(k, k).real() < 0 && std::abs(t(k, k).imag()) <= noise) {
      if (!is_complex) {
        return {Fault::negative_eigenvalue};
      }
      t(k, k) = t(k, k).real();
    }
  }
  return {};
}

// Whether `noise` in a matrix can change its `root` altogether, as it can beside a defective
// eigenvalue at zero or on the cut.
bool is_swamped(const Dense& root, double noise) {
  const double change = noise > 0 ? noise * amplification(Equation::continuous, root, root) : 0;
  return !(4 * change <= norm(root)) || !std::isfinite(largest_part(root));
}

// Moves the eigenvalues that count as zero to the end, and returns their number. A small positive
// one is kept, unless the noise would swamp its root.
Index gather_zeros(Schur& form, double noise) {
  Index end = form.size();
  for (Index k = end - 1; k >= 0; --k) {
    if (std::abs(form.t(k, k)) <= noise && form.t(k, k).real() <= noise / 64) {
      --end;
      for (Index j = k; j < end; ++j) {
        form.exchange(j);
      }
    }
  }
  return form.size() - end;
}

// log(I + X) is the integral of (I + s X)^-1 X over s from 0 to 1. Gauss's rule of seven points
// gives it to rounding while the norm of X is at most `reach`.
struct GaussPoint {
  double place;  // From -1 to 1.
  double weight;
};
constexpr std::array<GaussPoint, 7> gauss_points{{{-0.9491079123427585, 0.1294849661688697},
                                                  {-0.7415311855993945, 0.2797053914892767},
                                                  {-0.4058451513773972, 0.3818300505051189},
                                                  {0, 0.4179591836734694},
                                                  {0.4058451513773972, 0.3818300505051189},
                                                  {0.7415311855993945, 0.2797053914892767},
                                                  {0.9491079123427585, 0.1294849661688697}}};
constexpr double reach = 0.2;

double column_norm(const Dense& x) {
  double largest = 0;
  for (Index j = 0; j < x.columns(); ++j) {
    double total = 0;
    for (Index i = 0; i <= j; ++i) {
      total += std::abs(x(i, j).real()) + std::abs(x(i, j).imag());
    }
    largest = std::max(largest, total);
  }
  return largest;
}

// x = t^-1 x on the side 'L', and x t^-1 on the side 'R'.
void divide(char side, const Dense& t, const Dense& x) {
  const Index n = t.rows();
  blas::call<"trsm", Complex>(side, 'U', 'N', 'N', n, n, Complex(1), t.data(), n, x.data(), n);
}

// log T = 2^k log(T^(1 / 2^k)), or its derivative if there is a `direction`. That is doubled at
// each root, so that it keeps its size.
Dense by_repeated_roots(View triangle, Dense* direction) {
  const Dense t(triangle);
  const Dense unit = identity(t.rows());
  double scale = 1;
  while (column_norm(t - unit) > reach && std::isfinite(scale)) {
    triangular_root(t);
    scale *= 2;
    if (direction != nullptr) {
      *direction = 2.0 * std::move(*direction);
      solve_triangular(Equation::continuous, t, t, *direction);
    }
  }
  const Dense x = t - unit;
  Dense total(t.rows(), t.rows());
  for (const auto [place, weight] : gauss_points) {
    const Dense divisor = (1 + place) / 2 * x + unit;
    const Dense term = direction != nullptr ? *direction : scale * x;
    divide('L', divisor, term);
    if (direction != nullptr) {
      divide('R', divisor, term);
    }
    add_multiple(weight / 2, term.data(), total.data(), t.rows() * t.rows());
  }
  return total;
}

}  // namespace

Status take_square_root(Schur& form, const BranchOptions& options, bool& is_singular) {
  const double noise = form.noise(options.rounding);
  const Dense& t = form.t;
  is_singular = false;
  for (Index k = 0; k < form.size(); ++k) {
    is_singular = is_singular || std::abs(t(k, k)) <= noise;
  }
  const Index zeros = gather_zeros(form, noise);
  const Index rank = form.size() - zeros;
  const View last = t.block(rank, rank, zeros, zeros);
  if (largest_part(last) > 64 * options.rounding * norm(t)) {
    return {Fault::no_root};
  }
  copy(Dense(zeros, zeros), last);
  if (const Status status = settle_cut(t, noise, options.is_complex); status.failed()) {
    return status;
  }
  triangular_root(t);
  return {is_swamped(t, noise) ? Fault::no_root : Fault::none};
}

Status prepare_logarithm(Schur& form, const BranchOptions& options) {
  const Schur zero{Dense(1, 1), identity(1), identity(1)};
  if (is_singular(Equation::continuous, form, zero, options.rounding)) {
    return {Fault::singular_matrix};
  }
  const double noise = form.noise(options.rounding);
  if (const Status status = settle_cut(form.t, noise, options.is_complex); status.failed()) {
    return status;
  }
  const Dense root{View(form.t)};
  triangular_root(root);
  return {is_swamped(root, noise) ? Fault::no_root : Fault::none};
}

Dense triangular_logarithm(const Dense& t) {
  Dense result = by_repeated_roots(t, nullptr);
  // Subtracting 1 from their roots has cost these some digits.
  for (Index k = 0; k < t.rows(); ++k) {
    result(k, k) = std::log(t(k, k));
  }
  return result;
}

Dense triangular_logarithm_slope(const Dense& t, Dense direction) {
  return by_repeated_roots(t, &direction);
}

}  // namespace pullback::linalg::detail::dense

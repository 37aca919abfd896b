// Systems with a banded or a Toeplitz matrix, of doubles or complex doubles, and the tests of
// `singularity.h` for them. The memory is that of a few vectors.
#pragma once

#include <utility>
#include <vector>

#include "pullback/linalg/kernels/band.h"
#include "pullback/linalg/kernels/singularity.h"

namespace pullback::linalg::detail::small {

template <class N>
Matrix<N> as_column(std::vector<N>& x) {
  return Matrix<N>::row_major(x.data(), std::ssize(x), 1);
}

// The number of magnitude `size` whose product with `x` is real and not negative.
template <class N>
N opposing(const N& x, double size) {
  return magnitude(x) > 0 ? conjugate(x) / magnitude(x) * size : from_real<N>(size);
}

// |a| |x|.
template <class N, class X>
std::vector<double> sizes_of_terms(const Band<N>& a, const std::vector<X>& x) {
  std::vector<double> terms(x.size());
  for_each_in_band(a, [&](Index i, Index j) { terms[i] += magnitude(a(i, j)) * magnitude(x[j]); });
  return terms;
}

// x = a^-1 x, given an approximate `solve` in place. It is refined until each equation holds to
// the rounding of its terms, or until that stops helping. Returns whether the equations then hold
// to a small multiple of the rounding of the largest.
template <class N, class Solve>
bool solve_and_refine(const Band<N>& a, std::vector<N>& x, const Solve& solve) {
  constexpr int most_refinements = 5;
  constexpr double underflow = std::numeric_limits<double>::min() / epsilon(DType::float64);
  const double tolerance =
      2 * epsilon(DType::float64) * double(std::min(a.rows, a.below + a.above) + 3);
  const std::vector<N> b = x;
  solve(x);
  double before = infinity;
  for (int pass = 0;; ++pass) {
    std::vector<N> rest = b;
    std::vector<double> terms(x.size(), underflow);
    for_each_in_band(a, [&](Index i, Index j) {
      const N term = a(i, j) * x[j];
      rest[i] = rest[i] - term;
      terms[i] += magnitude(term);
    });
    double worst = 0;
    double largest_rest = 0;
    double largest_terms = 0;
    for (Index i = 0; i < a.rows; ++i) {
      if (!std::isfinite(magnitude(rest[i]))) {
        return false;
      }
      worst = std::max(worst, magnitude(rest[i]) / terms[i]);
      largest_rest = std::max(largest_rest, magnitude(rest[i]));
      largest_terms = std::max(largest_terms, terms[i]);
    }
    if (worst <= tolerance || worst > before / 2 || pass == most_refinements) {
      return largest_rest <= 64 * tolerance * largest_terms;
    }
    before = worst;
    solve(rest);
    for (Index i = 0; i < a.rows; ++i) {
      x[i] = x[i] + rest[i];
    }
  }
}

// Elimination with partial pivoting, which widens the band above the diagonal by its width below.
// Step j exchanges row j with row swaps[j], and leaves the multipliers of earlier steps in place.
template <class N>
struct BandLu {
  // From the matrix, in `packed`. Returns the first pivot that is zero, or -1.
  [[nodiscard]] Index factor() const {
    Index zero_pivot = -1;
    Index reach = 0;  // Past the last column that any pivot row has filled.
    for (Index j = 0; j < packed.rows; ++j) {
      allow_interrupt(j);
      const Index end = packed.end(j);
      Index chosen = j;
      for (Index i = j + 1; i < end; ++i) {
        chosen = magnitude(packed(chosen, j)) < magnitude(packed(i, j)) ? i : chosen;
      }
      swaps(0, j) = from_real<N>(double(chosen));
      if (magnitude(packed(chosen, j)) == 0) {
        zero_pivot = zero_pivot < 0 ? j : zero_pivot;
        continue;
      }
      reach = std::clamp(chosen + packed.above - packed.below + 1, reach, packed.rows);
      std::swap(packed(j, j), packed(chosen, j));
      for (Index i = j + 1; i < end; ++i) {
        packed(i, j) = packed(i, j) / packed(j, j);
      }
      for (Index k = j + 1; k < reach; ++k) {
        std::swap(packed(j, k), packed(chosen, k));
        const N over = packed(j, k);
        for (Index i = j + 1; i < end; ++i) {
          packed(i, k) = packed(i, k) - packed(i, j) * over;
        }
      }
    }
    return zero_pivot;
  }

  // x = a^-1 x or a^-T x.
  void solve(bool transposed, std::vector<N>& x) const {
    const auto exchange = [&](Index j) { std::swap(x[j], x[Index(real_part(swaps(0, j)))]); };
    if (transposed) {
      substitute(packed.flipped(), {.lower = true}, as_column(x));
      for (Index j = packed.rows - 1; j >= 0; --j) {
        for (Index i = j + 1; i < packed.end(j); ++i) {
          x[j] = x[j] - packed(i, j) * x[i];
        }
        exchange(j);
      }
      return;
    }
    for (Index j = 0; j < packed.rows; ++j) {
      exchange(j);
      for (Index i = j + 1; i < packed.end(j); ++i) {
        x[i] = x[i] - packed(i, j) * x[j];
      }
    }
    substitute(packed, {.lower = false}, as_column(x));
  }

  Band<N> packed;
  Matrix<N> swaps;  // A row.
};

// Whether each diagonal element outweighs the rest of its column, even if all change by the
// fraction `rounding`. Such a matrix is not singular.
template <class N>
bool is_dominant(const Band<N>& a, double rounding) {
  const auto modulus = [](const N& x) { return std::sqrt(real_part(x * conjugate(x))); };
  for (Index j = 0; j < a.rows; ++j) {
    double others = 0;
    for (Index i = a.first(j); i < a.end(j); ++i) {
      others += i == j ? 0 : magnitude(a(i, j));
    }
    const double own = std::min(modulus(a(j, j)), magnitude(a(j, j)));
    if (!(others < own * (1 - 4 * rounding))) {
      return false;
    }
  }
  return true;
}

// As `is_singular` for a dense matrix.
template <class N>
bool is_singular_band(const Band<N>& a, const BandLu<N>& factors, DType dtype) {
  const double rounding = element_rounding(1.0, dtype);
  if (is_dominant(a, rounding) || is_dominant(a.flipped(), rounding)) {
    return false;
  }
  const Index n = a.rows;
  std::vector<double> weights(n);
  std::vector<N> x(n);
  std::vector<N> y(n);
  for (Index i = 0; i < n; ++i) {
    weights[i] = patternless(i);
  }
  std::vector<double> terms = sizes_of_terms(a, weights);
  for (Index i = 0; i < n; ++i) {
    x[i] = from_real<N>(terms[i] * patternless(n + i));
  }
  factors.solve(false, x);

  terms = sizes_of_terms(a, x);
  std::ranges::transform(terms, weights.begin(), [](double size) { return 1 / size; });
  weights = sizes_of_terms(a.flipped(), weights);
  std::ranges::transform(x, weights, y.begin(), opposing<N>);
  factors.solve(true, y);

  double expected = 0;
  for (Index i = 0; i < n; ++i) {
    x[i] = opposing(y[i], rounding * terms[i]);
    expected += real_part(y[i] * x[i]);
  }
  solve_and_refine(a, x, [&](std::vector<N>& right) { factors.solve(false, right); });
  N product{};
  double reach = 0;
  for_each_in_band(a, [&](Index i, Index j) {
    const N term = y[i] * (a(i, j) * x[j]);
    product = product + term;
    reach += magnitude(term);
  });
  const bool is_wrong = expected < 2 * magnitude(product - from_real<N>(expected));
  return reach < infinity && (expected < rounding * reach || is_wrong);
}

// A lower bound on the square of the least singular value of D^-1 l: the product of the margins by
// which its diagonal outweighs the rest of each row and of each column, if both are positive.
template <class N>
double least_eigenvalue_bound(const Band<N>& l, const std::vector<double>& deviations) {
  std::vector<double> rows(l.rows);
  double of_columns = 1;
  double of_rows = 1;
  for (Index j = 0; j < l.rows; ++j) {
    double margin = abs(real_part(l(j, j))) / deviations[j];
    of_rows = std::min(margin - rows[j], of_rows);
    for (Index i = j + 1; i < l.end(j); ++i) {
      const double size = magnitude(l(i, j)) / deviations[i];
      margin -= size;
      rows[i] += size;
    }
    of_columns = std::min(margin, of_columns);
  }
  return std::min(of_rows, of_columns) > 0 ? of_rows * of_columns : 0;
}

// As `is_singular_product` for a dense factor.
template <class N>
bool is_singular_band_product(const Band<N>& l, DType dtype) {
  const auto squared = [](const N& x) { return real_part(x * conjugate(x)); };
  const double rounding = element_rounding(1.0, dtype);
  std::vector<double> deviations(l.rows);
  for_each_in_band(l, [&](Index i, Index j) { deviations[i] += squared(l(i, j)); });
  for (double& deviation : deviations) {
    deviation = std::sqrt(deviation);
  }
  if (least_eigenvalue_bound(l, deviations) > rounding) {
    return false;
  }
  std::vector<N> x(l.rows);
  for (Index i = 0; i < l.rows; ++i) {
    x[i] = from_real<N>(deviations[i] * patternless(i));
  }
  double image = 0;
  double length = 0;
  for (int pass = 0; pass < 2; ++pass) {
    image = length = 0;
    substitute(l, {.lower = true}, as_column(x));
    for (N& element : x) {
      image += squared(element);
      element = conjugate(element);
    }
    substitute(l.flipped(), {.lower = false}, as_column(x));
    for (Index i = 0; i < l.rows; ++i) {
      const N scaled = conjugate(x[i]) * deviations[i];
      length += squared(scaled);
      x[i] = scaled * rounding * deviations[i];
    }
  }
  return 0 < length && image <= rounding * length;
}

// Levinson's recursion for a Toeplitz matrix. It borders the solution for each leading block with
// the first and the last column of that block's inverse, so none of them may be singular.
template <class N>
class Levinson {
 public:
  explicit Levinson(const Band<N>& t) : t_(t), first_(t.rows), last_(t.rows) {}

  // x = t^-1 x.
  void solve(std::vector<N>& x) {
    const N one = from_real<N>(1.0);
    first_[0] = last_[0] = one / t_(0, 0);
    x[0] = x[0] / t_(0, 0);
    for (Index m = 1; m < t_.rows; ++m) {
      allow_interrupt(m);
      // What each leaves in the new equation, when it is extended by a zero.
      N under{};
      N over{};
      N rest = x[m];
      for (Index i = 0; i < m; ++i) {
        under = under + t_(m, i) * first_[i];
        over = over + t_(0, m - i) * last_[i];
        rest = rest - t_(m, i) * x[i];
      }
      const N scale = one / (one - under * over);
      first_[m] = last_[m] = x[m] = N{};
      for (Index i = 0; i <= m; ++i) {
        const N ahead = first_[i];
        const N behind = last_[m - i];
        first_[i] = (ahead - under * behind) * scale;
        last_[m - i] = (behind - over * ahead) * scale;
        x[i] = x[i] + rest * last_[m - i];
      }
    }
  }

  // After a solve: whether rounding the elements of t could change the first element of its
  // inverse by its own size. The inverse's first row is its last column, upside down.
  [[nodiscard]] bool is_singular(DType dtype) const {
    const std::vector<double> terms = sizes_of_terms(t_, first_);
    double reach = 0;
    for (Index i = 0; i < t_.rows; ++i) {
      reach += magnitude(last_[i]) * terms[i];
    }
    return magnitude(first_[0]) < element_rounding(1.0, dtype) * reach;
  }

 private:
  Band<N> t_;
  std::vector<N> first_;
  std::vector<N> last_;  // From the bottom up.
};

}  // namespace pullback::linalg::detail::small

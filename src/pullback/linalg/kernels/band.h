// Banded matrices: substitution, and the Cholesky factor with its derivatives. The element type N
// is real or `Complex`, and nothing branches on the numbers. A dense matrix is the widest band.
#pragma once

#include "pullback/core/host.h"
#include "pullback/linalg/kernels/complex_number.h"

namespace pullback::linalg::detail::small {

// A square matrix, of which only the elements from `below` under the diagonal to `above` over it
// may be touched.
template <class N>
struct Band : Matrix<N> {
  Index below = 0;
  Index above = 0;

  static Band dense(Matrix<N> a) { return {a, a.rows, a.rows}; }

  // LAPACK's storage, in which element [i, j] is stored[above + i - j, j].
  static Band of_diagonals(Matrix<N> stored, Index above) {
    return {{stored.data + above * stored.row_stride, stored.columns, stored.columns,
             stored.row_stride, stored.column_stride - stored.row_stride},
            stored.rows - 1 - above,
            above};
  }

  [[nodiscard]] Band flipped() const { return {this->transposed(), above, below}; }
  // The rows that column j has.
  [[nodiscard]] Index first(Index j) const { return std::max<Index>(0, j - above); }
  [[nodiscard]] Index end(Index j) const { return std::min(this->rows, j + below + 1); }
};

// For step `j` of a long loop.
inline void allow_interrupt(Index j) {
  if (j % 256 == 255) {
    pullback::detail::host::poll_interrupt();
  }
}

template <class N, class F>
void for_each_in_band(const Band<N>& a, const F& f) {
  for (Index j = 0; j < a.rows; ++j) {
    allow_interrupt(j);
    for (Index i = a.first(j), end = a.end(j); i < end; ++i) {
      f(i, j);
    }
  }
}

// Calls f(i, j) for the elements of the lower triangle that column k of a factor updates, from
// column `start` on.
template <class N, class F>
void for_each_update(const Band<N>& l, Index k, Index start, const F& f) {
  allow_interrupt(k);
  const Index end = l.end(k);
  for (Index j = start; j < end; ++j) {
    for (Index i = j; i < end; ++i) {
      f(i, j);
    }
  }
}

// x = t^-1 x.
template <class N>
void substitute(const Band<N>& t, Triangle triangle, Matrix<N> x) {
  for (Index column = 0; column < x.columns; ++column) {
    for (Index step = 0; step < t.rows; ++step) {
      allow_interrupt(step);
      const Index j = triangle.lower ? step : t.rows - 1 - step;
      const N known = triangle.unit_diagonal ? x(j, column) : x(j, column) / t(j, j);
      x(j, column) = known;
      const Index end = triangle.lower ? t.end(j) : j;
      for (Index i = triangle.lower ? j + 1 : t.first(j); i < end; ++i) {
        x(i, column) = x(i, column) - t(i, j) * known;
      }
    }
  }
}

// From the lower triangle of A, whose diagonal is taken to be real, to L with L L^H = A. A bad
// pivot makes its column NaN.
template <class N>
void band_cholesky(const Band<N>& l) {
  for (Index k = 0; k < l.rows; ++k) {
    const auto pivot = real_part(l(k, k));
    const auto is_good =
        (constant_like(pivot, 0) < pivot) & (pivot < constant_like(pivot, infinity));
    const auto root = sqrt(select(is_good, pivot, constant_like(pivot, nan)));
    l(k, k) = from_real<N>(root);
    for (Index i = k + 1; i < l.end(k); ++i) {
      l(i, k) = l(i, k) / root;
    }
    for_each_update(l, k, k + 1,
                    [&](Index i, Index j) { l(i, j) = l(i, j) - l(i, k) * conjugate(l(j, k)); });
  }
}

// From the lower triangle of S to the Y, with a real diagonal, for which Y L^H + L Y^H = S.
template <class N>
void band_cholesky_jvp(const Band<N>& l, const Band<N>& y) {
  for (Index k = 0; k < l.rows; ++k) {
    const double root = real_part(l(k, k));
    const double root_dot = real_part(y(k, k)) / (2 * root);
    y(k, k) = from_real<N>(root_dot);
    for (Index i = k + 1; i < l.end(k); ++i) {
      y(i, k) = (y(i, k) - l(i, k) * root_dot) / root;
    }
    for_each_update(l, k, k + 1, [&](Index i, Index j) {
      y(i, j) = y(i, j) - (y(i, k) * conjugate(l(j, k)) + l(i, k) * conjugate(y(j, k)));
    });
  }
}

// Its transpose.
template <class N>
void band_cholesky_vjp(const Band<N>& l, const Band<N>& z) {
  for (Index k = l.rows - 1; k >= 0; --k) {
    for_each_update(l, k, k + 1, [&](Index i, Index j) {
      z(i, k) = z(i, k) - z(i, j) * l(j, k);
      z(j, k) = z(j, k) - conjugate(z(i, j)) * l(i, k);
    });
    const double root = real_part(l(k, k));
    double root_bar = real_part(z(k, k));
    for (Index i = k + 1; i < l.end(k); ++i) {
      z(i, k) = z(i, k) / root;
      root_bar -= real_part(conjugate(l(i, k)) * z(i, k));
    }
    z(k, k) = from_real<N>(root_bar / (2 * root));
  }
}

}  // namespace pullback::linalg::detail::small

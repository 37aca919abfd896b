#include "pullback/linalg/kernels/eigenproblems.h"

#include <algorithm>

#include "pullback/core/blas.h"

namespace pullback::linalg::detail::dense {
namespace {

namespace blas = pullback::detail::blas;

char job_for(const AnchoredVectors& vectors) { return vectors.columns.empty() ? 'N' : 'V'; }

// The vector of a pair is stored as its real part and then its imaginary one.
void unpack_pairs(const std::vector<double>& packed, View values, View vectors) {
  const Index n = vectors.rows;
  small::for_each_element(vectors, [&](Index j, Index i) {
    const double* own = &packed[i + j * n];
    if (values(0, j).imag() == 0) {
      vectors(i, j) = *own;
    } else {
      vectors(i, j) = values(0, j).imag() > 0 ? Complex(*own, own[n]) : Complex(own[-n], -*own);
    }
  });
}

bool real_eig(const Dense& a, View values, AnchoredVectors right, AnchoredVectors left) {
  const Index n = a.rows();
  std::vector<double> elements = real_parts(a);
  std::vector<double> real(n);
  std::vector<double> imaginary(n);
  std::vector<double> rights(1 + n * right.columns.columns);
  std::vector<double> lefts(1 + n * left.columns.columns);
  const bool ok = run_with_room<double>([&](double* room, Index length, Index* status) {
    blas::call<"geev", double>(job_for(left), job_for(right), n, elements.data(), n, real.data(),
                               imaginary.data(), lefts.data(), n, rights.data(), n, room, length,
                               status);
  });
  if (ok) {
    for (Index j = 0; j < n; ++j) {
      values(0, j) = {real[j], imaginary[j]};
    }
    unpack_pairs(rights, values, right.columns);
    unpack_pairs(lefts, values, left.columns);
  }
  return ok;
}

bool complex_eig(Dense a, View values, AnchoredVectors right, AnchoredVectors left) {
  const Index n = a.rows();
  std::vector<double> reals(2 * n);
  return run_with_room<Complex>([&](Complex* room, Index length, Index* status) {
    blas::call<"geev", Complex>(job_for(left), job_for(right), n, a.data(), n, values.data,
                                left.columns.data, n, right.columns.data, n, room, length,
                                reals.data(), status);
  });
}

// LAPACK has made the largest component real.
void find_anchors(const AnchoredVectors& vectors) {
  for (Index j = 0; j < vectors.columns.columns; ++j) {
    const Complex* column = &vectors.columns(0, j);
    const auto real_size = [](Complex z) { return z.imag() == 0 ? std::abs(z.real()) : 0; };
    vectors.anchors(0, j) = double(
        std::ranges::max_element(column, column + vectors.columns.rows, {}, real_size) - column);
  }
}

void scale_column(View x, Index j, Complex factor) {
  for (Index i = 0; i < x.rows; ++i) {
    x(i, j) *= factor;
  }
}

// Makes the anchor of column j positive, and returns the factor that did so.
Complex anchor(const AnchoredVectors& vectors, Index j) {
  const View x = vectors.columns;
  std::vector<double> sizes(x.rows);
  for (Index i = 0; i < x.rows; ++i) {
    sizes[i] = x(i, j).real() * x(i, j).real() + x(i, j).imag() * x(i, j).imag();
  }
  const Index row = first_largest(sizes);
  const double size = std::abs(x(row, j));
  const Complex factor = std::conj(x(row, j)) / size;
  scale_column(x, j, factor);
  x(row, j) = size;
  vectors.anchors(0, j) = double(row);
  return factor;
}

}  // namespace

// Symmetry often makes components tie, and the rounding of float32 must not choose among them.
Index first_largest(const std::vector<double>& sizes) {
  const double least = std::ranges::max(sizes) * (1 - 1e-5);
  return std::ranges::find_if(sizes, [&](double size) { return !(size < least); }) - sizes.begin();
}

bool eig(const Dense& a, bool is_complex, View values, AnchoredVectors right,
         AnchoredVectors left) {
  // LAPACK scales a matrix beyond about 1e138 or its inverse, and some builds do not undo that.
  const double largest = largest_part(a);
  const bool is_extreme = largest > 1e100 || (largest > 0 && largest < 1e-100);
  const double unit = is_extreme ? std::ldexp(1.0, std::max(std::ilogb(largest), -1000)) : 1;
  const Dense scaled = 1 / unit * a;
  const bool ok =
      is_complex ? complex_eig(scaled, values, right, left) : real_eig(scaled, values, right, left);
  for (Index j = 0; j < values.columns; ++j) {
    values(0, j) *= unit;
  }
  find_anchors(right);
  find_anchors(left);
  return ok;
}

bool eigh(const Dense& a, View values, AnchoredVectors vectors) {
  const Index n = a.rows();
  const char job = job_for(vectors);
  std::vector<double> reals(job == 'N' ? n : 1 + 5 * n + 2 * n * n);
  std::vector<Index> integers(3 + 5 * n);
  std::vector<double> w(n);
  const Dense work = hermitian_part(a);
  const bool ok = run_with_room<Complex>([&](Complex* room, Index length, Index* status) {
    blas::call<"heevd", Complex>(job, 'L', n, work.data(), n, w.data(), room, length, reals.data(),
                                 Index(reals.size()), integers.data(), Index(integers.size()),
                                 status);
  });
  std::ranges::copy(w, values.data);
  copy(work, vectors.columns);
  for (Index j = 0; ok && j < vectors.columns.columns; ++j) {
    anchor(vectors, j);
  }
  return ok;
}

bool svd(const Dense& a, View values, AnchoredVectors u, AnchoredVectors v) {
  const Index m = a.rows();
  const Index n = a.columns();
  const Index k = std::min(m, n);
  const char job =
      u.columns.empty() ? 'N' : (u.columns.columns + v.columns.columns == 2 * k ? 'S' : 'A');
  const Index room_for_reals = job == 'N' ? 7 * k : k * (2 * std::max(m, n) + 5 * k + 7);
  blas::require_fits(std::max({room_for_reals, m * u.columns.columns, n * v.columns.columns}));
  std::vector<double> reals(room_for_reals);
  std::vector<Index> integers(8 * k);
  std::vector<double> s(k);
  const Dense vh(v.columns.columns, n);
  const Index vh_stride = std::max<Index>(1, vh.rows());
  Dense work = a;
  bool ok = run_with_room<Complex>([&](Complex* room, Index length, Index* status) {
    blas::call<"gesdd", Complex>(job, m, n, work.data(), m, s.data(), u.columns.data, m, vh.data(),
                                 vh_stride, room, length, reals.data(), integers.data(), status);
  });
  if (!ok) {
    // Slower, but it converges on the rare matrices on which the other does not.
    work = a;
    ok = run_with_room<Complex>([&](Complex* room, Index length, Index* status) {
      blas::call<"gesvd", Complex>(job, job, m, n, work.data(), m, s.data(), u.columns.data, m,
                                   vh.data(), vh_stride, room, length, reals.data(), status);
    });
  }
  std::ranges::copy(s, values.data);
  copy(adjoint(vh), v.columns);
  for (Index j = 0; ok && j < v.columns.columns; ++j) {
    const Complex factor = anchor(v, j);
    if (j < k) {
      scale_column(u.columns, j, factor);
    }
  }
  for (Index j = k; ok && j < u.columns.columns; ++j) {
    anchor(u, j);
  }
  return ok;
}

}  // namespace pullback::linalg::detail::dense

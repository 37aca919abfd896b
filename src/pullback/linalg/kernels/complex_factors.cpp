#include "pullback/linalg/kernels/complex_factors.h"

#include <complex>

#include "pullback/core/blas.h"

namespace pullback::linalg::detail {
namespace {

namespace blas = pullback::detail::blas;
using Number = small::Complex<double>;
using Precision = std::complex<double>;

}  // namespace

void ComplexLapack::cholesky(Numbers l) {
  Index status = 0;
  {
    const blas::OneThread one_thread;
    blas::call<"potrf", Precision>('L', l.rows, l.data, l.leading_dimension(), &status);
  }
  // LAPACK takes NaN and infinity for good pivots.
  bool has_failed = false;
  for (Index j = 0; j < l.rows; ++j) {
    has_failed = has_failed || j + 1 == status || !std::isfinite(l(j, j).re);
    if (has_failed) {
      std::fill_n(&l(j, j), l.rows - j, Number{small::nan, small::nan});
    }
  }
}

void ComplexLapack::lu(Numbers a, Matrix<double> swaps) {
  std::vector<Index> storage(swaps.columns);
  const blas::Integers pivots{storage.data()};
  Index status = 0;
  const blas::OneThread one_thread;
  blas::call<"getrf", Precision>(a.rows, a.columns, a.data, a.leading_dimension(), pivots, &status);
  for (Index j = 0; j < swaps.columns; ++j) {
    // The search for the largest of NaNs may come back with any row.
    swaps(0, j) = double(std::clamp(pivots[j] - 1, j, a.rows - 1));
  }
}

void ComplexLapack::qr(Numbers a, Numbers q, Numbers r) {
  const auto is_finite = [](const Number& z) { return std::isfinite(z.re) && std::isfinite(z.im); };
  if (!std::all_of(a.data, a.data + a.rows * a.columns, is_finite)) {
    for (const Numbers& result : {q, r}) {
      std::fill_n(result.data, result.rows * result.columns, Number{small::nan, small::nan});
    }
    return;
  }
  constexpr Index block = 32;  // LAPACK's own choice. With less room it takes smaller blocks.
  std::vector<Number> scales(r.rows);
  std::vector<Number> work(block * std::max(a.columns, q.columns));
  const auto length = static_cast<Index>(work.size());
  Index status = 0;
  const blas::OneThread one_thread;
  blas::call<"geqrf", Precision>(a.rows, a.columns, a.data, a.rows, scales.data(), work.data(),
                                 length, &status);
  for (Index j = 0; j < a.columns; ++j) {
    std::copy_n(&a(0, j), std::min(j + 1, r.rows), &r(0, j));
  }
  std::copy_n(a.data, a.rows * r.rows, q.data);
  blas::call<"ungqr", Precision>(q.rows, q.columns, r.rows, q.data, q.rows, scales.data(),
                                 work.data(), length, &status);
}

void ComplexLapack::solve_transposed(Numbers t, bool lower, Numbers b) {
  const Number one{1, 0};
  const blas::OneThread one_thread;
  blas::call<"trsm", Precision>('L', lower ? 'L' : 'U', 'T', 'U', b.rows, b.columns, &one, t.data,
                                t.leading_dimension(), b.data, b.leading_dimension());
}

}  // namespace pullback::linalg::detail

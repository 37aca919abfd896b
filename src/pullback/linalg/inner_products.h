// The pieces of the spectral rules that serve real and complex matrices alike.
#pragma once

#include "pullback/linalg/arguments.h"
#include "pullback/ops/complex/complex.h"

namespace pullback::linalg::detail {

inline Array adjoint(const Array& x) { return transpose(conj(x)); }
inline Array hermitian_part(const Array& x) { return 0.5 * x + 0.5 * adjoint(x); }
inline Array squared_magnitude(const Array& x) {
  return x.is_complex() ? square(real(x)) + square(imag(x)) : square(x);
}
// The row of a^H b for like columns.
inline Array inner_products(const Array& a, const Array& b) { return column_products(conj(a), b); }

// The dtype in which to work on `arrays`, which is complex if any of them is.
inline DType inexact_dtype(const Arrays& arrays) {
  const DType dtype = result_type(arrays);
  return is_inexact(dtype) ? dtype : DType::float64;
}

inline Array inexact_matrices(std::string_view caller, const Array& a) {
  require_matrices(caller, a);
  return astype(a, inexact_dtype({a}));
}

inline Array inexact_square(std::string_view caller, const Array& a) {
  return astype(require_square(caller, a), inexact_dtype({a}));
}

}  // namespace pullback::linalg::detail

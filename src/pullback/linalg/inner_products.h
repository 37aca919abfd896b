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

}  // namespace pullback::linalg::detail

// Polynomials that approximate a function, for numbers and for Scalars.
#pragma once

#include <array>
#include <concepts>
#include <cstddef>
#include <span>

#include "pullback/ir/scalar.h"

namespace pullback::detail {

// Estrin's scheme, whose chain of dependent steps is logarithmic in the degree where Horner's is
// linear. The constant term comes first.
Scalar evaluate_polynomial(std::span<const double> coefficients, Scalar x);

// Horner's scheme.
template <std::floating_point T>
T evaluate_polynomial(std::span<const double> coefficients, T x) {
  double sum = coefficients.back();
  for (std::size_t i = coefficients.size() - 1; i-- > 0;) {
    sum = sum * x + coefficients[i];
  }
  return static_cast<T>(sum);
}

// The same coefficients for either dtype.
template <std::size_t Length>
struct WidePolynomial {
  std::array<double, Length> coefficients;

  auto operator()(auto x) const { return evaluate_polynomial(coefficients, x); }
};

// The coefficients that float32 needs, and those that float64 does.
template <std::size_t Short, std::size_t Long>
struct Polynomial {
  std::array<double, Short> for_float32;
  std::array<double, Long> for_float64;

  Scalar operator()(Scalar x) const {
    return x.dtype() == DType::float32 ? evaluate_polynomial(for_float32, x)
                                       : evaluate_polynomial(for_float64, x);
  }
  float operator()(float x) const { return evaluate_polynomial(for_float32, x); }
  double operator()(double x) const { return evaluate_polynomial(for_float64, x); }
};

template <std::size_t Length>
WidePolynomial(std::array<double, Length>) -> WidePolynomial<Length>;

template <std::size_t Short, std::size_t Long>
Polynomial(std::array<double, Short>, std::array<double, Long>) -> Polynomial<Short, Long>;

}  // namespace pullback::detail

// Determinants and their derivatives, in forms that hold at singular matrices.
#pragma once

#include <span>

#include "pullback/linalg/kernels/small.h"

namespace pullback::linalg::detail {

// A product whose partial products neither overflow nor underflow.
class LongProduct {
 public:
  void multiply(double factor) {
    int exponent = 0;
    mantissa_ *= std::frexp(factor, &exponent);
    rescale(exponent);
  }
  void divide(double factor) {
    int exponent = 0;
    mantissa_ /= std::frexp(factor, &exponent);
    rescale(-exponent);
  }
  [[nodiscard]] double value() const { return std::ldexp(mantissa_, exponent_); }

 private:
  void rescale(int exponent) {
    int carried = 0;
    mantissa_ = std::frexp(mantissa_, &carried);
    exponent_ += std::isfinite(mantissa_) ? exponent + carried : 0;
  }

  double mantissa_ = 1;
  int exponent_ = 0;
};

// From the LU factors.
template <class T>
T determinant(Matrix<T> lu, Matrix<T> swaps);

// The cofactors, which are the gradient of the determinant, from the LU factors.
template <class T>
void cofactors(Matrix<T> lu, Matrix<T> swaps, Matrix<T> out);

// The derivative of the cofactors of `a` along each of `directions` in turn. With k of them it
// takes time in proportion to n^(k + 1), after a singular value decomposition.
template <class T>
void cofactor_derivative(Matrix<T> a, std::span<const Matrix<T>> directions, Matrix<T> out);

}  // namespace pullback::linalg::detail

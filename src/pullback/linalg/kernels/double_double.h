// Numbers of about 32 digits, each the sum of two doubles (Dekker 1971).
#pragma once

#include <cmath>

#include "pullback/core/host.h"
#include "pullback/linalg/kernels/small.h"

namespace pullback::linalg::detail {

class DoubleDouble {
 public:
  DoubleDouble(double x = 0) : high_(x) {}

  explicit operator double() const { return high_; }

  friend DoubleDouble operator+(DoubleDouble a, DoubleDouble b) {
    const double sum = a.high_ + b.high_;
    const double from_b = sum - a.high_;
    return {sum, (a.high_ - (sum - from_b)) + (b.high_ - from_b) + (a.low_ + b.low_)};
  }

  friend DoubleDouble operator*(DoubleDouble a, DoubleDouble b) {
    const double product = a.high_ * b.high_;
    return {product, std::fma(a.high_, b.high_, -product) + (a.high_ * b.low_ + a.low_ * b.high_)};
  }

  friend DoubleDouble operator/(DoubleDouble a, double b) {
    const double quotient = a.high_ / b;
    return {quotient, (std::fma(-quotient, b, a.high_) + a.low_) / b};
  }

 private:
  DoubleDouble(double large, double small) : high_(large + small), low_(small - (high_ - large)) {}

  double high_;
  double low_ = 0;
};

// c += a b, for column-major matrices.
inline void add_product(Matrix<DoubleDouble> a, Matrix<DoubleDouble> b, Matrix<DoubleDouble> c) {
  const double flops = 100 * double(a.rows) * double(a.columns);
  pullback::detail::for_each_range(c.columns, flops, 1, [&](Index j, Index end) {
    for (; j < end; ++j) {
      pullback::detail::host::poll_interrupt();
      for (Index k = 0; k < a.columns; ++k) {
        const DoubleDouble factor = b(k, j);
        for (Index i = 0; i < c.rows && double(factor) != 0; ++i) {
          c(i, j) = c(i, j) + a(i, k) * factor;
        }
      }
    }
  });
}

}  // namespace pullback::linalg::detail

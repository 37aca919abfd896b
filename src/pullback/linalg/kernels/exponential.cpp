// Scaling and squaring with the Pade approximant of degree 13 (Higham 2005). The scaling follows
// the norms of powers, which spares a non-normal matrix needless squarings (Al-Mohy and Higham
// 2009). The derivative is carried through the same steps, at three times the cost.
#include "pullback/linalg/kernels/exponential.h"

#include <array>
#include <utility>

#include "pullback/core/blas.h"
#include "pullback/linalg/kernels/blocked.h"
#include "pullback/linalg/kernels/lapack.h"
#include "pullback/linalg/kernels/small_lu.h"

namespace pullback::linalg::detail {
namespace {

using Level3 = blocked::Level3<double>;
using Passes = blocked::Passes<double>;
using Workspace = blocked::Workspace<double>;

// The largest norm at which the approximant's backward error is below rounding.
constexpr double largest_norm = 4.25;
// How many of the squarings that the norm asks for may be spared. More could let powers underflow.
constexpr int most_spared = 100;

// The numerator's coefficients, (26 - k)! 13! / (26! k! (13 - k)!).
constexpr std::array<double, 14> coefficients = [] {
  std::array<double, 14> result{1};
  for (int k = 1; k < 14; ++k) {
    result[k] = result[k - 1] * (14 - k) / (k * (27 - k));
  }
  return result;
}();

// A square matrix and, if it is twice as wide, its tangent beside it. The elements are consecutive.
struct Dual : Matrix<double> {
  [[nodiscard]] Matrix<double> value() const { return some_columns(0, rows); }
  [[nodiscard]] Matrix<double> tangent() const { return some_columns(rows, columns - rows); }
  [[nodiscard]] Index size() const { return rows * columns; }
};

// c = a b + beta c.
void multiply(const Dual& a, const Dual& b, double beta, const Dual& c) {
  blocked::multiply<double>(1, a.value(), b, beta, c);
  blocked::multiply(1, a.tangent(), b.value(), 1, c.tangent());
}

void scale(const Dual& x, int exponent) {
  // In two steps, since the whole factor may be out of range.
  const double first = std::ldexp(1.0, exponent / 2);
  const double second = std::ldexp(1.0, exponent - exponent / 2);
  std::transform(x.data, x.data + x.size(), x.data, [=](double e) { return e * first * second; });
}

double one_norm(Matrix<double> x) {
  double norm = 0;
  for (Index column = 0; column < x.columns; ++column) {
    double sum = 0;
    for (Index row = 0; row < x.rows; ++row) {
      sum += std::abs(x(row, column));
    }
    norm = std::max(norm, sum);
  }
  return norm;
}

class Exponential {
 public:
  Exponential(Index n, Index width) : room_(n, 7 * width) {
    Index first = 0;
    for (Dual* part : {&a_, &a2_, &a4_, &a6_, &odd_, &even_, &spare_}) {
      *part = {room_.some_columns(std::exchange(first, first + width), width)};
    }
  }

  [[nodiscard]] const Dual& argument() const { return a_; }

  Dual run(double largest) {
    const int squarings = scale_and_take_powers(largest);
    half_polynomial(1, even_);
    multiply(a_, even_, 0, odd_);
    half_polynomial(0, even_);
    divide();
    for (int step = 0; step < squarings; ++step) {
      multiply(odd_, odd_, 0, spare_);
      std::swap(odd_, spare_);
    }
    return odd_;
  }

 private:
  // Returns the number of halvings. The first estimate keeps the powers from overflowing.
  int scale_and_take_powers(double largest) {
    const auto halvings_for = [](double log_norm) {
      return static_cast<int>(std::max(0.0, std::ceil(log_norm - std::log2(largest_norm))));
    };
    const int enough = halvings_for(std::log2(largest) + std::log2(double(a_.rows)));
    scale(a_, -enough);
    multiply(a_, a_, 0, a2_);
    multiply(a2_, a2_, 0, a4_);
    multiply(a4_, a2_, 0, a6_);
    const double log_growth =
        std::max(std::log2(one_norm(a4_.value())) / 4, std::log2(one_norm(a6_.value())) / 6);
    const int spared = std::clamp(enough - halvings_for(log_growth + enough), 0, most_spared);
    if (spared > 0) {
      scale(a_, spared);
      scale(a2_, 2 * spared);
      scale(a4_, 4 * spared);
      scale(a6_, 6 * spared);
    }
    return enough - spared;
  }

  // out = sum over k from 0 to 6 of coefficients[first + 2 k] a^(2 k).
  void half_polynomial(int first, const Dual& out) const {
    const double* c = &coefficients[first];
    for (Index i = 0; i < out.size(); ++i) {
      out.data[i] = c[2] * a2_.data[i] + c[4] * a4_.data[i] + c[6] * a6_.data[i];
      spare_.data[i] = c[8] * a2_.data[i] + c[10] * a4_.data[i] + c[12] * a6_.data[i];
    }
    for (Index i = 0; i < out.rows; ++i) {
      out(i, i) += c[0];
    }
    multiply(a6_, spare_, 1, out);
  }

  // odd = (even - odd)^-1 (even + odd).
  void divide() const {
    for (Index i = 0; i < odd_.size(); ++i) {
      const double odd = odd_.data[i];
      odd_.data[i] = even_.data[i] + odd;
      even_.data[i] -= odd;
    }
    const Matrix<double> swaps = spare_.some_columns(0, 1).transposed();
    Level3::lu(even_.value(), swaps);
    small::lu_solve(even_.value(), swaps, false, odd_.value(), Level3::solve);
    if (!odd_.tangent().empty()) {
      blocked::multiply(-1, even_.tangent(), odd_.value(), 1, odd_.tangent());
      small::lu_solve(even_.value(), swaps, false, odd_.tangent(), Level3::solve);
    }
  }

  Workspace room_;
  Dual a_, a2_, a4_, a6_, odd_, even_, spare_;
};

}  // namespace

void exponential(Matrix<double> a, Matrix<double> direction, Matrix<double> out) {
  const bool for_derivative = !direction.empty();
  const double largest = largest_magnitude(a);
  if (for_derivative && Passes::is_zero(direction)) {
    Passes::fill(out, 0);
    return;
  }
  if (std::isnan(largest)) {
    Passes::fill(out, small::nan);
    return;
  }
  const pullback::detail::blas::OneThread one_thread;
  Exponential work(a.rows, a.columns + direction.columns);
  Passes::copy(a, work.argument().value());
  if (for_derivative) {
    Passes::copy(direction, work.argument().tangent());
  }
  const Dual result = work.run(largest);
  Passes::copy(for_derivative ? result.tangent() : result.value(), out);
}

}  // namespace pullback::linalg::detail

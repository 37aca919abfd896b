// Scaling and squaring with the Taylor polynomial of degree 20. The scaling follows the norms of
// powers, which spares a non-normal matrix needless squarings (Al-Mohy and Higham 2009). The
// derivative is carried through the same steps, at three times the cost.
//
// Beside a fast rate, a slow one is scaled down to far less than epsilon, and adding the identity
// would lose it. So a diagonal element is held as its difference from 1 until it has moved away.
// Everything else is a sum of products, which neither the order nor the units of the states affect.
#include "pullback/linalg/kernels/exponential.h"

#include <array>
#include <utility>
#include <vector>

#include "pullback/core/blas.h"
#include "pullback/linalg/kernels/blocked.h"
#include "pullback/linalg/kernels/double_double.h"
#include "pullback/linalg/kernels/lapack.h"

namespace pullback::linalg::detail {
namespace {

using Passes = blocked::Passes<double>;

constexpr int degree = 20;
// The largest norm at which the polynomial's backward error is below rounding.
constexpr double largest_norm = 1.4;
// How many of the squarings that the norm asks for may be spared. More could let powers underflow.
constexpr int most_spared = 100;
// Rounding that has grown by this much, to 1e-9 or so, calls for twice the precision.
constexpr double largest_growth = 0x1p23;

// A square matrix and, if it is twice as wide, its tangent beside it. The elements are consecutive.
template <class T>
struct Dual : Matrix<T> {
  [[nodiscard]] Matrix<T> value() const { return this->some_columns(0, this->rows); }
  [[nodiscard]] Matrix<T> tangent() const {
    return this->some_columns(this->rows, this->columns - this->rows);
  }
  [[nodiscard]] Index size() const { return this->rows * this->columns; }
};

// c += a b.
void add_product(Matrix<double> a, Matrix<double> b, Matrix<double> c) {
  blocked::multiply(1, a, b, 1, c);
}

template <class T>
void add_product(const Dual<T>& a, const Dual<T>& b, const Dual<T>& c) {
  add_product(a.value(), Matrix<T>(b), Matrix<T>(c));
  add_product(a.tangent(), b.value(), c.tangent());
}

template <class T>
void scale(const Dual<T>& x, int exponent) {
  // In two steps, since the whole factor may be out of range.
  const double first = std::ldexp(1.0, exponent / 2);
  const double second = std::ldexp(1.0, exponent - exponent / 2);
  std::transform(x.data, x.data + x.size(), x.data, [=](T e) { return e * first * second; });
}

template <class T>
double one_norm(Matrix<T> x) {
  double norm = 0;
  for (Index column = 0; column < x.columns; ++column) {
    double sum = 0;
    for (Index row = 0; row < x.rows; ++row) {
      sum += std::abs(double(x(row, column)));
    }
    norm = std::max(norm, sum);
  }
  return norm;
}

// T is double, or `DoubleDouble`.
template <class T>
class Exponential {
 public:
  Exponential(Matrix<double> a, Matrix<double> direction)
      : n_(a.rows),
        room_(Tensor::zeros(DType::float64, {6, n_, n_ + direction.columns, sizeof(T) / 8})),
        lacks_one_(n_, 1) {
    const Index width = n_ + direction.columns;
    T* next = reinterpret_cast<T*>(room_.mutable_data<double>());
    for (Dual<T>* part : {&powers_[0], &powers_[1], &powers_[2], &powers_[3], &sum_, &spare_}) {
      *part = {{std::exchange(next, next + n_ * width), n_, width, 1, n_}};
    }
    small::for_each_element(powers_[0].transposed(), [&](Index j, Index i) {
      powers_[0](i, j) = j < n_ ? a(i, j) : direction(i, j - n_);
    });
  }

  // Writes the tangent if there is one, and otherwise the value. Returns about how many times the
  // rounding of one step the squarings have made it.
  double run(double largest, Matrix<double> out) {
    const int squarings = scale_and_take_powers(largest);
    sum_series();
    std::vector<double> growth(n_);
    for (int step = 0; step < squarings; ++step) {
      grow_errors(growth);
      square();
    }
    for (Index i = 0; i < n_; ++i) {
      sum_(i, i) = sum_(i, i) + lacks_one_[i];
    }
    const Matrix<T> result = sum_.tangent().empty() ? sum_.value() : sum_.tangent();
    small::for_each_element(out, [&](Index i, Index j) { out(i, j) = double(result(i, j)); });
    return std::ranges::max(growth);
  }

 private:
  // Returns the number of halvings. The first estimate keeps the powers from overflowing.
  int scale_and_take_powers(double largest) {
    // A fifth of the norm makes the truncation as small as the wider type's rounding.
    const double log_bound = std::log2(largest_norm / (std::is_same_v<T, double> ? 1 : 5));
    const auto halvings_for = [=](double log_norm) {
      return static_cast<int>(std::max(0.0, std::ceil(log_norm - log_bound)));
    };
    const int enough = halvings_for(std::log2(largest) + std::log2(double(n_)));
    scale(powers_[0], -enough);
    for (int k = 1; k < 4; ++k) {
      add_product(powers_[k - 1], powers_[0], powers_[k]);
    }
    const double log_growth = std::max(std::log2(one_norm(powers_[2].value())) / 3,
                                       std::log2(one_norm(powers_[3].value())) / 4);
    const int spared = std::clamp(enough - halvings_for(log_growth + enough), 0, most_spared);
    for (int k = 0; k < 4 && spared > 0; ++k) {
      scale(powers_[k], (k + 1) * spared);
    }
    return enough - spared;
  }

  // exp(A) - I, by Horner's rule in A^4 (Paterson and Stockmeyer).
  void sum_series() {
    std::array<T, degree + 1> c{T(1)};
    for (int k = 1; k <= degree; ++k) {
      c[k] = c[k - 1] / k;
    }
    for (int first = degree - 4; first >= 0; first -= 4) {
      for (Index i = 0; i < sum_.size(); ++i) {
        spare_.data[i] = c[first + 4] * powers_[3].data[i] + c[first + 3] * powers_[2].data[i] +
                         c[first + 2] * powers_[1].data[i] + c[first + 1] * powers_[0].data[i];
      }
      if (first < degree - 4) {
        add_product(powers_[3], sum_, spare_);
      }
      std::swap(sum_, spare_);
    }
  }

  // With S the ones that the diagonal lacks, (S + X)^2 = S + S X + X S + X^2.
  void square() {
    for (Index i = 0; i < n_; ++i) {
      if (lacks_one_[i] == 1 && std::abs(double(sum_(i, i))) > 0.5) {
        sum_(i, i) = sum_(i, i) + std::exchange(lacks_one_[i], 0);
      }
    }
    for (Index j = 0; j < sum_.columns; ++j) {
      const double of_column = lacks_one_[j % n_];
      for (Index i = 0; i < n_; ++i) {
        spare_(i, j) = sum_(i, j) * (lacks_one_[i] + of_column);
      }
    }
    add_product(sum_, sum_, spare_);
    std::swap(sum_, spare_);
  }

  // The rounding of what leaves a state and comes back to it changes a rate, so each later squaring
  // doubles its effect, until the state has emptied. A triangular matrix has none, in any order.
  void grow_errors(std::vector<double>& growth) const {
    for (Index j = 0; j < n_; ++j) {
      double returning = 0;
      for (Index i = 0; i < n_; ++i) {
        returning += i == j ? 0 : std::abs(double(sum_(i, j)) * double(sum_(j, i)));
      }
      const double staying = double(sum_(j, j)) + lacks_one_[j];
      if (const double left = staying * staying + returning; left > 1e-12 && std::isfinite(left)) {
        growth[j] = 2 * growth[j] + returning / left;
      }
    }
  }

  Index n_;
  Tensor room_;
  std::array<Dual<T>, 4> powers_;  // From the first.
  Dual<T> sum_;
  Dual<T> spare_;
  std::vector<double> lacks_one_;  // 1 or 0, for each diagonal element of `sum_`.
};

}  // namespace

void exponential(Matrix<double> a, Matrix<double> direction, Matrix<double> out) {
  const double largest = largest_magnitude(a);
  if (!direction.empty() && Passes::is_zero(direction)) {
    Passes::fill(out, 0);
    return;
  }
  if (std::isnan(largest)) {
    Passes::fill(out, small::nan);
    return;
  }
  const pullback::detail::blas::OneThread one_thread;
  double growth = Exponential<double>(a, direction).run(largest, out);
  if (growth > largest_growth) {
    growth = Exponential<DoubleDouble>(a, direction).run(largest, out);
  }
  if (growth > largest_growth / epsilon(DType::float64)) {
    Passes::fill(out, small::nan);
  }
}

}  // namespace pullback::linalg::detail

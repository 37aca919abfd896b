#include "pullback/linalg/kernels/minors.h"

#include <numeric>
#include <tuple>

#include "pullback/core/host.h"
#include "pullback/linalg/kernels/band.h"
#include "pullback/linalg/kernels/blocked.h"
#include "pullback/linalg/kernels/lapack.h"
#include "pullback/linalg/kernels/small_cofactors.h"
#include "pullback/linalg/kernels/small_lu.h"

namespace pullback::linalg::detail {
namespace {

using blocked::Level3;
using blocked::Passes;
using small::from_real;
using small::magnitude;
using Product = small::Wide<double>;

// A column-major matrix of real or complex numbers, which are zeros at first.
template <class T>
class Room : public Matrix<T> {
 public:
  Room(Index rows, Index columns) : numbers_(rows * columns) {
    Matrix<T>::operator=({numbers_.data(), rows, columns, 1, rows});
  }
  Room(Room&&) noexcept = default;

 private:
  std::vector<T> numbers_;
};

template <class T>
void solve(Matrix<T> t, Triangle triangle, Matrix<T> b) {
  if constexpr (small::is_complex_number<T>) {
    substitute(small::Band<T>::dense(t), triangle, b);
  } else {
    Level3<T>::solve(t, triangle, b);
  }
}

template <class T>
Product wide_determinant(Matrix<T> lu, Matrix<T> swaps) {
  Product product(small::permutation_sign(swaps));
  for (Index i = 0; i < lu.rows; ++i) {
    product = product * Product(lu(i, i));
  }
  return product;
}

// out = U^-T. False if that overflows, or if ratios of the pivots are extreme enough to underflow.
template <class T>
bool invert_transposed_u(Matrix<T> lu, Matrix<T> out) {
  T least = std::abs(lu(0, 0));
  T most = least;
  Passes<T>::fill(out, 0);
  for (Index i = 0; i < lu.rows; ++i) {
    out(i, i) = 1;
    least = std::min(least, std::abs(lu(i, i)));
    most = std::max(most, std::abs(lu(i, i)));
  }
  Level3<T>::solve(lu.transposed(), {.lower = true}, out);
  return least / most > std::sqrt(std::numeric_limits<T>::min()) &&
         !std::isnan(largest_magnitude(out));
}

// a[rows, columns] = L D U with complete pivoting, so no element of L or U exceeds 1. Unlike a
// singular value decomposition, it keeps the digits of rows and columns that are in small units.
template <class T>
struct Ldu {
  explicit Ldu(Matrix<T> a)
      : factors(a.rows, a.rows), diagonal(1, a.rows), rows(a.rows), columns(a.rows) {
    small::for_each_element(a, [&](Index i, Index j) { factors(i, j) = a(i, j); });
    std::iota(rows.begin(), rows.end(), 0);
    std::iota(columns.begin(), columns.end(), 0);
    for (Index k = 0; k < a.rows; ++k) {
      pullback::detail::host::poll_interrupt();
      bring_pivot_to(k);
      diagonal(0, k) = factors(k, k);
      if (magnitude(factors(k, k)) != 0) {
        eliminate(k);
      }
    }
  }

  void bring_pivot_to(Index k) {
    Index row = k;
    Index column = k;
    double largest = 0;
    for (Index j = k; j < factors.rows; ++j) {
      for (Index i = k; i < factors.rows; ++i) {
        if (const double size = magnitude(factors(i, j)); !(size <= largest)) {
          std::tie(row, column, largest) = std::tuple(i, j, size);
        }
      }
    }
    for (Index j = 0; j < factors.rows; ++j) {
      std::swap(factors(k, j), factors(row, j));
    }
    for (Index i = 0; i < factors.rows; ++i) {
      std::swap(factors(i, k), factors(i, column));
    }
    std::swap(rows[k], rows[row]);
    std::swap(columns[k], columns[column]);
    sign *= (row == k) == (column == k) ? 1 : -1;
  }

  void eliminate(Index k) {
    for (Index i = k + 1; i < factors.rows; ++i) {
      factors(i, k) = factors(i, k) / factors(k, k);
    }
    for (Index j = k + 1; j < factors.rows; ++j) {
      const T above = factors(k, j);
      for (Index i = k + 1; i < factors.rows; ++i) {
        factors(i, j) = factors(i, j) - factors(i, k) * above;
      }
      factors(k, j) = above / factors(k, k);
    }
  }

  Room<T> factors;
  Room<T> diagonal;
  std::vector<Index> rows;
  std::vector<Index> columns;
  double sign = 1;
};

// At a diagonal matrix, each term of a derivative of the determinant takes one element from each
// direction, in distinct rows and a permutation of the same columns, and the diagonal elsewhere.
// The gradient's own element counts as that of direction 0.
template <class T>
class DiagonalExpansion {
 public:
  DiagonalExpansion(Matrix<T> diagonal, const std::vector<Room<T>>& directions, Matrix<T> out)
      : diagonal_(diagonal), directions_(directions), out_(out) {}

  void run(double sign) {
    auto all = small::widened(from_real<T>(sign));
    Index zeros = 0;
    for (Index i = 0; i < diagonal_.columns; ++i) {
      const bool is_zero = magnitude(diagonal_(0, i)) == 0;
      zeros += is_zero ? 1 : 0;
      all = is_zero ? all : all * small::widened(diagonal_(0, i));
    }
    choose_rows(all, zeros);
  }

 private:
  // `rest` is the product of the diagonal outside `rows_`, apart from its `zeros`.
  void choose_rows(const decltype(small::widened(T{}))& rest, Index zeros) {
    if (rows_.size() > directions_.size()) {
      if (zeros == 0) {
        columns_ = rows_;
        choose_columns(1, small::narrowed(rest));
      }
      return;
    }
    pullback::detail::host::poll_interrupt();
    for (Index row = 0; row < diagonal_.columns; ++row) {
      if (std::find(rows_.begin(), rows_.end(), row) == rows_.end()) {
        const bool is_zero = magnitude(diagonal_(0, row)) == 0;
        rows_.push_back(row);
        choose_rows(is_zero ? rest : small::quotient(rest, diagonal_(0, row)),
                    zeros - (is_zero ? 1 : 0));
        rows_.pop_back();
      }
    }
  }

  // Direction `next` takes each column that is still free: its own, a later one's, or the first.
  void choose_columns(std::size_t next, const T& term) {
    if (next == rows_.size()) {
      out_(rows_[0], columns_[0]) = out_(rows_[0], columns_[0]) + term;
      return;
    }
    for (std::size_t other = next; other <= rows_.size(); ++other) {
      std::swap(columns_[next], columns_[other % rows_.size()]);
      const T element = directions_[next - 1](rows_[next], columns_[next]);
      choose_columns(next + 1, (other == next ? term : -term) * element);
      std::swap(columns_[next], columns_[other % rows_.size()]);
    }
  }

  Matrix<T> diagonal_;
  const std::vector<Room<T>>& directions_;
  Matrix<T> out_;
  std::vector<Index> rows_;
  std::vector<Index> columns_;
};

}  // namespace

template <class T>
T determinant(Matrix<T> lu, Matrix<T> swaps) {
  double plain = lu.empty() ? 1 : small::permutation_sign(swaps);
  for (Index i = 0; i < lu.rows; ++i) {
    plain *= lu(i, i);
    if (!std::isnormal(plain)) {
      return static_cast<T>(wide_determinant(lu, swaps).narrow() + 0.0);
    }
  }
  return static_cast<T>(plain);
}

// adj(A)^T = det(P) P L^-T adj(U)^T. Multiplying the inverse by the determinant is accurate however
// ill-conditioned A is (Stewart 1998), so only an inverse out of range needs the slow way.
template <class T>
void cofactors(Matrix<T> lu, Matrix<T> swaps, Matrix<T> out) {
  if (!invert_transposed_u(lu, out) && !std::isnan(largest_magnitude(lu))) {
    small::in_wide_numbers(small::triangular_cofactors<small::Wide<T>>, lu,
                           small::permutation_sign(swaps), out);
    Level3<T>::solve(lu.transposed(), {.lower = false, .unit_diagonal = true}, out);
  } else {
    Level3<T>::solve(lu.transposed(), {.lower = false, .unit_diagonal = true}, out);
    const Product value = wide_determinant(lu, swaps);
    const double plain = value.narrow();
    const bool in_range = std::isnormal(plain);
    small::for_each_element(out, [&](Index i, Index j) {
      out(i, j) =
          static_cast<T>(in_range ? plain * out(i, j) : (value * Product(out(i, j))).narrow());
    });
  }
  small::permute(swaps, true, out);
}

// det(L (D + X) U) = det(D + X), so the work is done at the diagonal D.
template <class T>
void cofactor_derivative(Matrix<T> a, std::span<const Matrix<T>> directions, Matrix<T> out) {
  for (const Matrix<T>& direction : directions) {
    bool is_zero = true;
    small::for_each_element(
        direction, [&](Index i, Index j) { is_zero = is_zero && magnitude(direction(i, j)) == 0; });
    if (is_zero) {
      return;
    }
  }
  const Index n = a.rows;
  const Ldu<T> ldu(a);
  const Triangle lower{.lower = true, .unit_diagonal = true};
  const Triangle upper{.lower = false, .unit_diagonal = true};
  std::vector<Room<T>> moved;
  for (const Matrix<T>& direction : directions) {
    const Matrix<T> x = moved.emplace_back(n, n);
    small::for_each_element(
        x, [&](Index i, Index j) { x(i, j) = direction(ldu.rows[i], ldu.columns[j]); });
    solve<T>(ldu.factors, lower, x);
    solve<T>(ldu.factors.transposed(), lower, x.transposed());
  }
  const Room<T> gradient(n, n);
  DiagonalExpansion<T>(ldu.diagonal, moved, gradient).run(ldu.sign);
  solve<T>(ldu.factors.transposed(), upper, gradient);
  solve<T>(ldu.factors, upper, gradient.transposed());
  small::for_each_element(
      out, [&](Index i, Index j) { out(ldu.rows[i], ldu.columns[j]) = gradient(i, j); });
}

template float determinant(Matrix<float>, Matrix<float>);
template double determinant(Matrix<double>, Matrix<double>);
template void cofactors(Matrix<float>, Matrix<float>, Matrix<float>);
template void cofactors(Matrix<double>, Matrix<double>, Matrix<double>);
template void cofactor_derivative(Matrix<small::Complex<double>>,
                                  std::span<const Matrix<small::Complex<double>>>,
                                  Matrix<small::Complex<double>>);
template void cofactor_derivative(Matrix<double>, std::span<const Matrix<double>>, Matrix<double>);

}  // namespace pullback::linalg::detail

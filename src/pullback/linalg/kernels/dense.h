// Matrices of complex doubles that own their elements. The kernels that rest on Schur forms work in
// these whatever the dtype, so that each is written once, for triangles without 2 by 2 blocks.
#pragma once

#include <complex>
#include <cstdint>
#include <span>
#include <vector>

#include "pullback/linalg/kernels/small.h"

namespace pullback::linalg::detail::dense {

using Complex = std::complex<double>;
// Column-major.
using View = Matrix<Complex>;

inline constexpr double double_epsilon = epsilon(DType::float64);

class Dense {
 public:
  Dense() = default;
  // Of zeros.
  Dense(Index rows, Index columns) : rows_(rows), columns_(columns), elements_(rows * columns) {}
  explicit Dense(View source);

  [[nodiscard]] Index rows() const { return rows_; }
  [[nodiscard]] Index columns() const { return columns_; }
  // Like a view, it does not pass its constness on to the elements.
  [[nodiscard]] Complex* data() const { return elements_.data(); }
  [[nodiscard]] std::span<Complex> elements() const { return elements_; }
  Complex& operator()(Index row, Index column) const { return elements_[row + column * rows_]; }
  operator View() const { return {data(), rows_, columns_, 1, rows_}; }

  [[nodiscard]] View block(Index row, Index column, Index height, Index width) const {
    return View(*this).block(row, column, height, width);
  }
  [[nodiscard]] View column(Index index) const { return block(0, index, rows_, 1); }

 private:
  Index rows_ = 0;
  Index columns_ = 0;
  mutable std::vector<Complex> elements_;
};

using Denses = std::vector<Dense>;

enum class Fault : std::uint8_t {
  none,
  not_finite,
  not_hermitian,
  no_convergence,
  singular_equation,
  singular_matrix,
  negative_eigenvalue,
  no_root,
  singular_weight,
  not_stabilisable,
  inaccurate,
};

// How a kernel ended. The first two faults say where they lie.
struct Status {
  Fault fault = Fault::none;
  Index input = 0;
  Index row = 0;
  Index column = 0;

  [[nodiscard]] bool failed() const { return fault != Fault::none; }
};

// Of the inputs from `first` on.
Status check_finite(const Denses& inputs, Index first = 0);
// To the tolerance of `eigh`, for numbers that came in `dtype`. If each row `has_own_unit`, a large
// one excuses nothing in the others of a complex matrix.
Status check_hermitian(const Denses& inputs, Index input, DType dtype, bool has_own_unit = false);

Dense identity(Index n);
Dense adjoint(View a);
Dense hermitian_part(View a);
void copy(View source, View target);

Dense operator+(Dense a, const Dense& b);
Dense operator-(Dense a, const Dense& b);
Dense operator*(Complex factor, Dense a);
// a b, a^H b and a b^H.
Dense product(View a, View b);
Dense adjoint_product(View a, View b);
Dense product_adjoint(View a, View b);
// |re| + |im| of each element, and the product of two matrices of such sizes.
Dense sizes_of(Dense a);
Dense product_of_sizes(const Dense& a, const Dense& b);
// c += factor a b.
void add_product(double factor, View a, View b, View c);

// y += factor x, for `count` contiguous elements. The arithmetic is spelled out, since that of
// `std::complex` looks for NaN and so is not vectorised.
inline void add_multiple(Complex factor, const Complex* x, Complex* y, Index count) {
  for (Index i = 0; i < count; ++i) {
    y[i] += Complex(factor.real() * x[i].real() - factor.imag() * x[i].imag(),
                    factor.real() * x[i].imag() + factor.imag() * x[i].real());
  }
}

// The largest magnitude of a real or imaginary part, and Frobenius's norm. NaN wins.
double largest_part(View a);
double norm(View a);

bool is_real(const Dense& a);
std::vector<double> real_parts(const Dense& a);
void set_real(const std::vector<double>& parts, const Dense& target);

// Whether `a`, whose elements are uncertain by `rounding` of themselves, has an inverse.
bool invert(const Dense& a, double rounding, Dense& inverse);

// Powers of two d, for which diag(d)^-1 a diag(d) has rows and columns of like norms.
std::vector<double> balancing_scales(View a);

// Calls LAPACK's `routine(work, length, status)` twice: to ask how much room it wants, and to run.
template <class T, class Routine>
bool run_with_room(const Routine& routine) {
  Index status = 0;
  T wanted = 0;
  routine(&wanted, Index{-1}, &status);
  std::vector<T> work(static_cast<Index>(std::real(wanted)) + 1);
  routine(work.data(), Index(work.size()), &status);
  return status == 0;
}

}  // namespace pullback::linalg::detail::dense

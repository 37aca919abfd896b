#include "pullback/linalg/kernels/dense.h"

#include <algorithm>

#include "pullback/core/blas.h"
#include "pullback/linalg/kernels/lapack.h"
#include "pullback/linalg/kernels/symmetry.h"

namespace pullback::linalg::detail::dense {
namespace {

namespace blas = pullback::detail::blas;

// c += factor op(a) op(b), where each letter is 'N', or 'C' for the adjoint.
void multiply(double factor, char a_letter, View a, char b_letter, View b, View c) {
  if (!c.empty() && !a.empty()) {
    blas::call<"gemm", Complex>(a_letter, b_letter, c.rows, c.columns,
                                a_letter == 'N' ? a.columns : a.rows, Complex(factor), a.data,
                                a.leading_dimension(), b.data, b.leading_dimension(), Complex(1),
                                c.data, c.leading_dimension());
  }
}

// In the order of memory.
template <class F>
void for_each_place(View a, const F& f) {
  small::for_each_element(a.transposed(), [&](Index column, Index row) { f(row, column); });
}

}  // namespace

Dense::Dense(View source) : Dense(source.rows, source.columns) { copy(source, *this); }

Status check_finite(const Denses& inputs, Index first) {
  for (Index input = first; input < std::ssize(inputs); ++input) {
    const Dense& a = inputs[input];
    for (Index i = 0; i < a.rows() * a.columns(); ++i) {
      if (!std::isfinite(a.data()[i].real()) || !std::isfinite(a.data()[i].imag())) {
        return {Fault::not_finite, input, i % a.rows(), i / a.rows()};
      }
    }
  }
  return {};
}

Status check_hermitian(const Denses& inputs, Index input, DType dtype, bool has_own_unit) {
  const Dense& a = inputs[input];
  const Index n = a.rows();
  if (n == 0) {
    return {};
  }
  std::vector<double> storage(n * n);
  const auto sizes = Matrix<double>::row_major(storage.data(), n, n);
  for_each_place(a, [&](Index i, Index j) { sizes(i, j) = std::abs(a(i, j)); });
  const double largest = largest_magnitude(sizes);
  const std::vector<double> roots = small::roots_of_row_scales(sizes, largest, dtype);
  const auto scale = [&](Index i, Index j) { return small::spectral_scale(sizes, largest, i, j); };
  const double tolerance =
      small::is_half_given(sizes, dtype, scale) ? 0 : asymmetry_tolerance(dtype);
  const bool is_complex = !is_real(a);
  const double rounding = hermitian_tolerance(dtype);
  for (Index i = 0; i < n; ++i) {
    for (Index j = i; j < n; ++j) {
      const double gap = std::abs(a(i, j) - std::conj(a(j, i)));
      const double unit =
          has_own_unit ? small::geometric_scale(sizes, i, j) + sizes(i, j) : largest;
      if (gap > tolerance * roots[i] * roots[j] || (is_complex && gap > rounding * unit)) {
        return {Fault::not_hermitian, input, i, j};
      }
    }
  }
  return {};
}

Dense identity(Index n) {
  Dense result(n, n);
  for (Index i = 0; i < n; ++i) {
    result(i, i) = 1;
  }
  return result;
}

Dense adjoint(View a) {
  Dense result(a.columns, a.rows);
  for_each_place(a, [&](Index i, Index j) { result(j, i) = std::conj(a(i, j)); });
  return result;
}

Dense hermitian_part(View a) {
  Dense result(a.rows, a.columns);
  for_each_place(
      a, [&](Index i, Index j) { result(i, j) = 0.5 * a(i, j) + 0.5 * std::conj(a(j, i)); });
  return result;
}

void copy(View source, View target) {
  for_each_place(target, [&](Index i, Index j) { target(i, j) = source(i, j); });
}

Dense operator+(Dense a, const Dense& b) {
  for_each_place(a, [&](Index i, Index j) { a(i, j) += b(i, j); });
  return a;
}

Dense operator-(Dense a, const Dense& b) {
  for_each_place(a, [&](Index i, Index j) { a(i, j) -= b(i, j); });
  return a;
}

Dense operator*(Complex factor, Dense a) {
  for (Complex& element : a.elements()) {
    element *= factor;
  }
  return a;
}

Dense product(View a, View b) {
  Dense c(a.rows, b.columns);
  multiply(1, 'N', a, 'N', b, c);
  return c;
}

Dense adjoint_product(View a, View b) {
  Dense c(a.columns, b.columns);
  multiply(1, 'C', a, 'N', b, c);
  return c;
}

Dense product_adjoint(View a, View b) {
  Dense c(a.rows, b.rows);
  multiply(1, 'N', a, 'C', b, c);
  return c;
}

Dense sizes_of(Dense a) {
  for (Complex& element : a.elements()) {
    element = std::abs(element.real()) + std::abs(element.imag());
  }
  return a;
}

Dense product_of_sizes(const Dense& a, const Dense& b) {
  Dense c(a.rows(), b.columns());
  if (!a.elements().empty() && !b.elements().empty()) {
    std::vector<double> left = real_parts(sizes_of(a));
    std::vector<double> right = real_parts(sizes_of(b));
    std::vector<double> total(c.elements().size());
    blas::call<"gemm", double>('N', 'N', c.rows(), c.columns(), a.columns(), 1.0, left.data(),
                               a.rows(), right.data(), b.rows(), 0.0, total.data(), c.rows());
    set_real(total, c);
  }
  return c;
}

void add_product(double factor, View a, View b, View c) { multiply(factor, 'N', a, 'N', b, c); }

double largest_part(View a) {
  double largest = 0;
  bool has_nan = false;
  for_each_place(a, [&](Index i, Index j) {
    largest = std::max({largest, std::abs(a(i, j).real()), std::abs(a(i, j).imag())});
    has_nan = has_nan || std::isunordered(a(i, j).real(), a(i, j).imag());
  });
  return has_nan ? small::nan : largest;
}

double norm(View a) {
  const double largest = largest_part(a);
  if (largest == 0 || !std::isfinite(largest)) {
    return largest;
  }
  double total = 0;
  for_each_place(a, [&](Index i, Index j) {
    const Complex z = a(i, j) / largest;
    total += z.real() * z.real() + z.imag() * z.imag();
  });
  return largest * std::sqrt(total);
}

bool is_real(const Dense& a) {
  return std::ranges::all_of(a.elements(), [](Complex z) { return z.imag() == 0; });
}

std::vector<double> real_parts(const Dense& a) {
  std::vector<double> parts(a.elements().size());
  std::ranges::transform(a.elements(), parts.begin(), [](Complex z) { return z.real(); });
  return parts;
}

void set_real(const std::vector<double>& parts, const Dense& target) {
  std::copy_n(parts.begin(), target.elements().size(), target.data());
}

bool invert(const Dense& a, double rounding, Dense& inverse) {
  const Index n = a.rows();
  inverse = identity(n);
  if (n == 0) {
    return true;
  }
  const Dense factors{View(a)};
  std::vector<Index> swaps(n);
  Index status = 0;
  blas::call<"gesv", Complex>(n, n, factors.data(), n, swaps.data(), inverse.data(), n, &status);
  // How much of itself rounding can change the determinant. Scaling rows or columns leaves it.
  double sensitivity = 0;
  for_each_place(a, [&](Index i, Index j) { sensitivity += std::abs(a(i, j) * inverse(j, i)); });
  return status == 0 && sensitivity * rounding < 1;
}

std::vector<double> balancing_scales(View a) {
  const Index n = a.rows;
  const Dense work(a);
  std::vector<double> scales(n);
  Index low = 0;
  Index high = 0;
  Index status = 0;
  blas::call<"gebal", Complex>('S', n, work.data(), n, &low, &high, scales.data(), &status);
  return scales;
}

}  // namespace pullback::linalg::detail::dense

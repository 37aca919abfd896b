#include "pullback/linalg/kernels/schur.h"

#include <algorithm>

#include "pullback/core/blas.h"

namespace pullback::linalg::detail::dense {
namespace {

namespace blas = pullback::detail::blas;

// Turns coordinates k and k + 1 so that (x, y), an eigenvector of their block of `t`, comes first.
void turn(Schur& form, Index k, Complex x, Complex y, Complex first, Complex second) {
  const double length = std::hypot(std::abs(x), std::abs(y));
  if (length == 0) {
    return;
  }
  x /= length;
  y /= length;
  const auto mix = [](Complex& p, Complex& q, Complex c, Complex s) {
    const Complex old = p;
    p = c * old + s * q;
    q = std::conj(c) * q - std::conj(s) * old;
  };
  const Dense& t = form.t;
  for (Index j = k; j < form.size(); ++j) {
    mix(t(k, j), t(k + 1, j), std::conj(x), std::conj(y));
  }
  for (Index i = 0; i <= k + 1; ++i) {
    mix(t(i, k), t(i, k + 1), x, y);
  }
  for (Index i = 0; i < form.size(); ++i) {
    mix(form.basis(i, k), form.basis(i, k + 1), x, y);
    mix(form.dual(i, k), form.dual(i, k + 1), x, y);
  }
  t(k, k) = first;
  t(k + 1, k) = 0;
  t(k + 1, k + 1) = second;
}

// Real arithmetic is faster, and leaves real eigenvalues exactly so. `imaginary` gets their parts.
bool factor_real(const Dense& t, const Dense& u, std::vector<double>& imaginary) {
  const Index n = t.rows();
  std::vector<double> a = real_parts(t);
  std::vector<double> vectors(n * n);
  std::vector<double> real(n);
  Index unused = 0;
  const bool ok = run_with_room<double>([&](double* room, Index length, Index* status) {
    blas::call<"gees", double>('V', 'N', &unused, n, a.data(), n, &unused, real.data(),
                               imaginary.data(), vectors.data(), n, room, length, &unused, status);
  });
  set_real(a, t);
  set_real(vectors, u);
  return ok;
}

bool factor_complex(const Dense& t, const Dense& u) {
  const Index n = t.rows();
  std::vector<Complex> values(n);
  std::vector<double> reals(n);
  Index unused = 0;
  return run_with_room<Complex>([&](Complex* room, Index length, Index* status) {
    blas::call<"gees", Complex>('V', 'N', &unused, n, t.data(), n, &unused, values.data(), u.data(),
                                n, room, length, reals.data(), &unused, status);
  });
}

Complex pivot_of(Equation equation, Complex a, Complex b) {
  return equation == Equation::continuous ? a + b : 1.0 - a * b;
}

constexpr Index leaf_extent = 24;

// A column of X at a time, by back substitution.
void solve_leaf(Equation equation, View a, View b, View c) {
  const bool is_discrete = equation == Equation::discrete;
  for (Index j = 0; j < c.columns; ++j) {
    Complex earlier[leaf_extent] = {};  // Column j of X B, but for its own term.
    for (Index k = 0; k < j; ++k) {
      add_multiple(b(k, j), &c(0, k), earlier, c.rows);
    }
    for (Index i = c.rows - 1; i >= 0; --i) {
      const Complex pivot = pivot_of(equation, a(i, i), b(j, j));
      const Complex known = is_discrete ? c(i, j) + a(i, i) * earlier[i] : c(i, j) - earlier[i];
      const Complex x = pivot == 0.0 ? 0.0 : known / pivot;
      c(i, j) = x;
      add_multiple(is_discrete ? earlier[i] + b(j, j) * x : -x, &a(0, i), &c(0, j), i);
    }
  }
}

Dense solve_once(Equation equation, const Schur& a, const Schur& b, const Dense& c) {
  const Dense x = product(adjoint_product(a.dual, c), b.basis);
  solve_triangular(equation, a.t, b.t, x);
  return product_adjoint(product(a.basis, x), b.dual);
}

struct Misfit {
  Dense residual;
  // The sum of the sizes of the terms of each equation.
  Dense terms;
};

// Equations that hold are left out of a step, or their rounding would swamp the smaller ones again.
// So each step reaches elements that are some 1e-15 times smaller.
template <class FindMisfit>
Dense refined(Equation equation, const Schur& a, const Schur& b, Dense x, const FindMisfit& find) {
  constexpr int most_steps = 3;
  const double tolerance = double_epsilon * double(256 + x.rows() + x.columns());
  for (int count = 0; count < most_steps; ++count) {
    const Misfit misfit = find(x);
    const Dense excess = sizes_of(misfit.residual) - tolerance * misfit.terms;
    small::for_each_element(View(excess), [&](Index i, Index j) {
      misfit.residual(i, j) = excess(i, j).real() > 0 ? misfit.residual(i, j) : 0.0;
    });
    if (const double size = largest_part(misfit.residual); size == 0 || !std::isfinite(size)) {
      break;
    }
    x = std::move(x) + solve_once(equation, a, b, misfit.residual);
  }
  return x;
}

}  // namespace

bool Schur::factor(const Dense& a) {
  const Index n = a.rows();
  const std::vector<double> scales = balancing_scales(a);
  t = basis = dual = Dense(n, n);
  small::for_each_element(View(t),
                          [&](Index j, Index i) { t(i, j) = a(i, j) * (scales[j] / scales[i]); });
  std::vector<double> imaginary(n);
  if (!(is_real(t) ? factor_real(t, basis, imaginary) : factor_complex(t, basis))) {
    return false;
  }
  small::for_each_element(View(t), [&](Index j, Index i) {
    dual(i, j) = basis(i, j) / scales[i];
    basis(i, j) *= scales[i];
  });
  // A pair comes as a block with equal diagonal elements.
  for (Index k = 0; k + 1 < n; ++k) {
    if (t(k + 1, k) != 0.0) {
      const Complex value(t(k, k).real(), imaginary[k]);
      turn(*this, k, Complex(0, value.imag()), t(k + 1, k), value, std::conj(value));
    }
  }
  return true;
}

Schur Schur::adjoint() const {
  const Index n = size();
  Schur result{Dense(n, n), Dense(n, n), Dense(n, n)};
  small::for_each_element(View(t), [&](Index j, Index i) {
    result.t(i, j) = std::conj(t(n - 1 - j, n - 1 - i));
    result.basis(i, j) = dual(i, n - 1 - j);
    result.dual(i, j) = basis(i, n - 1 - j);
  });
  return result;
}

double Schur::noise(double rounding) const {
  const Index zeros = std::ranges::count(basis.elements(), 0.0);
  return zeros == size() * (size() - 1) ? 0 : 4 * rounding * norm(t);
}

void Schur::exchange(Index k) {
  turn(*this, k, t(k, k + 1), t(k + 1, k + 1) - t(k, k), t(k + 1, k + 1), t(k, k));
}

Dense Schur::to_triangular(const Dense& x) const {
  return product(adjoint_product(dual, x), basis);
}

Dense Schur::from_triangular(const Dense& x) const {
  return product_adjoint(product(basis, x), dual);
}

// Halving the longer side leaves nearly all the work to matrix products.
void solve_triangular(Equation equation, View a, View b, View c) {
  const Index m = c.rows;
  const Index n = c.columns;
  if (std::max(m, n) <= leaf_extent) {
    solve_leaf(equation, a, b, c);
    return;
  }
  const bool is_discrete = equation == Equation::discrete;
  const Index first = std::max(m, n) / 2;
  const Index rest = std::max(m, n) - first;
  if (m >= n) {
    const View x = c.some_rows(first, rest);
    solve_triangular(equation, a.block(first, first, rest, rest), b, x);
    add_product(is_discrete ? 1 : -1, a.block(0, first, first, rest),
                is_discrete ? View(product(x, b)) : x, c.some_rows(0, first));
    solve_triangular(equation, a.block(0, 0, first, first), b, c.some_rows(0, first));
  } else {
    const View x = c.some_columns(0, first);
    solve_triangular(equation, a, b.block(0, 0, first, first), x);
    add_product(is_discrete ? 1 : -1, is_discrete ? View(product(a, x)) : x,
                b.block(0, first, first, rest), c.some_columns(first, rest));
    solve_triangular(equation, a, b.block(first, first, rest, rest), c.some_columns(first, rest));
  }
}

Dense solve(Equation equation, Factored a, Factored b, const Dense& c) {
  const auto misfit = [&](const Dense& x) -> Misfit {
    const Dense left = product_of_sizes(a.matrix, x);
    if (equation == Equation::discrete) {
      return {c - x + product(product(a.matrix, x), b.matrix),
              sizes_of(x) + product_of_sizes(left, b.matrix)};
    }
    return {c - product(a.matrix, x) - product(x, b.matrix), left + product_of_sizes(x, b.matrix)};
  };
  return refined(equation, a.form, b.form, solve_once(equation, a.form, b.form, c), misfit);
}

Dense refined_root(Dense x, const Schur& form, const Dense& a) {
  return refined(Equation::continuous, form, form, std::move(x), [&](const Dense& root) {
    return Misfit{a - product(root, root), product_of_sizes(root, root)};
  });
}

double amplification(Equation equation, View a, View b) {
  const Dense x(a.rows, b.rows);
  // Fixed elements with no pattern, from a linear congruential sequence.
  std::uint32_t state = 1;
  for (Complex& element : x.elements()) {
    state = state * 1664525U + 1013904223U;
    element = {(state >> 31) == 0 ? 1.0 : -1.0, double((state >> 15) & 0xFFFFU) / 32768 - 1};
  }
  solve_triangular(equation, a, b, x);
  return largest_part(x);
}

bool is_singular(Equation equation, const Schur& a, const Schur& b, double rounding) {
  const bool is_discrete = equation == Equation::discrete;
  const double a_noise = a.noise(rounding);
  const double b_noise = b.noise(rounding);
  std::vector<double> b_sizes(b.size());
  for (Index j = 0; j < b.size(); ++j) {
    b_sizes[j] = std::abs(b.t(j, j));
  }
  for (Index i = 0; i < a.size(); ++i) {
    const double size = std::abs(a.t(i, i));
    for (Index j = 0; j < b.size(); ++j) {
      const double doubt = is_discrete ? a_noise * b_sizes[j] + b_noise * size + 2 * rounding
                                       : a_noise + b_noise + rounding * (size + b_sizes[j]);
      const Complex pivot = pivot_of(equation, a.t(i, i), b.t(j, j));
      if (std::max(std::abs(pivot.real()), std::abs(pivot.imag())) <= doubt) {
        return true;
      }
    }
  }
  // Rounding splits a defective eigenvalue widely, so that no one pivot need be small.
  const double doubt =
      is_discrete ? a_noise * largest_part(b.t) + b_noise * largest_part(a.t) : a_noise + b_noise;
  return doubt > 0 && !(doubt * amplification(equation, a.t, b.t) < 1);
}

}  // namespace pullback::linalg::detail::dense

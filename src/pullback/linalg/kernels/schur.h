// Schur forms, and the linear matrix equations that they make triangular.
#pragma once

#include "pullback/linalg/kernels/dense.h"

namespace pullback::linalg::detail::dense {

// A = basis t dual^H, where `t` is upper triangular and dual^H is the inverse of `basis`. Both are
// a unitary matrix whose rows are scaled by powers of two, so the units of A's states do not count.
struct Schur {
  Dense t;
  Dense basis;
  Dense dual;

  // `a` must be finite and not empty. Returns false if LAPACK does not converge.
  bool factor(const Dense& a);

  [[nodiscard]] Index size() const { return t.rows(); }
  // That of A^H, whose eigenvalues come in the opposite order.
  [[nodiscard]] Schur adjoint() const;
  // How far `t` is uncertain if A was rounded to `rounding`. It is 0 for a permuted triangle.
  [[nodiscard]] double noise(double rounding) const;
  // Exchanges eigenvalues k and k + 1.
  void exchange(Index k);

  // From A's coordinates to those of `t`, and back.
  [[nodiscard]] Dense to_triangular(const Dense& x) const;
  [[nodiscard]] Dense from_triangular(const Dense& x) const;
};

enum class Equation : std::uint8_t {
  continuous,  // A X + X B = C.
  discrete,    // X - A X B = C.
};

// Turns `c` into X, for upper triangular `a` and `b`. An element whose pivot is zero becomes 0.
void solve_triangular(Equation equation, View a, View b, View c);

// A matrix and its Schur form.
struct Factored {
  const Dense& matrix;
  const Schur& form;
};

// These two refine X until each equation holds to about the rounding of its own terms. Balancing
// cannot find the units of states that are barely coupled, so small elements of X need that.
Dense solve(Equation equation, Factored a, Factored b, const Dense& c);
// For X X = A. The form is that of X, which is not singular.
Dense refined_root(Dense x, const Schur& form, const Dense& a);

// An estimate, from below, of the largest element of X for a C whose elements have size 1.
double amplification(Equation equation, View a, View b);
// Whether rounding A and B could make the equation singular.
bool is_singular(Equation equation, const Schur& a, const Schur& b, double rounding);

}  // namespace pullback::linalg::detail::dense

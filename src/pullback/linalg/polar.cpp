#include "pullback/linalg/spectral.h"
#include "pullback/linalg/spectrum.h"

namespace pullback::linalg {
namespace detail {
namespace {

// The E with (U S U^T) E + E (V S V^T) = r. It divides by sums of singular values, never by gaps.
Array solve_sylvester(const Spectrum& spectrum, const Array& r) {
  const Array& s = spectrum.values;
  const Array& u = spectrum.sides[0];
  const Array& v = spectrum.sides[1];
  const Array rv = chain_matmul(r, v);
  const Array core = chain_matmul(transpose(u), rv);
  const Array inside = chain_matmul(u, chain(core, 1.0 / (s + transpose(s))));
  const Size& k = s.shape(-1);
  const auto inverse_if_longer = [&](const Array& side) {
    return reciprocal_where(Array(side.shape(-2)) > k, s);
  };
  Array left = inside;
  if (u.shape(-2) != k) {
    left = left + chain(rv - chain_matmul(u, core), inverse_if_longer(u));
  }
  Array solution = chain_matmul(left, transpose(v));
  if (v.shape(-2) != k) {
    const Array outside = chain_matmul(transpose(u), r) - chain_matmul(core, transpose(v));
    solution = solution + chain_matmul(chain(u, inverse_if_longer(v)), outside);
  }
  return solution;
}

// The orthonormal factor solves X A^T X = A, whose Jacobian in X is that Sylvester operator.
// Operands: the spectrum, the factor, and A.
Arrays polar_term(int order, const Array& change, const Arrays& operands) {
  const Array a = operands[4] + change;
  return {iteration_term(order, operands[3], [&](const Array& x) {
    const Array residual = a - chain_matmul(x, chain_matmul(transpose(a), x));
    return solve_sylvester(Spectrum::of_operands(operands, 2), residual);
  })};
}

PolarResult right_polar(const Array& a) {
  const Spectrum spectrum = singular_spectrum("polar", a);
  const Array frozen = matmul(spectrum.sides[0], transpose(spectrum.sides[1]));
  Arrays operands = spectrum.operands();
  operands.insert(operands.end(), {frozen, stop_gradient(a)});
  const auto complaint = [](const Failure& failure) {
    return text("polar: ", failure.subject, " does not have full rank, so its factors have no ",
                "derivative.");
  };
  const Array u =
      guard_derivatives(with_series({frozen}, a, operands, polar_term)[0],
                        {any(negligible_values(spectrum.values), Axes{-1}, true), complaint});
  return {u, symmetric_part(matmul(transpose(u), a))};
}

}  // namespace
}  // namespace detail

PolarResult polar(const Array& a, PolarSide side) {
  const Array matrices = detail::as_matrices("polar", a);
  if (side == PolarSide::right) {
    return detail::right_polar(matrices);
  }
  const PolarResult of_transpose = detail::right_polar(matrix_transpose(matrices));
  return {matrix_transpose(of_transpose.u), of_transpose.p};
}

}  // namespace pullback::linalg

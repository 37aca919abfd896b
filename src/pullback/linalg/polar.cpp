#include "pullback/linalg/inner_products.h"
#include "pullback/linalg/spectral.h"
#include "pullback/linalg/spectrum.h"
#include "pullback/ops/complex/linear.h"

namespace pullback::linalg {
namespace detail {
namespace {

// The E with (U S U^H) E + E (V S V^H) = r. It divides by sums of singular values, never by gaps.
Array solve_sylvester(const Spectrum& spectrum, const Array& r) {
  const Array& s = spectrum.values;
  const Array& u = spectrum.sides[0];
  const Array& v = spectrum.sides[1];
  const Array rv = chain_matmul(r, v);
  const Array core = chain_matmul(adjoint(u), rv);
  const Array inside = chain_matmul(u, chain(core, 1.0 / (s + transpose(s))));
  const Size& k = s.shape(-1);
  const auto inverse_if_longer = [&](const Array& side) {
    return reciprocal_where(Array(side.shape(-2)) > k, s);
  };
  Array left = inside;
  if (u.shape(-2) != k) {
    left = left + chain(rv - chain_matmul(u, core), inverse_if_longer(u));
  }
  Array solution = chain_matmul(left, adjoint(v));
  if (v.shape(-2) != k) {
    const Array outside = chain_matmul(adjoint(u), r) - chain_matmul(core, adjoint(v));
    solution = solution + chain_matmul(chain(u, inverse_if_longer(v)), outside);
  }
  return solution;
}

// The orthonormal factor solves X A^H X = A, whose Jacobian in X is that Sylvester operator.
// Operands: the spectrum, the factor, and A.
Arrays polar_term(int order, const Array& change, const Arrays& operands) {
  const Array a = operands[4] + change;
  return {iteration_term(order, operands[3], [&](const Array& x) {
    const Array residual = a - chain_matmul(x, chain_matmul(adjoint(a), x));
    return solve_sylvester(Spectrum::of_operands(operands, 2), residual);
  })};
}

PolarResult right_polar(const Array& a) {
  const Spectrum spectrum = singular_spectrum("polar", a);
  const Array frozen = matmul(spectrum.sides[0], adjoint(spectrum.sides[1]));
  Arrays operands = spectrum.operands();
  operands.insert(operands.end(), {frozen, stop_gradient(a)});
  const auto complaint = [](const Failure& failure) {
    return text("polar: ", failure.subject, " does not have full rank, so its factors have no ",
                "derivative.");
  };
  const Hazard hazard{any(negligible_values(spectrum.values), Axes{-1}, true), complaint};
  const Array u = by_parts(with_series({frozen}, a, operands, polar_term)[0],
                           [&](const Array& part) { return guard_derivatives(part, hazard); });
  return {u, hermitian_part(matmul(adjoint(u), a))};
}

}  // namespace
}  // namespace detail

PolarResult polar(const Array& a, PolarSide side) {
  const Array matrices = detail::as_matrices("polar", a);
  if (side == PolarSide::right) {
    return detail::right_polar(matrices);
  }
  const PolarResult of_adjoint = detail::right_polar(detail::adjoint(matrices));
  return {detail::adjoint(of_adjoint.u), of_adjoint.p};
}

}  // namespace pullback::linalg

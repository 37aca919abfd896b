#include "pullback/sparse/solve.h"

#include "pullback/linalg/failure.h"
#include "pullback/linalg/kernels/symmetry.h"
#include "pullback/linalg/real_blocks.h"
#include "pullback/ops/complex/linear.h"
#include "pullback/ops/elementwise/arithmetic.h"
#include "pullback/ops/elementwise/math.h"
#include "pullback/ops/indexing/take.h"
#include "pullback/ops/reduce/reduce.h"
#include "pullback/ops/shape/shape.h"
#include "pullback/ops/shape/size.h"
#include "pullback/sparse/factor_ops.h"
#include "pullback/transforms/derivatives.h"

namespace pullback::sparse {
namespace {

using detail::Factored;
using detail::Factoring;

void require_square(std::string_view caller, const Matrix& a) {
  if (a.shape()[0] != a.shape()[1]) {
    throw ShapeError(caller, ": `a` must be square, but has shape ", a.shape(), ".");
  }
}

// Each of the user's unknowns takes `parts` columns.
Factored checked_factors(std::string_view caller, const Matrix& a, Factoring factoring,
                         int parts = 1) {
  const detail::Factorisation result = detail::factor(a, factoring);
  const auto refuse = [&](detail::Fault fault, std::string_view message) {
    pullback::detail::require(result.fault != +fault, ErrorKind::linalg,
                              text(caller, ": the matrix ", message),
                              {parts == 1 ? result.culprit : floor_divide(result.culprit, parts)});
  };
  refuse(detail::not_finite, "has NaN or an infinity in column {}.");
  if (factoring == Factoring::lu) {
    refuse(detail::unmatched,
           "is singular whatever its values: its pattern leaves no equation for unknown {}.");
  } else {
    refuse(detail::indefinite,
           "is not positive definite: the pivot of unknown {} is not positive.");
  }
  refuse(detail::singular,
         "is singular to working precision: it does not determine unknown {}. Look for a missing "
         "boundary condition, or for equations that repeat each other.");
  return result.factored;
}

void require_symmetric(const char* caller, const Matrix& a, const Matrix& transposed) {
  const PatternPtr& pattern = a.pattern();
  const Matrix fixed(pattern, stop_gradient(a.values()));
  const Array roots = sqrt(abs(fixed.diagonal()));
  const Array scales = pullback::detail::take_checked(roots, pattern->row_array(), 0) *
                       pullback::detail::take_checked(roots, pattern->column_array(), 0);
  const Array gaps = abs(fixed.values() - stop_gradient(transposed.values()));
  const double tolerance = linalg::detail::asymmetry_tolerance(gaps.dtype());
  linalg::detail::raise_if_any(gaps > tolerance * scales, [caller, pattern](const auto& failure) {
    const std::int64_t row = pattern->rows()[failure.position];
    const std::int64_t column = pattern->columns[failure.position];
    return text(caller, ": ", failure.subject, " is not symmetric: its elements (", row, ", ",
                column, ") and (", column, ", ", row, ") differ. Pass both triangles.");
  });
}

// The kernel gives NaN for a solution that it cannot make satisfy its equations.
void require_solved(std::string_view caller, const Array& sides, const Array& x) {
  pullback::detail::require(
      ~any(any(isnan(x), Axes{-1}) & all(isfinite(sides), Axes{-1})), ErrorKind::linalg,
      text(caller, ": no solution was found that satisfies the equations to working precision. ",
           "The matrix is nearly singular, or its entries span too many orders of magnitude: ",
           "choose units that bring the unknowns and the equations to like sizes."));
}

Array right_sides(std::string_view caller, const Array& b, const Size& size) {
  const auto complaint = [&] {
    return text(caller, ": `b` must be a vector or a matrix of ", size, " rows, but has shape ",
                b.shape());
  };
  if (b.rank() != 1 && b.rank() != 2) {
    throw ShapeError(complaint(), ".");
  }
  return conform(b, 0, size, complaint);
}

Array solve_columns(std::string_view caller, const Factored& a, const Array& b) {
  if (b.is_complex()) {
    return pullback::detail::by_parts(
        b, [&](const Array& part) { return solve_columns(caller, a, part); });
  }
  const Array sides =
      moveaxis(astype(right_sides(caller, b, a.pattern->height), a.values.dtype()), 0, -1);
  const DType dtype = is_floating(b.dtype()) ? result_type({a.values, b}) : a.values.dtype();
  const Array x = detail::solve_with(a, sides);
  if (a.factoring == Factoring::lu) {
    require_solved(caller, sides, x);
  }
  return astype(moveaxis(x, -1, 0), dtype);
}

// Each x + iy as the block [x -y; y x].
Matrix real_blocks(const Pattern& pattern, const Array& values) {
  const Pattern::Numbers own_rows = pattern.rows();
  Pattern::Numbers rows;
  Pattern::Numbers columns;
  for (std::int64_t entry = 0; entry < pattern.size(); ++entry) {
    for (int corner = 0; corner < 4; ++corner) {
      rows.push_back(2 * own_rows[entry] + corner / 2);
      columns.push_back(2 * pattern.columns[entry] + corner % 2);
    }
  }
  const Array re = real(values);
  const Array im = imag(values);
  return detail::merged_matrix(Pattern::of(2 * pattern.height, 2 * pattern.width, rows, columns),
                               ravel(stack({re, -im, im, re}, -1)));
}

// Elimination prefers pivots on the diagonal, where the block of an imaginary element has zeros. So
// each equation is turned by the phase that makes its diagonal element real.
Array solve_complex(std::string_view caller, const Matrix& a, const Array& b) {
  const Pattern& pattern = *a.pattern();
  const Array sides = right_sides(caller, b, pattern.height);
  const Array diagonal = stop_gradient(a.diagonal());
  const Array moduli = abs(diagonal);
  const Array phases = where((moduli > 0) & isfinite(moduli), conj(diagonal) / moduli, 1.0);
  const Matrix blocks = real_blocks(
      pattern, a.values() * pullback::detail::take_checked(phases, pattern.row_array(), 0));
  const Factored factors = checked_factors(caller, blocks, Factoring::lu, 2);
  const Array x = linalg::detail::solve_in_blocks(
      expand_dims(phases, 1) * (b.rank() == 1 ? expand_dims(sides, 1) : sides), 2 * pattern.height,
      [&](const Array& parts) { return solve_columns(caller, factors, parts); });
  return b.rank() == 1 ? squeeze(x, {1}) : x;
}

Factored factored(const Cholesky& factors) {
  const Matrix& a = factors.matrix();
  return {a.pattern(), Factoring::cholesky, a.values(), factors.token()};
}

}  // namespace

Array solve(const Matrix& a, const Array& b) {
  require_square("sparse.solve", a);
  const Matrix wide(a.pattern(), linalg::detail::as_coefficients(a.values(), b));
  if (wide.values().is_complex()) {
    return solve_complex("sparse.solve", wide, b);
  }
  return solve_columns("sparse.solve", checked_factors("sparse.solve", wide, Factoring::lu), b);
}

Cholesky cholesky(const Matrix& a) { return detail::cholesky_for("sparse.cholesky", a); }

Cholesky detail::cholesky_for(const char* caller, const Matrix& a) {
  require_square(caller, a);
  if (a.values().is_complex()) {
    throw TypeError(caller, ": the matrix must be real, but is ", a.values().dtype(),
                    ". `sparse.solve` takes a complex one.");
  }
  const Matrix whole = detail::merged_matrix(a.pattern()->symmetrised(), a.values());
  const Matrix transposed(whole.pattern(), whole.transposed().values());
  require_symmetric(caller, whole, transposed);
  const Matrix mean = 0.5 * whole + 0.5 * transposed;
  return {mean, checked_factors(caller, mean, Factoring::cholesky).token};
}

Array Cholesky::solve(const Array& b) const {
  return solve_columns("sparse.cholesky", factored(*this), b);
}

Array Cholesky::logdet() const { return detail::logdet_of(factored(*this)); }

Array Cholesky::inverse_diagonal() const {
  return Matrix(matrix_.pattern(), detail::selected_inverse_of(factored(*this))).diagonal();
}

}  // namespace pullback::sparse

#include "pullback/linalg/banded.h"

#include "pullback/linalg/band_ops.h"
#include "pullback/linalg/failure.h"
#include "pullback/linalg/kernels/symmetry.h"
#include "pullback/linalg/real_blocks.h"
#include "pullback/ops/shape/join.h"
#include "pullback/ops/shape/repeat.h"

namespace pullback::linalg {
namespace detail {
namespace {

using Kind = BandLayout::Kind;

BandSystem system_of(BandLayout layout, const Array& stored) {
  return {layout, real_dtype(stored.dtype()), in_double(stored), {}};
}

// Calls `solve` with the system and `b` broadcast to one batch shape. The matrix has `n` rows.
Array solve_system(const char* caller, const BandSystem& system, const Size& n, const Array& b,
                   FunctionRef<Array(const BandSystem&, const Array&)> solve) {
  const auto complaint = [&] {
    return text(caller, ": `b` must have a row for each of the matrix's ", n, ", but has shape ",
                b.shape());
  };
  if (b.rank() == 0) {
    throw ShapeError(complaint(), ".");
  }
  // The first gives only the rows and the dtype.
  Arrays arrays{zeros(with_matrix_shape(system.matrix, n, 1), system.matrix.dtype()),
                system.matrix};
  arrays.insert(arrays.end(), system.factors.begin(), system.factors.end());
  const Array x = solve_broadcast(
      caller, arrays, conform(b, std::max(0, b.rank() - 2), n, complaint),
      [&](const Arrays& own, const Array& right) {
        return solve({system.layout, system.precision, own[1], {own.begin() + 2, own.end()}},
                     right);
      });
  return astype(x, x.is_complex() ? complex_dtype(system.precision) : system.precision);
}

// Raises `cause` of the subject, unless every column is found.
Array solve_or_raise(const char* caller, const BandSystem& system, const Size& n, const Array& b,
                     const char* cause) {
  return solve_system(caller, system, n, b, [&](const BandSystem& own, const Array& right) {
    const Arrays results = band_solve(own, right);
    raise_if_any(real(from_row(results[1])) != 0, [caller, cause](const Failure& failure) {
      return text(caller, ": ", failure.subject, cause);
    });
    return results[0];
  });
}

BandLayout triangle(bool lower) { return {lower ? Kind::lower : Kind::upper}; }

Array as_triangle(const char* caller, const Array& stored, const char* name) {
  require_matrices(caller, stored, name);
  const Array checked = conform(stored, -2, max_size(stored.shape(-2), 1), [&] {
    return text(caller, ": `", name, "` must have a row for the main diagonal, but has shape ",
                stored.shape());
  });
  return astype(checked, working_dtype({stored}));
}

Array main_diagonal(const Array& stored, bool lower) {
  return from_row(slice(stored, -2, lower ? Size(0) : stored.shape(-2) - 1, 1));
}

// `precision` is that of the user's matrix.
Array checked_factor(const char* caller, const Array& stored, bool lower, DType precision) {
  if (stored.is_complex()) {
    const Array diagonal = main_diagonal(stop_gradient(stored), lower);
    raise_if_any(abs(imag(diagonal)) > hermitian_tolerance(precision) * abs(real(diagonal)),
                 [caller](const Failure& failure) {
                   return text(caller, ": ", failure.subject, " must be Hermitian, but element ",
                               failure.position, " (counting from 0) of its diagonal is not real. ",
                               "`solve_banded` takes a matrix with gain or loss.");
                 });
  }
  const Array factor = band_cholesky(triangle(lower), stored);
  raise_if_any(isnan(real(main_diagonal(factor, lower))), [caller](const Failure& failure) {
    return text(caller, ": ", failure.subject, " is not finite and positive definite: pivot ",
                failure.position, " (counting from 0) is not a positive number. The diagonal is ",
                "the last row of `ab`, or the first if `lower`.");
  });
  return factor;
}

Array solve_with_factor(const char* caller, const BandSystem& factor, const Array& b) {
  raise_if_any(
      real(from_row(band_product_is_singular(factor))) != 0, [caller](const Failure& failure) {
        return text(caller, ": ", failure.subject, " is singular to working precision, although ",
                    "it has a Cholesky factor. Add jitter to its diagonal.");
      });
  const auto solve = [](const BandSystem& own, const Array& right) {
    BandSystem conjugated = own;
    conjugated.matrix = conj(own.matrix);
    return own.layout.kind == Kind::lower
               ? band_solve(conjugated, band_solve(own, right)[0], true)[0]
               : band_solve(own, band_solve(conjugated, right, true)[0])[0];
  };
  return solve_system(caller, factor, factor.matrix.shape(-1), b, solve);
}

}  // namespace
}  // namespace detail

Array solve_banded(Bandwidths widths, const Array& ab, const Array& b) {
  const auto [below, above] = widths;
  if (std::min(below, above) < 0 || std::max(below, above) > INT32_MAX) {
    throw ValueError("solve_banded: the numbers of diagonals must be from 0 to 2^31 - 1, but are (",
                     below, ", ", above, ").");
  }
  detail::require_matrices("solve_banded", ab, "ab");
  const Array stored = conform(detail::as_coefficients(ab, b), -2, below + above + 1, [&] {
    return text("solve_banded: `ab` must have a row for each of the ", widths.below, " + 1 + ",
                widths.above, " diagonals, but has shape ", ab.shape());
  });
  detail::BandSystem system = detail::system_of({detail::Kind::general, above}, stored);
  const Arrays factors = detail::band_lu(system);
  system.factors = {factors[0], factors[1]};
  const auto complaint = [](const detail::Failure& failure) {
    return text(
        "solve_banded: ", failure.subject, " is singular",
        failure.evidence(0, failure.position) > 0
            ? text(": pivot ", failure.position, " (counting from 0) is zero.")
            : " to working precision: rounding alone can change a solution by its own size.");
  };
  const Array faults = real(factors[2]);
  detail::raise_if_any(detail::from_row(faults) != 0, complaint, faults);
  return detail::solve_or_raise(
      "solve_banded", system, stored.shape(-1), b,
      " gives no solution that satisfies the equations to working precision. Choose units that "
      "bring the unknowns and the equations to like sizes.");
}

Array cholesky_banded(const Array& ab, bool lower) {
  const Array stored = detail::as_triangle("cholesky_banded", ab, "ab");
  const Size& bands = stored.shape(-2);
  const Size& n = stored.shape(-1);
  const Array row = expand_dims(arange(bands) - (lower ? Size(0) : bands - 1), -1) + arange(n);
  const Array factor =
      detail::checked_factor("cholesky_banded", stored, lower, real_dtype(stored.dtype()));
  return where((row >= 0) & (row < n), factor, stored);
}

Array cho_solve_banded(const Array& factor, bool lower, const Array& b) {
  const Array stored =
      detail::as_triangle("cho_solve_banded", detail::as_coefficients(factor, b), "cb");
  detail::raise_if_any(
      detail::main_diagonal(stored, lower) == 0, [](const detail::Failure& failure) {
        return text("cho_solve_banded: ", failure.subject, " is singular: pivot ", failure.position,
                    " (counting from 0) on its diagonal is zero.");
      });
  return detail::solve_with_factor("cho_solve_banded",
                                   detail::system_of(detail::triangle(lower), stored), b);
}

Array solveh_banded(const Array& ab, const Array& b, bool lower) {
  detail::BandSystem system =
      detail::system_of(detail::triangle(lower),
                        detail::as_triangle("solveh_banded", detail::as_coefficients(ab, b), "ab"));
  system.matrix = detail::checked_factor("solveh_banded", system.matrix, lower, system.precision);
  return detail::solve_with_factor("solveh_banded", system, b);
}

Array solve_toeplitz(const Array& c, const Array& r, const Array& b) {
  const Array column = atleast_1d(c);
  const Size& n = column.shape(-1);
  const Array row = conform(atleast_1d(r), -1, n, [&] {
    return text("solve_toeplitz: `c` and `r` must have one length, but the shapes are ", c.shape(),
                " and ", r.shape());
  });
  const Shape shape = detail::broadcast_shapes("solve_toeplitz", {column.shape(), row.shape()});
  // r[0], which is unused, and then the diagonals from the highest.
  const Array diagonals = concat(
      {detail::broadcast_as("solve_toeplitz", roll(flip(row, Axes{-1}), {1}, Axes{-1}), shape),
       detail::broadcast_as("solve_toeplitz", column, shape)},
      -1);
  const Array stored = detail::as_coefficients(expand_dims(diagonals, -1), b);
  return detail::solve_or_raise(
      "solve_toeplitz", detail::system_of({detail::Kind::toeplitz}, stored), n, b,
      " or one of its leading blocks is singular, or too nearly so for Levinson's recursion. "
      "`solve(toeplitz(c, r), b)` needs only the whole matrix to be nonsingular.");
}

}  // namespace pullback::linalg

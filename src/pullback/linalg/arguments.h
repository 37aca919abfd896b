// Checking and aligning arguments, and the small pieces that the rules share.
#pragma once

#include <string_view>

#include "pullback/core/function_ref.h"
#include "pullback/linalg/kernels/small.h"
#include "pullback/ops/elementwise/arithmetic.h"
#include "pullback/ops/families.h"
#include "pullback/ops/products/matmul.h"
#include "pullback/ops/reduce/reduce.h"
#include "pullback/ops/shape/create.h"
#include "pullback/ops/shape/shape.h"
#include "pullback/ops/shape/size.h"
#include "pullback/transforms/derivatives.h"

namespace pullback::linalg::detail {

using namespace pullback::detail;

// The dtype in which to work on `arrays`: float64 for integers and bools.
DType working_dtype(const Arrays& arrays);

// These raise ShapeError, naming `caller`, unless `a` is a batch of such matrices.
void require_matrices(std::string_view caller, const Array& a, std::string_view name = "a");
Array require_square(std::string_view caller, const Array& a, std::string_view name = "a");
// The same, and they return `a` as floats.
Array as_matrices(std::string_view caller, const Array& a);
Array as_square(std::string_view caller, const Array& a, std::string_view name = "a");

// The shape of `x`, with its last two sizes dropped or replaced.
Shape batch_shape(const Array& x);
Shape with_matrix_shape(const Array& x, const Size& rows, const Size& columns);

// Calls `solve(factors, b)` on matrices with one batch shape. The factors share theirs already, and
// the first has the rows of the system. A `b` of rank 1 is a vector, as in NumPy. Leading axes that
// only `b` has become further columns, so that one matrix is neither repeated nor differentiated
// once for each.
using Solver = FunctionRef<Array(const Arrays& factors, const Array& b)>;
Array solve_broadcast(std::string_view caller, const Arrays& factors, const Array& b, Solver solve);

// Calls `solve` on `b` with its first `count` axes folded into its columns, and unfolds the result.
Array solve_folded(const Array& b, int count, FunctionRef<Array(const Array&)> solve);

inline Array transpose(const Array& x) { return matrix_transpose(x); }
inline Array symmetric_part(const Array& x) { return 0.5 * x + 0.5 * transpose(x); }
inline Array first_rows(const Array& x, const Size& count) { return slice(x, -2, 0, count); }
inline Array first_columns(const Array& x, const Size& count) { return slice(x, -1, 0, count); }
// Vectors as matrices of one row, which then scale the columns of others, and back.
inline Array as_row(const Array& x) { return expand_dims(x, -2); }
inline Array from_row(const Array& x) { return squeeze(x, {-2}); }
// The row of the inner products of like columns.
inline Array column_products(const Array& a, const Array& b) {
  return sum(chain(a, b), Axes{-2}, true);
}
// a b^T. For single columns it is elementwise, and so fuses with what follows.
inline Array chain_outer(const Array& a, const Array& b) {
  return a.shape(-1) == 1 ? chain(a, transpose(b)) : chain_matmul(a, transpose(b));
}
// 1 / x where `wanted`, and 0 elsewhere.
inline Array reciprocal_where(const Array& wanted, const Array& x) {
  return where(wanted, 1.0 / x, 0.0);
}

// The columns of both, which are known to number `width`.
Array side_by_side(const Array& left, const Array& right, const Size& width);

// An identity matrix for each member of `like`.
Array identities(const Array& like, const Size& n);

}  // namespace pullback::linalg::detail

#include "pullback/linalg/arguments.h"

#include <numeric>

#include "pullback/ops/complex/complex.h"

namespace pullback::linalg::detail {

DType working_dtype(const Arrays& arrays) {
  const DType dtype = result_type(arrays);
  return is_inexact(dtype) ? dtype : DType::float64;
}

void require_matrices(std::string_view caller, const Array& a, std::string_view name) {
  if (a.rank() < 2) {
    throw ShapeError(caller, ": `", name, "` must be a matrix or a batch of them, but has shape ",
                     a.shape(), ".");
  }
}

Array require_square(std::string_view caller, const Array& a, std::string_view name) {
  require_matrices(caller, a, name);
  return conform(a, -1, a.shape(-2), [&] {
    return text(caller, ": `", name, "` must be square, but has shape ", a.shape());
  });
}

Array as_matrices(std::string_view caller, const Array& a) {
  require_matrices(caller, a);
  return astype(a, working_dtype({a}));
}

Array as_square(std::string_view caller, const Array& a, std::string_view name) {
  return astype(require_square(caller, a, name), working_dtype({a}));
}

Shape batch_shape(const Array& x) { return {x.shape().begin(), x.shape().end() - 2}; }

Shape with_matrix_shape(const Array& x, const Size& rows, const Size& columns) {
  Shape shape = batch_shape(x);
  shape.insert(shape.end(), {rows, columns});
  return shape;
}

Array solve_folded(const Array& b, int count, FunctionRef<Array(const Array&)> solve) {
  if (count == 0) {
    return solve(b);
  }
  // (folded..., batch..., rows, columns) <-> (batch..., rows, folded..., columns)
  const auto rotated = [rank = b.rank()](const Array& x, int by) {
    Axes axes(rank);
    std::iota(axes.begin(), axes.end(), 0);
    std::rotate(axes.begin(), axes.begin() + by, axes.end() - 1);
    return permute_dims(x, axes);
  };
  const int first = b.rank() - 1 - count;
  const Array moved = rotated(b, count);
  const Shape columns(moved.shape().begin() + first, moved.shape().end());
  const Array solved = solve(regroup(moved, first, count + 1, {element_count(columns)}));
  return rotated(regroup(solved, first, 1, columns), first);
}

Array solve_broadcast(std::string_view caller, const Arrays& factors, const Array& b,
                      Solver solve) {
  const Array& a = factors[0];
  const auto complaint = [&] {
    return text(caller, ": `b` must have a row for each of the matrix's, but the shapes are ",
                a.shape(), " and ", b.shape());
  };
  if (b.rank() == 0) {
    throw ShapeError(complaint(), ".");
  }
  if (b.is_complex() && !a.is_complex()) {  // Its parts are further columns.
    const Array whole = conform(b.rank() == 1 ? expand_dims(b, 1) : b, -2, a.shape(-2), complaint);
    const Array both =
        solve_broadcast(caller, factors, concat({real(whole), imag(whole)}, -1), solve);
    const Size& count = whole.shape(-1);
    const Array x = make_complex(first_columns(both, count), slice(both, -1, count, count));
    return b.rank() == 1 ? squeeze(x, {-1}) : x;
  }
  const Array columns = astype(b.rank() == 1 ? expand_dims(b, 1) : b, a.dtype());
  const Array system = conform(columns, -2, a.shape(-2), complaint);
  const Array x = solve_folded(system, std::max(0, b.rank() - a.rank()), [&](const Array& folded) {
    const Shape members = broadcast_shapes(caller, {batch_shape(a), batch_shape(folded)});
    const auto align = [&](const Array& matrices) {
      Shape shape = members;
      shape.insert(shape.end(), matrices.shape().end() - 2, matrices.shape().end());
      return broadcast_as(caller, matrices, shape);
    };
    Arrays aligned(factors.size());
    std::transform(factors.begin(), factors.end(), aligned.begin(), align);
    return solve(aligned, align(folded));
  });
  return b.rank() == 1 ? squeeze(x, {-1}) : x;
}

Array side_by_side(const Array& left, const Array& right, const Size& width) {
  return conform(concat({left, right}, -1), -1, width, [] { return "The columns must add up"; });
}

Array identities(const Array& like, const Size& n) {
  return broadcast_to(eye(n, like.dtype()), with_matrix_shape(like, n, n));
}

}  // namespace pullback::linalg::detail

#include "pullback/ops/products/products.h"

#include <algorithm>
#include <numeric>

#include "pullback/ops/complex/complex.h"
#include "pullback/ops/elementwise/arithmetic.h"
#include "pullback/ops/products/contraction.h"
#include "pullback/ops/products/matmul.h"
#include "pullback/ops/reduce/reduce.h"
#include "pullback/ops/shape/size.h"

namespace pullback {
namespace {

std::vector<int> counting(int first, int count) {
  std::vector<int> numbers(count);
  std::iota(numbers.begin(), numbers.end(), first);
  return numbers;
}

std::string mismatch(std::string_view caller, const Array& a, const Array& b) {
  return text(caller, ": the shapes ", a.shape(), " and ", b.shape(), " do not match");
}

Array sum_products(std::string_view caller, const Array& a, const Array& b, const Axes& a_axes,
                   const Axes& b_axes) {
  if (detail::checked_axes(caller, a_axes, a.rank()).size() !=
      detail::checked_axes(caller, b_axes, b.rank()).size()) {
    throw ValueError(caller, ": ", a_axes, " and ", b_axes, " must name as many axes.");
  }
  const DType dtype = result_type({a, b});
  const detail::Term left{astype(a, dtype), counting(0, a.rank())};
  detail::Term right{astype(b, dtype), counting(a.rank(), b.rank())};
  detail::Labels kept = counting(0, a.rank() + b.rank());
  for (std::size_t i = 0; i < a_axes.size(); ++i) {
    const int own = detail::checked_axis(caller, a_axes[i], a.rank());
    const int other = detail::checked_axis(caller, b_axes[i], b.rank());
    right.array = conform(right.array, other, a.shape(own), [&] { return mismatch(caller, a, b); });
    right.labels[other] = own;
    std::erase(kept, own);
    std::erase(kept, a.rank() + other);
  }
  return detail::contract(left, right, kept).ordered(kept);
}

// Both operands with `axis` last. It never broadcasts.
Arrays vectors_along(std::string_view caller, const Array& a, const Array& b, int axis) {
  const Array left = moveaxis(a, detail::checked_axis(caller, axis, a.rank()), -1);
  const Array right = moveaxis(b, detail::checked_axis(caller, axis, b.rank()), -1);
  detail::broadcast_shapes(caller, {left.shape(), right.shape()});
  return {left, conform(right, -1, left.shape(-1), [&] { return mismatch(caller, a, b); })};
}

}  // namespace

Array tensordot(const Array& a, const Array& b, const Axes& a_axes, const Axes& b_axes) {
  return sum_products("tensordot", a, b, a_axes, b_axes);
}

Array tensordot(const Array& a, const Array& b, int count) {
  if (count < 0 || count > std::min(a.rank(), b.rank())) {
    throw ShapeError(mismatch("tensordot", a, b), " in ", count, " axes.");
  }
  return tensordot(a, b, counting(-count, count), counting(0, count));
}

Array dot(const Array& a, const Array& b) {
  if (a.rank() == 0 || b.rank() == 0) {
    return multiply(a, b);
  }
  return sum_products("dot", a, b, {-1}, {std::max(b.rank() - 2, 0)});
}

Array inner(const Array& a, const Array& b) {
  return a.rank() == 0 || b.rank() == 0 ? multiply(a, b) : sum_products("inner", a, b, {-1}, {-1});
}

Array vdot(const Array& a, const Array& b) {
  return sum_products("vdot", ravel(conj(a)), ravel(b), {0}, {0});
}

Array outer(const Array& a, const Array& b) { return expand_dims(ravel(a), 1) * ravel(b); }

Array kron(const Array& a, const Array& b) {
  const int rank = std::max(a.rank(), b.rank());
  const auto size_of = [rank](const Array& x, int axis) {
    return axis < rank - x.rank() ? Size(1) : x.shape(axis - rank);
  };
  Shape left;
  Shape right;
  for (int axis = 0; axis < rank; ++axis) {
    left.insert(left.end(), {size_of(a, axis), 1});
    right.insert(right.end(), {1, size_of(b, axis)});
  }
  Array product = multiply(reshape(a, left), reshape(b, right));
  for (int axis = 0; axis < rank; ++axis) {
    product = detail::regroup(product, axis, 2, {size_of(a, axis) * size_of(b, axis)});
  }
  return product;
}

Array vecdot(const Array& a, const Array& b, int axis) {
  const Arrays vectors = vectors_along("vecdot", a, b, axis);
  return astype(sum(conj(vectors[0]) * vectors[1], Axes{-1}), result_type(vectors));
}

Array cross(const Array& a, const Array& b, int axis) {
  Arrays vectors = vectors_along("cross", a, b, axis);
  for (Array& vector : vectors) {
    vector = conform(vector, -1, 3, [&] {
      return text("cross: axis ", axis, " of shape ", a.shape(), " must have size 3");
    });
  }
  const auto term = [&vectors](int i, int j) {
    return slice(vectors[0], -1, i, 1) * slice(vectors[1], -1, j, 1);
  };
  const Array product =
      concat({term(1, 2) - term(2, 1), term(2, 0) - term(0, 2), term(0, 1) - term(1, 0)}, -1);
  return moveaxis(product, -1, axis);
}

Array diagonal(const Array& x, std::int64_t offset, int axis1, int axis2) {
  if (x.rank() < 2) {
    return diagonal(x);  // Which raises.
  }
  Axes order = counting(0, x.rank());
  for (const int axis : detail::checked_axes("diagonal", Axes{axis1, axis2}, x.rank())) {
    std::erase(order, axis);
  }
  order.insert(order.end(), {axis1, axis2});
  return diagonal(permute_dims(x, order), offset);
}

Array trace(const Array& x, std::int64_t offset, int axis1, int axis2) {
  return sum(diagonal(x, offset, axis1, axis2), Axes{-1});
}

Array diag(const Array& x, std::int64_t k) {
  if (x.rank() == 2) {
    return diagonal(x, k);
  }
  if (x.rank() != 1) {
    throw ShapeError("diag: `x` must be a vector or a matrix, but has shape ", x.shape(), ".");
  }
  const Size side = x.shape(0) + (k < 0 ? -k : k);
  return unslice(unslice(diagonal_matrix(x), 0, k < 0 ? -k : 0, side), 1, k > 0 ? k : 0, side);
}

}  // namespace pullback

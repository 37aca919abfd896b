// The functions that arrange and gather elements.
#include "pullback/ops/shape/shape.h"

#include <nanobind/stl/optional.h>

#include "pullback/ops/indexing/take.h"
#include "pullback/ops/products/products.h"
#include "pullback/ops/reduce/reduce.h"
#include "pullback/python/bindings.h"

namespace pullback::python {
namespace {

using namespace nb::literals;

Axes axes_of_size_one(const Array& x) {
  Axes axes;
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (x.shape(axis) == 1) {
      axes.push_back(axis);
    }
  }
  return axes;
}

Array expand_all(const ArrayLike& x, const AxesLike& axis) {
  const Axes axes = axis.value_or(Axes{0});
  Array expanded = x;
  for (const int each :
       detail::checked_axes("expand_dims", axes, x.rank() + static_cast<int>(axes.size()))) {
    expanded = expand_dims(expanded, each);
  }
  return expanded;
}

Array move_all(const ArrayLike& x, const AxesLike& source, const AxesLike& destination) {
  const Axes from = source.value_or(Axes());
  const Axes to = destination.value_or(Axes());
  const Axes moved = detail::checked_axes("moveaxis", from, x.rank());
  if (detail::checked_axes("moveaxis", to, x.rank()).size() != moved.size()) {
    throw ValueError("moveaxis: ", from, " and ", to, " must name as many axes.");
  }
  Axes order(x.rank(), x.rank());
  for (std::size_t i = 0; i < from.size(); ++i) {
    order[detail::checked_axis("moveaxis", to[i], x.rank())] = from[i];
  }
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (!std::binary_search(moved.begin(), moved.end(), axis)) {
      *std::find(order.begin(), order.end(), x.rank()) = axis;
    }
  }
  return permute_dims(x, order);
}

Array diagonal_along(const ArrayLike& x, std::int64_t offset, int axis1, int axis2) {
  return diagonal(x, offset, axis1, axis2);
}

Array concat_along(ArrayList arrays, std::optional<int> axis) {
  for (Array& x : arrays) {
    x = axis ? x : ravel(x);
  }
  return concat(arrays, axis.value_or(0));
}

void define_axes(nb::module_& module) {
  module.def(
      "reshape",
      [](const ArrayLike& x, const ShapeLike& shape, std::optional<bool> /*copy*/) {
        return reshape(x, shape);
      },
      "x"_a, "shape"_a, nb::kw_only(), "copy"_a = nb::none(),
      "The same elements in another shape, of which one size may be -1.\n\n"
      "`copy` has no effect, since arrays never change.\n"
      "Raises ShapeError if the numbers of elements differ.");
  module.def(
      "ravel", [](const ArrayLike& x) { return ravel(x); }, "x"_a, "The elements as a vector.");
  module.def(
      "permute_dims",
      [](const ArrayLike& x, const AxesLike& axes) {
        return permute_dims(x, axes.value_or(Axes()));
      },
      "x"_a, "axes"_a,
      "The array with its axes in the order `axes`, which names each once.\n"
      "Raises ShapeError unless it does.");
  module.def("moveaxis", move_all, "x"_a, "source"_a, "destination"_a,
             "The array with the axes `source` moved to the places `destination`.\n"
             "Raises ShapeError for an axis that `x` does not have.");
  module.def(
      "swapaxes", [](const ArrayLike& x, int a, int b) { return swapaxes(x, a, b); }, "x"_a,
      "axis1"_a, "axis2"_a,
      "The array with two axes exchanged.\n"
      "Raises ShapeError for an axis that `x` does not have.");
  module.def(
      "matrix_transpose", [](const ArrayLike& x) { return matrix_transpose(x); }, "x"_a,
      "The array with its last two axes exchanged.\n"
      "Raises ShapeError if it has fewer.");
  module.def("expand_dims", expand_all, "x"_a, "axis"_a = 0,
             "The array with axes of size 1 at the places `axis`.\n"
             "Raises ShapeError for a place that is repeated or out of range.");
  module.def(
      "squeeze",
      [](const ArrayLike& x, const AxesLike& axis) {
        return squeeze(x, axis.value_or(axes_of_size_one(x)));
      },
      "x"_a, "axis"_a = nb::none(),
      "The array without the axes `axis`, or without all whose size is fixed at 1.\n\n"
      "Raises ShapeError if a named axis has another size.");
  module.def(
      "broadcast_to",
      [](const ArrayLike& x, const ShapeLike& shape) { return broadcast_to(x, shape); }, "x"_a,
      "shape"_a, "The array repeated to `shape`. Raises ShapeError if it does not broadcast.");
  module.def(
      "broadcast_arrays",
      [](const nb::args& arrays) { return ArrayList{broadcast_arrays(to_arrays(arrays))}; },
      "The arrays repeated to their common shape. Raises ShapeError if they have none.");
}

void define_selections(nb::module_& module) {
  module.def("concat", concat_along, "arrays"_a, "axis"_a.none() = 0,
             "The arrays joined along `axis`, or flattened and joined if it is None. A scalar\n"
             "counts as one element.\n\nRaises ShapeError if their other sizes differ.");
  module.def(
      "stack", [](const ArrayList& arrays, int axis) { return stack(arrays, axis); }, "arrays"_a,
      "axis"_a = 0,
      "The arrays joined along a new axis. Raises ShapeError if their shapes differ.");
  module.def("diagonal", diagonal_along, "x"_a, "offset"_a = 0, "axis1"_a = 0, "axis2"_a = 1,
             "The elements [i, i + offset] of two axes, which are replaced by a last one.\n"
             "Raises ShapeError unless `axis1` and `axis2` are two different axes of `x`.");
  module.def(
      "tril", [](const ArrayLike& x, std::int64_t k) { return tril(x, k); }, "x"_a, "k"_a = 0,
      "The matrices with zeros above diagonal `k`.");
  module.def(
      "triu", [](const ArrayLike& x, std::int64_t k) { return triu(x, k); }, "x"_a, "k"_a = 0,
      "The matrices with zeros below diagonal `k`.");
  module.def(
      "take",
      [](const ArrayLike& x, const ArrayLike& indices, std::optional<int> axis) {
        return take(axis ? Array(x) : ravel(x), indices, axis.value_or(0));
      },
      "x"_a, "indices"_a, "axis"_a = nb::none(),
      "The slices at `indices` along `axis`, or the elements of the flattened array.\n\n"
      "A negative index wraps once. Raises IndexError for one out of range.");
  module.def(
      "take_along_axis",
      [](const ArrayLike& x, const ArrayLike& indices, int axis) {
        return take_along_axis(x, indices, axis);
      },
      "x"_a, "indices"_a, "axis"_a = -1,
      "For each line along `axis`, the elements at that line's own indices.\n\n"
      "Raises IndexError for an index out of range.");
}

const Bindings bindings([](nb::module_& module) {
  define_axes(module);
  define_selections(module);
});

}  // namespace
}  // namespace pullback::python

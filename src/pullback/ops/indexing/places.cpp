#include "pullback/ops/indexing/places.h"

#include <algorithm>

#include "pullback/ops/elementwise/arithmetic.h"
#include "pullback/ops/elementwise/math.h"
#include "pullback/ops/indexing/search.h"
#include "pullback/ops/shape/create.h"
#include "pullback/ops/shape/repeat.h"
#include "pullback/ops/shape/size.h"

namespace pullback {
namespace {

// A negative count gives none, as in NumPy.
Array count_to(const Size& count) { return arange(max_size(count, 0)); }

// For each element of a matrix, the diagonal that it is on.
Array diagonals(const Size& rows, const std::optional<Size>& columns) {
  return count_to(columns.value_or(rows)) - expand_dims(count_to(rows), 1);
}

void require_sizes(std::string_view caller, const Shape& shape) {
  for (const Size& size : shape) {
    detail::require(greater_equal(size, 0), ErrorKind::value,
                    text(caller, ": the shape ", shape, " has a negative size."));
  }
}

// The axis that varies the k-th slowest.
std::size_t axis_at(std::size_t k, const Shape& shape, IndexOrder order) {
  return order == IndexOrder::row_major ? k : shape.size() - 1 - k;
}

}  // namespace

Array detail::as_indices(std::string_view caller, std::string_view name, const Array& x) {
  if (is_inexact(x.dtype()) && std::ranges::count(x.shape(), Size(0)) == 0) {
    throw TypeError(caller, ": `", name, "` must hold integers, but is ", x.type(), ".");
  }
  return astype(x, DType::int64);
}

Array tri(const Size& rows, const std::optional<Size>& columns, const Size& k, DType dtype) {
  return astype(less_equal(diagonals(rows, columns), k), dtype);
}

Arrays tril_indices(const Size& rows, const Size& k, const std::optional<Size>& columns) {
  return nonzero(less_equal(diagonals(rows, columns), k));
}

Arrays triu_indices(const Size& rows, const Size& k, const std::optional<Size>& columns) {
  return nonzero(greater_equal(diagonals(rows, columns), k));
}

Arrays diag_indices(const Size& n, int rank) {
  constexpr int max_rank = 64;
  if (rank > max_rank) {
    throw ValueError("diag_indices: `ndim` is ", rank, ", but no array has over 64 axes.");
  }
  Arrays places(std::max(rank, 0), count_to(n));
  return places;
}

Arrays ix_(const Arrays& vectors) {
  Arrays places;
  for (const Array& x : vectors) {
    if (x.rank() != 1) {
      throw ShapeError("ix_: each index must be a vector, but one has shape ", x.shape(), ".");
    }
    const bool is_empty_list = x.shape(0) == 0 && x.dtype() == DType::float64;
    places.push_back(x.dtype() == DType::boolean ? flatnonzero(x)
                     : is_empty_list             ? astype(x, DType::int64)
                                                 : x);
  }
  return meshgrid(places, GridIndexing::ij, true);
}

Array indices(const Shape& shape) {
  require_sizes("indices", shape);
  Arrays vectors;
  for (const Size& size : shape) {
    vectors.push_back(arange(size));
  }
  return shape.empty() ? zeros({0}, DType::int64) : stack(meshgrid(vectors, GridIndexing::ij));
}

Shape broadcast_shapes(const std::vector<Shape>& shapes) {
  constexpr std::string_view caller = "broadcast_shapes";
  Shape common = detail::broadcast_shapes(caller, shapes);
  for (const Shape& shape : shapes) {
    require_sizes(caller, shape);
    if (!is_fixed(shape)) {
      detail::broadcast_as(caller, zeros(shape, DType::boolean), common);
    }
  }
  return common;
}

Arrays unravel_index(const Array& flat, const Shape& shape, IndexOrder order) {
  require_sizes("unravel_index", shape);
  Array rest = detail::as_indices("unravel_index", "indices", flat);
  const Size count = element_count(shape);
  detail::require(all((rest >= 0) & less(rest, count)), ErrorKind::value,
                  "unravel_index: an index is out of bounds for an array of size {}.", {count});
  Arrays places(shape.size());
  for (std::size_t k = shape.size(); k-- > 0;) {
    const std::size_t axis = axis_at(k, shape, order);
    places[axis] = k > 0 ? remainder(rest, shape[axis]) : rest;
    rest = k > 0 ? floor_divide(rest, shape[axis]) : rest;
  }
  return places;
}

Array ravel_multi_index(const Arrays& places, const Shape& shape,
                        const std::vector<OutOfRange>& modes, IndexOrder order) {
  constexpr std::string_view caller = "ravel_multi_index";
  if (places.size() != shape.size() || (modes.size() != 1 && modes.size() != shape.size())) {
    throw ValueError(caller, ": the shape ", shape, " does not fit ", places.size(),
                     " arrays of indices and ", modes.size(), " modes.");
  }
  require_sizes(caller, shape);
  element_count(shape);  // It raises if the flat indices would overflow.
  Array flat = zeros({}, DType::int64);
  for (std::size_t k = 0; k < shape.size(); ++k) {
    const std::size_t axis = axis_at(k, shape, order);
    const Size& size = shape[axis];
    Array place = detail::as_indices(caller, "multi_index", places[axis]);
    if (const OutOfRange mode = modes[axis % modes.size()]; mode != OutOfRange::raise) {
      place = mode == OutOfRange::wrap ? remainder(place, size) : clip(place, 0, size - 1);
    }
    detail::require(all((place >= 0) & less(place, size)), ErrorKind::value,
                    text(caller, ": an index is out of bounds for axis ", axis, " of size {}."),
                    {size});
    flat = multiply(flat, size) + place;
  }
  return flat;
}

}  // namespace pullback

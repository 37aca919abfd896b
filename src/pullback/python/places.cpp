// Arrays of indices, edits, comparisons and pieces. `pullback._places` adds NumPy's other forms.
#include "pullback/ops/indexing/places.h"

#include <nanobind/stl/string_view.h>

#include "pullback/control/branch/piecewise.h"
#include "pullback/ops/indexing/compare.h"
#include "pullback/ops/indexing/edit.h"
#include "pullback/ops/shape/size.h"
#include "pullback/python/define.h"

namespace pullback::python {
namespace {

using namespace nb::literals;

using ArrayTuple = nb::typed<nb::tuple, Array, nb::ellipsis>;

ArrayTuple as_tuple(const Arrays& arrays) { return ArrayTuple(nb::tuple(from_arrays(arrays))); }

std::optional<Size> to_optional_size(nb::handle size) {
  return size.is_none() ? std::nullopt : std::optional(to_size(size));
}

Array triangle(const Size& rows, nb::handle columns, const Size& k, std::optional<DType> dtype) {
  return tri(rows, to_optional_size(columns), k, dtype.value_or(DType::float64));
}

template <auto Places>
ArrayTuple triangle_places(const Size& rows, const Size& k, nb::handle columns) {
  return as_tuple(Places(rows, k, to_optional_size(columns)));
}

ArrayTuple diagonal_places(const Size& n, int rank) { return as_tuple(diag_indices(n, rank)); }

IndexOrder to_order(std::string_view order) {
  return choose<IndexOrder>("`order`", order, {"C", "F"});
}

ArrayTuple unravelled(const Array& flat, const Shape& shape, std::string_view order) {
  return as_tuple(unravel_index(flat, shape, to_order(order)));
}

Array ravelled(const Arrays& places, const Shape& shape, nb::handle mode, std::string_view order) {
  const bool is_several = nb::isinstance<nb::tuple>(mode) || nb::isinstance<nb::list>(mode);
  std::vector<OutOfRange> modes;
  for (const nb::handle each : is_several ? nb::tuple(mode) : nb::make_tuple(mode)) {
    modes.push_back(choose<OutOfRange>("ravel_multi_index: `mode`", nb::str(each).c_str(),
                                       {"raise", "wrap", "clip"}));
  }
  return ravel_multi_index(places, shape, modes, to_order(order));
}

nb::typed<nb::tuple, nb::any, nb::ellipsis> common_shape(const nb::args& given) {
  std::vector<Shape> shapes;
  for (const nb::handle shape : given) {
    shapes.push_back(to_shape(shape));
  }
  nb::list sizes;
  for (const Size& size : broadcast_shapes(shapes)) {
    sizes.append(from_size(size));
  }
  return nb::tuple(sizes);
}

Array with_size(const Array& x, int axis, const Size& size, std::string_view complaint) {
  return conform(x, axis, size, [=] { return std::string(complaint); });
}

void define_places(nb::module_& module) {
  define(module, "tri", triangle, "N"_a, "M"_a = nb::none(), "k"_a = 0, "dtype"_a = nb::none(),
         "A matrix of N rows and M columns with ones on and below diagonal `k`.\n\n"
         "By default it is square, and float64.");
  for (const auto& [name, function] : {std::pair{"tril_indices", &triangle_places<tril_indices>},
                                       {"triu_indices", &triangle_places<triu_indices>}}) {
    define(module, name, function, "n"_a, "k"_a = 0, "m"_a = nb::none(),
           text("The rows and the columns of what `", std::string_view(name, 4),
                "` keeps of a matrix of n rows and m columns.")
               .c_str());
  }
  define(module, "diag_indices", diagonal_places, "n"_a, "ndim"_a = 2,
         "The indices of the main diagonal of an array that has `ndim` axes of size n.");
  module.def(
      "ix_", [](const nb::args& vectors) { return as_tuple(ix_(to_arrays(vectors))); },
      "Vector k along axis k, so that together they index a block. A mask gives its places.\n\n"
      "Raises ShapeError unless each is a vector.");
  module.def("broadcast_shapes", common_shape,
             "The shape that these broadcast to. Raises ShapeError if there is none.");
  define(module, "conform", with_size, "x"_a, "axis"_a, "size"_a, "complaint"_a);
  define(module, "indices", indices, "dimensions"_a);
  define(module, "unravel_index", unravelled, "indices"_a, "shape"_a, "order"_a = "C",
         "For each axis of `shape`, the index of the elements at these flat indices.\n\n"
         "With order=\"F\" the first axis varies fastest. Raises ValueError for an index that is\n"
         "negative or too large.");
  define(module, "ravel_multi_index", ravelled, "multi_index"_a, "dims"_a, "mode"_a = "raise",
         "order"_a = "C",
         "The inverse of `unravel_index`. An index outside its axis raises ValueError, unless\n"
         "`mode`, of which each axis may have its own, is \"wrap\" or \"clip\".");
}

Array turned(const Array& x, std::int64_t k, const std::optional<Axes>& axes) {
  return rot90(x, k, axes.value_or(Axes()));
}

template <auto Arrange>
Array partitioned(const Array& x, const Array& kth, std::optional<int> axis,
                  std::string_view kind) {
  choose<int>("`kind`", kind, {"introselect"});
  return Arrange(x, kth, axis);
}

Array by_pieces(const Array& x, const Arrays& conditions, nb::handle functions) {
  std::vector<PieceFunction> pieces;
  for (const nb::handle function : functions) {
    pieces.emplace_back([f = to_function(function)](const Array& own) { return f({own})[0]; });
  }
  return piecewise(x, conditions, pieces);
}

void define_arrangements(nb::module_& module) {
  define(module, "insert", insert, "arr"_a, "obj"_a, "values"_a, "axis"_a.none());
  define(module, "delete", erase, "arr"_a, "obj"_a, "axis"_a.none());
  define(module, "rot90", turned, "m"_a, "k"_a = 1, "axes"_a = nb::make_tuple(0, 1),
         "The array turned by `k` right angles, from the first of `axes` toward the second.\n\n"
         "Raises ShapeError unless those are two different axes of it.");
  for (const auto& [name, function] : {std::pair{"partition", &partitioned<partition>},
                                       {"argpartition", &partitioned<argpartition>}}) {
    define(module, name, function, "a"_a, "kth"_a, "axis"_a.none() = -1, "kind"_a = "introselect",
           text(name[0] == 'a' ? "The indices of an" : "An",
                " arrangement with the elements at `kth` in their sorted places,\n"
                "none larger before them and none smaller after. It is the sorted one.\n\n"
                "Raises ValueError for a `kth` outside the axis.")
               .c_str());
  }
  define(module, "isin", isin, "element"_a, "test_elements"_a);
  define(module, "array_equal", array_equal, "a1"_a, "a2"_a, "equal_nan"_a = false,
         "Whether the shapes and the elements are the same, as a bool scalar.");
  define(module, "iscomplex", iscomplex, "x"_a, "Whether each imaginary part differs from zero.");
  define(module, "isreal", isreal, "x"_a, "Whether each imaginary part is zero.");
  define(module, "piecewise", by_pieces, "x"_a, "condlist"_a, "funclist"_a);
}

const Bindings bindings([](nb::module_& module) {
  define_places(module);
  define_arrangements(module);
});

}  // namespace
}  // namespace pullback::python

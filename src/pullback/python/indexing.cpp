// Python's index expressions.
#include "pullback/ops/index.h"
#include "pullback/python/bindings.h"

namespace pullback::python {
namespace {

std::optional<Size> to_bound(nb::handle bound) {
  return bound.is_none() ? std::nullopt : std::optional(to_size(bound));
}

bool is_plain_integer(nb::handle item) {
  if (PyLong_Check(item.ptr())) {
    return !PyBool_Check(item.ptr());
  }
  // NumPy's integer scalars, but not its arrays.
  return PyIndex_Check(item.ptr()) != 0 && !nb::hasattr(item, "__len__");
}

Index to_index(nb::handle item) {
  if (is_plain_integer(item)) {
    return to_size(item).fixed();
  }
  if (PySlice_Check(item.ptr())) {
    return Range{to_bound(item.attr("start")), to_bound(item.attr("stop")),
                 to_bound(item.attr("step")).value_or(1).fixed()};
  }
  if (item.is_none()) {
    return NewAxis{};
  }
  if (item.is(Py_Ellipsis)) {
    return Ellipsis{};
  }
  return to_array(item);
}

Indices to_indices(nb::handle key) {
  if (!PyTuple_Check(key.ptr())) {
    return {to_index(key)};
  }
  Indices indices;
  for (const nb::handle item : key) {
    indices.push_back(to_index(item));
  }
  return indices;
}

}  // namespace

void define_indexing(nb::class_<Array>& array) {
  array.def(
      "__getitem__", [](const Array& x, nb::handle key) { return index(x, to_indices(key)); },
      nb::arg("key").none());
  array.def("__setitem__", [](const Array& /*x*/, const nb::args& /*key_and_value*/) {
    throw TypeError("An array never changes. Write `x = x.at[i].set(v)` for `x[i] = v`.");
  });
  array.def(
      "__iter__",
      [](nb::handle self) {
        const nb::module_ builtins = nb::module_::import_("builtins");
        return builtins.attr("map")(self.attr("__getitem__"),
                                    builtins.attr("range")(nb::len(self)));
      },
      nb::sig("def __iter__(self) -> collections.abc.Iterator[Array]"));
}

}  // namespace pullback::python

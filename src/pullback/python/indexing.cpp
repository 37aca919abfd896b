// Python's index expressions.
#include "pullback/ops/indexing/index.h"
#include "pullback/python/bindings.h"
#include "pullback/python/foreign.h"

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
  if (PyUnicode_Check(item.ptr())) {
    throw IndexError("indexing: a string is no index. An array has no named fields.");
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

// `x.at`, which waits for an index.
struct Indexer {
  Array x;
};

void define_updates(nb::class_<Array>& array) {
  struct Update {
    const char* name;
    Array (At::*apply)(const Array&) const;
    const char* statement;
  };
  nb::class_<At> at(array, "_At", "The part of an array that `x.at[index]` selects.");
  at.def("get", &At::get, "x[index].");
  for (const auto& [name, apply, statement] : std::initializer_list<Update>{
           {"set", &At::set, "x[index] = values"},
           {"add", &At::add, "np.add.at(x, index, values)"},
           {"subtract", &At::subtract, "np.subtract.at(x, index, values)"},
           {"multiply", &At::multiply, "np.multiply.at(x, index, values)"},
           {"divide", &At::divide, "np.divide.at(x, index, values)"},
           {"power", &At::power, "np.power.at(x, index, values)"},
           {"min", &At::min, "np.minimum.at(x, index, values)"},
           {"max", &At::max, "np.maximum.at(x, index, values)"}}) {
    at.def(
        name, [f = apply](const At& part, const ArrayLike& values) { return (part.*f)(values); },
        nb::arg("values"),
        text("A new array: what `", statement, "` would leave in NumPy.\n\n",
             "Raises IndexError for an index out of range, ShapeError if the values do not\n"
             "broadcast to x[index], and TypeError if they are floats and `x` is not.")
            .c_str());
  }
  nb::class_<Indexer>(array, "_Indexer", "`x.at`, which takes an index.")
      .def(
          "__getitem__",
          [](const Indexer& indexer, nb::handle key) { return At(indexer.x, to_indices(key)); },
          nb::arg("key").none());
  array.def_prop_ro(
      "at", [](const Array& x) { return Indexer{x}; },
      "Updates that return a new array: `x.at[index].set(values)`, and likewise `add`,\n"
      "`subtract`, `multiply`, `divide`, `power`, `min` and `max`.");
}

}  // namespace

void define_indexing(nb::class_<Array>& array) {
  define_updates(array);
  array.def(
      "__getitem__",
      [](nb::pointer_and_handle<Array> self, nb::handle key) {
        return has_labels(self.h)
                   ? nb::module_::import_("pullback._labels").attr("select")(self.h, key)
                   : nb::cast(index(*self.p, to_indices(key)));
      },
      nb::arg("key").none(), nb::sig("def __getitem__(self, key: object | None) -> Array"));
  array.def("__setitem__", [](const Array& /*x*/, const nb::args& /*key_and_value*/) {
    throw TypeError("An array never changes. Write `x = x.at[i].set(v)` for `x[i] = v`.");
  });
  array.def("__reversed__",
            [](const Array& x) { return nb::iter(nb::cast(index(x, {Range{.step = -1}}))); });
  array.def(
      "__iter__",
      [](const Array& x) {
        const nb::object self = nb::cast(Array(x));  // Without labels, so that it goes by position.
        const nb::module_ builtins = nb::module_::import_("builtins");
        return builtins.attr("map")(self.attr("__getitem__"),
                                    builtins.attr("range")(nb::len(self)));
      },
      nb::sig("def __iter__(self) -> collections.abc.Iterator[Array]"));
}

}  // namespace pullback::python

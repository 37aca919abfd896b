#include "pullback/python/watch.h"

#include <structmember.h>

#include <algorithm>
#include <atomic>
#include <bit>
#include <cstring>

#include "pullback/core/thread_pool.h"
#include "pullback/python/bindings.h"
#include "pullback/python/collected.h"

namespace pullback::python {
namespace {

// The start of NumPy's PyArrayObject, which its ABI fixes. Asking for a buffer instead costs more
// than all the other checks of a call.
struct NumpyArray {
  static constexpr int row_major = 0x1;
  static constexpr int writeable = 0x400;

  PyObject head;
  const char* data;
  int rank;
  const Py_ssize_t* sizes;
  const Py_ssize_t* strides;
  PyObject* base;
  PyObject* dtype;
  int flags;
};

const NumpyArray& as_numpy(PyObject* array) { return *reinterpret_cast<const NumpyArray*>(array); }

// A number or a string that is computed again is no change. Null stands for nothing.
bool is_equal(PyObject* now, PyObject* before) {
  if (now == nullptr || before == nullptr || Py_TYPE(now) != Py_TYPE(before)) {
    return false;
  }
  if (PyFloat_Check(now)) {
    return std::bit_cast<std::uint64_t>(PyFloat_AS_DOUBLE(now)) ==
               std::bit_cast<std::uint64_t>(PyFloat_AS_DOUBLE(before)) &&
           PyType_HasFeature(Py_TYPE(now), Py_TPFLAGS_HEAPTYPE) == 0;
  }
  return (PyLong_CheckExact(now) || PyUnicode_CheckExact(now)) &&
         PyObject_RichCompareBool(now, before, Py_EQ) == 1;
}

NB_INLINE bool same(PyObject* now, PyObject* before) {
  return now == before || is_equal(now, before);
}

// Calls `accept` on what `object` refers to, until that gives false.
template <class Accept>
bool all_parts(PyObject* object, Accept accept) {
  if (PyDict_Check(object)) {  // Its traversal leaves out keys that are strings.
    PyObject* key = nullptr;
    PyObject* value = nullptr;
    for (Py_ssize_t position = 0; PyDict_Next(object, &position, &key, &value) != 0;) {
      if (!accept(key) || !accept(value)) {
        return false;
      }
    }
  }
  const visitproc visit = [](PyObject* part, void* state) {
    return (*static_cast<Accept*>(state))(part) ? 0 : 1;
  };
  return PyDict_CheckExact(object) || PyObject_IS_GC(object) == 0 ||
         Py_TYPE(object)->tp_traverse(object, visit, &accept) == 0;
}

NB_INLINE PyObject* look_up(PyObject* dict, PyObject* key) {
  PyObject* const value = PyDict_GetItemWithError(dict, key);
  if (value == nullptr && PyErr_Occurred() != nullptr) {
    nb::raise_python_error();
  }
  return value;
}

nb::object dict_of(PyObject* object) {
  return Py_TYPE(object)->tp_dictoffset == 0 ? nb::object()
                                             : nb::steal(PyObject_GenericGetDict(object, nullptr));
}

bool same_bytes(const char* a, const char* b, std::int64_t count) {
  constexpr std::int64_t block = 1 << 16;
  if (count <= block) {
    return std::memcmp(a, b, count) == 0;
  }
  std::atomic<bool> equal = true;
  detail::parallel_ranges((count + block - 1) / block, block / 8.0, [&](auto first, auto end) {
    const std::int64_t start = first * block;
    if (std::memcmp(a + start, b + start, std::min(end * block, count) - start) != 0) {
      equal = false;
    }
  });
  return equal;
}

// Compares the part of `array` at `data` with what `copy` points to, and moves that past it.
bool same_elements(const NumpyArray& array, int axis, const char* data, const char*& copy,
                   std::int64_t item_size) {
  const Py_ssize_t size = array.sizes[axis];
  const Py_ssize_t stride = array.strides[axis];
  if (axis + 1 < array.rank) {
    for (Py_ssize_t i = 0; i < size; ++i) {
      if (!same_elements(array, axis + 1, data + (i * stride), copy, item_size)) {
        return false;
      }
    }
    return true;
  }
  const char* const row = std::exchange(copy, copy + (size * item_size));
  if (stride == item_size) {
    return same_bytes(data, row, size * item_size);
  }
  const auto same_items = [&](auto bytes) {
    for (Py_ssize_t i = 0; i < size; ++i) {
      if (std::memcmp(data + (i * stride), row + (i * bytes), bytes) != 0) {
        return false;
      }
    }
    return true;
  };
  return item_size == 8 ? same_items(std::integral_constant<std::int64_t, 8>())
                        : same_items(item_size);
}

}  // namespace

PyObject* Watch::keep(nb::handle object) { return kept_.emplace_back(nb::borrow(object)).ptr(); }

void Watch::add_word(nb::handle owner, PyObject* const* place) {
  keep(owner);
  words_.push_back({place, keep(*place)});
}

void Watch::add_cell(nb::handle cell) {
  add_word(cell, &reinterpret_cast<PyCellObject*>(cell.ptr())->ob_ref);
}

void Watch::add_function(nb::handle function) {
  const auto* fields = reinterpret_cast<PyFunctionObject*>(function.ptr());
  add_word(function, &fields->func_code);
  add_word(function, &fields->func_defaults);
  add_word(function, &fields->func_kwdefaults);
}

void Watch::add_slot(nb::handle object, nb::handle descriptor) {
  const PyMemberDef& member = *reinterpret_cast<PyMemberDescrObject*>(descriptor.ptr())->d_member;
  if (member.type == T_OBJECT_EX || member.type == T_OBJECT) {
    char* const place = reinterpret_cast<char*>(object.ptr()) + member.offset;
    add_word(object, reinterpret_cast<PyObject* const*>(place));
  }
}

void Watch::add_instance(nb::handle object) {
  add_word(object, reinterpret_cast<PyObject* const*>(&object.ptr()->ob_type));
  if (const nb::object dict = dict_of(object.ptr()); dict.is_valid()) {
    instances_.push_back({object.ptr(), keep(dict)});
  }
}

void Watch::add_entry(nb::handle owner, nb::handle key) {
  PyObject* const dict = PyType_Check(keep(owner))
                             ? reinterpret_cast<PyTypeObject*>(owner.ptr())->tp_dict
                             : owner.ptr();
  entries_.push_back({keep(dict), keep(key), keep(look_up(dict, key.ptr()))});
}

void Watch::add_item(nb::handle list, Py_ssize_t index) {
  const Py_ssize_t length = PyList_GET_SIZE(keep(list));
  const Py_ssize_t place = index < 0 ? index + length : index;
  items_.push_back({list.ptr(), place, index < 0 ? length : -1, keep(list[place])});
}

void Watch::add_contents(nb::handle object) {
  Contents& contents = contents_.emplace_back(keep(object), std::vector<PyObject*>());
  all_parts(object.ptr(), [&](PyObject* part) {
    contents.parts.push_back(keep(part));
    return true;
  });
}

void Watch::add_layout(nb::handle array) {
  const NumpyArray& fields = as_numpy(keep(array));
  std::vector<Py_ssize_t> numbers(fields.sizes, fields.sizes + fields.rank);
  numbers.insert(numbers.end(), fields.strides, fields.strides + fields.rank);
  layouts_.push_back({array.ptr(), fields.data, keep(fields.dtype),
                      (fields.flags & NumpyArray::writeable) != 0, std::move(numbers)});
}

void Watch::add_elements(nb::handle array, nb::handle copy) {
  elements_.push_back({keep(array), keep(copy), nb::cast<std::int64_t>(copy.attr("itemsize")),
                       nb::cast<std::int64_t>(copy.attr("nbytes"))});
}

void Watch::add_probe(nb::handle probe) { probes_.push_back({keep(probe), keep(probe())}); }

bool Watch::holds(const Word& word) { return same(*word.place, word.value); }

bool Watch::holds(const Instance& instance) {
  return dict_of(instance.object).ptr() == instance.dict;
}

bool Watch::holds(const Entry& entry) { return same(look_up(entry.dict, entry.key), entry.value); }

bool Watch::holds(const Item& item) {
  const Py_ssize_t length = PyList_GET_SIZE(item.list);
  return (item.length < 0 ? item.index < length : item.length == length) &&
         same(PyList_GET_ITEM(item.list, item.index), item.value);
}

bool Watch::holds(const Contents& contents) {
  auto next = contents.parts.begin();
  const auto end = contents.parts.end();
  return all_parts(contents.object,
                   [&](PyObject* part) { return next != end && same(part, *next++); }) &&
         next == end;
}

bool Watch::holds(const Layout& layout) {
  const NumpyArray& now = as_numpy(layout.array);
  const auto before = layout.sizes_and_strides.begin();
  return now.data == layout.data && now.dtype == layout.dtype &&
         (layout.is_writeable || (now.flags & NumpyArray::writeable) == 0) &&
         std::ssize(layout.sizes_and_strides) == Py_ssize_t{2} * now.rank &&
         std::equal(now.sizes, now.sizes + now.rank, before) &&
         std::equal(now.strides, now.strides + now.rank, before + now.rank);
}

bool Watch::holds(const Elements& elements) {
  const NumpyArray& now = as_numpy(elements.array);
  const char* copy = as_numpy(elements.copy).data;
  return (now.flags & NumpyArray::row_major) != 0
             ? same_bytes(now.data, copy, elements.bytes)
             : same_elements(now, 0, now.data, copy, elements.item_size);
}

bool Watch::holds(const Probe& probe) {
  return nb::handle(probe.function)().equal(nb::handle(probe.result));
}

[[gnu::flatten]] bool Watch::holds() const {
  const auto all_hold = [](const auto& checks) {
    return checks.empty() || std::all_of(checks.begin(), checks.end(),
                                         [](const auto& check) { return holds(check); });
  };
  // Layouts come before elements, whose memory they vouch for.
  return all_hold(words_) && all_hold(instances_) && all_hold(entries_) && all_hold(items_) &&
         all_hold(contents_) && all_hold(layouts_) && all_hold(elements_) && all_hold(probes_);
}

int Watch::traverse(visitproc visit, void* arg) const {
  for (const nb::object& object : kept_) {
    Py_VISIT(object.ptr());
  }
  return 0;
}

namespace {

const Bindings bindings([](nb::module_& module) {
  nb::class_<Watch>(module, "Watch", collected<Watch>())
      .def(nb::init<>())
      .def("add_cell", &Watch::add_cell)
      .def("add_function", &Watch::add_function)
      .def("add_slot", &Watch::add_slot)
      .def("add_instance", &Watch::add_instance)
      .def("add_entry", &Watch::add_entry, nb::arg("owner"), nb::arg("key").none())
      .def("add_item", &Watch::add_item)
      .def("add_contents", &Watch::add_contents)
      .def("add_layout", &Watch::add_layout)
      .def("add_elements", &Watch::add_elements)
      .def("add_probe", &Watch::add_probe)
      .def("holds", nb::overload_cast<>(&Watch::holds, nb::const_));
});

}  // namespace
}  // namespace pullback::python

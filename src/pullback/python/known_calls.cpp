// The short way through `jit` for a call like one that has been traced. Taking trees apart in
// Python costs several times as much as running a small plan.
#include <string>
#include <unordered_map>
#include <utility>

#include "pullback/python/bindings.h"
#include "pullback/python/collected.h"
#include "pullback/python/foreign.h"
#include "pullback/python/held_function.h"
#include "pullback/python/watch.h"
#include "pullback/runtime/jit.h"

namespace pullback::python {
namespace {

// The arguments of a call, if they are arrays and numbers in tuples, lists and dicts with text
// keys.
class PlainTree {
 public:
  explicit PlainTree(nb::handle args) : is_plain(add(args, 0)) {}

  Arrays leaves;
  std::string structure;
  bool is_plain;

 private:
  bool add(nb::handle node, int depth) {
    PyObject* const raw = node.ptr();
    static const nb::handle array_type = nb::type<Array>();  // It has no subclasses.
    if (node.type().is(array_type)) {
      leaves.push_back(nb::cast<const Array&>(node));
      structure += '*';
      return !has_labels(node);
    }
    if (const std::string_view name = Py_TYPE(raw)->tp_name;
        PyFloat_CheckExact(raw) || PyLong_CheckExact(raw) || name == "numpy.ndarray" ||
        name == "numpy.float64") {
      leaves.push_back(to_array(node));
      structure += '*';
      return true;
    }
    const bool is_dict = PyDict_CheckExact(raw);
    if (depth > 16 || !(is_dict || PyTuple_CheckExact(raw) || PyList_CheckExact(raw))) {
      structure += '0';
      return node.is_none();
    }
    structure += is_dict ? '{' : PyTuple_CheckExact(raw) ? '(' : '[';
    const bool are_plain = is_dict ? add_entries(raw, depth + 1) : add_items(raw, depth + 1);
    structure += ')';
    return are_plain;
  }

  bool add_items(PyObject* sequence, int depth) {
    for (Py_ssize_t i = 0; i < PySequence_Fast_GET_SIZE(sequence); ++i) {
      if (!add(nb::borrow(PySequence_Fast_GET_ITEM(sequence, i)), depth)) {
        return false;
      }
    }
    return true;
  }

  bool add_entries(PyObject* dict, int depth) {
    PyObject* key = nullptr;
    PyObject* value = nullptr;
    for (Py_ssize_t position = 0; PyDict_Next(dict, &position, &key, &value) != 0;) {
      if (!add_key(key) || !add(nb::borrow(value), depth)) {
        return false;
      }
    }
    return true;
  }

  bool add_key(nb::handle key) {
    if (!PyUnicode_CheckExact(key.ptr()) || PyUnicode_KIND(key.ptr()) != PyUnicode_1BYTE_KIND) {
      return false;
    }
    const std::string_view name(static_cast<const char*>(PyUnicode_DATA(key.ptr())),
                                PyUnicode_GET_LENGTH(key.ptr()));
    structure.append(std::to_string(name.size())).append(":").append(name);
    return true;
  }
};

// The GIL guards it.
class KnownCalls {
 public:
  // NotImplemented unless such a call is known, and what its trace read is unchanged.
  nb::object call(nb::handle args) const {
    const PlainTree tree(args);
    const auto traces = tree.is_plain ? by_structure_.find(tree.structure) : by_structure_.end();
    if (traces == by_structure_.end()) {
      return nb::borrow(Py_NotImplemented);
    }
    const auto& [shapes, by_signature] = traces->second;
    const auto found = by_signature.find(detail::signature(tree.leaves, shapes));
    if (found == by_signature.end()) {
      return nb::borrow(Py_NotImplemented);
    }
    const Known& known = found->second;  // Another thread may add to the table, but none removes.
    if (const nb::object watch = watch_; !nb::inst_ptr<Watch>(watch)->holds()) {
      return nb::borrow(Py_NotImplemented);
    }
    nb::inst_ptr<HeldFunctions>(known.held)->note_call();
    Arrays results = known.executable(tree.leaves);
    return known.rebuild.is_none() ? nb::cast(std::move(results[0]))
                                   : known.rebuild(from_arrays(results));
  }

  // `rebuild` makes the result from its leaves, or is None if that is one array.
  void add(nb::handle args, const ShapeSpecs& shapes, const detail::Executable& executable,
           nb::object held, nb::object rebuild) {
    if (const PlainTree tree(args); tree.is_plain) {
      Traces& traces = by_structure_[tree.structure];
      traces.shapes = shapes;
      traces.by_signature.emplace(detail::signature(tree.leaves, shapes),
                                  Known{executable, std::move(held), std::move(rebuild)});
    }
  }

  // It must have one before the first `add`.
  void set_watch(const Watch& watch) { watch_ = nb::find(watch); }

  int traverse(visitproc visit, void* arg) const {
    Py_VISIT(watch_.ptr());
    for (const auto& [structure, traces] : by_structure_) {
      for (const auto& [signature, known] : traces.by_signature) {
        Py_VISIT(known.held.ptr());
        Py_VISIT(known.rebuild.ptr());
      }
    }
    return 0;
  }

 private:
  struct Known {
    detail::Executable executable;
    nb::object held;  // Its HeldFunctions.
    nb::object rebuild;
  };

  struct Traces {
    ShapeSpecs shapes;
    std::unordered_map<std::string, Known> by_signature;
  };

  nb::object watch_;
  std::unordered_map<std::string, Traces> by_structure_;
};

const Bindings bindings([](nb::module_& module) {
  nb::class_<KnownCalls>(module, "KnownCalls", collected<KnownCalls>())
      .def(nb::init<>())
      .def("call", &KnownCalls::call)
      .def("set_watch", &KnownCalls::set_watch)
      .def("add", &KnownCalls::add, nb::arg("args"), nb::arg("shapes"), nb::arg("executable"),
           nb::arg("held"), nb::arg("rebuild").none());
});

}  // namespace
}  // namespace pullback::python

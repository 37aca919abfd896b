// The traces of a Python function. A call on plain trees finds its own and runs it here, since
// taking trees apart in Python costs several times as much as running a small plan.
#include <string>
#include <unordered_map>
#include <utility>

#include "pullback/python/bindings.h"
#include "pullback/python/collected.h"
#include "pullback/python/foreign.h"
#include "pullback/python/held_function.h"
#include "pullback/python/watch.h"
#include "pullback/runtime/jit.h"
#include "pullback/runtime/trace_cache.h"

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
        PyFloat_CheckExact(raw) || PyLong_CheckExact(raw) || PyComplex_CheckExact(raw) ||
        name == "numpy.ndarray" || name == "numpy.float64") {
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

// Those that have read the same Python objects, and hold while these are unchanged. The GIL guards
// it. Another thread may add to it during a run, but none removes.
class Traces {
 public:
  // NotImplemented unless such a call is known, and what its trace read is unchanged.
  nb::object call(nb::handle args) const {
    const PlainTree tree(args);
    const auto form = tree.is_plain ? plain_forms_.find(tree.structure) : plain_forms_.end();
    const Known* known =
        form == plain_forms_.end()
            ? nullptr
            : cache_.find(form->second.tree, detail::signature(tree.leaves, form->second.shapes));
    if (known == nullptr || !hold()) {
      return nb::borrow(Py_NotImplemented);
    }
    nb::inst_ptr<HeldFunctions>(known->held)->note_call();
    Arrays results = known->executable(tree.leaves);
    return known->rebuild.is_none() ? nb::cast(std::move(results[0]))
                                    : known->rebuild(from_arrays(results));
  }

  // Lets `call` find the traces of `tree` for arguments that are put together as `args` are.
  void admit(nb::handle args, std::size_t tree, const ShapeSpecs& shapes) {
    if (const PlainTree plain(args); plain.is_plain) {
      plain_forms_.insert_or_assign(plain.structure, Form{tree, shapes});
    }
  }

  [[nodiscard]] nb::object find(std::size_t tree, const nb::bytes& signature) const {
    const Known* known = cache_.find(tree, {signature.c_str(), signature.size()});
    return known != nullptr ? known->trace : nb::none();
  }

  // `trace` is a `pullback._jit._Trace`.
  void add(std::size_t tree, const nb::bytes& signature, const nb::object& trace) {
    cache_.add(tree, {signature.c_str(), signature.size()},
               {trace, nb::cast<detail::Executable>(trace.attr("executable")), trace.attr("held"),
                trace.attr("rebuild")});
  }

  [[nodiscard]] std::size_t size() const { return cache_.entries().size(); }

  void set_watch(const Watch& watch) { watch_ = nb::find(watch); }
  [[nodiscard]] bool hold() const {
    const nb::object watch = watch_;
    return !watch.is_valid() || nb::inst_ptr<Watch>(watch)->holds();
  }

  int traverse(visitproc visit, void* arg) const {
    Py_VISIT(watch_.ptr());
    for (const auto& [key, known] : cache_.entries()) {
      Py_VISIT(known.trace.ptr());
      Py_VISIT(known.held.ptr());
      Py_VISIT(known.rebuild.ptr());
    }
    return 0;
  }

 private:
  struct Known {
    nb::object trace;
    // Its parts.
    detail::Executable executable;
    nb::object held;
    nb::object rebuild;
  };

  struct Form {
    std::size_t tree = 0;
    ShapeSpecs shapes;
  };

  nb::object watch_;
  detail::TraceCache<Known> cache_;
  std::unordered_map<std::string, Form> plain_forms_;  // By structure.
};

const Bindings bindings([](nb::module_& module) {
  module.attr("MOST_TRACES") = detail::most_traces;
  nb::class_<Traces>(module, "Traces", collected<Traces>())
      .def(nb::init<>())
      .def("__len__", &Traces::size)
      .def("call", &Traces::call)
      .def("admit", &Traces::admit)
      .def("find", &Traces::find, nb::sig("def find(self, tree: int, key: bytes, /) -> typing.Any"))
      .def("add", &Traces::add)
      .def("set_watch", &Traces::set_watch)
      .def("hold", &Traces::hold);
});

}  // namespace
}  // namespace pullback::python

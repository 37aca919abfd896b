#include "pullback/python/held_function.h"

#include <utility>

#include "pullback/graph/trace.h"
#include "pullback/python/bindings.h"
#include "pullback/python/collected.h"

namespace pullback::python {
namespace {

thread_local HeldFunctions* recording = nullptr;

}  // namespace

HeldFunction::HeldFunction(nb::handle callable)
    : held_(callable.inc_ref().ptr(), [](PyObject* object) {
        if (nb::is_alive()) {
          with_gil([object] { Py_DECREF(object); });
        }
      }) {
  if (recording != nullptr) {
    recording->made_.emplace_back(held_);
  }
}

nb::object HeldFunctions::record(nb::handle trace) {
  const auto restore = [](HeldFunctions* const* outer) { recording = *outer; };
  HeldFunctions* const outer = std::exchange(recording, this);
  const std::unique_ptr<HeldFunctions* const, decltype(restore)> scope(&outer, restore);
  nb::object program = trace();
  std::erase_if(made_, [](const auto& function) { return function.expired(); });
  program_ = program;
  return program;
}

void HeldFunctions::note_call() {
  if (!made_.empty() && detail::innermost_trace() != nullptr) {
    made_.clear();
  }
}

int HeldFunctions::traverse(visitproc visit, void* arg) const {
  if (!program_.is_valid()) {
    return 0;
  }
  for (const auto& function : made_) {
    const std::shared_ptr<PyObject> alive = function.lock();
    Py_VISIT(alive.get());
  }
  return 0;
}

namespace {

const Bindings bindings([](nb::module_& module) {
  nb::class_<HeldFunctions>(module, "HeldFunctions", collected<HeldFunctions>())
      .def(nb::init<>())
      .def("record", &HeldFunctions::record,
           nb::sig("def record(self, trace: object) -> Executable"))
      .def("note_call", &HeldFunctions::note_call);
});

}  // namespace
}  // namespace pullback::python

#pragma once

#include <nanobind/nanobind.h>

#include <memory>

#include "pullback/core/source_line.h"
#include "pullback/python/gil.h"

namespace pullback::python {

// A Python function that may be called, copied and destroyed on any thread.
class HeldFunction {
 public:
  explicit HeldFunction(nanobind::handle callable)
      : held_(callable.inc_ref().ptr(), [](PyObject* object) {
          if (nanobind::is_alive()) {
            with_gil([object] { Py_DECREF(object); });
          }
        }) {}

  // `body(function)`, with the GIL. The user's lines inside are their own, whatever rule calls it.
  template <class Body>
  auto use(const Body& body) const {
    const AtLine users_own(SourceLine{});
    decltype(body(nanobind::handle())) result;
    with_gil([&] { result = body(nanobind::handle(held_.get())); });
    return result;
  }

 private:
  std::shared_ptr<PyObject> held_;
};

}  // namespace pullback::python

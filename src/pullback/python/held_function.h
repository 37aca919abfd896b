#pragma once

#include <nanobind/nanobind.h>

#include <memory>
#include <vector>

#include "pullback/core/source_line.h"
#include "pullback/python/gil.h"

namespace pullback::python {

// A Python function that may be called, copied and destroyed on any thread.
class HeldFunction {
 public:
  explicit HeldFunction(nanobind::handle callable);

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

// The callbacks and rules that one compiled program holds. It shows them to the garbage collector
// as its own, so that an object which keeps a program that calls its own method can be freed.
class HeldFunctions {
 public:
  // The program that `trace()` returns.
  nanobind::object record(nanobind::handle trace);
  // To be called before each run. Another transformation copies the program's operations, and the
  // functions are then not this program's alone.
  void note_call();
  int traverse(visitproc visit, void* arg) const;

 private:
  friend class HeldFunction;

  nanobind::object program_;
  std::vector<std::weak_ptr<PyObject>> made_;
};

}  // namespace pullback::python

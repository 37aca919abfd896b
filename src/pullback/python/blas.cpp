// BLAS and LAPACK for the Python module: SciPy's, found by `pullback._blas`.
#include "pullback/core/blas.h"

#include <nanobind/nanobind.h>

#include <memory>
#include <optional>
#include <string>
#include <unordered_map>

#include "pullback/core/error.h"
#include "pullback/python/bindings.h"
#include "pullback/python/gil.h"

namespace pullback::detail::host {
namespace {

namespace nb = nanobind;

// All routines are read at once, so that no later look-up needs the GIL.
struct Library {
  Blas blas;
  std::unordered_map<std::string, Blas::Routine> routines;
};

// Written under the GIL, once, and never freed.
constinit std::atomic<const Library*> loaded = nullptr;

Blas::Routine find_routine(std::string_view name) {
  const auto& routines = loaded.load(std::memory_order_acquire)->routines;
  const auto found = routines.find(std::string(name));
  return found == routines.end() ? nullptr : found->second;
}

template <class Function>
Function function_at(nb::handle address) {
  return reinterpret_cast<Function>(PyLong_AsVoidPtr(address.ptr()));
}

std::unique_ptr<Library> read_library() {
  const nb::object found =
      nb::module_::import_("pullback._forks").attr("imported")("pullback._blas").attr("load")();
  auto library = std::make_unique<Library>();
  for (const auto [name, capsule] : nb::cast<nb::dict>(found.attr("routines"))) {
    library->routines.emplace(
        nb::cast<const char*>(name),
        reinterpret_cast<Blas::Routine>(nb::cast<nb::capsule>(capsule).data()));
  }
  library->blas = {.find = find_routine,
                   .integer_bytes = nb::cast<int>(found.attr("integer_bytes")),
                   .get_threads = function_at<int (*)()>(found.attr("get_threads")),
                   .set_threads = function_at<void (*)(int)>(found.attr("set_threads"))};
  return library;
}

// Importing lets other threads run, so several may get here. No lock of ours is held meanwhile,
// and the first to finish wins.
void load() {
  try {
    std::unique_ptr<Library> library = read_library();
    const Library* none = nullptr;
    if (loaded.compare_exchange_strong(none, library.get())) {
      [[maybe_unused]] const Library* kept = library.release();
    }
  } catch (const nb::python_error& error) {
    if (!error.matches(PyExc_Exception)) {
      throw;  // The user has pressed Ctrl-C.
    }
    throw HostError("Matrix operations need SciPy's BLAS and LAPACK, which did not load (",
                    nb::str(error.value()).c_str(), "). Reinstall SciPy.");
  }
}

// `blas::OneThread` as a context manager.
struct OneThreadScope {
  std::optional<blas::OneThread> held;
};

const python::Bindings bindings([](nb::module_& module) {
  nb::class_<OneThreadScope>(module, "OneBlasThread")
      .def(nb::init<>())
      .def("__enter__", [](OneThreadScope& self) { self.held.emplace(); })
      .def("__exit__", [](OneThreadScope& self, const nb::args& /*error*/) { self.held.reset(); });
});

}  // namespace

const Blas& blas() {
  if (loaded.load(std::memory_order_acquire) == nullptr) {
    python::with_gil([] { load(); });
  }
  return loaded.load(std::memory_order_acquire)->blas;
}

}  // namespace pullback::detail::host

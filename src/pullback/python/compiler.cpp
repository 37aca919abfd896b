// The compiler seam on llvmlite, through `pullback._llvm`.
#include "pullback/core/compiler.h"

#include <nanobind/nanobind.h>

#include <bit>
#include <mutex>
#include <utility>
#include <vector>

#include "pullback/core/error.h"
#include "pullback/core/fork_safe_mutex.h"
#include "pullback/python/gil.h"

namespace pullback::detail::host {
namespace {

namespace nb = nanobind;

ForkSafeMutex<struct Dropped> dropped_mutex;

// Entries of code that nothing uses. The next compile frees it, so that dropping a kernel never
// waits for the GIL. Never destroyed, since a kernel may be dropped as the process exits.
std::vector<void*>& dropped_entries() {
  static auto* const entries = new std::vector<void*>;
  return *entries;
}

void drop(void* entry) {
  const std::scoped_lock lock(dropped_mutex);
  dropped_entries().push_back(entry);
}

std::vector<void*> take_dropped() {
  const std::scoped_lock lock(dropped_mutex);
  return std::exchange(dropped_entries(), {});
}

void* compile_in_python(const std::string& module, const char* entry, Optimization optimization) {
  try {
    const nb::module_ llvm = nb::module_::import_("pullback._llvm");
    for (void* dropped : take_dropped()) {
      llvm.attr("release")(std::bit_cast<std::uintptr_t>(dropped));
    }
    const nb::object address =
        llvm.attr("compile_module")(module.c_str(), entry, optimization == Optimization::full);
    return std::bit_cast<void*>(nb::cast<std::uintptr_t>(address));
  } catch (const nb::python_error& error) {
    if (!error.matches(PyExc_Exception)) {
      throw;  // An interrupt stays one.
    }
    throw HostError("llvmlite could not compile a kernel: ", nb::str(error.value()).c_str());
  }
}

}  // namespace

MachineCode compile_module(const std::string& module, const char* entry,
                           Optimization optimization) {
  void* code = nullptr;
  python::with_gil([&] { code = compile_in_python(module, entry, optimization); });
  return {code, std::shared_ptr<void>(code, drop)};
}

}  // namespace pullback::detail::host

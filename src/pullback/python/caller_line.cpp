// Finds the user's line on Python's stack. Every traced operation asks, so the answers are cached.
#include <nanobind/nanobind.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <unordered_set>

#include "pullback/core/host.h"
#include "pullback/python/bindings.h"
#include "pullback/python/gil.h"

namespace pullback::detail::host {
namespace {

namespace nb = nanobind;

// Empty for anything but a string. A file's name may hold bytes that are not UTF-8.
std::string to_utf8(PyObject* object) {
  if (object == nullptr || !PyUnicode_Check(object)) {
    return {};
  }
  const auto bytes = nb::steal<nb::bytes>(PyUnicode_AsEncodedString(object, "utf-8", "replace"));
  if (!bytes.is_valid()) {
    nb::raise_python_error();
  }
  return bytes.c_str();
}

// These stand between the user and pullback when they call it.
bool is_library(std::string_view package) {
  constexpr std::array libraries{"pullback", "numpy",       "scipy",  "optree",     "jax",
                                 "keras",    "tensorflow",  "torch",  "contextlib", "astropy",
                                 "dask",     "matplotlib",  "pandas", "pint",       "polars",
                                 "sklearn",  "statsmodels", "xarray"};
  return std::find(libraries.begin(), libraries.end(), package) != libraries.end();
}

bool is_library(PyFrameObject* frame) {
  const nb::object globals = nb::steal(PyFrame_GetGlobals(frame));
  const std::string module = to_utf8(PyDict_GetItemString(globals.ptr(), "__name__"));
  return is_library(std::string_view(module).substr(0, module.find('.')));
}

const python::Bindings bindings([](nb::module_& module) {
  module.def("is_library",
             [](const nb::str& package) { return is_library(to_utf8(package.ptr())); });
});

const char* intern(std::string name) {
  static auto* const names = new std::unordered_set<std::string>;  // Nodes may outlive statics.
  return names->insert(std::move(name)).first->c_str();
}

struct CallSite {
  PyCodeObject* code = nullptr;  // Owned, so that no other code takes its address.
  int instruction = 0;
  SourceLine where;  // Unknown in a library.
};

// Python finds a line by scanning its function's table from the start, which takes microseconds
// in a long function. The GIL guards this cache.
SourceLine line_of(PyFrameObject* frame) {
  constexpr std::size_t cache_size = 2048;
  static std::array<CallSite, cache_size> cache;

  PyCodeObject* code = PyFrame_GetCode(frame);
  nb::object owner = nb::steal(reinterpret_cast<PyObject*>(code));
  const int instruction = PyFrame_GetLasti(frame);
  const auto hash = (reinterpret_cast<std::uintptr_t>(code) / 16) + (instruction / 2);
  CallSite& site = cache[hash % cache_size];
  if (site.code == code && site.instruction == instruction) {
    return site.where;
  }
  SourceLine where;
  if (!is_library(frame)) {
    where = {intern(to_utf8(code->co_filename)), PyFrame_GetLineNumber(frame)};
  }
  const nb::object evicted = nb::steal(reinterpret_cast<PyObject*>(site.code));
  site = {reinterpret_cast<PyCodeObject*>(owner.release().ptr()), instruction, where};
  return where;
}

}  // namespace

SourceLine caller_line() {
  python::guard_thread_at_exit();
  if (!python::holds_gil()) {
    return {};
  }
  nb::object owner;
  for (PyFrameObject* frame = PyEval_GetFrame(); frame != nullptr;) {
    if (const SourceLine where = line_of(frame); where.known()) {
      return where;
    }
    frame = PyFrame_GetBack(frame);
    owner = nb::steal(reinterpret_cast<PyObject*>(frame));
  }
  return {};
}

}  // namespace pullback::detail::host

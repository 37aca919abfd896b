// Binds tables of functions that differ only in their names and what they compute.
#pragma once

#include <span>

#include "pullback/python/bindings.h"

namespace pullback::python {

template <class Function>
struct Entry {
  const char* name;
  Function* function;
  const char* doc;
};

inline constexpr auto about_broadcasting =
    "\n\nRaises ShapeError if the arguments do not broadcast.";

inline void define_each(nb::module_& module, std::span<const Entry<Array(const Array&)>> table) {
  for (const auto& [name, function, doc] : table) {
    module.def(name, [f = function](const ArrayLike& x) { return f(x); }, nb::arg("x"), doc);
  }
}

inline void define_each(nb::module_& module,
                        std::span<const Entry<Array(const Array&, const Array&)>> table) {
  for (const auto& [name, function, doc] : table) {
    module.def(
        name, [f = function](const ArrayLike& a, const ArrayLike& b) { return f(a, b); },
        nb::arg("x1"), nb::arg("x2"), text(doc, about_broadcasting).c_str());
  }
}

}  // namespace pullback::python

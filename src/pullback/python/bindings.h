// What every file of bindings needs: conversion of arguments, and a place in the module.
#pragma once

#include <nanobind/nanobind.h>

#include <optional>
#include <vector>

#include "pullback/graph/array.h"
#include "pullback/transforms/derivatives.h"

namespace pullback::python {

namespace nb = nanobind;

// A pullback array, a NumPy array, a scalar, or nested lists and tuples of those. Python's own
// scalars are weak. Anything else raises.
Array to_array(nb::handle object);
// Each item of an iterable.
Arrays to_arrays(nb::handle sequence);
// An integer, or a traced integer scalar.
Size to_size(nb::handle object);
// One size, or a sequence of them.
Shape to_shape(nb::handle object);
// Whatever `numpy.dtype` accepts.
DType to_dtype(nb::handle object);
std::optional<DType> to_optional_dtype(nb::handle object);
// None, an integer or a sequence of them.
std::optional<std::vector<int>> to_axes(nb::handle object);

nb::object from_size(const Size& size);
nb::object from_dtype(DType dtype);
// An undefined array becomes None.
nb::list from_arrays(const Arrays& arrays);
// None becomes an undefined array.
Arrays to_optional_arrays(nb::handle sequence);

// A Python function from a list of arrays to a sequence of them or Nones. The result may be called,
// copied and destroyed on any thread. The user's lines inside it are their own, whatever rule calls
// it.
Function to_function(nb::handle callable);

// Parameters that convert themselves, as does `Size`. Those that may be None need `.none()` or a
// default of None.
struct ArrayLike : Array {};
struct ArrayList : Arrays {};  // A result too.
struct ShapeLike : Shape {};
struct AxesLike : std::optional<std::vector<int>> {};
struct DTypeLike : std::optional<DType> {};

// Adds the methods that index an array.
void define_indexing(nb::class_<Array>& array);
// Adds those that hand its numbers to Python.
void define_exports(nb::class_<Array>& array);
// Adds the operators.
void define_operators(nb::class_<Array>& array);
// Adds the class itself.
void define_array(nb::module_& module);

// One of these at namespace scope adds a file's functions to the module `pullback._core`, after
// the class `Array` has been bound.
class Bindings {
 public:
  using Define = void (*)(nb::module_& module);

  explicit Bindings(Define define) noexcept;
  static void define_all(nb::module_& module);

 private:
  Define define_;
  const Bindings* next_;
};

}  // namespace pullback::python

#include "pullback/python/casters.h"

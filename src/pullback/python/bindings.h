// What every file of bindings needs: conversion of arguments, and a place in the module.
#pragma once

#include <nanobind/nanobind.h>

#include "pullback/graph/array.h"
#include "pullback/transforms/derivatives.h"

namespace pullback::python {

namespace nb = nanobind;

// A pullback array, a NumPy array, a scalar, or nested lists and tuples of those. Python's own
// scalars are weak. Anything else raises.
Array to_array(nb::handle object);
// Each item of a sequence.
Arrays to_arrays(nb::handle sequence);
// An integer, or a traced integer scalar.
Size to_size(nb::handle object);
// One size, or a sequence of them.
Shape to_shape(nb::handle object);
// Whatever `numpy.dtype` accepts.
DType to_dtype(nb::handle object);

nb::object from_size(const Size& size);
nb::object from_dtype(DType dtype);
nb::list from_arrays(const Arrays& arrays);

// A Python function from a list of arrays to a sequence of them. The result may be called, copied
// and destroyed on any thread. The user's lines inside it are their own, whatever rule calls it.
Function to_function(nb::handle callable);

// A parameter that `to_array` converts.
struct ArrayLike : Array {};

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

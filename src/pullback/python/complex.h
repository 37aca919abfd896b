// Complex arrays to and from NumPy's, whose parts alternate in memory.
#pragma once

#include "pullback/python/bindings.h"

namespace pullback::python {

// Copies aligned complex numbers whose parts have `part_dtype`. Strides count parts.
Array from_interleaved(const void* data, DType part_dtype, const Dims& dims, const Dims& strides);

// A new NumPy array with these parts. `reader` names the conversion in errors.
nb::object interleaved(const Tensor& real, const Tensor& imag, std::string_view reader);

}  // namespace pullback::python

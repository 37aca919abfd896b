// Operands whose meaning is more than their numbers. `pullback._foreign` deals with them.
#pragma once

#include <nanobind/nanobind.h>

namespace pullback::python {

// Whether its class was written in Python and offers NumPy an array, as those of pandas do.
bool is_foreign_array(nanobind::handle object);
// Whether it is a traced array that was computed from a table of pandas, and has its labels.
bool has_labels(nanobind::handle object);
// `result`, with the labels of `source` if that has any.
nanobind::object with_labels_of(nanobind::handle source, nanobind::object result);

}  // namespace pullback::python

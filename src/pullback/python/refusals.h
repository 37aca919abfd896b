// Raising errors in Python, and saying which argument was refused. A call that succeeds pays
// nothing.
#pragma once

#include <nanobind/nanobind.h>

#include "pullback/core/error.h"

namespace pullback::python {

// Makes `error` the current one of Python.
void set_error(Error error);

// Rethrows the current exception, with a note that converting `object` raised it.
[[noreturn]] void blame(nanobind::handle object);

// Passes the errors of the functions in `owner`, and in its classes, through `pullback._refusals`.
void explain_refusals(nanobind::handle owner);

}  // namespace pullback::python

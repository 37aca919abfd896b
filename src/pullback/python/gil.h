#pragma once

#include "pullback/core/function_ref.h"

namespace pullback::python {

// Whether this thread holds the GIL. Any thread may ask, even once the interpreter has gone.
bool holds_gil();

// Runs `body` with the GIL, on any thread. Unlike a scoped guard, it does not abort the process if
// the interpreter shuts down meanwhile.
void with_gil(FunctionRef<void()> body);

// From now on, a shutdown of the interpreter leaves this thread waiting wherever it is, and does
// not unwind its stack.
void guard_thread_at_exit();

}  // namespace pullback::python

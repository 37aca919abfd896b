#pragma once

#include "pullback/core/function_ref.h"

namespace pullback::python {

// Whether this thread holds the GIL. Any thread may ask, even once the interpreter has gone.
bool holds_gil();

// Runs `body` with the GIL, on any thread. Unlike a scoped guard, it does not abort the process if
// the interpreter shuts down meanwhile.
void with_gil(FunctionRef<void()> body);

// The one that runs signal handlers, and shuts the interpreter down.
bool is_main_thread();

// An interpreter that is shutting down ends a daemon thread by unwinding its stack, which aborts at
// the first destructor that needs the GIL. This waits for the process to end, as Python 3.14 does.
[[noreturn]] void wait_for_exit();

// From now on, a shutdown of the interpreter leaves this thread waiting wherever it is, and does
// not unwind its stack.
void guard_thread_at_exit();

}  // namespace pullback::python

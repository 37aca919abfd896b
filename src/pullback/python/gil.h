#pragma once

namespace pullback::python {

// Whether this thread holds the GIL. Any thread may ask, even once the interpreter has gone.
bool holds_gil();

}  // namespace pullback::python

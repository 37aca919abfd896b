// Who is calling, for the methods of `Array` that answer SciPy's own code in another way.
#pragma once

namespace pullback::python {

// Whether SciPy's code is running, or a function of NumPy's that it has called.
bool is_working_for_scipy();

}  // namespace pullback::python

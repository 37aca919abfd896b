// `chain` differs from a plain product only where that is NaN. So a nest first multiplies, and
// looks for NaN where it would show: after the arithmetic that passes it on.
#pragma once

#include "pullback/ir/nest.h"

namespace pullback::detail::compiler {

// Sets what the nest watches. `doubtful` are further steps that must not be NaN.
void take_products_as_plain(Nest& nest, const std::vector<Scalar>& doubtful);

}  // namespace pullback::detail::compiler

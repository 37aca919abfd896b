// The CPU cannot foresee where a look-up or a scatter will go, but the indices ahead are known.
#pragma once

#include "pullback/ir/nest.h"

namespace pullback::detail::compiler {

// Fetches ahead in the buffers that are `remote`, by their number.
void add_prefetches(Nest& nest, const std::vector<bool>& remote);

}  // namespace pullback::detail::compiler

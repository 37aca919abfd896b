#pragma once

#include <cstdint>
#include <optional>

#include "pullback/graph/array.h"

namespace pullback::detail {

// a - b for two integer scalars, if the way in which they were computed fixes it, as it does for
// i + 3 and i, or for 4 * (i + 1) and 4 * i.
std::optional<std::int64_t> known_difference(const Array& a, const Array& b);

}  // namespace pullback::detail

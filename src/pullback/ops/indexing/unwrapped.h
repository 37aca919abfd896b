#pragma once

#include <string_view>

#include "pullback/graph/array.h"

namespace pullback::detail {

// `checked_indices`, but a negative one raises too. `noun` is what the error calls it.
Array unwrapped_indices(std::string_view caller, std::string_view noun, const Array& indices,
                        const Size& size);

}  // namespace pullback::detail

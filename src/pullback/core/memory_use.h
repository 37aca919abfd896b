#pragma once

#include <cstddef>

namespace pullback::detail {

// The total of all requests of 128 KiB or more so far, for tests of what a program copies.
std::size_t bytes_allocated();

}  // namespace pullback::detail

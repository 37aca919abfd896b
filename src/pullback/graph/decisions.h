#pragma once

#include <cstdint>

namespace pullback::detail {

// How many bools and integers this thread has computed from values that are being differentiated.
// They are not traced, so code that branches on one gives no other sign of depending on its cause.
std::uint64_t decisions_made();

}  // namespace pullback::detail

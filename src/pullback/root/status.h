#pragma once

#include <cstdint>

namespace pullback::detail::newton {

// How a search stands. In a graph it is an int64 scalar.
// NOLINTNEXTLINE(cppcoreguidelines-use-enum-class): they are used as numbers.
enum Status : std::uint8_t { searching, found, lost, singular, not_finite, same_sign, jumps };

}  // namespace pullback::detail::newton

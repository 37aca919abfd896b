#pragma once

#include <cstdint>

namespace pullback::detail {

// A fixed sequence without a pattern that a model could share. Its numbers have either sign, and
// are between 0.5 and 1.5 in size. The generator is SplitMix64.
inline double scattered(std::uint64_t place) {
  std::uint64_t bits = (place + 1) * 0x9e3779b97f4a7c15U;
  bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9U;
  bits = (bits ^ bits >> 27) * 0x94d049bb133111ebU;
  bits ^= bits >> 31;
  return (bits % 2 == 0 ? 1 : -1) * (0.5 + static_cast<double>(bits >> 11) * 0x1p-53);
}

}  // namespace pullback::detail

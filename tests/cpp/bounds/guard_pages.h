// In this program every buffer of the engine lies against a page that may not be touched, so an
// access one byte past its end is a crash. CTest runs it once for each value of PULLBACK_LANES.
// Under AddressSanitizer that does the guarding instead.
#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <vector>

namespace pullback::testing {

enum class Side : std::uint8_t { neither, before, after };

// For the allocator.
inline std::atomic<Side> guarded_side = Side::neither;

// Runs `test` with a guard page on that side of each buffer that it allocates.
void guarded(Side side, const std::function<void()>& test);
// Once for each side.
void guarded(const std::function<void()>& test);

// Each of `edges` with its two neighbours.
std::vector<std::int64_t> either_side_of(const std::vector<std::int64_t>& edges);

}  // namespace pullback::testing

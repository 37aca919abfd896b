// What the engine does differently so that sanitizers and guard pages can see its faults.
#pragma once

#include <cstdint>

#ifdef __has_feature
#define PULLBACK_HAS_FEATURE(name) __has_feature(name)
#else
#define PULLBACK_HAS_FEATURE(name) 0
#endif

namespace pullback::detail {

enum class Sanitizer : std::uint8_t { none, address, thread };

// The one that the engine is compiled for. Generated kernels report their accesses to it too.
#if defined(__SANITIZE_ADDRESS__) || PULLBACK_HAS_FEATURE(address_sanitizer)
inline constexpr Sanitizer sanitizer = Sanitizer::address;
#elif defined(__SANITIZE_THREAD__) || PULLBACK_HAS_FEATURE(thread_sanitizer)
inline constexpr Sanitizer sanitizer = Sanitizer::thread;
#else
inline constexpr Sanitizer sanitizer = Sanitizer::none;
#endif

// Whether every buffer comes from `operator new` at its exact size, and goes straight back. Spare
// room and reuse would hide an overrun or a stale pointer. It is true under AddressSanitizer, and
// in the guard-page tests, which link a definition of their own.
extern const bool allocates_exactly;

}  // namespace pullback::detail

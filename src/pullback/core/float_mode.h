// The floating-point mode that the engine computes in, whatever its host has chosen.
#pragma once

#include <cfenv>
#include <cstdint>

namespace pullback::detail {

// Gives this thread IEEE 754's default mode during the scope: it rounds to nearest, keeps subnormal
// numbers and traps nothing. XLA and TensorFlow flush subnormal numbers to zero on their threads,
// as does a program linked with -ffast-math, and a new thread inherits its creator's mode.
class StandardFloatMode {
 public:
  StandardFloatMode() : must_restore_(!is_standard()) {
    if (must_restore_) [[unlikely]] {
      std::fegetenv(&hosts_);
      std::fesetenv(FE_DFL_ENV);
    }
  }
  StandardFloatMode(const StandardFloatMode&) = delete;
  StandardFloatMode& operator=(const StandardFloatMode&) = delete;
  ~StandardFloatMode() {
    if (must_restore_) [[unlikely]] {
      std::fesetenv(&hosts_);
    }
  }

 private:
  // One instruction, where saving and setting the environment takes hundreds of cycles.
  static bool is_standard() {
#ifdef __x86_64__
    constexpr std::uint32_t raised_flags = 0x3F;
    constexpr std::uint32_t all_traps_masked = 0x1F80;
    return (__builtin_ia32_stmxcsr() & ~raised_flags) == all_traps_masked;
#elif defined(__aarch64__)
    std::uint64_t control = 0;
    asm volatile("mrs %0, fpcr" : "=r"(control));
    return control == 0;
#else
    return false;
#endif
  }

  bool must_restore_;
  std::fenv_t hosts_;  // NOLINT(*-member-init): it is written before it is read.
};

}  // namespace pullback::detail

#include "pullback/core/simd/lanes.h"

#include <cstdlib>

namespace pullback::detail {

bool has_wide_lanes() {
#ifdef __x86_64__
  static const bool wide = [] {
    const char* setting = std::getenv("PULLBACK_LANES");
    const bool turned_off = setting != nullptr && std::strtol(setting, nullptr, 10) < 4;
    return !turned_off && __builtin_cpu_supports("avx2") != 0;
  }();
  return wide;
#else
  return false;
#endif
}

}  // namespace pullback::detail

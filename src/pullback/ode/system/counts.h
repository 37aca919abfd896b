// What this process's solves have built, for tests of how that grows with a model.
#pragma once

#include <cstdint>

namespace pullback::detail::integration {

// The values of all routines' graphs, and the steps of their scalar programs.
std::int64_t routine_steps_built();

}  // namespace pullback::detail::integration

// Looking for a direction in which a posterior has no finite mass.
#pragma once

#include <optional>
#include <string>

#include "pullback/infer/sampling/density.h"

namespace pullback::infer::detail {

// Follows coordinate `i` outward both ways from a draw, where `scale` is about its spread. If the
// density has not fallen off where the floating-point numbers end, the result says so.
std::optional<std::string> endless_tail(const Density& density, const Point& draw, std::int64_t i,
                                        double scale);

}  // namespace pullback::infer::detail

#pragma once

#include <memory>

#include "pullback/ode/model/model.h"

namespace pullback::detail::integration {

// Applies the solve to its settings and its sources. The results are ys, the end time and the
// report.
Arrays apply_solve(const std::shared_ptr<const Model>& model, Arrays inputs);

}  // namespace pullback::detail::integration

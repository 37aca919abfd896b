#pragma once

#include <memory>

#include "pullback/ode/model/model.h"

namespace pullback::detail::integration {

// Applies the solve to its settings and its sources. The results are ys, the end time, the report
// and the token. With the token of a dense solve as one more input, it reads ys from that solve's
// steps, and the other results mean nothing.
Arrays apply_solve(const std::shared_ptr<const Model>& model, Arrays inputs);

}  // namespace pullback::detail::integration

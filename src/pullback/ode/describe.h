#pragma once

#include "pullback/graph/described.h"
#include "pullback/ode/model/model.h"

namespace pullback::detail::integration {

// For `explain`: a line for each switch and event of a solve with inputs of these types.
std::string describe_switches(const Model& model, const std::optional<TensorTypes>& inputs);

}  // namespace pullback::detail::integration

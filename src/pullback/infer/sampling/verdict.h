// Whether a run can be trusted, and what to try if it cannot.
#pragma once

#include <string>
#include <vector>

#include "pullback/infer/sampling/chain.h"

namespace pullback::infer::detail {

// A sentence or two for each fault of `samples`, which `chains` drew. `positions` are its draws in
// the chains' coordinates.
std::vector<std::string> faults_of(const Samples& samples, const Array& positions,
                                   const std::vector<const Chain*>& chains, const Density& density);

}  // namespace pullback::infer::detail

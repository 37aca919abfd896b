// Whether a traced rule is linear in its arguments, which are seeds: tangents or cotangents.
#pragma once

#include <string>
#include <vector>

#include "pullback/graph/stage.h"

namespace pullback::detail {

struct SeedDependence {
  bool varies = false;
  const Instruction* nonlinear_at = nullptr;
};

// Whether it is linear in its floating inputs together, so that a constant one must be zero.
bool is_additive(const Op& op);

// False if it plainly is not linear in the `varying` inputs: certain for an elementwise operation.
bool may_be_linear(const Op& op, const Flags& varying);

// How each value depends on the seeds. Raises TraceError, which speaks of the rule as `subject`, if
// a result is not linear. Operations that hold a graph, and callbacks, are taken on trust.
std::vector<SeedDependence> require_linear(const std::string& subject, const Staged& staged,
                                           bool transposing);

// Unlike `require_linear`, this takes nothing on trust.
bool is_surely_linear(const Staged& staged);

}  // namespace pullback::detail

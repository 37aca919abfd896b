// What the degrees of a traced rule say of it. Its arguments are seeds: tangents or cotangents.
#pragma once

#include <string>

#include "pullback/analysis/degrees.h"
#include "pullback/graph/stage.h"

namespace pullback::detail {

// Those of the graph's inputs: the seeds vary, and what the rule captures does not.
Degrees seed_degrees(const Staged& staged);

// The degrees of all values. Raises TraceError, which speaks of the rule as `subject`, if that of a
// result is higher. An unknown one is taken on trust.
Degrees require_linear(const std::string& subject, const Staged& staged, bool transposing);

// Whether no degree is unknown or higher, and every constant term is known to be zero.
bool is_surely_linear(const Staged& staged);

}  // namespace pullback::detail

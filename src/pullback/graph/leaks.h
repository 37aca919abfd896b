// A value that outlives a derivative's trace keeps its numbers. Computing on with it would treat it
// as a constant, and so drop a gradient silently. Only derivative rules may do that.
#pragma once

#include "pullback/graph/array.h"

namespace pullback::detail {

// Marks this thread as running the rules of a tape, whose trace has ended.
class RulesScope {
 public:
  RulesScope();
  RulesScope(const RulesScope&) = delete;
  RulesScope& operator=(const RulesScope&) = delete;
  ~RulesScope();
};

// For an `x` all of whose traces have ended. Raises TraceError, except in a `RulesScope`.
void refuse_leaked(const Array& x);

}  // namespace pullback::detail

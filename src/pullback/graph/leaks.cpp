#include "pullback/graph/leaks.h"

#include "pullback/graph/trace.h"

namespace pullback::detail {
namespace {

thread_local int rules_running = 0;

}  // namespace

RulesScope::RulesScope() { ++rules_running; }
RulesScope::~RulesScope() { --rules_running; }

void refuse_leaked(const Array& x) {
  if (rules_running == 0) {
    throw TraceError("A traced value, made at ", x.node()->line, ", has leaked out of `",
                     x.node()->trace->caller, "`, and no derivative would follow it now. ",
                     "Return it from the function, as with `has_aux`, or store ",
                     "`pb.stop_gradient(x)` if it is meant as a constant.");
  }
}

}  // namespace pullback::detail

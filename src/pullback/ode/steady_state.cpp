// A fixed state is the end of a stiff solve that runs until it is at rest, and is differentiated as
// that solve. So whatever f conserves is kept, and a state that depends on the way there, as the
// end of an epidemic does, has its true derivative.
#include "pullback/ode/steady_state.h"

#include <limits>

#include "pullback/ode/cycle.h"
#include "pullback/ode/operations.h"
#include "pullback/ops/elementwise/arithmetic.h"
#include "pullback/ops/shape/create.h"

namespace pullback::ode {

Arrays steady_state(const Field& f, const Arrays& y0, const Arrays& args,
                    const SteadyOptions& options) try {
  using namespace detail::integration;  // NOLINT(google-build-using-namespace)
  for (const Event& event : options.events) {
    if (!event.action && !event.timed_action) {
      throw ValueError(
          "ode.steady_state: an event must have an action, and cannot stop the solve.");
    }
  }
  const bool is_periodic = options.period.defined();
  Options own{.t0 = options.t0.defined() ? options.t0 : Array(0.0),
              .method = is_periodic ? Method::automatic : Method::rodas5p,
              .rtol = options.rtol,
              .atol = options.atol,
              .events = options.events,
              .max_steps = options.max_steps,
              .on_failure = options.raises ? OnFailure::raise : OnFailure::status,
              .mass = options.mass};
  for (Event& event : own.events) {
    event.outputs_before = {};
  }
  const Array never = full({1}, std::numeric_limits<double>::infinity());
  const Posed posed(f, y0, never, args, own, [&](Model& model) {
    model.caller = "ode.steady_state";
    model.seeks_rest = !is_periodic;
  });
  const Array state =
      is_periodic ? posed.mass.marked(cycle_approached(posed, options.period, options.raises))
                  : element(apply_solve(posed.traced.model, posed.inputs)[0], 0);
  return posed.layout.unflatten(posed.mass.users_part(state));
} catch (Error& error) {
  error.locate(current_line());
  throw;
}

}  // namespace pullback::ode

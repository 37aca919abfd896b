// The settings of a solve, and how it can end.
#pragma once

#include <cstdint>
#include <functional>
#include <variant>
#include <vector>

#include "pullback/sparse/matrix.h"

namespace pullback::ode {

// The last takes the steps of `dopri5`, and those of `rodas5p` wherever they would cost less.
enum class Method : std::uint8_t { dopri5, tsit5, dop853, rodas5p, automatic };

// How reverse mode gets its gradient. All three differentiate the steps that were taken.
enum class Adjoint : std::uint8_t {
  discrete,   // A sweep back over stored states, or over checkpoints past a memory budget.
  forward,    // A tangent for each input.
  backsolve,  // A sweep back over states that are solved for again, backward in time.
};

enum class OnFailure : std::uint8_t { raise, status };

enum class Status : std::uint8_t {
  ok,
  max_steps,
  stiff,
  step_underflow,
  not_finite,
  chattering,
  grazing,
  hidden_jump,
  ill_conditioned,
  too_stiff,
  high_index,
  inconsistent
};

// From (t, y, args) to arrays like y: the slope, or the state after an event.
using Field = std::function<Arrays(const Array& t, const Arrays& y, const Arrays& args)>;
using Condition = std::function<Array(const Array& t, const Arrays& y, const Arrays& args)>;
using TimedAction =
    std::function<Arrays(const Array& t, const Arrays& y, const Arrays& args, const Array& index)>;

struct Event {
  // Calls `action` at each of `times` that lies in the span, ties in index order.
  static Event at(Array times, TimedAction action, Array outputs_before = {}) {
    return {.times = std::move(times),
            .timed_action = std::move(action),
            .outputs_before = std::move(outputs_before)};
  }

  // When this scalar crosses zero, the state becomes `action`. Without one the solve stops.
  Condition condition;
  Field action;
  // 1 for rising crossings alone and -1 for falling ones, in the order of integration.
  int direction = 0;

  Array times;
  TimedAction timed_action;
  // A bool, or one for each of `ts`: whether an output at one of the times is the state before it.
  Array outputs_before;
};

// The M of M y' = f, on the elements of y in order. An array is a matrix, or a vector for a
// diagonal.
using Mass = std::variant<std::monostate, Array, sparse::Matrix>;

// An undefined array takes the default.
struct Options {
  Array t0;  // By default ts[0].
  Method method = Method::automatic;
  Array rtol;  // By default 1e-6, or 1e-4 in float32.
  // One for all of y, or one for each of its arrays. By default it follows each state's own size.
  Arrays atol;
  std::vector<Event> events;
  Array stops;  // Times at which a step must end.
  Adjoint adjoint = Adjoint::discrete;
  // Whether to find the piecewise operations of f and stop at each change of piece.
  bool switches = true;
  // Whether f returns further arrays after the slope, to be saved at ts.
  bool has_aux = false;
  Array first_step;
  Array max_step;
  std::int64_t max_steps = 100'000;
  OnFailure on_failure = OnFailure::raise;
  // A singular one makes a DAE, which must have index 1.
  Mass mass;
  // Whether the solution can be called for the state at any time.
  bool dense = false;
};

}  // namespace pullback::ode

#include "pullback/ode/system/stepper_functions.h"

#include "pullback/ode/system/manifold.h"
#include "pullback/ops/families.h"
#include "pullback/ops/shape/create.h"
#include "pullback/transforms/tape.h"

namespace pullback::detail::integration {
namespace {

using Evaluation = Array (Problem::*)(const Array&, const Array&, const Array&,
                                      const Arrays&) const;

// The tape of the slope or the guards, as a function of (t, y).
Tape tape_of(const Problem& problem, Evaluation evaluate, const Array& t, const Array& y,
             const Array& modes, const Arrays& parameters) {
  const auto f = [&](const Arrays& x) {
    return Arrays{(problem.*evaluate)(x[0], x[1], modes, parameters)};
  };
  return {"ode.solve", f, {t, y}, {true, true}};
}

Arrays along(const Tape& tape, const Array& dt, const Array& dy) {
  return {or_zeros(tape.push_forward({dt, dy})[0], tape.outputs()[0])};
}

}  // namespace

Form make_form(const Problem& problem, int kind, int order, const Occasion& occasion) {
  const Dims time{};
  const Dims modes{problem.mode_count};
  const Dims state{problem.size};
  using In = const Arrays&;
  switch (kind_of(kind)) {
    case FormKind::slope:
      return {{time, modes}, {state}, [&](In fixed, In moving, In parameters) {
                return Arrays{problem.slope(fixed[0], moving[0], fixed[1], parameters)};
              }};
    case FormKind::linear:
      return {{time, modes, time}, {state, state}, [&](In fixed, In moving, In parameters) {
                return along(
                    tape_of(problem, &Problem::slope, fixed[0], moving[0], fixed[1], parameters),
                    fixed[2], moving[1]);
              }};
    case FormKind::product:
      return {{time, modes, state, state}, {}, [&](In fixed, In, In parameters) {
                return along(
                    tape_of(problem, &Problem::slope, fixed[0], fixed[2], fixed[1], parameters), {},
                    fixed[3]);
              }};
    case FormKind::jacobian:
      return {{time, modes, state}, {}, [&](In fixed, In, In parameters) {
                return Arrays{jacobian_entries(problem, fixed[0], fixed[2], fixed[1], parameters)};
              }};
    case FormKind::decide:
      return {{time, modes, state, {problem.guard_count}}, {}, [&](In fixed, In, In parameters) {
                return Arrays{problem.decide(fixed[0], fixed[2], fixed[1], fixed[3], parameters)};
              }};
    case FormKind::guards:
    case FormKind::long_guards:
      return {{time, modes, state}, {}, [&](In fixed, In, In parameters) {
                return Arrays{problem.guards(fixed[0], fixed[2], fixed[1], parameters)};
              }};
    case FormKind::timed_guards:
      return {{time, modes, state}, {}, [&](In fixed, In, In parameters) {
                return Arrays{problem.timed_guards(fixed[0], fixed[1], parameters)};
              }};
    case FormKind::pulses:
    case FormKind::timed_pulses:
      return {{time, modes, state}, {}, [&problem, kind](In fixed, In, In parameters) {
                return Arrays{problem.pulses(fixed[0], fixed[2], fixed[1], parameters,
                                             kind_of(kind) == FormKind::pulses)};
              }};
    case FormKind::guard_rates:
      return {{time, modes, state, state}, {}, [&](In fixed, In, In parameters) {
                const Manifold manifold(problem, fixed[0], fixed[2], fixed[1], parameters);
                return along(
                    tape_of(problem, &Problem::guards, fixed[0], fixed[2], fixed[1], parameters),
                    ones({}), manifold.rate(fixed[0], fixed[2], fixed[3]));
              }};
    default:
      return make_jump_form(problem, kind, order, occasion);
  }
}

}  // namespace pullback::detail::integration

#include "pullback/ode/solve.h"

#include <limits>
#include <utility>

#include "pullback/ode/driver/member_progress.h"
#include "pullback/ode/operations.h"
#include "pullback/ode/posed.h"
#include "pullback/ops/elementwise/arithmetic.h"
#include "pullback/ops/families.h"
#include "pullback/ops/indexing/take.h"
#include "pullback/ops/shape/create.h"
#include "pullback/ops/shape/shape.h"
#include "pullback/ops/shape/size.h"
#include "pullback/transforms/derivatives.h"
#include "pullback/transforms/vmap.h"

namespace pullback::ode {
namespace {

using namespace detail::integration;  // NOLINT(google-build-using-namespace)

// The further results of f at the outputs. After an event has stopped the solve they repeat, and
// after a failure they are NaN.
Arrays saved_aux(const TracedSolve& traced, const Array& ts, const Array& ys, const Array& t0,
                 const Array& y0, const Array& t_end, const Array& ok) {
  const Array missed = abs(ts - t0) > abs(t_end - t0);
  // What a failed solve never reached must not raise in f.
  const Array lost = missed & ~ok;
  detail::Batched inputs{
      {where(lost, t0, where(missed, t_end, ts)), where(expand_dims(lost, 1), y0, ys)},
      {true, true}};
  for (const int parameter : traced.aux->parameters) {
    inputs.arrays.push_back(traced.parameters[parameter]);
    inputs.batched.push_back(false);
  }
  const detail::Batched results = detail::replay_batched(traced.aux->graph, inputs, ts.shape(0));
  Arrays aux;
  for (std::size_t i = 0; i < results.arrays.size(); ++i) {
    const Array saved = detail::with_members(results.arrays[i], results.batched[i], ts.shape(0));
    Shape column(saved.rank(), 1);
    column[0] = ts.shape(0);
    aux.push_back(
        is_floating(saved.dtype())
            ? where(reshape(lost, column), std::numeric_limits<double>::quiet_NaN(), saved)
            : saved);
  }
  return traced.aux_parts.join(std::move(aux));
}

}  // namespace

Solution solve(const Posed& posed, const Array& ts) {
  const StateLayout& layout = posed.layout;
  const TracedSolve& traced = posed.traced;
  const Array times = as_times(ts, "`ts`");
  const Array& t0 = posed.inputs[settings + start_time];
  const Array& start = posed.inputs[settings + start_state];
  Arrays outputs = apply_solve(traced.model, posed.inputs);
  outputs[0] = posed.mass.marked(outputs[0]);

  const Array ys =
      posed.places.defined() ? detail::take_checked(outputs[0], posed.places, 0) : outputs[0];
  const Size last = times.shape(0) - 1;
  const auto reported = [&](std::size_t offset) {
    return element(outputs[2], offset / sizeof(Index));
  };
  Solution solution{
      .ys = layout.unflatten(posed.mass.users_part(ys)),
      .ts = is_floating(ts.dtype()) ? ts : times,
      .y_end = layout.unflatten(posed.mass.users_part(element(outputs[0], last))),
      .event = reported(offsetof(Report, event)),
      .status = reported(offsetof(Report, status)),
      .stats = {reported(offsetof(Report, steps)), reported(offsetof(Report, rejected)),
                reported(offsetof(Report, evaluations)), reported(offsetof(Report, switches)),
                reported(offsetof(Report, stiff_attempts))},
  };
  solution.ok = solution.status == static_cast<int>(Status::ok);
  // Indexing checks a length that is known only at run time.
  const Array t_last = last.is_fixed() ? element(times, last) : take(times, -1);
  const Array t_end = where(solution.ok & (solution.event < 0), t_last, outputs[1]);
  solution.t_end = astype(t_end, solution.ts.dtype());
  if (traced.aux) {
    solution.aux = saved_aux(traced, times, ys, t0, start, t_end, solution.ok);
  }
  if (traced.model->is_dense) {
    solution.dense = {traced.model, posed.inputs};
    solution.dense.arrays[settings + start_state] = posed.mass.marked(start);
    solution.dense.arrays.push_back(outputs[3]);
  }
  return solution;
}

Solution solve(const Field& f, const Arrays& y0, const Array& ts, const Arrays& args,
               const Options& options) {
  try {
    return solve(Posed(f, y0, ts, args, options, [](Model&) {}), ts);
  } catch (Error& error) {
    error.locate(current_line());
    throw;
  }
}

}  // namespace pullback::ode

#include "pullback/ode/solve.h"

#include <limits>
#include <utility>

#include "pullback/ode/driver/member_progress.h"
#include "pullback/ode/operations.h"
#include "pullback/ode/tracing.h"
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

Array number(const Array& given, double fallback, std::string_view name) {
  if (given.defined() && given.rank() != 0) {
    throw ShapeError("ode.solve: ", name, " must be a scalar, but has shape ", given.shape(), ".");
  }
  return astype(given.defined() ? given : Array(fallback), DType::float64);
}

Array absolute_tolerances(const Arrays& given, const StateLayout& layout) {
  if (given.empty()) {
    return zeros({layout.size});
  }
  Arrays arrays = given.size() == 1 ? Arrays(layout.shapes.size(), given[0]) : given;
  for (std::size_t i = 0; i < arrays.size() && i < layout.shapes.size(); ++i) {
    arrays[i] = detail::broadcast_as("ode.solve: atol", arrays[i], layout.shapes[i]);
  }
  return layout.flatten(arrays, "atol");
}

// In the order of `Setting`.
Arrays settings_of(const Options& options, const StateLayout& layout) {
  if (options.max_steps < 1) {
    throw ValueError("ode.solve: max_steps must be positive, but is ", options.max_steps, ".");
  }
  const Array controls = stack({
      number(options.rtol, layout.dtype == DType::float32 ? 1e-4 : 1e-6, "rtol"),
      number(options.first_step, 0, "first_step"),
      number({}, options.first_step.defined() ? 1 : 0, ""),
      number(options.max_step, std::numeric_limits<double>::infinity(), "max_step"),
  });
  const Array stops = options.stops.defined() ? as_times(options.stops, "`stops`") : zeros({0});
  return {Array(Tensor::scalar(true)), stop_gradient(controls),
          stop_gradient(absolute_tolerances(options.atol, layout)), stop_gradient(stops)};
}

// For an axis that is known not to be empty.
Array element(const Array& x, const Size& index) { return squeeze(slice(x, 0, index, 1), {0}); }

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
  return aux;
}

Solution solve_unlocated(const Field& f, const Arrays& y0, const Array& ts, const Arrays& args,
                         const Options& options) {
  const StateLayout layout(y0);
  if (ts.rank() == 0 || ts.shape(0) == 0) {
    throw ShapeError("ode.solve: `ts` must be a vector of at least one time, but has shape ",
                     ts.shape(), ". To solve from a to b, pass [a, b].");
  }
  const Array times = as_times(ts, "`ts`");
  // Indexing checks a length that is known only at run time.
  const auto time_at = [&](int index) {
    return times.shape(0).is_fixed() ? element(times, index < 0 ? times.shape(0) - 1 : Size(index))
                                     : take(times, index);
  };
  const Array t0 = options.t0.defined() ? number(options.t0, 0, "t0") : time_at(0);
  const Array start = layout.flatten(y0, "y0");
  const TracedSolve traced = trace(f, layout, args, options);

  Arrays inputs = settings_of(options, layout);
  inputs.insert(inputs.end(), {start, t0, times});
  inputs.insert(inputs.end(), traced.schedules.begin(), traced.schedules.end());
  inputs.insert(inputs.end(), traced.parameters.begin(), traced.parameters.end());
  const Arrays outputs = apply_solve(traced.model, std::move(inputs));

  const Array& ys = outputs[0];
  const auto reported = [&](std::size_t offset) {
    return element(outputs[2], offset / sizeof(Index));
  };
  Solution solution{
      .ys = layout.unflatten(ys),
      .ts = is_floating(ts.dtype()) ? ts : times,
      .y_end = layout.unflatten(element(ys, times.shape(0) - 1)),
      .event = reported(offsetof(Report, event)),
      .status = reported(offsetof(Report, status)),
      .stats = {reported(offsetof(Report, steps)), reported(offsetof(Report, rejected)),
                reported(offsetof(Report, evaluations)), reported(offsetof(Report, switches))},
  };
  solution.ok = solution.status == static_cast<int>(Status::ok);
  const Array t_end = where(solution.ok & (solution.event < 0), time_at(-1), outputs[1]);
  solution.t_end = astype(t_end, solution.ts.dtype());
  if (traced.aux) {
    solution.aux = saved_aux(traced, times, ys, t0, start, t_end, solution.ok);
  }
  return solution;
}

}  // namespace

Solution solve(const Field& f, const Arrays& y0, const Array& ts, const Arrays& args,
               const Options& options) {
  try {
    return solve_unlocated(f, y0, ts, args, options);
  } catch (Error& error) {
    error.locate(current_line());
    throw;
  }
}

}  // namespace pullback::ode

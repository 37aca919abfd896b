#include "pullback/ode/posed.h"

#include <limits>

#include "pullback/ode/system/call.h"
#include "pullback/ops/complex/complex.h"
#include "pullback/ops/elementwise/arithmetic.h"
#include "pullback/ops/indexing/search.h"
#include "pullback/ops/indexing/take.h"
#include "pullback/ops/reduce/cumulative.h"
#include "pullback/ops/shape/create.h"
#include "pullback/ops/shape/shape.h"
#include "pullback/ops/shape/size.h"
#include "pullback/transforms/derivatives.h"

namespace pullback::detail::integration {
namespace {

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
    arrays[i] = layout.parts.is_complex(i) ? make_complex(arrays[i], arrays[i]) : arrays[i];
  }
  return layout.flatten(arrays, "atol");
}

// In the order of `Setting`.
Arrays settings_of(const ode::Options& options, const StateLayout& layout, const MassForm& mass) {
  if (options.max_steps < 1) {
    throw ValueError("ode.solve: max_steps must be positive, but is ", options.max_steps, ".");
  }
  const Array controls = stack({
      number(options.rtol, layout.dtype == DType::float32 ? 1e-4 : 1e-6, "rtol"),
      number(options.first_step, 0, "first_step"),
      number({}, options.first_step.defined() ? 1 : 0, ""),
      number(options.max_step, std::numeric_limits<double>::infinity(), "max_step"),
      number({}, options.on_failure == ode::OnFailure::raise ? 1 : 0, ""),
      number({}, 0, ""),
  });
  const Array stops = options.stops.defined() ? as_times(options.stops, "`stops`") : zeros({0});
  return {Array(Tensor::scalar(true)),
          stop_gradient(controls),
          stop_gradient(mass.tolerances(absolute_tolerances(options.atol, layout))),
          stop_gradient(stops),
          zeros({0}, DType::boolean),
          zeros({0})};
}

// A row for each event that marks the outputs before it. Undefined if none does.
Array early_marks(const ode::Options& options, Model& model, const Size& outputs) {
  Arrays rows;
  for (std::size_t i = 0; i < options.events.size(); ++i) {
    const Array& marks = options.events[i].outputs_before;
    if (!marks.defined()) {
      continue;
    }
    if (marks.dtype() != DType::boolean || !options.events[i].times.defined()) {
      throw TypeError("ode.Event.at: `outputs` must be \"before\", \"after\", or bools like `ts`.");
    }
    if (marks.rank() == 0 && !marks.is_traced()) {
      model.events[i].follows_outputs = marks.item<bool>();
      continue;
    }
    model.events[i].early_row = static_cast<int>(rows.size());
    rows.push_back(
        conform(marks.rank() == 0 ? broadcast_to(marks, {outputs}) : marks, {outputs}, [&] {
          return text("ode.solve: an event's `outputs` must have a bool for each of the ", outputs,
                      " times of `ts`, but has shape ", marks.shape());
        }));
  }
  return rows.empty() ? Array() : stack(rows);
}

// The solver gives its outputs in order, so of those at one time, the earliest must come first.
Array order_of_outputs(const Array& times, const Array& marks) {
  const Array previous = take_checked(times, maximum(arange(times.shape(0)) - 1, 0), 0);
  const Array runs = cumsum(astype(times != previous, DType::int64));
  return argsort(runs * Array(marks.shape(0) + 1) - sum(marks, Axes{0}));
}

}  // namespace

Array element(const Array& x, const Size& index) { return squeeze(slice(x, 0, index, 1), {0}); }

Posed::Posed(const ode::Field& f, const Arrays& y0, const Array& ts, const Arrays& args,
             const ode::Options& options, FunctionRef<void(Model&)> adjust)
    : layout(y0), mass(layout.real_form(options.mass), layout.size, options.method) {
  if (ts.rank() == 0 || ts.shape(0) == 0) {
    throw ShapeError("ode.solve: `ts` must be a vector of at least one time, but has shape ",
                     ts.shape(), ". To solve from a to b, pass [a, b].");
  }
  Array times = as_times(ts, "`ts`");
  // Indexing checks a length that is known only at run time.
  const Array t0 = options.t0.defined()        ? number(options.t0, 0, "t0")
                   : times.shape(0).is_fixed() ? element(times, 0)
                                               : take(times, 0);
  const Array start = mass.start(layout.flatten(y0, "y0"));
  traced = trace(f, layout, mass, args, options);
  adjust(*traced.model);

  inputs = settings_of(options, layout, mass);
  if (const Array marks = early_marks(options, *traced.model, times.shape(0)); marks.defined()) {
    const Array order = order_of_outputs(times, marks);
    times = take_checked(times, order, 0);
    inputs[early_outputs] = ravel(take_checked(marks, order, 1));
    places = argsort(order);
  }
  inputs.insert(inputs.end(), {start, t0, times});
  inputs.insert(inputs.end(), traced.schedules.begin(), traced.schedules.end());
  inputs.insert(inputs.end(), traced.parameters.begin(), traced.parameters.end());
}

}  // namespace pullback::detail::integration

// Differential equations, on lists of arrays. `pullback.ode` adds the trees.
#include <nanobind/stl/optional.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include "pullback/ode/solve.h"
#include "pullback/python/bindings.h"

namespace pullback::python {
namespace {

using namespace nb::literals;

// A Python function of [t, *y], with the index of a scheduled event last.
Arrays call(const Function& f, const Array& t, const Arrays& y, const Array& index = {}) {
  Arrays arguments{t};
  arguments.insert(arguments.end(), y.begin(), y.end());
  if (index.defined()) {
    arguments.push_back(index);
  }
  return f(arguments);
}

ode::Field to_field(nb::handle callable) {
  return [f = to_function(callable)](const Array& t, const Arrays& y, const Arrays& /*args*/) {
    return call(f, t, y);
  };
}

Array to_setting(nb::handle given) { return given.is_none() ? Array() : to_array(given); }

// From (condition, action, direction, times).
ode::Event to_event(nb::handle parts) {
  if (!parts[3].is_none()) {
    return ode::Event::at(
        to_array(parts[3]),
        [f = to_function(parts[1])](const Array& t, const Arrays& y, const Arrays& /*args*/,
                                    const Array& index) { return call(f, t, y, index); });
  }
  return {
      .condition = [f = to_function(parts[0])](const Array& t, const Arrays& y,
                                               const Arrays& /*args*/) { return call(f, t, y)[0]; },
      .action = parts[1].is_none() ? nullptr : to_field(parts[1]),
      .direction = nb::cast<int>(parts[2]),
  };
}

ode::Options to_options(const nb::kwargs& given) {
  ode::Options options{
      .t0 = to_setting(given["t0"]),
      .method = static_cast<ode::Method>(nb::cast<int>(given["method"])),
      .rtol = to_setting(given["rtol"]),
      .atol = to_arrays(given["atol"]),
      .stops = to_setting(given["stops"]),
      .adjoint = static_cast<ode::Adjoint>(nb::cast<int>(given["adjoint"])),
      .switches = nb::cast<bool>(given["switches"]),
      .has_aux = nb::cast<bool>(given["has_aux"]),
      .first_step = to_setting(given["first_step"]),
      .max_step = to_setting(given["max_step"]),
      .max_steps = nb::cast<std::int64_t>(given["max_steps"]),
      .on_failure = static_cast<ode::OnFailure>(nb::cast<int>(given["on_failure"])),
  };
  for (const nb::handle event : given["events"]) {
    options.events.push_back(to_event(event));
  }
  return options;
}

// ys, aux, y_end, and the rest of the solution.
std::tuple<ArrayList, ArrayList, ArrayList, ArrayList> solve(const nb::callable& f,
                                                             const ArrayList& y0,
                                                             const ArrayLike& ts,
                                                             const nb::kwargs& options) {
  ode::Solution solution = ode::solve(to_field(f), y0, ts, {}, to_options(options));
  const ode::Stats& stats = solution.stats;
  return {{std::move(solution.ys)},
          {std::move(solution.aux)},
          {std::move(solution.y_end)},
          {{solution.ts, solution.t_end, solution.event, solution.ok, solution.status, stats.steps,
            stats.rejected, stats.evaluations, stats.switches}}};
}

const Bindings bindings([](nb::module_& module) {
  module.def("ode_solve", solve, "f"_a, "y0"_a, "ts"_a, "options"_a);
});

}  // namespace
}  // namespace pullback::python

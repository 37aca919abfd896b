#include "pullback/ode/ivp.h"

#include <algorithm>
#include <utility>

#include "pullback/ode/adjoint/landmarks.h"
#include "pullback/ode/landmark_points.h"
#include "pullback/ode/posed.h"
#include "pullback/ode/system/call.h"
#include "pullback/ops/elementwise/arithmetic.h"
#include "pullback/ops/indexing/ragged.h"
#include "pullback/ops/indexing/take.h"
#include "pullback/ops/reduce/reduce.h"
#include "pullback/ops/shape/create.h"
#include "pullback/ops/shape/shape.h"
#include "pullback/ops/shape/size.h"
#include "pullback/transforms/derivatives.h"

namespace pullback::detail::integration {
namespace {

std::string refusal(std::string_view what, std::string_view remedy) {
  return text("vmap: the number of ", what, " may differ between the members, so only the first ",
              "and the last can be read, as in ", remedy);
}

// `at` must not raise for the place 0 of an empty list.
Arrays listed(const Array& count, FunctionRef<Arrays(const Array& places)> at, const Axes& axes,
              const std::string& refusal) {
  return ragged(
      count, [&](const Size& size) { return at(arange(size)); },
      [&](bool last) { return at(last ? expand_dims(maximum(count - 1, 0)) : index_array({0})); },
      axes, refusal);
}

// Its span ends where an event stopped the solve. A derivative solves again, and must go on to that
// time even if it finds the event a little sooner.
ode::DenseOutput dense_to_the_stop(const ode::Solution& solution, const Array& end) {
  ode::DenseOutput dense = solution.dense;
  const Array stopped = solution.event >= 0;
  const Array given = dense.arrays[controls];
  dense.arrays[controls] = where(stopped & (arange(given.shape(0)) == +passes_stops), 1.0, given);
  dense.arrays[settings + output_times] = stop_gradient(where(stopped, solution.t_end, end));
  return dense;
}

class Reader {
 public:
  Reader(const IvpResult& result, const Array& y0, const IvpRequest& request)
      : solution_(result.solution),
        dense_(result.dense),
        y0_(y0),
        start_(astype(request.start, DType::float64)),
        end_(astype(request.end, DType::float64)) {}

  // Each gives times and states.

  [[nodiscard]] Arrays at_steps() const {
    const Array inner = landmark_count(solution_.dense, step_list);
    const Array stopped = solution_.event >= 0;
    // An event at the very start has no crossing of its own, and moves with the start.
    const Array at_once = stopped & (solution_.t_end == start_);
    const Array t_last = where(at_once, start_, where(stopped, solution_.t_end, end_));
    const Array y_last = where(at_once, y0_, solution_.y_end[0]);
    const Arrays ends[] = {{expand_dims(start_), expand_dims(y0_, 1)},
                           {expand_dims(t_last), expand_dims(y_last, 1)}};
    const auto whole = [&](const Size& count) {
      const Arrays between = points(step_list, arange(count - 2));
      const Array t = concat({ends[0][0], between[0], ends[1][0]});
      const Array y = concat({ends[0][1], matrix_transpose(between[1]), ends[1][1]}, 1);
      // A slice gives both the very size `count`, and leaves no check behind.
      return Arrays{slice(t, 0, 0, count), slice(y, 1, 0, count)};
    };
    return ragged(
        inner + 2, whole, [&](bool last) { return ends[last]; }, {0, 1},
        refusal("steps of a solve_ivp", "sol.y[:, -1]. For more, give `t_eval`."));
  }

  [[nodiscard]] Arrays up_to_the_stop(const Array& times, const Array& ys) const {
    const Array& t_end = solution_.t_end;
    const Array is_beyond = where(end_<start_, t_end> times, times > t_end);
    const Array count = sum(astype(~(is_beyond & (solution_.event >= 0)), DType::int64));
    const auto at = [&](const Array& places) {
      return Arrays{take_checked(times, places, 0), take_checked(ys, places, 1)};
    };
    return listed(count, at, {0, 1},
                  refusal("outputs before a terminal event",
                          "sol.y[:, -1]. ode.solve repeats the last state instead."));
  }

  [[nodiscard]] Arrays at_crossings(int event) const {
    return listed(
        landmark_count(solution_.dense, event),
        [&](const Array& places) { return points(event, places); }, {0, 0},
        refusal("crossings of an event", "sol.t_events[0][0]."));
  }

 private:
  [[nodiscard]] Arrays points(int list, const Array& places) const {
    if (places.shape(0) == 0) {
      return {zeros({0}), zeros({0, y0_.shape(0)}, y0_.dtype())};
    }
    const auto [times, moves, variation] = landmark_points(solution_.dense, list, places);
    const Array on_crossing = expand_dims(moves, 1);
    if (list == step_list) {
      const Array fixed = ode::interpolate_in_order(dense_, stop_gradient(times));
      return {times, users(where(on_crossing, stop_gradient(fixed) + variation, fixed))};
    }
    // With no derivative to take, the values come from the recorded steps.
    ode::DenseOutput recorded = dense_;
    for (Array& input : recorded.arrays) {
      input = is_floating(input.dtype()) ? stop_gradient(input) : input;
    }
    const Array states = ode::interpolate_in_order(recorded, stop_gradient(times)) + variation;
    return {where(moves, times, start_), where(on_crossing, users(states), y0_)};
  }

  [[nodiscard]] Array users(const Array& flat) const {
    return StateLayout({y0_}).unflatten(flat)[0];
  }

  const ode::Solution& solution_;
  const ode::DenseOutput& dense_;
  Array y0_;
  Array start_;
  Array end_;
};

}  // namespace

IvpResult solve_ivp(const ode::Field& f, const Array& y0, const IvpRequest& request,
                    ode::Options options) try {
  const bool has_times = request.times.defined();
  const Array end = expand_dims(astype(request.end, DType::float64));
  const Array times = has_times ? as_times(request.times, "`t_eval`") : Array();
  const Array ts = has_times ? concat({times, end}) : end;
  options.t0 = request.start;
  options.dense = options.dense || !has_times || !options.events.empty();
  const Posed posed(f, {y0}, ts, {}, options, [&](Model& model) {
    model.caller = request.caller;
    model.crosses_at_start = true;
    model.is_scipys = true;
    for (std::size_t event = 0; event < model.events.size(); ++event) {
      model.events[event].stops_at = request.stops_at.at(event);
    }
  });
  IvpResult result{ode::solve(posed, ts)};
  const bool can_stop = std::ranges::any_of(request.stops_at, [](auto count) { return count > 0; });
  result.dense = can_stop ? dense_to_the_stop(result.solution, end) : result.solution.dense;
  const Reader reader(result, y0, request);
  Arrays outputs =
      has_times
          ? Arrays{times, matrix_transpose(slice(result.solution.ys[0], 0, 0, times.shape(0)))}
          : reader.at_steps();
  if (has_times && can_stop && times.shape(0) != 0) {
    outputs = reader.up_to_the_stop(outputs[0], outputs[1]);
  }
  result.t = outputs[0];
  result.y = outputs[1];
  for (int event = 0; event < std::ssize(options.events); ++event) {
    const Arrays crossings = reader.at_crossings(event);
    result.t_events.push_back(crossings[0]);
    result.y_events.push_back(crossings[1]);
  }
  return result;
} catch (Error& error) {
  error.locate(current_line());
  throw;
}

Array step_times(const ode::DenseOutput& dense) {
  const auto at = [&](const Array& places) {
    return Arrays{landmark_points(dense, step_list, places).t};
  };
  return listed(
      landmark_count(dense, step_list), at, {0},
      "vmap: the members take different numbers of steps, so odeint has no `full_output`.")[0];
}

}  // namespace pullback::detail::integration

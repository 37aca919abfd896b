#include "pullback/ode/model/problem.h"

#include <algorithm>
#include <utility>

#include "pullback/analysis/dependence.h"
#include "pullback/graph/graph_op.h"
#include "pullback/graph/stage.h"
#include "pullback/ode/switches/smooth_parts.h"
#include "pullback/ops/elementwise/arithmetic.h"
#include "pullback/ops/shape/create.h"
#include "pullback/ops/shape/shape.h"

namespace pullback::detail::integration {
namespace {

Arrays joined(Arrays first, const Arrays& rest) {
  first.insert(first.end(), rest.begin(), rest.end());
  return first;
}

}  // namespace

Problem::Problem(const Model& model, Index size, TensorTypes parameter_types, Tensors sizes,
                 Sharpness sharpness)
    : model(model),
      size(size),
      parameter_types(std::move(parameter_types)),
      sizes_(std::move(sizes)),
      sharpness_(sharpness) {
  plain_ = staged({{}, {.shape = {size}}}, [&](const Arrays& inputs) {
    const Arrays parameters(inputs.begin() + 2, inputs.end());
    Arrays outputs = call(model.slope, {inputs[0], inputs[1]}, parameters);
    for (std::size_t event = 0; event < model.events.size(); ++event) {
      if (const auto& condition = model.events[event].condition) {
        outputs.push_back(call(*condition, {inputs[0], inputs[1]}, parameters)[0]);
        watched_events.push_back(static_cast<int>(event));
      }
    }
    return outputs;
  });
  if (sharpness_ != Sharpness::none) {
    plain_ = expand_graphs(plain_);
  }
  find_switches();
}

void Problem::find_switches() {
  // The first pass counts the modes, so that the second can take them as an argument.
  static_cast<void>(staged({{}, {.shape = {size}}}, [&](const Arrays& inputs) {
    Freezer freezer(sharpness_, {}, {});
    std::vector<Dependence> dependences{as_time, as_state};
    freezer.run(plain_, inputs, dependences);
    mode_count = freezer.mode_count();
    groups = freezer.groups();
    has_loose_kinks = freezer.has_loose_kinks();
    hidden_switch = freezer.hidden_switch();
    switch_guard_count = groups.empty() ? 0 : groups.back().first + groups.back().count;
    guard_count = switch_guard_count;
    for (std::size_t i = 0; i < watched_events.size(); ++i) {
      groups.push_back(
          {guard_count++, 1, dependences[i + 1], model.events[watched_events[i]].line});
    }
    is_autonomous = (dependences[0] & on_time) == 0;
    return Arrays{};
  }));
  const Graph frozen = staged({{}, {.shape = {size}}, {.shape = {mode_count}}}, [&](Arrays inputs) {
    Freezer freezer(sharpness_, inputs[2], {});
    inputs.erase(inputs.begin() + 2);
    std::vector<Dependence> dependences{as_time, as_state};
    const Arrays values = freezer.run(plain_, inputs, dependences);
    Arrays outputs = joined({values[0]}, freezer.margins());
    for (std::size_t i = 1; i < values.size(); ++i) {
      outputs.push_back(ravel(values[i]));
    }
    return outputs;
  });
  frozen_slope_ = extract_with_effects(frozen, {frozen.outputs[0]});
  frozen_guards_ =
      extract(frozen, frozen.inputs, {frozen.outputs.begin() + 1, frozen.outputs.end()});
  if (sharpness_ != Sharpness::none) {
    pulse_values_[0] = pulse_values(frozen_slope_, false, false);
    pulse_values_[1] = pulse_values(frozen_slope_, true, has_loose_kinks);
    suspect = first_suspect(frozen_slope_);
    is_arbitrary = has_arbitrary_part(frozen_slope_);
  }
}

Graph Problem::staged(const ArrayTypes& arguments, ArraysFunction f) const {
  ArrayTypes types = arguments;
  for (const TensorType& type : parameter_types) {
    types.push_back({type.dtype, shape_of(type.dims)});
  }
  return stage("ode.solve", types, f).graph;
}

Arrays Problem::call(const Traced& function, Arrays arguments, const Arrays& parameters) const {
  for (const int parameter : function.parameters) {
    arguments.push_back(sizes_[parameter].defined() ? Array(sizes_[parameter])
                                                    : parameters[parameter]);
  }
  return replay(function.graph, arguments);
}

Array Problem::slope(const Array& t, const Array& y, const Array& modes,
                     const Arrays& parameters) const {
  return replay(frozen_slope_, joined({t, y, modes}, parameters))[0];
}

Array Problem::guards(const Array& t, const Array& y, const Array& modes,
                      const Arrays& parameters) const {
  return concat(replay(frozen_guards_, joined({t, y, modes}, parameters)));
}

Array Problem::timed_guards(const Array& t, const Array& modes, const Arrays& parameters) const {
  ValueIds timed;
  for (std::size_t i = 0; i < groups.size(); ++i) {
    if ((groups[i].dependence & on_state) == 0) {
      timed.push_back(frozen_guards_.outputs[i]);
    }
  }
  const Arrays values = replay(extract(frozen_guards_, frozen_guards_.inputs, timed),
                               joined({t, zeros({size}), modes}, parameters));
  Arrays all;
  auto next = values.begin();
  for (const GuardGroup& group : groups) {
    all.push_back((group.dependence & on_state) == 0 ? *next++ : zeros({group.count}));
  }
  return concat(all);
}

Array Problem::pulses(const Array& t, const Array& y, const Array& modes, const Arrays& parameters,
                      bool with_state) const {
  Arrays values = replay(extract(frozen_slope_, frozen_slope_.inputs, pulse_values_[with_state]),
                         joined({t, y, modes}, parameters));
  for (Array& value : values) {
    value = ravel(astype(value, DType::float64));
  }
  return concat(values);
}

Array Problem::decide(const Array& t, const Array& y, const Array& modes, const Array& held,
                      const Arrays& parameters) const {
  const ArrayTypes types = types_of({t, y, modes, held});
  const Graph graph = staged(types, [&](Arrays inputs) {
    Freezer freezer(sharpness_, inputs[2], inputs[3]);
    inputs.erase(inputs.begin() + 2, inputs.begin() + 4);
    std::vector<Dependence> dependences{as_time, as_state};
    freezer.run(plain_, inputs, dependences);
    return Arrays{freezer.modes()};
  });
  return replay(extract(graph, graph.inputs, graph.outputs),
                joined({t, y, modes, held}, parameters))[0];
}

Array Problem::act(int event, const Array& t, const Array& y, const Array& index,
                   const Arrays& parameters) const {
  return call(*model.events[event].action, {t, y, index}, parameters)[0];
}

const GuardGroup& Problem::group_of(Index guard) const {
  return *std::ranges::partition_point(
      groups, [guard](const GuardGroup& group) { return group.first + group.count <= guard; });
}

}  // namespace pullback::detail::integration

#include "pullback/ode/tracing.h"

#include <unordered_map>
#include <utility>

#include "pullback/analysis/dependence.h"
#include "pullback/graph/node.h"
#include "pullback/graph/stage.h"
#include "pullback/ode/model/lookups.h"
#include "pullback/ops/complex/complex.h"
#include "pullback/ops/elementwise/arithmetic.h"
#include "pullback/ops/shape/create.h"
#include "pullback/ops/shape/shape.h"
#include "pullback/ops/shape/size.h"
#include "pullback/transforms/equal_values.h"

namespace pullback::detail::integration {
namespace {

class Tracer {
 public:
  struct Arguments {
    // In the user's dtype and layout.
    Array t;
    Arrays y;
    Array index;
    Array flat;  // The solver's state.
  };
  using Function = FunctionRef<Arrays(const Arguments&)>;

  Tracer(const StateLayout& layout, const MassForm& mass, Model& model)
      : layout_(layout), mass_(mass), model_(model) {}

  Traced trace(Function f, bool takes_index) {
    ArrayTypes types{{}, {.shape = {mass_.size()}}};
    if (takes_index) {
      types.push_back({DType::int64, {}});
    }
    const auto flat = [&](const Arrays& inputs) {
      // A weak time keeps its digits until it meets float32, as a Python number does.
      return f({inputs[0].with_weak(layout_.dtype == DType::float32),
                layout_.unflatten(mass_.users_part(inputs[1])), inputs.back(), inputs[1]});
    };
    Staged staged = with_lookups_outside(stage("ode.solve", types, flat, Keep::fallible), types);
    Traced traced{std::move(staged.graph)};
    const Flags sizes = size_inputs(traced.graph);
    for (std::size_t i = 0; i < staged.captures.size(); ++i) {
      // A model in scalars may work out -k afresh for each of its equations.
      const Array capture = equals_.first_like(staged.captures[i]).with_weak(false);
      const auto [entry, is_new] =
          places_.try_emplace(&output_of(capture), static_cast<int>(parameters.size()));
      const int place = entry->second;
      if (is_new) {
        parameters.push_back(capture);
        model_.is_size.push_back(false);
      }
      model_.is_size[place] = model_.is_size[place] || sizes[types.size() + i];
      traced.parameters.push_back(place);
    }
    return traced;
  }

  Arrays parameters;

 private:
  const StateLayout& layout_;
  const MassForm& mass_;
  Model& model_;
  EqualValues equals_;
  std::unordered_map<const Output*, int> places_;  // Among the parameters.
};

Array as_condition(const Array& value) {
  if (value.rank() != 0) {
    throw ShapeError("ode.solve: an event's condition must be a scalar, but has shape ",
                     value.shape(), ". Make an event for each element.");
  }
  if (value.dtype() == DType::boolean) {
    throw TypeError("ode.solve: an event's condition must be a number that crosses zero, but is a ",
                    "bool. For `a < b`, return `a - b`.");
  }
  return astype(value, DType::float64);
}

TracedEvent trace_event(Tracer& tracer, const ode::Event& event, const StateLayout& layout,
                        const MassForm& mass, const Arrays& args) {
  const bool scheduled = event.times.defined();
  if (scheduled ? !event.timed_action || event.condition : !event.condition) {
    throw ValueError("ode.solve: an event needs either a condition, or times and an action.");
  }
  if (event.direction < -1 || event.direction > 1) {
    throw ValueError("ode.solve: an event's direction must be -1, 0 or 1, but is ", event.direction,
                     ".");
  }
  TracedEvent traced{.direction = event.direction, .line = current_line()};
  if (!scheduled) {
    traced.condition = tracer.trace(
        [&](const Tracer::Arguments& at) {
          return Arrays{as_condition(event.condition(at.t, at.y, args))};
        },
        false);
    for (const Instruction& instruction : traced.condition->graph.instructions) {
      // The last line that is not the solve's own is the condition's.
      traced.line = instruction.line.line != current_line().line ? instruction.line : traced.line;
    }
  }
  if (scheduled || event.action) {
    traced.action = tracer.trace(
        [&](const Tracer::Arguments& at) {
          const Arrays y = scheduled ? event.timed_action(at.t, at.y, args, at.index)
                                     : event.action(at.t, at.y, args);
          return Arrays{mass.changed(at.flat, layout.flatten(y, "what an event's action returns"))};
        },
        true);
  }
  return traced;
}

}  // namespace

StateLayout::StateLayout(const Arrays& y0) : parts(y0) {
  if (y0.empty()) {
    throw ValueError("ode.solve: y0 has no arrays.");
  }
  for (const Array& array : y0) {
    shapes.push_back(array.shape());
  }
  for (const Array& part : parts.split(y0)) {
    size = size + element_count(part.shape());
  }
  dtype = real_dtype(result_type(y0)) == DType::float32 ? DType::float32 : DType::float64;
}

Array StateLayout::flatten(const Arrays& arrays, std::string_view what) const {
  if (arrays.size() != shapes.size()) {
    throw ShapeError("ode.solve: y0 has ", shapes.size(), " arrays, but ", what, " has ",
                     arrays.size(), ".");
  }
  Arrays pieces;
  Arrays imaginary;
  for (std::size_t i = 0; i < shapes.size(); ++i) {
    if (arrays[i].is_complex() && !parts.is_complex(i)) {
      throw TypeError("ode.solve: ", what, " is complex where y0 is real. Start from `y0 + 0j`.");
    }
    const Array array = conform(arrays[i], shapes[i], [&] {
      return text("ode.solve: ", what, " must have the shape of y0, ", shapes[i],
                  ", but has shape ", arrays[i].shape());
    });
    const Array line = regroup(array, 0, array.rank(), {element_count(shapes[i])});
    pieces.push_back(astype(real(line), DType::float64));
    if (parts.is_complex(i)) {
      imaginary.push_back(astype(imag(line), DType::float64));
    }
  }
  pieces.insert(pieces.end(), imaginary.begin(), imaginary.end());
  // The sum of the sizes must be the very node that `size` is.
  return conform(pieces.size() == 1 ? pieces[0] : concat(pieces), 0, size,
                 [] { return std::string("ode.solve: the state has changed its size"); });
}

Arrays StateLayout::unflatten(const Array& flat) const {
  Size start = 0;
  const auto next = [&](const Shape& shape) {
    const Size count = element_count(shape);
    const Array piece = shapes.size() == 1 && !parts.any() ? flat : slice(flat, -1, start, count);
    start = start + count;
    return astype(regroup(piece, flat.rank() - 1, 1, shape), dtype);
  };
  Arrays arrays;
  for (const Shape& shape : shapes) {
    arrays.push_back(next(shape));
  }
  for (std::size_t i = 0; i < shapes.size(); ++i) {
    arrays[i] = parts.is_complex(i) ? Array::of_parts(arrays[i], next(shapes[i])) : arrays[i];
  }
  return arrays;
}

// A + iB acts on the parts as [[A, -B], [B, A]].
ode::Mass StateLayout::real_form(const ode::Mass& mass) const {
  const auto* dense = std::get_if<Array>(&mass);
  const auto* given = std::get_if<sparse::Matrix>(&mass);
  if (dense == nullptr && given == nullptr) {
    return mass;
  }
  const Array& numbers = dense != nullptr ? *dense : given->values();
  if (!parts.any() && !numbers.is_complex()) {
    return mass;
  }
  if (parts.place(shapes.size()) != 2 * shapes.size()) {
    throw TypeError(
        "ode.solve: where `mass` or a part of the state is complex, all of y0 must be. ",
        "Add `0j` to its real arrays.");
  }
  const auto block = [&](const Array& pattern, Array (*part)(const Array&)) {
    const Array values = part(numbers);
    return sparse::kron(sparse::asmatrix(pattern), given != nullptr
                                                       ? sparse::Matrix(given->pattern(), values)
                                                   : values.rank() == 1 ? sparse::diags(values)
                                                                        : sparse::asmatrix(values));
  };
  const sparse::Matrix straight = block(eye(2), real);
  return numbers.is_complex() ? straight + block(asarray({0, -1, 1, 0}, Dims{2, 2}), imag)
                              : straight;
}

Array as_times(const Array& times, std::string_view what) {
  if (times.rank() > 1) {
    throw ShapeError("ode.solve: ", what, " must be a vector, but has shape ", times.shape(),
                     ". For times that differ by member, use vmap.");
  }
  return ravel(astype(times, DType::float64));
}

TracedSolve trace(const ode::Field& f, const StateLayout& layout, const MassForm& mass,
                  const Arrays& args, const ode::Options& options) {
  const auto model = std::make_shared<Model>();
  model->dtype = layout.dtype;
  model->algebraic = mass.algebraic;
  model->is_augmented = mass.is_augmented();
  model->method = model->has_constraints() ? ode::Method::rodas5p : options.method;
  model->adjoint = options.adjoint;
  model->has_atol = !options.atol.empty();
  model->has_t0 = options.t0.defined();
  model->switches = options.switches;
  model->is_dense = options.dense;
  model->max_steps = options.max_steps;
  model->line = current_line();

  TracedSolve solve{model};
  Tracer tracer(layout, mass, *model);
  const auto slope_and_aux = [&](const Tracer::Arguments& at) {
    const Arrays& y = at.y;
    const Arrays results = f(at.t, y, args);
    const auto aux = options.has_aux && results.size() > y.size() ? results.begin() + std::ssize(y)
                                                                  : results.end();
    Arrays outputs{mass.slope(at.flat, layout.flatten({results.begin(), aux}, "what f returns"))};
    solve.aux_parts = Parts(Arrays(aux, results.end()));
    outputs.insert(outputs.end(), aux, results.end());
    return split_parts(std::move(outputs));
  };
  model->slope = tracer.trace(slope_and_aux, false);
  if (const Graph both = model->slope.graph; both.outputs.size() > 1) {
    model->slope.graph = extract_with_effects(both, {both.outputs[0]});
    solve.aux = {extract(both, both.inputs, {both.outputs.begin() + 1, both.outputs.end()}),
                 model->slope.parameters};
  }
  for (const ode::Event& event : options.events) {
    model->events.push_back(trace_event(tracer, event, layout, mass, args));
    if (event.times.defined()) {
      model->events.back().times = model->first_parameter++;
      solve.schedules.push_back(as_times(event.times, "an event's `times`"));
    }
  }
  solve.parameters = std::move(tracer.parameters);
  return solve;
}

}  // namespace pullback::detail::integration

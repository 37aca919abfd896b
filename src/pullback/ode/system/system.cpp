#include "pullback/ode/system/system.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "pullback/graph/stage.h"
#include "pullback/ops/families.h"
#include "pullback/ops/indexing/take.h"
#include "pullback/transforms/tape.h"

namespace pullback::detail::integration {
namespace {

// A plan costs about as much for each instruction as compiled code does for 200 steps, but every
// thousand steps take 80 ms to compile. So programs that are written in scalars always unroll, and
// those written in arrays only while they are small.
constexpr Index base_steps = 2000;
constexpr Index steps_per_instruction = 12;
// A program that is only bounded is interpreted, and so pays nothing to compile. One on the state
// is run at each step, where its products would cost a hundred times what they do in BLAS.
constexpr Index interpreted_steps = 1 << 20;
constexpr Index interpreted_products = 20'000;

// Whether most of the arithmetic is on more than one element.
bool is_written_in_arrays(const Graph& graph) {
  Index balance = 0;
  for (const Instruction& instruction : graph.instructions) {
    const Origin origin = instruction.op->algebra().origin;
    const auto is_array = [&](ValueId id) {
      return std::ranges::any_of(graph.types[id].shape, [](Extent n) { return n != Extent{1}; });
    };
    const auto is_number = [&](ValueId id) { return is_floating(graph.types[id].dtype); };
    if ((origin == Origin::computed || origin == Origin::contracted) &&
        std::ranges::any_of(instruction.outputs, is_number)) {
      balance += std::ranges::any_of(instruction.inputs, is_array) ? 1 : -1;
    }
  }
  return balance > 0;
}

// What a routine compiles at once, which takes 0.1 s or less. The events, of which there may be any
// number, divide that among them. A model in arrays has another program at each size of its state,
// so it compiles none before it has run often enough to repay that.
Index free_steps(const Model& model, bool is_event) {
  constexpr Index steps = 1100;
  return is_written_in_arrays(model.slope.graph)
             ? 0
             : steps / (is_event ? std::ssize(model.events) : 1);
}

// Values in the order of their buffers, from the same in the order of their blocks.
Arrays by_buffer(const Arrays& values, std::size_t blocks) {
  const std::size_t buffers = values.size() / blocks;
  Arrays ordered;
  for (std::size_t i = 0; i < values.size(); ++i) {
    ordered.push_back(values[i % blocks * buffers + i / blocks]);
  }
  return ordered;
}

// Adds an argument for each block of each buffer, and returns them in the order of their blocks.
Arrays add_buffers(Stage& stage, const std::vector<Dims>& buffers, int blocks,
                   Blueprint& blueprint) {
  Arrays arguments(buffers.size() * blocks);
  for (std::size_t buffer = 0; buffer < buffers.size(); ++buffer) {
    blueprint.inputs.push_back(blocks);
    for (int block = 0; block < blocks; ++block) {
      arguments[block * buffers.size() + buffer] =
          stage.argument({DType::float64, shape_of(buffers[buffer])});
    }
  }
  return arguments;
}

Array dense(const Cotangent& cotangent, const Array& primal) {
  if (!cotangent.indices.defined()) {
    return or_zeros(cotangent.values, primal);
  }
  return scatter_add(cotangent.values, cotangent.indices, cotangent.axis,
                     primal.shape(cotangent.axis));
}

}  // namespace

System::System(const Problem& problem, Derivative derivative)
    : problem(problem),
      derivative(std::move(derivative)),
      rows(problem.size * this->derivative.blocks()),
      parameter_slots_(problem.parameter_types.size()),
      routines_((static_cast<int>(FormKind::event) + problem.model.events.size()) * sweeps) {
  const std::vector<Term>& terms = this->derivative.terms;
  for (int term = 0; term < static_cast<int>(terms.size()); ++term) {
    if (const int parameter = terms[term].source - problem.model.first_parameter; parameter >= 0) {
      parameter_slots_[parameter].push_back(static_cast<int>(layout.slots.size()));
      layout.add(term, problem.parameter_types[parameter],
                 this->derivative.is_reverse() && this->derivative.wanted[term]);
    }
  }
}

std::shared_ptr<const Routine> System::joint_routine(Sweep sweep, int event,
                                                     const Occasion& occasion) const {
  Recent<Routine>::Key key{static_cast<Index>(sweep), event, occasion.guard};
  key.insert(key.end(), occasion.joined.begin(), occasion.joined.end());
  return joint_routines_.get(key, [&] {
    return std::shared_ptr(build(static_cast<int>(FormKind::event) + event, sweep, occasion));
  });
}

bool System::can_transpose() const {
  return can_transpose_.get([this] {
    try {
      static_cast<void>(routine(FormKind::slope, Sweep::reverse));
      return std::make_unique<bool>(true);
    } catch (const Error&) {  // Reverse mode will raise it again, if that is what is being run.
      return std::make_unique<bool>(false);
    }
  });
}

bool System::can_step_stiffly() const {
  return can_step_stiffly_.get([this] {
    try {
      static_cast<void>(routine(FormKind::jacobian));
      static_cast<void>(routine(FormKind::linear));
      return std::make_unique<bool>(true);
    } catch (const Error&) {
      return std::make_unique<bool>(false);
    }
  });
}

const GuardPrograms& System::guard_programs() const {
  return guard_programs_.get([this] { return std::make_unique<GuardPrograms>(*this); });
}

const PulseProgram& System::pulse_program() const {
  return pulse_program_.get([this] { return std::make_unique<PulseProgram>(*this); });
}

std::unique_ptr<Routine> System::build(int kind, Sweep sweep, const Occasion& occasion) const {
  const AtLine at(problem.model.line);
  const Form form = make_form(problem, kind, derivative.total_order(), occasion);
  const int order = form.moving.empty() ? 0 : derivative.order;
  const int blocks = 1 << order;
  const bool is_jump = kind >= static_cast<int>(FormKind::start);
  const bool is_event = kind >= static_cast<int>(FormKind::event);
  Blueprint blueprint{.slots = slots_of(form),
                      .has_modes = !is_jump && kind != static_cast<int>(FormKind::decide),
                      .heeds_checks = sweep == Sweep::forward &&
                                      (is_jump || kind == static_cast<int>(FormKind::slope)),
                      .is_hot = kind == static_cast<int>(FormKind::slope),
                      .masks_lookups = is_event,
                      .free_steps = free_steps(problem.model, is_event)};

  Stage stage("ode.solve");
  const Arrays fixed = add_buffers(stage, form.fixed, 1, blueprint);
  Arrays inputs = add_buffers(stage, form.moving, blocks, blueprint);
  Arrays cotangents;
  if (sweep != Sweep::forward) {
    const std::vector<Dims> results(form.moving.begin(), form.moving.begin() + (is_jump ? 2 : 1));
    cotangents = add_buffers(stage, results, blocks, blueprint);
  }
  for (const int place : blueprint.slots) {
    const ParameterSlot& slot = layout.slots[place];
    const Array parameter = stage.argument({slot.type.dtype, shape_of(slot.type.dims)});
    if (derivative.terms[slot.term].block < static_cast<unsigned>(blocks)) {
      inputs.push_back(parameter);
    }
  }
  Arrays outputs;
  if (sweep == Sweep::forward) {
    outputs = by_buffer(lifted(form, blueprint.slots, order, fixed, inputs), blocks);
    blueprint.outputs.assign(outputs.size() / blocks, blocks);
  } else {
    outputs = pulled_back(form, sweep, fixed, inputs, cotangents, blueprint);
  }
  blueprint.graph = stage.finish(outputs).graph;
  const StepBudget budget = step_budget(kind, sweep, blueprint.graph);
  const Lowered* product = kind == static_cast<int>(FormKind::jacobian) && runs_on_lanes()
                               ? routine(FormKind::product).lowered()
                               : nullptr;
  return std::make_unique<Routine>(
      std::move(blueprint), layout, budget,
      product != nullptr
          ? entries_from_product(*product, problem.jacobian().pattern(), budget.whole)
          : nullptr);
}

std::vector<int> System::slots_of(const Form& form) const {
  std::vector<int> slots(form.parameters ? 0 : layout.slots.size());
  std::iota(slots.begin(), slots.end(), 0);
  for (const int parameter : form.parameters.value_or(std::vector<int>())) {
    const std::vector<int>& own = parameter_slots_[parameter];
    slots.insert(slots.end(), own.begin(), own.end());
  }
  std::ranges::sort(slots);
  slots.erase(std::unique(slots.begin(), slots.end()), slots.end());
  return slots;
}

// `inputs` are the moving inputs, block by block, and then the parameters of those blocks, which
// are in the first of the `slots`.
Arrays System::lifted(const Form& form, const std::vector<int>& slots, int order,
                      const Arrays& fixed, const Arrays& inputs) const {
  const auto moving = static_cast<std::ptrdiff_t>(form.moving.size() << order);
  if (order == 0) {
    Arrays parameters(problem.parameter_types.size());
    for (auto i = moving; i < std::ssize(inputs); ++i) {
      parameters[slots[i - moving]] = inputs[i];  // The parameters themselves have the first slots.
    }
    return form.body(fixed, {inputs.begin(), inputs.begin() + moving}, parameters);
  }
  const unsigned newest = 1U << (order - 1);
  Arrays primals(inputs.begin(), inputs.begin() + moving / 2);
  Arrays tangents(inputs.begin() + moving / 2, inputs.begin() + moving);
  // Tangents come in the order of the terms that they belong to.
  const auto term_of = [&](std::size_t slot) {
    return derivative.terms[layout.slots[slots[slot]].term];
  };
  const std::size_t count = inputs.size() - moving;
  std::size_t next = 0;
  while (next < count && term_of(next).block < newest) {
    ++next;
  }
  for (std::size_t slot = 0, lower = next; slot < lower; ++slot) {
    const Term tangent{term_of(slot).source, term_of(slot).block | newest};
    primals.push_back(inputs[moving + slot]);
    tangents.push_back(next < count && term_of(next) == tangent ? inputs[moving + next++]
                                                                : Array());
  }
  Flags active;
  for (const Array& tangent : tangents) {
    active.push_back(tangent.defined());
  }
  const auto f = [&](const Arrays& x) { return lifted(form, slots, order - 1, fixed, x); };
  const Tape tape("ode.solve", f, primals, active);
  Arrays outputs = tape.outputs();
  const Arrays pushed = tape.push_forward(tangents);
  for (std::size_t i = 0; i < pushed.size(); ++i) {
    outputs.push_back(or_zeros(pushed[i], outputs[i]));
  }
  return outputs;
}

Arrays System::pulled_back(const Form& form, Sweep sweep, const Arrays& fixed, const Arrays& inputs,
                           const Arrays& cotangents, Blueprint& blueprint) const {
  const std::size_t moving = form.moving.size() << derivative.order;
  Flags active(moving, true);
  for (const int slot : blueprint.slots) {
    active.push_back(sweep == Sweep::reverse && layout.slots[slot].cotangent_row >= 0);
  }
  const auto f = [&](const Arrays& x) {
    return lifted(form, blueprint.slots, derivative.order, fixed, x);
  };
  const Cotangents pulled =
      Tape("ode.solve", f, inputs, active).pull_back({cotangents.begin(), cotangents.end()});
  Arrays outputs;
  for (std::size_t i = 0; i < moving; ++i) {
    outputs.push_back(dense(pulled[i], inputs[i]));
  }
  outputs = by_buffer(outputs, derivative.blocks());
  blueprint.outputs.assign(form.moving.size(), derivative.blocks());
  for (std::size_t i = moving; i < inputs.size(); ++i) {
    const Cotangent& cotangent = pulled[i];
    if (!active[i] || !cotangent.values.defined()) {
      continue;
    }
    // A look-up in a table then costs the rows that it reads, whatever the length of the table.
    const bool sliced = cotangent.indices.defined();
    blueprint.contributions.push_back({blueprint.slots[i - moving], sliced ? cotangent.axis : -1});
    outputs.push_back(cotangent.values);
    if (sliced) {
      outputs.push_back(cotangent.indices);
    }
  }
  return outputs;
}

StepBudget System::step_budget(int kind, Sweep sweep, const Graph& graph) const {
  const Index own = steps_per_instruction * std::ssize(graph.instructions);
  switch (kind_of(kind)) {
    case FormKind::timed_guards:
    case FormKind::timed_pulses:
      return {base_steps + own, interpreted_steps, interpreted_steps};
    case FormKind::long_guards:
    case FormKind::pulses:
      return {base_steps + own, interpreted_steps, interpreted_products + own};
    default:
      break;
  }
  // Where f runs as a plan, compiling what goes with it would gain little.
  const bool is_slope = kind == static_cast<int>(FormKind::slope) && sweep == Sweep::forward;
  const bool is_larger = is_slope ? derivative.order > 0 : runs_on_lanes();
  const Index steps = base_steps * (is_larger ? 3 : 1) + own;
  return {steps, steps, steps};
}

}  // namespace pullback::detail::integration

#include "pullback/compiler/lower/lowerer.h"

#include <algorithm>

#include "pullback/compiler/lower/probe.h"
#include "pullback/core/error.h"
#include "pullback/core/host.h"

namespace pullback::detail::compiler {
namespace {

using Kind = Formula::Kind;

// Beyond these, calling `evaluate` at a microsecond or two beats compiling.
constexpr double most_unrolled_elements = 256;
constexpr int most_unrolled_steps = 700;
constexpr std::size_t most_operands = 256;

bool is_integer_scalar(const ValueType& type) {
  return type.shape.empty() && !is_floating(type.dtype);
}

std::optional<Progression> progression_of(const Source* source) {
  const Tensor& x = source->buffer != nullptr ? source->buffer->constant : Tensor();
  if (!x.defined() || x.dtype() != DType::int64 || x.rank() != 1 || x.size() < 2 ||
      x.slices() != nullptr || x.stride(0) == 0) {
    return std::nullopt;
  }
  const auto at = [&x](std::int64_t i) { return x.data<std::int64_t>()[i * x.stride(0)]; };
  const Progression found{at(0), at(1) - at(0)};
  for (std::int64_t i = 1; i < x.size(); ++i) {
    if (at(i) - at(i - 1) != found.step || (at(i) < at(i - 1)) != (found.step < 0)) {
      return std::nullopt;
    }
  }
  return found;
}

}  // namespace

Usage::Usage(const Graph& graph)
    : reads(graph.types.size()), last_read(graph.types.size(), -1), is_size(graph.types.size()) {
  for (int i = 0; i <= std::ssize(graph.instructions); ++i) {
    const bool is_end = i == std::ssize(graph.instructions);
    for (const ValueId id : is_end ? graph.outputs : graph.instructions[i].inputs) {
      ++reads[id];
      last_read[id] = i;
    }
  }
  for (const ValueType& type : graph.types) {
    for (const Extent& extent : type.shape) {
      if (!extent.is_fixed()) {
        is_size[extent.value] = true;
      }
    }
  }
}

Lowerer::Lowerer(Flow& flow, const Graph& graph, const Usage& usage)
    : flow_(flow), graph_(graph), usage_(usage), scope_(flow.new_scope()) {}

const Source* Lowerer::given(ValueId id, ValueType type) {
  Source source = *flow_.add_buffer({.type = std::move(type), .value = id});
  source.as_size = id >= 0 ? std::optional(Extent{0, id}) : std::nullopt;
  return flow_.add(std::move(source));
}

const Source* Lowerer::source_of(ValueId id) {
  if (const auto found = sources_.find(id); found != sources_.end()) {
    return found->second;
  }
  const auto constant = std::ranges::lower_bound(graph_.constants, id, {}, &Constant::id);
  if (constant == graph_.constants.end() || constant->id != id) {
    bind(id, given(id, graph_.types[id]));
    return sources_[id];
  }
  const Tensor& value = constant->value.value();
  const Source* source = flow_.add_buffer(
      {.type = graph_.types[id], .value = is_outermost() ? id : -1, .constant = value});
  if (value.slices() != nullptr) {
    is_outermost() ? include(sparse_, source->buffer) : throw NotNative();
  }
  return sources_[id] = source;
}

// Machine code has only the sizes that are known before it starts.
ValueType Lowerer::type_of(ValueId id) {
  ValueType type = graph_.types[id];
  for (Extent& extent : type.shape) {
    if (!extent.is_fixed()) {
      const std::optional<Extent>& known = source_of(extent.value)->as_size;
      extent = known ? *known : throw NotNative();
    }
  }
  return type;
}

void Lowerer::bind(ValueId id, const Source* source) {
  sources_[id] = source;
  for (const Buffer* root : source->roots) {
    viewers_[root].push_back(id);
  }
}

const Source* Lowerer::new_buffer(ValueType type, ValueId id) {
  return flow_.add_buffer(
      {.type = std::move(type), .value = is_outermost() ? id : -1, .scope = scope_});
}

const Source* Lowerer::new_output(std::size_t k) {
  const ValueId id = instruction().outputs[k];
  const Source* output = new_buffer(type_of(id), id);
  bind(id, output);
  return output;
}

Task& Lowerer::add_task(Statements statements) {
  Task task{.instruction = position_, .statements = std::move(statements)};
  if (is_outermost()) {
    task.needs = derived(type_of(instruction().outputs[0]), operands_).roots;
    for (const Statement& statement : task.statements) {
      for (const Use& use : statement.writes) {
        include(task.makes, use.buffer);
      }
    }
  }
  return tasks.emplace_back(std::move(task));
}

void Lowerer::lower() {
  for (position_ = 0; position_ < std::ssize(graph_.instructions); ++position_) {
    host::poll_interrupt();
    lower_instruction();
  }
}

void Lowerer::lower_instruction() {
  Formula formula;
  operands_.clear();
  for (const ValueId id : instruction().inputs) {
    const Source* operand = operands_.emplace_back(source_of(id));
    formula.inputs.push_back(operand->type);
    const bool is_known = operand->as_size && operand->as_size->is_fixed();
    formula.integers.push_back(is_known ? std::optional(operand->as_size->fixed) : std::nullopt);
    formula.progressions.push_back(progression_of(operand));
  }
  for (const ValueId id : instruction().outputs) {
    formula.outputs.push_back(type_of(id));
  }
  instruction().op->lower(formula);
  const bool suits = suits_machine_code(formula);
  if (suits && formula.fails) {
    add_check(formula);
  }
  if (suits && (lower_formula(formula) || (formula.kind == Kind::none && lower_unrolled()))) {
    // It may have been inlined anywhere.
    flow_.densifies = flow_.densifies || formula.densifies;
    return;
  }
  lower_call(formula);
}

bool Lowerer::suits_machine_code(const Formula& formula) {
  const auto is_sparse = [this](const Source* x) {
    return x->buffer != nullptr && contains(sparse_, x->buffer);
  };
  const bool holds_graphs = formula.kind >= Kind::loop && formula.kind <= Kind::call;
  if (holds_graphs) {
    return !is_outermost();
  }
  if (operands_.size() > most_operands || std::ranges::any_of(operands_, is_sparse) ||
      !std::ranges::all_of(formula.inputs, has_ordinary_shape) ||
      !std::ranges::all_of(formula.outputs, has_ordinary_shape)) {
    return false;
  }
  // Sizes are worked out before the code that has them starts.
  const bool is_on_sizes =
      std::ranges::all_of(formula.outputs, is_integer_scalar) &&
      std::ranges::all_of(operands_, [](const Source* operand) {
        return is_integer_scalar(operand->type) && (operand->as_size || operand->roots.empty());
      });
  const auto is_size = [this](ValueId id) { return usage_.is_size[id]; };
  return !is_outermost() || (!is_on_sizes && !instruction().op->traits().long_running &&
                             std::ranges::none_of(instruction().outputs, is_size));
}

void Lowerer::add_check(const Formula& formula) {
  const auto term = [fails = formula.fails](Elements& in, const Place& index) {
    in.program().fail_if(fails(in, index));
    return Term{{}, in.program().failed()};
  };
  Statement check{.operands = operands_, .sweep = {formula.inputs[0].shape, term}};
  probe(check);
  add_task({std::move(check)}).is_check = true;
}

bool Lowerer::lower_formula(const Formula& formula) {
  switch (formula.kind) {
    case Kind::view:
    case Kind::regroup:
      lower_view(formula);
      return true;
    case Kind::look_up:
    case Kind::map:
      lower_map(formula);
      return true;
    case Kind::pieces:
      lower_pieces(formula);
      return true;
    case Kind::reduction:
      add_fold({.operands = operands_, .sweep = formula.sweeps[0], .is_fresh = true}, true);
      return true;
    case Kind::scatter:
      return lower_scatter(formula);
    case Kind::update:
      return lower_update(formula);
    case Kind::product:
      return lower_product(formula);
    case Kind::loop:
      lower_loop(formula);
      return true;
    case Kind::branch:
    case Kind::call:
      lower_branch(formula);
      return true;
    default:
      return false;
  }
}

bool Lowerer::lower_unrolled() {
  const auto is_small = [](const Source* x) {
    return is_fixed(x->type.shape) && volume_of(x->type.shape) <= most_unrolled_elements;
  };
  Statement statement{
      .kind = Statement::Kind::unrolled, .operands = operands_, .op = instruction().op.get()};
  for (std::size_t k = 0; k < instruction().outputs.size(); ++k) {
    statement.targets.push_back(new_output(k));
  }
  const OpTraits traits = statement.op->traits();
  try {
    if (!std::ranges::all_of(operands_, is_small) ||
        !std::ranges::all_of(statement.targets, is_small) || !probe(statement) ||
        statement.cost > (traits.long_running ? 4 : 1) * most_unrolled_steps) {
      return false;
    }
  } catch (const Error&) {
    return false;  // `evaluate` raises it, if the operation ever runs.
  }
  add_task({std::move(statement)}).is_check = traits.effect;
  return true;
}

// Machine code may repeat a step to find what failed in it, and lends memory that it reuses. So it
// calls only operations that are pure.
void Lowerer::lower_call(const Formula& formula) {
  const OpTraits traits = instruction().op->traits();
  const bool is_pure = (traits.mergeable || formula.fails) && !traits.long_running;
  for (const Source*& operand : operands_) {
    operand = is_outermost() ? in_memory(operand) : strided(operand);
  }
  if (!is_outermost()) {
    if (!is_pure || traits.never_folds || formula.kind == Kind::slices) {
      throw NotNative();
    }
    Statement call{
        .kind = Statement::Kind::routine, .operands = operands_, .op = instruction().op.get()};
    for (std::size_t k = 0; k < instruction().outputs.size(); ++k) {
      call.targets.push_back(new_output(k));
    }
    probe(call);
    add_task({std::move(call)}).is_check = traits.effect;
    return;
  }
  Buffers consumed;
  const std::size_t candidates = traits.long_running ? operands_.size() : 1;
  for (std::size_t k = 0; k < candidates && (traits.long_running || formula.kind == Kind::update);
       ++k) {
    if (const Source* x = operands_[k]; x->is_whole && !x->type.shape.empty() &&
                                        usage_.last_read[instruction().inputs[k]] == position_) {
      release_viewers(base_of(x), k);
      include(consumed, x->roots);
    }
  }
  // What an operation makes of slices alone may be slices.
  const bool keeps_slices =
      traits.reads_slices && !traits.long_running && formula.kind != Kind::look_up &&
      !sparse_.empty() && std::ranges::all_of(operands_, [this](const Source* x) {
        return x->type.shape.empty() || (x->buffer != nullptr && contains(sparse_, x->buffer));
      });
  Task& task = add_task({});
  task.consumes = std::move(consumed);
  task.is_check = traits.effect;
  task.is_barrier = !is_pure;
  for (const ValueId id : instruction().outputs) {
    const Source* output = given(id, type_of(id));
    include(task.needs, derived(output->type, {}).roots);
    bind(id, output);
    include(task.makes, output->buffer);
    if (formula.kind == Kind::slices || (keeps_slices && !output->type.shape.empty())) {
      include(sparse_, output->buffer);
    }
  }
}

}  // namespace pullback::detail::compiler

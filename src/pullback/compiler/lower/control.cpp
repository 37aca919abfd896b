// Loops and branches within machine code.
#include <algorithm>

#include "pullback/compiler/lower/lowerer.h"
#include "pullback/compiler/lower/probe.h"
#include "pullback/graph/lists.h"
#include "pullback/transforms/simplify.h"

namespace pullback::detail::compiler {
namespace {

Scalar first_operand(Elements& in, const Place& /*index*/) { return in.at(0, {}); }

Statement scalar_statement(const Source* target, Sources operands, ElementFunction value) {
  const auto term = [value = std::move(value)](Elements& in, const Place& index) {
    return Term{index, value(in, index)};
  };
  Statement statement{.operands = std::move(operands), .targets = {target}, .sweep = {{}, term}};
  probe(statement);
  return statement;
}

const Source* row_of(Flow& flow, const Source* all, const Source* number) {
  Source row{
      .type = {all->type.dtype, part(all->type.shape, 1)},
      .place = [](Elements& in, const Place& index) { return joined(Place{in.at(1, {})}, index); },
      .operands = {all, number},
      .roots = all->roots,
      .depth = all->depth + 1,
      .is_strided = all->is_strided};
  include(row.roots, number->roots);
  row.traffic = bytes_of(row.type);
  return flow.add(std::move(row));
}

// The input from which an output is likely to have been updated: the way back through operands that
// are as large. A wrong guess only costs a copy.
std::optional<std::size_t> updated_input(const Graph& graph, ValueId id) {
  const double bytes = bytes_of(graph.types[id]);
  const auto is_alike = [&](ValueId other) { return bytes_of(graph.types[other]) == bytes; };
  for (auto step = graph.instructions.rbegin(); step != graph.instructions.rend(); ++step) {
    const auto made = std::ranges::find(step->outputs, id);
    if (made != step->outputs.end()) {
      ValueIds alike = step->inputs;
      std::erase_if(alike, std::not_fn(is_alike));
      const auto earlier = std::count_if(step->outputs.begin(), made, is_alike);
      id = earlier < std::ssize(alike) ? alike[earlier] : -1;
    }
  }
  const auto input = std::ranges::find(graph.inputs, id);
  return input != graph.inputs.end() ? std::optional(input - graph.inputs.begin()) : std::nullopt;
}

}  // namespace

void Lowerer::lower_inner(const Sources& inputs, const Sources& lent) {
  for (std::size_t k = 0; k < inputs.size(); ++k) {
    bind(graph_.inputs[k], inputs[k]);
  }
  for (const ValueId id : graph_.outputs) {
    if (!has_ordinary_shape(graph_.types[id])) {
      throw NotNative();
    }
  }
  for (const Source* source : lent) {
    include(lent_, source->buffer);
  }
  lower();
}

Sources Lowerer::results() {
  Sources found;
  for (const ValueId id : graph_.outputs) {
    found.push_back(source_of(id));
  }
  return found;
}

Statements Lowerer::take_statements() {
  Statements all;
  for (Task& task : std::exchange(tasks, {})) {
    std::ranges::move(task.statements, std::back_inserter(all));
  }
  return all;
}

const Source* Lowerer::new_scalar(DType dtype, Sources operands, ElementFunction value) {
  const Source* scalar = new_buffer({dtype, {}});
  add_task({scalar_statement(scalar, std::move(operands), std::move(value))});
  return scalar;
}

Statement Lowerer::loop_statement(const LoopFormula& form, const LoopSources& sources) {
  const Graph& graph = flow_.keep(simplify(*form.step));
  const Usage usage(graph);
  Lowerer step(flow_, graph, usage);
  Sources inputs = joined(Sources{sources.number}, sources.carry);
  for (const Source* x : sources.xs) {
    inputs.push_back(row_of(flow_, x, sources.number));
  }
  step.lower_inner(joined(inputs, sources.captures), sources.carry);
  const Sources results = step.results();
  auto next = results.begin() + static_cast<std::ptrdiff_t>(form.carries);
  for (const Source* y : sources.ys) {
    step.add_task({copy_statement(row_of(flow_, y, sources.number), *next++)});
  }
  for (const Source* sum : sources.sums) {
    step.add_task({copy_statement(sum, *next++, Fold::add)});
  }
  const auto counted = [&](const Source* counter, int by) {
    return step.new_scalar(DType::int64, {counter},
                           [by](Elements& in, const Place&) { return in.at(0, {}) + by; });
  };
  const Source* number = counted(sources.number, form.reverse ? -1 : 1);
  const Source* remaining = counted(sources.remaining, -1);
  const Source* going =
      step.new_scalar(DType::boolean, joined(Sources{remaining}, Sources(next, results.end())),
                      [is_while = form.is_while](Elements& in, const Place&) {
                        return is_while ? (in.at(0, {}) > 0) & in.at(1, {}) : in.at(0, {}) > 0;
                      });
  step.write_back(joined(sources.carry, Sources{sources.number, sources.remaining, sources.going}),
                  joined(part(results, 0, form.carries), Sources{number, remaining, going}));
  Statement loop{.kind = Statement::Kind::loop, .operands = {sources.going}, .scope = scope_};
  loop.blocks.push_back(step.take_statements());
  probe(loop);
  return loop;
}

void Lowerer::lower_loop(const Formula& formula) {
  const LoopFormula& form = formula.loop;
  const std::size_t controls = form.is_while ? 1 : 2;
  const auto constant = [](std::int64_t value) {
    return [value](Elements& in, const Place&) {
      return in.program().integer_literal(DType::int64, value);
    };
  };
  const Source* steps = operands_[controls - 1];
  LoopSources sources;
  if (form.is_while) {
    sources.going = new_scalar(DType::boolean, {steps}, first_operand);
    sources.remaining = new_scalar(DType::int64, {}, constant(std::int64_t{1} << 62));
  } else {
    sources.going = new_scalar(DType::boolean, {steps},
                               [](Elements& in, const Place&) { return in.at(0, {}) > 0; });
    // Rows are read unchecked, so more steps than rows would go out of bounds.
    sources.remaining =
        new_scalar(DType::int64, {steps, operands_[0]}, [](Elements& in, const Place&) {
          in.program().fail_if(in.at(0, {}) > in.at(1, {}));
          return in.at(0, {});
        });
  }
  sources.number = form.reverse
                       ? new_scalar(DType::int64, {steps},
                                    [](Elements& in, const Place&) { return in.at(0, {}) - 1; })
                       : new_scalar(DType::int64, {}, constant(0));
  for (std::size_t k = 0; k < form.carries; ++k) {
    sources.carry.push_back(claim(controls + k, true));
  }
  for (std::size_t k = controls + form.carries; k < operands_.size(); ++k) {
    (k < controls + form.carries + form.xs ? sources.xs : sources.captures)
        .push_back(in_memory(operands_[k]));
  }
  const bool fills_rows =
      operands_[0] == steps || (steps->as_size && steps->as_size == operands_[0]->as_size);
  for (std::size_t k = form.carries; k < form.carries + form.ys + form.sums; ++k) {
    const bool is_sum = k >= form.carries + form.ys;
    const Source* output = (is_sum ? sources.sums : sources.ys).emplace_back(new_output(k));
    if (!has_ordinary_shape(output->type)) {
      throw NotNative();
    }
    if (is_sum || !fills_rows) {
      add_task({clearing_statement(output, Fold::add)});
    }
  }
  add_task({loop_statement(form, sources)});
  for (std::size_t k = 0; k < form.carries; ++k) {
    bind(instruction().outputs[k], sources.carry[k]);
  }
  if (form.is_while) {
    bind(instruction().outputs.back(), sources.number);
  }
}

// An output takes the place of the operand that a side updates, if nothing else reads that.
void Lowerer::lower_branch(const Formula& formula) {
  std::vector<const Graph*> graphs;
  graphs.reserve(formula.graphs.size());
  for (const HeldGraph& held : formula.graphs) {
    graphs.push_back(&flow_.keep(simplify(*held.graph)));
  }
  const bool chooses = formula.kind == Formula::Kind::branch;
  Sources outputs(formula.outputs.size());
  Flags claimed(operands_.size());
  for (std::size_t side = 0; side < graphs.size(); ++side) {
    for (std::size_t k = 0; k < outputs.size(); ++k) {
      const bool is_large = volume_of(formula.outputs[k].shape) > largest_literal;
      const auto input = is_large && outputs[k] == nullptr
                             ? updated_input(*graphs[side], graphs[side]->outputs[k])
                             : std::nullopt;
      const std::size_t place = input ? formula.graphs[side].inputs[*input] : 0;
      const ValueType& type = operands_[place]->type;
      if (input && !claimed[place] && type.dtype == formula.outputs[k].dtype &&
          type.shape == formula.outputs[k].shape && operands_[place]->buffer != nullptr &&
          may_overwrite(operands_[place]) &&
          usage_.last_read[instruction().inputs[place]] == position_) {
        outputs[k] = operands_[place] = claim(place, true);
        claimed[place] = true;
      }
    }
  }
  const Sources lent = chosen(operands_, claimed);
  for (const Source*& operand : operands_) {
    operand = in_memory(operand);
  }
  for (std::size_t k = 0; k < outputs.size(); ++k) {
    outputs[k] = outputs[k] != nullptr ? outputs[k] : new_buffer(formula.outputs[k]);
  }
  Statement branch{.kind = Statement::Kind::branch, .scope = scope_};
  branch.operands = {chooses ? new_scalar(DType::boolean, {operands_[0]}, first_operand)
                             : new_scalar(DType::boolean, {}, [](Elements& in, const Place&) {
                                 return in.program().literal(DType::boolean, 1);
                               })};
  for (std::size_t side = 0; side < graphs.size(); ++side) {
    const Usage usage(*graphs[side]);
    Lowerer inner(flow_, *graphs[side], usage);
    Sources inputs;
    for (const std::size_t place : formula.graphs[side].inputs) {
      inputs.push_back(operands_[place]);
    }
    inner.lower_inner(inputs, lent);
    inner.write_back(outputs, inner.results());
    branch.blocks.push_back(inner.take_statements());
  }
  branch.blocks.resize(2);
  probe(branch);
  add_task({std::move(branch)});
  for (std::size_t k = 0; k < outputs.size(); ++k) {
    bind(instruction().outputs[k], outputs[k]);
  }
}

}  // namespace pullback::detail::compiler

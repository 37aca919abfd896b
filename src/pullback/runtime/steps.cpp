#include "pullback/runtime/steps.h"

#include <algorithm>

#include "pullback/analysis/dependence.h"
#include "pullback/core/error.h"
#include "pullback/core/host.h"
#include "pullback/core/text.h"
#include "pullback/graph/debug_nans.h"
#include "pullback/graph/described.h"
#include "pullback/graph/graph_op.h"
#include "pullback/runtime/plain_run.h"
#include "pullback/runtime/sections.h"

namespace pullback::detail {

Steps::Steps(Graph simplified) : graph_(std::move(simplified)), makers_(makers_of(graph_)) {
  Sections sections = cut_into_sections(graph_);
  std::vector<std::shared_ptr<const Steps>> distinct;
  distinct.reserve(sections.graphs.size());
  for (Graph& section : sections.graphs) {
    distinct.push_back(std::make_shared<const Steps>(std::move(section)));
  }
  for (Section& call : sections.calls) {
    steps_.push_back({Stretch(std::vector<int>()), distinct[call.graph], std::move(call.inputs),
                      std::move(call.outputs)});
  }
  if (sections.calls.empty()) {
    add_stretches();
  }
  mark_last_reads();
}

Tensors Steps::constants() const {
  Tensors values(graph_.types.size());
  for (const Constant& constant : graph_.constants) {
    values[constant.id] = constant.value.value();
  }
  return values;
}

// Views are taken only for the steps that need them as tensors.
void Steps::add_stretches() {
  const Tensors known = constants();
  Flags is_made(graph_.types.size());
  const auto add = [&](Step step) {
    for (const ValueId id : step.outputs) {
      is_made[id] = true;
    }
    steps_.push_back(std::move(step));
  };
  const auto add_plain = [&](std::vector<int> wanted) {
    for (const int i : with_ancestors(graph_, makers_, std::move(wanted),
                                      [&](ValueId id) -> bool { return is_made[id]; })) {
      const Instruction& instruction = graph_.instructions[i];
      add({.stretch = Stretch({i}),
           .inputs = instruction.inputs,
           .outputs = instruction.outputs,
           .fixed_types = known_types(graph_, instruction.outputs, known)});
    }
  };
  const auto add_makers = [&](const ValueIds& ids) {
    for (const ValueId id : ids) {
      if (makers_[id] >= 0 && !is_made[id]) {
        add_plain({makers_[id]});
      }
    }
  };
  for (const Stretch& stretch : compile(graph_)) {
    if (stretch.is_native()) {
      add_makers(stretch.inputs());
      add({.stretch = stretch, .inputs = stretch.inputs(), .outputs = stretch.outputs()});
    } else if (!is_made[graph_.instructions[stretch.instructions()[0]].outputs[0]]) {
      add_plain(stretch.instructions());
    }
  }
  add_makers(graph_.outputs);
}

void Steps::mark_last_reads() {
  Flags needed(graph_.types.size());
  for (const ValueId id : graph_.outputs) {
    needed[id] = true;
  }
  for (const Constant& constant : graph_.constants) {
    needed[constant.id] = true;  // Machine code holds its own, but may have to fall back on these.
  }
  for (auto step = steps_.rbegin(); step != steps_.rend(); ++step) {
    step->last_read.resize(step->inputs.size());
    for (std::size_t k = step->inputs.size(); k-- > 0;) {
      const ValueId id = step->inputs[k];
      const ValueType& type = graph_.types[id];
      // Sizes stay.
      step->last_read[k] = !needed[id] && (!type.shape.empty() || is_floating(type.dtype));
      needed[id] = true;
    }
  }
}

Tensors Steps::run(Tensors inputs) const {
  Tensors values = constants();
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    values[graph_.inputs[i]] = std::move(inputs[i]);
  }
  // Without fusion, each NaN is marked by the operation that makes it.
  const bool is_plain = is_debugging_nans();
  for (int i = 0; is_plain && i < std::ssize(graph_.instructions); ++i) {
    run_instruction(graph_, i, values);
  }
  for (auto step = steps_.begin(); !is_plain && step != steps_.end(); ++step) {
    host::poll_interrupt();
    int position = 0;
    try {
      run(*step, values, position);
    } catch (const Error&) {
      raise_earlier_error(*step, position, values);
      throw;
    }
  }
  Tensors outputs;
  outputs.reserve(graph_.outputs.size());
  for (const ValueId id : graph_.outputs) {
    outputs.push_back(values[id]);
  }
  return outputs;
}

void Steps::run(const Step& step, Tensors& values, int& position) const {
  position = step.section == nullptr ? step.stretch.instructions()[0] : 0;
  if (step.stretch.is_native()) {
    bool has_run = false;
    try {
      has_run = step.stretch.run(values);
    } catch (Error& error) {
      error.locate(graph_.instructions[position].line);
      throw;
    }
    if (!has_run) {
      run_plainly(step.stretch.instructions(), values, position);
    }
    for (std::size_t k = 0; k < step.inputs.size(); ++k) {
      if (step.last_read[k]) {
        values[step.inputs[k]] = {};
      }
    }
    return;
  }
  Tensors inputs;
  inputs.reserve(step.inputs.size());
  for (std::size_t k = 0; k < step.inputs.size(); ++k) {
    Tensor& value = values[step.inputs[k]];
    inputs.push_back(step.last_read[k] ? std::move(value) : value);
  }
  if (step.section != nullptr) {
    Tensors outputs = step.section->run(std::move(inputs));
    for (std::size_t k = 0; k < outputs.size(); ++k) {
      values[step.outputs[k]] = std::move(outputs[k]);
    }
  } else if (step.fixed_types) {
    run_instruction(graph_.instructions[position], std::move(inputs), *step.fixed_types, values);
  } else {
    run_instruction(graph_.instructions[position], std::move(inputs),
                    known_types(graph_, step.outputs, values).value(), values);
  }
}

void Steps::run_plainly(std::vector<int> instructions, Tensors& values, int& position) const {
  const auto at_hand = [&values](ValueId id) { return values[id].defined(); };
  for (const int i : with_ancestors(graph_, makers_, std::move(instructions), at_hand)) {
    run_instruction(graph_, position = i, values);
  }
}

void Steps::raise_earlier_error(const Step& failed, int position, Tensors& values) const {
  std::vector<int> earlier;
  for (const Step* step = &failed + 1; step != steps_.data() + steps_.size(); ++step) {
    std::ranges::copy_if(step->stretch.instructions(), std::back_inserter(earlier), [&](int i) {
      return i < position && graph_.instructions[i].op->traits().fallible;
    });
  }
  run_plainly(std::move(earlier), values, position);
}

std::string Steps::describe() const {
  const Tensors known = constants();
  std::string lines = text("inputs ", declarations_text(graph_, graph_.inputs), "\n");
  for (const Step& step : steps_) {
    if (step.section != nullptr) {
      lines += text(declarations_text(graph_, step.outputs), " = section(",
                    values_text(graph_, step.inputs), ")\n", indented(step.section->describe()));
      continue;
    }
    if (step.stretch.is_native()) {
      const auto is_input = [&](ValueId id) { return std::ranges::count(step.inputs, id) > 0; };
      lines += "fused kernel:\n";
      for (const int i : with_ancestors(graph_, makers_, step.stretch.instructions(), is_input)) {
        lines += text("  ", to_text(graph_, graph_.instructions[i]), "\n");
      }
      lines += indented(step.stretch.describe());
      continue;
    }
    const Instruction& instruction = graph_.instructions[step.stretch.instructions()[0]];
    lines += text(to_text(graph_, instruction), "\n");
    if (const auto* holder = dynamic_cast<const GraphOp*>(instruction.op.get())) {
      lines += indented(holder->describe());
    } else if (const auto* op = dynamic_cast<const Described*>(instruction.op.get())) {
      lines += indented(op->describe(known_types(graph_, instruction.inputs, known)));
    }
  }
  return text(lines, "outputs ", values_text(graph_, graph_.outputs), "\n");
}

}  // namespace pullback::detail

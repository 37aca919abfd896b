#include "pullback/analysis/dependence.h"

#include <algorithm>

#include "pullback/graph/lists.h"

namespace pullback::detail {
namespace {

void mark(const Graph& graph, const ValueIds& ids, Through through, Flags& set) {
  for (const ValueId id : ids) {
    set[id] = set[id] || through == Through::values || is_floating(graph.types[id].dtype);
  }
}

bool passes(const Instruction& instruction, Through through) {
  return through == Through::values || !instruction.op->traits().blocks_derivatives;
}

bool must_run(const Instruction& instruction, const Flags& needed, const Flags& given) {
  return std::any_of(instruction.outputs.begin(), instruction.outputs.end(),
                     [&](ValueId id) { return needed[id] && (given.empty() || !given[id]); });
}

}  // namespace

std::vector<int> makers_of(const Graph& graph) {
  std::vector<int> makers(graph.types.size(), -1);
  for (int i = 0; i < std::ssize(graph.instructions); ++i) {
    for (const ValueId id : graph.instructions[i].outputs) {
      makers[id] = i;
    }
  }
  return makers;
}

Flags value_set(const Graph& graph, const ValueIds& ids) {
  Flags set(graph.types.size());
  mark(graph, ids, Through::values, set);
  return set;
}

Flags among(const Flags& set, const ValueIds& ids) {
  Flags found;
  for (const ValueId id : ids) {
    found.push_back(set[id]);
  }
  return found;
}

Flags downstream(const Graph& graph, const ValueIds& sources, Through through) {
  Flags reached(graph.types.size());
  mark(graph, sources, through, reached);
  for (const Instruction& instruction : graph.instructions) {
    if (count_set(among(reached, instruction.inputs)) > 0 && passes(instruction, through)) {
      mark(graph, instruction.outputs, through, reached);
    }
  }
  return reached;
}

Flags upstream(const Graph& graph, const ValueIds& results, const Flags& given, Through through) {
  Flags needed(graph.types.size());
  mark(graph, results, through, needed);
  for (auto step = graph.instructions.rbegin(); step != graph.instructions.rend(); ++step) {
    if (must_run(*step, needed, given) && passes(*step, through)) {
      mark(graph, step->inputs, through, needed);
    }
  }
  return needed;
}

Flags active_outputs(const Graph& graph, const Flags& active) {
  return among(downstream(graph, chosen(graph.inputs, active), Through::derivatives),
               graph.outputs);
}

ValueIds effects_of(const Graph& graph) {
  ValueIds effects;
  for (const Instruction& instruction : graph.instructions) {
    if (instruction.op->traits().effect) {
      effects.push_back(instruction.outputs[0]);
    }
  }
  return effects;
}

Graph extract(const Graph& graph, const ValueIds& inputs, const ValueIds& outputs) {
  const Flags given = value_set(graph, inputs);
  const Flags needed = upstream(graph, outputs, given);
  Graph extracted{.types = graph.types, .inputs = inputs, .outputs = outputs};
  for (const Constant& constant : graph.constants) {
    if (needed[constant.id] && !given[constant.id]) {
      extracted.constants.push_back(constant);
    }
  }
  for (const Instruction& instruction : graph.instructions) {
    if (must_run(instruction, needed, given)) {
      extracted.instructions.push_back(instruction);
    }
  }
  return extracted;
}

Graph extract_with_effects(const Graph& graph, const ValueIds& outputs) {
  Graph extracted = extract(graph, graph.inputs, joined(outputs, effects_of(graph)));
  extracted.outputs = outputs;
  return extracted;
}

Flags size_inputs(const Graph& graph) {
  ValueIds sizes;
  for (const ValueType& type : graph.types) {
    for (const Extent& extent : type.shape) {
      if (!extent.is_fixed()) {
        sizes.push_back(extent.value);
      }
    }
  }
  const Flags needed = upstream(graph, sizes);
  Flags inputs;
  for (const ValueId id : graph.inputs) {
    const ValueType& type = graph.types[id];
    inputs.push_back(needed[id] && type.dtype == DType::int64 && type.shape.empty());
  }
  return inputs;
}

}  // namespace pullback::detail

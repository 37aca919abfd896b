#include "pullback/ode/model/graph_part.h"

#include <algorithm>
#include <set>
#include <unordered_set>
#include <utility>

namespace pullback::detail::integration {

Arrays GraphPart::replay(FunctionRef<Array(int)> input) const {
  Arrays arguments;
  arguments.reserve(inputs.size());
  for (const int position : inputs) {
    arguments.push_back(input(position));
  }
  return detail::replay(graph, arguments);
}

GraphCutter::GraphCutter(Graph graph) : graph_(std::move(graph)), origins_(graph_.types.size()) {
  for (int i = 0; i < std::ssize(graph_.inputs); ++i) {
    origins_[graph_.inputs[i]].input = i;
  }
  for (int i = 0; i < std::ssize(graph_.constants); ++i) {
    origins_[graph_.constants[i].id].constant = i;
  }
  for (int i = 0; i < std::ssize(graph_.instructions); ++i) {
    for (const ValueId id : graph_.instructions[i].outputs) {
      origins_[id].instruction = i;
    }
    if (graph_.instructions[i].op->traits().effect) {
      effects_.push_back(i);
    }
  }
}

GraphPart GraphCutter::part(const ValueIds& outputs, bool keep_effects) const {
  std::set<int> instructions;
  ValueIds waiting = outputs;
  const auto include = [&](int place) {
    if (place >= 0 && instructions.insert(place).second) {
      const Instruction& instruction = graph_.instructions[place];
      waiting.insert(waiting.end(), instruction.inputs.begin(), instruction.inputs.end());
      waiting.insert(waiting.end(), instruction.outputs.begin(), instruction.outputs.end());
    }
  };
  if (keep_effects) {
    std::ranges::for_each(effects_, include);
  }
  std::unordered_set<ValueId> seen;
  while (!waiting.empty()) {
    const ValueId id = waiting.back();
    waiting.pop_back();
    if (!seen.insert(id).second) {
      continue;
    }
    include(origins_[id].instruction);
    for (const Extent& extent : graph_.types[id].shape) {
      if (!extent.is_fixed()) {
        waiting.push_back(extent.value);
      }
    }
  }

  ValueIds kept(seen.begin(), seen.end());
  std::ranges::sort(kept);
  const auto renumber = [&kept](ValueId& id) {
    id = id < 0 ? id : static_cast<ValueId>(std::ranges::lower_bound(kept, id) - kept.begin());
  };
  GraphPart part{{.outputs = outputs}};
  std::ranges::for_each(part.graph.outputs, renumber);
  for (ValueId id = 0; id < std::ssize(kept); ++id) {
    for (Extent& extent : part.graph.types.emplace_back(graph_.types[kept[id]]).shape) {
      renumber(extent.value);
    }
    if (const Origin& origin = origins_[kept[id]]; origin.input >= 0) {
      part.graph.inputs.push_back(id);
      part.inputs.push_back(origin.input);
    } else if (origin.constant >= 0) {
      part.graph.constants.push_back({id, graph_.constants[origin.constant].value});
    }
  }
  for (const int place : instructions) {
    Instruction& instruction = part.graph.instructions.emplace_back(graph_.instructions[place]);
    std::ranges::for_each(instruction.inputs, renumber);
    std::ranges::for_each(instruction.outputs, renumber);
  }
  return part;
}

}  // namespace pullback::detail::integration

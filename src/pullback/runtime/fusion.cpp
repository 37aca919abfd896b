// Each instruction runs as late as it can. Its depth is the number of steps that cannot be fused on
// the longest way from it to the end of the graph, so elementwise instructions of one depth and one
// shape can always run together, and a partial is computed where it is used instead of being
// stored. A check, though, runs before any later step that may rely on it, so the first error is
// the one that plain evaluation gives.
#include "pullback/runtime/fusion.h"

#include <algorithm>
#include <map>

#include "pullback/codegen/expand.h"
#include "pullback/ops/elementwise/elementwise_op.h"
#include "pullback/ops/reduce/reduce_op.h"

namespace pullback::detail {
namespace {

using Extents = std::vector<Extent>;

bool is_elementwise(const Instruction& instruction) {
  return dynamic_cast<const ElementwiseOp*>(instruction.op.get()) != nullptr;
}

// How many last axes the instruction sums over, or 0 if it is not such a sum.
int summed_last_axes(const Instruction& instruction) {
  const auto* sum = dynamic_cast<const Sum*>(instruction.op.get());
  return sum != nullptr && sum->run().trailing == 0 ? sum->run().count : 0;
}

// The shape over which the instruction can run in a kernel, or null.
const Extents* loop_shape(const Graph& graph, const Instruction& instruction) {
  if (is_elementwise(instruction)) {
    return &graph.types[instruction.outputs[0]].shape;
  }
  return summed_last_axes(instruction) > 0 ? &graph.types[instruction.inputs[0]].shape : nullptr;
}

// Whether it is a maths function of one operand, or is built on one.
bool is_costly_function(const Graph& graph, const Instruction& instruction) {
  const auto* op = dynamic_cast<const ElementwiseOp*>(instruction.op.get());
  if (op == nullptr || instruction.inputs.size() != 1) {
    return false;
  }
  ScalarProgram program;
  const Scalar x = program.load(program.add_port({graph.types[instruction.inputs[0]].dtype}));
  static_cast<void>(op->emit({&x, 1}));
  return std::ranges::any_of(program.steps(), is_call);
}

// Two functions of one array, such as tanh and its slope or sin and cos, have most steps in common.
// If nothing else reads the array, computing both at once also keeps no more in memory.
void join_functions_of_one_array(const Graph& graph, std::vector<int>& depths) {
  std::vector<std::vector<int>> readers(graph.types.size());
  for (int i = 0; i < std::ssize(graph.instructions); ++i) {
    for (const ValueId id : graph.instructions[i].inputs) {
      if (!graph.types[id].shape.empty()) {
        readers[id].push_back(i);
      }
    }
  }
  const auto is_costly = [&](int i) { return is_costly_function(graph, graph.instructions[i]); };
  for (const std::vector<int>& pair : readers) {
    if (pair.size() == 2 && depths[pair[0]] != depths[pair[1]] &&
        std::ranges::all_of(pair, is_costly)) {
      depths[pair[0]] = depths[pair[1]] = std::max(depths[pair[0]], depths[pair[1]]);
    }
  }
}

std::vector<int> latest_depths(const Graph& graph) {
  Flags elementwise(graph.types.size());
  for (const Instruction& instruction : graph.instructions) {
    elementwise[instruction.outputs[0]] = is_elementwise(instruction);
  }
  std::vector<int> needed_at(graph.types.size());
  std::vector<int> depths(graph.instructions.size());
  int deepest_plain = 0;  // Among the later instructions that are not elementwise.
  for (int i = static_cast<int>(graph.instructions.size()) - 1; i >= 0; --i) {
    const Instruction& instruction = graph.instructions[i];
    int depth = instruction.op->traits().effect ? deepest_plain : 0;
    for (const ValueId id : instruction.outputs) {
      depth = std::max(depth, needed_at[id]);
    }
    deepest_plain = is_elementwise(instruction) ? deepest_plain : std::max(deepest_plain, depth);
    const Extents* shape = loop_shape(graph, instruction);
    for (const ValueId id : instruction.inputs) {
      const bool fusible = shape != nullptr && elementwise[id] && graph.types[id].shape == *shape;
      needed_at[id] = std::max(needed_at[id], fusible ? depth : depth + 1);
    }
    depths[i] = depth;
  }
  return depths;
}

std::vector<std::vector<int>> by_depth(const Graph& graph) {
  std::vector<int> depths = latest_depths(graph);
  join_functions_of_one_array(graph, depths);
  std::vector<std::vector<int>> levels;
  for (int i = 0; i < std::ssize(depths); ++i) {
    levels.resize(std::max<std::size_t>(levels.size(), depths[i] + 1));
    levels[depths[i]].push_back(i);
  }
  return levels;
}

// Arithmetic on sizes, or one operation on scalars, is not worth a compile.
bool is_worth_compiling(const Graph& graph, const Region& region) {
  const auto type = [&](int i) { return graph.types[graph.instructions[i].outputs[0]]; };
  const std::vector<int>& members = region.instructions;
  return !type(members[0]).shape.empty() ||
         (members.size() > 1 && std::any_of(members.begin(), members.end(),
                                            [&](int i) { return is_floating(type(i).dtype); }));
}

// A very long chain on small arrays, as from an unrolled Python loop, is cut into pieces. Those
// repeat, so few are compiled. One of 2,048 sines, all stored, took 6 s. Large arrays stay in one
// kernel, since what passes between two is stored.
bool is_full(const Region& kernel, const Extents& shape, std::size_t level_length) {
  constexpr std::size_t longest_uncut = 4096;
  constexpr std::size_t piece_length = 512;
  constexpr double most_elements = 64;
  double elements = 1;
  for (const Extent& extent : shape) {
    elements *= extent.is_fixed() ? static_cast<double>(extent.fixed) : most_elements + 1;
  }
  return level_length > longest_uncut && kernel.instructions.size() >= piece_length &&
         elements <= most_elements;
}

void add_level(const Graph& graph, const std::vector<int>& level, std::vector<Region>& regions) {
  std::vector<Region> kernels;
  std::map<Extents, std::size_t> kernel_of_shape;
  std::vector<int> others;
  for (const int i : level) {
    const Instruction& instruction = graph.instructions[i];
    const Extents* shape = loop_shape(graph, instruction);
    if (is_elementwise(instruction)) {
      const auto [open, is_new] = kernel_of_shape.try_emplace(*shape);
      if (is_new || is_full(kernels[open->second], *shape, level.size())) {
        open->second = kernels.size();
        kernels.push_back({.fused = true});
      }
    }
    const auto found = shape != nullptr ? kernel_of_shape.find(*shape) : kernel_of_shape.end();
    const int summed = summed_last_axes(instruction);
    Region* kernel = found != kernel_of_shape.end() ? &kernels[found->second] : nullptr;
    if (kernel == nullptr ||
        (summed > 0 && kernel->summed_axes > 0 && kernel->summed_axes != summed)) {
      others.push_back(i);
      continue;
    }
    kernel->instructions.push_back(i);
    kernel->summed_axes = std::max(kernel->summed_axes, summed);
  }
  for (const Region& kernel : kernels) {
    // A full one stays in its place, since the next may read it.
    if (is_worth_compiling(graph, kernel) || is_full(kernel, {}, level.size())) {
      regions.push_back(kernel);
    } else {
      others.insert(others.end(), kernel.instructions.begin(), kernel.instructions.end());
    }
  }
  for (const int i : others) {
    regions.push_back({.instructions = {i}});
  }
}

}  // namespace

std::vector<Region> find_regions(const Graph& graph) {
  const std::vector<std::vector<int>> levels = by_depth(graph);
  std::vector<Region> regions;
  for (auto level = levels.rbegin(); level != levels.rend(); ++level) {
    add_level(graph, *level, regions);
  }
  return regions;
}

}  // namespace pullback::detail

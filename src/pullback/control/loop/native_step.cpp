#include "pullback/control/loop/native_step.h"

#include <algorithm>
#include <deque>
#include <utility>

#include "pullback/analysis/dependence.h"
#include "pullback/core/lists.h"
#include "pullback/graph/graph_op.h"
#include "pullback/ir/scalar.h"
#include "pullback/ops/elementwise/elementwise_op.h"
#include "pullback/ops/indexing/take.h"
#include "pullback/runtime/unmasked_plan.h"
#include "pullback/transforms/simplify.h"
#include "pullback/transforms/unroll.h"

namespace pullback::detail {
namespace {

// A compile takes about 0.08 ms for each step of a program, so this is a third of a second.
constexpr std::int64_t max_program_steps = 4000;
// Past this many scalar steps for each instruction, the vector kernels of a plan are worth their
// calls, and they serve every size.
constexpr std::int64_t steps_per_instruction = 32;

std::optional<TensorType> small_type(const ValueType& type) {
  TensorType fixed{type.dtype, {}};
  for (const Extent& extent : type.shape) {
    if (!extent.is_fixed()) {
      return std::nullopt;
    }
    fixed.dims.push_back(extent.fixed);
  }
  return element_count(fixed.dims) <= NativeStep::max_elements ? std::optional(fixed)
                                                               : std::nullopt;
}

// The constants to pass as operands: tables, and integers such as the bound of a counter, which
// would otherwise compile again for each value. An operation on shapes needs its integers literal.
Flags passed_constants(const Graph& graph) {
  Flags passed(graph.types.size());
  for (const Constant& constant : graph.constants) {
    const Array& value = constant.value;
    passed[constant.id] =
        value.rank() == 0 && is_integer(value.dtype()) && !stays_literal(value.item());
  }
  ValueIds tables;
  for (const Instruction& instruction : graph.instructions) {
    const Op& op = *instruction.op;
    const bool takes_any = dynamic_cast<const ElementwiseOp*>(&op) != nullptr || op.traits().effect;
    for (const ValueId id : instruction.inputs) {
      passed[id] = passed[id] && takes_any;
    }
    if (op.name() == "gather") {
      tables.push_back(instruction.inputs[0]);
    }
  }
  include(passed, value_set(graph, tables));
  return passed;
}

class StepCompiler {
 public:
  StepCompiler(Graph graph, const LoopLayout& layout)
      : step_{std::move(graph), layout}, graph_(step_.graph), sources_(graph_.inputs) {
    const Flags passed = passed_constants(graph_);
    for (const Constant& constant : graph_.constants) {
      if (passed[constant.id]) {
        sources_.push_back(constant.id);
        step_.tables.push_back(constant.value.value());
      }
    }
    ported_ = sources_;
    find_lookups();
  }

  std::optional<NativeStep> compile() {
    std::deque<ScalarProgram> programs(step_.stages.size());
    for (std::size_t level = 0; level < programs.size(); ++level) {
      if (!write(programs[level], step_.stages[level])) {
        return std::nullopt;
      }
    }
    for (std::size_t level = 0; level < programs.size(); ++level) {
      step_.stages[level].kernel = compile_kernel(programs[level], {});
    }
    return std::move(step_);
  }

 private:
  static int port_at(std::size_t place) {
    return NativeStep::number_port + static_cast<int>(place);
  }
  [[nodiscard]] ValueId value_at(int port) const { return ported_[port - NativeStep::number_port]; }

  // A value's level is the number of lookups on the longest way to it.
  void find_lookups() {
    const Flags varies = downstream(graph_, graph_.inputs);
    const ValueIds tables = sources_;
    std::vector<std::size_t> levels(graph_.types.size());
    step_.stages.resize(1);
    for (const Instruction& instruction : graph_.instructions) {
      const ValueIds& inputs = instruction.inputs;
      std::size_t level = 0;
      for (const ValueId id : inputs) {
        level = std::max(level, levels[id]);
      }
      if (instruction.op->name() == "gather" && graph_.types[inputs[1]].shape.size() == 1) {
        const std::size_t table =
            std::find(tables.begin(), tables.end(), inputs[0]) - tables.begin();
        if (table < tables.size() && (varies[inputs[1]] || !small_type(graph_.types[inputs[0]]))) {
          add_lookup(instruction, port_at(table), level++);
        }
      }
      for (const ValueId id : instruction.outputs) {
        levels[id] = level;
      }
    }
  }

  void add_lookup(const Instruction& gather, int table_port, std::size_t level) {
    const std::optional<TensorType> indices = small_type(graph_.types[gather.inputs[1]]);
    const std::optional<TensorType> rows = small_type(graph_.types[gather.outputs[0]]);
    if (!indices || !rows) {
      return;  // The gather stays in the graph, which then does not unroll.
    }
    step_.stages.resize(std::max(step_.stages.size(), level + 2));
    const Arrays alike{Array(Tensor::empty(*rows)), Array(Tensor::empty(*indices))};
    step_.stages[level].lookups.push_back({table_port, gathered_axis(*gather.op, alike).value(),
                                           port_at(ported_.size()), port_at(ported_.size() + 1)});
    step_.scratch.insert(step_.scratch.end(), {*indices, *rows});
    ported_.insert(ported_.end(), {gather.inputs[1], gather.outputs[0]});
    sources_.push_back(gather.outputs[0]);
  }

  bool write(ScalarProgram& program, NativeStep::Stage& stage) const {
    const bool last = &stage == &step_.stages.back();
    ValueIds results = last ? joined(graph_.outputs, effects_of(graph_)) : ValueIds();
    for (const NativeStep::Lookup& lookup : stage.lookups) {
      results.push_back(value_at(lookup.indices_port));
    }
    const Flags needed = upstream(graph_, results, value_set(graph_, sources_));
    for (std::size_t id = 0; id < needed.size(); ++id) {
      if (needed[id] && !small_type(graph_.types[id])) {
        return false;
      }
    }
    ConstantPool constants(program);
    add_ports(program);
    ScalarArrays inputs;
    for (const ValueId id : sources_) {
      inputs.push_back(needed[id] ? load(program, id) : ScalarArray());
    }
    const Graph piece = extract(graph_, sources_, results);
    // Checks that the user did not write should not cost the step its native code.
    const std::int64_t most = may_give_up(piece) ? max_program_steps * 3 / 2 : max_program_steps;
    const std::int64_t budget =
        std::min(most, steps_per_instruction * (std::ssize(piece.instructions) + 8));
    const std::optional<ScalarArrays> outputs = unroll(piece, inputs, program, constants, budget);
    if (!outputs) {
      return false;
    }
    for (std::size_t k = 0; k < stage.lookups.size(); ++k) {
      store(program, stage.lookups[k].indices_port, (*outputs)[k]);
    }
    if (last) {
      store_results(program, *outputs);
    }
    stage.constants = constants.values();
    return true;
  }

  void add_ports(ScalarProgram& program) const {
    const auto [carries, xs, ys, sums] = step_.layout;
    program.add_port({DType::boolean, 2});
    for (const ValueId id : joined(ported_, part(graph_.outputs, carries, ys + sums))) {
      program.add_port({graph_.types[id].dtype, 0});
    }
  }

  // A port grows when it is used, so that the size of a table is no part of the program.
  [[nodiscard]] ScalarArray load(ScalarProgram& program, ValueId id) const {
    const int port = port_at(std::find(ported_.begin(), ported_.end(), id) - ported_.begin());
    ScalarArray array{small_type(graph_.types[id]).value(), {}};
    const auto count = static_cast<int>(element_count(array.type.dims));
    program.resize_port(port, count);
    for (int i = 0; i < count; ++i) {
      array.elements.push_back(program.load(port, i));
    }
    return array;
  }

  // Stores `combine(old, new)`.
  template <class Combine>
  static void store(ScalarProgram& program, int port, const ScalarArray& array,
                    const Combine& combine) {
    program.resize_port(port, static_cast<int>(array.elements.size()));
    for (int i = 0; i < std::ssize(array.elements); ++i) {
      program.store(port, i, combine(program.load(port, i), array.elements[i]));
    }
  }

  static void store(ScalarProgram& program, int port, const ScalarArray& array) {
    store(program, port, array, [](Scalar /*old*/, Scalar value) { return value; });
  }

  void store_results(ScalarProgram& program, const ScalarArrays& outputs) const {
    const auto [carries, xs, ys, sums] = step_.layout;
    const Scalar failed = program.failed();
    for (std::size_t i = 0; i < carries; ++i) {
      store(program, port_at(1 + i), outputs[i],
            [&](Scalar old, Scalar value) { return select(failed, old, value); });
    }
    for (std::size_t i = 0; i < ys; ++i) {
      store(program, port_at(ported_.size() + i), outputs[carries + i]);
    }
    for (std::size_t i = ys; i < ys + sums; ++i) {
      store(program, port_at(ported_.size() + i), outputs[carries + i],
            [&](Scalar old, Scalar term) { return select(failed, old, old + term); });
    }
    const std::size_t control = carries + ys + sums;
    program.store(NativeStep::status_port, 0, failed);
    program.store(NativeStep::status_port, 1,
                  control < graph_.outputs.size() ? outputs[control].elements[0]
                                                  : program.literal(DType::boolean, 1));
  }

  NativeStep step_;
  const Graph& graph_;
  ValueIds sources_;  // The values that kernels load instead of computing.
  ValueIds ported_;   // By port, from the step's number on.
};

}  // namespace

std::optional<NativeStep> compile_step(const Graph& graph, const LoopLayout& layout) {
  const bool small = std::all_of(graph.outputs.begin(), graph.outputs.end(),
                                 [&](ValueId id) { return small_type(graph.types[id]); });
  if (!small) {
    return std::nullopt;
  }
  Graph plain = simplify(expand_graphs(graph));
  const bool dense = std::none_of(plain.constants.begin(), plain.constants.end(),
                                  [](const Constant& c) { return c.value.value().slices(); });
  return dense ? StepCompiler(std::move(plain), layout).compile() : std::nullopt;
}

}  // namespace pullback::detail

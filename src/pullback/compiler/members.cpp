#include "pullback/compiler/members.h"

#include <cmath>
#include <optional>

#include "pullback/compiler/lower/lowerer.h"
#include "pullback/compiler/lower/unroll.h"
#include "pullback/graph/algebra.h"
#include "pullback/ir/scalar.h"

namespace pullback::detail {
namespace {

std::int64_t bulk_steps(const Graph& graph) {
  std::int64_t steps = 0;
  for (const Instruction& instruction : graph.instructions) {
    const Algebra algebra = instruction.op->algebra();
    const auto depth = [&] { return graph.types[instruction.inputs[0]].shape.back().fixed; };
    if (algebra.contracts()) {
      std::int64_t products = depth();
      for (const Extent& extent : graph.types[instruction.outputs[0]].shape) {
        products *= extent.fixed;
      }
      steps += 2 * products;
    } else if (algebra.pieces == Pieces::place_in_table) {
      // It unrolls to a scan of the table, which is soon dearer to compile than a plan is to run.
      steps += 64 * depth();
    }
  }
  return steps;
}

// An input that nothing reads has no elements.
std::optional<ScalarArrays> load_inputs(const Graph& graph, const MemberLayout& layout,
                                        std::int64_t most_steps, ScalarProgram& program) {
  const compiler::Usage usage(graph);
  ScalarArrays inputs;
  for (std::size_t i = 0; i < graph.inputs.size(); ++i) {
    const std::optional<TensorType> type = known_type(graph.types[graph.inputs[i]]);
    if (!type) {
      return std::nullopt;
    }
    if (usage.reads[graph.inputs[i]] == 0) {
      inputs.push_back({*type});
      continue;
    }
    most_steps -= element_count(type->dims);
    if (layout.inputs[i].first < 0 || most_steps < 0) {
      return std::nullopt;
    }
    inputs.push_back(load_packed(program, layout.inputs[i], *type));
  }
  return inputs;
}

void store_outputs(const ScalarArrays& outputs, const MemberLayout& layout,
                   ScalarProgram& program) {
  const Scalar failed = program.failed();
  const bool is_checked = layout.heeds_checks && program.literal_value(failed) != 0.0;
  for (std::size_t k = 0; k < layout.outputs.size(); ++k) {
    const auto [port, first, adds] = layout.outputs[k];
    auto row = static_cast<int>(first);
    for (const Scalar element : outputs[k].elements) {
      const Scalar value = convert(element, DType::float64);
      if (!adds) {
        program.store(port, row, is_checked ? select(failed, std::nan(""), value) : value);
      } else if (program.literal_value(element) != 0.0) {
        program.store(port, row, program.load(port, row) + value);
      }
      ++row;
    }
  }
}

}  // namespace

std::unique_ptr<MemberProgram> compile(const Graph& graph, const MemberLayout& layout,
                                       StepLimit limit) {
  if (bulk_steps(graph) > limit.bulk) {
    return nullptr;
  }
  auto result = std::make_unique<MemberProgram>();
  ScalarProgram& program = result->program;
  for (const std::int64_t rows : layout.ports) {
    program.add_port({.count = static_cast<std::int32_t>(rows)});
  }
  compiler::ConstantPool constants(program);
  const auto inputs = load_inputs(graph, layout, limit.steps, program);
  auto outputs =
      inputs ? compiler::unroll(graph, *inputs, program, constants, limit.steps) : std::nullopt;
  if (!outputs) {
    return nullptr;
  }
  store_outputs(*outputs, layout, program);
  result->constants = constants.values();
  result->outputs = *std::move(outputs);
  return result;
}

Scalar packed(Scalar x) {
  return x.dtype() == DType::int64 ? bitcast(x, DType::float64) : convert(x, DType::float64);
}

Scalar unpacked(Scalar x, DType dtype) {
  return dtype == DType::int64 ? bitcast(x, dtype) : convert(x, dtype);
}

ScalarArray load_packed(ScalarProgram& program, MemberLayout::Rows rows, const TensorType& type) {
  ScalarArray array{type, {}};
  for (std::int64_t i = 0; i < element_count(type.dims); ++i) {
    const Scalar stored = program.load(rows.port, static_cast<int>(rows.first + i));
    array.elements.push_back(unpacked(stored, type.dtype));
  }
  return array;
}

}  // namespace pullback::detail

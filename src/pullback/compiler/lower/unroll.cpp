#include "pullback/compiler/lower/unroll.h"

#include <algorithm>
#include <utility>

#include "pullback/graph/graph_op.h"
#include "pullback/graph/node.h"
#include "pullback/ir/literals.h"
#include "pullback/ir/scalar.h"

namespace pullback::detail::compiler {
namespace {

// Bounds what one operation can emit before the budget is looked at: 64^3 steps, for a product. A
// budget that is far larger still takes larger arrays.
std::int64_t most_elements(std::int64_t step_budget) {
  return std::max<std::int64_t>(4096, step_budget / 16);
}

class Unroller {
 public:
  Unroller(const Graph& graph, ScalarProgram& program, ConstantPool& constants,
           std::int64_t step_budget)
      : graph_(graph),
        step_budget_(step_budget),
        program_(program),
        constants_(constants),
        values_(graph.types.size()) {}

  std::optional<ScalarArrays> run(const ScalarArrays& inputs) {
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      values_[graph_.inputs[i]] = inputs[i];
    }
    for (const Constant& constant : graph_.constants) {
      if (constant.value.value().size() > most_elements(step_budget_)) {
        return std::nullopt;
      }
      values_[constant.id] = constants_.unroll(constant.value.value());
    }
    for (const Instruction& instruction : graph_.instructions) {
      if (!emit(instruction) || std::ssize(program_.steps()) > step_budget_) {
        return std::nullopt;
      }
    }
    return read(graph_.outputs);
  }

 private:
  [[nodiscard]] ScalarArrays read(const ValueIds& ids) const {
    ScalarArrays arrays;
    arrays.reserve(ids.size());
    for (const ValueId id : ids) {
      arrays.push_back(values_[id]);
    }
    return arrays;
  }

  bool emit(const Instruction& instruction) {
    TensorTypes types;
    for (const ValueId id : instruction.outputs) {
      const std::optional<TensorType> type =
          known_type(graph_.types[id], [&](ValueId size) { return values_[size].constant; });
      if (!type || element_count(type->dims) > most_elements(step_budget_)) {
        return false;
      }
      types.push_back(*type);
    }
    const ScalarArrays inputs = read(instruction.inputs);
    ScalarArrays outputs;
    try {
      outputs = fold(*instruction.op, inputs, types);
      if (outputs.empty()) {
        outputs = instruction.op->unroll(program_, inputs, types);
      }
    } catch (const Error&) {
      return false;  // A plan raises it, if the operation ever runs.
    }
    for (std::size_t k = 0; k < outputs.size(); ++k) {
      values_[instruction.outputs[k]] = std::move(outputs[k]);
    }
    return !outputs.empty();
  }

  // Evaluates an operation on constants alone, such as arithmetic on known sizes.
  ScalarArrays fold(const Op& op, const ScalarArrays& inputs, const TensorTypes& types) {
    Tensors known;
    for (const ScalarArray& input : inputs) {
      if (!input.constant.defined()) {
        return {};
      }
      known.push_back(input.constant);
    }
    ScalarArrays outputs;
    for (const Tensor& output : evaluate_op(op, std::move(known), types)) {
      outputs.push_back(constants_.unroll(output));
    }
    return outputs;
  }

  const Graph& graph_;
  std::int64_t step_budget_;
  ScalarProgram& program_;
  ConstantPool& constants_;
  ScalarArrays values_;
};

}  // namespace

ConstantPool::ConstantPool(ScalarProgram& program)
    : program_(program), port_(program.add_port({DType::float64, 0, true})) {}

ScalarArray ConstantPool::unroll(const Tensor& constant) {
  const Tensor packed = constant.dense("unrolling").contiguous();
  const DType dtype = packed.dtype();
  ScalarArray array{{dtype, packed.dims()}, {}, packed};
  dispatch(dtype, [&]<class T>(T) {
    for (const T* value = packed.data<T>(); value != packed.data<T>() + packed.size(); ++value) {
      if constexpr (std::is_integral_v<T>) {
        array.elements.push_back(program_.integer_literal(dtype, *value));
      } else if (stays_literal(*value)) {
        array.elements.push_back(program_.literal(dtype, *value));
      } else {
        const int element = static_cast<int>(values_.size());
        values_.push_back(*value);
        program_.resize_port(port_, element + 1);
        array.elements.push_back(convert(program_.load(port_, element), dtype));
      }
    }
  });
  return array;
}

std::optional<ScalarArrays> unroll(const Graph& graph, const ScalarArrays& inputs,
                                   ScalarProgram& program, ConstantPool& constants,
                                   std::int64_t step_budget) {
  const Graph expanded = expand_graphs(graph);
  return Unroller(expanded, program, constants, step_budget).run(inputs);
}

}  // namespace pullback::detail::compiler

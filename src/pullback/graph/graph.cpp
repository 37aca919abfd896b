#include "pullback/graph/graph.h"

#include <algorithm>
#include <unordered_map>
#include <utility>

#include "pullback/core/host.h"
#include "pullback/graph/debug_nans.h"
#include "pullback/graph/rule_line.h"

namespace pullback::detail {
namespace {

std::string value_text(const Graph& graph, ValueId id) {
  // Constants are in order of their ids.
  const auto constant = std::partition_point(graph.constants.begin(), graph.constants.end(),
                                             [id](const Constant& c) { return c.id < id; });
  if (constant == graph.constants.end() || constant->id != id) {
    return text("%", id);
  }
  const Array& value = constant->value;
  if (value.rank() > 0) {
    return text("constant ", value.type());
  }
  return value.dtype() == DType::boolean ? (value.item<bool>() ? "true" : "false")
                                         : text(value.item<double>());
}

// For each value, the last instruction that reads it. Outputs are read after them all.
std::vector<int> last_readers(const Graph& graph) {
  std::vector<int> last(graph.types.size());
  for (int i = 0; i <= std::ssize(graph.instructions); ++i) {
    const bool is_end = i == std::ssize(graph.instructions);
    for (const ValueId id : is_end ? graph.outputs : graph.instructions[i].inputs) {
      last[id] = i;
    }
  }
  return last;
}

}  // namespace

std::optional<TensorType> known_type(const ValueType& type) {
  return known_type(type, [](ValueId /*size*/) { return Tensor(); });
}

std::optional<TensorType> known_type(const ValueType& type, FunctionRef<Tensor(ValueId)> value_of) {
  TensorType known{type.dtype, {}};
  known.dims.reserve(type.shape.size());
  for (const Extent& extent : type.shape) {
    if (extent.is_fixed()) {
      known.dims.push_back(extent.fixed);
    } else if (const Tensor size = value_of(extent.value); size.defined()) {
      known.dims.push_back(size.item<std::int64_t>());
    } else {
      return std::nullopt;
    }
  }
  return known;
}

std::optional<TensorTypes> known_types(const Graph& graph, const ValueIds& ids,
                                       const Tensors& values) {
  const auto value_of = [&](ValueId size) { return values.empty() ? Tensor() : values[size]; };
  TensorTypes types;
  types.reserve(ids.size());
  for (const ValueId id : ids) {
    std::optional<TensorType> type = known_type(graph.types[id], value_of);
    if (!type) {
      return std::nullopt;
    }
    types.push_back(*std::move(type));
  }
  return types;
}

Arrays replay(const Graph& graph, const Arrays& inputs) {
  return replay(graph, inputs, [](const Instruction& instruction, Arrays operands) {
    return apply_op(instruction.op, std::move(operands));
  });
}

Arrays replay(const Graph& graph, const Arrays& inputs,
              FunctionRef<Arrays(const Instruction&, Arrays)> apply) {
  if (inputs.size() != graph.inputs.size()) {
    throw TypeError("A graph of ", graph.inputs.size(), " inputs was given ", inputs.size(), ".");
  }
  const NanBoundary boundary;
  Arrays values(graph.types.size());
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    values[graph.inputs[i]] = inputs[i].with_weak(false);
  }
  for (const Constant& constant : graph.constants) {
    values[constant.id] = constant.value;
  }
  const auto read = [&values](const ValueIds& ids) {
    Arrays arrays;
    arrays.reserve(ids.size());
    for (const ValueId id : ids) {
      arrays.push_back(values[id]);
    }
    return arrays;
  };
  const std::vector<int> last = last_readers(graph);
  for (int i = 0; i < std::ssize(graph.instructions); ++i) {
    host::poll_interrupt();
    const Instruction& instruction = graph.instructions[i];
    const AtLine at(instruction.line);
    const Arrays outputs = apply(instruction, read(instruction.inputs));
    for (std::size_t k = 0; k < instruction.outputs.size(); ++k) {
      values[instruction.outputs[k]] = outputs[k].with_weak(false);
    }
    for (const ValueId id : instruction.inputs) {
      if (last[id] == i) {
        values[id] = {};
      }
    }
  }
  return boundary.checked(read(graph.outputs));
}

ArrayTypes output_types(const Graph& graph, const Arrays& inputs, std::string_view caller) {
  ArrayTypes types;
  std::unordered_map<ValueId, std::size_t> places;  // Of the inputs, once an open size asks.
  for (const ValueId id : graph.outputs) {
    ArrayType& type = types.emplace_back(ArrayType{graph.types[id].dtype, {}});
    for (const Extent& extent : graph.types[id].shape) {
      if (extent.is_fixed()) {
        type.shape.emplace_back(extent.fixed);
        continue;
      }
      for (std::size_t i = places.size(); i < graph.inputs.size(); ++i) {
        places.try_emplace(graph.inputs[i], i);
      }
      const auto input = places.find(extent.value);
      if (input == places.end()) {
        throw ShapeError(caller, ": the function returns an array whose size it computes itself. ",
                         "Return one of a size that is known outside it, using `where` to mask.");
      }
      type.shape.emplace_back(inputs[input->second]);
    }
  }
  return types;
}

bool is_fallible(const Graph& graph) {
  return std::any_of(graph.instructions.begin(), graph.instructions.end(),
                     [](const Instruction& step) { return step.op->traits().fallible; });
}

std::string declarations_text(const Graph& graph, const ValueIds& ids) {
  std::string joined;
  for (const ValueId id : ids) {
    std::vector<std::string> sizes;
    for (const Extent& extent : graph.types[id].shape) {
      sizes.push_back(extent.is_fixed() ? text(extent.fixed) : text("%", extent.value));
    }
    joined += text(joined.empty() ? "%" : ", %", id, ": ", graph.types[id].dtype, sizes);
  }
  return joined;
}

std::string values_text(const Graph& graph, const ValueIds& ids) {
  std::string joined;
  for (const ValueId id : ids) {
    joined += text(joined.empty() ? "" : ", ", value_text(graph, id));
  }
  return joined;
}

std::string to_text(const Graph& graph, const Instruction& instruction) {
  constexpr std::size_t longest = 60;  // That of a check is its whole message.
  std::string attributes = instruction.op->attributes();
  if (attributes.size() > longest) {
    attributes =
        attributes.substr(0, std::min(attributes.rfind(' ', longest), attributes.size())) + "...";
  }
  const std::string rule = rule_at(instruction.line);
  return text(declarations_text(graph, instruction.outputs), " = ", instruction.op->name(),
              attributes.empty() ? "" : text("[", attributes, "]"), "(",
              values_text(graph, instruction.inputs), ")",
              instruction.line.known() ? text("  ", instruction.line) : "",
              rule.empty() ? "" : ", in ", rule);
}

}  // namespace pullback::detail

// A traced function as data: numbered values, and instructions in an order in which they can run.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "pullback/core/function_ref.h"
#include "pullback/graph/op.h"

namespace pullback::detail {

using ValueId = std::int32_t;
using ValueIds = std::vector<ValueId>;

// The length of an axis: the int64 scalar `value`, or `fixed` if there is none.
struct Extent {
  std::int64_t fixed = 0;
  ValueId value = -1;

  [[nodiscard]] bool is_fixed() const { return value < 0; }
  auto operator<=>(const Extent&) const = default;
};

struct ValueType {
  DType dtype = DType::float64;
  std::vector<Extent> shape;
};

// Nothing if a size is open, unless `value_of` gives its numbers.
std::optional<TensorType> known_type(const ValueType& type);
std::optional<TensorType> known_type(const ValueType& type, FunctionRef<Tensor(ValueId)> value_of);

struct Instruction {
  OpPtr op;
  ValueIds inputs;
  ValueIds outputs;
  SourceLine line;
};

struct Constant {
  ValueId id = -1;
  Array value;
};

// A graph is closed: it refers to no traced array. An input's sizes are numbers or other inputs.
struct Graph {
  std::vector<ValueType> types;  // By value.
  ValueIds inputs;
  std::vector<Constant> constants;
  std::vector<Instruction> instructions;
  ValueIds outputs;
};

// Nothing if a size is open, unless it is among `values`, which are by id.
std::optional<TensorTypes> known_types(const Graph& graph, const ValueIds& ids,
                                       const Tensors& values = {});

using GraphPtr = std::shared_ptr<const Graph>;
using ArraysFunction = FunctionRef<Arrays(const Arrays&)>;

// Applies the graph's operations to `inputs`, each at its own line. This inlines the graph into
// whatever is tracing, so `vjp` or `vmap` of a replay transforms it.
Arrays replay(const Graph& graph, const Arrays& inputs);

// The same, with `apply` in charge of each instruction.
Arrays replay(const Graph& graph, const Arrays& inputs,
              FunctionRef<Arrays(const Instruction&, Arrays)> apply);

// The types of `replay(graph, inputs)`. Raises ShapeError, naming `caller`, if an output has a size
// that the graph itself computes.
ArrayTypes output_types(const Graph& graph, const Arrays& inputs, std::string_view caller);

// Whether any instruction can raise.
bool is_fallible(const Graph& graph);

// "%4: float64(%0, 3) = add(%1, %3)  model.py:41"
std::string to_text(const Graph& graph, const Instruction& instruction);
// "%4: float64(%0, 3), %5: bool()"
std::string declarations_text(const Graph& graph, const ValueIds& ids);
// "%4, 0.5"
std::string values_text(const Graph& graph, const ValueIds& ids);

}  // namespace pullback::detail

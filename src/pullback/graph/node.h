// What an array refers to: one output of one application of an operation.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "pullback/graph/op.h"

namespace pullback::detail {

class Trace;

// A bit for each running transformation that a value depends on, by depth of nesting.
using Levels = std::uint64_t;

struct Output {
  ArrayType type;
  Tensor value;  // Undefined where it is not known.
  Levels levels = 0;
};

// A node that no transformation needs has its outputs and nothing else.
struct Node {
  Node() = default;
  Node(const Node&) = delete;
  Node& operator=(const Node&) = delete;
  ~Node();

  std::vector<Output> outputs;
  OpPtr op;  // Null for an argument.
  Arrays inputs;
  std::shared_ptr<Trace> trace;  // The innermost of those that it depends on.
  std::uint64_t serial = 0;      // Grows with each recorded node of a thread.
  SourceLine line;
  std::string name;  // Of a size that is an argument.
};

inline const Output& output_of(const Array& x) { return x.node()->outputs[x.output()]; }

Arrays outputs_of(const std::shared_ptr<Node>& node);

// The recorded operation that made `x`, if it is an `Operation`.
template <class Operation>
const Operation* producer(const Array& x) {
  return dynamic_cast<const Operation*>(x.node()->op.get());
}

// `x`, not weak, and without its history if no running transformation needs that.
Array settled(const Array& x);

// `op.evaluate`, on inputs made dense unless it reads slices.
Tensors evaluate_op(const Op& op, Tensors inputs, const TensorTypes& types);

}  // namespace pullback::detail

// What an array refers to: one output of one application of an operation.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <utility>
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
  explicit Node(Output only) : outputs(&only_, 1), only_(std::move(only)) {}
  explicit Node(std::size_t count) : several_(std::make_unique<Output[]>(count)) {
    outputs = {several_.get(), count};
  }
  Node(const Node&) = delete;
  Node& operator=(const Node&) = delete;
  ~Node();

  std::span<Output> outputs;
  OpPtr op;  // Null for an argument.
  Arrays inputs;
  std::shared_ptr<Trace> trace;  // The innermost of those that it depends on.
  std::uint64_t serial = 0;      // Grows with each recorded node of a thread.
  SourceLine line;
  std::unique_ptr<const std::string> name;  // Of a size that is an argument, if it has one.

 private:
  Output only_;
  std::unique_ptr<Output[]> several_;
};

std::shared_ptr<Node> make_node(Output only);
// Its one output holds `value`, and depends on no transformation.
std::shared_ptr<Node> make_node(Tensor value);

// Raises for the use of an `Array()`.
[[noreturn]] void throw_undefined();

inline const Output& output_of(const Array& x) { return x.node()->outputs[x.output()]; }

Arrays outputs_of(const std::shared_ptr<Node>& node);

// The recorded operation that made `x`, if it is an `Operation`.
template <class Operation>
const Operation* producer(const Array& x) {
  return dynamic_cast<const Operation*>(x.node()->op.get());
}

// `x`, not weak, and without its history if no running transformation needs that.
Array settled(const Array& x);

// Whether operations on known numbers are simply evaluated: no branch or loop may have to hold
// them, and no search for NaNs is on.
bool evaluates_plainly();

// `apply_op`, for a caller that `evaluates_plainly` and has computed the one output itself. The
// operation must be pure, and need no variant `for_derivative`.
Array apply_evaluated(const OpPtr& op, std::span<const Array> inputs, Tensor value);

// `op.evaluate`, on inputs made dense unless it reads slices.
Tensors evaluate_op(const Op& op, Tensors inputs, const TensorTypes& types);

}  // namespace pullback::detail

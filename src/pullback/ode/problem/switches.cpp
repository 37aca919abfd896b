#include "pullback/ode/problem/switches.h"

#include <algorithm>
#include <utility>

#include "pullback/ode/problem/continuity.h"
#include "pullback/ops/arithmetic.h"
#include "pullback/ops/create.h"
#include "pullback/ops/reduce.h"
#include "pullback/ops/shape.h"
#include "pullback/ops/size.h"

namespace pullback::detail::integration {
namespace {

// A heart has four valves, and the smallest useful layer of a network has more units than this.
constexpr Index largest_kinked_array = 8;

Array part(const Array& flat, Index first, const Shape& shape) {
  return reshape(slice(flat, 0, first, element_count(shape)), shape);
}

}  // namespace

Freezer::Freezer(Sharpness sharpness, Array modes, Array held)
    : sharpness_(sharpness), given_modes_(std::move(modes)), held_(std::move(held)) {}

Arrays Freezer::run(const Graph& graph, const Arrays& inputs,
                    std::vector<Dependence>& dependences) {
  graph_ = &graph;
  std::vector<Dependence> varies(graph.types.size());
  for (std::size_t i = 0; i < dependences.size(); ++i) {
    varies[graph.inputs[i]] = dependences[i];
  }
  Arrays outputs = replay(graph, inputs, [&](const Instruction& instruction, Arrays operands) {
    return apply(instruction, std::move(operands), varies);
  });
  dependences.clear();
  for (const ValueId id : graph.outputs) {
    dependences.push_back(varies[id]);
  }
  return outputs;
}

Arrays Freezer::apply(const Instruction& instruction, Arrays operands,
                      std::vector<Dependence>& varies) {
  Dependence all = 0;
  bool floating = false;
  for (std::size_t i = 0; i < operands.size(); ++i) {
    const Dependence own = varies[instruction.inputs[i]];
    all |= own;
    floating = floating || (own != 0 && is_floating(operands[i].dtype()));
  }
  Piece piece;
  if (floating && sharpness_ != Sharpness::none) {
    instruction_ = &instruction;
    current_ = all;
    piece = freeze(*this, instruction.op, operands);
  }
  for (const ValueId id : instruction.outputs) {
    varies[id] = piece.is_constant ? 0 : all;
  }
  return piece.outputs.empty() ? apply_op(instruction.op, std::move(operands)) : piece.outputs;
}

Array Freezer::mode(const Shape& shape, const Shape& guards, FunctionRef<Array()> natural) {
  Array mode = given_modes_.defined() ? part(given_modes_, mode_count_, shape) : Array();
  if (!mode.defined()) {
    mode = astype(natural(), DType::float64);
  } else if (held_.defined()) {
    const Array held = any(part(held_, guard_count_, guards) != 0.0, Axes{0});
    mode = where(held, mode, astype(natural(), DType::float64));
  }
  modes_.push_back(ravel(mode));
  mode_count_ += element_count(shape).fixed();
  return mode;
}

void Freezer::guard(const Array& margins) {
  const Index count = element_count(margins.shape()).fixed();
  margins_.push_back(ravel(margins));
  groups_.push_back({guard_count_, count, current_, current_line()});
  guard_count_ += count;
}

bool Freezer::wants_kink(const Shape& shape) const {
  return sharpness_ == Sharpness::all || (current_ & on_state) == 0 ||
         element_count(shape).fixed() <= largest_kinked_array;
}

bool Freezer::compares_for_a_kink() const { return makes_only_kinks(*graph_, *instruction_); }

bool Freezer::tests_equality() const {
  return std::any_of(graph_->instructions.begin(), graph_->instructions.end(),
                     [&](const Instruction& step) {
                       return (step.op->name() == "equal" || step.op->name() == "not_equal") &&
                              is_floating(graph_->types[step.inputs[0]].dtype);
                     });
}

Array Freezer::modes() const { return modes_.empty() ? zeros({0}) : concat(modes_); }

}  // namespace pullback::detail::integration

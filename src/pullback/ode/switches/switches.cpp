#include "pullback/ode/switches/switches.h"

#include <algorithm>
#include <utility>

#include "pullback/control/loop/loop.h"
#include "pullback/graph/graph_op.h"
#include "pullback/ops/elementwise/arithmetic.h"
#include "pullback/ops/elementwise/elementwise_op.h"
#include "pullback/ops/families.h"
#include "pullback/ops/reduce/reduce.h"
#include "pullback/ops/shape/create.h"
#include "pullback/ops/shape/shape.h"
#include "pullback/ops/shape/size.h"
#include "pullback/transforms/derivatives.h"

namespace pullback::detail::integration {
namespace {

// A heart has four valves, and the smallest useful layer of a network has more units than this.
constexpr Index largest_kinked_array = 8;

Array part(const Array& flat, Index first, const Shape& shape) {
  return reshape(slice(flat, 0, first, element_count(shape)), shape);
}

// A function with a custom rule is traced behind a `stop_gradient` of its arguments. The time of a
// crossing inside it still moves with them, so that barrier is put off until an operation that
// might have no derivative, which the rule itself is at the latest.
bool is_rule_entrance(const Graph& graph, const Instruction& instruction) {
  const auto takes_it = [&](const Instruction& step) {
    const auto arguments = step.inputs.begin() + step.op->algebra().rule_arguments.value_or(0);
    return std::count(step.inputs.begin(), arguments, instruction.inputs[0]) > 0;
  };
  const Op& op = *instruction.op;
  return op.traits().blocks_derivatives && op.algebra().origin == Origin::passed_on &&
         std::any_of(graph.instructions.begin(), graph.instructions.end(), takes_it);
}

bool lets_guards_see_through(const Op& op) {
  const Algebra algebra = op.algebra();
  return as_elementwise(op) != nullptr || dynamic_cast<const MovingOp*>(&op) != nullptr ||
         algebra.origin == Origin::summed || algebra.contracts() ||
         algebra.pieces != Pieces::unknown;
}

}  // namespace

Freezer::Freezer(Sharpness sharpness, Array modes, Array held)
    : sharpness_(sharpness), given_modes_(std::move(modes)), held_(std::move(held)) {}

Arrays Freezer::run(const Graph& graph, const Arrays& inputs,
                    std::vector<Dependence>& dependences) {
  graph_ = &graph;
  continuity_.emplace(graph);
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
  if (is_rule_entrance(*graph_, instruction)) {
    varies[instruction.outputs[0]] =
        (varies[instruction.inputs[0]] & ~differentiably) | inside_rule;
    return operands;
  }
  const bool is_transparent = lets_guards_see_through(*instruction.op);
  Dependence all = 0;
  bool floating = false;
  for (std::size_t i = 0; i < operands.size(); ++i) {
    const Dependence own = varies[instruction.inputs[i]];
    all |= is_transparent ? own : own & ~inside_rule;
    floating = floating || ((own & (on_time | on_state)) != 0 && is_floating(operands[i].dtype()));
    if ((own & inside_rule) != 0 && !is_transparent) {
      operands[i] = stop_gradient(operands[i]);
    }
  }
  Piece piece;
  if (floating && sharpness_ != Sharpness::none) {
    instruction_ = &instruction;
    current_ = all;
    piece = follow_extrema(instruction, operands);
    if (piece.outputs.empty()) {
      piece = freeze(*this, instruction.op, operands);
    }
    if (piece.winners.defined()) {
      extrema_.push_back(
          {instruction.outputs[0], instruction.inputs[0], piece,
           reshape(arange(element_count(piece.outputs[0].shape())), piece.outputs[0].shape())});
    }
    search_loop(instruction, operands, varies);
  }
  if (instruction.op->traits().blocks_derivatives) {
    all &= on_time | on_state | piecewise | mixed;
  }
  all |= piece.outputs.empty() ? 0 : piecewise;
  all |= (all & on_state) != 0 && instruction.op->algebra().contracts() ? mixed : 0;
  for (const ValueId id : instruction.outputs) {
    varies[id] = piece.is_constant ? piecewise : all;
  }
  return piece.outputs.empty() ? apply_op(instruction.op, std::move(operands)) : piece.outputs;
}

// x == max(x), of which `argmax` is made, changes when the winner does and so is frozen with it.
Piece Freezer::follow_extrema(const Instruction& instruction, const Arrays& operands) {
  const Algebra algebra = instruction.op->algebra();
  const ValueIds& inputs = instruction.inputs;
  for (const Extremum& extremum : extrema_) {
    if (algebra.reshapes() && inputs[0] == extremum.value) {
      Arrays moved = operands;
      moved[0] = extremum.places;
      extrema_.push_back({instruction.outputs[0], extremum.operand, extremum.piece,
                          apply_op(instruction.op, moved)[0]});
      break;
    }
    const bool compares = inputs == ValueIds{extremum.value, extremum.operand} ||
                          inputs == ValueIds{extremum.operand, extremum.value};
    if (algebra.pieces == Pieces::equality && compares &&
        all(extremum.places == extremum.piece.places).item<bool>()) {
      return {{algebra.holds_at_tie ? extremum.piece.winners : ~extremum.piece.winners}, true};
    }
  }
  return {};
}

void Freezer::search_loop(const Instruction& instruction, const Arrays& operands,
                          const std::vector<Dependence>& varies) {
  const auto* holder = dynamic_cast<const HoldsLoop*>(instruction.op.get());
  // Behind `stop_gradient` or a custom rule, the loop is not differentiated.
  if (holder == nullptr || (current_ & differentiably) == 0 || hidden_switch_) {
    return;
  }
  const Loop loop = holder->loop(operands);
  // The step's number comes first. What varies may reach any of the carry.
  std::vector<Dependence> dependences{0};
  for (std::size_t i = 0; i < loop.operands.size(); ++i) {
    const ValueId id = instruction.inputs[operands.size() - loop.operands.size() + i];
    dependences.push_back(i < loop.layout.carries ? current_ : varies[id]);
  }
  const Graph step = expand_graphs(loop.graph);
  Freezer inner(sharpness_ == Sharpness::all ? Sharpness::all : Sharpness::jumps, {}, {});
  Stage stage("ode.solve");
  // Sizes keep their values, and all else is unknown.
  Arrays inputs{stage.argument({DType::int64, {}})};
  for (std::size_t i = 0; i < loop.operands.size(); ++i) {
    ArrayType type = loop.operands[i].type();
    const bool is_capture = i >= loop.layout.carries + loop.layout.xs;
    type.shape.erase(type.shape.begin(),
                     type.shape.begin() + (i >= loop.layout.carries && !is_capture ? 1 : 0));
    inputs.push_back(is_capture ? loop.operands[i] : stage.argument(type));
  }
  inner.run(step, inputs, dependences);
  hidden_switch_ = inner.groups_.empty() ? inner.hidden_switch_ : inner.groups_[0].line;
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

void Freezer::guard(const Array& margins, Crossing crossing) {
  const Index count = element_count(margins.shape()).fixed();
  margins_.push_back(ravel(margins));
  groups_.push_back({guard_count_, count, current_, current_line(), crossing});
  guard_count_ += count;
}

Crossing Freezer::crossing(bool compares) const {
  const bool is_kink = compares ? continuity_->makes_only_kinks(*instruction_)
                                : continuity_->stays_a_kink(*instruction_);
  return is_kink ? Crossing::kink : Crossing::may_jump;
}

bool Freezer::wants_switch(Crossing crossing, const Shape& shape) {
  const bool wanted =
      crossing != Crossing::kink || sharpness_ == Sharpness::all ||
      (sharpness_ == Sharpness::usual &&
       ((current_ & on_state) == 0 || element_count(shape).fixed() <= largest_kinked_array));
  has_loose_kinks_ = has_loose_kinks_ || (!wanted && (current_ & mixed) == 0);
  return wanted;
}

Array Freezer::modes() const { return modes_.empty() ? zeros({0}) : concat(modes_); }

}  // namespace pullback::detail::integration

#include "pullback/ode/switches/smooth_parts.h"

#include <algorithm>
#include <cstdint>

#include "pullback/analysis/dependence.h"
#include "pullback/graph/continuity.h"
#include "pullback/graph/lists.h"
#include "pullback/ops/elementwise/elementwise_op.h"
#include "pullback/ops/families.h"
#include "pullback/ops/reduce/reduce_op.h"

namespace pullback::detail::integration {
namespace {

enum class Reach : std::uint8_t { steady, bounded, lost };

// A network's layers are smooth at the scale of its inputs, and bounds on them are loose.
constexpr std::int64_t most_bounded_products = 64;

// In each of its operands.
bool is_linear(const Op& op) {
  const Algebra algebra = op.algebra();
  return (algebra.linearity == Linearity::additive && algebra.mask_role == MaskRole::none) ||
         algebra.origin == Origin::passed_on || algebra.contracts();
}

bool is_open(const Op& op) {
  return as_elementwise(op) != nullptr || is_linear(op) ||
         dynamic_cast<const Reduction<TrailingOp>*>(&op) != nullptr ||
         op.algebra().slopes == SlopeForm::running_products;
}

// Though it cannot be bounded, as a Fourier transform, a convolution or a linear solve cannot.
bool is_continuous(const Op& op) {
  return dynamic_cast<const LinearOp*>(&op) != nullptr ||
         op.algebra().slopes == SlopeForm::elements ||
         dynamic_cast<const Continuous*>(&op) != nullptr;
}

bool is_arbitrary(const Op& op) { return op.algebra().arbitrary; }

// As a root does, an operation with an infinite slope makes a kink of what only touches that point.
bool may_make_a_kink(const Op& op) {
  const ElementwiseOp* elementwise = as_elementwise(op);
  return op.algebra().curve == Curve::norm ||
         (elementwise != nullptr && elementwise->singularities().steep_operand == 0);
}

// An angle jumps on a way through the origin, and Lambert's function across its cuts.
bool may_jump_unguarded(const Op& op) {
  return op.algebra().pieces == Pieces::angle || dynamic_cast<const HasCuts*>(&op) != nullptr;
}

bool keeps_bounds(const Graph& graph, const Instruction& instruction) {
  if (!instruction.op->algebra().contracts()) {
    return is_open(*instruction.op);
  }
  std::int64_t products = graph.types[instruction.inputs[0]].shape.back().fixed;
  for (const Extent& extent : graph.types[instruction.outputs[0]].shape) {
    products *= extent.fixed;
  }
  return products <= most_bounded_products;
}

bool may_make_a_pulse(const Instruction& instruction, const std::vector<Reach>& reaches) {
  const Op& op = *instruction.op;
  const Algebra algebra = op.algebra();
  if (algebra.divides()) {
    return reaches[instruction.inputs[1]] != Reach::steady;
  }
  return !is_linear(op) && !algebra.multiplies() && algebra.curve != Curve::square &&
         algebra.curve != Curve::wave;
}

}  // namespace

ValueIds pulse_values(const Graph& slope, bool with_state, bool has_kinks) {
  std::vector<Reach> reaches(slope.types.size());
  reaches[slope.inputs[0]] = Reach::bounded;
  reaches[slope.inputs[1]] = with_state ? Reach::bounded : Reach::lost;
  Flags holds_pulse(slope.types.size());
  Flags holds_wave(slope.types.size());
  ValueIds values;
  const auto keep = [&](const ValueIds& ids) {
    for (const ValueId id : ids) {
      if (holds_pulse[id] && std::ranges::find(values, id) == values.end()) {
        values.push_back(id);
      }
    }
  };
  for (const Instruction& instruction : slope.instructions) {
    Reach reach = Reach::steady;
    bool pulse = false;
    bool wave = instruction.op->algebra().curve == Curve::wave;
    for (const ValueId id : instruction.inputs) {
      reach = std::max(reach, reaches[id]);
      pulse = pulse || holds_pulse[id];
      wave = wave || holds_wave[id];
      holds_pulse[id] = holds_pulse[id] || (holds_wave[id] && is_arbitrary(*instruction.op));
    }
    if (reach == Reach::bounded && !keeps_bounds(slope, instruction)) {
      reach = Reach::lost;
    }
    if (reach == Reach::lost) {
      keep(instruction.inputs);
    }
    for (const ValueId id : instruction.outputs) {
      reaches[id] = reach;
      holds_wave[id] = reach == Reach::bounded && wave;
      holds_pulse[id] =
          reach == Reach::bounded && (pulse || has_kinks || may_make_a_pulse(instruction, reaches));
    }
  }
  keep(slope.outputs);
  return values;
}

bool has_arbitrary_part(const Graph& slope) {
  return std::ranges::any_of(slope.instructions,
                             [](const Instruction& each) { return is_arbitrary(*each.op); });
}

std::optional<Suspect> first_suspect(const Graph& slope) {
  std::optional<Suspect> first;
  const ValueIds& inputs = slope.inputs;
  const Flags moves = downstream(slope, part(inputs, 0, 2));
  // By y or by a parameter.
  const Flags is_placed = downstream(slope, joined(ValueIds{inputs[1]}, part(inputs, 3)));
  for (const Instruction& instruction : slope.instructions) {
    const auto any = [&](const Flags& flags) {
      return std::ranges::any_of(instruction.inputs, [&](ValueId id) { return flags[id]; });
    };
    const Op& op = *instruction.op;
    const bool is_suspect =
        !(is_open(op) || is_continuous(op)) || may_make_a_kink(op) || may_jump_unguarded(op);
    const auto is_number = [&](ValueId id) { return is_floating(slope.types[id].dtype); };
    if (is_suspect && any(moves) && any(is_placed) &&
        std::ranges::any_of(instruction.outputs, is_number)) {
      if (is_arbitrary(op)) {
        return Suspect{instruction.line, true};
      }
      first = first.value_or(Suspect{instruction.line});
    }
  }
  return first;
}

}  // namespace pullback::detail::integration

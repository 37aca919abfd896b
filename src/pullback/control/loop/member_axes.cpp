#include "pullback/control/loop/member_axes.h"

#include <algorithm>
#include <utility>

#include "pullback/graph/lists.h"
#include "pullback/ops/reduce/reduce_op.h"
#include "pullback/ops/shape/check.h"

namespace pullback::detail {
namespace {

constexpr int unsettled = -4;

// Operations say what they need of arrays, so the step is replayed on some.
std::vector<Arrays> operands_of(const Graph& step) {
  std::vector<Arrays> operands;
  Stage stage("a loop", Keep::fallible);
  replay(step, arguments_like(stage, step), [&](const Instruction& instruction, Arrays inputs) {
    return apply_op(instruction.op, operands.emplace_back(std::move(inputs)));
  });
  return operands;
}

}  // namespace

MemberAxes::MemberAxes(const Graph& step, std::int64_t members)
    : members_(members), axes_(step.types.size(), unsettled), needs_(step.instructions.size()) {}

std::optional<MemberAxes> MemberAxes::of(const Graph& step, const LoopLayout& layout,
                                         std::int64_t least) {
  Dims lengths;
  for (const ValueId id : part(step.outputs, 0, layout.carries)) {
    for (const Extent& extent : step.types[id].shape) {
      if (extent.fixed >= least && std::ranges::count(lengths, extent.fixed) == 0) {
        lengths.push_back(extent.fixed);
      }
    }
  }
  const auto is_fixed = [](const ValueType& type) {
    return std::ranges::all_of(type.shape, &Extent::is_fixed);
  };
  if (lengths.empty() || !std::ranges::all_of(step.types, is_fixed)) {
    return std::nullopt;
  }
  const std::vector<Arrays> operands = operands_of(step);
  for (const std::int64_t length : lengths) {
    if (MemberAxes found(step, length); found.settle(step, layout, operands)) {
      return found;
    }
  }
  return std::nullopt;
}

int MemberAxes::likely_axis(const ValueType& type, int otherwise) const {
  const auto found = std::ranges::find(type.shape, Extent{members_});
  return found != type.shape.end() ? static_cast<int>(found - type.shape.begin()) : otherwise;
}

bool MemberAxes::need(ValueId id, int axis) {
  axes_[id] = axes_[id] == unsettled ? axis : axes_[id];
  return axes_[id] == axis;
}

// The axes of the results are guessed. All else follows from them, or shows the guess to be wrong.
bool MemberAxes::settle(const Graph& step, const LoopLayout& layout,
                        const std::vector<Arrays>& operands) {
  for (std::size_t k = 0; k < step.outputs.size(); ++k) {
    const ValueId id = step.outputs[k];
    const int axis = likely_axis(
        step.types[id], k < layout.carries + layout.ys ? whole_input : summed_over_members);
    if (!need(id, axis) || (k < layout.carries && !need(step.inputs[1 + k], axis))) {
      return false;
    }
  }
  for (std::size_t i = step.instructions.size(); i-- > 0;) {
    const Instruction& instruction = step.instructions[i];
    if (const ValueId id = instruction.outputs[0]; axes_[id] == unsettled) {
      axes_[id] =
          instruction.op->traits().effect ? likely_axis(step.types[id], whole_input) : whole_input;
    }
    needs_[i] = needs_of(step, instruction, operands[i]);
    for (std::size_t k = 0; k < instruction.inputs.size(); ++k) {
      if (needs_[i].empty() ||
          (needs_[i][k] != extent_input && !need(instruction.inputs[k], needs_[i][k]))) {
        return false;
      }
    }
  }
  std::ranges::replace(axes_, unsettled, whole_input);
  const auto is_summed = [this](ValueId id) { return axes_[id] == summed_over_members; };
  return std::ranges::none_of(step.inputs, is_summed) &&
         std::ranges::none_of(step.constants, is_summed, &Constant::id);
}

std::vector<int> MemberAxes::needs_of(const Graph& step, const Instruction& instruction,
                                      const Arrays& operands) const {
  const Op& op = *instruction.op;
  const auto is_whole = [this](ValueId id) {
    return axes_[id] == whole_input || axes_[id] == unsettled;
  };
  if (std::ranges::all_of(instruction.outputs, is_whole)) {
    return std::vector(operands.size(), whole_input);
  }
  if (instruction.outputs.size() > 1) {
    return {};
  }
  const int axis = axes_[instruction.outputs[0]];
  if (axis == summed_over_members) {
    return is_floating(step.types[instruction.outputs[0]].dtype) ? needs_of_sum(op, operands)
                                                                 : std::vector<int>();
  }
  if (dynamic_cast<const ChecksEachElement*>(&op) == nullptr) {
    return op.slicewise(operands, axis);
  }
  std::vector<int> needs;
  for (const Array& operand : operands) {
    needs.push_back(operand.rank() > 0 ? axis : whole_input);
  }
  return needs;
}

std::vector<int> MemberAxes::needs_of_sum(const Op& op, const Arrays& operands) const {
  const Algebra algebra = op.algebra();
  if (algebra.origin == Origin::summed) {
    for (const int axis : static_cast<const Sum&>(op).run().axes(operands[0].rank())) {
      if (operands[0].shape(axis) == members_) {
        return {axis};
      }
    }
  }
  if (algebra.contracts() && operands[0].shape(-1) == members_) {
    return {operands[0].rank() - 1, operands[1].rank() - 2};
  }
  std::vector<int> needs;
  for (const Array& operand : operands) {
    needs.push_back(is_floating(operand.dtype()) ? summed_over_members : whole_input);
  }
  const bool passes_sums = algebra.linearity == Linearity::additive &&
                           std::ranges::count(needs, summed_over_members) > 0;
  return passes_sums ? needs : std::vector<int>();
}

std::vector<Constant> MemberAxes::varying_constants(const Graph& step) const {
  std::vector<Constant> constants = step.constants;
  std::erase_if(constants, [this](const Constant& own) { return axes_[own.id] < 0; });
  return constants;
}

Graph MemberAxes::step_for(const Graph& step, std::int64_t count) const {
  Graph own = step;
  for (std::size_t id = 0; id < own.types.size(); ++id) {
    if (axes_[id] >= 0) {
      own.types[id].shape[axes_[id]] = {count};
    }
  }
  for (const Constant& constant : varying_constants(step)) {
    own.inputs.push_back(constant.id);
  }
  std::erase_if(own.constants, [this](const Constant& each) { return axes_[each.id] >= 0; });
  const auto size = static_cast<ValueId>(own.types.size());
  own.types.push_back({DType::int64, {}});
  own.constants.push_back({size, Array(Tensor::scalar(count))});
  for (std::size_t i = 0; i < own.instructions.size(); ++i) {
    for (std::size_t k = 0; k < needs_[i].size(); ++k) {
      ValueId& id = own.instructions[i].inputs[k];
      id = needs_[i][k] == extent_input ? size : id;
    }
  }
  return own;
}

}  // namespace pullback::detail

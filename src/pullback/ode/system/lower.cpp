// Where a blueprint's arrays lie among the stepper's buffers, for `compile`.
#include <utility>

#include "pullback/graph/stage.h"
#include "pullback/ode/system/routine.h"

namespace pullback::detail::integration {
namespace {

Index size_of_all(const TensorTypes& types, std::size_t first, std::size_t count) {
  Index size = 0;
  for (std::size_t i = first; i < first + count; ++i) {
    size += element_count(types[i].dims);
  }
  return size;
}

using Place = MemberLayout::Rows;

class Lowering {
 public:
  Lowering(const Blueprint& blueprint, const ParameterLayout& layout, StepLimit limit)
      : blueprint_(blueprint),
        layout_(layout),
        limit_(limit),
        inputs_(fixed_types(blueprint.graph, blueprint.graph.inputs)),
        outputs_(fixed_types(blueprint.graph, blueprint.graph.outputs)),
        extra_(static_cast<int>(blueprint.inputs.size() + blueprint.outputs.size())) {
    for (int port = 0; port < static_cast<int>(blueprint.inputs.size()); ++port) {
      const std::size_t first = places_.size();
      for (int block = 0; block < blueprint.inputs[port]; ++block) {
        places_.push_back({port, size_of_all(inputs_, first, block)});
      }
    }
    buffer_inputs_ = places_.size();
  }

  std::unique_ptr<Lowered> whole() const {
    std::vector<Place> places = places_;
    for (const int slot : blueprint_.slots) {
      places.push_back({extra_ + values_port, layout_.slots[slot].row});
    }
    return emit(blueprint_.graph, places, 0);
  }

  // An inner stage keeps what varies from call to call, and captures the rest from an outer one.
  std::unique_ptr<Lowered> hoisted() const {
    Stage prelude("ode.solve");
    Arrays inputs(inputs_.size());
    const auto argument = [&](Stage& stage, std::size_t i) {
      return stage.argument({inputs_[i].dtype, shape_of(inputs_[i].dims)});
    };
    inputs[1] = argument(prelude, 1);
    for (std::size_t i = buffer_inputs_; i < inputs.size(); ++i) {
      inputs[i] = argument(prelude, i);
    }
    Stage inner("ode.solve");
    for (std::size_t i = 0; i < buffer_inputs_; ++i) {
      const Array varying = argument(inner, i);
      inputs[i] = i == 1 ? inputs[i] : varying;
    }
    const Staged body = inner.finish(replay(blueprint_.graph, inputs));
    std::vector<Place> places = places_;
    Index rows = 0;
    for (const Array& capture : body.captures) {
      if (!is_fixed(capture.shape())) {  // A size that is still open has no rows.
        return nullptr;
      }
      places.push_back({extra_ + hoisted_port, rows});
      rows += element_count(fixed_dims(capture.shape()));
    }
    const Graph steady = prelude.finish(body.captures).graph;
    std::unique_ptr<Lowered> lowered = emit(body.graph, places, rows);
    if (lowered != nullptr) {
      lowered->prelude.emplace(steady);
    }
    return lowered;
  }

 private:
  std::unique_ptr<Lowered> emit(const Graph& graph, const std::vector<Place>& places,
                                Index hoisted_rows) const {
    MemberLayout members{.ports = {}, .inputs = places, .heeds_checks = blueprint_.heeds_checks};
    std::size_t next = 0;
    for (const int count : blueprint_.inputs) {
      members.ports.push_back(size_of_all(inputs_, std::exchange(next, next + count), count));
    }
    const Index slice_rows = place_outputs(members);
    members.ports.insert(members.ports.end(),
                         {layout_.rows, layout_.cotangent_rows, hoisted_rows, slice_rows});
    std::unique_ptr<const MemberProgram> code = compile(graph, members, limit_);
    if (code == nullptr) {
      return nullptr;
    }
    return std::make_unique<Lowered>(
        Lowered{.code = std::move(code), .hoisted_rows = hoisted_rows, .slice_rows = slice_rows});
  }

  // Adds the ports of the output buffers. Returns the rows of the contributions that are slices.
  Index place_outputs(MemberLayout& members) const {
    const auto append = [&](int port, Index& row, int count) {
      for (; count > 0; --count) {
        const Index size = element_count(outputs_[members.outputs.size()].dims);
        members.outputs.push_back({port, std::exchange(row, row + size)});
      }
    };
    for (const int count : blueprint_.outputs) {
      const auto port = static_cast<int>(members.ports.size());
      append(port, members.ports.emplace_back(), count);
    }
    Index slice_rows = 0;
    for (const Contribution& contribution : blueprint_.contributions) {
      if (contribution.axis >= 0) {
        append(extra_ + slices_port, slice_rows, 2);
      } else {
        members.outputs.push_back(
            {extra_ + cotangents_port, layout_.slots[contribution.slot].cotangent_row, true});
      }
    }
    return slice_rows;
  }

  const Blueprint& blueprint_;
  const ParameterLayout& layout_;
  StepLimit limit_;
  TensorTypes inputs_;
  TensorTypes outputs_;
  int extra_;  // The first port after the buffers.
  std::vector<Place> places_;
  std::size_t buffer_inputs_ = 0;
};

}  // namespace

TensorTypes fixed_types(const Graph& graph, const ValueIds& ids) {
  std::optional<TensorTypes> types = known_types(graph, ids);
  if (!types) {
    throw ShapeError("ode.solve: a size inside f depends on the values of an array. Keep the ",
                     "size fixed, and mask with `where`.");
  }
  return *std::move(types);
}

std::unique_ptr<const Lowered> lower(const Blueprint& blueprint, const ParameterLayout& layout,
                                     StepBudget budget) {
  if (auto whole = Lowering(blueprint, layout, {budget.whole, budget.bulk}).whole()) {
    return whole;
  }
  return blueprint.has_modes ? Lowering(blueprint, layout, {budget.hoisted, budget.bulk}).hoisted()
                             : nullptr;
}

}  // namespace pullback::detail::integration

#include "pullback/transforms/hoist_gathers.h"

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "pullback/graph/algebra.h"
#include "pullback/graph/stage.h"
#include "pullback/ops/indexing/take.h"

namespace pullback::detail {
namespace {

// With an unknown number of indices, a table this short is taken to be the smaller job.
constexpr std::int64_t short_table = 1024;

// How the rest of the graph reads a value.
struct Demand {
  bool whole = false;
  int axis = -1;
  std::set<ValueId> indices;

  void add_slices(int along, const std::set<ValueId>& more) {
    whole = whole || (axis >= 0 && axis != along);
    axis = along;
    indices.insert(more.begin(), more.end());
  }
};

class Hoister {
 public:
  Hoister(const Graph& graph, bool past_gathers)
      : graph_(graph),
        past_gathers_(past_gathers),
        operands_(graph.instructions.size()),
        needs_(graph.instructions.size()),
        deferred_maker_(graph.types.size(), -1) {}

  // Finds the instructions whose outputs are only gathered from. False if there are none.
  bool plan() {
    Stage scratch("simplify", Keep::fallible);
    replay(graph_, arguments_like(scratch, graph_), [this](const Instruction& step, Arrays inputs) {
      operands_[position(step)] = inputs;
      return apply_op(step.op, std::move(inputs));
    });
    std::vector<Demand> demands(graph_.types.size());
    for (const ValueId id : graph_.outputs) {
      demands[id].whole = true;
    }
    for (int i = static_cast<int>(graph_.instructions.size()) - 1; i >= 0; --i) {
      visit(i, demands);
    }
    // A slice is a view, so a gather gains by passing a narrow one only if it then goes on.
    for (const Instruction& step : graph_.instructions) {
      const ValueId made = step.outputs[0];
      if (deferred_maker_[made] >= 0 && step.op->algebra().origin == Origin::sliced &&
          deferred_maker_[step.inputs[0]] < 0 && is_narrower(step, demands[made])) {
        needs_[std::exchange(deferred_maker_[made], -1)].clear();
      }
    }
    return std::ranges::any_of(deferred_maker_, [](int maker) { return maker >= 0; });
  }

  // Deferred instructions are applied too, but nothing reads them, so they drop out.
  Arrays rewrite(const Arrays& inputs) {
    return replay(graph_, inputs, [this](const Instruction& step, Arrays operands) -> Arrays {
      const int i = position(step);
      operands_[i] = operands;
      if (needs_[i].empty() && gathered_axis(*step.op, operands) &&
          deferred_maker_[step.inputs[0]] >= 0) {
        return {slices_of(step.inputs[0], step.inputs[1], operands[1])};
      }
      return apply_op(step.op, std::move(operands));
    });
  }

 private:
  [[nodiscard]] int position(const Instruction& step) const {
    return static_cast<int>(&step - graph_.instructions.data());
  }

  [[nodiscard]] std::int64_t count_of(const std::set<ValueId>& indices) const {
    std::int64_t slices = 0;
    for (const ValueId id : indices) {
      const Extent count = graph_.types[id].shape[0];
      slices += count.is_fixed() ? count.fixed : short_table;
    }
    return slices;
  }

  [[nodiscard]] bool saves_work(ValueId value, const Demand& demand) const {
    if (demand.whole || demand.axis < 0) {
      return false;
    }
    const Extent length = graph_.types[value].shape[demand.axis];
    const auto is_as_long = [&](ValueId id) { return graph_.types[id].shape[0] == length; };
    return std::ranges::none_of(demand.indices, is_as_long) &&
           (!length.is_fixed() || count_of(demand.indices) < length.fixed);
  }

  // Whether `step` takes less of its operand, along another axis, than the demand on it would.
  [[nodiscard]] bool is_narrower(const Instruction& step, const Demand& demand) const {
    const std::vector<Extent>& whole = graph_.types[step.inputs[0]].shape;
    const auto [length, count] = std::ranges::mismatch(whole, graph_.types[step.outputs[0]].shape);
    if (length == whole.end() || length - whole.begin() == demand.axis ||
        !whole[demand.axis].is_fixed() || !count->is_fixed()) {
      return false;
    }
    const auto share = [](std::int64_t slices, const Extent& of) {
      return static_cast<double>(slices) / static_cast<double>(of.fixed);
    };
    return !length->is_fixed() ||
           share(count->fixed, *length) < share(count_of(demand.indices), whole[demand.axis]);
  }

  // Passes the demand on an instruction to its inputs.
  void visit(int i, std::vector<Demand>& demands) {
    const Instruction& step = graph_.instructions[i];
    const Demand& own = demands[step.outputs[0]];
    const std::optional<int> axis = gathered_axis(*step.op, operands_[i]);
    if (step.outputs.size() == 1 && saves_work(step.outputs[0], own) &&
        (!axis || (past_gathers_ && !is_narrower(step, own)))) {
      needs_[i] = step.op->slicewise(operands_[i], own.axis);
    }
    const bool deferred = !needs_[i].empty();
    for (std::size_t k = 0; k < step.inputs.size(); ++k) {
      Demand& demand = demands[step.inputs[k]];
      if (deferred && needs_[i][k] >= 0) {
        demand.add_slices(needs_[i][k], own.indices);
      } else if (!deferred && axis && k == 0) {
        demand.add_slices(*axis, {step.inputs[1]});
      } else {
        demand.whole = true;
      }
    }
    deferred_maker_[step.outputs[0]] = deferred ? i : -1;
  }

  // Computes the slices of a deferred value, from those of the deferred values before it.
  Array slices_of(ValueId value, ValueId indices_id, const Array& indices) {
    std::map<ValueId, Array>& known = slices_[indices_id];
    std::set<int> missing;
    for (ValueIds pending{value}; !pending.empty();) {
      const ValueId id = pending.back();
      pending.pop_back();
      const int maker = deferred_maker_[id];
      if (maker >= 0 && !known.contains(id) && missing.insert(maker).second) {
        const ValueIds& inputs = graph_.instructions[maker].inputs;
        pending.insert(pending.end(), inputs.begin(), inputs.end());
      }
    }
    for (const int i : missing) {
      const Instruction& step = graph_.instructions[i];
      const AtLine at(step.line);
      Arrays inputs = operands_[i];
      std::vector<int> needs = needs_[i];
      for (std::size_t k = 0; k < inputs.size(); ++k) {
        if (deferred_maker_[step.inputs[k]] >= 0) {
          inputs[k] = known.at(step.inputs[k]);
          needs[k] = whole_input;
        }
      }
      known[step.outputs[0]] = apply_op(step.op, gather_inputs(inputs, needs, indices))[0];
    }
    return known.at(value);
  }

  const Graph& graph_;
  bool past_gathers_;
  std::vector<Arrays> operands_;         // By instruction.
  std::vector<std::vector<int>> needs_;  // By instruction; empty unless it is deferred.
  std::vector<int> deferred_maker_;      // By value; -1 unless its instruction is deferred.
  std::map<ValueId, std::map<ValueId, Array>> slices_;  // By indices, then by value.
};

}  // namespace

std::optional<Graph> hoist_gathers(const Graph& graph, bool past_gathers) {
  const auto is_gather = [](const Instruction& step) {
    return step.op->algebra().origin == Origin::gathered;
  };
  Hoister hoister(graph, past_gathers);
  if (std::none_of(graph.instructions.begin(), graph.instructions.end(), is_gather) ||
      !hoister.plan()) {
    return std::nullopt;
  }
  return restage(graph, [&hoister](const Arrays& inputs) { return hoister.rewrite(inputs); });
}

}  // namespace pullback::detail

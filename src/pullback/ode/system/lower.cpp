// From a blueprint to a scalar program.
#include <cmath>
#include <utility>

#include "pullback/graph/stage.h"
#include "pullback/ir/scalar.h"
#include "pullback/ode/system/routine.h"
#include "pullback/transforms/unroll.h"

namespace pullback::detail::integration {
namespace {

Index size_of_all(const TensorTypes& types, std::size_t first, std::size_t count) {
  Index size = 0;
  for (std::size_t i = first; i < first + count; ++i) {
    size += element_count(types[i].dims);
  }
  return size;
}

Flags values_read(const Graph& graph) {
  Flags read(graph.types.size());
  for (const Instruction& instruction : graph.instructions) {
    for (const ValueId id : instruction.inputs) {
      read[id] = true;
    }
  }
  for (const ValueId id : graph.outputs) {
    read[id] = true;
  }
  return read;
}

// Counting the steps of the bulkiest operations is far cheaper than emitting them.
Index bulk_steps(const Graph& graph) {
  Index steps = 0;
  for (const Instruction& instruction : graph.instructions) {
    if (instruction.op->name() == "matmul") {
      Index own = graph.types[instruction.inputs[0]].shape.back().fixed;
      for (const Extent& extent : graph.types[instruction.outputs[0]].shape) {
        own *= extent.fixed;
      }
      steps += 2 * own;
    } else if (instruction.op->name() == "searchsorted") {
      // It unrolls to a scan of the table, which is soon dearer to compile than a plan is to run.
      steps += 64 * graph.types[instruction.inputs[0]].shape.back().fixed;
    }
  }
  return steps;
}

// Where the program finds an input of the graph. It cannot read one that has no row.
struct Place {
  int port = 0;
  Index row = -1;
};

class Lowering {
 public:
  Lowering(const Blueprint& blueprint, const ParameterLayout& layout, Index step_budget)
      : blueprint_(blueprint),
        layout_(layout),
        step_budget_(step_budget),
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
    const Flags read = values_read(graph);
    const TensorTypes types = fixed_types(graph, graph.inputs);
    Index loads = 0;
    for (std::size_t i = 0; i < types.size(); ++i) {
      if (read[graph.inputs[i]]) {
        loads += places[i].row < 0 ? step_budget_ + 1 : element_count(types[i].dims);
      }
    }
    if (loads > step_budget_) {
      return nullptr;
    }
    auto lowered = std::make_unique<Lowered>();
    lowered->hoisted_rows = hoisted_rows;
    add_ports(*lowered);
    ConstantPool constants(lowered->program);
    ScalarArrays inputs;
    for (std::size_t i = 0; i < types.size(); ++i) {
      inputs.push_back({types[i]});
      if (read[graph.inputs[i]]) {
        load(lowered->program, places[i], inputs.back());
      }
    }
    const auto outputs = unroll(graph, inputs, lowered->program, constants, step_budget_);
    if (!outputs) {
      return nullptr;
    }
    store(lowered->program, *outputs);
    lowered->constants = constants.values();
    return lowered;
  }

  void add_ports(Lowered& lowered) const {
    const auto add = [&](Index rows) {
      lowered.program.add_port({.count = static_cast<std::int32_t>(rows)});
    };
    std::size_t next = 0;
    for (const int count : blueprint_.inputs) {
      add(size_of_all(inputs_, std::exchange(next, next + count), count));
    }
    next = 0;
    for (const int count : blueprint_.outputs) {
      add(size_of_all(outputs_, std::exchange(next, next + count), count));
    }
    for (const Contribution& contribution : blueprint_.contributions) {
      lowered.slice_rows += contribution.axis < 0 ? 0 : size_of_all(outputs_, next, 2);
      next += contribution.axis < 0 ? 1 : 2;
    }
    for (const Index rows :
         {layout_.rows, layout_.cotangent_rows, lowered.hoisted_rows, lowered.slice_rows}) {
      add(rows);
    }
  }

  static void load(ScalarProgram& program, Place place, ScalarArray& array) {
    const DType dtype = array.type.dtype;
    for (Index i = 0; i < element_count(array.type.dims); ++i) {
      const Scalar stored = program.load(place.port, static_cast<int>(place.row + i));
      array.elements.push_back(dtype == DType::int64 ? bitcast(stored, dtype)
                                                     : convert(stored, dtype));
    }
  }

  void store(ScalarProgram& program, const ScalarArrays& outputs) const {
    auto next = outputs.begin();
    const Scalar failed = program.failed();
    const bool checked = blueprint_.heeds_checks && program.literal_value(failed) != 0.0;
    const auto append = [&](int port, int& row, int count) {
      for (; count > 0; --count) {
        for (const Scalar element : (next++)->elements) {
          const Scalar value = convert(element, DType::float64);
          program.store(port, row++, checked ? select(failed, std::nan(""), value) : value);
        }
      }
    };
    int port = static_cast<int>(blueprint_.inputs.size());
    for (const int count : blueprint_.outputs) {
      int row = 0;
      append(port++, row, count);
    }
    int slice_row = 0;
    for (const Contribution& contribution : blueprint_.contributions) {
      if (contribution.axis >= 0) {
        append(extra_ + slices_port, slice_row, 2);
        continue;
      }
      auto row = static_cast<int>(layout_.slots[contribution.slot].cotangent_row);
      for (const Scalar element : (next++)->elements) {
        if (program.literal_value(element) != 0.0) {
          const Scalar sum = program.load(extra_ + cotangents_port, row);
          program.store(extra_ + cotangents_port, row, sum + convert(element, DType::float64));
        }
        ++row;
      }
    }
  }

  const Blueprint& blueprint_;
  const ParameterLayout& layout_;
  Index step_budget_;
  TensorTypes inputs_;
  TensorTypes outputs_;
  int extra_;  // The first port after the buffers.
  std::vector<Place> places_;
  std::size_t buffer_inputs_ = 0;
};

}  // namespace

TensorTypes fixed_types(const Graph& graph, const ValueIds& ids) {
  TensorTypes types;
  for (const ValueId id : ids) {
    TensorType& type = types.emplace_back(TensorType{graph.types[id].dtype, {}});
    for (const Extent& extent : graph.types[id].shape) {
      if (!extent.is_fixed()) {
        throw ShapeError("ode.solve: a size inside f depends on the values of an array. Keep the ",
                         "size fixed, and mask with `where`.");
      }
      type.dims.push_back(extent.fixed);
    }
  }
  return types;
}

std::unique_ptr<const Lowered> lower(const Blueprint& blueprint, const ParameterLayout& layout,
                                     StepBudget budget) {
  if (bulk_steps(blueprint.graph) > budget.bulk) {
    return nullptr;
  }
  std::unique_ptr<Lowered> lowered = Lowering(blueprint, layout, budget.whole).whole();
  return lowered != nullptr || !blueprint.has_modes
             ? std::move(lowered)
             : Lowering(blueprint, layout, budget.hoisted).hoisted();
}

}  // namespace pullback::detail::integration

#include "pullback/runtime/in_parts.h"

#include <map>
#include <utility>

#include "pullback/core/thread_pool.h"
#include "pullback/graph/described.h"
#include "pullback/graph/graph_op.h"
#include "pullback/graph/stage.h"
#include "pullback/runtime/plan.h"
#include "pullback/runtime/row_work.h"

namespace pullback::detail {
namespace {

using Place = RowWork::Place;

struct Division {
  std::int64_t rows = 0;
  std::int64_t parts = 0;
  // The axis of the rows in each, or `whole_input` or `summed_rows`.
  std::vector<int> inputs;
  std::vector<int> outputs;
};

// A view of `count` rows, or of everything if there is no such axis.
Tensor some_rows(const Tensor& tensor, int axis, std::int64_t first, std::int64_t count) {
  Dims dims = tensor.dims();
  if (axis < 0) {
    return tensor.view(std::move(dims), tensor.strides());
  }
  dims[axis] = count;
  return tensor.view(std::move(dims), tensor.strides(), first * tensor.stride(axis));
}

Tensor sum_of_parts(const std::vector<Tensors>& parts, std::size_t output) {
  const Tensor& first = parts[0][output];
  const Tensor total = first.is_unique() ? first.contiguous() : first.copy();
  dispatch_floating(total.dtype(), [&]<class T>(T) {
    T* sums = total.mutable_data<T>();
    const std::int64_t size = total.size();
    for (std::size_t part = 1; part < parts.size(); ++part) {
      const Tensor own = parts[part][output].contiguous();
      const T* terms = own.data<T>();
#pragma omp simd
      for (std::int64_t i = 0; i < size; ++i) {
        sums[i] += terms[i];
      }
    }
  });
  return total;
}

class InParts final : public Op, public Described {
 public:
  // The first input of `part` is its number of rows.
  InParts(const Graph& part, Division division) : plan_(part), division_(std::move(division)) {}

  std::string_view name() const override { return "in_parts"; }
  std::string attributes() const override {
    return text("rows=", division_.rows, ", parts=", division_.parts);
  }
  OpTraits traits() const override { return {.reads_slices = true}; }
  std::string describe(const std::optional<TensorTypes>& /*inputs*/) const override {
    return plan_.describe();
  }

  Tensors evaluate(const Tensors& inputs, const TensorTypes& types) const override {
    if (std::ranges::any_of(inputs, [](const Tensor& x) { return x.slices() != nullptr; })) {
      Tensors whole = inputs;
      whole.insert(whole.begin(), Tensor::scalar(division_.rows));
      return plan_.run(std::move(whole));
    }
    Tensors outputs(types.size());
    for (std::size_t k = 0; k < types.size(); ++k) {
      outputs[k] = division_.outputs[k] == summed_rows ? Tensor() : Tensor::empty(types[k]);
    }
    std::vector<Tensors> sums(division_.parts);
    parallel_for(division_.parts,
                 [&](std::int64_t part) { sums[part] = run_part(part, inputs, outputs); });
    for (std::size_t k = 0; k < types.size(); ++k) {
      outputs[k] = outputs[k].defined() ? outputs[k] : sum_of_parts(sums, k);
    }
    return outputs;
  }

  ArrayTypes infer(const Arrays& /*inputs*/) const override { refuse(); }
  Arrays jvp(const Primal& /*primal*/, const Arrays& /*tangents*/) const override { refuse(); }
  Cotangents vjp(const Primal& /*primal*/, const Arrays& /*cotangents*/,
                 const Flags& /*wanted*/) const override {
    refuse();
  }
  Arrays batch(const Arrays& /*inputs*/, const Flags& /*batched*/,
               const Size& /*members*/) const override {
    refuse();
  }

 private:
  [[noreturn]] static void refuse() { throw TraceError("A plan's own steps cannot be traced."); }

  // Writes its rows of the outputs, and returns its sums. It has views of its own even of the
  // inputs that it reads whole, so that threads do not count their references to one tensor.
  [[nodiscard]] Tensors run_part(std::int64_t part, const Tensors& inputs,
                                 const Tensors& outputs) const {
    const std::int64_t first = division_.rows * part / division_.parts;
    const std::int64_t count = division_.rows * (part + 1) / division_.parts - first;
    Tensors own{Tensor::scalar(count)};
    own.reserve(1 + inputs.size());
    for (std::size_t k = 0; k < inputs.size(); ++k) {
      own.push_back(some_rows(inputs[k], division_.inputs[k], first, count));
    }
    Tensors results = plan_.run(std::move(own));
    for (std::size_t k = 0; k < results.size(); ++k) {
      if (const int axis = division_.outputs[k]; axis != summed_rows) {
        some_rows(outputs[k], axis, first, count).assign(std::exchange(results[k], {}));
      }
    }
    return results;
  }

  Plan plan_;
  Division division_;
};

// Traces the work within for a part, with its number of rows left open.
class PartBuilder {
 public:
  PartBuilder(const Graph& graph, const RowWork& work)
      : graph_(graph), division_{work.rows, work.parts} {
    for (const Constant& constant : graph.constants) {
      if (constant.value.rank() == 0) {
        values_[{constant.id, whole_input}] = constant.value;
      }
    }
    for (std::size_t i = 0; i < work.roles.size(); ++i) {
      if (work.roles[i].place == Place::within) {
        add(graph.instructions[i], work.roles[i], work.read_after);
      }
    }
  }

  Instruction finish() && {
    whole_.op = std::make_shared<InParts>(stage_.finish(results_).graph, std::move(division_));
    return std::move(whole_);
  }

 private:
  void add(const Instruction& instruction, const RowWork::Role& role, const Flags& read_after) {
    const AtLine at(instruction.line);
    Arrays inputs;
    for (std::size_t k = 0; k < instruction.inputs.size(); ++k) {
      inputs.push_back(role.needs[k] == extent_input ? rows_
                                                     : value(instruction.inputs[k], role.needs[k]));
    }
    const ValueId id = instruction.outputs[0];
    const Array& output = values_[{id, role.axis}] = apply_op(instruction.op, std::move(inputs))[0];
    if (read_after[id]) {
      results_.push_back(output);
      whole_.outputs.push_back(id);
      division_.outputs.push_back(role.axis);
    }
  }

  // One from outside becomes an argument.
  Array value(ValueId id, int axis) {
    const auto [entry, is_new] = values_.try_emplace({id, axis});
    if (is_new) {
      ArrayType type{graph_.types[id].dtype, {}};
      for (const Extent& extent : graph_.types[id].shape) {
        type.shape.push_back(std::ssize(type.shape) == axis ? Size(rows_) : Size(extent.fixed));
      }
      entry->second = stage_.argument(std::move(type));
      whole_.inputs.push_back(id);
      division_.inputs.push_back(axis);
    }
    return entry->second;
  }

  const Graph& graph_;
  Stage stage_{"jit", Keep::fallible};
  const Array rows_ = stage_.argument({DType::int64, {}});
  std::map<std::pair<ValueId, int>, Array> values_;  // By id and the axis of the rows.
  Arrays results_;
  Division division_;
  Instruction whole_;
};

}  // namespace

Graph with_rows_in_parts(const Graph& graph) {
  const std::optional<RowWork> work = find_row_work(graph);
  Graph divided = graph;
  if (!work) {
    return divided;
  }
  const auto append = [&](Place place) {
    for (std::size_t i = 0; i < graph.instructions.size(); ++i) {
      if (work->roles[i].place == place) {
        divided.instructions.push_back(graph.instructions[i]);
      }
    }
  };
  divided.instructions.clear();
  append(Place::before);
  divided.instructions.push_back(PartBuilder(graph, *work).finish());
  append(Place::after);
  return divided;
}

}  // namespace pullback::detail

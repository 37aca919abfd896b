#include "pullback/analysis/sparsity.h"

#include <algorithm>
#include <numeric>
#include <ranges>
#include <span>
#include <utility>

#include "pullback/analysis/element_sets.h"
#include "pullback/core/host.h"
#include "pullback/graph/lists.h"
#include "pullback/graph/node.h"
#include "pullback/ops/elementwise/elementwise_op.h"
#include "pullback/ops/families.h"
#include "pullback/ops/shape/create.h"
#include "pullback/ops/shape/shape.h"

namespace pullback::detail {
namespace {

using Id = IndexSets::Id;
using Values = std::vector<ElementSets>;

// A loop of unknown length is followed until its carry's sets stop growing. One that spreads them
// further than this is on its way to a full block.
constexpr int most_rounds = 64;
constexpr std::int64_t most_carried = std::int64_t{1} << 26;

// Thrown at a size that is not known.
struct OpenSize : std::exception {};

bool is_reached(const ElementSets& x) { return x.sets.defined(); }
bool is_known(const ElementSets& x) { return x.known.defined(); }

Tensor repeated(Id id, const Dims& dims) {
  return Tensor::scalar(id).view(dims, Dims(dims.size()));
}

Tensor sets_or_empty(const ElementSets& x) { return is_reached(x) ? x.sets : repeated(0, x.dims); }

Tensor row_of(const Tensor& x, std::int64_t row) {
  return x.defined() ? x.view(part(x.dims(), 1), part(x.strides(), 1), row * x.stride(0)) : x;
}

ValueType type_for_formula(DType dtype, const Dims& dims) {
  // Some operations have no formula in float32.
  ValueType type{is_floating(dtype) ? DType::float64 : dtype, {}};
  for (const std::int64_t length : dims) {
    type.shape.push_back({length});
  }
  return type;
}

// One instruction, with the types that it has at known sizes.
struct Application {
  const Op& op;
  Values inputs;
  std::vector<DType> dtypes;
  TensorTypes outputs;
};

Formula formula_of(const Application& applied) {
  Formula formula;
  bool has_empty = false;
  for (std::size_t i = 0; i < applied.inputs.size(); ++i) {
    const ElementSets& x = applied.inputs[i];
    const bool is_size = is_known(x) && x.dims.empty() && is_integer(applied.dtypes[i]);
    formula.inputs.push_back(type_for_formula(applied.dtypes[i], x.dims));
    formula.integers.push_back(is_size ? std::optional(known_number(x.known, 0)) : std::nullopt);
    formula.progressions.emplace_back();
    has_empty = has_empty || element_count(x.dims) == 0;
  }
  for (const TensorType& type : applied.outputs) {
    formula.outputs.push_back(type_for_formula(type.dtype, type.dims));
  }
  if (has_empty) {
    return formula;
  }
  if (const auto* stated = dynamic_cast<const StatesTerms*>(&applied.op)) {
    stated->state_terms(formula);
  } else {
    applied.op.lower(formula);
  }
  return formula;
}

class Propagation {
 public:
  explicit Propagation(std::int64_t universe) : sets(universe) {}

  Values run(const Graph& graph, const Values& inputs) {
    Values values(graph.types.size());
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      values[graph.inputs[i]] = inputs[i];
    }
    for (const Constant& constant : graph.constants) {
      const Tensor& numbers = constant.value.value();
      values[constant.id] = {numbers.dims(), numbers.slices() == nullptr ? numbers : Tensor()};
    }
    std::vector<int> readers(values.size());
    for (const Instruction& instruction : graph.instructions) {
      std::ranges::for_each(instruction.inputs, [&](ValueId id) { ++readers[id]; });
    }
    std::ranges::for_each(graph.outputs, [&](ValueId id) { ++readers[id]; });
    for (const Instruction& instruction : graph.instructions) {
      host::poll_interrupt();
      Application applied{*instruction.op};
      for (const ValueId id : instruction.outputs) {
        const auto type =
            known_type(graph.types[id], [&](ValueId size) { return values[size].known; });
        applied.outputs.push_back(type ? *type : throw OpenSize());
      }
      for (const ValueId id : instruction.inputs) {
        applied.inputs.push_back(values[id]);
        applied.dtypes.push_back(graph.types[id].dtype);
        if (--readers[id] == 0 && !values[id].dims.empty()) {  // A scalar may be a size.
          values[id] = {};
        }
      }
      const Values results = apply(applied);
      for (std::size_t k = 0; k < results.size(); ++k) {
        values[instruction.outputs[k]] = results[k];
      }
    }
    Values outputs;
    std::ranges::for_each(graph.outputs, [&](ValueId id) { outputs.push_back(values[id]); });
    return outputs;
  }

  IndexSets sets;

 private:
  Values apply(const Application& applied) {
    Values results;
    for (const TensorType& type : applied.outputs) {
      results.push_back({type.dims});
    }
    const auto can_be_reached = [](const TensorType& type) {
      return is_floating(type.dtype) && element_count(type.dims) > 0;
    };
    if (std::ranges::all_of(applied.inputs, is_known)) {
      fold(applied, results);
    } else if (std::ranges::any_of(applied.inputs, is_reached) &&
               std::ranges::any_of(applied.outputs, can_be_reached)) {
      const Tensors found = propagate(applied);
      for (std::size_t k = 0; k < results.size(); ++k) {
        results[k].sets = can_be_reached(applied.outputs[k]) ? found[k] : Tensor();
      }
    }
    return results;
  }

  static void fold(const Application& applied, Values& results) {
    const OpTraits traits = applied.op.traits();
    if (traits.long_running || traits.never_folds || applied.op.algebra().calls_back) {
      return;
    }
    Tensors known;
    std::ranges::for_each(applied.inputs, [&](const auto& x) { known.push_back(x.known); });
    try {
      const Tensors outputs = evaluate_op(applied.op, std::move(known), applied.outputs);
      for (std::size_t k = 0; k < results.size(); ++k) {
        results[k].known = outputs[k].slices() == nullptr ? outputs[k] : Tensor();
      }
    } catch (const Error&) {
      return;  // The program raises it, if the operation ever runs.
    }
  }

  Tensors propagate(const Application& applied) {
    if (as_elementwise(applied.op) != nullptr) {
      return {elementwise(applied)};
    }
    if (const Tensor moved = move(applied); moved.defined()) {
      return {moved};
    }
    const Formula formula = formula_of(applied);
    if (formula.kind == Formula::Kind::branch || formula.kind == Formula::Kind::call) {
      return branches(applied, formula);
    }
    if (formula.kind == Formula::Kind::loop) {
      const bool is_counted = !formula.loop.is_while && formula.integers[1];
      return is_counted ? scan(applied, formula.loop, *formula.integers[1])
                        : any_steps(applied, formula.loop);
    }
    const std::optional<Tensor> found =
        sets_by_formula(sets, formula, applied.inputs, applied.outputs[0].dims);
    return found ? Tensors{*found} : opaque(applied);
  }

  Tensor elementwise(const Application& applied) {
    const Algebra algebra = applied.op.algebra();
    const Values& inputs = applied.inputs;
    const Tensor result = Tensor::zeros(DType::int64, applied.outputs[0].dims);
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      if (!is_reached(inputs[i])) {
        continue;
      }
      // A constant may shut the operand out: a condition, or a factor of zero.
      const bool chooses = algebra.origin == Origin::chosen;
      const bool multiplies = algebra.linearity == Linearity::bilinear && i < 2;
      const Tensor gate = chooses ? inputs[0].known : multiplies ? inputs[1 - i].known : Tensor();
      const bool passes_zero = chooses && i == 2;
      const Tensor& own = inputs[i].sets;
      Id* element = result.mutable_data<Id>();
      for_each_index(result.dims(), [&](const Dims& index) {
        if (!gate.defined() || (known_number(gate, offset_at(gate, index)) == 0) == passes_zero) {
          *element = sets.unite(*element, own.data<Id>()[offset_at(own, index)]);
        }
        ++element;
      });
    }
    return result;
  }

  // An operation that only copies elements copies their ids as well. Undefined for any other.
  static Tensor move(const Application& applied) {
    Tensors operands;
    for (std::size_t i = 0; i < applied.inputs.size(); ++i) {
      const ElementSets& x = applied.inputs[i];
      operands.push_back(is_floating(applied.dtypes[i]) ? sets_or_empty(x) : x.known);
    }
    if (dynamic_cast<const MovingOp*>(&applied.op) == nullptr ||
        !std::ranges::all_of(operands, &Tensor::defined)) {
      return {};
    }
    return applied.op.evaluate(operands, {{DType::int64, applied.outputs[0].dims}})[0];
  }

  void include(Tensor& total, const ElementSets& more) {
    if (!total.defined() || !is_reached(more)) {
      total = total.defined() ? total : more.sets;
      return;
    }
    total = total.copy();
    Id* element = total.mutable_data<Id>();
    for_each_index(more.dims, [&](const Dims& index) {
      *element = sets.unite(*element, more.sets.data<Id>()[offset_at(more.sets, index)]);
      ++element;
    });
  }

  Tensors branches(const Application& applied, const Formula& formula) {
    Tensors results(applied.outputs.size());
    std::span taken(formula.graphs);
    if (formula.kind == Formula::Kind::branch && is_known(applied.inputs[0])) {
      taken = taken.subspan(known_number(applied.inputs[0].known, 0) != 0 ? 0 : 1, 1);
    }
    for (const HeldGraph& held : taken) {
      Values inputs;
      std::ranges::for_each(held.inputs, [&](auto i) { inputs.push_back(applied.inputs[i]); });
      const Values outputs = run(*held.graph, inputs);
      for (std::size_t k = 0; k < results.size(); ++k) {
        include(results[k], outputs[k]);
      }
    }
    return results;
  }

  Tensors scan(const Application& applied, const LoopFormula& loop, std::int64_t steps) {
    const Values operands = part(applied.inputs, 2);
    Values inputs = joined(Values(1), operands);
    Tensors results(applied.outputs.size());
    for (std::size_t k = loop.carries; k < loop.carries + loop.ys; ++k) {
      results[k] = Tensor::zeros(DType::int64, applied.outputs[k].dims);
    }
    for (std::int64_t step = 0; step < steps; ++step) {
      const std::int64_t row = loop.reverse ? steps - 1 - step : step;
      inputs[0].known = Tensor::scalar(row);
      for (std::size_t i = loop.carries; i < loop.carries + loop.xs; ++i) {
        const ElementSets& x = operands[i];
        inputs[1 + i] = {part(x.dims, 1), row_of(x.known, row), row_of(x.sets, row)};
      }
      const Values outputs = run(*loop.step, inputs);
      for (std::size_t k = 0; k < results.size(); ++k) {
        if (k < loop.carries) {
          inputs[1 + k] = outputs[k];
        } else if (k < loop.carries + loop.ys) {
          row_of(results[k], row).assign(sets_or_empty(outputs[k]));
        } else {
          include(results[k], outputs[k]);
        }
      }
    }
    for (std::size_t k = 0; k < loop.carries; ++k) {
      results[k] = inputs[1 + k].sets;
    }
    return results;
  }

  // The sum of the sizes of their sets, or some number past `most_carried`.
  std::int64_t count_members(const Values& values) {
    std::int64_t count = 0;
    for (const ElementSets& x : values | std::views::filter(is_reached)) {
      for_each_index(x.dims, [&](const Dims& index) {
        const Id id = x.sets.data<Id>()[offset_at(x.sets, index)];
        count += count > most_carried ? 0 : std::ssize(sets.members(id));
      });
    }
    return count;
  }

  // What a step takes, if its number is not known: the first carry, and any row.
  Values inputs_of_any_step(const Application& applied, const LoopFormula& loop) {
    Values inputs = joined(Values(1), part(applied.inputs, loop.is_while ? 1 : 2));
    for (std::size_t i = 1; i <= loop.carries + loop.xs; ++i) {
      ElementSets& x = inputs[i];
      x.known = {};
      if (i > loop.carries) {
        Flags merged(x.dims.size());
        merged[0] = true;
        x = {
            part(x.dims, 1), {}, is_reached(x) ? row_of(united_along(sets, x, merged), 0) : x.sets};
      }
    }
    return inputs;
  }

  // The outputs of a step, over all steps. Nothing if they do not settle.
  std::optional<Values> settled(const LoopFormula& loop, Values inputs) {
    std::int64_t count = count_members(part(inputs, 1, loop.carries));
    for (int round = 0; round < most_rounds && count <= most_carried; ++round) {
      Values outputs = run(*loop.step, inputs);
      for (std::size_t k = 0; k < loop.carries; ++k) {
        include(inputs[1 + k].sets, outputs[k]);
        outputs[k] = inputs[1 + k];
      }
      if (const auto last = std::exchange(count, count_members(part(outputs, 0, loop.carries)));
          count == last) {
        return outputs;
      }
    }
    return std::nullopt;
  }

  Tensors any_steps(const Application& applied, const LoopFormula& loop) {
    std::optional<Values> outputs;
    try {
      outputs = settled(loop, inputs_of_any_step(applied, loop));
    } catch (const OpenSize&) {
      return opaque(applied);  // A size within the step depends on its number, or on the carry.
    }
    if (!outputs || (loop.is_while && loop.ys > 0)) {
      return opaque(applied);
    }
    Tensors results(applied.outputs.size());
    for (std::size_t k = 0; k < loop.carries + loop.ys + loop.sums; ++k) {
      const Tensor& own = (*outputs)[k].sets;
      const bool is_stack = own.defined() && k >= loop.carries && k < loop.carries + loop.ys;
      results[k] =
          is_stack ? own.view(applied.outputs[k].dims, joined(Dims{0}, own.strides())) : own;
    }
    return results;
  }

  // For each input and each of its axes, the axis of the outputs that it runs along, or -1.
  static std::vector<Axes> kept_axes(const Application& applied) {
    std::vector<Dims> dims;
    std::vector<Axes> kept;
    Arrays like;
    for (std::size_t i = 0; i < applied.inputs.size(); ++i) {
      const ElementSets& x = applied.inputs[i];
      dims.push_back(x.dims);
      kept.emplace_back(x.dims.size(), -1);
      like.push_back(is_known(x) ? Array(x.known) : zeros(shape_of(x.dims), applied.dtypes[i]));
    }
    if (const auto* apart = dynamic_cast<const KeepsAxesApart*>(&applied.op)) {
      for (std::size_t i = 0; i < kept.size(); ++i) {
        for (int axis = 0; axis < std::ssize(kept[i]); ++axis) {
          kept[i][axis] = apart->keeps_apart(dims, i, axis) ? axis : -1;
        }
      }
    } else if (applied.outputs.size() == 1) {
      for (int axis = 0; axis < std::ssize(applied.outputs[0].dims); ++axis) {
        const std::vector<int> needs = applied.op.slicewise(like, axis);
        for (std::size_t i = 0; i < needs.size(); ++i) {
          if (needs[i] >= 0) {
            kept[i][needs[i]] = axis;
          }
        }
      }
    }
    return kept;
  }

  Tensors opaque(const Application& applied) {
    const std::vector<Axes> kept = kept_axes(applied);
    Tensors results(applied.outputs.size());
    for (std::size_t i = 0; i < kept.size(); ++i) {
      if (!is_reached(applied.inputs[i])) {
        continue;
      }
      Flags merged;
      std::ranges::for_each(kept[i], [&](int axis) { merged.push_back(axis < 0); });
      const Tensor source = united_along(sets, applied.inputs[i], merged);
      for (std::size_t k = 0; k < results.size(); ++k) {
        const Dims& dims = applied.outputs[k].dims;
        Dims strides(dims.size());
        for (int axis = 0; axis < source.rank(); ++axis) {
          if (!merged[axis] && source.dim(axis) > 1) {
            strides[kept[i][axis]] = source.stride(axis);
          }
        }
        include(results[k], {dims, {}, source.view(dims, strides)});
      }
    }
    return results;
  }
};

}  // namespace

std::optional<Incidence> find_incidence(const Graph& graph, std::int64_t most_entries) {
  const auto dims_of = [&](ValueId id) {
    const std::optional<TensorType> type = known_type(graph.types[id]);
    return type ? type->dims : throw OpenSize();
  };
  const Tensor singles = Tensor::empty(DType::int64, dims_of(graph.inputs.back()));
  std::iota(singles.mutable_data<Id>(), singles.mutable_data<Id>() + singles.size(), 1);
  Propagation propagation(singles.size());
  Tensor rows;
  try {
    Values inputs;
    std::ranges::for_each(graph.inputs, [&](ValueId id) { inputs.push_back({dims_of(id)}); });
    inputs.back().sets = singles;
    rows = sets_or_empty(propagation.run(graph, inputs)[0]).contiguous();
  } catch (const OpenSize&) {
    const Id all = propagation.sets.unite(std::span(singles.data<Id>(), singles.size()));
    rows = repeated(all, dims_of(graph.outputs[0])).contiguous();
  }
  const std::span ids(rows.data<Id>(), rows.size());
  Incidence incidence{{0}};
  for (const Id id : ids) {
    host::poll_interrupt();
    incidence.starts.push_back(incidence.starts.back() + std::ssize(propagation.sets.members(id)));
    if (incidence.starts.back() > most_entries) {
      return std::nullopt;
    }
  }
  incidence.columns.reserve(incidence.starts.back());
  for (const Id id : ids) {
    const std::span members = propagation.sets.members(id);
    const auto first =
        incidence.columns.insert(incidence.columns.end(), members.begin(), members.end());
    if (!std::is_sorted(first, incidence.columns.end())) {
      std::sort(first, incidence.columns.end());
    }
  }
  return incidence;
}

}  // namespace pullback::detail

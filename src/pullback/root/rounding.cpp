#include "pullback/root/rounding.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <ranges>

#include "pullback/analysis/dependence.h"
#include "pullback/ops/elementwise/approximate.h"
#include "pullback/ops/elementwise/arithmetic.h"
#include "pullback/ops/elementwise/elementwise_op.h"
#include "pullback/ops/reduce/reduce.h"
#include "pullback/ops/shape/create.h"
#include "pullback/root/equations.h"
#include "pullback/transforms/reads.h"
#include "pullback/transforms/tape.h"
#include "pullback/transforms/vmap.h"

namespace pullback::detail::newton {
namespace {

// The functions of a maths library are off by up to a few units in the last place.
constexpr double roundings_a_step = 4;
// The error of a whole solve is some tens of times the tolerance of a step.
constexpr double error_growth = 30;

template <class Kind>
bool is(const Op& op) {
  return dynamic_cast<const Kind*>(&op) != nullptr;
}

// Its terms can cancel, so its error follows their sizes and not that of its result.
bool adds_terms(const Op& op) { return is<LinearOp>(op) || op.algebra().contracts(); }

// Whether the sweep passes through it. Of the others only the results are seen.
bool is_transparent(const Op& op) {
  const OpTraits traits = op.traits();
  return (is<ElementwiseOp>(op) || is<TrailingOp>(op) || adds_terms(op)) && !traits.fallible &&
         !traits.blocks_derivatives;
}

Arrays values_of(const ValueIds& ids, const Arrays& values) {
  Arrays some;
  for (const ValueId id : ids) {
    some.push_back(values[id]);
  }
  return some;
}

Array size_of_terms(const Instruction& instruction, ValueId id, const Arrays& values) {
  if (!adds_terms(*instruction.op) || !is_transparent(*instruction.op)) {
    return values[id];
  }
  Arrays inputs = values_of(instruction.inputs, values);
  for (Array& input : inputs) {
    input = is_floating(input.dtype()) ? abs(input) : input;
  }
  return apply_op(instruction.op, inputs)[0];
}

// A value that has overflowed, or lies in a branch that is not taken, says nothing of the error.
Array finite_part(const Array& x) { return where(isfinite(x), x, 0.0); }

double tolerance_of(const Instruction& instruction, const Tensors& known) {
  const auto* approximate = dynamic_cast<const Approximate*>(instruction.op.get());
  if (approximate == nullptr) {
    return 0;
  }
  Tensors inputs;
  for (const ValueId id : instruction.inputs) {
    inputs.push_back(known[id]);
  }
  return error_growth * approximate->relative_accuracy(inputs);
}

}  // namespace

ValueIds all_values(const Graph& graph) {
  ValueIds ids = graph.inputs;
  for (const Constant& constant : graph.constants) {
    ids.push_back(constant.id);
  }
  for (const Instruction& instruction : graph.instructions) {
    ids.insert(ids.end(), instruction.outputs.begin(), instruction.outputs.end());
  }
  return ids;
}

double epsilon_of(DType dtype) {
  return dtype == DType::float32 ? std::numeric_limits<float>::epsilon()
                                 : std::numeric_limits<double>::epsilon();
}

RoundingModel::RoundingModel(const Graph& graph)
    : graph_(graph), moves_(downstream(graph, {graph.inputs[0]}, Through::derivatives)) {
  Tensors known(graph.types.size());
  for (const Constant& constant : graph.constants) {
    known[constant.id] = constant.value.value();
  }
  for (const Instruction& instruction : graph.instructions) {
    const Op& op = *instruction.op;
    const double truncation = tolerance_of(instruction, known);
    truncation_error_ = std::max(truncation_error_, truncation);
    can_sweep_ = can_sweep_ && !is<ReadSensitiveOp>(op);
    for (const ValueId id : instruction.outputs) {
      const DType dtype = graph.types[id].dtype;
      is_opaque_ = is_opaque_ || (is_floating(dtype) && !is_transparent(op));
      if (moves_[id] && !is<MovingOp>(op)) {
        const double epsilon = epsilon_of(dtype);
        sources_.push_back(
            {id, &instruction,
             is_transparent(op) ? roundings_a_step * epsilon : std::pow(epsilon, 0.75),
             truncation});
      }
    }
  }
}

ValueIds RoundingModel::sources() const {
  ValueIds ids;
  for (const Source& source : sources_) {
    ids.push_back(source.id);
  }
  return ids;
}

Arrays RoundingModel::sweep(const Array& weights, const Arrays& values) const {
  Arrays cotangents(values.size());
  cotangents[graph_.outputs[0]] = weights;
  for (const Instruction& instruction : graph_.instructions | std::views::reverse) {
    const Arrays given = values_of(instruction.outputs, cotangents);
    const Flags wanted = among(moves_, instruction.inputs);
    if (!is_transparent(*instruction.op) || std::ranges::none_of(given, &Array::defined) ||
        std::ranges::count(wanted, true) == 0) {
      continue;
    }
    const Arrays inputs = values_of(instruction.inputs, values);
    const Cotangents pulled =
        instruction.op->vjp({inputs, values_of(instruction.outputs, values)}, given, wanted);
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      if (wanted[i]) {
        Array& total = cotangents[instruction.inputs[i]];
        total = add_tangents(total, dense_cotangent(pulled[i], inputs[i], {}));
      }
    }
  }
  return values_of(sources(), cotangents);
}

Arrays RoundingModel::totals(const Array& weights, const Arrays& slopes,
                             const Arrays& values) const {
  const Arrays cotangents = sweep(weights, values);
  const auto effect = [&](std::size_t i, const Array& error) {
    return finite_part(astype(sum(abs(chain(cotangents[i], error))), weights.dtype()));
  };
  const Array zero = zeros({}, weights.dtype());
  Uncertainty total{zero, zero, zero, zero};
  for (std::size_t i = 0; i < sources_.size(); ++i) {
    if (!cotangents[i].defined()) {
      continue;
    }
    const Source& source = sources_[i];
    const Array size = effect(i, size_of_terms(*source.made_by, source.id, values));
    total.terms = total.terms + size;
    total.rounding = total.rounding + source.rounding * size;
    if (source.truncation > 0) {
      total.truncation = total.truncation + source.truncation * size;
    }
    if (!slopes.empty()) {
      total.slope_error =
          total.slope_error + (source.rounding + source.truncation) * effect(i, slopes[i]);
    }
  }
  return {total.rounding, total.truncation, total.terms, total.slope_error};
}

Uncertainty RoundingModel::at(const Array& x, const Array& jacobian, const Array& inverse,
                              const Record& record) const {
  Arrays inner(4, zeros_like(x));
  if (!record.values.empty()) {
    Arrays mapped{inverse};
    MappedAxes axes{0};
    for (const Array& slope : record.slopes) {
      mapped.push_back(slope);
      axes.emplace_back(slope.rank() - 1);
    }
    const auto of_unknown = [&](const Arrays& own) {
      return totals(own[0], {own.begin() + 1, own.end()}, record.values);
    };
    inner = vmap(of_unknown, axes)(mapped);
  }
  // The unknowns are rounded too, and the Jacobian spreads that among them.
  const Array own = maximum(abs(x), finite_part(times(abs(inverse), times(abs(jacobian), abs(x)))));
  return {.rounding = inner[0] + roundings_a_step * epsilon_of(x.dtype()) * own,
          .truncation = truncation_error_ > 0 ? inner[1] : Array(),
          .terms = inner[2] + own,
          .slope_error = inner[3]};
}

Array RoundingModel::of_residuals(const Arrays& arguments) const {
  if (!can_sweep_) {
    return zeros_like(arguments[0]);
  }
  Graph exposed = graph_;
  exposed.outputs = all_values(graph_);
  const Arrays results = replay(exposed, arguments);
  Arrays values(graph_.types.size());
  for (std::size_t i = 0; i < results.size(); ++i) {
    values[exposed.outputs[i]] = results[i];
  }
  Arrays errors(values.size());
  auto source = sources_.begin();
  for (const Instruction& instruction : graph_.instructions) {
    const Op& op = *instruction.op;
    Arrays inputs = values_of(instruction.inputs, values);
    const Arrays outputs = values_of(instruction.outputs, values);
    for (Array& input : inputs) {
      input = op.algebra().contracts() ? abs(input) : input;
    }
    for (std::size_t i = 0; i < inputs.size() && is_transparent(op); ++i) {
      Arrays tangents(inputs.size());
      tangents[i] = errors[instruction.inputs[i]];
      const Arrays moves = tangents[i].defined() ? op.jvp({inputs, outputs}, tangents) : Arrays();
      for (std::size_t k = 0; k < moves.size(); ++k) {
        Array& error = errors[instruction.outputs[k]];
        error = moves[k].defined() ? add_tangents(error, abs(moves[k])) : error;
      }
    }
    for (; source != sources_.end() && source->made_by == &instruction; ++source) {
      const Array size = abs(size_of_terms(instruction, source->id, values));
      errors[source->id] =
          add_tangents(errors[source->id], (source->rounding + source->truncation) * size);
    }
  }
  return finite_part(or_zeros(errors[graph_.outputs[0]], values[graph_.outputs[0]]));
}

}  // namespace pullback::detail::newton

#include "pullback/transforms/tape.h"

#include <algorithm>
#include <span>
#include <utility>

#include "pullback/core/host.h"
#include "pullback/core/slices.h"
#include "pullback/graph/debug_nans.h"
#include "pullback/graph/graph_op.h"
#include "pullback/graph/leaks.h"
#include "pullback/graph/rule_line.h"
#include "pullback/graph/trace.h"
#include "pullback/ops/arithmetic.h"
#include "pullback/ops/create.h"
#include "pullback/ops/reindexing.h"
#include "pullback/ops/size.h"
#include "pullback/ops/take.h"
#include "pullback/ops/takes_slices.h"
#include "pullback/transforms/cotangent_sum.h"
#include "pullback/transforms/reads.h"
#include "pullback/transforms/tape_record.h"

namespace pullback::detail {
namespace {

// Runs a rule at the line of its operation.
template <class Rule>
void at_line_of(const Node& node, bool backward, const Rule& rule) {
  const AtLine at(rule_line(node.line, node.op->name(), backward));
  try {
    rule();
  } catch (Error& error) {
    error.locate(node.line);
    throw;
  }
}

Array checked_derivative(const Op& op, Array derivative, const Array& primal) {
  if (!derivative.defined() || derivative.type() == primal.type()) {
    return derivative;
  }
  const auto complaint = [&] {
    return text(op.name(), ": its rule gave ", derivative.type(), " for a value of ",
                primal.type());
  };
  if (derivative.dtype() != primal.dtype()) {
    throw TypeError(complaint(), ".");
  }
  return conform(derivative, primal.shape(), complaint);
}

void require_count(const Op& op, std::size_t given, std::size_t expected) {
  if (given != expected) {
    throw TypeError(op.name(), ": its rule gave ", given, " derivatives for ", expected,
                    " values.");
  }
}

Cotangents apply_vjp(const Op& op, const Primal& primal, const Arrays& cotangents,
                     const Flags& wanted) {
  Cotangents results = op.vjp(primal, cotangents, wanted);
  require_count(op, results.size(), wanted.size());
  for (std::size_t i = 0; i < results.size(); ++i) {
    if (!wanted[i]) {
      results[i] = {};
    } else if (!results[i].indices.defined()) {
      results[i].values = checked_derivative(op, std::move(results[i].values), primal.inputs[i]);
    }
  }
  return results;
}

// The rule on the touched slices alone. What it gives for a gathered input is slices of that input.
Cotangents apply_vjp_to_slices(const Op& op, const Primal& primal, const Cotangent& slices,
                               const std::vector<int>& needs, const Flags& wanted) {
  const Arrays inputs = gather_inputs(primal.inputs, needs, slices.indices);
  const Arrays outputs{gather(primal.outputs[0], slices.indices, slices.axis)};
  Cotangents results = apply_vjp(op, {inputs, outputs}, {slices.values}, wanted);
  for (std::size_t i = 0; i < results.size(); ++i) {
    if (needs[i] >= 0 && results[i].values.defined()) {
      results[i] = {dense_cotangent(results[i], inputs[i], {}), slices.indices, needs[i]};
    }
  }
  return results;
}

// Empty if the operation needs its cotangent dense.
Cotangents pull_back_slices(const Node& node, const Primal& primal, const Cotangent& slices,
                            const Flags& wanted) {
  const Op& op = *node.op;
  if (is_watch(node)) {
    return {slices};
  }
  // Composed directly, so that an index that stands for no slice stays one.
  if (gathered_axis(op, primal.inputs) == slices.axis) {
    const Array composed = gather(primal.inputs[1], slices.indices, 0);
    return {{slices.values, where(slices.indices == no_slice, no_slice, composed), slices.axis},
            {}};
  }
  if (const auto needs = op.slicewise(primal.inputs, slices.axis); !needs.empty()) {
    return apply_vjp_to_slices(op, primal, slices, needs, wanted);
  }
  // Its rule is a gather, which reads stored slices.
  if (op.name() == "scatter_add" && primal.inputs[1].rank() == 1) {
    return apply_vjp(op, primal, {materialize(slices, primal.outputs[0])}, wanted);
  }
  const Arrays sources = source_indices(op, primal.inputs, slices.axis, slices.indices);
  Cotangents results(sources.size());
  for (std::size_t i = 0; i < sources.size(); ++i) {
    if (wanted[i]) {
      results[i] = {zero_missing(slices.values, sources[i], slices.axis), sources[i], slices.axis};
    }
  }
  return results;
}

// Such an operation takes slices as they are. `sums` has an entry for each output.
Cotangents pull_back_graphs(const GraphOp& op, const Primal& primal, CotangentSum* sums,
                            const Flags& wanted) {
  Cotangents cotangents;
  bool reached = false;
  for (const Array& output : primal.outputs) {
    reached = cotangents.emplace_back((sums++)->take(output)).values.defined() || reached;
  }
  return reached ? op.pull_back(primal, cotangents, wanted) : Cotangents();
}

// The lists that a reverse rule is given. A walk reuses their memory from entry to entry.
struct RuleLists {
  Arrays outputs;
  Arrays dense;
  Flags wanted;
};

// Empty if no cotangent has reached the entry.
Cotangents pull_back_entry(const TapeRecord::Entry& entry, const Arrays& inputs,
                           std::vector<CotangentSum>& sums, RuleLists& lists) {
  const Op& op = *entry.node->op;
  auto& [outputs, dense, wanted] = lists;
  outputs.clear();
  for (int k = 0; k < std::ssize(entry.node->outputs); ++k) {
    outputs.emplace_back(entry.node, k);
  }
  const Primal primal{inputs, outputs};
  wanted.resize(entry.input_slots.size());
  for (std::size_t i = 0; i < wanted.size(); ++i) {
    wanted[i] = entry.input_slots[i] >= 0;
  }
  if (const auto* holder = dynamic_cast<const GraphOp*>(&op)) {
    return pull_back_graphs(*holder, primal, &sums[entry.first_output_slot], wanted);
  }
  bool reached = false;
  for (std::size_t k = 0; k < outputs.size(); ++k) {
    Cotangent cotangent = sums[entry.first_output_slot + k].take(outputs[k]);
    if (cotangent.indices.defined()) {
      if (outputs.size() == 1) {
        if (Cotangents results = pull_back_slices(*entry.node, primal, cotangent, wanted);
            !results.empty()) {
          return results;
        }
      }
      cotangent = dynamic_cast<const TakesSlices*>(&op) != nullptr
                      ? materialize(cotangent, outputs[k])
                      : dense_cotangent(cotangent, outputs[k], op.name());
    }
    reached = dense.emplace_back(std::move(cotangent.values)).defined() || reached;
  }
  Cotangents results = reached ? apply_vjp(op, primal, dense, wanted) : Cotangents();
  dense.clear();
  return results;
}

}  // namespace

Tape::Tape(std::string_view caller, ArraysFunction f, const Arrays& primals, const Flags& active) {
  {
    const TraceScope trace(Trace::Kind::derivative, caller);
    Arrays inputs = primals;
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      inputs[i] = active[i] ? trace->watch(inputs[i]) : inputs[i];
    }
    outputs_ = f(inputs);
    record_ = std::make_shared<TapeRecord>(*trace, inputs, outputs_);
  }
  for (Array& output : outputs_) {
    output = output.defined() ? settled(output) : output;
  }
  outputs_ = NanBoundary().checked(std::move(outputs_));
}

Arrays Tape::push_forward(const Arrays& tangents) const {
  const NanBoundary boundary;
  const RulesScope rules;
  Arrays slots(record_->slot_count);
  const auto read = [&slots](std::span<const int> from) {
    Arrays arrays(from.size());
    for (std::size_t i = 0; i < from.size(); ++i) {
      arrays[i] = from[i] >= 0 ? slots[from[i]] : Array();
    }
    return arrays;
  };
  for (std::size_t i = 0; i < tangents.size(); ++i) {
    if (const int slot = record_->input_slots[i]; slot >= 0) {
      slots[slot] = tangents[i].with_weak(false);
    }
  }
  const InputsAsRead inputs(*record_, Flags(record_->output_slots.size(), true));
  for (const TapeRecord::Entry& entry : record_->entries) {
    host::poll_interrupt();
    const Arrays given = read(entry.input_slots);
    if (std::none_of(given.begin(), given.end(), [](const Array& t) { return t.defined(); })) {
      continue;
    }
    at_line_of(*entry.node, /*backward=*/false, [&] {
      const Op& op = *entry.node->op;
      const Arrays outputs = outputs_of(entry.node);
      const Arrays results = op.jvp({inputs.of(*entry.node), outputs}, given);
      require_count(op, results.size(), outputs.size());
      for (std::size_t k = 0; k < outputs.size(); ++k) {
        if (is_floating(outputs[k].dtype())) {
          slots[entry.first_output_slot + k] = checked_derivative(op, results[k], outputs[k]);
        }
      }
    });
  }
  return boundary.checked(read(record_->output_slots));
}

Cotangents Tape::pull_back(const Cotangents& cotangents) const {
  const NanBoundary boundary;
  const RulesScope rules;
  std::vector<CotangentSum> sums(record_->slot_count);
  const auto add = [&sums](std::span<const int> slots, const Cotangents& terms, auto source) {
    for (std::size_t i = 0; i < terms.size(); ++i) {
      if (slots[i] >= 0) {
        sums[slots[i]].add(terms[i], source);
      }
    }
  };
  add(record_->output_slots, cotangents, "the function's result");
  Flags used;
  for (const Cotangent& cotangent : cotangents) {
    used.push_back(cotangent.values.defined());
  }
  const InputsAsRead inputs(*record_, used);
  RuleLists lists;
  for (auto entry = record_->entries.rbegin(); entry != record_->entries.rend(); ++entry) {
    host::poll_interrupt();
    at_line_of(*entry->node, /*backward=*/true, [&] {
      add(entry->input_slots, pull_back_entry(*entry, inputs.of(*entry->node), sums, lists),
          entry->node->op->name());
    });
  }
  Cotangents results(record_->inputs.size());
  for (std::size_t i = 0; i < results.size(); ++i) {
    if (const int slot = record_->input_slots[i]; slot >= 0) {
      results[i] = sums[slot].take(record_->inputs[i]);
    }
  }
  return boundary.checked(std::move(results));
}

// The reverse rules of linear operations do not read their linear inputs, so those need no values.
Cotangents transpose_linear(std::string_view caller, ArraysFunction f, const Arrays& like,
                            const Flags& active, const Cotangents& cotangents) {
  const TraceScope trace(Trace::Kind::linear, "a transpose");  // It may outlive `caller`.
  Arrays inputs(like.size());
  for (std::size_t i = 0; i < like.size(); ++i) {
    inputs[i] = active[i] ? trace->argument(like[i].type()) : Array();
  }
  const Arrays outputs = f(inputs);
  Cotangents results =
      Tape(std::make_shared<TapeRecord>(*trace, inputs, outputs)).pull_back(cotangents);
  for (const Cotangent& result : results) {
    if (result.values.defined() && trace->tracks(result.values)) {
      throw TraceError(caller, ": the rule is not linear, so it has no transpose.");
    }
  }
  return results;
}

Array materialize(const Cotangent& cotangent, const Array& primal) {
  if (cotangent.indices.defined()) {
    return store_slices(cotangent, primal.shape(cotangent.axis));
  }
  return cotangent.values.defined() ? settled(cotangent.values) : zeros_like(primal);
}

Array dense_cotangent(const Cotangent& cotangent, const Array& primal, std::string_view reader) {
  if (cotangent.indices.defined()) {
    return densify_slices(cotangent, primal.shape(cotangent.axis), reader);
  }
  return cotangent.values;
}

}  // namespace pullback::detail

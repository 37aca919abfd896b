#include "pullback/transforms/tape.h"

#include <algorithm>
#include <optional>
#include <span>
#include <utility>

#include "pullback/core/host.h"
#include "pullback/graph/debug_nans.h"
#include "pullback/graph/leaks.h"
#include "pullback/graph/parts.h"
#include "pullback/graph/rule_line.h"
#include "pullback/graph/trace.h"
#include "pullback/ops/elementwise/meeting_kinks.h"
#include "pullback/ops/elementwise/sides.h"
#include "pullback/ops/indexing/take.h"
#include "pullback/ops/shape/create.h"
#include "pullback/transforms/cotangent_sum.h"
#include "pullback/transforms/entry_rule.h"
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

Surroundings surroundings_for(Tape::Role role) {
  return role == Tape::Role::body ? Surroundings::current()
                                  : Surroundings{.heeds_kinks = role == Tape::Role::user};
}

// Nothing if the pass needs no care.
template <class Pass>
std::optional<Pass> care_for(const TapeRecord& record, const Surroundings& surroundings) {
  Hazards hazards(record, surroundings);
  if (hazards.are_absent()) {
    return std::nullopt;
  }
  return std::optional<Pass>(std::in_place, record, surroundings, std::move(hazards));
}

}  // namespace

Tape::Tape(std::string_view caller, ArraysFunction f, const Arrays& primals, const Flags& active,
           Role role)
    : role_(role) {
  {
    const TraceScope trace(Trace::Kind::derivative, caller);
    std::optional<Leans> leans;
    if (role == Role::user) {
      leans.emplace(*trace);
    }
    const MeetingKinksScope kinks(surroundings_for(role).heeds_kinks);
    Arrays inputs = primals;
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      inputs[i] = active[i] ? trace->watch(inputs[i]) : inputs[i];
    }
    outputs_ = f(inputs);
    for (const Array& output : outputs_) {
      require_real(caller, output);
    }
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
  const Surroundings surroundings = surroundings_for(role_);
  const SurroundingsScope scope({.heeds_kinks = surroundings.heeds_kinks, .is_clear = true});
  std::optional<CarefulPush> care = care_for<CarefulPush>(*record_, surroundings);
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
      if (care) {
        care->seed(slot, slots[slot]);
      }
    }
  }
  const InputsAsRead inputs(*record_, Flags(record_->output_slots.size(), true));
  for (std::size_t place = 0; place < record_->entries.size(); ++place) {
    const TapeRecord::Entry& entry = record_->entries[place];
    host::poll_interrupt();
    const Arrays given = read(entry.input_slots);
    if (std::none_of(given.begin(), given.end(), [](const Array& t) { return t.defined(); })) {
      continue;
    }
    at_line_of(*entry.node, /*backward=*/false, [&] {
      const Op& op = *entry.node->op;
      const Arrays outputs = outputs_of(entry.node);
      const Primal primal{inputs.of(*entry.node), outputs};
      const Arrays results = care ? care->jvp(place, primal, given) : op.jvp(primal, given);
      require_count(op, results.size(), outputs.size());
      for (std::size_t k = 0; k < outputs.size(); ++k) {
        if (is_floating(outputs[k].dtype())) {
          slots[entry.first_output_slot + k] = checked_derivative(op, results[k], outputs[k]);
        }
      }
    });
  }
  Arrays results = read(record_->output_slots);
  for (std::size_t k = 0; care && k < results.size(); ++k) {
    results[k] = care->result(record_->output_slots[k], results[k]);
  }
  return boundary.checked(std::move(results));
}

Cotangents Tape::pull_back(const Cotangents& cotangents) const {
  const NanBoundary boundary;
  const RulesScope rules;
  const Surroundings surroundings = surroundings_for(role_);
  const SurroundingsScope scope({.heeds_kinks = surroundings.heeds_kinks, .is_clear = true});
  std::optional<CarefulPull> care = care_for<CarefulPull>(*record_, surroundings);
  if (care) {
    care->seed(cotangents);
  }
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
  for (std::size_t place = record_->entries.size(); place-- > 0;) {
    host::poll_interrupt();
    const TapeRecord::Entry& entry = record_->entries[place];
    at_line_of(*entry.node, /*backward=*/true, [&] {
      const ReverseRule rule{entry, place, care && care->concerns(place) ? &*care : nullptr,
                             lists.wanted};
      const LiveCotangents terms = pull_back_entry(rule, inputs.of(*entry.node), sums, lists);
      add(entry.input_slots, terms.cotangents, entry.node->op->name());
      if (rule.care != nullptr) {
        rule.care->add(entry.input_slots, terms);
      }
    });
  }
  Cotangents results(record_->inputs.size());
  for (std::size_t i = 0; i < results.size(); ++i) {
    if (const int slot = record_->input_slots[i]; slot >= 0) {
      results[i] = sums[slot].take(record_->inputs[i]);
      if (care) {
        results[i] = care->result(slot, results[i], record_->inputs[i]);
      }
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

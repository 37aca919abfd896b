#include "pullback/transforms/entry_rule.h"

#include <utility>

#include "pullback/core/slices.h"
#include "pullback/graph/graph_op.h"
#include "pullback/ops/elementwise/arithmetic.h"
#include "pullback/ops/families.h"
#include "pullback/ops/indexing/reindexing.h"
#include "pullback/ops/indexing/take.h"
#include "pullback/ops/indexing/takes_slices.h"
#include "pullback/ops/shape/size.h"
#include "pullback/transforms/reach.h"
#include "pullback/transforms/tape.h"

namespace pullback::detail {
namespace {

// The mask of the dense form of a cotangent of `primal`, from that of its values.
Array dense_mask(const Array& live, const Cotangent& cotangent, const Array& primal) {
  const auto& [values, indices, axis] = cotangent;
  return live.defined() && indices.defined()
             ? scatter_add(as_weights(live, values), indices, axis, primal.shape(axis)) != 0
             : live;
}

// Whether its rule takes a slice of zeros to zeros, whatever the operands. One that stands for no
// slice is given any slice of those, and must not carry a NaN from there into a sum upstream.
bool keeps_zeros(const Op& op) {
  return as_elementwise(op) != nullptr || dynamic_cast<const LinearOp*>(&op) != nullptr ||
         op.algebra().contracts();
}

// The rule on the touched slices alone. What it gives for a gathered input is slices of that input.
LiveCotangents apply_to_slices(const ReverseRule& rule, const Primal& primal,
                               const Cotangent& slices, const Array& live,
                               const std::vector<int>& needs) {
  const Arrays inputs = gather_inputs(primal.inputs, needs, slices.indices);
  const Arrays outputs{gather(primal.outputs[0], slices.indices, slices.axis)};
  LiveCotangents results = rule({inputs, outputs}, {slices.values}, {live});
  for (std::size_t i = 0; i < needs.size(); ++i) {
    if (Cotangent& result = results.cotangents[i]; needs[i] >= 0 && result.values.defined()) {
      if (rule.care != nullptr) {
        results.live[i] = dense_mask(results.live[i], result, inputs[i]);
      }
      const Array values = dense_cotangent(result, inputs[i], {});
      result = {keeps_zeros(rule.op()) ? values : zero_missing(values, slices.indices, needs[i]),
                slices.indices, needs[i]};
    }
  }
  return results;
}

// Empty if the operation needs its cotangent dense.
LiveCotangents pull_back_slices(const ReverseRule& rule, const Primal& primal,
                                const Cotangent& slices, const Array& live) {
  const Op& op = rule.op();
  if (is_watch(*rule.entry.node)) {
    return {{slices}, {live}};
  }
  // Composed directly, so that an index that stands for no slice stays one.
  if (gathered_axis(op, primal.inputs) == slices.axis) {
    const Array composed = gather(primal.inputs[1], slices.indices, 0);
    const Array indices = where(slices.indices == no_slice, no_slice, composed);
    return {{{slices.values, indices, slices.axis}, {}}, {live, {}}};
  }
  if (const auto needs = op.slicewise(primal.inputs, slices.axis); !needs.empty()) {
    return apply_to_slices(rule, primal, slices, live, needs);
  }
  // Its rule is a gather, which reads stored slices. With one for each row, dense ones are faster.
  if (op.algebra().origin == Origin::scattered && primal.inputs[1].rank() == 1) {
    const Size& rows = primal.outputs[0].shape(slices.axis);
    const auto table = [&](const Array& values) {
      return slices.indices.shape(0) == rows
                 ? scatter_add(values, slices.indices, slices.axis, rows)
                 : store_slices({values, slices.indices, slices.axis}, rows);
    };
    LiveCotangents results = ReverseRule{rule.entry, rule.place, nullptr, rule.wanted}(
        primal, {table(slices.values)}, {});
    if (live.defined()) {
      results.live = {
          op.vjp(primal, {table(as_weights(live, slices.values))}, rule.wanted)[0].values != 0};
    }
    return results;
  }
  const Arrays sources = source_indices(op, primal.inputs, slices.axis, slices.indices);
  LiveCotangents results{Cotangents(sources.size()), Arrays(sources.size())};
  for (std::size_t i = 0; i < sources.size(); ++i) {
    if (!rule.wanted[i]) {
      continue;
    }
    const auto own = [&](const Array& x) { return zero_missing(x, sources[i], slices.axis); };
    results.cotangents[i] = {own(slices.values), sources[i], slices.axis};
    results.live[i] = live.defined() ? own(as_weights(live, slices.values)) != 0 : live;
  }
  return results;
}

// Such an operation takes slices as they are. `sums` has an entry for each output.
LiveCotangents pull_back_graphs(const ReverseRule& rule, const Primal& primal, CotangentSum* sums) {
  LiveCotangents given;
  bool reached = false;
  int slot = rule.entry.first_output_slot;
  for (const Array& output : primal.outputs) {
    const Cotangent& cotangent = given.cotangents.emplace_back((sums++)->take(output));
    given.live.push_back(rule.care != nullptr ? rule.care->take(slot++, cotangent, output)
                                              : Array());
    reached = reached || cotangent.values.defined();
  }
  if (!reached) {
    return {};
  }
  if (rule.care != nullptr) {
    return rule.care->vjp(rule.place, primal, given, rule.wanted);
  }
  return {static_cast<const GraphOp&>(rule.op()).pull_back(primal, given.cotangents, rule.wanted),
          {}};
}

}  // namespace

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

LiveCotangents ReverseRule::operator()(const Primal& primal, const Arrays& cotangents,
                                       const Arrays& live) const {
  LiveCotangents results =
      care != nullptr
          ? care->vjp(place, primal, {{cotangents.begin(), cotangents.end()}, live}, wanted)
          : LiveCotangents{op().vjp(primal, cotangents, wanted), {}};
  require_count(op(), results.cotangents.size(), wanted.size());
  for (std::size_t i = 0; i < wanted.size(); ++i) {
    if (Cotangent& result = results.cotangents[i]; !wanted[i]) {
      result = {};
    } else if (!result.indices.defined()) {
      result.values = checked_derivative(op(), std::move(result.values), primal.inputs[i]);
    }
  }
  return results;
}

LiveCotangents pull_back_entry(const ReverseRule& rule, const Arrays& inputs,
                               std::vector<CotangentSum>& sums, RuleLists& lists) {
  const TapeRecord::Entry& entry = rule.entry;
  const Op& op = rule.op();
  auto& [outputs, dense, masks, wanted] = lists;
  outputs.clear();
  for (int k = 0; k < std::ssize(entry.node->outputs); ++k) {
    outputs.emplace_back(entry.node, k);
  }
  const Primal primal{inputs, outputs};
  wanted.resize(entry.input_slots.size());
  for (std::size_t i = 0; i < wanted.size(); ++i) {
    wanted[i] = entry.input_slots[i] >= 0;
  }
  if (as_elementwise(op) == nullptr && dynamic_cast<const GraphOp*>(&op) != nullptr) {
    return pull_back_graphs(rule, primal, &sums[entry.first_output_slot]);
  }
  bool reached = false;
  masks.clear();
  for (int k = 0; k < std::ssize(outputs); ++k) {
    const int slot = entry.first_output_slot + k;
    Cotangent cotangent = sums[slot].take(outputs[k]);
    if (rule.care != nullptr) {
      masks.push_back(rule.care->take(slot, cotangent, outputs[k]));
    }
    if (cotangent.indices.defined()) {
      masks.resize(k + 1);
      if (outputs.size() == 1) {
        if (LiveCotangents results = pull_back_slices(rule, primal, cotangent, masks[0]);
            !results.cotangents.empty()) {
          return results;
        }
      }
      masks[k] = dense_mask(masks[k], cotangent, outputs[k]);
      cotangent = dynamic_cast<const TakesSlices*>(&op) != nullptr
                      ? materialize(cotangent, outputs[k])
                      : dense_cotangent(cotangent, outputs[k], op.name());
    }
    reached = dense.emplace_back(std::move(cotangent.values)).defined() || reached;
  }
  if (const auto piece = reached ? piece_read_by(op, inputs, dense[0]) : std::nullopt) {
    sums[entry.input_slots[0]].add(*piece, inputs[0], op.name());
    if (rule.care != nullptr) {
      rule.care->add(entry.input_slots[0], *piece, masks[0], inputs[0]);
    }
    reached = false;
  }
  LiveCotangents results = reached ? rule(primal, dense, masks) : LiveCotangents();
  dense.clear();
  return results;
}

}  // namespace pullback::detail

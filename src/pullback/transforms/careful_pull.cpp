// The careful pass in reverse mode, which keeps masks from the results back to the hazards.
#include <algorithm>
#include <utility>

#include "pullback/graph/graph_op.h"
#include "pullback/ops/elementwise/arithmetic.h"
#include "pullback/ops/indexing/take.h"
#include "pullback/ops/reduce/reduce_op.h"
#include "pullback/ops/shape/create.h"
#include "pullback/transforms/careful_pass.h"
#include "pullback/transforms/reach.h"
#include "pullback/transforms/stated_slopes.h"

namespace pullback::detail {

bool CarefulPull::concerns(std::size_t entry) const {
  const TapeRecord::Entry& own = record_.entries[entry];
  const auto first = hazards_.before.begin() + own.first_output_slot;
  return needs_mask(own.first_output_slot) ||
         std::count(first, first + std::ssize(own.node->outputs), Concern::present) > 0;
}

void CarefulPull::seed(const Cotangents& cotangents) {
  Arrays live(cotangents.size());
  for (std::size_t i = 0; i < live.size(); ++i) {
    if (cotangents[i].values.defined() && needs_mask(record_.output_slots[i])) {
      live[i] = live_seeds(cotangents[i].values);
    }
  }
  add(record_.output_slots, {cotangents, live});
}

void CarefulPull::add(std::span<const int> slots, const LiveCotangents& terms) {
  for (std::size_t i = 0; i < terms.cotangents.size(); ++i) {
    const auto& [values, indices, axis] = terms.cotangents[i];
    if (!values.defined() || !needs_mask(slots[i])) {
      continue;
    }
    MaskSum& total = sums_[slots[i]];
    const Array& live = terms.live[i];
    if (indices.defined()) {
      total.slices.add({as_weights(live, values), indices, axis}, "a derivative");
    } else {
      total.dense = total.dense.defined() ? either(total.dense, live) : live;
    }
  }
}

void CarefulPull::add(int slot, Piece piece, const Array& live, const Array& primal) {
  if (needs_mask(slot)) {
    piece.values = as_weights(live, piece.values);
    sums_[slot].slices.add(piece, primal, "a derivative");
  }
}

Array CarefulPull::take(int slot, const Cotangent& total, const Array& primal) {
  if (!needs_mask(slot) || !total.values.defined()) {
    return {};
  }
  auto [dense, slices] = std::exchange(sums_[slot], {});
  if (dense.defined() && is_everywhere(dense, true)) {
    return dense;
  }
  auto [weights, indices, axis] = slices.take(primal);
  if (!weights.defined()) {
    return dense;
  }
  if (indices.defined() && !total.indices.defined()) {
    weights = scatter_add(weights, indices, axis, primal.shape(axis));
  }
  return compact(dense.defined() ? either(dense, weights != 0) : weights != 0);
}

Cotangent CarefulPull::result(int slot, Cotangent total, const Array& primal) {
  if (surroundings_.marked && total.values.defined() && needs_mask(slot)) {
    total.values = mark_live(total.values, take(slot, total, primal));
  }
  return total;
}

LiveCotangents CarefulPull::vjp(std::size_t entry, const Primal& primal,
                                const LiveCotangents& given, const Flags& wanted) const {
  const TapeRecord::Entry& own = record_.entries[entry];
  const Op& op = *own.node->op;
  if (as_elementwise(op) != nullptr) {
    return through_elements(entry, primal, given, wanted);
  }
  if (dynamic_cast<const GraphOp*>(&op) != nullptr) {
    return through_graphs(entry, primal, given, wanted);
  }
  Arrays dense;
  for (const Cotangent& cotangent : given.cotangents) {
    dense.push_back(cotangent.values);
  }
  LiveCotangents results{op.vjp(primal, dense, wanted), Arrays(wanted.size())};
  if (results.cotangents.size() != wanted.size()) {
    return results;  // For the tape to complain of.
  }
  if (hazards_.kinds[entry] == Hazard::stated) {
    Arrays plain;
    for (const Cotangent& result : results.cotangents) {
      plain.push_back(result.indices.defined() ? Array() : result.values);
    }
    plain = StatedSlopes::of(op)->exposed(primal, /*forward=*/false, dense, given.live, plain);
    for (std::size_t i = 0; i < plain.size(); ++i) {
      results.cotangents[i] = plain[i].defined() ? plain[i] : results.cotangents[i];
    }
  }
  if (Array& last = results.cotangents.back().values; last.defined()) {
    last = unabsorbed(entry, primal, dense[0], last);
    if (hazards_.kinds[entry] == Hazard::kink) {
      const auto spread = [&](const Array& x) {
        return static_cast<const Reduction<TrailingOp>&>(op).run().spread(x, primal.inputs[0]);
      };
      const Array& live = given.live[0];
      last = last + kink_term(op, primal, spread(dense[0]), live.rank() == 0 ? live : spread(live));
    }
  }
  Flags masked;
  for (const int slot : own.input_slots) {
    masked.push_back(needs_mask(slot));
  }
  if (std::ranges::count(masked, true) > 0) {
    results.live = reach_backward(op, primal, given.live, results.cotangents, masked);
  }
  return results;
}

LiveCotangents CarefulPull::through_elements(std::size_t entry, const Primal& primal,
                                             const LiveCotangents& given,
                                             const Flags& wanted) const {
  const Array live = given.live[0].defined() ? given.live[0] : Array(true);
  LiveCotangents results{Cotangents(wanted.size()), Arrays(wanted.size())};
  for (std::size_t i = 0; i < wanted.size(); ++i) {
    const Marked term =
        wanted[i] ? cross({entry, i, false, given.cotangents[0].values, live}, primal) : Marked{};
    if (!term.derivative.defined()) {
      continue;
    }
    const Array& input = primal.inputs[i];
    const bool is_shared = input.rank() < term.derivative.rank();
    results.cotangents[i] =
        astype(is_shared ? sum(term.derivative) : term.derivative, input.dtype());
    if (needs_mask(record_.entries[entry].input_slots[i])) {
      results.live[i] = is_shared ? any(term.live) : term.live;
    }
  }
  return results;
}

LiveCotangents CarefulPull::through_graphs(std::size_t entry, const Primal& primal,
                                           const LiveCotangents& given, const Flags& wanted) const {
  const TapeRecord::Entry& own = record_.entries[entry];
  const Surroundings inner = surroundings_of(entry, /*forward=*/false);
  Cotangents seeds = given.cotangents;
  for (std::size_t k = 0; inner.marked && k < seeds.size(); ++k) {
    if (Array& values = seeds[k].values; values.defined()) {
      values = mark_live(values, given.live[k]);
    }
  }
  const SurroundingsScope scope(inner);
  LiveCotangents results{
      static_cast<const GraphOp&>(*own.node->op).pull_back(primal, seeds, wanted),
      Arrays(wanted.size())};
  for (std::size_t i = 0; i < results.cotangents.size(); ++i) {
    const Array& values = results.cotangents[i].values;
    if (values.defined() && needs_mask(own.input_slots[i])) {
      results.live[i] = inner.marked ? is_marked_live(values) : values != 0;
    }
  }
  return results;
}

// The partials of a product or a norm vanish where its elements do, and that is no structure.
Array CarefulPull::unabsorbed(std::size_t entry, const Primal& primal, const Array& cotangent,
                              const Array& result) const {
  const TapeRecord::Entry& own = record_.entries[entry];
  const Op& op = *own.node->op;
  const Array& x = primal.inputs.back();
  const Array& y = primal.outputs[0];
  if (hazards_.before[own.first_output_slot] != Concern::present || hazards_.reads_slices[entry]) {
    return result;
  }
  const auto steep = [&] { return (y == 0) & ~isfinite(cotangent); };
  Array doubtful;
  const Algebra algebra = op.algebra();
  if (algebra.slopes == SlopeForm::running_products) {
    const Arrays ones{ones_like(x)};
    doubtful = (op.vjp({ones, ones}, {as_weights(steep(), x)}, {true})[0].values != 0) & (x == 0);
  } else if (algebra.curve == Curve::norm) {
    doubtful = static_cast<const Reduction<TrailingOp>&>(op).run().spread(steep(), x);
  } else if (algebra.slopes == SlopeForm::cofactors) {
    doubtful = across(steep(), y, x, y.rank()) & (x == 0);
  } else {
    return result;
  }
  return spoiled(result, doubtful, isfinite(sum(cotangent)));
}

}  // namespace pullback::detail

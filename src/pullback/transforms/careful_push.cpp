// The careful pass in forward mode, which keeps a mask for every tangent.
#include <algorithm>

#include "pullback/graph/graph_op.h"
#include "pullback/ops/elementwise/arithmetic.h"
#include "pullback/ops/elementwise/math.h"
#include "pullback/ops/products/matmul.h"
#include "pullback/ops/reduce/reduce_op.h"
#include "pullback/ops/shape/shape.h"
#include "pullback/transforms/careful_pass.h"
#include "pullback/transforms/reach.h"
#include "pullback/transforms/stated_slopes.h"

namespace pullback::detail {

void CarefulPush::seed(int slot, const Array& tangent) {
  live_[slot] = tangent.defined() ? live_seeds(tangent) : Array();
}

Array CarefulPush::result(int slot, const Array& tangent) const {
  return surroundings_.marked && tangent.defined() ? mark_live(tangent, live_[slot]) : tangent;
}

Arrays CarefulPush::jvp(std::size_t entry, const Primal& primal, const Arrays& tangents) {
  const TapeRecord::Entry& own = record_.entries[entry];
  const Op& op = *own.node->op;
  Arrays live(tangents.size());
  for (std::size_t i = 0; i < live.size(); ++i) {
    live[i] = tangents[i].defined() ? live_[own.input_slots[i]] : Array();
  }
  const auto masks = live_.begin() + own.first_output_slot;
  if (as_elementwise(op) != nullptr) {
    const Marked total = through_elements(entry, primal, tangents, live);
    *masks = total.live;
    return {total.derivative};
  }
  if (dynamic_cast<const GraphOp*>(&op) != nullptr) {
    const Surroundings inner = surroundings_of(entry, /*forward=*/true);
    Arrays seeds = tangents;
    for (std::size_t i = 0; inner.marked && i < seeds.size(); ++i) {
      seeds[i] = seeds[i].defined() ? mark_live(seeds[i], live[i]) : Array();
    }
    const SurroundingsScope scope(inner);
    Arrays results = op.jvp(primal, seeds);
    std::ranges::transform(results, masks, [&](const Array& x) {
      return !x.defined() ? x : inner.marked ? is_marked_live(x) : x != 0;
    });
    return results;
  }
  Arrays results = op.jvp(primal, tangents);
  if (results.size() != primal.outputs.size()) {
    return results;  // For the tape to complain of.
  }
  if (hazards_.kinds[entry] == Hazard::stated) {
    results = StatedSlopes::of(op)->exposed(primal, /*forward=*/true, tangents, live, results);
  }
  if (hazards_.kinds[entry] == Hazard::kink) {
    const AxisRun& run = static_cast<const Reduction<TrailingOp>&>(op).run();
    results[0] =
        results[0] + sum(kink_term(op, primal, tangents[0], live[0]), run.axes(tangents[0].rank()));
  }
  for (Array& result : results) {
    if (result.defined() && !hazards_.reads_slices[entry]) {
      result = unabsorbed(entry, primal, tangents, result);
    }
  }
  std::ranges::copy(reach_forward(op, primal, live, tangents, results), masks);
  return results;
}

Marked CarefulPush::through_elements(std::size_t entry, const Primal& primal,
                                     const Arrays& tangents, const Arrays& live) const {
  const Array& output = primal.outputs[0];
  Marked total{{}, false};
  for (std::size_t i = 0; i < tangents.size(); ++i) {
    if (!tangents[i].defined()) {
      continue;
    }
    const Marked term =
        cross({entry, i, true, astype(tangents[i], output.dtype()), live[i]}, primal);
    if (term.derivative.defined()) {
      total = {add_tangents(total.derivative, term.derivative), either(total.live, term.live)};
    }
  }
  return total.derivative.defined()
             ? Marked{broadcast_to(total.derivative, output.shape()), total.live}
             : Marked{};
}

// The rules of products and the like let a zero partial win. That is wrong if it is zero because an
// operand has just left 0 or an infinity at an infinite rate, so a finite result is then NaN.
Array CarefulPush::unabsorbed(std::size_t entry, const Primal& primal, const Arrays& tangents,
                              const Array& result) const {
  const TapeRecord::Entry& own = record_.entries[entry];
  const Op& op = *own.node->op;
  const auto leaps = [&](std::size_t i) {
    return tangents[i].defined() && hazards_.after[own.input_slots[i]] == Concern::present;
  };
  const auto lost = [&](std::size_t i) {
    const Array& x = primal.inputs[i];
    return ((x == 0) & ~isfinite(tangents[i])) | (isinf(x) & isnan(tangents[i]));
  };
  Array doubtful = false;
  const Algebra algebra = op.algebra();
  if (algebra.contracts()) {
    if (leaps(0) && leaps(1)) {
      const auto count = [&](const Array& a, const Array& b) {
        return chain_matmul(astype(a, result.dtype()), astype(b, result.dtype()));
      };
      doubtful = count(lost(0), primal.inputs[1] == 0) + count(primal.inputs[0] == 0, lost(1)) != 0;
    }
  } else if (algebra.slopes == SlopeForm::running_products ||
             algebra.slopes == SlopeForm::elements) {
    Arrays sources(tangents.size());
    for (std::size_t i = 0; i < tangents.size(); ++i) {
      sources[i] = leaps(i) ? lost(i) : tangents[i].defined() ? Array(false) : Array();
    }
    doubtful = reach_forward(op, primal, sources, tangents, {result})[0];
  } else if (const auto* reduction = dynamic_cast<const Reduction<TrailingOp>*>(&op)) {
    if (leaps(0) && !is_extremum(op)) {
      doubtful = any(lost(0), reduction->run().axes(tangents[0].rank()));
    }
  } else if (algebra.linearity != Linearity::additive && !is_watch(*own.node) &&
             algebra.slopes != SlopeForm::shares) {
    for (std::size_t i = 0; i < tangents.size(); ++i) {
      if (const Array& x = primal.inputs[i]; leaps(i)) {
        doubtful = either(doubtful, across(lost(i), x, result, member_axes(op, primal, x)));
      }
    }
  }
  if (is_everywhere(doubtful, false)) {
    return result;
  }
  Array all_clear = true;
  for (std::size_t i = 0; i < tangents.size(); ++i) {
    all_clear = leaps(i) ? both(all_clear, isfinite(sum(tangents[i]))) : all_clear;
  }
  return spoiled(result, doubtful, all_clear);
}

}  // namespace pullback::detail

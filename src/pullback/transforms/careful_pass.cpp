#include "pullback/transforms/careful_pass.h"

#include <algorithm>

#include "pullback/graph/graph_op.h"
#include "pullback/ops/elementwise/arithmetic.h"
#include "pullback/ops/elementwise/math.h"
#include "pullback/ops/elementwise/numbers.h"
#include "pullback/ops/elementwise/precaution.h"
#include "pullback/ops/reduce/reduce.h"
#include "pullback/ops/shape/create.h"
#include "pullback/transforms/reach.h"

namespace pullback::detail {
namespace {

// A graph that `vmap` alone has staged runs operation by operation.
bool will_be_compiled() {
  for (const Trace* trace = innermost_trace(); trace != nullptr; trace = trace->parent.get()) {
    if (trace->kind == Trace::Kind::staging && trace->caller != "vmap") {
      return true;
    }
  }
  return false;
}

// Where an entry that is a kink or a steep operation is at its singular points.
Array touched(const TapeRecord::Entry& entry, Hazard kind) {
  const Node& node = *entry.node;
  if (kind == Hazard::kink) {
    return kink_of(*node.op, {node.inputs, outputs_of(entry.node)}, 0).at;
  }
  const Singularities points = as_elementwise(*node.op)->singularities();
  const Array& x = node.inputs[points.steep_operand];
  // A jumping slope reads where(at, gap, 0), and matters only `at` its kink.
  const OpPtr& maker = x.node()->op;
  return points.needs_motion && maker != nullptr && maker->algebra().origin == Origin::chosen
             ? x.node()->inputs[0]
             : at_points(x, points);
}

}  // namespace

// Whether `Hazards` would have found none, had it known the values. False if it cannot be told.
Array CarefulPass::find_all_clear() const {
  const auto is_opaque = [](Hazard kind) {
    return kind == Hazard::stated || kind == Hazard::holder;
  };
  if (surroundings_.marked || surroundings_.upstream || surroundings_.downstream ||
      !will_be_compiled() || std::ranges::any_of(hazards_.kinds, is_opaque)) {
    return false;
  }
  Array is_touched = false;
  for (std::size_t e = 0; e < hazards_.kinds.size(); ++e) {
    if (hazards_.kinds[e] != Hazard::none) {
      const Array at = touched(record_.entries[e], hazards_.kinds[e]);
      is_touched = either(is_touched, at.rank() == 0 ? at : any(at));
    }
  }
  return ~is_touched;
}

Array CarefulPass::as_precaution(const Array& exposure) const {
  if (!all_clear_.defined()) {
    all_clear_ = find_all_clear();
  }
  return is_everywhere(all_clear_, false) ? exposure : precaution(exposure, all_clear_);
}

// Where a partial is zero, and the derivative that meets it may have passed an infinite slope.
// It is among the elements that are `passing`, or reads fewer arrays by leaving that out.
Array CarefulPass::vanishing(const Edge& edge, const Primal& primal, const Factors& partial,
                             const Array& passing) const {
  const TapeRecord::Entry& entry = record_.entries[edge.entry];
  const Array& x = primal.inputs[edge.operand];
  const Algebra algebra = entry.node->op->algebra();
  const bool is_scaling = algebra.multiplies() && entry.input_slots[1 - edge.operand] < 0;
  const bool is_sheltered = !edge.forward && algebra.curve == Curve::square &&
                            hazards_.under_root[entry.first_output_slot];
  // These partials vanish only at an infinity, and the pole that made it sees the zero arrive.
  const bool is_reciprocal =
      algebra.flat_only_at_infinity || (algebra.divides() && edge.operand == 0);
  const bool selects =
      partial.first.dtype() == DType::boolean || algebra.pieces == Pieces::larger_operand;
  if (selects || is_scaling || is_sheltered || (is_reciprocal && !edge.forward)) {
    return false;
  }
  if (algebra.divides() && !edge.forward) {
    return both(edge.live, partial.second == 0);
  }
  if (algebra.multiplies() && !edge.forward) {
    return both(edge.live, (x == 0) & (partial.first == 0));
  }
  Array zero = both(passing, partial.first == 0);
  if (is_everywhere(zero, false) || !edge.forward) {
    return zero;
  }
  // An infinite value with an infinite tangent has overflowed, since a pole gives NaN.
  return zero & ~(isinf(x) & isinf(edge.derivative));
}

Marked CarefulPass::cross(const Edge& edge, const Primal& primal) const {
  const TapeRecord::Entry& entry = record_.entries[edge.entry];
  const ElementwiseOp& op = *as_elementwise(*entry.node->op);
  Factors partial = op.factors(primal, edge.operand);
  if (!partial.first.defined()) {
    return {};
  }
  if (hazards_.reads_slices[edge.entry]) {
    return {times_partial(edge.derivative, partial), edge.live};
  }
  const Array& x = primal.inputs[edge.operand];
  const int slot = entry.input_slots[edge.operand];
  const auto passing = [&](bool other_moves) {
    if (partial.first.dtype() == DType::boolean) {
      return both(edge.live, partial.first);
    }
    // An infinity that no hazard has made is a constant, such as the score of a masked class.
    const Array pinned = op.algebra().curve == Curve::exponential && hazards_.offset[slot] &&
                                 hazards_.after[slot] == Concern::none
                             ? isinf(x)
                             : op.pinned(primal.inputs, edge.operand, other_moves);
    return pinned.defined() ? both(edge.live, compact(~pinned)) : edge.live;
  };
  // A zero factor that leaves zero at a finite rate, as in x sqrt(x), still silences an infinite
  // slope of the other. But the product is then no constant to the hazards after it.
  const int other =
      entry.input_slots.size() > 1 ? entry.input_slots[edge.operand == 0 ? 1 : 0] : -1;
  const bool other_leaps = other >= 0 && hazards_.after[other] != Concern::none;
  const Array for_earlier = passing(other_leaps);
  const Array for_later = other >= 0 && !other_leaps ? passing(true) : for_earlier;

  const Concern suspicion =
      edge.forward ? hazards_.after[slot] : hazards_.before[entry.first_output_slot];
  Array exposed[] = {false, false};  // Latent, and present.
  const auto expose = [&](Concern concern, const Array& mask) {
    Array& own = exposed[concern == Concern::present ? 1 : 0];
    own = either(own, mask);
  };
  if (suspicion == Concern::present || (suspicion == Concern::latent && edge.forward)) {
    expose(suspicion, vanishing(edge, primal, partial, edge.forward ? for_earlier : for_later));
  }
  const Hazard kind = hazards_.kinds[edge.entry];
  const Singularities points = op.singularities();
  const Array& live = edge.forward ? for_later : for_earlier;
  Array steep;
  if (kind == Hazard::kink) {
    const Kink kink = kink_of(op, primal, edge.operand);
    partial.first = jumping_slope(partial.first, kink.at, kink.gap);
    expose(Concern::latent, both(live, kink.at));
  } else if (kind != Hazard::none && std::cmp_equal(edge.operand, points.steep_operand) &&
             !(edge.forward && points.needs_motion)) {
    steep = both(live, at_points(x, points));
    expose(kind == Hazard::distance && edge.forward ? Concern::latent : Concern::present, steep);
  }
  // One product has one exposure. A distance must keep its zero tangent, and so gives up the other.
  const bool latent =
      is_everywhere(exposed[1], false) || (kind == Hazard::distance && edge.forward);
  const Array all = either(exposed[0], exposed[1]);
  Array product = times_partial(edge.derivative, partial,
                                {is_everywhere(all, false) ? Array() : as_precaution(all), latent});
  if (edge.forward && steep.defined() && hazards_.feeds_curve[entry.first_output_slot]) {
    const Array at_pole = at_points(x, points) & isinf(primal.outputs[0]);
    // NaN at a live pole. It is an exposure so that an `UnmaskedPlan` can do without it.
    const Array leap = astype(where(at_pole, elementwise::infinity, 0.0), product.dtype());
    product = product + times_partial(zeros({}, product.dtype()), leap, {as_precaution(steep)});
  }
  return {product, live};
}

Array CarefulPass::kink_term(const Op& op, const Primal& primal, const Array& derivative,
                             const Array& live) {
  const Kink kink = kink_of(op, primal, 0);
  return times_partial(derivative, jumping_slope(0.0, kink.at, kink.gap),
                       {.where = both(live, kink.at), .latent = true});
}

Array CarefulPass::live_seeds(const Array& seeds) const {
  return compact(surroundings_.marked ? is_marked_live(seeds) : seeds != 0);
}

Surroundings CarefulPass::surroundings_of(std::size_t entry, bool forward) const {
  const TapeRecord::Entry& own = record_.entries[entry];
  Surroundings inner{.heeds_kinks = surroundings_.heeds_kinks};
  inner.is_clear = hazards_.kinds[entry] != Hazard::holder;
  inner.upstream = std::ranges::any_of(own.input_slots, [&](int slot) {
    return slot >= 0 && hazards_.after[slot] == Concern::present;
  });
  inner.downstream =
      std::count(hazards_.before.begin() + own.first_output_slot,
                 hazards_.before.begin() + own.first_output_slot + std::ssize(own.node->outputs),
                 Concern::present) > 0;
  inner.marked =
      inner.upstream || hazards_.kinds[entry] == Hazard::holder || (forward && inner.downstream);
  const auto curves = hazards_.feeds_curve.begin() + own.first_output_slot;
  inner.feeds_curve = std::count(curves, curves + std::ssize(own.node->outputs), true) > 0;
  inner.repeats = inner.marked && static_cast<const GraphOp&>(*own.node->op).repeats();
  return inner;
}

}  // namespace pullback::detail

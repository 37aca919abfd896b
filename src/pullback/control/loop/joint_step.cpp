#include "pullback/control/loop/joint_step.h"

#include <algorithm>
#include <utility>

#include "pullback/analysis/dependence.h"
#include "pullback/control/stored.h"
#include "pullback/graph/lists.h"
#include "pullback/graph/visible.h"
#include "pullback/ops/elementwise/elementwise_op.h"
#include "pullback/ops/families.h"

namespace pullback::detail {
namespace {

// Whether the output has more than half as many elements as the first input, whatever the open
// sizes.
bool takes_most(const Graph& graph, const Instruction& step) {
  const std::vector<Extent>& whole = graph.types[step.inputs[0]].shape;
  const std::vector<Extent>& piece = graph.types[step.outputs[0]].shape;
  double share = whole.size() == piece.size() ? 1 : 0;
  for (std::size_t axis = 0; axis < piece.size() && share > 0; ++axis) {
    if (piece[axis] != whole[axis]) {
      const bool is_known = piece[axis].is_fixed() && whole[axis].is_fixed();
      share *= is_known ? static_cast<double>(piece[axis].fixed) /
                              static_cast<double>(std::max<std::int64_t>(whole[axis].fixed, 1))
                        : 0;
    }
  }
  return share > 0.5;
}

// Whether computing an output again is cheaper than keeping it. A small part of an array is kept,
// and not the whole. A size that a batch shares would not stay shared in a stack.
bool is_cheap(const Graph& graph, const Instruction& step) {
  const Op& op = *step.op;
  const Algebra algebra = op.algebra();
  if (algebra.origin == Origin::scattered || algebra.joins_members) {
    return true;
  }
  if (algebra.takes_part()) {
    return algebra.origin == Origin::sliced && takes_most(graph, step);
  }
  return dynamic_cast<const ElementwiseOp*>(&op) != nullptr ||
         dynamic_cast<const MovingOp*>(&op) != nullptr;
}

}  // namespace

Arrays Residuals::inputs(const Array& number, const Arrays& carry, const Arrays& rows) const {
  return joined(Arrays{number}, carry, rows, staged.captures);
}

JointStep::JointStep(const Loop& loop, StagedStep staged)
    : loop_(loop),
      staged_(std::move(staged)),
      graph_(staged_.graph),
      carries_(loop.layout.carries),
      carry_(part(graph_.inputs, 1, carries_)),
      carry_bars_(part(graph_.inputs, 1 + carries_, staged_.layout.carries - carries_)),
      rows_(part(graph_.inputs, 1 + staged_.layout.carries, staged_.layout.xs)),
      captures_(part(graph_.inputs, 1 + staged_.layout.carries + staged_.layout.xs)) {
  // What prints here is a backward rule.
  const Flags late =
      downstream(graph_, joined(carry_bars_, part(rows_, loop.layout.xs), visible_values(graph_)));
  for (const ValueId id : effects_of(graph_)) {
    (late[id] ? late_effects_ : early_effects_).push_back(id);
  }
  const Flags keepable = keepable_values(late);
  const Flags needed =
      upstream(graph_, joined(part(graph_.outputs, carries_), late_effects_), keepable);
  const Flags spare = parts_at_hand(needed);
  for (ValueId id = 0; id < std::ssize(needed); ++id) {
    if (needed[id] && keepable[id] && !spare[id]) {
      cut_.push_back(id);
    }
  }
}

Residuals JointStep::residuals() const {
  return {{half_of(carry_, part(rows_, 0, loop_.layout.xs), joined(cut_, early_effects_)),
           staged_.captures},
          cut_.size()};
}

Arrays JointStep::run_forward(const Trip& trip) const {
  const ValueIds results = joined(cut_, early_effects_);
  if (results.empty()) {
    return {};
  }
  Flags carried(carries_);
  const auto outputs = [&] { return joined(chosen(graph_.outputs, carried), results); };
  while (include(carried, among(upstream(graph_, outputs()), carry_))) {
  }
  const Graph half = half_of(chosen(carry_, carried), part(rows_, 0, loop_.layout.xs), outputs());
  return scan(half, {.ys = cut_.size()}, trip, chosen(loop_.init(), carried), loop_.xs()).ys;
}

LoopValues JointStep::run_backward(Trip trip, const Arrays& carry_bars, const Arrays& y_bars,
                                   const Arrays& stacks) const {
  trip.reverse = !trip.reverse;
  const Graph half = half_of(carry_bars_, joined(rows_, cut_),
                             joined(part(graph_.outputs, carries_), late_effects_));
  return scan(half, staged_.layout, trip, carry_bars, joined(loop_.xs(), y_bars, stacks));
}

Flags JointStep::keepable_values(const Flags& late) const {
  const Flags stepped = downstream(graph_, carry_);
  const Flags outside = value_set(graph_, captures_);
  const auto stacks = [&](const Extent& size) { return size.is_fixed() || outside[size.value]; };
  Flags keepable = value_set(graph_, carry_);
  for (const Instruction& instruction : graph_.instructions) {
    const bool worth_it = !is_cheap(graph_, instruction) && !reads_storage(*instruction.op);
    for (const ValueId id : instruction.outputs) {
      const std::vector<Extent>& shape = graph_.types[id].shape;
      keepable[id] =
          worth_it && stepped[id] && !late[id] && std::all_of(shape.begin(), shape.end(), stacks);
    }
    if (reads_storage(*instruction.op)) {
      keepable[instruction.inputs[0]] = false;
    }
  }
  return keepable;
}

Flags JointStep::parts_at_hand(const Flags& needs) const {
  const Flags stepped = downstream(graph_, carry_);
  Flags at_hand = needs;
  Flags parts(needs.size());
  const auto is_at_hand = [&](ValueId id) { return at_hand[id] || !stepped[id]; };
  for (const Instruction& step : graph_.instructions) {
    const bool is_part = step.op->algebra().takes_part() && stepped[step.inputs[0]];
    if ((is_part || is_cheap(graph_, step)) && std::ranges::all_of(step.inputs, is_at_hand)) {
      at_hand[step.outputs[0]] = true;
      parts[step.outputs[0]] = is_part;
    }
  }
  return parts;
}

Graph JointStep::half_of(const ValueIds& carry, const ValueIds& rows,
                         const ValueIds& outputs) const {
  return extract(graph_, joined(part(graph_.inputs, 0, 1), carry, rows, captures_), outputs);
}

LoopValues JointStep::scan(const Graph& half, LoopLayout layout, const Trip& trip,
                           const Arrays& init, const Arrays& xs) const {
  layout.carries = init.size();
  const auto step = [&](const Array& number, const Arrays& carry, const Arrays& rows) {
    LoopValues values =
        layout.split(replay(half, joined(Arrays{number}, carry, rows, staged_.captures)));
    values.control = {};
    return values;
  };
  return apply_scan(trip, init, xs, stage_step(loop_.name, init, xs, step));
}

}  // namespace pullback::detail

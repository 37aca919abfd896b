// Reverse mode through a loop, whose number of steps is known by now.
//
// A step and its reverse pass are staged as one graph, and then cut in two. A first scan runs the
// steps again and stacks the values on the cut, and a second runs back over those. Both are
// ordinary scans, so every order works, and memory follows the steps taken.
#include <algorithm>
#include <utility>

#include "pullback/analysis/dependence.h"
#include "pullback/control/body.h"
#include "pullback/control/loop/loop.h"
#include "pullback/control/loop/loop_cotangents.h"
#include "pullback/control/stored.h"
#include "pullback/graph/lists.h"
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

// A step and its reverse pass. The carry is the loop's and then cotangents, and so are the rows.
class JointStep {
 public:
  JointStep(const Loop& loop, StagedStep staged)
      : loop_(loop),
        staged_(std::move(staged)),
        graph_(staged_.graph),
        carries_(loop.layout.carries),
        carry_(part(graph_.inputs, 1, carries_)),
        carry_bars_(part(graph_.inputs, 1 + carries_, staged_.layout.carries - carries_)),
        rows_(part(graph_.inputs, 1 + staged_.layout.carries, staged_.layout.xs)),
        captures_(part(graph_.inputs, 1 + staged_.layout.carries + staged_.layout.xs)) {
    const Flags late = downstream(graph_, joined(carry_bars_, part(rows_, loop.layout.xs)));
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

  // The values on the cut, for every step.
  [[nodiscard]] Arrays run_forward(const Trip& trip) const {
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

  [[nodiscard]] LoopValues run_backward(Trip trip, const Arrays& carry_bars, const Arrays& y_bars,
                                        const Arrays& kept) const {
    trip.reverse = !trip.reverse;
    const Graph half = half_of(carry_bars_, joined(rows_, cut_),
                               joined(part(graph_.outputs, carries_), late_effects_));
    return scan(half, staged_.layout, trip, carry_bars, joined(loop_.xs(), y_bars, kept));
  }

 private:
  // The values that may lie on the cut. What does not depend on the carry is computed again from
  // the rows, and so is whatever cannot be stacked.
  [[nodiscard]] Flags keepable_values(const Flags& late) const {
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

  // The parts of arrays that the reverse pass has whole anyway, or cheaply from what it `needs`.
  [[nodiscard]] Flags parts_at_hand(const Flags& needs) const {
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

  [[nodiscard]] Graph half_of(const ValueIds& carry, const ValueIds& rows,
                              const ValueIds& outputs) const {
    return extract(graph_, joined(part(graph_.inputs, 0, 1), carry, rows, captures_), outputs);
  }

  [[nodiscard]] LoopValues scan(const Graph& half, LoopLayout layout, const Trip& trip,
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

  const Loop& loop_;
  StagedStep staged_;
  const Graph& graph_;
  std::size_t carries_;
  ValueIds carry_;
  ValueIds carry_bars_;
  ValueIds rows_;
  ValueIds captures_;
  ValueIds early_effects_;
  ValueIds late_effects_;
  ValueIds cut_;
};

// Which arrays of the carry have a cotangent at some step, given which results have one.
Flags carried_back(const Loop& loop, const Flags& active, const Flags& given) {
  const std::size_t carries = loop.layout.carries;
  const ValueIds carry = part(loop.graph.inputs, 1, carries);
  Flags reached = part(given, 0, carries);
  const auto results = [&] {
    return chosen(loop.graph.outputs, joined(reached, part(given, carries)));
  };
  while (
      include(reached, among(upstream(loop.graph, results(), {}, Through::derivatives), carry))) {
  }
  for (std::size_t i = 0; i < carries; ++i) {
    reached[i] = reached[i] && active[1 + i];
  }
  return reached;
}

}  // namespace

Cotangents pull_through_loop(const Loop& loop, const Trip& trip, const Arrays& cotangents,
                             const Flags& wanted) {
  const std::size_t carries = loop.layout.carries;
  const std::size_t xs = loop.layout.xs;
  const Flags active = loop.active_inputs(wanted);
  const Flags carried = carried_back(loop, active, which_defined(cotangents));
  const LoopValues bars = loop.layout.split(cotangents);
  const Flags has_y_bar = which_defined(bars.ys);
  const Flags has_sum_bar = which_defined(bars.sums);
  const std::size_t moving = count_set(carried);
  // Those of the sums ride in the carry unchanged, so that what depends on them is after the cut.
  const Arrays carry_bars =
      joined(filled_tangents(bars.carry, loop.operands, carried), chosen(bars.sums, has_sum_bar));
  const Arrays y_bars = chosen(bars.ys, has_y_bar);

  LoopCotangents outlets(loop);
  const auto both_passes = [&](const Array& number, const Arrays& carry, const Arrays& rows) {
    const Arrays inputs = loop.step_inputs(number, part(carry, 0, carries), part(rows, 0, xs));
    const Arrays sum_bars = part(carry, carries + moving);
    const Arrays given = joined(spread(part(carry, carries), carried),
                                spread(part(rows, xs), has_y_bar), spread(sum_bars, has_sum_bar));
    const auto [outputs, pulled] =
        pull_through(loop.graph, inputs, Cotangents(given.begin(), given.end()), active);
    const Arrays earlier_bars =
        pack(chosen(part(pulled, 1), carried), Packings(moving, {Packing::Form::dense}),
             chosen(carry, carried), loop.name);
    LoopValues values{joined(part(outputs, 0, carries), earlier_bars, sum_bars)};
    outlets.send(part(pulled, 1 + carries), part(inputs, 1 + carries), values);
    return values;
  };
  const JointStep joint(loop, stage_step(loop.name, joined(loop.init(), carry_bars),
                                         joined(loop.xs(), y_bars), both_passes));
  const LoopValues results = joint.run_backward(trip, carry_bars, y_bars, joint.run_forward(trip));
  return joined(spread(Cotangents(results.carry.begin(), results.carry.end()), carried),
                outlets.receive(results));
}

}  // namespace pullback::detail

// Batched loops. If the members take different numbers of steps, the loop is first rewritten so
// that all take as many as the slowest: one that has finished repeats its last step, and the result
// is thrown away. So it meets no error or NaN that it has not met already.
#include <utility>

#include "pullback/control/branch/cond_op.h"
#include "pullback/control/branch/idle_members.h"
#include "pullback/control/loop/loop.h"
#include "pullback/control/loop/member_by_member.h"
#include "pullback/graph/graph_op.h"
#include "pullback/graph/lists.h"
#include "pullback/graph/visible.h"
#include "pullback/ops/elementwise/arithmetic.h"
#include "pullback/ops/families.h"
#include "pullback/ops/indexing/take.h"
#include "pullback/ops/shape/shape.h"

namespace pullback::detail {
namespace {

// The step for a whole batch. An array of the carry is batched from the start if it is at any step.
struct BatchedStep {
  BatchedStep(const Loop& loop, const Flags& batched, const Size& members)
      : init(loop.init()), xs(loop.xs()) {
    const std::size_t carries = loop.layout.carries;
    for (std::size_t i = 0; i < xs.size(); ++i) {
      xs[i] = batched[carries + i] ? moveaxis(xs[i], 0, 1) : xs[i];
    }
    Flags carried = part(batched, 0, carries);
    const auto step = [&](const Array& number, const Arrays& carry, const Arrays& rows) {
      const Flags flags = joined(Flags{false}, carried, part(batched, carries));
      Batched outputs =
          replay_batched(loop.graph, {loop.step_inputs(number, carry, rows), flags}, members);
      for (std::size_t i = 0; i < carries; ++i) {
        outputs.arrays[i] =
            with_members(outputs.arrays[i], outputs.batched[i] || !carried[i], members);
      }
      differs = outputs.batched;
      return loop.layout.split(outputs.arrays);
    };
    do {
      for (std::size_t i = 0; i < carries; ++i) {
        init[i] = with_members(loop.operands[i], batched[i] || !carried[i], members);
      }
      staged = stage_step(loop.name, init, xs, step);
    } while (include(carried, differs));
  }

  Arrays init;
  Arrays xs;
  StagedStep staged;
  Flags differs;  // Which outputs of the step are batched.
};

Arrays select(const Array& take_first, const Arrays& first, const Arrays& second) {
  Arrays selected;
  for (std::size_t i = 0; i < first.size(); ++i) {
    selected.push_back(where(take_first, first[i], second[i]));
  }
  return selected;
}

// A step that the member may be repeating, which must then print nothing.
LoopValues step_if(const Array& active, const Loop& loop, const Array& number, const Arrays& carry,
                   const Arrays& rows) {
  return loop.layout.split(
      replay_seen_if(active, loop.graph, loop.step_inputs(number, carry, rows)));
}

// The carry is in two halves: the input of a member's latest step, and the output. Backwards, a
// member is idle before its steps, and so repeats its first.
LoopValues scan_in_step(const Loop& loop, const Trip& trip) {
  const std::size_t carries = loop.layout.carries;
  const Array last = trip.steps - 1;
  Arrays last_rows;
  for (const Array& x : loop.xs()) {
    last_rows.push_back(take_checked(x, last, 0));
  }
  const auto step = [&](const Array& round, const Arrays& carry, const Arrays& rows) {
    const Array active = round <= last;
    const Arrays input = part(carry, 0, carries);
    const LoopValues own =
        step_if(active, loop, minimum(round, last), input, select(active, rows, last_rows));
    const Arrays next = select(trip.reverse ? active : round < last, own.carry, input);
    return LoopValues{
        trip.reverse ? next : joined(next, select(active, own.carry, part(carry, carries))),
        select(active, own.ys, Arrays(own.ys.size(), false)),
        select(active, own.sums, Arrays(own.sums.size(), false))};
  };
  const Arrays init = joined(loop.init(), trip.reverse ? Arrays() : loop.init());
  LoopValues values = apply_scan({trip.length, trip.reverse}, init, loop.xs(),
                                 stage_step(loop.name, init, loop.xs(), step));
  values.carry = part(values.carry, init.size() - carries);
  return values;
}

// The carry is as above, and then the number of steps taken and whether the member goes on.
LoopValues while_in_step(const Loop& loop) {
  const std::size_t carries = loop.layout.carries;
  const auto step = [&](const Array& /*round*/, const Arrays& carry, const Arrays& /*rows*/) {
    const Arrays input = part(carry, 0, carries);
    const Array& taken = carry[2 * carries];
    const Array& active = carry.back();
    const Array next = taken + astype(active, DType::int64);
    const LoopValues values = step_if(active, loop, next - 1, input, {});
    const Array goes_on = active & values.control;
    return LoopValues{
        .carry = joined(select(goes_on, values.carry, input),
                        select(active, values.carry, part(carry, carries)), Arrays{next, goes_on}),
        .control = largest_of_members(goes_on)};
  };
  const Arrays init = joined(loop.init(), loop.init(), Arrays{0, true});
  const Arrays carry = apply_while(true, init, stage_step(loop.name, init, {}, step)).carry;
  return {.carry = part(carry, carries, carries), .control = carry[2 * carries]};
}

// Batches `in_step`, which takes the first of `batched` and the loop, for the members that take a
// step at all. The others keep their carry.
Arrays batch_in_step(const Loop& loop, const Array& first, const Flags& batched,
                     FunctionRef<LoopValues(const Array&, const Loop&)> in_step) {
  const auto member = [&](const Arrays& inputs) {
    const Loop own{loop.name, loop.graph, loop.layout, part(inputs, 1)};
    const Array starts = not_equal(inputs[0], false);
    const Arrays outputs = apply_if(starts, [&] { return in_step(inputs[0], own).flat(); });
    return joined(select(starts, part(outputs, 0, loop.layout.carries), own.init()),
                  part(outputs, loop.layout.carries));
  };
  return map_flagged({joined(Arrays{first}, loop.operands), batched}, member).arrays;
}

// Whether the members part ways in a branch or an inner loop, at the cost of their carry.
bool parts_dearly(const Loop& loop, const BatchedStep& step) {
  return holds_graphs(loop.graph) && touches_little(loop) && passes_over_carry(step.staged);
}

// The loop of each member, whose first input is its control.
Arrays batch_one_by_one(const Loop& loop, const Array& control, const Flags& batched,
                        const Size& members,
                        FunctionRef<LoopValues(const Array&, const Loop&, StagedStep)> apply) {
  const auto member = [&](const Arrays& inputs) {
    const Loop own{loop.name, loop.graph, loop.layout, part(inputs, 1)};
    const auto step = [&](const auto&... arguments) { return own.step(arguments...); };
    return apply(inputs[0], own, stage_step(own.name, own.init(), own.xs(), step)).flat();
  };
  return member_by_member(joined(Arrays{control}, loop.operands), batched, members, member);
}

}  // namespace

Arrays batch_scan(const Loop& loop, const Trip& trip, const Flags& batched, const Size& members) {
  const auto with_steps = [&trip](const Array& steps) {
    Trip own = trip;
    own.steps = steps;
    return own;
  };
  const auto one_by_one = [&] {
    return batch_one_by_one(loop, trip.steps, batched, members,
                            [&](const Array& steps, const Loop& own, StagedStep step) {
                              return apply_scan(with_steps(steps), own.init(), own.xs(),
                                                std::move(step));
                            });
  };
  if (batched[0] && touches_little(loop)) {
    return one_by_one();
  }
  if (batched[0]) {
    return batch_in_step(loop, trip.steps, batched, [&](const Array& steps, const Loop& own) {
      return scan_in_step(own, with_steps(steps));
    });
  }
  BatchedStep step(loop, part(batched, 1), members);
  if (parts_dearly(loop, step)) {
    return one_by_one();
  }
  LoopValues values = apply_scan(trip, step.init, step.xs, std::move(step.staged));
  for (std::size_t i = 0; i < values.ys.size(); ++i) {
    if (step.differs[loop.layout.carries + i]) {
      values.ys[i] = moveaxis(values.ys[i], 1, 0);
    }
  }
  return values.flat();
}

Arrays batch_while(const Loop& loop, const Array& start, const Flags& batched,
                   const Size& members) {
  if (!batched[0]) {
    if (BatchedStep step(loop, part(batched, 1), members);
        !step.differs.back() && !parts_dearly(loop, step)) {
      return apply_while(start, step.init, std::move(step.staged)).flat();
    }
  }
  if (touches_little(loop)) {
    return batch_one_by_one(loop, start, batched, members,
                            [](const Array& own_start, const Loop& own, StagedStep step) {
                              return apply_while(own_start, own.init(), std::move(step));
                            });
  }
  return batch_in_step(loop, start, batched,
                       [](const Array& /*start*/, const Loop& own) { return while_in_step(own); });
}

}  // namespace pullback::detail

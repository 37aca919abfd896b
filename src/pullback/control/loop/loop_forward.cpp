// Forward mode through a loop: the same loop, with tangents carried beside the values.
#include <utility>

#include "pullback/control/body.h"
#include "pullback/control/loop/loop.h"
#include "pullback/graph/lists.h"

namespace pullback::detail {

Arrays push_through_loop(const Loop& loop, const Trip& trip, const Arrays& tangents) {
  const auto [carries, xs, ys, sums] = loop.layout;
  const Flags active = part(loop.active_inputs(which_defined(tangents)), 1);
  const Flags active_carry = part(active, 0, carries);
  const Flags active_xs = part(active, carries, xs);
  const Arrays init = joined(loop.init(), filled_tangents(tangents, loop.operands, active_carry));
  const Arrays rows = joined(loop.xs(), chosen(part(tangents, carries), active_xs));

  Flags active_ys;
  Flags active_sums;
  const auto step = [&, carries = carries, xs = xs](const Array& number, const Arrays& carry,
                                                    const Arrays& row) {
    const auto [values, slopes] = push_through(
        loop.graph, loop.step_inputs(number, part(carry, 0, carries), part(row, 0, xs)),
        joined(Arrays(1), spread(part(carry, carries), active_carry),
               spread(part(row, xs), active_xs), part(tangents, carries + xs)));
    const LoopValues dot = loop.layout.split(slopes);
    active_ys = which_defined(dot.ys);
    active_sums = which_defined(dot.sums);
    return LoopValues{
        joined(part(values, 0, carries), filled_tangents(slopes, values, active_carry)),
        chosen(dot.ys, active_ys), chosen(dot.sums, active_sums)};
  };
  const LoopValues dot = apply_scan(trip, init, rows, stage_step(loop.name, init, rows, step));
  return joined(spread(part(dot.carry, carries), active_carry), spread(dot.ys, active_ys),
                spread(dot.sums, active_sums));
}

}  // namespace pullback::detail

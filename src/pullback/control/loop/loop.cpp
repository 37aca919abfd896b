#include "pullback/control/loop/loop.h"

#include "pullback/analysis/dependence.h"
#include "pullback/control/branch/idle_members.h"
#include "pullback/graph/lists.h"

namespace pullback::detail {

Arrays LoopValues::flat() const {
  return joined(carry, ys, sums, control.defined() ? Arrays{control} : Arrays());
}

LoopValues LoopLayout::split(const Arrays& outputs) const {
  return {part(outputs, 0, carries), part(outputs, carries, ys), part(outputs, carries + ys, sums),
          outputs.size() > carries + ys + sums ? outputs.back() : Array()};
}

StagedStep stage_step(std::string_view caller, const Arrays& init, const Arrays& xs,
                      StepFunction step) {
  Stage stage(caller, Keep::fallible);
  const Array number = stage.argument({DType::int64, {}});
  Arrays carry;
  for (const Array& x : init) {
    carry.push_back(stage.argument(x.type()).with_weak(x.is_weak()));
  }
  Arrays rows;
  for (const Array& x : xs) {
    rows.push_back(stage.argument({x.dtype(), part(x.shape(), 1)}));
  }
  const LoopValues values = step(number, carry, rows);
  return {stage.finish(values.flat()),
          {init.size(), xs.size(), values.ys.size(), values.sums.size()}};
}

Trip::Trip(const Array& steps) : length(largest_of_members(steps)), steps(steps) {}

Arrays Loop::init() const { return part(operands, 0, layout.carries); }
Arrays Loop::xs() const { return part(operands, layout.carries, layout.xs); }
Arrays Loop::captures() const { return part(operands, layout.carries + layout.xs); }

Arrays Loop::step_inputs(const Array& number, const Arrays& carry, const Arrays& rows) const {
  return joined(Arrays{number}, carry, rows, captures());
}

LoopValues Loop::step(const Array& number, const Arrays& carry, const Arrays& rows) const {
  return layout.split(replay(graph, step_inputs(number, carry, rows)));
}

Flags Loop::active_inputs(const Flags& active_operands) const {
  Flags carry = part(active_operands, 0, layout.carries);
  while (true) {
    Flags active = joined(Flags{false}, carry, part(active_operands, layout.carries));
    if (!include(carry, active_outputs(graph, active))) {
      return active;
    }
  }
}

}  // namespace pullback::detail

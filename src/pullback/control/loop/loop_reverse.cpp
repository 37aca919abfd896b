#include "pullback/control/loop/loop_reverse.h"

#include "pullback/analysis/dependence.h"
#include "pullback/control/body.h"
#include "pullback/graph/lists.h"

namespace pullback::detail {
namespace {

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

LoopReversal::LoopReversal(const Loop& loop, const Arrays& cotangents, const Flags& wanted)
    : loop_(loop),
      active_(loop.active_inputs(wanted)),
      carried_(carried_back(loop, active_, which_defined(cotangents))),
      bars_(loop.layout.split(cotangents)),
      carry_bars_(joined(filled_tangents(bars_.carry, loop.operands, carried_),
                         chosen(bars_.sums, which_defined(bars_.sums)))),
      y_bars_(chosen(bars_.ys, which_defined(bars_.ys))),
      outlets_(loop),
      joint_(loop,
             stage_step(loop.name, joined(loop.init(), carry_bars_), joined(loop.xs(), y_bars_),
                        [this](const auto&... inputs) { return both_passes(inputs...); })) {}

LoopValues LoopReversal::both_passes(const Array& number, const Arrays& carry, const Arrays& rows) {
  const std::size_t carries = loop_.layout.carries;
  const std::size_t xs = loop_.layout.xs;
  const std::size_t moving = count_set(carried_);
  const Arrays inputs = loop_.step_inputs(number, part(carry, 0, carries), part(rows, 0, xs));
  const Arrays sum_bars = part(carry, carries + moving);
  const Arrays given = joined(spread(part(carry, carries), carried_),
                              spread(part(rows, xs), which_defined(bars_.ys)),
                              spread(sum_bars, which_defined(bars_.sums)));
  const auto [outputs, pulled] =
      pull_through(loop_.graph, inputs, Cotangents(given.begin(), given.end()), active_);
  const Arrays earlier_bars =
      pack(chosen(part(pulled, 1), carried_), Packings(moving, {Packing::Form::dense}),
           chosen(carry, carried_), loop_.name);
  LoopValues values{joined(part(outputs, 0, carries), earlier_bars, sum_bars)};
  outlets_.send(part(pulled, 1 + carries), part(inputs, 1 + carries), values);
  return values;
}

Cotangents LoopReversal::pull_back(const Trip& trip, const Arrays& stacks) const {
  const LoopValues results = joint_.run_backward(trip, carry_bars_, y_bars_, stacks);
  return joined(spread(Cotangents(results.carry.begin(), results.carry.end()), carried_),
                outlets_.receive(results));
}

}  // namespace pullback::detail

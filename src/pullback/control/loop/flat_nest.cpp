#include "pullback/control/loop/flat_nest.h"

#include <algorithm>
#include <limits>

#include "pullback/analysis/dependence.h"
#include "pullback/compiler/flow.h"
#include "pullback/control/branch/cond_op.h"
#include "pullback/control/loop/loop_op.h"
#include "pullback/graph/algebra.h"
#include "pullback/graph/lists.h"
#include "pullback/ops/elementwise/arithmetic.h"
#include "pullback/ops/indexing/accumulate.h"
#include "pullback/ops/indexing/scatter_into.h"
#include "pullback/ops/indexing/take.h"
#include "pullback/ops/shape/create.h"
#include "pullback/ops/shape/shape.h"

namespace pullback::detail {
namespace {

// Each step of the flat loop stacks what either kind of step needs. So both must touch far less
// than the carry, and the outer one not far more than the inner, or than these few elements.
constexpr double least_saving = 4;
constexpr double few_elements = 256;

const LoopOp* as_loop(const Instruction& step) {
  return dynamic_cast<const LoopOp*>(step.op.get());
}

double largest_of(const Graph& graph, const ValueIds& ids) {
  double largest = 0;
  for (const ValueId id : ids) {
    largest = std::max(largest, compiler::volume_of(graph.types[id].shape));
  }
  return largest;
}

bool is_view(const Instruction& step) {
  const Algebra algebra = step.op->algebra();
  return algebra.reshapes() || algebra.origin == Origin::sliced;
}

// The elements that a graph touches, apart from one instruction. Unbounded if it has a loop.
double work_of(const Graph& graph, const Instruction* skipped = nullptr) {
  double work = 0;
  for (const Instruction& step : graph.instructions) {
    const Op* op = step.op.get();
    const auto* holder = dynamic_cast<const GraphOp*>(op);
    if (&step == skipped || is_view(step)) {
      continue;
    }
    if (holder != nullptr && holder->repeats()) {
      return std::numeric_limits<double>::infinity();
    }
    if (holder != nullptr && dynamic_cast<const Joinable*>(op) != nullptr) {
      std::ranges::for_each(holder->graphs(), [&](const Graph* side) { work += work_of(*side); });
    } else if (dynamic_cast<const UpdatesInPlace*>(op) != nullptr) {
      work += largest_of(graph, part(step.inputs, 1));
    } else {
      work += largest_of(
          graph, op->algebra().takes_part() ? step.outputs : joined(step.inputs, step.outputs));
    }
  }
  return work;
}

// The state of the nest between two steps of the inner loop.
struct State {
  Array round;   // Of the outer loop, from zero.
  Array number;  // Of the next inner step,
  Array going;   // if there is one.
  Arrays carry;  // The inner loop's.
  Arrays held;   // What the outer step has made, and needs later.
  Arrays ys;     // The outer loop's, of which the rows of earlier rounds are set.

  [[nodiscard]] Arrays flat() const {
    return joined(Arrays{round, number, going}, carry, held, ys);
  }
};

class FlatNest {
 public:
  FlatNest(const Loop& loop, const Trip& trip, const Instruction& inner)
      : loop_(loop),
        trip_(trip),
        graph_(loop.graph),
        inner_(inner),
        runner_(as_loop(inner)->runner()),
        is_while_(dynamic_cast<const Joinable&>(*inner.op).counts_steps()),
        first_operand_(is_while_ ? 1 : 2),
        limit_(inner.inputs[first_operand_ - 1]),
        init_(part(inner.inputs, first_operand_, runner_.layout().carries)),
        reads_(part(inner.inputs, first_operand_ + init_.size())),
        captures_(part(graph_.inputs, 1 + loop.layout.carries + loop.layout.xs)) {
    const std::vector<int> makers = makers_of(graph_);
    const auto place = static_cast<int>(&inner - graph_.instructions.data());
    for (const ValueId id : effects_of(graph_)) {
      (makers[id] < place ? early_effects_ : late_effects_).push_back(id);
    }
    Flags is_read = value_set(graph_, joined(reads_, graph_.outputs, ValueIds{limit_}));
    const auto read = [&](ValueId id) { is_read[id] = true; };
    for (int later = place + 1; later < std::ssize(graph_.instructions); ++later) {
      std::ranges::for_each(graph_.instructions[later].inputs, read);
    }
    // A view would be a copy in the state, so it is taken again from its array.
    for (int earlier = place - 1; earlier >= 0; --earlier) {
      const Instruction& step = graph_.instructions[earlier];
      if (is_read[step.outputs[0]] && is_view(step) && largest_of(graph_, step.outputs) > 1) {
        is_read[step.outputs[0]] = false;
        std::ranges::for_each(step.inputs, read);
      }
    }
    const Flags arguments = value_set(graph_, part(graph_.inputs, 0, argument_count()));
    for (ValueId id = 0; id < std::ssize(is_read); ++id) {
      if (is_read[id] && (arguments[id] || (makers[id] >= 0 && makers[id] < place))) {
        held_.push_back(id);
      }
    }
  }

  [[nodiscard]] bool is_worth_it() const {
    const LoopLayout& layout = runner_.layout();
    const ValueIds carry = part(graph_.inputs, 1, loop_.layout.carries);
    const Flags moves = downstream(graph_, part(graph_.inputs, 0, argument_count()));
    if (layout.xs + layout.ys + layout.sums + loop_.layout.sums > 0 || runner_.formula().reverse ||
        !(is_while_ || moves[limit_]) || !has_steady_sizes()) {
      return false;
    }
    const double kept =
        largest_of(graph_, chosen(inner_.inputs, among(downstream(graph_, carry), inner_.inputs)));
    const double inner_work = work_of(runner_.body().graph());
    // A second copy of the carry counts too.
    const double outer_work =
        work_of(graph_, &inner_) + std::max(0.0, total_of(joined(init_, held_)) - total_of(carry));
    return least_saving * (inner_work + outer_work) <= kept &&
           outer_work <= least_saving * inner_work + few_elements;
  }

  [[nodiscard]] Arrays run(const ArrayTypes& types) const {
    Arrays ys;
    for (const auto& [dtype, shape] : part(types, loop_.layout.carries)) {
      ys.push_back(zeros(shape, dtype));
    }
    return apply_cond(greater(trip_.steps, 0), [&](bool has_steps) {
      return (has_steps ? all_steps(ys) : LoopValues{loop_.init(), ys}).flat();
    });
  }

 private:
  [[nodiscard]] std::size_t argument_count() const {
    return graph_.inputs.size() - captures_.size();
  }

  [[nodiscard]] double total_of(const ValueIds& ids) const {
    double total = 0;
    for (const ValueId id : ids) {
      total += largest_of(graph_, {id});
    }
    return total;
  }

  [[nodiscard]] bool has_steady_sizes() const {
    const Flags outside = value_set(graph_, captures_);
    return std::ranges::all_of(graph_.types, [&](const ValueType& type) {
      return std::ranges::all_of(
          type.shape, [&](const Extent& size) { return size.is_fixed() || outside[size.value]; });
    });
  }

  [[nodiscard]] LoopValues all_steps(const Arrays& ys) const {
    const Array last_round = trip_.steps - 1;
    const auto goes_on = [&](const State& state) {
      return state.going | (state.round < last_round);
    };
    const auto step = [&](const Array& /*number*/, const Arrays& flat, const Arrays& /*rows*/) {
      const State state = state_of(flat);
      const Arrays next = apply_cond(state.going, [&](bool is_inside) {
        return (is_inside ? advance(state) : enter(state.round + 1, leave(state))).flat();
      });
      return LoopValues{.carry = next, .control = goes_on(state_of(next))};
    };
    const State first = enter(zeros({}, DType::int64), {loop_.init(), ys});
    const Arrays init = first.flat();
    return leave(
        state_of(apply_while(goes_on(first), init, stage_step(loop_.name, init, {}, step)).carry));
  }

  [[nodiscard]] State state_of(const Arrays& flat) const {
    return {flat[0],
            flat[1],
            flat[2],
            part(flat, 3, init_.size()),
            part(flat, 3 + init_.size(), held_.size()),
            part(flat, 3 + init_.size() + held_.size())};
  }

  [[nodiscard]] Array number_of(const Array& round) const {
    return trip_.reverse ? trip_.steps - 1 - round : round;
  }

  // The outer step, up to its inner loop.
  [[nodiscard]] State enter(const Array& round, const LoopValues& outer) const {
    const Array number = number_of(round);
    Arrays rows;
    for (const Array& x : loop_.xs()) {
      rows.push_back(take_checked(x, number, 0));
    }
    const ValueIds wanted = joined(ValueIds{limit_}, init_, held_, early_effects_);
    const Arrays made = replay(extract(graph_, graph_.inputs, wanted),
                               loop_.step_inputs(number, outer.carry, rows));
    return {round,
            zeros({}, DType::int64),
            is_while_ ? made[0] : greater(made[0], 0),
            part(made, 1, init_.size()),
            part(made, 1 + init_.size(), held_.size()),
            outer.ys};
  }

  [[nodiscard]] State advance(State state) const {
    const Arrays given =
        replay(extract(graph_, joined(held_, captures_), joined(reads_, ValueIds{limit_})),
               joined(state.held, loop_.captures()));
    const LoopValues values = runner_.layout().split(
        replay(runner_.body().graph(),
               joined(Arrays{state.number}, state.carry, part(given, 0, reads_.size()))));
    state.number = state.number + 1;
    state.going = is_while_ ? values.control : state.number < given.back();
    state.carry = values.carry;
    return state;
  }

  // The rest of the outer step.
  [[nodiscard]] LoopValues leave(const State& state) const {
    const Arrays results = is_while_ ? joined(state.carry, Arrays{state.number}) : state.carry;
    const Graph rest = extract(graph_, joined(inner_.outputs, held_, captures_),
                               joined(graph_.outputs, late_effects_));
    const Arrays made = replay(rest, joined(results, state.held, loop_.captures()));
    LoopValues outer{part(made, 0, loop_.layout.carries), state.ys};
    for (std::size_t i = 0; i < outer.ys.size(); ++i) {
      outer.ys[i] =
          scatter_into(outer.ys[i], expand_dims(number_of(state.round)),
                       expand_dims(made[outer.carry.size() + i]), 0, Combine::set_distinct);
    }
    return outer;
  }

  const Loop& loop_;
  const Trip& trip_;
  const Graph& graph_;
  const Instruction& inner_;
  const LoopRunner& runner_;
  bool is_while_;
  std::size_t first_operand_;
  ValueId limit_;  // The inner loop's number of steps, or whether it takes a first.
  ValueIds init_;
  ValueIds reads_;  // Its captures.
  ValueIds captures_;
  ValueIds held_;
  ValueIds early_effects_;
  ValueIds late_effects_;
};

}  // namespace

Arrays as_flat_nest(const Loop& loop, const Trip& trip, const ArrayTypes& types) {
  const auto inner = std::ranges::find_if(loop.graph.instructions, as_loop);
  if (inner == loop.graph.instructions.end()) {
    return {};
  }
  const FlatNest nest(loop, trip, *inner);
  return nest.is_worth_it() ? nest.run(types) : Arrays();
}

}  // namespace pullback::detail

#include "pullback/control/loop/loop_parts.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "pullback/compiler/run/totals.h"
#include "pullback/core/thread_pool.h"
#include "pullback/graph/algebra.h"
#include "pullback/graph/lists.h"
#include "pullback/transforms/simplify.h"

namespace pullback::detail {
namespace {

constexpr std::int64_t least_length = 16;
// A product copies its shared operand for each part, which this many rows repay.
constexpr std::int64_t length_for_products = 128;
// Of a step. With less, entering its nests is much of the work.
constexpr double least_part_cycles = 600;
constexpr double usual_part_cycles = 2e4;
// Work that is the same for all members is done by each part.
constexpr double most_repetition = 1.3;
// Of the whole loop: about 30 us.
constexpr double least_cycles_for_threads = 1e5;

std::int64_t length_of_parts(const Graph& step, std::int64_t members, double cycles) {
  const bool has_products = std::ranges::any_of(
      step.instructions, [](const Instruction& own) { return own.op->algebra().contracts(); });
  const std::int64_t most = members / (has_products ? length_for_products : least_length);
  const double wanted = std::min(cycles / usual_part_cycles, static_cast<double>(most));
  const auto parts =
      static_cast<std::int64_t>(std::bit_floor(static_cast<std::uint64_t>(std::max(wanted, 2.0))));
  return (members + parts - 1) / parts;
}

}  // namespace

std::unique_ptr<const LoopParts> LoopParts::of(const LoopFormula& loop, const NativeLoop& whole) {
  const double cycles = whole.step_cycles();
  if (loop.is_while || cycles < 2 * least_part_cycles) {
    return nullptr;
  }
  const LoopLayout layout{loop.carries, loop.xs, loop.ys, loop.sums};
  Graph step = simplify(*loop.step);
  std::optional<MemberAxes> axes = MemberAxes::of(step, layout, 2 * least_length);
  if (!axes) {
    return nullptr;
  }
  const std::int64_t members = axes->members();
  auto parts = std::make_unique<LoopParts>(std::move(step), layout, *std::move(axes));
  parts->cycles_ = cycles;
  parts->length_ = length_of_parts(parts->step_, members, cycles);
  const auto compile_for = [&](std::int64_t count) {
    const Graph own = parts->axes_.step_for(parts->step_, count);
    LoopFormula formula = loop;
    formula.step = &own;
    return compile(formula);
  };
  parts->usual_ = compile_for(parts->length_);
  parts->last_ =
      members % parts->length_ == 0 ? parts->usual_ : compile_for(members % parts->length_);
  const bool pays = parts->usual_ && parts->last_ && parts->usual_->has_short_steps() &&
                    parts->usual_->step_cycles() * static_cast<double>(members) <=
                        most_repetition * cycles * static_cast<double>(parts->length_);
  return pays ? std::move(parts) : nullptr;
}

Tensor LoopParts::share(const Tensor& all, ValueId id, std::int64_t number) const {
  if (axes_.axis_of(id) < 0) {
    return all;
  }
  const int axis = axes_.axis_of(id) + all.rank() - static_cast<int>(step_.types[id].shape.size());
  Dims dims = all.dims();
  dims[axis] = std::min(length_, dims[axis] - number * length_);
  return all.view(std::move(dims), all.strides(), number * length_ * all.stride(axis));
}

LoopState LoopParts::state_of(const LoopState& whole, std::int64_t number) const {
  LoopState own{.steps = whole.steps, .reverse = whole.reverse, .operands = {}};
  for (std::size_t i = 0; i < whole.operands.size(); ++i) {
    own.operands.push_back(share(whole.operands[i], step_.inputs[1 + i], number));
  }
  for (const auto& [id, value] : axes_.varying_constants(step_)) {
    own.operands.push_back(share(value.value().dense("scan"), id, number));
  }
  auto output = step_.outputs.begin() + static_cast<std::ptrdiff_t>(layout_.carries);
  for (const Tensor& y : whole.ys) {
    const bool is_repeat = axes_.axis_of(*output) < 0 && number > 0;
    // What the first part stacks already, the others write over and over in one row.
    own.ys.push_back(is_repeat ? Tensor::empty(y.dtype(), part(y.dims(), 1))
                                     .view(y.dims(), joined(Dims{0}, part(y.strides(), 1)))
                               : share(y, *output, number));
    ++output;
  }
  for (const Tensor& sum : whole.sums) {
    own.sums.push_back(share(sum, *output++, number));
  }
  return own;
}

Tensor LoopParts::joined_output(std::size_t k, const Tensors& own) const {
  const ValueId id = step_.outputs[k];
  if (axes_.axis_of(id) == summed_over_members) {
    return compiler::merged_totals(own, Fold::add, own[0].dtype());
  }
  if (axes_.axis_of(id) == whole_input) {
    return own[0];
  }
  const Tensor all = Tensor::empty(known_type(step_.types[id]).value());
  for (std::int64_t number = 0; number < count(); ++number) {
    share(all, id, number).assign(own[number]);
  }
  return all;
}

void LoopParts::advance(LoopState& state) const {
  if (std::ranges::any_of(state.operands, [](const Tensor& x) { return x.slices() != nullptr; })) {
    return;
  }
  std::vector<LoopState> parts(count());
  const auto run = [&](std::int64_t number) {
    parts[number] = state_of(state, number);
    (number + 1 < count() ? usual_ : last_).value().advance(parts[number]);
  };
  if (cycles_ * static_cast<double>(state.steps) >= least_cycles_for_threads) {
    // Threads that started together would each compile the code.
    const std::int64_t alone = has_run_.exchange(true) ? 0 : 1;
    if (alone > 0) {
      run(0);
    }
    parallel_for(count() - alone, [&](std::int64_t number) { run(alone + number); });
  } else {
    for (std::int64_t number = 0; number < count(); ++number) {
      run(number);
    }
  }
  if (std::ranges::any_of(parts, [&](const LoopState& own) { return own.taken < state.steps; })) {
    return;
  }
  const auto of_each = [&](Tensors LoopState::* list, std::size_t k) {
    Tensors own;
    for (const LoopState& each : parts) {
      own.push_back((each.*list)[k]);
    }
    return own;
  };
  for (std::size_t k = 0; k < layout_.carries; ++k) {
    state.operands[k] = joined_output(k, of_each(&LoopState::operands, k));
  }
  for (std::size_t k = 0; k < layout_.sums; ++k) {
    state.sums[k] = joined_output(layout_.carries + layout_.ys + k, of_each(&LoopState::sums, k));
  }
  state.taken = state.steps;
}

std::string LoopParts::describe() const {
  return text("members: ", axes_.members(), ", in parts of ", length_, "\n",
              usual_.value().describe());
}

}  // namespace pullback::detail

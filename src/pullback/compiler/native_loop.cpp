// The outermost loop of machine code. Its ports are its three counters, its operands, `ys` and
// `sums`.
#include <algorithm>

#include "pullback/compiler/compile.h"
#include "pullback/compiler/lower/lowerer.h"
#include "pullback/compiler/lower/probe.h"
#include "pullback/compiler/run/native_region.h"
#include "pullback/graph/lists.h"

namespace pullback::detail {
namespace {

using compiler::Source;

enum Counter : std::uint8_t { number_port, remaining_port, going_port, counters };

// A longer step gains more from threads than it loses by running as a plan.
constexpr double most_step_cycles = 5e5;

constexpr std::int64_t repacked_per_step = 256;
constexpr std::int64_t most_repacked = 1 << 16;

// The code does not depend on how many rows there are.
ValueType stacked(ValueType row) {
  row.shape.insert(row.shape.begin(), Extent{static_cast<std::int64_t>(compiler::assumed_extent)});
  return row;
}

compiler::Region lower_loop(compiler::Flow& flow, const LoopFormula& loop) {
  const Graph& step = *loop.step;
  const compiler::Usage usage(step);
  compiler::Lowerer outer(flow, step, usage);
  compiler::Region region;
  const ValueIds captures = part(step.inputs, 1 + loop.carries + loop.xs);
  const auto is_captured = [&](const Extent& extent) {
    return extent.is_fixed() || std::ranges::count(captures, extent.value) > 0;
  };
  // An open size is named by the port that has it.
  const auto port = [&](ValueType type) {
    if (!compiler::has_ordinary_shape(type) || !std::ranges::all_of(type.shape, is_captured)) {
      throw compiler::NotNative();
    }
    for (Extent& extent : type.shape) {
      const auto place = std::ranges::find(step.inputs, extent.value) - step.inputs.begin();
      extent.value = extent.is_fixed() ? extent.value : static_cast<ValueId>(counters + place - 1);
    }
    const auto number = static_cast<ValueId>(region.inputs.size());
    const bool is_capture = std::cmp_greater_equal(number, counters + loop.carries + loop.xs);
    const Source* source = outer.given(is_capture ? number : -1, std::move(type));
    region.inputs.push_back(source->buffer);
    return source;
  };
  const auto add_ports = [&](const ValueIds& ids, bool are_rows) {
    compiler::Sources sources;
    for (const ValueId id : ids) {
      sources.push_back(port(are_rows ? stacked(step.types[id]) : step.types[id]));
    }
    return sources;
  };
  const compiler::LoopSources sources{
      .number = port({DType::int64, {}}),
      .remaining = port({DType::int64, {}}),
      .going = port({DType::boolean, {}}),
      .carry = add_ports(part(step.inputs, 1, loop.carries), false),
      .xs = add_ports(part(step.inputs, 1 + loop.carries, loop.xs), true),
      .captures = add_ports(captures, false),
      .ys = add_ports(part(step.outputs, loop.carries, loop.ys), true),
      .sums = add_ports(part(step.outputs, loop.carries + loop.ys, loop.sums), false)};
  flow.tasks.push_back({.statements = {outer.loop_statement(loop, sources)}});
  region.statements = {{flow.tasks[0].statements.data()}};
  return region;
}

}  // namespace

std::optional<NativeLoop> compile(const LoopFormula& loop) {
  const auto flow = std::make_shared<compiler::Flow>();
  try {
    compiler::Region region = lower_loop(*flow, loop);
    return NativeLoop(std::make_shared<const compiler::NativeRegion>(flow, std::move(region)),
                      loop.carries);
  } catch (const compiler::NotNative&) {
    return std::nullopt;
  }
}

double NativeLoop::step_cycles() const {
  return native_->cycles([](ValueId /*size*/) { return std::int64_t{1}; });
}

bool NativeLoop::has_short_steps() const { return step_cycles() <= most_step_cycles; }

// A step overwrites its carry whether or not its checks hold. So after a failure the loop starts
// again and stops in time.
void NativeLoop::advance(LoopState& state) const {
  const auto size_of = [&state](ValueId port) {
    return state.operands[port - counters].item<std::int64_t>();
  };
  if (!native_->accepts(state.operands, size_of) || native_->cycles(size_of) > most_step_cycles) {
    return;
  }
  // A matrix that every step reads is worth laying out row by row, unless that would expand it.
  for (auto x = state.operands.begin() + static_cast<std::ptrdiff_t>(carries_);
       x != state.operands.end(); ++x) {
    if (x->size() / repacked_per_step <= state.steps && x->size() <= most_repacked &&
        std::ranges::count(x->strides(), 0) == 0) {
      *x = x->contiguous();
    }
  }
  bool plain_products = true;
  for (std::int64_t most = state.steps; most > 0;) {
    Tensors ports =
        joined(Tensors{Tensor::scalar(state.number()), Tensor::scalar(most), Tensor::scalar(true)},
               state.operands, state.ys, state.sums);
    const auto carry = ports.begin() + counters;
    const auto sums = ports.end() - std::ssize(state.sums);
    const auto copy = [](const Tensor& x) { return x.copy(); };
    std::transform(carry, carry + static_cast<std::ptrdiff_t>(carries_), carry, copy);
    std::transform(sums, ports.end(), sums, copy);
    const std::int64_t trouble = native_->run(ports, size_of, plain_products);
    const std::int64_t taken = most - ports[remaining_port].item<std::int64_t>();
    if (trouble == 0) {
      std::copy_n(carry, carries_, state.operands.begin());
      std::copy(sums, ports.end(), state.sums.begin());
      state.taken = taken;
      state.steps = taken < most ? taken : state.steps;
      return;
    }
    const bool is_spoiled = (trouble & product_spoiled) != 0;
    plain_products = plain_products && !is_spoiled;
    most = is_spoiled ? most : taken - 1;
  }
}

std::string NativeLoop::describe() const { return native_->describe(); }

}  // namespace pullback::detail

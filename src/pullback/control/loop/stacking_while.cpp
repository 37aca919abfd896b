// An operation's sizes are among its inputs, so this takes two. The first runs the loop in spells,
// and gives its count and a token that owns the stacks. The second takes those, and gives the
// stacks.
#include "pullback/control/loop/stacking_while.h"

#include <algorithm>
#include <atomic>
#include <memory>
#include <utility>

#include "pullback/control/loop/loop_runner.h"
#include "pullback/graph/described.h"
#include "pullback/graph/lists.h"
#include "pullback/ops/elementwise/arithmetic.h"
#include "pullback/ops/families.h"

namespace pullback::detail {
namespace {

// In steps. A spell costs a few microseconds, and a copy of the carry.
constexpr std::int64_t first_spell = 64;

Tensor rows_of(const Tensor& stack, std::int64_t first, std::int64_t count) {
  return stack.view(joined(Dims{count}, part(stack.dims(), 1)), stack.strides(),
                    first * stack.stride(0));
}

// The carry ends with the number of steps taken, and whether another follows.
class Spells {
 public:
  Spells(Graph graph, const LoopLayout& layout) : runner_(std::move(graph), layout, false) {}

  [[nodiscard]] const LoopRunner& runner() const { return runner_; }

  // The last carry and the token.
  [[nodiscard]] Tensors run(Tensors operands) const {
    const std::size_t carries = runner_.layout().carries;
    const TensorTypes rows = row_types(operands);
    const std::int64_t most = most_early_steps(rows);
    std::vector<Tensors> spells;
    std::int64_t taken = 0;
    for (std::int64_t steps = usual_steps_; operands[carries - 1].item<bool>(); steps = taken) {
      Tensors stacks = advance(operands, rows, std::min(steps, std::max<std::int64_t>(most, 1)));
      taken = operands[carries - 2].item<std::int64_t>();
      taken <= most ? spells.push_back(std::move(stacks)) : spells.clear();
    }
    usual_steps_ = std::max(first_spell, taken + taken / 4);
    Tensor token = Tensor::scalar(taken);
    if (taken <= most) {
      token = token.owning(std::make_shared<Tensors>(end_to_end(spells, rows, taken)));
    }
    return joined(part(operands, 0, carries), Tensors{token});
  }

  [[nodiscard]] Tensors stacks(Tensors operands, std::int64_t steps) const {
    return advance(operands, row_types(operands), steps);
  }

 private:
  [[nodiscard]] TensorTypes row_types(const Tensors& operands) const {
    const Graph& graph = runner_.body().graph();
    Tensors values(graph.types.size());
    for (std::size_t i = 0; i < operands.size(); ++i) {
      values[graph.inputs[1 + i]] = operands[i];
    }
    const ValueIds ys = part(graph.outputs, runner_.layout().carries, runner_.layout().ys);
    return known_types(graph, ys, values).value();
  }

  // Takes up to `steps` steps, and returns the rows that they gave.
  Tensors advance(Tensors& operands, const TensorTypes& rows, std::int64_t steps) const {
    const std::size_t carries = runner_.layout().carries;
    TensorTypes types(carries);
    for (const TensorType& row : rows) {
      types.push_back({row.dtype, joined(Dims{steps}, row.dims)});
    }
    types.push_back({DType::int64, {}});
    const Tensors captures = part(operands, carries);
    const Tensors results = runner_.run(steps, std::move(operands), types);
    operands = joined(part(results, 0, carries), captures);
    Tensors stacks = part(results, carries, rows.size());
    for (Tensor& stack : stacks) {
      stack = rows_of(stack, 0, results.back().item<std::int64_t>());
    }
    return stacks;
  }

  static Tensors end_to_end(std::vector<Tensors>& spells, const TensorTypes& rows,
                            std::int64_t steps) {
    if (spells.size() == 1) {
      return spells[0];
    }
    Tensors stacks;
    for (std::size_t k = 0; k < rows.size(); ++k) {
      stacks.push_back(Tensor::empty(rows[k].dtype, joined(Dims{steps}, rows[k].dims)));
      std::int64_t first = 0;
      for (Tensors& spell : spells) {
        const Tensor own = std::move(spell[k]);
        rows_of(stacks[k], first, own.dim(0)).assign(own);
        first += own.dim(0);
      }
    }
    return stacks;
  }

  LoopRunner runner_;
  // From the last run. One spell that is long enough spares joining several.
  mutable std::atomic<std::int64_t> usual_steps_ = first_spell;
};

class SpellsOp : public FlatOp {
 public:
  explicit SpellsOp(std::shared_ptr<const Spells> spells) : spells_(std::move(spells)) {}

 protected:
  std::shared_ptr<const Spells> spells_;
};

class StackingWhile final : public SpellsOp, public Described {
 public:
  using SpellsOp::SpellsOp;

  std::string_view name() const override { return "while_loop"; }
  OpTraits traits() const override {
    return also_running(spells_->runner().body().traits(), {.fallible = true});
  }

  ArrayTypes infer(const Arrays& inputs) const override {
    return joined(types_of(part(inputs, 0, spells_->runner().layout().carries)),
                  ArrayTypes{{DType::int64, {}}});
  }

  Tensors evaluate(const Tensors& inputs, const TensorTypes& /*types*/) const override {
    return spells_->run(inputs);
  }

  std::string describe(const std::optional<TensorTypes>& /*inputs*/) const override {
    return spells_->runner().describe();
  }
};

// Inputs: the token, which is also the count, and the operands of the loop.
class Stacks final : public SpellsOp {
 public:
  using SpellsOp::SpellsOp;

  std::string_view name() const override { return "stacks"; }
  OpTraits traits() const override { return {.reads_slices = true, .long_running = true}; }

  ArrayTypes infer(const Arrays& inputs) const override {
    const LoopRunner& runner = spells_->runner();
    ArrayTypes types = part(output_types(runner.body().graph(), inputs, name()),
                            runner.layout().carries, runner.layout().ys);
    for (ArrayType& type : types) {
      type.shape.insert(type.shape.begin(), Size(inputs[0]));
    }
    return types;
  }

  Tensors evaluate(const Tensors& inputs, const TensorTypes& /*types*/) const override {
    const auto owned = std::static_pointer_cast<const Tensors>(inputs[0].owned());
    return owned != nullptr ? *owned
                            : spells_->stacks(part(inputs, 1), inputs[0].item<std::int64_t>());
  }
};

}  // namespace

std::int64_t most_early_steps(const TensorTypes& rows) {
  double bytes = 0;
  for (const TensorType& row : rows) {
    bytes += static_cast<double>(element_count(row.dims) * size_of(row.dtype));
  }
  return static_cast<std::int64_t>(most_early_stack_bytes / std::max(bytes, 1.0));
}

LoopValues apply_stacking_while(const Array& start, const Arrays& init, StagedStep step,
                                LongStacks long_stacks) {
  const std::size_t carries = init.size();
  const auto counted = [&](const Array& /*number*/, const Arrays& carry, const Arrays& /*rows*/) {
    const Array& taken = carry[carries];
    LoopValues values = step.layout.split(
        replay(step.graph, joined(Arrays{taken}, part(carry, 0, carries), step.captures)));
    values.carry = joined(values.carry, Arrays{taken + 1, values.control});
    return values;
  };
  const Arrays first = joined(init, Arrays{Array(0).with_weak(false), start});
  StagedStep staged = stage_step("while_loop", first, {}, counted);
  const auto spells = std::make_shared<const Spells>(std::move(staged.graph), staged.layout);
  const Arrays operands = joined(first, staged.captures);
  const Arrays last = apply_op(std::make_shared<StackingWhile>(spells), operands);
  const Array& token = last.back();
  LoopValues values{.carry = part(last, 0, carries), .control = token};
  if (long_stacks == LongStacks::remade || token.peek().owned() != nullptr) {
    values.ys = apply_op(std::make_shared<Stacks>(spells), joined(Arrays{token}, operands));
  }
  return values;
}

}  // namespace pullback::detail

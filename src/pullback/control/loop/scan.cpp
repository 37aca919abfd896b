// The loop of a known number of steps.
#include <algorithm>
#include <utility>

#include "pullback/control/loop/flat_nest.h"
#include "pullback/control/loop/loop_op.h"
#include "pullback/graph/lists.h"
#include "pullback/ops/families.h"
#include "pullback/ops/shape/shape.h"

namespace pullback::detail {
namespace {

// Controls: the length and the number of steps.
class Scan final : public Named<"scan", LoopOp>, public Joinable {
 public:
  Scan(Graph graph, const LoopLayout& layout, bool reverse)
      : Named(2, std::move(graph), layout, reverse), reverse_(reverse) {}

  std::string attributes() const override { return reverse_ ? "reverse" : ""; }
  OpTraits traits() const override { return runner().body().traits(); }

  ArrayTypes infer(const Arrays& inputs) const override {
    const Loop own = loop(inputs);
    // Only the captures are read, as sizes.
    ArrayTypes types = output_types(own.graph, part(inputs, 1), name());
    for (std::size_t i = 0; i < own.layout.ys; ++i) {
      Shape& shape = types[own.layout.carries + i].shape;
      shape.insert(shape.begin(), Size(inputs[0]));
    }
    return types;
  }

  Arrays for_derivative(const Arrays& inputs, const Flags& active) const override {
    const Arrays flat = as_flat_nest(loop(inputs), trip({inputs, {}}), infer(inputs));
    return flat.empty() ? LoopOp::for_derivative(inputs, active) : flat;
  }

  std::size_t trip_inputs() const override { return 2; }

  Arrays joined_with(const Arrays& inputs, const Op& other,
                     const Arrays& other_inputs) const override {
    return join(inputs, dynamic_cast<const Scan&>(other).loop(other_inputs));
  }

  Arrays batch(const Arrays& inputs, const Flags& batched, const Size& members) const override {
    require_shared_sizes(*this, {batched[0]}, 0);
    return batch_scan(loop(inputs), trip({inputs, {}}), part(batched, 1), members);
  }

  Arrays expand(const Arrays& inputs) const override {
    // Written out, a loop takes compile time in proportion to its length.
    constexpr std::int64_t max_instructions = 1024;
    const Loop own = loop(inputs);
    const Size length(inputs[0]);
    if (!length.is_fixed() || length != Size(inputs[1]) || length == 0 ||
        length.fixed() > max_instructions) {
      return {};
    }
    const Graph graph = expand_graphs(own.graph);
    if (length.fixed() * std::ssize(graph.instructions) > max_instructions) {
      return {};
    }
    return step_by_step({name(), graph, own.layout, own.operands}, length.fixed()).flat();
  }

 private:
  Trip trip(const Primal& primal) const override {
    Trip trip(Size(primal.inputs[0]), reverse_);
    trip.steps = primal.inputs[1];
    return trip;
  }

  LoopValues with_step(const Arrays& inputs, const Arrays& init, const Arrays& xs,
                       StagedStep step) const override {
    return apply_scan(trip({inputs, {}}), init, xs, std::move(step));
  }

  std::int64_t most_steps(const Tensors& inputs) const override {
    return inputs[1].item<std::int64_t>();
  }

  std::shared_ptr<LoopOp> copy() const override {
    return std::make_shared<Scan>(runner().body().graph(), runner().layout(), reverse_);
  }

  LoopValues step_by_step(const Loop& loop, std::int64_t length) const {
    LoopValues totals{loop.init(), {}, Arrays(loop.layout.sums)};
    std::vector<Arrays> ys(loop.layout.ys, Arrays(length));
    for (std::int64_t round = 0; round < length; ++round) {
      const std::int64_t number = reverse_ ? length - 1 - round : round;
      Arrays rows;
      for (const Array& x : loop.xs()) {
        rows.push_back(squeeze(slice(x, 0, number, 1), {0}));
      }
      const LoopValues values = loop.step(number, totals.carry, rows);
      totals.carry = values.carry;
      for (std::size_t i = 0; i < ys.size(); ++i) {
        ys[i][number] = values.ys[i];
      }
      std::transform(totals.sums.begin(), totals.sums.end(), values.sums.begin(),
                     totals.sums.begin(), add_tangents);
    }
    for (const Arrays& rows : ys) {
      totals.ys.push_back(stack(rows));
    }
    return totals;
  }

  bool reverse_;
};

}  // namespace

LoopValues apply_scan(const Trip& trip, const Arrays& init, const Arrays& xs, StagedStep step) {
  LoopValues values =
      apply_lean(init, xs, std::move(step), [&](StagedStep& lean, const Arrays& operands) {
        LoopLayout layout = lean.layout;
        layout.ys += lean.graph.outputs.empty() ? 1 : 0;
        return apply_op(
            std::make_shared<Scan>(with_an_output(std::move(lean.graph)), layout, trip.reverse),
            joined(Arrays{trip.length, trip.steps}, operands));
      });
  values.control = {};
  return values;
}

}  // namespace pullback::detail

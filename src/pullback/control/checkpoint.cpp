#include "pullback/control/checkpoint.h"

#include <cstdint>
#include <numeric>
#include <utility>

#include "pullback/control/body.h"
#include "pullback/control/packing.h"
#include "pullback/control/proven_degrees.h"
#include "pullback/graph/formula.h"
#include "pullback/graph/graph_op.h"
#include "pullback/graph/lists.h"
#include "pullback/graph/parts.h"
#include "pullback/graph/rewritable.h"
#include "pullback/graph/trace.h"
#include "pullback/transforms/vmap.h"

namespace pullback {
namespace detail {
namespace {

enum class Pass : std::uint8_t { forward, reverse };

Arrays apply_checkpoint(Pass pass, FunctionRef<Arrays()> f);

class Checkpoint final : public Named<"checkpoint", GraphOp>,
                         public Rewritable,
                         public PassesDegrees {
 public:
  Checkpoint(Pass pass, Graph graph) : pass_(pass), body_(std::move(graph)) {}

  OpTraits traits() const override { return body_.traits(); }

  ArrayTypes infer(const Arrays& inputs) const override {
    return output_types(body_.graph(), inputs, name());
  }

  Tensors evaluate(const Tensors& inputs, const TensorTypes& /*types*/) const override {
    return body_.plan().run(inputs);
  }

  Arrays jvp(const Primal& primal, const Arrays& tangents) const override {
    Flags moving;
    const Arrays slopes = apply_checkpoint(pass_, [&] {
      const Arrays pushed = push_through(body_.graph(), primal.inputs, tangents).second;
      moving = which_defined(pushed);
      return chosen(pushed, moving);
    });
    return spread(slopes, moving);
  }

  Cotangents pull_back(const Primal& primal, const Cotangents& cotangents,
                       const Flags& wanted) const override {
    const auto pulled = [&] {
      return pull_through(body_.graph(), primal.inputs, cotangents, wanted).second;
    };
    if (innermost_trace() == nullptr) {
      return pulled();
    }
    const DeferredCotangents deferred("checkpoint", pulled);
    const Arrays packed = apply_checkpoint(Pass::reverse, [&] {
      return pack(deferred.resume(), deferred.packings(), primal.inputs, name());
    });
    return unpack(packed, deferred.packings());
  }

  Arrays batch(const Arrays& inputs, const Flags& batched, const Size& members) const override {
    return apply_checkpoint(
        pass_, [&] { return replay_batched(body_.graph(), {inputs, batched}, members).arrays; });
  }

  // A reverse pass stays closed, or what it computes again would be merged with the original.
  Arrays simplify(const Arrays& inputs) const override {
    return pass_ == Pass::forward ? replay(body_.graph(), inputs) : Arrays();
  }

  void lower(Formula& formula) const override {
    HeldGraph held{&body_.graph(), std::vector<std::size_t>(formula.inputs.size())};
    std::iota(held.inputs.begin(), held.inputs.end(), 0);
    formula.call(std::move(held));
  }

  Arrays expand(const Arrays& inputs) const override {
    return replay(expand_graphs(body_.graph()), inputs);
  }

  Arrays rewritten(const Arrays& inputs, Replay rewrite) const override {
    return apply_checkpoint(pass_, [&] { return rewrite(body_.graph(), inputs); });
  }

  Degrees degrees(const Degrees& inputs) const override {
    return degrees_of(body_.graph(), inputs);
  }

  std::vector<const Graph*> graphs() const override { return {&body_.graph()}; }
  std::string describe() const override { return body_.plan().describe(); }

 private:
  Pass pass_;
  Body body_;
};

Arrays apply_checkpoint(Pass pass, FunctionRef<Arrays()> f) {
  if (innermost_trace() == nullptr) {
    return f();
  }
  Staged staged = defer("checkpoint", f);
  const std::size_t count = staged.graph.outputs.size();
  const auto op = std::make_shared<Checkpoint>(pass, with_an_output(std::move(staged.graph)));
  return part(apply_op(op, std::move(staged.captures)), 0, count);
}

}  // namespace
}  // namespace detail

Function checkpoint(Function f) {
  return [f = std::move(f)](const Arrays& args) {
    detail::Parts results;
    const auto of_parts = detail::on_parts(f, {}, results);
    Arrays parts = detail::apply_checkpoint(detail::Pass::forward, [&] { return of_parts(args); });
    return results.join(std::move(parts));
  };
}

}  // namespace pullback

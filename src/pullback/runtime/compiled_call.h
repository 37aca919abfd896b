// The graph of a jitted function, and how a call to it runs.
//
// Inside `jit`, a branch or a loop, the graph is inlined. Under transformations that would run it
// operation by operation it stays one operation, whose rules are compiled calls again.
#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "pullback/core/lazy.h"
#include "pullback/graph/graph_op.h"
#include "pullback/runtime/hopeful_plan.h"
#include "pullback/runtime/unmasked_plan.h"

namespace pullback::detail {

class CompiledCall final : public GraphOp {
 public:
  // The first `sizes` inputs of the graph are the sizes that it leaves open.
  CompiledCall(Graph graph, std::size_t sizes);

  Arrays operator()(const Arrays& inputs) const;

  [[nodiscard]] const Graph& graph() const { return graph_; }

  [[nodiscard]] std::string_view name() const override { return "jit"; }
  [[nodiscard]] OpTraits traits() const override;
  [[nodiscard]] ArrayTypes infer(const Arrays& inputs) const override;
  [[nodiscard]] Tensors evaluate(const Tensors& inputs, const TensorTypes& types) const override;
  [[nodiscard]] Arrays jvp(const Primal& primal, const Arrays& tangents) const override;
  [[nodiscard]] Cotangents pull_back(const Primal& primal, const Cotangents& cotangents,
                                     const Flags& wanted) const override;
  [[nodiscard]] Arrays batch(const Arrays& inputs, const Flags& batched,
                             const Size& members) const override;
  [[nodiscard]] Arrays expand(const Arrays& inputs) const override;
  [[nodiscard]] std::vector<const Graph*> graphs() const override { return {&graph_}; }
  [[nodiscard]] std::string describe() const override;

 private:
  // A rule takes the inputs and further arrays. Cotangents serve for both those and its results,
  // since they can be zero, dense or slices.
  using Rule = FunctionRef<Cotangents(const Arrays& inputs, const Cotangents& more)>;

  struct CompiledRule {
    std::shared_ptr<const CompiledCall> call;
    std::vector<int> forms;  // Of the results.
  };

  [[nodiscard]] const HopefulPlan& plan() const;
  [[nodiscard]] const std::optional<UnmaskedPlan>& unmasked_plan() const;

  // `key` tells apart the rules that take arrays of the same types.
  Cotangents apply_rule(std::string key, const Arrays& inputs, const Cotangents& more,
                        Rule rule) const;

  Graph graph_;
  std::size_t sizes_;
  bool worth_keeping_whole_;
  bool is_visible_;
  Lazy<HopefulPlan> plan_;
  Lazy<std::optional<UnmaskedPlan>> unmasked_plan_;
  mutable std::mutex mutex_;
  mutable std::unordered_map<std::string, CompiledRule> rules_;
};

}  // namespace pullback::detail

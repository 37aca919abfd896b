#include "pullback/transforms/simplify.h"

#include <string>
#include <unordered_map>
#include <utility>

#include "pullback/graph/node.h"
#include "pullback/graph/stage.h"
#include "pullback/transforms/hoist_gathers.h"

namespace pullback::detail {
namespace {

// One pass that merges equal applications and takes the operations' shortcuts.
class Merger {
 public:
  Arrays apply(const OpPtr& op, Arrays inputs) {
    if (!op->traits().mergeable) {
      return shortest(op, inputs);
    }
    std::string key = text(op->name(), "[", op->attributes(), "]");
    for (const Array& input : inputs) {
      const void* identity = &output_of(input);
      key.append(reinterpret_cast<const char*>(&identity), sizeof identity);
    }
    const auto [entry, is_new] = applied_.try_emplace(std::move(key));
    if (is_new) {
      entry->second.outputs = shortest(op, inputs);
      entry->second.inputs = std::move(inputs);
    }
    return entry->second.outputs;
  }

  [[nodiscard]] bool took_shortcut() const { return took_shortcut_; }

 private:
  struct Application {
    Arrays inputs;  // Held so that their addresses stay theirs.
    Arrays outputs;
  };

  Arrays shortest(const OpPtr& op, const Arrays& inputs) {
    Arrays outputs = op->simplify(inputs);
    took_shortcut_ = took_shortcut_ || !outputs.empty();
    return outputs.empty() ? apply_op(op, inputs) : outputs;
  }

  std::unordered_map<std::string, Application> applied_;
  bool took_shortcut_ = false;
};

// What a shortcut applies is only seen by the next pass. Few graphs gain from more than this many.
constexpr int max_passes = 3;

Graph merge(Graph graph) {
  bool changed = true;
  for (int pass = 0; pass < max_passes && changed; ++pass) {
    graph = restage(graph, [&](const Arrays& inputs) {
      Merger merger;
      Arrays outputs = replay(graph, inputs, [&merger](const Instruction& step, Arrays operands) {
        return merger.apply(step.op, std::move(operands));
      });
      changed = merger.took_shortcut();
      return outputs;
    });
  }
  return graph;
}

}  // namespace

Graph simplify(const Graph& graph) {
  Graph merged = merge(graph);
  // A gather that has reached a join passes it in `merge`, and may then go on.
  for (int pass = 0; pass < max_passes; ++pass) {
    std::optional<Graph> hoisted = hoist_gathers(merged, pass == 0);
    if (!hoisted) {
      break;
    }
    merged = merge(std::move(*hoisted));
  }
  return merged;
}

}  // namespace pullback::detail

#include "pullback/transforms/simplify.h"

#include <utility>

#include "pullback/graph/graph_op.h"
#include "pullback/graph/stage.h"
#include "pullback/transforms/hoist_gathers.h"
#include "pullback/transforms/join_loops.h"
#include "pullback/transforms/merger.h"
#include "pullback/transforms/order_reads.h"
#include "pullback/transforms/prune.h"

namespace pullback::detail {
namespace {

// What a shortcut applies is only seen by the next pass. Few graphs gain from more than this many.
constexpr int max_passes = 3;

Graph merge_once(const Graph& graph, bool& changed) {
  return restage(graph, [&](const Arrays& inputs) {
    Merger merger;
    Arrays outputs = replay_live(graph, live_values(graph, Flags(graph.outputs.size(), true)),
                                 inputs, [&merger](const OpPtr& op, Arrays operands) {
                                   return merger.apply(op, std::move(operands));
                                 });
    // An input that a shortcut drops may have been the last reader of a loop's result.
    changed = merger.has_new_work() || (merger.took_shortcut() && holds_graphs(graph));
    return outputs;
  });
}

Graph merge(const Graph& graph) {
  bool changed = false;
  Graph merged = merge_once(graph, changed);
  for (int pass = 1; pass < max_passes && changed; ++pass) {
    merged = merge_once(merged, changed);
  }
  return merged;
}

}  // namespace

Graph simplify(const Graph& graph) {
  Graph merged = merge(graph);
  // Each order of derivative runs a loop once more.
  for (int pass = 0; pass < max_passes; ++pass) {
    const std::optional<Graph> joined = join_loops(merged);
    if (!joined) {
      break;
    }
    merged = merge(*joined);
  }
  // A gather that has reached a join passes it in `merge`, and may then go on.
  for (int pass = 0; pass < max_passes; ++pass) {
    const std::optional<Graph> hoisted = hoist_gathers(merged, pass == 0);
    if (!hoisted) {
      break;
    }
    merged = merge(*hoisted);
  }
  return with_reads_first(std::move(merged));
}

}  // namespace pullback::detail

#include "pullback/ode/model/model.h"

#include <algorithm>
#include <utility>

namespace pullback::detail::integration {
namespace {

bool any_marked(const ValueIds& ids, const Flags& marked) {
  return std::any_of(ids.begin(), ids.end(), [&](ValueId id) { return marked[id]; });
}

void mark(const ValueIds& ids, Flags& marked) {
  for (const ValueId id : ids) {
    marked[id] = true;
  }
}

void mark_sizes(const ValueType& type, Flags& marked) {
  for (const Extent& extent : type.shape) {
    if (!extent.is_fixed()) {
      marked[extent.value] = true;
    }
  }
}

}  // namespace

int Derivative::find(int source, unsigned block) const {
  if (block == 0) {
    return source;
  }
  const auto found = std::find(terms.begin(), terms.end(), Term{source, block});
  return found == terms.end() ? -1 : static_cast<int>(found - terms.begin());
}

bool Derivative::moves(int source) const {
  for (std::size_t i = 0; i < terms.size(); ++i) {
    if (terms[i].source == source && (terms[i].block != 0 || (is_reverse() && wanted[i]))) {
      return true;
    }
  }
  return false;
}

Derivative underived(const Model& model) {
  Derivative derivative;
  for (int source = 0; source < model.sources(); ++source) {
    derivative.terms.push_back({source, 0});
  }
  return derivative;
}

Derivative differentiated(const Derivative& derivative, const Flags& active) {
  Derivative next{derivative.order + 1, derivative.terms};
  for (std::size_t i = 0; i < derivative.terms.size(); ++i) {
    if (active[i]) {
      const Term& term = derivative.terms[i];
      next.terms.push_back({term.source, term.block | 1U << derivative.order});
    }
  }
  return next;
}

Graph pruned(Graph graph, ValueIds outputs, bool keep_effects) {
  Flags needed(graph.types.size());
  mark(outputs, needed);
  std::vector<Instruction> kept;
  for (auto step = graph.instructions.rbegin(); step != graph.instructions.rend(); ++step) {
    if (any_marked(step->outputs, needed) || (keep_effects && step->op->traits().effect)) {
      mark(step->inputs, needed);
      for (const ValueId id : step->outputs) {
        mark_sizes(graph.types[id], needed);
      }
      kept.push_back(std::move(*step));
    }
  }
  std::reverse(kept.begin(), kept.end());
  graph.instructions = std::move(kept);
  graph.outputs = std::move(outputs);
  return graph;
}

Flags size_inputs(const Graph& graph) {
  Flags sizes(graph.types.size());
  for (const ValueType& type : graph.types) {
    mark_sizes(type, sizes);
  }
  for (auto step = graph.instructions.rbegin(); step != graph.instructions.rend(); ++step) {
    if (any_marked(step->outputs, sizes)) {
      mark(step->inputs, sizes);
    }
  }
  Flags inputs;
  for (const ValueId id : graph.inputs) {
    const ValueType& type = graph.types[id];
    inputs.push_back(sizes[id] && type.dtype == DType::int64 && type.shape.empty());
  }
  return inputs;
}

}  // namespace pullback::detail::integration

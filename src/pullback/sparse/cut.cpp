#include "pullback/sparse/cut.h"

#include <algorithm>

#include "pullback/analysis/degrees.h"
#include "pullback/analysis/dependence.h"
#include "pullback/graph/algebra.h"
#include "pullback/graph/lists.h"
#include "pullback/graph/stage.h"
#include "pullback/ops/elementwise/arithmetic.h"
#include "pullback/ops/shape/shape.h"

namespace pullback::sparse::detail {
namespace {

using namespace pullback::detail;  // NOLINT(google-build-using-namespace)

Dims dims_of(const Graph& graph, ValueId id) { return known_type(graph.types[id])->dims; }
std::int64_t size_of(const Graph& graph, ValueId id) { return element_count(dims_of(graph, id)); }

// The values that depend on x and come before the cut.
Flags inner_values(const Graph& graph, const Flags& varies, bool& is_affine) {
  ValueIds spread{graph.inputs[0]};
  for (const Instruction& step : graph.instructions) {
    if (step.op->algebra().origin == Origin::gathered && varies[step.inputs[0]] &&
        size_of(graph, step.outputs[0]) > size_of(graph, step.inputs[0])) {
      spread.push_back(step.outputs[0]);
    }
  }
  const Flags feeds_gather = upstream(graph, spread);
  Flags inner = value_set(graph, {graph.inputs[0]});
  for (const Instruction& step : graph.instructions) {
    Degrees degrees;
    for (const ValueId id : step.inputs) {
      degrees.push_back(!varies[id] ? Degree::constant
                        : inner[id] ? Degree::affine
                                    : Degree::higher);
    }
    const Degree degree = degree_after(graph, step, degrees);
    const bool feeds =
        degree != Degree::constant && count_set(among(feeds_gather, step.outputs)) > 0;
    is_affine = is_affine && (!feeds || degree == Degree::affine);
    for (const ValueId id : step.outputs) {
      inner[id] = feeds || degree == Degree::affine;
    }
  }
  return inner;
}

}  // namespace

bool has_fixed_sizes(const Graph& graph) {
  return std::ranges::all_of(graph.types, [](auto& type) { return known_type(type).has_value(); });
}

std::optional<Cut> cut_after_gathers(const Graph& graph) {
  if (!has_fixed_sizes(graph)) {
    return std::nullopt;
  }
  const Graph live = extract(graph, graph.inputs, {graph.outputs[0]});
  const ValueId x = live.inputs[0];
  Cut cut;
  const Flags inner = inner_values(live, downstream(live, {x}), cut.is_affine);
  Flags is_read = value_set(live, live.outputs);
  for (const Instruction& step : live.instructions) {
    for (const ValueId id : step.inputs) {
      is_read[id] = is_read[id] || !inner[step.outputs[0]];
    }
  }
  const Flags moves = downstream(live, {x}, Through::derivatives);
  ValueIds parts;
  ValueIds others;
  std::int64_t size = 0;
  for (ValueId id = 0; id < std::ssize(inner); ++id) {
    if (inner[id] && is_read[id]) {
      (moves[id] ? parts : others).push_back(id);
      size += moves[id] ? size_of(live, id) : 0;
    }
  }
  if (size == 0 || parts == ValueIds{x}) {
    return std::nullopt;
  }
  const DType dtype = live.types[x].dtype;
  const Graph before = extract(live, live.inputs, joined(parts, others));
  cut.inner = restage(live, [&](const Arrays& inputs) {
    const Arrays results = replay(before, inputs);
    Arrays pieces;
    for (const Array& piece : part(results, 0, parts.size())) {
      pieces.push_back(ravel(astype(piece, dtype)));
    }
    return joined(Arrays{concat(pieces)}, part(results, parts.size()));
  });
  const ValueIds rest = joined(others, part(live.inputs, 1));
  ArrayTypes types{{dtype, {size}}};
  for (const ValueId id : rest) {
    types.push_back({live.types[id].dtype, shape_of(dims_of(live, id))});
  }
  const Graph after = extract(live, joined(parts, rest), live.outputs);
  const auto outer = [&](const Arrays& inputs) {
    Arrays pieces;
    std::int64_t start = 0;
    for (const ValueId id : parts) {
      const Array piece = slice(inputs[0], 0, start, size_of(live, id));
      pieces.push_back(astype(reshape(piece, shape_of(dims_of(live, id))), live.types[id].dtype));
      start += size_of(live, id);
    }
    return replay(after, joined(pieces, part(inputs, 1)));
  };
  cut.outer = stage("sparse.hessian", types, outer, Keep::fallible).graph;
  return cut;
}

}  // namespace pullback::sparse::detail

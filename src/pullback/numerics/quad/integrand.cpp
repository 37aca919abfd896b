#include "pullback/numerics/quad/integrand.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include "pullback/analysis/dependence.h"
#include "pullback/control/custom/custom_rule.h"
#include "pullback/graph/graph_op.h"
#include "pullback/graph/lists.h"
#include "pullback/ode/switches/switches.h"
#include "pullback/ops/elementwise/arithmetic.h"
#include "pullback/ops/families.h"
#include "pullback/ops/indexing/take.h"
#include "pullback/ops/reduce/reduce.h"
#include "pullback/ops/shape/create.h"
#include "pullback/ops/shape/join.h"
#include "pullback/transforms/tape.h"
#include "pullback/transforms/vmap.h"

namespace pullback::detail::quadrature {
namespace {

using integration::Freezer;

static_assert(crossed_margin == -integration::strictness);

// A node's graph takes its rows, whether the piece is finite, its modes, the source, place and
// modes of each edge, and the parameters from the first capture on.
constexpr std::size_t first_edge = 3;
constexpr std::size_t first_parameter = first_edge + 6;

// `f` at the place `x`, with its switches as the freezer says.
struct Frozen {
  Frozen(const Graph& f, const Array& x, const Arrays& captures, const Array& modes = {},
         const Array& held = {})
      : freezer(integration::Sharpness::all, modes, held) {
    std::vector<integration::Dependence> varies(1 + captures.size());
    varies[0] = integration::as_time;
    outputs = freezer.run(f, joined(Arrays{x}, captures), varies);
    margins = freezer.margins().empty() ? zeros({0}) : concat(freezer.margins());
  }

  Freezer freezer;
  Arrays outputs;
  Array margins;
};

// The graph of `body`, which takes arguments of the `types` and then the captures of `f`.
Graph with_captures(const Graph& f, const ArrayTypes& types,
                    FunctionRef<Arrays(const Arrays&, const Arrays&)> body) {
  Stage stage("quad");
  Arrays own;
  for (const ArrayType& type : types) {
    own.push_back(stage.argument(type));
  }
  Graph captures;
  captures.types = f.types;
  captures.inputs = part(f.inputs, 1);
  return stage.finish(body(own, arguments_like(stage, captures))).graph;
}

// A margin is also wanted where the rest of the integrand would fail.
Graph without_checks(const Graph& graph) { return extract(graph, graph.inputs, graph.outputs); }

// The graph for all the nodes at once, along a last axis of its first input.
Graph for_nodes(const Graph& graph) {
  Graph like = graph;
  like.types[graph.inputs[0]].shape.push_back({nodes});
  MappedAxes axes(graph.inputs.size());
  axes[0] = -1;
  return restage(like, vmap([&](const Arrays& inputs) { return replay(graph, inputs); }, axes));
}

// The derivative of the place x at which a margin m is zero: m_x x_dot = -m_p p_dot. The arguments
// are the guard, the modes and the captures.
Rule crossing_rule(const GraphPtr& margins) {
  const auto margin = [margins](const Array& x, const Arrays& args) {
    return Arrays{take_checked(replay(*margins, joined(Arrays{x}, part(args, 1)))[0], args[0], 0)};
  };
  const auto response = [margin](const Call& call, const Array& seed) {
    const Array& x = call.results[0];
    const Tape tape("quad", [&](const Arrays& own) { return margin(own[0], call.args); }, {x},
                    {true});
    return -chain(seed, 1 / or_zeros(tape.push_forward({ones_like(x)})[0], x));
  };
  const auto tape_of = [margin](const Call& call) {
    return Tape(
        "quad", [&](const Arrays& own) { return margin(call.results[0], own); }, call.args,
        call.moving);
  };
  const auto push = [response, tape_of](const Call& call, const Arrays& tangents) {
    const Array change = tape_of(call).push_forward(tangents)[0];
    return Arrays{change.defined() ? response(call, change) : Array()};
  };
  const auto pull = [response, tape_of](const Call& call, const Arrays& cotangents) {
    const Cotangents pulled = tape_of(call).pull_back({response(call, cotangents[0])});
    Arrays results;
    for (std::size_t i = 0; i < pulled.size(); ++i) {
      results.push_back(dense_cotangent(pulled[i], call.args[i], "quad"));
    }
    return results;
  };
  return {"quad", push, pull};
}

// Zero, with the derivatives of `x`.
Array motion_of(const Array& x) { return where(isfinite(x), x - stop_gradient(x), 0); }

// `edge` is a source, a place and the modes. The limits and the points are `given`.
Array motion_of_edge(const Arrays& edge, const Arrays& given, const Arrays& captures,
                     const GraphPtr& margins) {
  const Array& source = edge[0];
  const Array point = take_checked(given[2], maximum(source - first_point, 0), 0);
  Array x = where(source == 0, given[0],
                  where(source == 1, given[1], where(source >= first_point, point, 0)));
  if (margins != nullptr) {
    const Arrays args = joined(Arrays{maximum(-1 - source, 0), edge[2]}, captures);
    x = where(source < 0, attach_rule(crossing_rule(margins), args, {edge[1]})[0], x);
  }
  return motion_of(x);
}

// Fills in `switches`, and gives the graph from a place and the modes to the margins, if any.
GraphPtr find_switches(const Graph& f, Switches& switches) {
  const ArrayType scalar{DType::float64, {}};
  with_captures(f, {scalar}, [&](const Arrays& own, const Arrays& captures) {
    const Frozen natural(f, own[0], captures);
    switches.modes = natural.freezer.mode_count();
    switches.guards = natural.margins.shape(0).fixed();
    switches.hidden = natural.freezer.hidden_switch();
    return Arrays{own[0]};
  });
  if (switches.guards == 0) {
    return nullptr;
  }
  const ArrayType modes{DType::float64, {switches.modes}};
  const auto margins = std::make_shared<const Graph>(without_checks(
      with_captures(f, {scalar, modes}, [&](const Arrays& own, const Arrays& captures) {
        return Arrays{Frozen(f, own[0], captures, own[1]).margins};
      })));
  switches.crossed = std::make_shared<Body>(for_nodes(restage(*margins, [&](const Arrays& inputs) {
    return Arrays{any(replay(*margins, inputs)[0] <= crossed_margin)};
  })));
  const auto advance = [&](const Arrays& own, const Arrays& captures) {
    return Arrays{replay(*margins, joined(part(own, 0, 2), captures))[0],
                  Frozen(f, own[0], captures, own[1], own[2]).freezer.modes()};
  };
  switches.advance = std::make_shared<Body>(without_checks(
      with_captures(f, {scalar, modes, {DType::float64, {switches.guards}}}, advance)));
  return margins;
}

double epsilon_of(const Graph& node) {
  const Flags varies = downstream(node, {node.inputs[0]});
  for (std::size_t id = 0; id < varies.size(); ++id) {
    if (varies[id] && node.types[id].dtype == DType::float32) {
      return std::numeric_limits<float>::epsilon();
    }
  }
  return std::numeric_limits<double>::epsilon();
}

}  // namespace

Integrand::Integrand(Graph node, Layout layout)
    : node_(std::move(node)),
      layout_(std::move(layout)),
      panel_(for_nodes(node_)),
      epsilon_(epsilon_of(node_)) {}

std::shared_ptr<const Integrand> Integrand::of(const Graph& whole) {
  const std::size_t values = whole.outputs.size() - first_capture;
  const Graph f = extract_with_effects(whole, part(whole.outputs, 0, values));
  const Graph edges = extract(whole, whole.inputs, part(whole.outputs, values));
  const Graph expanded = expand_graphs(f);
  Layout layout{{}, std::vector<int>(values), values, f.inputs.size() - 1};
  const GraphPtr margins = find_switches(expanded, layout.switches);
  const ArrayType scalar{DType::float64, {}};
  const ArrayType modes{DType::float64, {layout.switches.modes}};
  const ArrayTypes edge{{DType::int64, {}}, scalar, modes};
  const ArrayTypes types =
      joined(ArrayTypes{{DType::float64, {int{rows}}}, scalar, modes}, edge, edge);
  Graph node = with_captures(f, types, [&](const Arrays& inputs, const Arrays& captures) {
    const Arrays given = replay(edges, joined(Arrays{inputs[1]}, captures));
    const Array low = motion_of_edge(part(inputs, first_edge, 3), given, captures, margins);
    const Array high = motion_of_edge(part(inputs, first_edge + 3, 3), given, captures, margins);
    const Arrays row = unstack(inputs[0]);
    const Array x = row[place] + row[low_share] * low + row[high_share] * high;
    Arrays outputs{Array(Tensor::scalar(false))};
    if (margins == nullptr) {
      outputs = joined(outputs, replay(f, joined(Arrays{x}, captures)));
    } else {
      const Frozen frozen(expanded, x, captures, inputs[2]);
      outputs = joined(Arrays{any(frozen.margins <= crossed_margin)}, frozen.outputs);
    }
    for (std::size_t k = 1; k < outputs.size(); ++k) {
      outputs[k] = chain(row[stretch] + inputs[1] * (high - low), outputs[k]);
    }
    return outputs;
  });
  return std::make_shared<Integrand>(std::move(node), std::move(layout));
}

Integrand::Layout Integrand::derived_layout() const {
  if (layout_.switches.hidden) {
    throw ValueError("quad: the integrand has a kink or jump inside a loop, at ",
                     *layout_.switches.hidden,
                     ". It cannot be located, so a derivative could miss it. Write the loop with "
                     "arrays or Python's `for`, or make the integrand smooth.");
  }
  Layout layout = layout_;
  layout.differentiated = layout.shapes.size();
  return layout;
}

std::shared_ptr<const Integrand> Integrand::pushed(const Flags& moving) const {
  Layout layout = derived_layout();
  layout.shapes = joined(layout.shapes, layout_.shapes);
  Stage stage("quad");
  const Arrays inputs = arguments_like(stage, node_);
  const Flags active = joined(Flags(first_parameter), moving);
  Arrays tangents;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    tangents.push_back(active[i] ? stage.argument(inputs[i].type()) : Array());
  }
  const Tape tape("quad", [&](const Arrays& own) { return replay(node_, own); }, inputs, active);
  Arrays outputs = tape.outputs();
  const Arrays slopes = tape.push_forward(tangents);
  for (std::size_t k = 1; k < slopes.size(); ++k) {
    outputs.push_back(or_zeros(slopes[k], tape.outputs()[k]));
  }
  return std::make_shared<Integrand>(stage.finish(outputs).graph, std::move(layout));
}

std::shared_ptr<const Integrand> Integrand::pulled(const Flags& seeded, const Flags& wanted) const {
  Layout layout = derived_layout();
  Stage stage("quad");
  const Arrays inputs = arguments_like(stage, node_);
  Cotangents seeds(1);
  for (std::size_t k = 0; k < seeded.size(); ++k) {
    const auto like = static_cast<std::size_t>(layout.shapes[k]);
    const ArrayType type{
        DType::float64,
        like == 0 ? Shape() : inputs[first_parameter + like - first_capture].shape()};
    seeds.emplace_back(seeded[k] ? stage.argument(type) : Array());
  }
  const Flags active = joined(Flags(first_parameter), wanted);
  const Tape tape("quad", [&](const Arrays& own) { return replay(node_, own); }, inputs, active);
  Arrays outputs = tape.outputs();
  const Cotangents slopes = tape.pull_back(seeds);
  for (std::size_t i = first_parameter; i < inputs.size(); ++i) {
    if (active[i]) {
      const Array slope = or_zeros(dense_cotangent(slopes[i], inputs[i], "quad"), inputs[i]);
      outputs.push_back(astype(slope, DType::float64));
      layout.shapes.push_back(static_cast<int>(i - first_parameter + first_capture));
    }
  }
  return std::make_shared<Integrand>(stage.finish(outputs).graph, std::move(layout));
}

Tensors Integrand::run(const Tensor& places, const Piece& piece, const Tensors& parameters) const {
  const bool is_finite = std::isfinite(piece.low.x) && std::isfinite(piece.high.x);
  Tensors inputs{places, Tensor::scalar(is_finite ? 1.0 : 0.0), piece.modes};
  for (const Edge* edge : {&piece.low, &piece.high}) {
    // For another kind of edge the rule of a crossing runs too, and is discarded.
    const bool is_switch = edge->source < 0;
    inputs.push_back(Tensor::scalar(edge->source));
    inputs.push_back(Tensor::scalar(is_switch ? edge->clear : places.data<double>()[nodes / 2]));
    inputs.push_back(is_switch ? edge->modes : piece.modes);
  }
  Tensors outputs = panel_.plan().run(joined(std::move(inputs), part(parameters, first_capture)));
  for (Tensor& output : outputs) {
    output = output.dense("quad").contiguous();
  }
  return outputs;
}

}  // namespace pullback::detail::quadrature

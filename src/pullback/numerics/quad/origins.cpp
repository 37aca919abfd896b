#include "pullback/numerics/quad/origins.h"

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "pullback/graph/lists.h"
#include "pullback/graph/node.h"

namespace pullback::detail::quadrature {
namespace {

// Each node of the quadrature pays for the derivative of what is repeated.
constexpr std::int64_t most_elements = 64;
constexpr std::size_t most_operations = 128;

using Nodes = std::set<const Node*>;

bool is_small(const Array& x) {
  return is_fixed(x.shape()) && element_count(fixed_dims(x.shape())) <= most_elements;
}

bool can_repeat(const Array& x) {
  const Node& node = *x.node();
  if (node.op == nullptr || node.outputs.size() != 1 || !is_small(x)) {
    return false;
  }
  const OpTraits traits = node.op->traits();
  return traits.mergeable && !traits.fallible && !traits.blocks_derivatives &&
         std::ranges::all_of(node.inputs, is_small);
}

bool may_move(const Array& x) { return x.is_traced() && is_floating(x.dtype()); }

// The arrays, and the nearest of those that they come from.
Nodes origins_of(Arrays arrays) {
  Nodes found;
  for (std::size_t i = 0; i < arrays.size(); ++i) {
    const Array x = arrays[i];
    if (may_move(x) && found.insert(x.node().get()).second && found.size() <= most_operations &&
        can_repeat(x)) {
      arrays.insert(arrays.end(), x.node()->inputs.begin(), x.node()->inputs.end());
    }
  }
  return found;
}

class Repeater {
 public:
  Repeater(const Arrays& captures, const Arrays& edges)
      : of_captures_(origins_of(captures)), of_edges_(origins_of(edges)) {}

  // `x` itself, unless it comes from something shared.
  Array operator()(const Array& x) {
    const Node* node = x.node().get();
    if (!(of_captures_.contains(node) || of_edges_.contains(node)) || !can_repeat(x)) {
      return x;
    }
    if (!repeated_.contains(node)) {
      Arrays inputs;
      bool is_needed = false;
      for (const Array& input : node->inputs) {
        inputs.push_back((*this)(input));
        is_needed = is_needed || !inputs.back().is(input) || is_shared(input.node().get());
      }
      repeated_[node] = is_needed ? apply_op(node->op, inputs)[0] : x;
    }
    return repeated_[node];
  }

 private:
  [[nodiscard]] bool is_shared(const Node* node) const {
    return of_captures_.contains(node) && of_edges_.contains(node);
  }

  Nodes of_captures_;
  Nodes of_edges_;
  std::map<const Node*, Array> repeated_;
};

}  // namespace

Staged with_common_origins(const Staged& integrand, const Arrays& edges) {
  Repeater repeat(integrand.captures, edges);
  const auto both = [&](const Arrays& x) {
    Arrays inputs = joined(integrand.captures, edges);
    std::ranges::transform(inputs, inputs.begin(), std::ref(repeat));
    const std::size_t count = integrand.captures.size();
    return joined(replay(integrand.graph, joined(x, part(inputs, 0, count))), part(inputs, count));
  };
  return stage("quad", {{DType::float64, {}}}, both, Keep::everything);
}

}  // namespace pullback::detail::quadrature

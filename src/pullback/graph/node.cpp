#include "pullback/graph/node.h"

#include <utility>

#include "pullback/core/recycling.h"
#include "pullback/graph/trace.h"

namespace pullback::detail {

// The outermost destructor frees the whole history in a loop: a graph may be millions deep.
Node::~Node() {
  thread_local Arrays* pending = nullptr;
  if (inputs.empty()) {
    return;
  }
  if (pending != nullptr) {
    pending->insert(pending->end(), std::make_move_iterator(inputs.begin()),
                    std::make_move_iterator(inputs.end()));
    return;
  }
  Arrays queue = std::move(inputs);
  pending = &queue;
  while (!queue.empty()) {
    const Array last = std::move(queue.back());
    queue.pop_back();
  }
  pending = nullptr;
}

std::shared_ptr<Node> make_node(Output only) { return make_recycled<Node>(std::move(only)); }

std::shared_ptr<Node> make_node(Tensor value) {
  return make_recycled<Node>(Output{{value.dtype(), shape_of(value.dims())}, std::move(value)});
}

void throw_undefined() { throw ValueError("An array is undefined: it was never given a value."); }

Arrays outputs_of(const std::shared_ptr<Node>& node) {
  Arrays outputs;
  outputs.reserve(node->outputs.size());
  for (std::size_t i = 0; i < node->outputs.size(); ++i) {
    outputs.emplace_back(node, static_cast<int>(i));
  }
  return outputs;
}

Array settled(const Array& x) {
  if (x.is_complex()) {
    return Array::of_parts(settled(x.part(0)), settled(x.part(1)));
  }
  const bool has_history =
      x.node()->trace != nullptr || x.node()->op != nullptr || x.node()->outputs.size() > 1;
  return has_history && live_levels(x) == 0 ? Array(output_of(x).value) : x.with_weak(false);
}

}  // namespace pullback::detail

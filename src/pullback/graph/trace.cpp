#include "pullback/graph/trace.h"

#include <algorithm>
#include <bit>
#include <queue>
#include <utility>

#include "pullback/graph/algebra.h"
#include "pullback/graph/parts.h"

namespace pullback::detail {
namespace {

constexpr int max_depth = 64;

struct ThreadTraces {
  Trace* stack[max_depth] = {};
  int depth = 0;
  std::uint64_t serial = 0;
};

thread_local ThreadTraces traces;

// Only outer tapes ever see it: graphs leave it out.
class Watch final : public Op {
 public:
  std::string_view name() const override { return "watch"; }
  Algebra algebra() const override { return {.origin = Origin::passed_on}; }
  ArrayTypes infer(const Arrays& inputs) const override { return {inputs[0].type()}; }
  Tensors evaluate(const Tensors& inputs, const TensorTypes&) const override { return inputs; }
  Arrays jvp(const Primal&, const Arrays& tangents) const override { return tangents; }
  Cotangents vjp(const Primal&, const Arrays& cotangents, const Flags&) const override {
    return {cotangents[0]};
  }
  Arrays batch(const Arrays& inputs, const Flags&, const Size&) const override { return inputs; }
};

const OpPtr& watch_op() {
  static const OpPtr op = std::make_shared<Watch>();
  return op;
}

}  // namespace

std::shared_ptr<Trace> Trace::begin(Kind kind, std::string_view caller, Keep keep) {
  if (traces.depth == max_depth) {
    throw TraceError(caller, ": transformations may nest ", max_depth,
                     " deep. Is a transformed function calling itself?");
  }
  auto trace = std::make_shared<Trace>();
  trace->kind = kind;
  trace->keep = keep;
  trace->caller = caller;
  trace->depth = traces.depth;
  trace->first_serial = traces.serial;
  if (Trace* outer = innermost_trace()) {
    trace->parent = outer->shared_from_this();
    trace->staging = outer->staging;
    trace->derivatives = outer->derivatives;
    trace->keeper = outer->keeper;
  }
  trace->staging |= kind == Kind::staging ? trace->bit() : 0;
  trace->derivatives |= kind == Kind::derivative ? trace->bit() : 0;
  if (keep != Keep::dependent) {
    trace->keeper = trace.get();
  }
  traces.stack[traces.depth++] = trace.get();
  return trace;
}

void Trace::end() {
  if (running.exchange(false)) {
    traces.depth = depth;
    effects.clear();
  }
}

Array Trace::argument(ArrayType type, std::string name) {
  if (is_complex(type.dtype)) {
    throw TypeError(caller, " does not take complex numbers. Give it their two parts.");
  }
  auto node = make_node({std::move(type), Tensor(), bit()});
  if (!name.empty()) {
    node->name = std::make_unique<const std::string>(std::move(name));
  }
  enter_in_trace(*node, bit());
  return {std::move(node), 0};
}

Array Trace::watch(const Array& x) {
  require_real(caller, x);
  const Levels outer = live_levels(x);
  auto node = make_node({x.type(), output_of(x).value, outer | bit()});
  if (outer != 0) {
    node->op = watch_op();
    node->inputs = {x};
  }
  enter_in_trace(*node, bit());
  return Array(std::move(node), 0).with_weak(x.is_weak());
}

Array Trace::hide(const Array& x) const {
  if (!tracks(x)) {
    return x;
  }
  const Levels outer = live_levels(x) & ~bit();
  auto node = make_node({x.type(), output_of(x).value, outer});
  if (outer != 0) {
    node->op = watch_op();
    node->inputs = {x};
    enter_in_trace(*node, outer);
  }
  return Array(std::move(node), 0).with_weak(x.is_weak());
}

std::uint64_t Trace::age() const { return traces.serial - first_serial; }

bool Trace::tracks(const Array& x) const { return (live_levels(x) & bit()) != 0; }

// A node is made after its inputs. So going from the latest to the earliest, all the ways to a node
// are found before its turn comes, and its repeats come together.
std::vector<std::shared_ptr<Node>> Trace::history(const Arrays& roots) const {
  std::priority_queue<std::pair<std::uint64_t, const Array*>> found;
  const auto visit = [&](const Arrays& arrays) {
    for (const Array& x : arrays) {
      if (x.defined() && tracks(x)) {
        found.emplace(x.node()->serial, &x);
      }
    }
  };
  std::vector<std::shared_ptr<Node>> nodes;
  for (visit(roots); !found.empty();) {
    const std::shared_ptr<Node>& node = found.top().second->node();
    found.pop();
    if (nodes.empty() || nodes.back() != node) {
      nodes.push_back(node);
      visit(node->inputs);
    }
  }
  std::reverse(nodes.begin(), nodes.end());
  return nodes;
}

Trace* innermost_trace() { return traces.depth > 0 ? traces.stack[traces.depth - 1] : nullptr; }

Levels live_levels(const Array& x) {
  if (!x.defined()) {
    throw_undefined();
  }
  if (is_complex(output_of(x).type.dtype)) {
    return live_levels(x.part(0)) | live_levels(x.part(1));
  }
  Levels levels = output_of(x).levels;
  const Trace* trace = x.node()->trace.get();
  for (; levels != 0; trace = trace->parent.get()) {
    if ((levels & trace->bit()) == 0) {
      continue;
    }
    if (trace->running) {
      if (trace->depth >= traces.depth || traces.stack[trace->depth] != trace) {
        throw TraceError("A value that `", trace->caller,
                         "` is tracing was used on another thread. ",
                         "A trace belongs to its thread: use `vmap` for parallel work.");
      }
      break;
    }
    if (trace->kind != Trace::Kind::derivative) {
      throw TraceError("A traced value, made at ", x.node()->line, ", has leaked out of `",
                       trace->caller, "` and has no numbers. Return it from the function, ",
                       "instead of storing it outside.");
    }
    levels &= ~trace->bit();
  }
  return levels;
}

Trace& trace_of(Levels levels) { return *traces.stack[std::bit_width(levels) - 1]; }

void enter_in_trace(Node& node, Levels levels) {
  node.trace = trace_of(levels).shared_from_this();
  node.serial = ++traces.serial;
  node.line = current_line();
}

bool is_watch(const Node& node) { return node.op == watch_op(); }

}  // namespace pullback::detail

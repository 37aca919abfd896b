#include "pullback/graph/stage.h"

#include <cstring>
#include <map>
#include <unordered_map>
#include <utility>

#include "pullback/core/memory.h"
#include "pullback/graph/parts.h"
#include "pullback/graph/trace.h"

namespace pullback::detail {
namespace {

// Room for the constants of a long graph, whose list of types would otherwise double for them.
constexpr std::size_t spare_values = 16;
// The graph's long lists cannot reuse the memory of nodes. These hold about 25 MB.
constexpr std::size_t nodes_between_releases = 100'000;

// Numbers the values of a trace, sorting those from outside it into constants and captures.
class GraphBuilder {
 public:
  explicit GraphBuilder(const Trace& trace) : trace_(trace) {}

  Staged build(const Arrays& arguments, const Arrays& outputs) {
    Graph& graph = staged_.graph;
    Arrays roots = trace_.effects;
    roots.insert(roots.end(), outputs.begin(), outputs.end());
    if (trace_.age() > nodes_between_releases) {
      release_free_memory();
    }
    std::vector<std::shared_ptr<Node>> nodes = trace_.history(roots);
    if (!nodes.empty()) {
      first_serial_ = nodes.front()->serial;
      by_serial_.resize(nodes.back()->serial - first_serial_ + 1, -1);
    }
    graph.instructions.reserve(nodes.size());
    operands_.reserve(5 * nodes.size());
    graph.types.reserve(nodes.size() + arguments.size() + spare_values);
    // Scalars first, since they may be the sizes of earlier arguments.
    graph.inputs.resize(arguments.size());
    for (const bool scalars : {true, false}) {
      for (std::size_t i = 0; i < arguments.size(); ++i) {
        if ((arguments[i].rank() == 0) == scalars) {
          graph.inputs[i] = define(arguments[i]);
        }
      }
    }
    // The trace is over, so its nodes are freed as they are read, and the graph takes their memory.
    for (std::shared_ptr<Node>& node : nodes) {
      if (node->op != nullptr) {
        add_instruction(node);
      }
      if (node->trace.get() == &trace_) {  // Another may be on a tape that has leaked.
        node->op = nullptr;
        node->inputs = Arrays();
      }
      node = nullptr;
      if ((&node - nodes.data() + 1) % nodes_between_releases == 0) {
        release_free_memory();
      }
    }
    fill_in_operands();
    for (const Array& output : outputs) {
      graph.outputs.push_back(id_of(output));
    }
    graph.inputs.insert(graph.inputs.end(), capture_ids_.begin(), capture_ids_.end());
    return std::move(staged_);
  }

 private:
  void add_instruction(const std::shared_ptr<Node>& node) {
    if (is_watch(*node)) {
      const ValueId id = id_of(node->inputs[0]);
      place_of(Array(node, 0)) = id;
      return;
    }
    operands_.push_back(static_cast<ValueId>(node->inputs.size()));
    for (const Array& input : node->inputs) {
      operands_.push_back(id_of(input));
    }
    operands_.push_back(static_cast<ValueId>(node->outputs.size()));
    for (int k = 0; k < std::ssize(node->outputs); ++k) {
      operands_.push_back(define(Array(node, k)));
    }
    staged_.graph.instructions.push_back({.op = node->op, .line = node->line});
  }

  // Only now, or these small lists would lie among the nodes and keep every page of them in use.
  void fill_in_operands() {
    auto next = operands_.begin();
    for (Instruction& instruction : staged_.graph.instructions) {
      for (ValueIds* ids : {&instruction.inputs, &instruction.outputs}) {
        ids->assign(next + 1, next + 1 + *next);
        next += 1 + *next;
      }
    }
  }

  // Where the id of `x` is kept, which is -1 until it has one.
  ValueId& place_of(const Array& x) {
    const std::uint64_t offset = x.node()->serial - first_serial_;
    if (offset < by_serial_.size() && x.output() == 0 && x.is_traced()) {
      return by_serial_[offset];
    }
    return ids_.try_emplace(&output_of(x), -1).first->second;
  }

  ValueId id_of(const Array& x) {
    const bool traced = x.is_traced();
    if (!traced && x.rank() == 0) {
      return scalar_constant(x);
    }
    if (const ValueId known = place_of(x); known >= 0) {
      return known;
    }
    if (!traced) {
      return constant(x);
    }
    const ValueId id = define(x);
    capture_ids_.push_back(id);
    staged_.captures.push_back(x.with_weak(false));
    return id;
  }

  ValueId constant(const Array& x) {
    const ValueId id = define(x);
    staged_.graph.constants.push_back({id, settled(x)});
    return id;
  }

  // Equal scalars share an id, so that equal operations on them can merge.
  ValueId scalar_constant(const Array& x) {
    std::uint64_t bits = 0;
    std::memcpy(&bits, x.value().data(), size_of(x.dtype()));
    const auto [entry, is_new] = scalars_.try_emplace({x.dtype(), bits});
    if (is_new) {
      entry->second = constant(x);
    }
    return entry->second;
  }

  ValueId define(const Array& x) {
    ValueType type{x.dtype(), {}};
    for (const Size& size : x.shape()) {
      type.shape.push_back(size.is_fixed() ? Extent{size.fixed()} : Extent{0, id_of(size)});
    }
    const auto id = static_cast<ValueId>(staged_.graph.types.size());
    staged_.graph.types.push_back(std::move(type));
    place_of(x) = id;
    return id;
  }

  const Trace& trace_;
  Staged staged_;
  ValueIds capture_ids_;
  ValueIds operands_;  // For each instruction its inputs and its outputs, each after their count.
  std::uint64_t first_serial_ = 0;
  ValueIds by_serial_;  // Most ids are here, which is far faster than a map of millions.
  std::unordered_map<const Output*, ValueId> ids_;
  std::map<std::pair<DType, std::uint64_t>, ValueId> scalars_;
};

}  // namespace

Stage::Stage(std::string_view caller, Keep keep)
    : trace_(Trace::begin(Trace::Kind::staging, caller, keep)) {}

Stage::~Stage() { trace_->end(); }

Array Stage::argument(ArrayType type, std::string name) {
  return arguments_.emplace_back(trace_->argument(std::move(type), std::move(name)));
}

Staged Stage::finish(const Arrays& outputs) {
  for (const Array& output : outputs) {
    require_real(trace_->caller, output);
  }
  Staged staged = GraphBuilder(*trace_).build(arguments_, outputs);
  trace_->end();
  return staged;
}

Staged stage(std::string_view caller, const ArrayTypes& types, ArraysFunction f, Keep keep) {
  Stage stage(caller, keep);
  Arrays arguments;
  arguments.reserve(types.size());
  for (const ArrayType& type : types) {
    arguments.push_back(stage.argument(type));
  }
  return stage.finish(f(arguments));
}

Arrays arguments_like(Stage& stage, const Graph& like) {
  // A size may come after the input that has it, so shapes are filled in once all exist.
  Arrays arguments;
  std::unordered_map<ValueId, Array> by_id;
  for (const ValueId id : like.inputs) {
    by_id[id] = arguments.emplace_back(stage.argument({like.types[id].dtype, {}}));
  }
  for (const ValueId id : like.inputs) {
    Shape& shape = by_id[id].node()->outputs[0].type.shape;
    for (const Extent& extent : like.types[id].shape) {
      shape.push_back(extent.is_fixed() ? Size(extent.fixed) : Size(by_id.at(extent.value)));
    }
  }
  return arguments;
}

Graph restage(const Graph& like, ArraysFunction f) {
  Stage stage("a transformation", Keep::fallible);
  Staged staged = stage.finish(f(arguments_like(stage, like)));
  if (!staged.captures.empty()) {
    throw TraceError("A rule uses a traced value, made at ", staged.captures[0].node()->line,
                     ", that is not one of its arguments. Pass it as an argument.");
  }
  return std::move(staged.graph);
}

ArrayTypes types_of(const Arrays& arrays) {
  ArrayTypes types;
  types.reserve(arrays.size());
  for (const Array& x : arrays) {
    types.push_back(x.type());
  }
  return types;
}

}  // namespace pullback::detail

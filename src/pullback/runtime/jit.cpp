#include "pullback/runtime/jit.h"

#include <algorithm>
#include <functional>
#include <map>
#include <mutex>
#include <utility>

#include "pullback/graph/node.h"
#include "pullback/graph/parts.h"
#include "pullback/graph/stage.h"
#include "pullback/graph/visible.h"
#include "pullback/ops/shape/size.h"
#include "pullback/runtime/compiled_call.h"
#include "pullback/runtime/trace_cache.h"

namespace pullback {
namespace detail {
namespace {

// Which axes of a call's arguments are open, and which of those share a size.
struct Layout {
  struct Symbol {
    std::string name;
    Size outer;  // If an outer trace has left the size open, that size.
  };

  Layout(const Arrays& args, const ShapeSpecs& shapes) {
    if (!shapes.empty() && shapes.size() != args.size()) {
      throw ValueError("jit: `shapes` has ", shapes.size(), " entries for ", args.size(),
                       " arrays.");
    }
    for (std::size_t i = 0; i < args.size(); ++i) {
      const Shape& shape = args[i].shape();
      const ShapeSpec* spec = !shapes.empty() && shapes[i] ? &*shapes[i] : nullptr;
      if (spec != nullptr && spec->size() != shape.size()) {
        throw ShapeError("jit: array ", i, " has shape ", shape, ", but `shapes` gives it ",
                         spec->size(), spec->size() == 1 ? " axis." : " axes.",
                         shape.empty() ? " A list is a tree here: make it an array first." : "");
      }
      for (std::size_t axis = 0; axis < shape.size(); ++axis) {
        axes.push_back(spec != nullptr ? entry((*spec)[axis]) : entry(shape[axis]));
      }
    }
  }

  std::int64_t entry(const SizeSpec& spec) {
    if (spec.length && *spec.length < 0) {
      throw ValueError("jit: a size in `shapes` is ", *spec.length, ". Use None for any size.");
    }
    return spec.length ? *spec.length : symbol({spec.name, 0});
  }

  std::int64_t entry(const Size& size) {
    return size.is_fixed() ? size.fixed() : symbol({"", size});
  }

  std::int64_t symbol(const Symbol& wanted) {
    auto index = static_cast<std::int64_t>(symbols.size());
    if (!wanted.name.empty()) {
      index = by_name.try_emplace(wanted.name, index).first->second;
    } else if (!wanted.outer.is_fixed()) {
      index = by_outer.try_emplace(&output_of(wanted.outer), index).first->second;
    }
    if (index == std::ssize(symbols)) {
      symbols.push_back(wanted);
    }
    return ~index;
  }

  // For each axis of each argument in turn: its length, or ~index of its symbol.
  Dims axes;
  std::vector<Symbol> symbols;
  std::map<std::string, std::int64_t> by_name;
  std::map<const Output*, std::int64_t> by_outer;
};

// The inputs of the graph: the size of each symbol, then the arguments, checked against those.
Arrays graph_inputs(const Layout& layout, const Arrays& args) {
  Arrays inputs(layout.symbols.size());
  inputs.reserve(inputs.size() + args.size());
  auto entry = layout.axes.begin();
  for (std::size_t i = 0; i < args.size(); ++i) {
    Array arg = args[i];
    for (int axis = 0; axis < arg.rank(); ++axis, ++entry) {
      if (*entry < 0 && !inputs[~*entry].defined()) {
        inputs[~*entry] = arg.shape(axis);
        continue;
      }
      const Size size = *entry < 0 ? Size(inputs[~*entry]) : Size(*entry);
      arg = conform(arg, axis, size, [&] {
        return text("jit: array ", i, " has shape ", args[i].shape(), ", but by `shapes` its axis ",
                    axis, " must be ", *entry < 0 ? text(layout.symbols[~*entry].name, " = ") : "",
                    size);
      });
    }
    inputs.push_back(std::move(arg));
  }
  return split_parts(std::move(inputs));
}

Staged trace_call(ArraysFunction f, const Arrays& args, const Layout& layout, Parts& results) {
  graph_inputs(layout, args);  // A call that does not fit is refused before the function sees it.
  const Silence lifted(false);
  Stage stage("jit");
  Shape sizes;
  for (Layout::Symbol symbol : layout.symbols) {
    sizes.emplace_back(stage.argument({DType::int64, {}}, std::move(symbol.name)));
  }
  Arrays arguments;
  auto entry = layout.axes.begin();
  for (const Array& arg : args) {
    ArrayType type = arg.type();
    for (Size& size : type.shape) {
      size = *entry < 0 ? sizes[~*entry] : Size(*entry);
      ++entry;
    }
    arguments.push_back(argument_by_parts(stage, std::move(type)).with_weak(arg.is_weak()));
  }
  const Arrays outputs = f(arguments);
  results = Parts(outputs);
  return stage.finish(results.split(outputs));
}

}  // namespace

std::string signature(const Arrays& args, const ShapeSpecs& shapes) {
  const Layout layout(args, shapes);
  std::string key(reinterpret_cast<const char*>(layout.axes.data()),
                  layout.axes.size() * sizeof(std::int64_t));
  for (const Array& arg : args) {
    key += {static_cast<char>(arg.dtype()), static_cast<char>(arg.is_weak()),
            static_cast<char>(arg.rank())};
  }
  return key;
}

struct Executable::State {
  State(ArraysFunction f, const Arrays& args, const ShapeSpecs& shapes) : layout(args, shapes) {
    Staged staged = trace_call(f, args, layout, results);
    call = std::make_shared<CompiledCall>(std::move(staged.graph), layout.symbols.size());
    captures = std::move(staged.captures);
    for (Layout::Symbol& symbol : layout.symbols) {
      symbol.outer = 0;
    }
  }

  Layout layout;
  Parts results;
  std::shared_ptr<const CompiledCall> call;
  Arrays captures;
};

Executable::Executable(ArraysFunction f, const Arrays& args, const ShapeSpecs& shapes)
    : state_(std::make_shared<State>(f, args, shapes)) {}

bool Executable::is_reusable() const { return state_->captures.empty(); }
const Graph& Executable::graph() const { return state_->call->graph(); }
std::string Executable::describe() const { return state_->call->describe(); }

Arrays Executable::operator()(const Arrays& args) const {
  Arrays inputs = graph_inputs(state_->layout, args);
  const Arrays& captures = state_->captures;
  inputs.insert(inputs.end(), captures.begin(), captures.end());
  // A trace that serves one call is not worth compiling derivatives of.
  const bool once = std::any_of(captures.begin(), captures.end(), std::mem_fn(&Array::is_traced));
  return state_->results.join(once ? replay(graph(), inputs) : (*state_->call)(inputs));
}

}  // namespace detail

Function jit(Function f, ShapeSpecs shapes) {
  struct Traces {
    std::mutex mutex;
    detail::TraceCache<detail::Executable> cache;
  };
  return [f = std::move(f), shapes = std::move(shapes),
          traces = std::make_shared<Traces>()](const Arrays& args) {
    std::string key = detail::signature(args, shapes);
    std::unique_lock lock(traces->mutex);
    if (const detail::Executable* found = traces->cache.find(0, key)) {
      const detail::Executable known = *found;
      lock.unlock();
      return known(args);
    }
    lock.unlock();
    const detail::Executable fresh(f, args, shapes);
    if (fresh.is_reusable()) {
      const std::lock_guard relock(traces->mutex);
      if (traces->cache.entries().size() == detail::most_traces) {
        traces->cache = {};
      }
      traces->cache.add(0, std::move(key), fresh);
    }
    return fresh(args);
  };
}

std::string explain(const Function& f, const Arrays& args, const ShapeSpecs& shapes) {
  return detail::Executable(f, args, shapes).describe();
}

}  // namespace pullback

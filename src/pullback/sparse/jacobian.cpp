#include "pullback/sparse/jacobian.h"

#include <ranges>
#include <utility>

#include "pullback/analysis/dependence.h"
#include "pullback/graph/algebra.h"
#include "pullback/graph/lists.h"
#include "pullback/graph/stage.h"
#include "pullback/ops/elementwise/arithmetic.h"
#include "pullback/ops/indexing/take.h"
#include "pullback/ops/shape/create.h"
#include "pullback/ops/shape/shape.h"
#include "pullback/ops/shape/size.h"
#include "pullback/sparse/hessian.h"
#include "pullback/transforms/record.h"

namespace pullback::sparse {
namespace {

using pullback::detail::Graph;
using pullback::detail::Staged;
using pullback::detail::Tape;

// Below this a second analysis would cost more than it could save.
constexpr std::int64_t many_passes = 32;

Array end_to_end(const char* caller, const Arrays& arrays, std::string_view what) {
  Arrays parts;
  for (const Array& x : arrays) {
    if (!is_floating(x.dtype())) {
      throw TraceError(caller, ": ", what, " must be floats, but one is ", x.dtype(), ".");
    }
    if (!is_fixed(x.shape())) {
      throw TraceError(caller, ": a sparse matrix has a fixed pattern, but one of ", what,
                       " has the open shape ", x.shape(), ".");
    }
    parts.push_back(ravel(x));
  }
  return parts.empty() ? zeros({0}) : parts.size() == 1 ? parts[0] : concat(parts);
}

Arrays split_like(const Array& vector, const Arrays& like) {
  Arrays arrays;
  Size start = 0;
  for (const Array& x : like) {
    const Size count = element_count(x.shape());
    arrays.push_back(astype(reshape(slice(vector, 0, start, count), x.shape()), x.dtype()));
    start = start + count;
  }
  return arrays;
}

// `f`, traced as a function of the vector `x`, which holds the arguments at `argnums`.
struct Flattened {
  Flattened(const char* caller, const Function& f, const Arrays& args,
            const std::vector<int>& argnums, FunctionRef<Array(const Arrays&)> join_results) {
    const auto partial = pullback::detail::with_others_fixed(caller, f, args, argnums);
    x = end_to_end(caller, partial.primals, "the arguments").with_weak(false);
    staged = pullback::detail::stage(caller, {x.type()}, [&](const Arrays& own) {
      return Arrays{join_results(partial.f(split_like(own[0], partial.primals)))};
    });
  }

  Arrays operator()(const Arrays& own) const {
    return replay(staged.graph, pullback::detail::joined(own, staged.captures));
  }

  Array x;
  Staged staged;
};

detail::Sparsity sparsity_of(const char* caller, const Graph& graph) {
  detail::Sparsity sparsity = detail::find_sparsity(graph, 0);
  if (sparsity.pattern == nullptr) {
    throw ValueError(caller, ": the pattern has more than 2^27 entries. A value that depends on ",
                     "every input and reaches every result fills it: a mean, a dense product, or ",
                     "a look-up at indices that are traced.");
  }
  return sparsity;
}

// Whether the result has a derivative in something that `stop_gradient` has cut from the first
// input. Its Hessian need not be symmetric then.
bool has_stopped_part(const Graph& graph) {
  const Flags varies = downstream(graph, {graph.inputs[0]});
  Flags counts = value_set(graph, graph.outputs);
  for (const auto& step : graph.instructions | std::views::reverse) {
    if (pullback::detail::count_set(pullback::detail::among(counts, step.outputs)) == 0) {
      continue;
    }
    if (step.op->traits().blocks_derivatives && varies[step.outputs[0]]) {
      return true;
    }
    const std::size_t arguments = step.op->algebra().rule_arguments.value_or(step.inputs.size());
    for (const auto id : pullback::detail::part(step.inputs, 0, arguments)) {
      counts[id] = counts[id] || is_floating(graph.types[id].dtype);
    }
  }
  return false;
}

// The Hessian's values at `pattern`. Undefined if a pass for each colour is as cheap.
Array assembled(const Flattened& f, const Pattern& pattern) {
  if (has_stopped_part(f.staged.graph)) {
    return {};
  }
  const detail::Hessian hessian(f.staged.graph);
  const Pattern::Merged& whole = pattern.symmetrised();
  if (!hessian.is_assembled() || *whole.pattern != *hessian.pattern()) {
    return {};
  }
  const Array values = hessian.values(pullback::detail::joined(Arrays{f.x}, f.staged.captures));
  return pullback::detail::take_checked(values, index_array(whole.entries), 0);
}

}  // namespace

MatrixFunction jacobian(Function f, std::vector<int> argnums) {
  return [f = std::move(f), argnums = std::move(argnums)](const Arrays& args) {
    const char* caller = "sparse.jacobian";
    const Flattened flat(caller, f, args, argnums, [&](const Arrays& results) {
      return end_to_end(caller, results, "the results");
    });
    const detail::Sparsity sparsity = sparsity_of(caller, flat.staged.graph);
    const Tape tape(caller, flat, {flat.x}, {true}, Tape::Role::user);
    return Matrix(sparsity.pattern, detail::Colouring(sparsity).values(tape, flat.x));
  };
}

MatrixFunction hessian(ScalarFunction f, std::vector<int> argnums) {
  const Function listed = [f = std::move(f)](const Arrays& args) { return Arrays{f(args)}; };
  return [listed, argnums = std::move(argnums)](const Arrays& args) {
    const char* caller = "sparse.hessian";
    const Flattened flat(caller, listed, args, argnums, [&](const Arrays& y) {
      end_to_end(caller, y, "the results");
      return y[0];
    });
    const Function gradient = grad([&](const Arrays& x) { return flat(x)[0]; });
    const Staged slopes = pullback::detail::stage(caller, {flat.x.type()}, gradient);
    const detail::Sparsity sparsity = sparsity_of(caller, slopes.graph);
    const detail::Colouring colouring(sparsity);
    Array values = colouring.passes() > many_passes ? assembled(flat, *sparsity.pattern) : Array();
    if (!values.defined()) {
      values = colouring.values(Tape(caller, gradient, {flat.x}, {true}, Tape::Role::user), flat.x);
    }
    return Matrix(sparsity.pattern, values);
  };
}

}  // namespace pullback::sparse

#include "pullback/root/equations.h"

#include <utility>

#include "pullback/graph/graph_op.h"
#include "pullback/graph/lists.h"
#include "pullback/linalg/lu.h"
#include "pullback/ops/shape/create.h"
#include "pullback/sparse/factor_ops.h"
#include "pullback/transforms/jacobian.h"
#include "pullback/transforms/tape.h"

namespace pullback::detail::newton {
namespace {

// Up to here the dense search, which bounds the error of each unknown, costs no more.
constexpr std::int64_t most_dense_unknowns = 48;
// A pattern is used if it fills no more than this part of the matrix.
constexpr double fullest_pattern = 0.5;

Arrays evaluate(const Graph& graph, const Array& x, Arrays parameters) {
  parameters.insert(parameters.begin(), x);
  return replay(graph, parameters);
}

// Only in those that move: another may be a constant inside a function with a custom rule.
Tape tape_in_parameters(const Graph& graph, const Call& call) {
  const auto f = [&](const Arrays& own) { return evaluate(graph, call.results[0], own); };
  return {"root", f, call.args, call.moving};
}

Tape tape_in_unknowns(const Graph& graph, const Array& x, const Arrays& parameters) {
  const auto f = [&](const Arrays& own) { return evaluate(graph, own[0], parameters); };
  return {"root", f, {x}, {true}};
}

// The slopes of the first `count` outputs, or of the residuals alone if there is no forward mode.
Arrays slopes_of(const Tape& tape, const Array& x, std::size_t count) {
  try {
    return jacobian(Mode::forward, tape, {x}, count);
  } catch (const TraceError&) {
    // A custom rule may have reverse mode alone.
    return jacobian(Mode::reverse, tape, {x}, 1);
  }
}

Array inverse_jacobian(const Graph& graph, const Call& call) {
  const Array& x = call.results[0];
  const Array jacobian = slopes_of(tape_in_unknowns(graph, x, call.args), x, 1)[0];
  if (x.shape(0) != 1) {
    return invert(jacobian);
  }
  // The derivative of 1 / J passes through 1 / J^2, which in some units is out of range.
  const Array unit = 1 / stop_gradient(jacobian);
  return where(isfinite(unit) & (unit != 0), unit * (1 / (unit * jacobian)), unit);
}

std::shared_ptr<const SparseJacobian> sparse_jacobian_of(const Graph& graph) {
  const Extent size = graph.types[graph.inputs[0]].shape[0];
  if (!size.is_fixed() || size.fixed <= most_dense_unknowns) {
    return nullptr;
  }
  const sparse::detail::Sparsity sparsity = sparse::detail::find_sparsity(graph, 0);
  if (sparsity.pattern == nullptr) {
    throw ValueError(
        "root: the Jacobian of these ", size.fixed, " equations has more than 2^27 ",
        "entries. A value that depends on every unknown and reaches every equation ",
        "fills it. Make such a value, as a mean is, an unknown with its own equation.");
  }
  const auto whole = static_cast<double>(size.fixed * size.fixed);
  return static_cast<double>(sparsity.pattern->size()) > fullest_pattern * whole
             ? nullptr
             : std::make_shared<SparseJacobian>(
                   SparseJacobian{sparsity.pattern, sparse::detail::Colouring(sparsity)});
}

// -J^-1 b or -J^-T b, at the root.
Array response(const Graph& graph, const SparseJacobian* jacobian, const Call& call, const Array& b,
               bool transposed) {
  if (jacobian == nullptr) {
    const Array inverse = inverse_jacobian(graph, call);
    return -times(transposed ? matrix_transpose(inverse) : inverse, b);
  }
  const Array& x = call.results[0];
  const sparse::Matrix matrix(jacobian->pattern,
                              jacobian->colouring.values(tape_in_unknowns(graph, x, call.args), x));
  return -solve_with(sparse::detail::factor(matrix, sparse::detail::Factoring::lu).factored, b,
                     transposed);
}

}  // namespace

Equations::Equations(Graph graph)
    : graph_(std::make_shared<const Graph>(std::move(graph))),
      expanded_(std::make_shared<const Graph>(expand_graphs(*graph_))),
      rounding_(*expanded_),
      sparse_(sparse_jacobian_of(*graph_)) {}

Assessment Equations::assess(const Array& x, const Arrays& parameters) const {
  // Its outputs are the residuals, the sources of rounding, and then every value.
  Graph exposed = *expanded_;
  const ValueIds sources = rounding_.can_sweep() ? rounding_.sources() : ValueIds();
  const ValueIds ids = rounding_.can_sweep() ? all_values(*expanded_) : ValueIds();
  exposed.outputs.insert(exposed.outputs.end(), sources.begin(), sources.end());
  exposed.outputs.insert(exposed.outputs.end(), ids.begin(), ids.end());

  const Tape tape = tape_in_unknowns(exposed, x, parameters);
  const Arrays slopes = slopes_of(tape, x, 1 + sources.size());
  Record record{.values = Arrays(ids.empty() ? 0 : exposed.types.size()),
                .slopes = {slopes.begin() + 1, slopes.end()}};
  for (std::size_t i = 0; i < ids.size(); ++i) {
    record.values[ids[i]] = tape.outputs()[1 + sources.size() + i];
  }
  const Array inverse = invert(slopes[0]);
  return {tape.outputs()[0], slopes[0], inverse, rounding_.at(x, slopes[0], inverse, record)};
}

Arrays Equations::assess_sparsely(const Array& x, const Arrays& parameters) const {
  const Tape tape = tape_in_unknowns(*graph_, x, parameters);
  return {tape.outputs()[0], sparse_->colouring.values(tape, x),
          rounding_.of_residuals(joined(Arrays{x}, parameters))};
}

// Differentiating f(x, p) = 0 gives f_x x_dot = -f_p p_dot. Both rules are evaluated at the root,
// which has them as its derivative, so they hold to any order.
Rule Equations::implicit_rule() const {
  const auto push = [graph = graph_, sparse = sparse_](const Call& call, const Arrays& tangents) {
    const Array change = tape_in_parameters(*graph, call).push_forward(tangents)[0];
    return Arrays{change.defined() ? response(*graph, sparse.get(), call, change, false) : Array()};
  };
  const auto pull = [graph = graph_, sparse = sparse_](const Call& call, const Arrays& cotangents) {
    const Array weights = response(*graph, sparse.get(), call, cotangents[0], true);
    const Cotangents pulled = tape_in_parameters(*graph, call).pull_back({weights});
    Arrays results(pulled.size());
    for (std::size_t i = 0; i < pulled.size(); ++i) {
      results[i] = pulled[i].values.defined() ? materialize(pulled[i], call.args[i]) : Array();
    }
    return results;
  };
  return {"root", push, pull};
}

// The search needs the inverse to judge its steps and the conditioning. The rules use it too, since
// in a product a zero cotangent silences a member that has failed, and in a solve it does not.
Array invert(const Array& matrix) {
  if (matrix.shape(0) == 1) {
    return 1 / matrix;
  }
  return linalg::detail::lu_solve(linalg::detail::factor_scaled(matrix),
                                  eye(matrix.shape(0), matrix.dtype()));
}

Array times(const Array& matrix, const Array& vector) {
  return sum(chain(matrix, vector), Axes{-1});
}

}  // namespace pullback::detail::newton

// Differentiating g(x, p) = 0, where g is the gradient of f, gives H x_dot = -g_p p_dot. The search
// has left H and its factors, so a rule reuses their numbers and gives them a derivative of their
// own. All is evaluated at the minimum, which has these rules, so they hold to any order.
#include "pullback/optim/argmin/minimum.h"

#include <algorithm>
#include <utility>

#include "pullback/analysis/dependence.h"
#include "pullback/control/custom/custom_rule.h"
#include "pullback/graph/debug_nans.h"
#include "pullback/graph/lists.h"
#include "pullback/linalg/cholesky.h"
#include "pullback/ops/elementwise/failed.h"
#include "pullback/ops/elementwise/math.h"
#include "pullback/ops/reduce/reduce.h"
#include "pullback/ops/shape/create.h"
#include "pullback/ops/shape/size.h"
#include "pullback/optim/argmin/deferred.h"
#include "pullback/optim/argmin/search.h"
#include "pullback/root/equations.h"
#include "pullback/root/unknowns.h"
#include "pullback/sparse/factor_ops.h"

namespace pullback::detail::descent {
namespace {

using ObjectivePtr = std::shared_ptr<const Objective>;

// Up to here dense algebra is unrolled, and runs the members of a batch on lanes.
constexpr std::int64_t most_unrolled_unknowns = 8;
// Up to here a dense Hessian is better than an analysis for each new set of indices or sizes.
constexpr std::int64_t most_blind_unknowns = 32;

bool is_small(const Objective& objective) {
  return objective.hessian.pattern()->height <= most_unrolled_unknowns;
}

Arrays materialized(const Cotangents& cotangents, const Arrays& like) {
  Arrays results(cotangents.size());
  for (std::size_t i = 0; i < results.size(); ++i) {
    results[i] = cotangents[i].values.defined() ? materialize(cotangents[i], like[i]) : Array();
  }
  return results;
}

// The derivative of the Hessian's entries, in the unknowns and the parameters.
Rule hessian_rule(const char* caller, const ObjectivePtr& objective) {
  const auto tape_of = [=](const Call& call) {
    const auto f = [&](const Arrays& own) { return Arrays{objective->hessian.values(own)}; };
    return Tape(caller, f, call.args, call.moving, Tape::Role::user);
  };
  return {caller,
          [=](const Call& call, const Arrays& seeds) { return tape_of(call).push_forward(seeds); },
          [=](const Call& call, const Arrays& seeds) {
            return materialized(tape_of(call).pull_back({seeds[0]}), call.args);
          }};
}

// The Hessian at the minimum, from the numbers and the token that the search gave.
class FinalHessian {
 public:
  FinalHessian(const char* caller, const ObjectivePtr& objective, const Arrays& inputs,
               const Array& numbers, const Array& token)
      : factored_{objective->hessian.pattern(), sparse::detail::Factoring::cholesky,
                  attach_rule(hessian_rule(caller, objective), inputs, {numbers})[0], token} {
    if (is_small(*objective)) {
      // In these units no power of an entry leaves the range.
      const sparse::Pattern& pattern = *factored_.pattern;
      const Array dense = pattern.size() == pattern.height * pattern.height
                              ? reshape(factored_.values, {pattern.height, pattern.height})
                              : sparse::Matrix(factored_.pattern, factored_.values).todense();
      units_ = 1 / sqrt(stop_gradient(diagonal(dense)));
      scaled_ = expand_dims(units_, 1) * dense * units_;
    }
  }

  [[nodiscard]] Array solve(const Array& b) const {
    return scaled_.defined()
               ? chain(units_, newton::times(newton::invert(scaled_), chain(units_, b)))
               : solve_with(factored_, b);
  }

  [[nodiscard]] Array logdet() const {
    return scaled_.defined() ? 2 * sum(log(diagonal(linalg::cholesky_ex(scaled_).factor) / units_))
                             : logdet_of(factored_);
  }

  [[nodiscard]] Array inverse_diagonal() const {
    return scaled_.defined()
               ? units_ * diagonal(newton::invert(scaled_)) * units_
               : sparse::Matrix(factored_.pattern, selected_inverse_of(factored_)).diagonal();
  }

 private:
  sparse::detail::Factored factored_;
  Array units_;
  Array scaled_;  // Undefined unless it is small.
};

// Its arguments are the Hessian's numbers, their token and the parameters.
Rule implicit_rule(const char* caller, const ObjectivePtr& objective) {
  const auto gradient_tape = [=](const Call& call) {
    const auto f = [&](const Arrays& own) {
      return Arrays{objective->sided_gradient(joined(call.results, part(own, 2)))};
    };
    return Tape(caller, f, call.args, call.moving, Tape::Role::user);
  };
  const auto response = [=](const Call& call, const Array& b) {
    const Arrays inputs = joined(call.results, part(call.args, 2));
    return -FinalHessian(caller, objective, inputs, call.args[0], call.args[1]).solve(b);
  };
  const auto push = [=](const Call& call, const Arrays& tangents) {
    const Array change = gradient_tape(call).push_forward(tangents)[0];
    return Arrays{change.defined() ? response(call, change) : Array()};
  };
  const auto pull = [=](const Call& call, const Arrays& cotangents) {
    return materialized(gradient_tape(call).pull_back({response(call, cotangents[0])}), call.args);
  };
  return {caller, push, pull};
}

// From the start and the parameters to the status, the culprit, its place, x and the extra.
Arrays solve(const Request& request, const Graph& graph, const Arrays& inputs) {
  if (inputs[0].shape(0) == 0) {
    const Array extra = request.extra == Extra::logdet ? sum(inputs[0]) : inputs[0];
    const Arrays all{Array(+found), Array(0), Array(0.0), inputs[0], extra};
    return part(all, 0, request.extra == Extra::none ? 4 : 5);
  }
  const auto objective = std::make_shared<const Objective>(request.caller, graph);
  const Outcome outcome =
      search(objective, constants_of(inputs),
             {.factors = !is_small(*objective), .determinant = request.extra != Extra::none});
  const Arrays parameters = part(inputs, 1);
  const Arrays left = constants_of({outcome.hessian, outcome.token});
  const Array x = attach_rule(implicit_rule(request.caller, objective), joined(left, parameters),
                              {outcome.x})[0];
  Arrays results{outcome.status, outcome.culprit, outcome.place, x};
  if (request.extra != Extra::none) {
    const FinalHessian hessian(request.caller, objective, joined(Arrays{x}, parameters), left[0],
                               left[1]);
    results.push_back(request.extra == Extra::variances ? hessian.inverse_diagonal()
                                                        : hessian.logdet());
  }
  return results;
}

// The same, but put off until the program runs if the pattern depends on what is not yet known.
Arrays solve_or_defer(const Request& request, Graph graph, const Arrays& inputs) {
  Flags fixed = size_inputs(graph);
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    fixed[i] = fixed[i] || (is_integer(inputs[i].dtype()) && inputs[i].rank() > 0);
  }
  const Size size = inputs[0].shape(0);
  if (size.is_fixed() && (size.fixed() <= most_blind_unknowns || count_set(fixed) == 0)) {
    return solve(request, graph, inputs);
  }
  const DType dtype = inputs[0].dtype();
  std::vector<DeferredResult> results{{DType::int64}, {DType::int64}, {DType::float64}, {dtype, 0}};
  if (request.extra == Extra::variances) {
    results.push_back({dtype, 0});
  } else if (request.extra == Extra::logdet) {
    results.push_back({dtype});
  }
  const auto later = [request, graph = std::move(graph)](const Arrays& known) {
    const Staged staged = stage(request.caller, {known[0].type()}, [&](const Arrays& x) {
      return replay(graph, joined(x, part(known, 1)));
    });
    return solve(request, staged.graph, joined(Arrays{known[0]}, staged.captures));
  };
  return apply_deferred(later, inputs, fixed, std::move(results));
}

Staged trace_objective(const Request& request, const ScalarFunction& f,
                       const newton::Unknowns& unknowns) {
  return stage(request.caller, {unknowns.flat().type()}, [&](const Arrays& x) {
    const Array value = f(unknowns.split(x[0]));
    if (!value.defined() || !is_floating(value.dtype())) {
      throw TypeError(request.caller, ": `f` must return a real float, but gives ",
                      value.defined() ? text(value.dtype()) : "nothing", ".");
    }
    if (value.rank() != 0) {
      throw ShapeError(request.caller, ": `f` must return a scalar, but gives shape ",
                       value.shape(), ". Sum its terms.");
    }
    return Arrays{value};
  });
}

void raise_unless_found(const Request& request, const Arrays& results) {
  const auto check = [&](Status status, const std::string& message, const Arrays& values) {
    require(results[0] != +status, ErrorKind::root, text(request.caller, ": ", message), values);
  };
  const Arrays where{results[1], results[2]};
  const std::string place = text("where ", request.unknown, " {} is {}");
  check(not_finite,
        text("f or one of its first two derivatives is NaN or infinite at `", request.start, "`.",
             request.advice),
        {});
  check(unbounded,
        text("there is no minimum: f falls without bound. The search ended ", place, "."), where);
  check(
      flat,
      text(
          "there is no isolated minimum: f is flat ", place, ", to the accuracy of its ",
          "curvature. It may not depend on that ", request.unknown, ", or only together with ",
          "others, or may level off towards infinity: add a prior or a penalty. Or one term is so ",
          "much stiffer than the others that rounding hides them.", request.advice),
      where);
  if (request.extra != Extra::none) {
    check(
        rough,
        text("rounding would change the result by about {}: the Hessian in the effects is nearly ",
             "singular, or they vary by little more than their own rounding.", request.advice),
        {results[2]});
  }
  check(kink,
        text("there is no smooth minimum: the search ended at a kink or a jump of f, ", place,
             ". Smooth it, as sqrt(x**2 + small) does for abs(x)."),
        where);
  check(edge,
        text("there is no minimum inside the domain of f: it falls towards points at which it ",
             "fails or is not finite, ", place, ". Transform a bounded ", request.unknown,
             ", as by a logarithm."),
        where);
  check(lost,
        text("the search for a minimum did not converge, and ended ", place, ". Start nearer, or ",
             "lower the `rtol` of a solve in f."),
        where);
}

}  // namespace

Minimum find_minimum(const Request& request, const ScalarFunction& f, const Arrays& x0) {
  const NanBoundary boundary;  // A search may meet NaN on its way.
  newton::Unknowns unknowns = newton::Unknowns::starting_at(x0);
  Staged staged = trace_objective(request, f, unknowns);
  if (unknowns.settle(staged.graph.types[staged.graph.outputs[0]].dtype)) {
    staged = trace_objective(request, f, unknowns);
  }
  const Arrays inputs = joined(Arrays{unknowns.flat()}, staged.captures);
  Arrays results = solve_or_defer(request, std::move(staged.graph), inputs);
  if (request.raises) {
    raise_unless_found(request, results);
  }
  // Where a check cannot raise, as in a right-hand side, NaN rejects the step.
  // Beside a determinant x stays as it is, so that f at x shares its work with the rules.
  for (std::size_t i = request.extra == Extra::logdet ? 4 : 3; i < results.size(); ++i) {
    results[i] = nan_unless(results[0] == +found, results[i]);
    if (request.raises) {
      boundary.check(results[i]);
    }
  }
  return {unknowns.split(results[3]), request.extra == Extra::logdet ? results[4] : Array(),
          request.extra == Extra::variances ? unknowns.split(results[4]) : Arrays()};
}

}  // namespace pullback::detail::descent

#include "pullback/ode/system/manifold.h"

#include <utility>

#include "pullback/ops/elementwise/arithmetic.h"
#include "pullback/ops/families.h"
#include "pullback/ops/indexing/take.h"
#include "pullback/ops/shape/create.h"
#include "pullback/transforms/derivatives.h"

namespace pullback::detail::integration {

Array jacobian_entries(const Problem& problem, const Array& t, const Array& y, const Array& modes,
                       const Arrays& parameters) {
  const auto f = [&](const Arrays& x) { return Arrays{problem.slope(t, x[0], modes, parameters)}; };
  return problem.jacobian().colouring.values(Tape("ode.solve", f, {y}, {true}), y);
}

Manifold::Manifold(const Problem& problem, const Array& t, const Array& y, Array modes,
                   const Arrays& parameters)
    : problem_(problem), modes_(std::move(modes)), parameters_(parameters) {
  if (!problem.model.has_constraints()) {
    return;
  }
  algebraic_ = index_array(problem.model.algebraic);
  is_algebraic_ = scatter_add(ones(algebraic_.shape()), algebraic_, 0, problem.size) != 0;
  Arrays fixed = parameters;
  for (Array& parameter : fixed) {
    parameter = parameter.defined() && is_floating(parameter.dtype()) ? stop_gradient(parameter)
                                                                      : parameter;
  }
  const JacobianPattern& jacobian = problem.jacobian();
  const Array entries =
      jacobian_entries(problem, stop_gradient(t), stop_gradient(y), modes_, fixed);
  const sparse::Matrix slopes(jacobian.constraints,
                              take_checked(entries, index_array(jacobian.constraint_entries), 0));
  factors_ = sparse::detail::factor(slopes, sparse::detail::Factoring::lu).factored;
}

Array Manifold::undoing(const Array& change) const {
  // NOLINTNEXTLINE(bugprone-unchecked-optional-access): only a DAE asks.
  const Array step = solve_with(*factors_, -take_checked(change, algebraic_, 0));
  return scatter_add(step, algebraic_, 0, problem_.size);
}

// Each step of Newton's method with the Jacobian held makes one more derivative right.
Array Manifold::project(const Array& t, Array y, int order) const {
  for (int i = 0; i < order && factors_; ++i) {
    const Array f = problem_.slope(t, y, modes_, parameters_);
    y = y + undoing(f - stop_gradient(f));
  }
  return y;
}

Array Manifold::slope(const Array& t, const Array& y, int order) const {
  const Array f = problem_.slope(t, project(t, y, order), modes_, parameters_);
  return factors_ ? where(is_algebraic_, 0.0, f) : f;
}

Array Manifold::rate(const Array& t, const Array& y, const Array& correction) const {
  if (!factors_) {
    return slope(t, y, 0) + correction;
  }
  const auto f = [&](const Arrays& x) {
    return Arrays{problem_.slope(x[0], x[1], modes_, parameters_)};
  };
  const Tape tape("ode.solve", f, {t, y}, {true, true});
  const Array own = where(is_algebraic_, 0.0, tape.outputs()[0] + correction);
  return own + undoing(or_zeros(tape.push_forward({ones({}), own})[0], y));
}

}  // namespace pullback::detail::integration

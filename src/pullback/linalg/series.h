// Derivatives of any order from a perturbation series.
//
// Differentiating the first-order rule of a spectral function divides by gaps between values that
// the function itself never needed to tell apart. So the factors are frozen, and the function is
// written as a series in the change of the matrix: value + term(1, change) + term(2, change) + ...
// The change is zero, and each term is worked out only when a derivative of its order is taken.
#pragma once

#include <functional>

#include "pullback/linalg/arguments.h"

namespace pullback::linalg::detail {

// The terms of an `order`, from 1 on, shaped like the values: they and their lower derivatives in
// `change` must be zero. It may use no array but its arguments.
using SeriesTerm = std::function<Arrays(int order, const Array& change, const Arrays& operands)>;

// `values`, which were computed from `stop_gradient(a)`, with the series as their dependence on
// `a`. They and the operands may depend on other things in the ordinary way. Any may be complex,
// and a term must be so exactly where its value is.
Arrays with_series(const Arrays& values, const Array& a, const Arrays& operands,
                   const SeriesTerm& term);

// The term of `order` in the iteration x += correction(x) from `start`, if each step is right to
// one order more than the last. Newton's method with a frozen Jacobian is such an iteration.
Array iteration_term(int order, const Array& start, FunctionRef<Array(const Array&)> correction);

}  // namespace pullback::linalg::detail

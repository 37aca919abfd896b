// Forward and reverse mode. They nest with each other, `vmap` and `jit` in any order.
#pragma once

#include <functional>
#include <utility>
#include <vector>

#include "pullback/graph/op.h"

namespace pullback {

using Function = std::function<Arrays(const Arrays&)>;
using ScalarFunction = std::function<Array(const Arrays&)>;

struct Jvp {
  Arrays outputs;
  Arrays tangents;
};

// f(primals), and its derivative along `tangents`. An undefined tangent is zero.
Jvp jvp(const Function& f, const Arrays& primals, const Arrays& tangents);

struct Vjp {
  Arrays outputs;
  // From a cotangent for each output to one for each primal. It may be called many times, and an
  // undefined cotangent is zero.
  Function back;
};

Vjp vjp(const Function& f, const Arrays& primals);

// The gradient of a scalar, for each of the arguments at `argnums`.
Function grad(ScalarFunction f, std::vector<int> argnums = {0});
// The same, with the value first.
Function value_and_grad(ScalarFunction f, std::vector<int> argnums = {0});

// `x`, as a constant to every derivative.
Array stop_gradient(const Array& x);

// A reverse rule from a forward one: the transpose of `op.jvp`, which is linear in its tangents.
Cotangents transpose_jvp(const Op& op, const Primal& primal, const Arrays& cotangents,
                         const Flags& wanted);

namespace detail {

// The outputs of `f`, of which the first is a scalar, and then that one's gradients.
Arrays outputs_and_gradients(const Function& f, const Arrays& primals);

}  // namespace detail
}  // namespace pullback

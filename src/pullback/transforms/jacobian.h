// Whole derivatives: Jacobians and Hessians.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "pullback/transforms/derivatives.h"

namespace pullback {

// The Jacobian as blocks: for each result y in turn, one for each argument x at `argnums`, with the
// axes of y and then those of x. `f` runs once. Forward mode then costs a pass for each element of
// the arguments, and reverse mode one for each element of the results.
//
// The block of a complex y is d Re y / dx + i d Im y / dx, and that of a complex x is
// dy / d Re x + i dy / d Im x, like the gradient. Where both are complex it raises TypeError.
Function jacfwd(Function f, std::vector<int> argnums = {0});
Function jacrev(Function f, std::vector<int> argnums = {0});

// The blocks of the Hessian, row by row.
Function hessian(ScalarFunction f, std::vector<int> argnums = {0});

// The Hessian at `primals` times `tangents`, for the cost of a few gradients: an array for each
// primal. An undefined tangent is zero.
Arrays hvp(const ScalarFunction& f, const Arrays& primals, const Arrays& tangents);

namespace detail {

class Tape;
struct Recording;

enum class Mode : std::uint8_t { forward, reverse };

// The blocks for the first `count` outputs of a tape that tracks all of `primals`.
Arrays jacobian(Mode mode, const Tape& tape, const Arrays& primals, std::size_t count);
// The same for the first `count` results of a user's function.
Arrays jacobian(Mode mode, const Recording& recording, std::size_t count);

}  // namespace detail
}  // namespace pullback

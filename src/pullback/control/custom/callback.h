#pragma once

#include "pullback/transforms/derivatives.h"

namespace pullback {

// Calls outside code on the numbers of `args`, when they are known: under `jit`, each time the
// program runs, and under `vmap`, once for each member. It must return arrays of the given types.
//
// `f` must be a pure function that any thread may call: a call whose results nothing reads may be
// dropped. It has no derivative, so use it inside `custom_vjp` or `custom_jvp`.
Arrays callback(Function f, const ArrayTypes& result_types, const Arrays& args);

}  // namespace pullback

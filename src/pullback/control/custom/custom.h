// Functions with derivative rules of their own. A rule is written in public operations and may call
// the function itself, so every order works. Outside `jit`, `vmap` and loops, all see numbers.
//
// `f` may not capture a value that is being differentiated, since its rule would not know of it.
// A rule runs when the derivative is taken, which may be long after `f` was traced: it must own
// what it refers to. `name` is for errors.
#pragma once

#include <functional>
#include <string>

#include "pullback/transforms/derivatives.h"

namespace pullback {

// A tangent for each result, linear in the arguments' `tangents`, which are zeros for integers.
// Undefined is zero.
using JvpRule = std::function<Arrays(const Arrays& primals, const Arrays& tangents)>;

// Reverse mode transposes the rule.
Function custom_jvp(std::string name, Function f, JvpRule rule);

struct Saved {
  Arrays outputs;    // Those of `f`.
  Arrays residuals;  // What the backward rule needs.
};

using ForwardRule = std::function<Saved(const Arrays& primals)>;
// A cotangent for each argument, from one for each result. Undefined is zero.
using BackwardRule = std::function<Arrays(const Arrays& residuals, const Arrays& cotangents)>;

// Forward mode transposes `backward`, and raises unless that is linear and free of callbacks.
Function custom_vjp(std::string name, Function f, ForwardRule forward, BackwardRule backward);

namespace detail {

// A front end's own form of TraceError derives from this, so that the engine can recognise it.
struct HostTraceError {};

// For a front end whose backward rule depends on what the forward one saved, such as its tree.
struct SavedWithRule {
  Saved saved;
  BackwardRule backward;
};

using PairedRule = std::function<SavedWithRule(const Arrays& primals)>;

Arrays call_with_vjp(const std::string& name, const Function& f, const PairedRule& forward,
                     const Arrays& args);

}  // namespace detail
}  // namespace pullback

// Giving values a derivative that does not come from how they were computed.
//
// The values are computed in the open, on constants to every derivative, and one operation then
// ties them to the arguments. So they fuse, batch, unroll and show their switches as any others do,
// and the operation is dropped once a program is prepared to run.
#pragma once

#include <functional>
#include <string>

#include "pullback/transforms/derivatives.h"

namespace pullback::detail {

// One call of a function, as its rule sees it.
struct Call {
  Arrays args;
  Arrays results;  // These have the rule as their derivative.
  Arrays kept;
  Flags moving;  // The arguments in which the derivative is taken.
};

// It is given no undefined array, but may return some.
using Derivative = std::function<Arrays(const Call&, const Arrays& seeds)>;

// If one direction is missing, it is the transpose of the other, which is checked for linearity.
struct Rule {
  std::string name;
  Derivative push = {};  // From tangents of the arguments to those of the results.
  Derivative pull = {};  // From cotangents of the results to those of the arguments.
};

// `stop_gradient` of each.
Arrays constants_of(const Arrays& arrays);

// `values`, computed from `constants_of(args)`, with the derivative that `rule` gives. Raises
// TraceError if they are differentiated all the same, through something captured. Unless `kept` is
// empty, it begins with an equal of each value, which is returned instead.
Arrays attach_rule(const Rule& rule, const Arrays& args, const Arrays& values,
                   const Arrays& kept = {});

}  // namespace pullback::detail

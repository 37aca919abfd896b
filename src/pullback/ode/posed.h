// A solve that has been traced, and the inputs that it is to be applied to.
#pragma once

#include "pullback/ode/tracing.h"

namespace pullback::detail::integration {

struct Posed {
  // `adjust` may change the model before its first use.
  Posed(const ode::Field& f, const Arrays& y0, const Array& ts, const Arrays& args,
        const ode::Options& options, FunctionRef<void(Model&)> adjust);

  StateLayout layout;
  MassForm mass;
  TracedSolve traced;
  Arrays inputs;  // The settings and the sources.
  // Where outputs at one time have been put in the order of the events between them: the place that
  // each went to. Otherwise undefined.
  Array places;
};

// For an axis that is known not to be empty.
Array element(const Array& x, const Size& index);

}  // namespace pullback::detail::integration

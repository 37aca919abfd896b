#include "pullback/optim/argmin.h"

#include "pullback/graph/parts.h"
#include "pullback/optim/argmin/minimum.h"

namespace pullback::optim {

Arrays argmin(const ScalarFunction& f, const Arrays& x0, const ArgminOptions& options) {
  namespace descent = pullback::detail::descent;
  if (x0.empty()) {
    throw ValueError("argmin: `x0` has no arrays.");
  }
  const pullback::detail::Parts parts(x0);
  const descent::Request request{"argmin", "unknown", "x0", descent::Extra::none, options.raises};
  const auto on_parts = [&](const Arrays& x) { return f(parts.join(x)); };
  return parts.join(descent::find_minimum(request, on_parts, parts.split(x0)).x);
}

}  // namespace pullback::optim

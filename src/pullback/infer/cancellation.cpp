#include "pullback/infer/cancellation.h"

#include "pullback/control/custom/custom_rule.h"
#include "pullback/ops/elementwise/arithmetic.h"
#include "pullback/root/rounding.h"

namespace pullback::detail {
namespace {

// Of either part. It covers what Gaussian priors on 3 to 10,000 effects were seen to leave.
constexpr double roundings = 32;

Arrays added(const Call& /*call*/, const Arrays& seeds) {
  return {cancelling_sum(seeds[0], seeds[1])};
}

Arrays doubled(const Call& /*call*/, const Arrays& seeds) {
  return attach_rule({"laplace", doubled, added}, seeds, constants_of({seeds[0], seeds[0]}));
}

}  // namespace

Array cancelling_sum(const Array& a, const Array& b) {
  const Arrays parts = constants_of({a, b});
  const Array total = parts[0] + parts[1];
  const Array noise = roundings * newton::epsilon_of(total.dtype()) * abs(parts[0]);
  return attach_rule({"laplace", added, doubled}, {a, b},
                     {where(abs(total) < noise, 0.0, total)})[0];
}

std::pair<Arrays, Arrays> forked(const Arrays& arrays) {
  std::pair<Arrays, Arrays> both;
  for (const Array& x : arrays) {
    const Arrays own = is_floating(x.dtype()) ? doubled({}, {x}) : Arrays{x, x};
    both.first.push_back(own[0]);
    both.second.push_back(own[1]);
  }
  return both;
}

}  // namespace pullback::detail

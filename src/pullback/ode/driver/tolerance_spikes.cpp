// A derivative can rise a millionfold and fall back, as where a shift in time meets the fast phase
// of a relaxation oscillation. The errors that its peak allowed need not fall with it, so the
// member is solved again with the probe held tighter by the depth of the fall.
#include <algorithm>
#include <limits>

#include "pullback/ode/driver/tolerance.h"

namespace pullback::detail::integration {
namespace {

// Van der Pol's oscillator keeps a fiftieth of the error that the peak of its probe allowed.
constexpr double kept_error = 0.02;
constexpr double harmless_fall = 100;
// A pass that is repeated gains at least this factor.
constexpr double least_gain = 3;

}  // namespace

void Tolerance::note_fall(int lane) {
  const double usual = std::max(usual_probes[lane], jumped_probes_[lane]);
  if (outgrown_ratio * watched_probes_[lane] > harmless_fall * usual) {
    const double fall = probe_size(lane) / std::max(usual, size_of(stepper_.state(), lane));
    falls_.values[lane] = std::fmax(falls_[lane], fall);
  }
}

bool Tolerance::review_falls(int lane) {
  const double tightest = std::max(1e-13, 10 * epsilon_);
  const double used = probe_rtol(lane);
  const double wanted =
      std::max(probe_allowance * rtols_[lane] * harmless_fall / falls_[lane], tightest);
  if (least_gain * wanted < used) {
    lessons_.probe_rtols.values[lane] = wanted;
    repeats |= only(lane);
    return true;
  }
  return kept_error * falls_[lane] * used <= std::max(1e-3, 300 * rtols_[lane]);
}

}  // namespace pullback::detail::integration

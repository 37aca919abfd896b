// A derivative can rise a millionfold and fall back, as where a shift in time meets the fast phase
// of a relaxation oscillation. The errors that its peak allowed need not fall with it, so the
// member is solved again with the probe held tighter by the depth of the fall.
#include <algorithm>
#include <bit>
#include <cmath>

#include "pullback/ode/driver/tolerance.h"

namespace pullback::detail::integration {
namespace {

// Van der Pol's oscillator keeps a fiftieth of the error that the peak of its probe allowed.
constexpr double kept_error = 0.02;
constexpr double harmless_fall = 100;
constexpr double most_presumed_fall = 1e7;
// A pass that is repeated gains at least this factor.
constexpr double least_gain = 3;

}  // namespace

double Tolerance::usual_size(Index first, int lane) const {
  return std::pow(usual_probes_[lane], std::popcount(static_cast<unsigned>(first / size_)));
}

double Tolerance::row_size(Index row, int lane) const {
  const Index i = row % size_;
  return std::max(peak(row, lane), usual_size(row - i, lane) * size(i, lane));
}

void Tolerance::note_fall(int lane) {
  if (group_.system.derivative.order == 1 &&
      outgrown_ratio * watched_probes_[lane] <= harmless_fall * usual_probes_[lane]) {
    return;
  }
  for (Index first = size_; first < peaks_.count(); first += size_) {
    const double now = std::max(usual_size(first, lane), size_of(stepper_.state(), first, lane));
    falls_.values[lane] = std::fmax(falls_[lane], size_of(peaks_.data(), first, lane) / now);
  }
}

// Weights that change within a spike keep it from cancelling, so its fall must be presumed.
void Tolerance::note_inputs(int lane, double usual, double least_weight) {
  usual_probes_.values[lane] = std::min(usual, least_weight);
  const double fall = std::pow(usual / least_weight, group_.system.derivative.order);
  presumed_falls_.values[lane] = least_weight < 1 ? std::min(fall, most_presumed_fall) : 1;
}

bool Tolerance::review_falls(int lane) {
  note_fall(lane);
  // A peak may have been high only beside a state that had not yet grown.
  double height = 1;
  for (Index first = size_; first < peaks_.count(); first += size_) {
    height = std::fmax(height, size_of(peaks_.data(), first, lane) / usual_size(first, lane));
  }
  const double fall = std::max(std::min(falls_[lane], height), presumed_falls_[lane]);
  const double used = probe_rtol(lane);
  const double wanted =
      std::max(probe_allowance * rtols_[lane] * harmless_fall / fall, tightest_rtol());
  if (least_gain * wanted < used) {
    lessons_.probe_rtols.values[lane] = wanted;
    repeats |= only(lane);
    return true;
  }
  return kept_error * fall * used <= std::max(1e-3, 300 * rtols_[lane]);
}

}  // namespace pullback::detail::integration

// No error estimate sees a state that has sunk below its floor, so one long step could pass over a
// whole season in which it grows back. Steps are kept short enough that its own rate changes little
// in each. Then a step starts in that season, and the review sees the growth.
#include <algorithm>
#include <cmath>

#include "pullback/ode/driver/tolerance.h"

namespace pullback::detail::integration {
namespace {

constexpr double most_change = 0.25;  // Of the rate.
// Of its peak. A state this low is gone for good, which keeps a decay for ever cheap.
constexpr double vanished = 1e-200;

}  // namespace

bool Tolerance::is_sunk(Index i, int lane) const {
  const double depth = std::abs(stepper_.state()[i * group_.width + lane]) / peaks_.at(i, lane);
  return owed_.at(i, lane) > 0 && depths_.at(i, lane) > 0 && depth < followed_depth &&
         depth > vanished;
}

bool Tolerance::has_sunk(int lane) const {
  for (Index i = 0; i < depths_.count(); ++i) {
    if (is_sunk(i, lane)) {
      return true;
    }
  }
  return false;
}

// Where the states are still followed, a difference is far above the rounding errors of f.
Rows Tolerance::sunken_rates(int lane, double t, const double* y) {
  const auto level = [&](Index i) { return followed_depth * peaks_.at(i, lane); };
  trial_.copy_from(y);
  for (const int multiple : {1, 2}) {
    for (Index i = 0; i < size_; ++i) {
      trial_.at(i, lane) = is_sunk(i, lane) ? multiple * level(i) : trial_.at(i, lane);
    }
    group_.slope(PerLane::all(t), trial_.data(), slopes_[multiple - 1].data(), only(lane));
  }
  Rows rates(size_, 1);
  for (Index i = 0; i < size_; ++i) {
    const double slope = slopes_[1].at(i, lane);
    const double change = slope - slopes_[0].at(i, lane);
    const bool is_real = is_sunk(i, lane) && std::abs(change) > 1e3 * epsilon_ * std::abs(slope);
    rates.at(i, 0) = is_real ? change / level(i) : 0;
  }
  for (const Index i : group_.call.model.algebraic) {
    rates.at(i, 0) = 0;
  }
  return rates;
}

bool Tolerance::changes_pace(int lane, double t, const double* y, double duration) {
  const Rows before = sunken_rates(lane, stepper_.starts()[lane], stepper_.state());
  const Rows after = sunken_rates(lane, t, y);
  for (Index i = 0; i < size_; ++i) {
    const double change = std::abs(after.at(i, 0) - before.at(i, 0));
    const double rate = std::max(std::abs(before.at(i, 0)), std::abs(after.at(i, 0)));
    if (change * duration > 1 && change > most_change * rate) {
      return true;
    }
  }
  return false;
}

}  // namespace pullback::detail::integration

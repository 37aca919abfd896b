// Whether the errors that a floor allowed have come to matter. They have if the state turns out to
// be no larger than they are, or if it grows from that low by its own dynamics, and they with it.
#include <algorithm>
#include <cmath>
#include <ranges>

#include "pullback/ode/driver/tolerance.h"

namespace pullback::detail::integration {
namespace {

// Next to zero, but still inside the domain of a logarithm or a quotient.
constexpr double vanishing = 1e-6;
// How far a chain of states that drive one another is followed in search of a loop.
constexpr int longest_chain = 6;
// A rising state borrows this much less after each trough.
constexpr double trough_deepening = 1e-20;
// So many passes of either kind reach further down than any two units lie apart.
constexpr int most_deepenings = 5;
constexpr int most_resizings = 5;
// A front that spreads through a grid sends ahead of it values of any smallness, which rise at
// least as steeply as this power of the time.
constexpr double precursor_power = 5;
// A few among many of them look otherwise, by the accident of a change of sign.
constexpr Index fewest_in_front = 16;

bool is_forced(double slope_without, double slope) {
  return std::abs(slope_without) > 0.1 * std::abs(slope);
}

}  // namespace

const Rows& Tolerance::slope_without(const Flags& chosen, int lane, double t) {
  for (Index row = 0; row < trial_.count(); ++row) {
    trial_.at(row, lane) =
        stepper_.state()[row * group_.width + lane] * (chosen[row] ? vanishing : 1);
  }
  group_.slope(PerLane::all(t), trial_.data(), slopes_[1].data(), only(lane));
  if (group_.call.model.has_constraints()) {
    settle_trial(lane, t, slopes_[1]);
  }
  return slopes_[1];
}

// After one surprise, all the states are followed however low they go.
void Tolerance::deepen(const Flags& chosen, int lane) {
  int& count = lessons_.deepenings[lane];
  if (count == most_deepenings || has(repeats, lane)) {
    return;
  }
  const double lent = std::pow(trough_deepening, ++count) * rtols_[lane] * largest_[lane];
  for (Index i = 0; i < size_; ++i) {
    lessons_.troughs.at(i, lane) = chosen[i] || count > 1 ? 1 : 0;
    double& most = lessons_.most_borrowed.at(i, lane);
    most = std::min(most, chosen[i]   ? trough_deepening * owed_.at(i, lane)
                          : count > 1 ? lent
                                      : most);
  }
  repeats |= only(lane);
}

void Tolerance::check_risen(int lane, double t) {
  const auto has_risen = [&](Index i) {
    return rtols_[lane] * std::abs(stepper_.state()[i * group_.width + lane]) >= owed_.at(i, lane);
  };
  Flags suspects(trial_.count());
  for (Index i = 0; i < size_; ++i) {
    suspects[i] = owed_.at(i, lane) > 0;
  }
  for (const Index i : group_.call.model.algebraic) {
    suspects[i] = false;  // Its errors do not last.
  }
  group_.slope(PerLane::all(t), stepper_.state(), slopes_[0].data(), only(lane));
  // Those that something else drives are cleared, and then those that they drive.
  bool is_open = true;
  bool has_cleared = true;
  for (int round = 0; round < longest_chain && is_open && has_cleared; ++round) {
    const Rows& without = slope_without(suspects, lane, t);
    is_open = has_cleared = false;
    for (Index i = 0; i < size_; ++i) {
      const double slope = slopes_[0].at(i, lane);
      if (suspects[i] && (slope == 0 || is_forced(without.at(i, lane), slope))) {
        suspects[i] = false;
        has_cleared = true;
      }
      is_open = is_open || (suspects[i] && has_risen(i));
    }
  }
  if (is_open && !has_cleared) {
    deepen(suspects, lane);
  }
  for (Index i = 0; i < size_; ++i) {
    owed_.at(i, lane) = has_risen(i) ? 0 : owed_.at(i, lane);
  }
}

// A long implicit step damps a mode that should grow, and no error estimate shows that in a state
// below its floor.
void Tolerance::check_hidden_growth(int lane) {
  const auto is_low = [&](Index i) { return owed_.at(i, lane) > 0 && depths_.at(i, lane) > 0; };
  const auto hides = [&](Index i) { return is_low(i) && stepper_.scheme().hides_growth(i, lane); };
  const auto states = std::views::iota(Index{0}, size_);
  if (std::ranges::any_of(states, hides)) {
    Flags sunk(size_);
    std::transform(states.begin(), states.end(), sunk.begin(), is_low);
    deepen(sunk, lane);
  }
}

bool Tolerance::is_unresolved(Index row, int lane) const {
  // The probe's weights have rested on the size that a state borrowed.
  if (const double peak = peaks_.at(row, lane); row < size_ && peaks_.count() > size_ && peak > 0) {
    const double borrowed = std::min(followed_depth * largest_[lane],
                                     lessons_.most_borrowed.at(row, lane) / rtols_[lane]);
    if (borrowed > 3 * peak && fastest_.at(row, lane) > 0) {
      return true;
    }
  }
  const double rounding = row < size_ ? 0 : 1e3 * epsilon_ * peaks_.at(row % size_, lane);
  return worst_.at(row, lane) > 3 * relatives_.at(row, lane) * peaks_.at(row, lane) + rounding;
}

void Tolerance::review(int lane, double t, double elapsed) {
  bool is_doubtful = false;
  bool has_resolved = false;
  for (Index row = 0; row < worst_.count(); ++row) {
    is_doubtful = is_doubtful || is_unresolved(row, lane);
    has_resolved = has_resolved || (peaks_.at(row, lane) > 0 && !is_unresolved(row, lane));
  }
  if (!is_doubtful || lessons_.resizings[lane] == most_resizings) {
    return;
  }
  group_.slope(PerLane::all(t), stepper_.state(), slopes_[0].data(), only(lane));
  const Rows& without = slope_without(Flags(trial_.count(), true), lane, t);
  const auto is_precursor = [&](Index row) {
    const double slope = slopes_[0].at(row, lane);
    const double y = stepper_.state()[row * group_.width + lane];
    const bool is_rising = lulls_.at(row, lane) <= 2 || std::abs(y) >= peaks_.at(row, lane) ||
                           peaks_.at(row, lane) < garbage_ratio * worst_.at(row, lane);
    return has_resolved && is_rising && !is_forced(without.at(row, lane), slope) &&
           std::abs(slope) * elapsed >= precursor_power * std::abs(y);
  };
  Index unresolved = 0;
  Index precursors = 0;
  for (Index row = 0; row < worst_.count(); ++row) {
    if (std::ranges::binary_search(group_.call.model.algebraic, row % size_)) {
      continue;
    }
    unresolved += is_unresolved(row, lane) ? 1 : 0;
    precursors += is_unresolved(row, lane) && is_precursor(row) ? 1 : 0;
  }
  if (precursors >= fewest_in_front && 4 * precursors >= 3 * unresolved) {
    return;
  }
  repeats |= only(lane);
  ++lessons_.resizings[lane];
  for (Index row = 0; row < worst_.count(); ++row) {
    if (is_unresolved(row, lane)) {
      const double size = std::max(peaks_.at(row, lane), worst_.at(row, lane));
      double& most = lessons_.most_borrowed.at(row, lane);
      most = std::min(most, 1e-6 * relatives_.at(row, lane) * size);
    }
  }
}

}  // namespace pullback::detail::integration

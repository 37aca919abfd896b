// False position on every crossed margin at once, with the weights of Anderson and Bjorck (1973).
#include "pullback/ode/driver/bracket.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "pullback/core/host.h"

namespace pullback::detail::integration {
namespace {

// A simple root takes six or seven. Past this many, every other trial halves the bracket.
constexpr int trusted_trials = 10;

struct Estimate {
  double fraction = 1;
  std::size_t margin = 0;
};

Estimate earliest_root(const Sample& inside, double inside_weight, const Sample& outside,
                       double outside_weight) {
  Estimate earliest{2};
  for (std::size_t i = 0; i < outside.margins.size(); ++i) {
    if (!(outside.margins[i] >= 0)) {
      const double before = inside_weight * std::fmax(inside.margins[i], 0);
      const double fraction = before / (before - outside_weight * outside.margins[i]);
      if (const double usable = std::isnan(fraction) ? 0.5 : fraction; usable < earliest.fraction) {
        earliest = {usable, i};
      }
    }
  }
  return earliest;
}

}  // namespace

bool Sample::is_crossed() const {
  return std::ranges::any_of(margins, [](double margin) { return !(margin >= 0); });
}

std::optional<Span> first_crossed_span(Sample start, Sample end, Measure measure,
                                       FunctionRef<bool(const Sample&, Sample&)> is_decided,
                                       double tolerance) {
  std::vector<Sample> later;
  for (;;) {
    const double middle = start.t + 0.5 * (end.t - start.t);
    if (!is_decided(start, end) && std::abs(end.t - start.t) > tolerance && middle != start.t &&
        middle != end.t) {
      host::poll_interrupt();
      later.push_back(std::exchange(end, {middle}));
      measure(end);
    } else if (end.is_crossed()) {
      return Span{std::move(start), std::move(end)};
    } else if (later.empty()) {
      return std::nullopt;
    } else {
      start = std::exchange(end, std::move(later.back()));
      later.pop_back();
    }
  }
}

std::vector<std::int64_t> keep_crossed(Span& span, const std::vector<std::int64_t>& guards) {
  std::vector<std::int64_t> kept;
  for (std::size_t i = 0; i < guards.size(); ++i) {
    if (!(span.end.margins[i] >= 0)) {
      span.start.margins[kept.size()] = span.start.margins[i];
      span.end.margins[kept.size()] = span.end.margins[i];
      kept.push_back(guards[i]);
    }
  }
  span.start.margins.resize(kept.size());
  span.end.margins.resize(kept.size());
  return kept;
}

Bracket narrow(Sample inside, Sample outside, Measure measure, double tolerance, bool departs) {
  Sample trial = inside;
  double weights[2] = {1, 1};  // Of the inside and the outside.
  int last_side = -1;
  bool flat = false;
  for (int count = 0;; ++count) {
    const double width = outside.t - inside.t;
    const double after_inside = std::nextafter(inside.t, outside.t);
    if (std::abs(width) <= tolerance || after_inside == outside.t) {
      return {inside.t, outside.t};
    }
    auto [fraction, leader] = earliest_root(inside, weights[0], outside, weights[1]);
    departs = departs && fraction < 1e-6;
    const bool halves = flat || (count >= trusted_trials && count % 2 == 0);
    const double least = 0.5 * tolerance / std::abs(width);
    fraction = departs ? 0.25 : halves ? 0.5 : std::clamp(fraction, least, 1 - least);
    trial.t = inside.t + fraction * width;
    trial.t = trial.t == inside.t ? after_inside : trial.t;
    trial.t = (outside.t - trial.t) / width <= 0 ? std::nextafter(outside.t, inside.t) : trial.t;
    measure(trial);

    const int side = trial.is_crossed() ? 1 : 0;
    Sample& replaced = side == 1 ? outside : inside;
    const double shrinkage = 1 - trial.margins[leader] / replaced.margins[leader];
    // A margin that is flat at the scale of the bracket gives no slope to go by.
    flat = trial.margins[leader] == replaced.margins[leader];
    departs = departs && side == 1;
    if (side == last_side && !departs) {
      weights[1 - side] *= shrinkage > 0 && shrinkage < 1 ? shrinkage : 0.5;
    }
    weights[side] = 1;
    last_side = side;
    std::swap(replaced, trial);
  }
}

}  // namespace pullback::detail::integration

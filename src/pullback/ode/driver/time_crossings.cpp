#include "pullback/ode/driver/time_crossings.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace pullback::detail::integration {
namespace {

// Of the span. It matters only near t = 0, where doubles lie ever closer together.
constexpr double resolution = 0x1p-100;
// A span with no end is searched in stretches that grow by this factor.
constexpr double stretch_growth = 0x1p20;

}  // namespace

TimeCrossings::TimeCrossings(Group& group, Guards& guards)
    : group_(group),
      guards_(guards),
      timed_(group.system.guard_programs().timed),
      program_(group.system.guard_programs().clock),
      bounder_(group, program_, 1) {}

std::optional<Bracket> TimeCrossings::next(int lane, double from, double to, const double* y) {
  if (timed_.empty() || from == to) {
    return std::nullopt;
  }
  if (std::isfinite(to)) {
    return search(lane, from, to, y);
  }
  double length = std::copysign(std::max(std::abs(from), 1.0), to);
  while (std::isfinite(from + length)) {
    if (const std::optional<Bracket> found = search(lane, from, from + length, y)) {
      return found;
    }
    from += std::exchange(length, length * stretch_growth);
  }
  return std::nullopt;
}

std::optional<Bracket> TimeCrossings::search(int lane, double from, double to, const double* y) {
  const auto read = [&](Sample& sample, const std::vector<Index>& guards) {
    guards_.read(guards_.evaluate(lane, sample.t, y), guards, lane, sample);
  };
  const auto measure = [&](Sample& sample) { read(sample, timed_); };
  Index spans = 0;
  const auto is_decided = [&](const Sample& start, Sample& end) {
    const Index guard = doubtful_guard(lane, start, end);
    if (++spans > most_spans && guard >= 0) {
      guards_.give_up(guard, start.t);
    }
    return guard < 0;
  };
  Sample start{from};
  Sample end{to};
  measure(start);
  measure(end);
  const double tolerance = resolution * std::abs(to - from);
  std::optional<Span> span = first_crossed_span(start, end, measure, is_decided, tolerance);
  if (!span) {
    return std::nullopt;
  }
  const std::vector<Index> crossed = keep_crossed(*span, timed_);
  const auto measure_crossed = [&](Sample& sample) { read(sample, crossed); };
  return narrow(std::move(span->start), std::move(span->end), measure_crossed, tolerance, false);
}

Index TimeCrossings::doubtful_guard(int lane, const Sample& start, Sample& end) {
  bounder_.follow_span(lane, start.t, end.t);
  bounder_.enclose_steps(only(lane));
  const LanePack<double> pack{lane};
  const auto margin_of = [&](std::size_t i) {
    return guards_.margin(bounder_.at(program_.results[i], pack), timed_[i], pack);
  };
  for (std::size_t i = 0; i < timed_.size(); ++i) {
    if (!crosses_at_most_once(margin_of(i), start.margins[i], end.margins[i], 0.0)) {
      return timed_[i];
    }
  }
  // Touching zero at an instant is no crossing, even for a strict comparison, unless it is on the
  // way down.
  for (std::size_t i = 0; i < timed_.size(); ++i) {
    const auto [value, slope] = margin_of(i);
    const bool only_touches =
        slope.high >= 0 && end.margins[i] >= -strictness && value.low >= -strictness;
    const bool rises = slope.low >= 0 && start.margins[i] < 0;
    if (end.margins[i] < 0 && (only_touches || rises)) {
      end.margins[i] = 0;
    }
  }
  return -1;
}

}  // namespace pullback::detail::integration

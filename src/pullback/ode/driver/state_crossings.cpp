#include "pullback/ode/driver/state_crossings.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include "pullback/core/scattered.h"

namespace pullback::detail::integration {
namespace {

// Of a margin's resolution. Anything less is far below what the solve can tell.
constexpr double noise_level = 1e-4;
// Bounds on two curved terms that cancel close in slowly. So the dip that may be overlooked doubles
// with every so many spans, until it is the resolution itself.
constexpr double spans_per_doubling = 16;

// An error this large a part of a state may change its sign.
constexpr double loose_error = 0.01;

// Where a guard that cannot be bounded is sampled. No wave fits these spacings.
constexpr double sample_places[] = {0, 0.1873, 0.4472, 0.7854, 1};

}  // namespace

// It works in fractions of the step, which keep their precision at any origin of time.
struct StateCrossings::Search {
  void measure(Sample& sample) const { measure(sample, watch.watched_); }
  void measure(Sample& sample, const std::vector<Index>& guards) const {
    watch.stepper_.scheme().interpolate(PerLane::all(sample.t), watch.state_.data(),
                                        watch.group_.size);
    watch.guards_.read(watch.guards_.evaluate(lane, step.time_at(sample.t), watch.state_.data()),
                       guards, lane, sample);
  }

  bool is_decided(const Sample& start, const Sample& end) {
    if (spans++ > 0) {  // The survey has bounded the whole step.
      Node steps[max_width];
      steps[lane] = step;
      watch.sample_unbounded(steps, only(lane), start.t, end.t);
      watch.bounder_.narrow_to(lane, start.t, end.t);
      watch.bounder_.enclose_steps(only(lane));
    }
    const double level =
        std::min(1.0, noise_level * std::exp2(static_cast<double>(spans) / spans_per_doubling));
    for (std::size_t i = 0; i < start.margins.size(); ++i) {
      const double first = start.margins[i];
      const double last = end.margins[i];
      const double noise = level * watch.resolutions_.at(static_cast<Index>(i), lane);
      // At rest on its guard, a margin is all noise.
      const double slack = watch.guards_.slacks.at(watch.watched_[i], lane);
      const double height = std::min(std::abs(first) + std::abs(last),
                                     std::abs(first - slack) + std::abs(last - slack));
      const bool rests = level == 1 && height <= noise_level * noise;
      if (!rests && !crosses_at_most_once(watch.bounds_on(i, LanePack<double>{lane}, first, last),
                                          first, last, noise)) {
        if (spans > most_spans) {
          watch.guards_.give_up(watch.watched_[i], step.time_at(start.t));
        }
        return false;
      }
    }
    return true;
  }

  [[nodiscard]] bool is_noise(const Sample& start, const Span& span) const {
    for (std::size_t i = 0; i < start.margins.size(); ++i) {
      const double noise = noise_level * watch.resolutions_.at(static_cast<Index>(i), lane);
      const double highest = std::max(start.margins[i], span.start.margins[i]);
      if (!(span.end.margins[i] >= 0) && !(std::max(highest, -span.end.margins[i]) <= noise)) {
        return false;
      }
    }
    return true;
  }

  // A state that lands exactly on a guard would be on neither side of `y < c` and `y > c`.
  void pass_tie(Bracket& crossing) const {
    const auto is_past = [](double margin) { return !(margin >= -strictness); };
    const double width = crossing.outside - crossing.inside;
    Sample sample{crossing.outside};
    for (int reach = 2; reach < 10'000 && sample.t <= 1; reach *= 4) {
      measure(sample);
      if (std::ranges::any_of(sample.margins, is_past)) {
        crossing.outside = sample.t;
        return;
      }
      sample.t = crossing.outside + reach * width;
    }
  }

  // Two spellings of one threshold cross a rounding error apart. Both events are to fire, even if
  // the first one's action takes the state away.
  void pass_twins(Bracket& crossing) const {
    const Problem& problem = watch.group_.system.problem;
    const auto events_crossed = [&](double fraction) {
      Sample sample{fraction};
      measure(sample);
      int count = 0;
      for (std::size_t i = 0; i < sample.margins.size(); ++i) {
        count += watch.watched_[i] >= problem.switch_guard_count && sample.margins[i] < 0 ? 1 : 0;
      }
      return count;
    };
    const double reach = problem.model.dtype == DType::float32 ? 1e-5 : 1e-10;
    const double later = std::min(1.0, crossing.outside + reach);
    if (problem.watched_events.size() > 1) {
      const int count = events_crossed(crossing.outside);
      crossing.outside = count > 0 && events_crossed(later) > count ? later : crossing.outside;
    }
  }

  StateCrossings& watch;
  int lane;
  const Node& step;
  Index spans = 0;
};

StateCrossings::StateCrossings(MemberProgress& course)
    : course_(course),
      group_(course.group),
      stepper_(*course.walk.stepper),
      guards_(course.guards),
      watched_(group_.system.guard_programs().watched),
      program_(group_.system.guard_programs().watch),
      bounder_(group_, program_, stepper_.scheme().degree()) {
  if (!is_needed()) {
    return;
  }
  state_ = group_.new_state();
  end_ = guards_.new_values();
  resolutions_ = Rows(std::ssize(watched_), group_.width);
  for (Rows& values : inner_) {
    values = has_unbounded() ? guards_.new_values() : Rows();
  }
}

void StateCrossings::sample_unbounded(const Node* steps, Mask lanes, double from, double to) {
  for (int k = 0; k < inner_samples && has_unbounded(); ++k) {
    const double fraction = from + sample_places[k + 1] * (to - from);
    PerLane times;
    for (const int lane : lanes_of(lanes)) {
      times.values[lane] = steps[lane].time_at(fraction);
    }
    stepper_.scheme().interpolate(PerLane::all(fraction), state_.data(), group_.size);
    guards_.evaluate(times, state_.data(), inner_[k], lanes);
  }
}

// The slope of a margin that has no bounds is taken to stray from those of its chords by twice as
// much as they differ.
template <class T>
Enclosures<T> StateCrossings::bounds_on(std::size_t i, LanePack<T> pack, const T& start,
                                        const T& end) const {
  if (i < program_.results.size()) {
    return guards_.margin(bounder_.at(program_.results[i], pack), watched_[i], pack);
  }
  Bounds<T> chords{pack.all(all_numbers.high), pack.all(all_numbers.low)};
  T previous = start;
  T roughness = {};  // NaN if the margin is finite at only some of the samples.
  for (int k = 0; k <= inner_samples; ++k) {
    const T next = k < inner_samples ? guards_.margin(inner_[k], watched_[i], pack) : end;
    const T rise = next == previous ? T{} : next - previous;
    const T chord = rise / (sample_places[k + 1] - sample_places[k]);
    chords = {smaller(chords.low, chord), larger(chords.high, chord)};
    roughness += 0 * chord;
    previous = next;
  }
  const T spread = 2 * (chords.high - chords.low) + roughness;
  return {{pack.all(all_numbers.low), pack.all(all_numbers.high)},
          {chords.low - spread, chords.high + spread}};
}

Mask StateCrossings::survey(const Node* steps, Mask lanes) {
  guards_.evaluate(stepper_.ends(), stepper_.scheme().proposal(), end_, lanes);
  sample_unbounded(steps, lanes, 0, 1);
  bounder_.follow_steps(stepper_, lanes);
  bounder_.enclose_steps(lanes);
  Mask quiet = lanes;
  for_each_pack(group_.width, [&]<class T>(LanePack<T> pack) {
    Mask own = pack.all_lanes();
    quiet &= ~own;
    for (std::size_t i = 0; i < watched_.size(); ++i) {
      const T start = guards_.margin(guards_.current, watched_[i], pack);
      const T end = guards_.margin(end_, watched_[i], pack);
      own &= pack.where(crosses_at_most_once(bounds_on(i, pack, start, end), start, end, T{}) &
                        (end >= 0));
    }
    quiet |= own;
  });
  return lanes & ~quiet;
}

StateCrossings::Finding StateCrossings::examine(int lane, const Node& step) {
  measure_resolution(lane, step);
  Search search{*this, lane, step};
  const auto measure = [&](Sample& sample) { search.measure(sample); };
  const auto is_decided = [&](const Sample& a, Sample& b) { return search.is_decided(a, b); };
  Sample start{0};
  Sample end{1};
  guards_.read(guards_.current, watched_, lane, start);
  guards_.read(end_, watched_, lane, end);
  // A crossing is found far more closely than the tolerance asks. That costs a trial or two, and
  // shows whether f is continuous there.
  const double closeness =
      std::clamp(1e-8 * course_.lanes[lane].rtol, std::numeric_limits<double>::epsilon(), 1e-12);
  std::optional<Span> span = first_crossed_span(start, end, measure, is_decided, closeness);
  if (!span) {
    return {};
  }
  const bool is_noise = search.is_noise(start, *span);
  const bool has_undefined = std::ranges::any_of(span->end.margins, is_nan<double>);
  const bool departs = span->start.t == 0;
  const double tolerance = closeness * std::max(span->end.t, 1e-3);
  const std::vector<Index> crossed = keep_crossed(*span, watched_);
  const auto measure_crossed = [&](Sample& sample) { search.measure(sample, crossed); };
  Bracket crossing =
      narrow(std::move(span->start), std::move(span->end), measure_crossed, tolerance, departs);
  search.pass_tie(crossing);
  search.pass_twins(crossing);
  Sample past{crossing.outside};
  if (has_undefined) {
    search.measure(past);
  }
  return {crossing, is_noise, std::ranges::any_of(past.margins, is_nan<double>)};
}

bool StateCrossings::crosses_by_error(int lane, const Node& step, double fraction) {
  const Rows& errors = course_.tolerance.errors;
  const auto before = [&](Index i) { return stepper_.state()[i * group_.width + lane]; };
  bool has_loose = false;
  for (Index i = 0; i < group_.size && !has_loose; ++i) {
    const double after = stepper_.scheme().proposal()[i * group_.width + lane];
    has_loose = before(i) != 0 && std::abs(errors.at(i, lane)) >
                                      loose_error * std::max(std::abs(before(i)), std::abs(after));
  }
  if (!has_loose) {
    return false;
  }
  Sample past{fraction};
  Search{*this, lane, step}.measure(past);
  const auto margins_at = [&](const auto& moved) {
    for (Index i = 0; i < group_.size; ++i) {
      state_.at(i, lane) = moved(i);
    }
    Sample sample;
    guards_.read(guards_.evaluate(lane, step.start.t, state_.data()), watched_, lane, sample);
    return sample.margins;
  };
  // Away from zero, where a margin may be undefined.
  const auto erred =
      margins_at([&](Index i) { return before(i) + std::copysign(errors.at(i, lane), before(i)); });
  const auto scaled = margins_at([&](Index i) { return before(i) * (1 + 1e-3 * scattered(i)); });
  for (std::size_t i = 0; i < watched_.size(); ++i) {
    const double start = guards_.margin(guards_.current, watched_[i], lane);
    // A margin that is small beside its terms may be at rest, and no step would keep its sign.
    if (!(past.margins[i] >= 0) && std::abs(erred[i] - start) > loose_error * start &&
        start > std::abs(scaled[i] - start)) {
      return true;
    }
  }
  return false;
}

bool StateCrossings::wakes_event(int lane) const {
  const auto wakes = [&](Index guard) {
    return guards_.sides.at(guard, lane) == 0 && std::abs(end_.at(guard, lane)) > 0;
  };
  return std::ranges::any_of(watched_, wakes);
}

void StateCrossings::advance(Mask lanes) {
  copy_lanes(guards_.current.data(), end_.data(), end_.count(), group_.width, lanes);
}

void StateCrossings::measure_resolution(int lane, const Node& step) {
  const Tolerance& tolerance = course_.tolerance;
  const double rtol = std::min(course_.lanes[lane].rtol, 1e-3);
  for (Index i = 0; i < group_.size; ++i) {
    const double y = stepper_.scheme().proposal()[i * group_.width + lane];
    const double before = stepper_.state()[i * group_.width + lane];
    // The end of a long step may lie far past the crossing, at another scale.
    const double size = std::min(std::abs(y), std::max(std::abs(before), tolerance.peak(i, lane)));
    state_.at(i, lane) = y + scattered(i) * rtol * std::max(size, tolerance.least_size(i, lane));
  }
  const Rows& moved = guards_.evaluate(lane, step.end, state_.data());
  for (Index i = 0; i < std::ssize(watched_); ++i) {
    const double change = std::abs(moved.at(watched_[i], lane) - end_.at(watched_[i], lane));
    resolutions_.at(i, lane) = std::isfinite(change) ? change : 0;
  }
}

}  // namespace pullback::detail::integration

#include "pullback/ode/driver/watch.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "pullback/ode/problem/scattered.h"

namespace pullback::detail::integration {
namespace {

constexpr int deepest_halving = 16;
constexpr int most_samples = 64;
// Of a margin's resolution. Anything less is far below what the solve can tell.
constexpr double noise_level = 1e-4;

// How far the middle sample lies from the chord. A parabola through the three is monotonic if the
// ends differ by four times that, and never lies more than that below the lowest.
double sag(double start, double middle, double end) {
  return std::abs(middle - 0.5 * (start + end));
}

// Whether three samples show, with room to spare, that a margin crosses at most once between them.
bool is_resolved(double start, double middle, double end, double resolution) {
  const double curve = sag(start, middle, end);
  return !(curve > noise_level * resolution) || std::min({start, middle, end}) > 4 * curve ||
         std::abs(end - start) > 8 * curve;
}

}  // namespace

struct Watch::Search {
  void measure(Sample& sample) const {
    watch.stepper_.interpolate(PerLane::all(step.fraction(sample.t)), watch.state_.data(),
                               watch.group_.size);
    watch.guards_.read(watch.guards_.evaluate(lane, sample.t, watch.state_.data()), watch.watched_,
                       lane, sample);
  }

  std::optional<Bracket> between(const Sample& start, const Sample& end, int depth) {
    Sample middle{start.t + 0.5 * (end.t - start.t)};
    measure(middle);
    ++samples;
    return among(start, middle, end, depth);
  }

  std::optional<Bracket> among(const Sample& start, const Sample& middle, const Sample& end,
                               int depth) {
    bool resolved = true;
    for (std::size_t i = 0; i < start.margins.size() && resolved; ++i) {
      resolved = is_resolved(start.margins[i], middle.margins[i], end.margins[i],
                             watch.resolutions_.at(i, lane));
    }
    if (!resolved && depth < deepest_halving && samples < most_samples && middle.t != start.t &&
        middle.t != end.t) {
      const std::optional<Bracket> early = between(start, middle, depth + 1);
      return early ? early : between(middle, end, depth + 1);
    }
    const auto locate = [this](const Sample& inside, const Sample& outside) {
      return narrow(
          inside, outside, [this](Sample& sample) { measure(sample); }, tolerance,
          inside.t == step.start);
    };
    if (middle.is_crossed() && middle.t != start.t) {
      return locate(start, middle);
    }
    return end.is_crossed() ? std::optional(locate(middle.t == end.t ? start : middle, end))
                            : std::nullopt;
  }

  // A state that lands exactly on a guard would be on neither side of `y < c` and `y > c`.
  void pass_tie(Bracket& crossing) const {
    const auto is_past = [](double margin) { return margin < -strictness; };
    const double width = crossing.outside - crossing.inside;
    Sample sample{crossing.outside};
    for (int reach = 2; reach < 10'000 && (step.end - sample.t) / width >= 0; reach *= 4) {
      measure(sample);
      if (std::any_of(sample.margins.begin(), sample.margins.end(), is_past)) {
        crossing.outside = sample.t;
        return;
      }
      sample.t = crossing.outside + reach * width;
    }
  }

  Watch& watch;
  int lane;
  const Node& step;
  double tolerance;
  int samples = 0;
};

Watch::Watch(Group& group, Stepper& stepper, Guards& guards)
    : group_(group), stepper_(stepper), guards_(guards), watched_(group.system.clock().watched) {
  if (is_needed()) {
    state_ = group.new_state();
    middle_ = guards.new_values();
    end_ = guards.new_values();
    resolutions_ = Rows(std::ssize(watched_), group.width);
  }
}

void Watch::sample(const Node* steps, Mask lanes) {
  PerLane middles;
  PerLane ends;
  for (const int lane : lanes_of(lanes)) {
    middles.values[lane] = steps[lane].start + 0.5 * (steps[lane].end - steps[lane].start);
    ends.values[lane] = steps[lane].end;
  }
  stepper_.interpolate(PerLane::all(0.5), state_.data(), group_.size);
  guards_.evaluate(middles, state_.data(), middle_, lanes);
  guards_.evaluate(ends, stepper_.proposal(), end_, lanes);
}

Watch::Finding Watch::examine(int lane, const Node& step) {
  Finding finding;
  bool quiet = assess(lane, finding);
  if (!quiet || finding.growth < 1) {
    measure_resolution(lane, step);
    quiet = assess(lane, finding);
  }
  if (!quiet) {
    const double length = step.end - step.start;
    Sample samples[3] = {{step.start}, {step.start + 0.5 * length}, {step.end}};
    guards_.read(guards_.current, watched_, lane, samples[0]);
    guards_.read(middle_, watched_, lane, samples[1]);
    guards_.read(end_, watched_, lane, samples[2]);
    // A crossing is found far more closely than the tolerance asks. That costs a trial or two, and
    // shows whether f is continuous there.
    const double rtol = group_.call.given[controls].of(group_.members[lane])[relative_tolerance];
    const double closeness = std::clamp(1e-8 * rtol, std::numeric_limits<double>::epsilon(), 1e-12);
    Search search{*this, lane, step, closeness * std::abs(length)};
    finding.crossing = search.among(samples[0], samples[1], samples[2], 0);
    if (finding.crossing) {
      search.pass_tie(*finding.crossing);
    }
    if (search.samples >= most_samples) {
      finding.growth = std::max(finding.growth, 1.0);  // Shorter steps might not resolve it either.
    }
  }
  if (!finding.crossing) {
    guards_.current.copy_from(end_.data(), lane);
  }
  return finding;
}

bool Watch::assess(int lane, Finding& finding) const {
  bool resolved = true;
  bool crossed = false;
  bool truly_crossed = false;
  double curvature = 0;
  for (Index i = 0; i < std::ssize(watched_); ++i) {
    const double start = guards_.margin(guards_.current, watched_[i], lane);
    const double middle = guards_.margin(middle_, watched_[i], lane);
    const double end = guards_.margin(end_, watched_[i], lane);
    const double largest = std::max({std::abs(start), std::abs(middle), std::abs(end)});
    const double resolution = resolutions_.at(i, lane);
    resolved = resolved && is_resolved(start, middle, end, resolution);
    if (middle < 0 || end < 0) {
      crossed = true;
      truly_crossed = truly_crossed || largest > noise_level * resolution;
    }
    if (const double curve = sag(start, middle, end);
        curve > std::max(curvature * largest, 10 * resolution)) {
      curvature = curve / largest;
    }
  }
  finding.growth = curvature < 1e-6 ? 10 : std::clamp(std::sqrt(0.1 / curvature), 0.5, 3.0);
  finding.is_noise = resolved && crossed && !truly_crossed;
  return resolved && !crossed;
}

void Watch::measure_resolution(int lane, const Node& step) {
  const Index member = group_.members[lane];
  const double rtol = group_.call.given[controls].of(member)[relative_tolerance];
  const double* atol = group_.call.given[absolute_tolerance].of(member);
  for (Index i = 0; i < group_.size; ++i) {
    const double y = stepper_.proposal()[i * group_.width + lane];
    // A tolerance that is switched off must not blind the watch.
    state_.at(i, lane) =
        y + scattered(i) * (std::min(atol[i], 1e-3) + std::min(rtol, 1e-3) * std::abs(y));
  }
  const Rows& moved = guards_.evaluate(lane, step.end, state_.data());
  for (Index i = 0; i < std::ssize(watched_); ++i) {
    const double change = std::abs(moved.at(watched_[i], lane) - end_.at(watched_[i], lane));
    resolutions_.at(i, lane) = std::isfinite(change) ? change : 0;
  }
}

}  // namespace pullback::detail::integration

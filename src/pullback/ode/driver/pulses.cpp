#include "pullback/ode/driver/pulses.h"

#include <algorithm>
#include <cmath>
#include <limits>

namespace pullback::detail::integration {
namespace {

constexpr double narrowest_stretch = 0x1p-44;
// Past this many stretches the step is shortened, and they count towards `max_steps` at this rate.
constexpr int most_stretches = 4096;
constexpr Index stretches_per_step = 32;
// Most stretches are tame by plain bounds before they are this narrow.
constexpr double widest_closely_bounded = 0x1p-8;
// An error estimate may be anything in a step with a kink, so its defect is found in these parts.
constexpr double widest_kinked = 0.125;
// In tolerances, over the whole step.
constexpr double allowed_defect = 3;
// A power no higher than this is a polynomial that the stages follow.
constexpr double tame_exponent = 4;
constexpr double tame_phase = 0.125;

bool is_tame_feature(const PulseProgram::Feature& feature, const Enclosure& argument,
                     Interval exponent) {
  const Interval size = absolute(argument.value);
  // Where its slope has no bound, as at a kink, an argument still moves no further than its range.
  const double move =
      std::min(absolute(argument.slope).high, argument.value.high - argument.value.low);
  // NaN and infinity are for step control to see.
  if (std::isnan(argument.value.low) || std::isinf(size.low)) {
    return true;
  }
  const double power = absolute(exponent).high;
  switch (feature.scale) {
    case PulseProgram::Scale::unit:
      return move <= std::max(2.0, 0.5 * size.low) || size.low > 750;
    case PulseProgram::Scale::distance:
      return move <= 2 * size.low;
    case PulseProgram::Scale::phase:
      return move <= tame_phase;
    default:
      // A fractional power is singular at zero, where no error estimate can be trusted.
      if (exponent.low < 0 || exponent.low != std::floor(exponent.high)) {
        return move * std::clamp(power, 1.0, tame_exponent) <= 2 * size.low &&
               move * power <= tame_exponent * size.high;
      }
      return power <= tame_exponent || move * power <= tame_exponent * size.high ||
             std::pow(size.high, power) < std::numeric_limits<double>::epsilon();
  }
}

}  // namespace

Pulses::Pulses(MemberProgress& course)
    : course_(course),
      group_(course.group),
      stepper_(*course.walk.stepper),
      pulses_(group_.system.pulse_program()),
      bounder_(group_, pulses_.program, stepper_.scheme().degree()) {
  if (is_needed()) {
    box_ = Rows(3 * std::ssize(pulses_.program.inputs), group_.width);
    defect_ = group_.new_state();
  }
}

Mask Pulses::survey(Mask lanes) {
  bounder_.follow_steps(stepper_, lanes);
  Mask doubtful = 0;
  for (const int lane : lanes_of(lanes)) {
    doubtful |= only_if(pulses_.has_kinks || !(is_in_box(lane) || widen_box(lane)), lane);
  }
  return doubtful;
}

bool Pulses::is_in_box(int lane) const {
  bool holds = box_versions_[lane] == group_.mode_versions[lane];
  Index row = 0;
  for (const int input : pulses_.program.inputs) {
    const auto [value, slope] = bounder_.at(input, lane);
    holds &= !bounder_.is_live(input, lane) ||
             (value.low >= box_.at(row, lane) && value.high <= box_.at(row + 1, lane) &&
              std::max(-slope.low, slope.high) <= box_.at(row + 2, lane));
    row += 3;
  }
  return holds;
}

bool Pulses::widen_box(int lane) {
  const bool is_empty = box_versions_[lane] != group_.mode_versions[lane];
  Index row = 0;
  for (const int input : pulses_.program.inputs) {
    const auto [value, slope] = bounder_.at(input, lane);
    double& low = box_.at(row++, lane);
    double& high = box_.at(row++, lane);
    double& move = box_.at(row++, lane);
    const double own_move = absolute(slope).high;
    // A side that is passed moves on as far again, so a steady drift seldom passes it.
    const double room = 2 * own_move + (is_empty ? 0 : 0.5 * (high - low));
    low = is_empty || value.low < low ? value.low - (slope.low < 0 ? room : 0) : low;
    high = is_empty || value.high > high ? value.high + (slope.high > 0 ? room : 0) : high;
    move = is_empty || own_move > move ? 1.5 * own_move : move;
    bounder_.set(input, LanePack<double>{lane}, {{low, high}, {-move, move}});
  }
  bounder_.enclose_steps(only(lane));
  const bool holds = is_tame(lane);
  box_versions_[lane] = holds ? group_.mode_versions[lane] : 0;
  return holds;
}

bool Pulses::is_tame(int lane) const {
  std::vector<Mask> in_use;
  return std::ranges::all_of(pulses_.features, [&](const PulseProgram::Feature& feature) {
    const int exponent = std::max(pulses_.program.steps[feature.step].operands[1], 0);
    if (!bounder_.is_live(feature.step, lane) ||
        is_tame_feature(feature, bounder_.at(feature.argument, lane),
                        bounder_.at(exponent, lane).value)) {
      return true;
    }
    if (in_use.empty()) {
      in_use = bounder_.steps_in_use(lane);
    }
    return in_use[feature.step] == 0;
  });
}

bool Pulses::is_tame_on(int lane, double from, double to) {
  if (to - from > widest_closely_bounded) {
    bounder_.narrow_to(lane, from, to);
    bounder_.enclose_steps(only(lane));
  } else {
    bounder_.enclose_closely(lane, from, to);
  }
  return is_tame(lane) && (!pulses_.has_kinks || kinks_are_tame(lane, to - from));
}

bool Pulses::is_tame_at_rest(int lane, double from, double to) {
  if (!is_needed()) {
    return true;
  }
  bounder_.enclose_at_rest(lane, from, to, course_.state());
  return is_tame(lane) && (!pulses_.has_kinks || kinks_are_tame(lane, 0));
}

// One kink that is passed once shows at the ends of a stretch. It takes two to hide a pulse. Each
// step gets a number that names the kink it depends on, or zero.
bool Pulses::kinks_are_tame(int lane, double width) {
  const auto& steps = pulses_.program.steps;
  kinks_.assign(steps.size(), 0);
  for (const int index : pulses_.program.curved) {
    if (!bounder_.is_live(index, lane)) {
      continue;
    }
    const auto [a, b, c] = steps[index].operands;
    const Primitive primitive = steps[index].primitive;
    const bool compares = primitive == Primitive::less || primitive == Primitive::less_equal;
    if (compares || primitive == Primitive::abs) {
      const auto [gap, slope] =
          bounder_.at(a, lane) - (compares ? bounder_.at(b, lane) : Enclosure{});
      if (gap.low < 0 && gap.high > 0) {
        if (width > widest_kinked || (slope.low < 0 && slope.high > 0)) {
          return false;
        }
        kinks_[index] = 1 + a + (compares ? b : 0);
      }
    }
    for (const int operand : steps[index].operands) {
      const int theirs = operand < 0 ? 0 : kinks_[operand];
      if (theirs != 0 && kinks_[index] != 0 && theirs != kinks_[index]) {
        return false;
      }
      kinks_[index] = theirs != 0 ? theirs : kinks_[index];
    }
  }
  return true;
}

double Pulses::defect_in(int lane, const Node& step, double from, double to, bool heeds_probe) {
  const double middle = 0.5 * (from + to);
  // An input that acts only here must first get its weight.
  stepper_.scheme().interpolate(PerLane::all(middle), defect_.data(), group_.size);
  const double t = step.time_at(middle);
  Tolerance& tolerance = course_.tolerance;
  if ((heeds_probe && course_.probe.weigh_at(lane, t, defect_.data())) ||
      (tolerance.has_sunk(lane) &&
       tolerance.changes_pace(lane, t, defect_.data(), (to - from) * std::abs(step.length)))) {
    return std::numeric_limits<double>::infinity();
  }
  stepper_.scheme().estimate_defect(middle, defect_.data(), only(lane));
  for (Index row = group_.size; row < defect_.count() && !heeds_probe; ++row) {
    defect_.at(row, lane) = 0;
  }
  return tolerance.norm_of_own(defect_, lane) * (to - from);
}

double Pulses::examine(int lane, const Node& step, bool heeds_probe) {
  Overrun& overrun = overruns_[lane];
  const double length = std::abs(step.length);
  // What lies past a cut has shaped the dense output too.
  if (is_tame_on(lane, 0, 1)) {
    overrun.uncovered = 0;
    return 1;
  }
  const double narrowest =
      std::max(narrowest_stretch, overrun.uncovered > 0 ? overrun.narrowest / length : 0);
  std::vector<double> ends{step.cut, 0.75 * step.cut, 0.5 * step.cut, 0.25 * step.cut};
  double from = 0;
  double defect = 0;
  for (int stretches = 0; !ends.empty(); ++stretches) {
    const double to = ends.back();
    if (to - from > narrowest && !is_tame_on(lane, from, to)) {
      ends.push_back(0.5 * (from + to));
      continue;
    }
    defect += defect_in(lane, step, from, to, heeds_probe);
    if (stretches > most_stretches) {
      overrun = {overrun.stretches + stretches, narrowest * length,
                 std::max(overrun.uncovered, length)};
    }
    if (stretches > most_stretches || defect > allowed_defect) {
      return from > 0 ? from : to;
    }
    from = to;
    ends.pop_back();
  }
  overrun.uncovered -= step.cut * length;
  return 1;
}

bool Pulses::is_exhausted(int lane) const {
  return overruns_[lane].stretches / stretches_per_step > group_.call.model.max_steps;
}

}  // namespace pullback::detail::integration

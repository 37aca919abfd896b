#include "pullback/ode/driver/clock.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <utility>

#include "pullback/core/host.h"

namespace pullback::detail::integration {
namespace {

// A fraction of a second's work. A guard that needs more cancels almost exactly.
constexpr int most_spans = 1'000'000;
// Of the span. It matters only near t = 0, where doubles lie ever closer together.
constexpr double resolution = 0x1p-100;

}  // namespace

Clock::Clock(Group& group, Guards& guards)
    : group_(group), guards_(guards), program_(group.system.clock()) {
  if (!program_.timed.empty()) {
    values_.resize(program_.routine->lowered()->program.steps().size());
  }
}

std::optional<Bracket> Clock::next(int lane, double from, double to, const double* y) {
  if (program_.timed.empty() || from == to) {
    return std::nullopt;
  }
  evaluate_steady_steps(lane, y);
  const auto measure = [&](Sample& sample) {
    guards_.read(guards_.evaluate(lane, sample.t, y), program_.timed, lane, sample);
  };
  const double tolerance = resolution * std::abs(to - from);
  std::vector<double> ends{to};
  for (int spans = 1; !ends.empty(); ++spans) {
    if (spans == most_spans) {
      throw SolveError("ode.solve: cannot tell whether the switch at ",
                       group_.system.problem.line_of(doubtful_guard_), " changes near t = ", from,
                       ", since its two sides stay almost equal. Simplify its condition.");
    }
    host::poll_interrupt();
    const double end = ends.back();
    const Verdict verdict = examine(lane, from, end);
    const double middle = from + 0.5 * (end - from);
    if (verdict == Verdict::unknown && std::abs(end - from) > tolerance && middle != from &&
        middle != end) {
      ends.push_back(middle);
      continue;
    }
    if (verdict != Verdict::clear) {
      Sample outside{end};
      measure(outside);
      if (outside.is_crossed()) {
        Sample inside{from};
        measure(inside);
        return narrow(std::move(inside), std::move(outside), measure, tolerance, false);
      }
    }
    from = end;
    ends.pop_back();
  }
  return std::nullopt;
}

void Clock::evaluate_steady_steps(int lane, const double* y) {
  const ScalarProgram& program = program_.routine->lowered()->program;
  const double* modes = group_.modes.data();
  void* ports[Routine::max_ports];
  if (program_.takes_state) {
    program_.routine->bind({nullptr, modes, y, nullptr}, group_.parameters, only(lane), ports);
  } else {
    program_.routine->bind({nullptr, modes, nullptr}, group_.parameters, only(lane), ports);
  }
  for (const int index : program_.steady_steps) {
    const ScalarProgram::Step& step = program.steps()[index];
    double value = 0;
    if (step.primitive == Primitive::load) {
      const auto [port, element, unused] = step.operands;
      const bool uniform = program.ports()[port].uniform;
      value = static_cast<double*>(ports[port])[uniform ? element : element * group_.width + lane];
    } else if (step.primitive == Primitive::literal) {
      value = is_floating(step.dtype) ? std::bit_cast<double>(step.bits)
                                      : static_cast<double>(static_cast<std::int64_t>(step.bits));
    } else {
      evaluate(index);
      values_[index].slope = {};
      continue;
    }
    values_[index] = {{value, value}, {}};
  }
}

void Clock::evaluate(int step) {
  const ScalarProgram::Step& what = program_.routine->lowered()->program.steps()[step];
  const auto operand = [&](int i) -> const Enclosure& {
    return values_[std::max(what.operands[i], 0)];
  };
  values_[step] = enclose(what, operand(0), operand(1), operand(2));
}

Clock::Verdict Clock::examine(int lane, double from, double to) {
  const auto& steps = program_.routine->lowered()->program.steps();
  // Slopes are taken in the direction of travel.
  const double direction = to > from ? 1 : -1;
  for (const int step : program_.moving_steps) {
    if (steps[step].primitive == Primitive::load) {
      values_[step] = {{std::min(from, to), std::max(from, to)}, {direction, direction}};
    } else {
      evaluate(step);
    }
  }
  Verdict verdict = Verdict::clear;
  for (std::size_t i = 0; i < program_.timed.size(); ++i) {
    const Index guard = program_.timed[i];
    const auto& [value, slope] = values_[program_.results[i]];
    const double side = guards_.sides.at(guard, lane);
    const double lowest =
        side * (side > 0 ? value.low : value.high) + guards_.slacks.at(guard, lane);
    const bool undefined = std::isnan(value.low) && std::isnan(value.high);
    // Touching zero at an instant is no crossing, even for a strict comparison, unless it is on the
    // way down.
    const bool falls = side > 0 ? slope.high < 0 : slope.low > 0;
    if (side == 0 || undefined || (falls ? lowest > 0 : lowest >= -strictness) ||
        (side > 0 ? slope.low >= 0 : slope.high <= 0)) {
      continue;
    }
    if (!(side > 0 ? slope.high <= 0 : slope.low >= 0)) {
      doubtful_guard_ = guard;
      return Verdict::unknown;
    }
    verdict = Verdict::monotonic;
  }
  return verdict;
}

}  // namespace pullback::detail::integration

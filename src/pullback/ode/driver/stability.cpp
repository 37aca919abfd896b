#include "pullback/ode/driver/stability.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <ranges>
#include <utility>

namespace pullback::detail::integration {
namespace {

// Of the time scale of a mode that grows: the longest step, and the first.
constexpr double growth_step = 0.5;
constexpr double first_growth_step = 0.01;
// Of the rate of a mode that was damped. The next pass looks for all that are faster.
constexpr double watched_share = 0.1;
// Step control sees a mode in such steps from about this many tolerances on. One that takes longer
// to get there than it would from this many roundings is made of them.
constexpr double visible_tolerances = 1e4;
constexpr double roundings = 50;
constexpr double most_unseen = 0.01;  // Of a state's size. A larger mode may not be linear.
// Of the weights that are tried for a proof of stability.
constexpr int weighing_rounds = 8;

// The entries of J at a lane's state.
std::vector<double> jacobian_at(MemberProgress& course, int lane) {
  Group& group = course.group;
  const Rows all(group.system.problem.jacobian().pattern().size(), group.width);
  const PerLane t = course.times();
  group.run(FormKind::jacobian, {t.values, group.modes.data(), course.state(), all.data()},
            only(lane));
  std::vector<double> entries(all.count());
  all.read(lane, 0, entries.data(), all.count());
  return entries;
}

// By Gershgorin's theorem no mode grows if a negative diagonal outweighs the rest of each column,
// as in an exchange between compartments, or of each row under some weights. That costs far less
// than a search for the modes.
bool is_dominated(const JacobianPattern& jacobian, const std::vector<double>& entries) {
  const auto decays = [&](Index own) { return own >= 0 && entries[own] <= 0; };
  if (!std::ranges::all_of(jacobian.diagonal, decays)) {
    return false;
  }
  const sparse::Pattern& pattern = jacobian.pattern();
  const Index size = std::ssize(jacobian.diagonal);
  // With room for rounding errors, and twice over since each sum includes it.
  const auto diagonal = [&](Index i) { return -(2 + 1e-14) * entries[jacobian.diagonal[i]]; };
  std::vector<double> columns(size);
  for (Index entry = 0; entry < pattern.size(); ++entry) {
    columns[pattern.columns[entry]] += std::abs(entries[entry]);
  }
  const auto states = std::views::iota(Index{0}, size);
  if (std::ranges::all_of(states, [&](Index i) { return columns[i] <= diagonal(i); })) {
    return true;
  }
  std::vector<double> weights(size, 1.0);
  for (int round = 0; round < weighing_rounds; ++round) {
    bool holds = true;
    for (const Index i : states) {
      double row = 0;
      for (Index entry = pattern.starts[i]; entry < pattern.starts[i + 1]; ++entry) {
        row += std::abs(entries[entry]) * weights[pattern.columns[entry]];
      }
      if (!std::isfinite(row) || row > diagonal(i) * weights[i]) {
        holds = false;
        weights[i] = 1.1 * (2 * row / diagonal(i) - weights[i]);
      }
    }
    if (holds) {
      return true;
    }
  }
  return false;
}

// For each state, those whose slopes change with it.
std::vector<std::vector<Index>> readers_of(const Group& group, const std::vector<double>& entries) {
  const sparse::Pattern& pattern = group.system.problem.jacobian().pattern();
  std::vector<std::vector<Index>> readers(group.size);
  for (Index i = 0; i < group.size; ++i) {
    for (Index entry = pattern.starts[i]; entry < pattern.starts[i + 1]; ++entry) {
      if (entries[entry] != 0) {
        readers[pattern.columns[entry]].push_back(i);
      }
    }
  }
  return readers;
}

}  // namespace

Stability::Stability(MemberProgress& course, StepControl& control, Lessons& lessons)
    : course_(course),
      group_(course.group),
      control_(control),
      lessons_(lessons),
      growth_(course),
      last_state_(group_.new_state()),
      moved_(group_.new_state()) {
  last_state_.copy_from(course.state());
  for (const int lane : lanes_of(course.running)) {
    if (const double rate = lessons.growth_rates[lane]; rate > 0) {
      control.next.values[lane] = std::min(control.next[lane], first_growth_step / rate);
    }
  }
}

void Stability::note_moves(int lane) {
  for (Index row = 0; row < moved_.count(); ++row) {
    const double now = course_.state()[row * group_.width + lane];
    if (std::exchange(last_state_.at(row, lane), now) != now) {
      moved_.at(row, lane) = now == 0 && has(course_.jumped, lane) ? 0 : 1;
    }
  }
}

std::vector<Index> Stability::stirred_states(int lane, Index rows) {
  Flags is_stirred(group_.size);
  std::vector<Index> states;
  const auto stir = [&](Index i) {
    if (!is_stirred[i]) {
      is_stirred[i] = true;
      states.push_back(i);
    }
  };
  for (Index row = 0; row < rows; ++row) {
    if (moved_.at(row, lane) != 0) {
      stir(row % group_.size);
    }
  }
  if (std::ssize(states) < group_.size) {
    const auto readers = readers_of(group_, jacobian_at(course_, lane));
    for (std::size_t done = 0; done < states.size();) {
      std::ranges::for_each(readers[states[done++]], stir);
    }
  }
  std::erase_if(states, [&](Index i) { return group_.system.problem.jacobian().diagonal[i] < 0; });
  std::ranges::sort(states);
  return states;
}

bool Stability::follow(int lane) {
  note_moves(lane);
  if (lessons_.growth_rates[lane] == 0) {
    return true;
  }
  double longest = std::numeric_limits<double>::infinity();
  double fastest = 0;
  for (const Growth::Rate rate : growth_.rates(lane, stirred_states(lane, group_.size),
                                               watched_share * lessons_.growth_rates[lane])) {
    // A step of length h damps an oscillation by less than (h |rate|)^6. It must grow by more.
    const double share = std::min(growth_step, std::pow(rate.real() / std::abs(rate), 0.2));
    longest = std::min(longest, share / std::abs(rate));
    fastest = std::max(fastest, rate.real());
  }
  control_.longest.values[lane] = longest;

  const double now = course_.elapsed(lane);
  const double step = std::min(now - std::exchange(last_times_.values[lane], now), longest);
  double& unseen = unseen_growth_.values[lane];
  unseen = control_.next[lane] >= longest ? unseen + fastest * step : 0;
  const double epsilon = group_.call.model.dtype == DType::float32
                             ? std::numeric_limits<float>::epsilon()
                             : std::numeric_limits<double>::epsilon();
  const double visible = std::min(most_unseen, visible_tolerances * course_.lanes[lane].rtol);
  return unseen <= std::log(visible / (roundings * epsilon));
}

Stability::Verdict Stability::judge(int lane) {
  if (is_dominated(group_.system.problem.jacobian(), jacobian_at(course_, lane))) {
    return Verdict::stands;
  }
  const std::vector<Index> states = stirred_states(lane, group_.size);
  if (const auto rate = growth_.lasting_rate(lane, states)) {
    double& watched = lessons_.growth_rates.values[lane];
    if (watched > 0 && std::abs(*rate) >= watched_share * watched) {
      return Verdict::unstable;
    }
    watched = std::abs(*rate);
    return Verdict::repeat;
  }
  const std::vector<Index> with_probe = stirred_states(lane, group_.system.rows);
  return with_probe != states && growth_.lasting_rate(lane, with_probe) ? Verdict::no_derivative
                                                                        : Verdict::stands;
}

}  // namespace pullback::detail::integration

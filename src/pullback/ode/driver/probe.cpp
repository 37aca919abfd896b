#include "pullback/ode/driver/probe.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numbers>
#include <ranges>
#include <utility>

#include "pullback/core/scattered.h"
#include "pullback/ode/lanes/packs.h"

namespace pullback::detail::integration {
namespace {

// An effect is the part of its size by which an input moves y in a step. One that is weaker than
// this part of the strongest is raised to `raised_share` of it, and a faint one to all of it.
// Raising them all that far would cost steps for errors that are already small enough.
constexpr double faint_share = 1e-4;
constexpr double weak_share = 0.03;
constexpr double raised_share = 0.1;
constexpr int settling_rounds = 4;
// A step is tried again if an input was weaker than this in it.
constexpr double lost_share = 0.003;
// The strongest counts as at least that of a differentiated y0, and is lowered to `most_effect`.
constexpr double start_effect = 0.1;
constexpr double most_effect = 10;
// The probe that such effects build up, as a multiple of the strongest.
constexpr double usual_buildup = 10;
// A weight changes only by more than this factor, since that costs an evaluation of f.
constexpr double least_change = 4;
// An effect may be the far tail of a pulse, and following that from nothing would take thousands
// of steps. A parameter of zero has no size to go by.
constexpr double most_boost = 1e12;
constexpr double least_boosted_size = 1e-6;
constexpr double most_weight_at_zero = 1e30;
// Steps that grow this much, as at rest, may cover the rest of the span before a look is due.
constexpr double growth_between_looks = 30;
// Of the span. Effects that are still rising from nothing there would only shorten the steps.
constexpr double opening_share = 1e-4;
// Rounding errors are a few units in the last place, and no ratio of small integers is this near.
constexpr double other_scale = std::numbers::phi;
constexpr double most_disagreement = 2e-3;
// Each switch and event is looked at until there have been this many, and then ever fewer.
constexpr Index first_jumps = 12;

// The factor on an input of this size and effect.
double boost_for(double size, double effect, double strongest) {
  if (size > 0 && effect >= weak_share * strongest) {
    return std::min(1.0, most_effect / effect);
  }
  const double share = size == 0 || effect < faint_share * strongest ? 1 : raised_share;
  return std::min(
      share * strongest / effect,
      size > 0 ? most_boost * std::max(1.0, least_boosted_size / size) : most_weight_at_zero);
}

// Near an equilibrium, the effect of a rate is rounding errors. This far beside it, it is not.
double nudge_for(const Group& group) {
  return group.call.model.dtype == DType::float32 ? 1e-2 : 1e-7;
}

bool moves_start(const Group& group) {
  return group.system.derivative.moves(start_state) || group.system.derivative.moves(start_time);
}

double element_of(const MemberArray& values, Index member, Index i) {
  return values.dtype() == DType::float32 ? values.of<float>(member)[i] : values.of(member)[i];
}

}  // namespace

// The transposed system, with a row for each element of a differentiated parameter.
struct Probe::Effects {
  Effects(const Call& call, const Group& own)
      : group(call, own.members[0], own.width),
        jumps(group),
        y(group.new_state()),
        bar(group.new_state()),
        sizes(group.new_state()),
        pulled(group.new_state()),
        largest(group.parameters.cotangents.count(), group.width),
        magnitudes(largest.count(), group.width),
        boosts(largest.count(), group.width) {
    std::fill_n(boosts.data(), boosts.size(), 1.0);
    for (const ParameterSlot& slot : group.system.layout.slots) {
      for (const int lane : lanes_of(slot.cotangent_row >= 0 ? own.occupied : 0)) {
        for (Index i = 0; i < slot.size; ++i) {
          const double size = std::abs(element_of(call.terms[slot.term], group.members[lane], i));
          magnitudes.at(slot.cotangent_row + i, lane) = std::isfinite(size) ? size : 0;
        }
      }
    }
  }

  // Where J vanishes at an equilibrium, as that of (a - y)^3 does, it is far larger at the nudged
  // state than in the step. So an effect that would lower a weight must also show at the true one.
  void confirm_strong(const PerLane& t, const double* true_y, Mask lanes) {
    const Rows& found = group.parameters.cotangents;
    const Rows nudged(found.count(), group.width);
    nudged.copy_from(found.data());
    y.copy_from(true_y);
    found.clear();
    group.pull_slope(t, y.data(), bar.data(), pulled.data(), lanes);
    for (Index at = 0; at < found.size(); ++at) {
      const double most =
          std::max(least_change * std::abs(found.data()[at]), most_effect / magnitudes.data()[at]);
      found.data()[at] = std::min(std::abs(nudged.data()[at]), most);
    }
  }

  // An input that cancels out of f leaves rounding errors, and to weight those would fill the probe
  // with noise. So a faint effect must show again where `pull` rounds otherwise: on a multiple of
  // `bar`, with `y` moved a little.
  void drop_roundings(FunctionRef<void()> pull) {
    const Rows& found = group.parameters.cotangents;
    const double faint = group.call.model.dtype == DType::float32 ? 1e-4 : 1e-10;
    const auto is_faint = [&](Index at, double effect) {
      return std::abs(effect) > largest.data()[at] &&
             std::abs(effect) * magnitudes.data()[at] < faint;
    };
    if (std::ranges::none_of(std::views::iota(Index{0}, found.size()),
                             [&](Index at) { return is_faint(at, found.data()[at]); })) {
      return;
    }
    const Rows first(found.count(), group.width);
    const Rows given = group.new_state();
    first.copy_from(found.data());
    given.copy_from(bar.data());
    add_scaled(y.data(), 1e-4 * nudge_for(group), y.data(), y.size());
    add_scaled(bar.data(), other_scale - 1, given.data(), bar.size());
    found.clear();
    pull();
    bar.copy_from(given.data());
    for (Index at = 0; at < found.size(); ++at) {
      const double effect = first.data()[at];
      const double gap = std::abs(found.data()[at] / other_scale - effect);
      const bool is_rounding = is_faint(at, effect) && gap > most_disagreement * std::abs(effect);
      found.data()[at] = is_rounding ? 0 : effect;
    }
  }

  Group group;
  JumpRunner jumps;
  Rows y;
  Rows bar;
  Rows sizes;  // Of the states, at the last look.
  Rows pulled;
  Rows largest;  // The effect of each element so far.
  Rows magnitudes;
  Rows boosts;  // The factors on the tangents that `add_probe` made.
};

Probe::Probe(PathReplay& walk, Tolerance& tolerance, const Call* effects)
    : group_(walk.group),
      stepper_(*walk.stepper),
      tolerance_(tolerance),
      effects_(effects != nullptr ? std::make_unique<Effects>(*effects, group_) : nullptr) {
  // A look costs as much as the parameters are many, so a long table gets few.
  least_wait_ = effects_ != nullptr ? effects_->largest.count() / (16 * (group_.size + 16)) : 0;
}

Probe::~Probe() = default;

// Where a derivative does not exist, as of sqrt at 0, the others must still be followed.
void Probe::clear_lost(int lane) {
  for (Index row = group_.size; row < group_.system.rows; ++row) {
    if (double& tangent = stepper_.state()[row * group_.width + lane]; !std::isfinite(tangent)) {
      tangent = 0;
      stepper_.restart(lane);
    }
  }
}

void Probe::follow(Mask lanes, Mask jumped, const PerLane& t) {
  for (const int lane : lanes_of(jumped & lanes)) {
    clear_lost(lane);
  }
  for (const int lane : lanes_of(std::exchange(tolerance_.outgrown, 0) & lanes)) {
    clear_lost(lane);
    tolerance_.watch_probe(lane);
    due_[lane] = least_wait_ == 0 ? 0 : due_[lane];
  }
  for (const int lane : lanes_of(changed_ & lanes)) {
    apply_weights(lane, t[lane]);
  }
}

bool Probe::is_opening(int lane, const Node& step) const {
  const double* times = group_.times[lane];
  const double first = *group_.term(start_time, 0, lane);
  const double elapsed = std::abs(step.end - first);
  return elapsed < opening_share * std::abs(times[group_.call.outputs() - 1] - first) &&
         elapsed < std::abs(times[step.first_output] - first) &&
         std::isfinite(times[group_.call.outputs() - 1]) &&
         (step.first_output == 0 || times[step.first_output - 1] == first);
}

// The middle of a step is typical of it, where an end may be singular.
Mask Probe::weigh_steps(const Node* steps, Mask lanes) {
  if (effects_ == nullptr || effects_->largest.count() == 0) {
    return 0;
  }
  Mask due = 0;
  PerLane middles;
  for (const int lane : lanes_of(lanes)) {
    const Index count = steps_[lane]++;
    const double length = std::abs(steps[lane].length);
    const bool has_grown = length > growth_between_looks * lengths_[lane] && least_wait_ == 0;
    if ((count >= due_[lane] || has_grown) && !is_opening(lane, steps[lane])) {
      due |= only(lane);
      due_[lane] = count + std::max(least_wait_, std::min(8 + 2 * count, 32 + count / 4));
      lengths_.values[lane] = length;
      middles.values[lane] = steps[lane].time_at(0.5);
    }
  }
  if (due == 0) {
    return 0;
  }
  const Rows& middle = effects_->pulled;
  for (Index at = 0; at < middle.size(); ++at) {
    middle.data()[at] = 0.5 * (stepper_.state()[at] + stepper_.scheme().proposal()[at]);
  }
  return weigh(due, middles, middle.data());
}

bool Probe::weigh_at(int lane, double t, const double* y) {
  return effects_ != nullptr && effects_->largest.count() > 0 &&
         weigh(only(lane), PerLane::all(t), y) != 0;
}

void Probe::load(Mask lanes, const double* y) {
  Effects& effects = *effects_;
  const double nudge = nudge_for(group_);
  effects.y.copy_from(y);
  effects.bar.clear();
  effects.group.modes.copy_from(group_.modes.data());
  for (const int lane : lanes_of(lanes)) {
    double kept = 1;  // An effect was relative to sizes that may since have grown.
    for (Index i = 0; i < group_.size; ++i) {
      const double size = tolerance_.size(i, lane);
      const double before = std::exchange(effects.sizes.at(i, lane), size);
      kept = before > 0 && before < kept * size ? before / size : kept;
      effects.y.at(i, lane) *= 1 + nudge * scattered(i);
      effects.bar.at(i, lane) = scattered(group_.size + i) / size;
    }
    for (Index row = 0; row < effects.largest.count() && kept < 1; ++row) {
      effects.largest.at(row, lane) *= kept;
    }
  }
}

Mask Probe::weigh(Mask lanes, const PerLane& t, const double* y) {
  Effects& effects = *effects_;
  // y may be `pulled`, which is about to be overwritten.
  const std::vector<double> true_y(y, y + (group_.call.model.seeks_rest ? effects.y.size() : 0));
  load(lanes, y);
  effects.pulled.copy_from(effects.bar.data());
  stepper_.scheme().respond_transposed(effects.pulled.data());
  copy_lanes(effects.bar.data(), effects.pulled.data(), group_.size, group_.width, lanes);
  // The reverse sweep's kernel serves, unless its plain products make a NaN.
  Parameters& parameters = effects.group.parameters;
  const auto pull = [&] {
    effects.group.pull_slope(t, effects.y.data(), effects.bar.data(), effects.pulled.data(), lanes);
  };
  for (const bool plain : {true, false}) {
    parameters.allows_plain_sums = plain;
    parameters.cotangents.clear();
    pull();
    if (!has_nan(parameters.cotangents.data(), parameters.cotangents.size())) {
      break;
    }
  }
  effects.drop_roundings(pull);
  if (group_.call.model.seeks_rest) {
    effects.confirm_strong(t, true_y.data(), lanes);
  }
  Mask risen = 0;
  for (const int lane : lanes_of(lanes)) {
    if (update_weights(lane)) {
      risen |= only(lane);
      apply_weights(lane, stepper_.starts()[lane]);
    }
  }
  return risen;
}

void Probe::weigh_jump(int lane, const Node& node, const Jump& jump) {
  if (effects_ == nullptr) {
    return;
  }
  const Index count = ++jumps_[lane];
  const bool is_due =
      count <= first_jumps || std::has_single_bit(static_cast<std::uint64_t>(count));
  due_[lane] = is_due ? 0 : due_[lane];
  if (!is_due && jump.kind != Jump::Kind::event) {
    return;
  }
  Effects& effects = *effects_;
  effects.group.modes.copy_from(group_.modes.data());
  if (!effects.jumps.prepare(lane, node, jump)) {
    return;
  }
  load(only(lane), stepper_.state());
  // Through the constraints, rounding errors would pass for weak effects. Steps show the real ones.
  for (const Index i : group_.call.model.algebraic) {
    effects.bar.at(i, lane) = 0;
  }
  const Rows no_time(1, group_.width);
  effects.group.parameters.cotangents.clear();
  const auto pull = [&] {
    effects.jumps.reverse(effects.y.data(), effects.bar.data(), no_time.data());
  };
  pull();
  const double effect = std::abs(effects.jumps.time.at(0, lane));
  effects.drop_roundings(pull);
  update_weights(lane);
  if (has(changed_, lane)) {
    apply_weights(lane, node.end);
  }
  // The size of a state that has never left zero is a guess, and the weights may be far too high.
  for (Index i = 0; i < group_.size && jump.kind == Jump::Kind::event; ++i) {
    lowered_ |= only_if(tolerance_.peak(i, lane) == 0, lane);
  }
  changed_ |= lowered_;
  const double span =
      std::abs(group_.times[lane][group_.call.outputs() - 1] - *group_.term(start_time, 0, lane));
  group_.time_weights.values[lane] = strongest_[lane] * (std::isnormal(effect) ? 1 / effect
                                                         : std::isnormal(span) ? span
                                                                               : 1);
}

bool Probe::update_weights(int lane) {
  Effects& effects = *effects_;
  // Weaker effects would be lost among the rounding errors of y.
  const double least = group_.call.model.dtype == DType::float32 ? 0.3 : 1e-6;
  double strongest = moves_start(group_) ? std::max(start_effect, least) : least;
  for (Index row = 0; row < effects.largest.count(); ++row) {
    const double effect = std::abs(effects.group.parameters.cotangents.at(row, lane));
    double& largest = effects.largest.at(row, lane);
    largest = effect > largest && std::isfinite(effect) ? effect : largest;
    strongest = std::max(strongest, largest * effects.magnitudes.at(row, lane));
  }
  strongest = strongest_.values[lane] = std::min(strongest, most_effect);
  double least_boost = 1;
  bool rises = false;
  for (const ParameterSlot& slot : effects.group.system.layout.slots) {
    // Of many elements, some are weak by chance at any one look.
    const double lost = lost_share * strongest / (1 + static_cast<double>(slot.size) / 30);
    for (Index i = 0; i < slot.size && slot.cotangent_row >= 0; ++i) {
      const double size = effects.magnitudes.at(slot.cotangent_row + i, lane);
      const double effect =
          effects.largest.at(slot.cotangent_row + i, lane) * (size > 0 ? size : 1);
      double& boost = effects.boosts.at(slot.cotangent_row + i, lane);
      const double wanted = effect > 0 ? boost_for(size, effect, strongest) : boost;
      if (wanted > least_change * boost || least_change * wanted < boost) {
        rises = rises || (wanted > boost && boost * effect < lost);
        lowered_ |= only_if(wanted < boost, lane);
        changed_ |= only(lane);
        boost = wanted;
      }
      least_boost = size > 0 ? std::min(least_boost, boost) : least_boost;
    }
  }
  tolerance_.note_inputs(lane, usual_buildup * usual_buildup * strongest, least_boost);
  return rises;
}

void Probe::apply_weights(int lane, double t) {
  const bool settles = stepper_.scheme().is_stiff() && steps_[lane] > 0;
  const Rows before = settles ? group_.new_state() : Rows();
  if (settles) {
    group_.slope(PerLane::all(t), stepper_.state(), before.data(), only(lane));
  }
  const std::vector<ParameterSlot>& slots = group_.system.layout.slots;
  for (std::size_t place = 0; place < slots.size(); ++place) {
    if (const Term term = group_.system.derivative.terms[slots[place].term]; term.block != 0) {
      const Index first =
          effects_->group.system.layout.slots[term.source - group_.call.model.first_parameter]
              .cotangent_row;
      group_.parameters.scale(place, lane, effects_->boosts.row(first));
    }
  }
  // What the old weights have built up would hide the errors of all inputs.
  const bool restores = moves_start(group_);
  const double kept = usual_buildup * (restores ? start_effect : strongest_[lane]);
  const double room = has(lowered_, lane) ? kept / tolerance_.probe_size(lane) : 1;
  if (room < 1) {
    tolerance_.scale_probe(lane, room);
    // That takes with it what y0 has contributed, which a fresh change of the state stands in for.
    for (Index first = group_.size; first < group_.system.rows && restores; first *= 2) {
      for (Index i = 0; i < group_.size; ++i) {
        stepper_.state()[(first + i) * group_.width + lane] +=
            (1 - room) * scattered(first + i) * tolerance_.peak(i, lane);
      }
    }
  }
  if (settles) {
    settle(lane, t, before, std::min(room, 1.0));
  }
  tolerance_.raise_peaks(lane);
  changed_ &= ~only(lane);
  lowered_ &= ~only(lane);
  stepper_.restart(lane);
}

// New weights would set off every fast mode of a stiff system. Newton's method moves the probe to
// where those have died away.
void Probe::settle(int lane, double t, const Rows& before, double factor) {
  const Rows change = group_.new_state();
  for (Index first = group_.size; first < change.count(); first += group_.size) {
    const double own = std::pow(factor, std::popcount(static_cast<unsigned>(first / group_.size)));
    for (int round = 0; round < settling_rounds; ++round) {
      group_.slope(PerLane::all(t), stepper_.state(), change.data(), only(lane));
      add_scaled(change.row(first), -own, before.row(first), group_.size * group_.width);
      stepper_.scheme().respond(change.row(first));
      for (Index row = first; row < first + group_.size; ++row) {
        const double move = change.at(row, lane);
        stepper_.state()[row * group_.width + lane] += std::isfinite(move) ? move : 0;
      }
    }
  }
}

}  // namespace pullback::detail::integration

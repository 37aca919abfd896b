#include "pullback/ode/driver/constraint_noise.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "pullback/core/scattered.h"

namespace pullback::detail::integration {
namespace {

// Of each term. The coefficients of the stiff method and of its dense output run to a hundred.
constexpr double roundings = 100;
// The share of its floor that a step hands on to the next. A state's must keep up with its decay,
// while the probe is only followed relative to its peak.
constexpr double memory = 0.5;
constexpr double probe_memory = 0.95;
// Of the largest state. A linear system that errs by more has lost digits, and needs a shorter
// step.
constexpr double most_elimination_noise = 1e4 * std::numeric_limits<double>::epsilon();

}  // namespace

ConstraintNoise::ConstraintNoise(Group& group, Stepper& stepper, double epsilon)
    : floors(group.new_state()),
      group_(group),
      stepper_(stepper),
      epsilon_(epsilon),
      accepted_(group.new_state()),
      shaken_(group.new_state()),
      residuals_(group.new_state()),
      change_(group.size, group.width),
      known_(group.size, group.width) {}

void ConstraintNoise::estimate(Mask lanes, const PerLane& largest) {
  if (entries_.count() == 0) {
    entries_ = Rows(group_.system.problem.jacobian().pattern().size(), group_.width);
  }
  group_.run(FormKind::jacobian,
             {stepper_.starts().values, group_.modes.data(), stepper_.state(), entries_.data()},
             lanes);
  for (const int lane : lanes_of(lanes)) {
    ++estimates_[lane];
    floors.copy_from(accepted_.data(), lane);
  }
  shaken_.copy_from(stepper_.state());
  for (Index first = 0; first < floors.count(); first += group_.size) {
    add_inconsistency(first, lanes);
    add_terms(first, lanes);
    add_elimination(first, lanes & ~group_.without_jacobian, largest);
    shake(first, lanes);
  }
}

void ConstraintNoise::accept(int lane) {
  for (Index row = 0; row < floors.count(); ++row) {
    accepted_.at(row, lane) = (row < group_.size ? memory : probe_memory) * floors.at(row, lane);
  }
}

void ConstraintNoise::forget_probe(int lane) {
  for (Index row = group_.size; row < floors.count(); ++row) {
    accepted_.at(row, lane) = 0;
  }
}

// The stiff method leaves out an infinite one too.
double ConstraintNoise::slope(Index entry, int lane) const {
  return std::isfinite(entries_.at(entry, lane)) ? entries_.at(entry, lane) : 0;
}

double ConstraintNoise::size_of(Index row, int lane) const {
  const Index at = row * group_.width + lane;
  return std::max(std::abs(stepper_.state()[at]), std::abs(stepper_.scheme().proposal()[at]));
}

double ConstraintNoise::draw(Index i, int lane) const {
  return scattered(estimates_[lane] * group_.size + i);
}

void ConstraintNoise::raise(Index row, int lane, double noise) const {
  floors.at(row, lane) = std::max(floors.at(row, lane), std::isfinite(noise) ? noise : 0);
}

void ConstraintNoise::raise_to_change(Index first, Mask lanes) {
  for (const int lane : lanes_of(lanes)) {
    for (Index i = 0; i < group_.size; ++i) {
      raise(first + i, lane, std::abs(change_.at(i, lane)));
    }
  }
}

// However short a step is, its dense output starts as far from the constraints as the state does.
void ConstraintNoise::add_inconsistency(Index first, Mask lanes) {
  group_.slope(stepper_.starts(), shaken_.data(), residuals_.data(), lanes);
  stepper_.scheme().meet_constraints(residuals_.row(first), change_.data());
  raise_to_change(first, lanes);
}

// A heavily weighted input magnifies the noise of y in the probe's constraints.
void ConstraintNoise::shake(Index first, Mask lanes) {
  for (const int lane : lanes_of(lanes)) {
    for (Index row = first; row < first + group_.size; ++row) {
      shaken_.at(row, lane) += floors.at(row, lane) * draw(row - first, lane);
    }
  }
}

// The probe is a relative change of the inputs, so its terms include some like those of y.
void ConstraintNoise::add_terms(Index first, Mask lanes) {
  const sparse::Pattern& pattern = group_.system.problem.jacobian().pattern();
  change_.clear();
  for (const int lane : lanes_of(lanes)) {
    for (const Index row : group_.call.model.algebraic) {
      double terms = 0;
      for (Index entry = pattern.starts[row]; entry < pattern.starts[row + 1]; ++entry) {
        const Index i = pattern.columns[entry];
        terms +=
            std::abs(slope(entry, lane)) * std::max(size_of(i, lane), size_of(first + i, lane));
      }
      change_.at(row, lane) = roundings * epsilon_ * terms * draw(row, lane);
    }
  }
  stepper_.scheme().respond(change_.data());
  raise_to_change(first, lanes);
}

// Pivoting mixes the errors of other equations into a state that its own holds at exactly zero. A
// linear system with a known solution, of the size of the step, shows how much.
void ConstraintNoise::add_elimination(Index first, Mask lanes, const PerLane& largest) {
  const JacobianPattern& jacobian = group_.system.problem.jacobian();
  const sparse::Pattern& pattern = jacobian.pattern();
  const Scheme& scheme = stepper_.scheme();
  change_.clear();
  for (const int lane : lanes_of(lanes)) {
    for (Index i = 0; i < group_.size; ++i) {
      const Index at = (first + i) * group_.width + lane;
      known_.at(i, lane) = (scheme.proposal()[at] - stepper_.state()[at]) * draw(i, lane);
    }
    const double diagonal = (1 / stepper_.steps()[lane]) * (1 / scheme.tableau.gamma);
    for (Index row = 0; row < group_.size; ++row) {
      for (Index entry = pattern.starts[row]; entry < pattern.starts[row + 1]; ++entry) {
        const double own = entry == jacobian.diagonal[row] ? diagonal : 0;
        change_.at(row, lane) +=
            (own - slope(entry, lane)) * known_.at(pattern.columns[entry], lane);
      }
    }
  }
  scheme.respond(change_.data());
  for (const int lane : lanes_of(lanes)) {
    for (Index i = 0; i < group_.size; ++i) {
      const double noise = roundings * std::abs(change_.at(i, lane) - known_.at(i, lane));
      raise(first + i, lane, std::min(noise, most_elimination_noise * largest[lane]));
    }
  }
}

}  // namespace pullback::detail::integration

#include "pullback/ode/driver/growth.h"

#include <algorithm>
#include <cmath>

#include "pullback/core/scattered.h"

namespace pullback::detail::integration {
namespace {

// The shifts lie this factor apart, and each answers for the rates within it.
constexpr double shift_ratio = 30;
// The rounding errors of J give a conserved total a rate of up to this part of the fastest.
constexpr double rounding_share = 1e-12;
// A mode grows if it lies this far outside the disc, and its residual is this part of that at most.
// A stable system passes for unstable only if it magnifies some change by the inverse of the part.
constexpr double least_margin = 1e-8;
constexpr double most_residual = 1e-5;
// Of the Krylov space. It doubles while a mode is in doubt.
constexpr std::size_t first_dimension = 10;
constexpr std::size_t last_dimension = 80;
// For an f that reads the time, whose growth may be that of one season.
constexpr int later_looks = 6;

double margin_of(const RitzValue& mode) { return std::abs(mode.value - 0.5) - 0.5; }
Growth::Rate rate_over_shift(const RitzValue& mode) { return 1.0 - 1.0 / mode.value; }

bool is_in_range(const RitzValue& mode) {
  const double ratio = std::abs(rate_over_shift(mode));
  return ratio < shift_ratio && ratio * shift_ratio > 1;
}

bool grows(const RitzValue& mode) {
  return is_in_range(mode) &&
         margin_of(mode) > std::max(least_margin, mode.residual / most_residual);
}

// An oscillation that grows slowly lies next to the rim, and its first estimates inside.
bool is_in_doubt(const RitzValue& mode) {
  const double reach = std::abs(mode.value.imag()) > 0.1 ? mode.residual : 0;
  return is_in_range(mode) && !grows(mode) && margin_of(mode) + reach > least_margin;
}

bool is_slower_than_shift(const RitzValue& mode) { return std::abs(mode.value - 1.0) < 0.5; }

}  // namespace

Growth::Growth(MemberProgress& course)
    : course_(course),
      group_(course.group),
      y_(group_.new_state()),
      side_(group_.size, group_.width),
      matrix_(group_, t_, y_.data()) {}

std::vector<RitzValue> Growth::spectrum(int lane, const std::vector<Index>& states, double shift) {
  matrix_.factor(PerLane::all(shift), only(lane));
  Arnoldi::Vector start;
  Arnoldi::Vector sizes;
  for (const Index i : states) {
    start.push_back(scattered(i));
    sizes.push_back(course_.tolerance.size(i, lane));
  }
  const auto respond = [&](Arnoldi::Vector& x) {
    side_.clear();
    for (std::size_t k = 0; k < x.size(); ++k) {
      side_.at(states[k], lane) = x[k] * sizes[k];
    }
    matrix_.factors().solve(side_.data());
    for (std::size_t k = 0; k < x.size(); ++k) {
      x[k] = side_.at(states[k], lane) / sizes[k] * shift;
    }
  };
  Arnoldi space(std::move(start));
  for (std::size_t dimension = first_dimension;; dimension *= 2) {
    space.extend(std::min(dimension, states.size()), respond);
    std::vector<RitzValue> modes = space.values();
    if (dimension >= std::min(last_dimension, states.size()) ||
        std::ranges::none_of(modes, is_in_doubt)) {
      return modes;
    }
  }
}

std::vector<Growth::Rate> Growth::rates(int lane, const std::vector<Index>& states,
                                        double slowest) {
  t_ = course_.times();
  y_.copy_from(course_.state());
  std::vector<Rate> found;
  double shift = slowest;
  while (!states.empty() && std::isnormal(shift)) {
    const std::vector<RitzValue> modes = spectrum(lane, states, shift);
    for (const RitzValue& mode : modes) {
      if (grows(mode)) {
        found.push_back(shift * rate_over_shift(mode));
      }
    }
    if (!modes.empty() && std::ranges::all_of(modes, is_slower_than_shift)) {
      break;
    }
    shift *= shift_ratio;
  }
  std::erase_if(found, [&](Rate rate) { return std::abs(rate) < rounding_share * shift; });
  return found;
}

bool Growth::lasts(int lane, const std::vector<Index>& states, Rate rate) {
  const Progress& progress = course_.lanes[lane];
  for (const Index i : states) {
    const double y = course_.state()[i * group_.width + lane];
    const double size = course_.tolerance.present_size(course_.state(), i, lane);
    y_.at(i, lane) = y + std::copysign(progress.rtol * size * scattered(i), y);
  }
  const double shift = 2 * std::abs(rate);
  const auto agrees = [&](const RitzValue& mode) {
    const Rate other = shift * rate_over_shift(mode);
    return std::abs(other - rate) < 0.1 * std::abs(rate) &&
           std::abs(other.real() - rate.real()) < 0.5 * rate.real();
  };
  for (int look = 0; look < (group_.system.problem.is_autonomous ? 1 : later_looks); ++look) {
    t_.values[lane] =
        progress.t + std::ldexp(std::abs(scattered(look)), look) * course_.elapsed(lane);
    if (std::ranges::none_of(spectrum(lane, states, shift), agrees)) {
      return false;
    }
  }
  return true;
}

std::optional<Growth::Rate> Growth::lasting_rate(int lane, const std::vector<Index>& states) {
  // A slower mode has had no time to grow, and no step was long enough to damp it.
  std::vector<Rate> found = rates(lane, states, 1 / course_.elapsed(lane));
  std::ranges::sort(found, {}, [](Rate rate) { return std::norm(rate); });
  const auto first =
      std::ranges::find_if(found, [&](Rate rate) { return lasts(lane, states, rate); });
  return first == found.end() ? std::nullopt : std::optional(*first);
}

}  // namespace pullback::detail::integration

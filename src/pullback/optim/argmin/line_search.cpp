#include "pullback/optim/argmin/line_search.h"

#include <algorithm>
#include <cmath>

namespace pullback::detail::descent {
namespace {

// The part of the promised fall that a trial must deliver.
constexpr double least_fall = 1e-4;
// The part of the slope that may be left. Down an exponential, Newton's step leaves 1/e.
constexpr double slope_left = 0.25;
constexpr double slope_left_in_bracket = 0.9;
constexpr double narrow_bracket = 1.25;
// Longer strides would pass over the nearest valley.
constexpr int plain_doublings = 12;
constexpr int plain_doublings_off_a_peak = 64;

}  // namespace

void LineSearch::begin(const Sample& origin, double first_length, double shortest) {
  long_searches_ = length > 1 ? long_searches_ + 1 : 0;
  // After a step that had to be cut far back, the next aims at a like fall.
  const double like = 16 * length * origin_.slope / origin.slope;
  length = length < 0.01 && like > shortest ? std::min(like, first_length) : first_length;
  origin_ = origin;
  shortest_ = shortest;
  low_ = high_ = 0;
  low_value_ = origin.value;
  trials_ = 0;
}

// Where noise hides the change in value, the slopes tell it.
bool LineSearch::is_lower(const Sample& trial) const {
  const double seen = trial.value - origin_.value;
  const double implied = length * (origin_.slope + trial.slope) / 2;
  const double change =
      std::max(std::abs(seen), std::abs(implied)) <= origin_.noise ? implied : seen;
  const double counted = std::min(length, 1.0);
  // Far out on a tail everything has underflowed, and no way leads back.
  const bool is_void = length > 1 && trial.slope == 0 && trial.bend == 0;
  return change <= least_fall * counted * (origin_.slope + counted * bend() / 2) &&
         trial.value <= low_value_ + std::max(trial.noise, low_ == 0 ? origin_.noise : 0) &&
         !is_void;
}

bool LineSearch::accepts(const Sample& trial) {
  ++trials_;
  if (!is_lower(trial)) {
    const double fall = -length * origin_.slope;
    const double vertex = fall / (trial.value - origin_.value + fall) / 2;  // Of a parabola.
    shorten(vertex > 0.1 ? std::min(vertex, 0.5) : 0.1);
    return false;
  }
  // If Newton's steps keep falling short, the search goes on until the slope turns.
  const double part = high_ > 0                          ? slope_left_in_bracket
                      : length > 1 && long_searches_ > 1 ? 0
                                                         : slope_left;
  if (trial.slope >= part * (origin_.slope + length * bend()) ||
      (high_ > 0 && high_ < narrow_bracket * length)) {
    return true;
  }
  low_ = length;
  low_value_ = trial.value;
  if (high_ > 0) {
    bisect();
  } else {
    const int plain = bend() < 0 ? plain_doublings_off_a_peak : plain_doublings;
    length = std::min(std::ldexp(length, std::max(1, 2 * (trials_ - plain))), 1e308);
  }
  return length == low_ && high_ == 0;
}

void LineSearch::retreat() {
  ++trials_;
  shorten(0.25);
}

void LineSearch::shorten(double factor) {
  high_ = length;
  if (low_ >= high_) {  // It has failed on a second visit, through no fault of its own.
    low_ = 0;
    low_value_ = origin_.value;
  }
  if (low_ == 0) {
    length = std::max(std::ldexp(factor * length, -std::max(0, 2 * (trials_ - 2))), shortest_);
  } else {
    bisect();
  }
}

void LineSearch::bisect() {
  length = high_ < narrow_bracket * low_ ? low_ : std::sqrt(low_) * std::sqrt(high_);
}

bool LineSearch::sees_jump(const Sample& trial) const {
  const double explained = 2 * length * std::max(std::abs(origin_.bend), std::abs(trial.bend));
  return trial.slope > 0 && trial.slope - origin_.slope > explained;
}

}  // namespace pullback::detail::descent

// A short step is spoiled by noise, and a long one by curvature, kinks and the edge of the domain.
// Where those begin depends on the units, so steps are tried on a ladder until they settle it.
#include "pullback/transforms/finite_differences.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <optional>

namespace pullback::detail {
namespace {

// Rungs are a factor of 8 apart, so these span 1e-27 to 1e22 of an argument's size in float64.
constexpr int most_down = 24;
constexpr int most_up = 30;

struct Rung {
  Difference difference{0, 0, 0};
  double step = 0;
  double rounding = 0;    // The part of the error that is due to it.
  double largest = 0;     // The sum of the terms' sizes.
  bool is_silent = true;  // Whether no term changed at all.

  [[nodiscard]] bool is_rounding() const { return difference.error <= 8 * rounding; }
};

// Central differences at one and two steps. The first is the slope, corrected by their gap. The
// gaps of the first and of the second differences are the error.
struct Stencil {
  double near = 0;
  double far = 0;
  double bend = 0;
  double bend_gap = 0;
};

class Samples {
 public:
  Samples(const Line& line, double step)
      : centre_(line.centre),
        at_{line.terms(-2 * step), line.terms(-step), line.terms(step), line.terms(2 * step)} {}

  // Not yet divided by the step.
  [[nodiscard]] Stencil of(std::size_t k) const {
    const auto change = [&](int i) { return at_[i][k] - centre_[k]; };
    const double bend = change(2) + change(1);
    return {(change(2) - change(1)) / 2, (change(3) - change(0)) / 4, bend,
            bend - (change(3) + change(0)) / 4};
  }

  [[nodiscard]] double largest(std::size_t k) const {
    return std::max(std::abs(at_[0][k]), std::abs(at_[3][k]));
  }

 private:
  const std::vector<double>& centre_;
  std::array<std::vector<double>, 4> at_;
};

Rung rung_at(const Line& line, double step) {
  const Samples samples(line, step);
  Rung rung{.step = step, .rounding = line.jitter / step};
  for (std::size_t k = 0; k < line.centre.size(); ++k) {
    const Stencil own = samples.of(k);
    rung.difference.slope += (own.near + (own.near - own.far) / 3) / step;
    rung.difference.magnitude += std::abs(own.near) / step;
    rung.difference.error += (std::abs(own.near - own.far) + std::abs(own.bend_gap) / 4) / step;
    rung.rounding += line.epsilon * samples.largest(k) / step;
    rung.largest += samples.largest(k);
  }
  rung.is_silent = rung.difference.magnitude == 0 && rung.difference.error == 0;
  rung.difference.error += rung.rounding;
  return rung;
}

class Ladder {
 public:
  Ladder(const Line& line, double claimed, double rtol)
      : line_(line), claimed_(claimed), rtol_(rtol) {}

  Difference climb() {
    const Rung first = take(std::cbrt(line_.epsilon));
    if (!first.is_rounding()) {
      descend(first);
    }
    ascend(first);
    return verdict_ ? *verdict_ : undecided();
  }

 private:
  void descend(Rung rung) {
    for (int i = 0; i < most_down && !verdict_ && !rung.is_rounding(); ++i) {
      rung = take(rung.step / 8);
    }
  }

  void ascend(Rung rung) {
    int since_flat = 0;
    for (int i = 0; i < most_up && !verdict_ && std::isfinite(rung.difference.error); ++i) {
      since_flat += rung.is_silent ? 0 : 1;
      // After a flat stretch, a few more rungs show what ended it.
      const bool is_far = is_flat() ? since_flat > 3 : 8 * rung.step > line_.reach;
      if (claimed_ == 0 ? is_far || !rung.is_rounding() : is_far && !rung.is_rounding()) {
        return;
      }
      rung = take(8 * rung.step);
    }
  }

  // One accurate rung settles it for the claim. Against the claim it takes two, because noise that
  // comes in whole roundings can pass for a straight line.
  Rung take(double step) {
    const Rung rung = rung_at(line_, step);
    const Difference& own = rung.difference;
    if (!std::isfinite(own.error)) {
      return rung;
    }
    if (rung.is_silent) {
      silence_ = rung.step > silence_.step ? rung : silence_;
      return rung;
    }
    heard_.push_back(rung);
    if (own.error <= rtol_ * std::max(own.magnitude, std::abs(claimed_)) / 4 && !is_flat()) {
      if (agrees(own, claimed_)) {
        verdict_ = own;
      } else if (own.error <= rtol_ * own.magnitude / 4 || rung.is_rounding()) {
        // A step far too long makes any bounded function look flat, so that is no dissent.
        verdict_ = dissent_ && agrees(own, dissent_->slope) ? std::optional(own) : std::nullopt;
        dissent_ = own;
      }
    }
    return rung;
  }

  [[nodiscard]] bool agrees(const Difference& difference, double slope) const {
    const double magnitude = std::max(difference.magnitude, std::abs(claimed_));
    return std::abs(difference.slope - slope) <= rtol_ * magnitude / 2 + 4 * difference.error;
  }

  // Whether nothing changes for longer than noise would explain. A term that is not zero has a
  // known rounding, which may explain any length.
  [[nodiscard]] bool is_flat() const {
    const auto is_within = [&](const Rung& rung) { return rung.step < silence_.step; };
    return silence_.step > 1e-3 && std::abs(claimed_) > 4 * silence_.rounding &&
           std::ranges::none_of(heard_, is_within);
  }

  // What is left when no rung was accurate.
  [[nodiscard]] Difference undecided() {
    const auto fair = std::ranges::find_if(heard_, [&](const Rung& rung) {
      return rung.difference.error <= std::abs(claimed_) / 20 && agrees(rung.difference, claimed_);
    });
    if (heard_.empty() || (claimed_ == 0 && silence_.step > 0)) {
      const double rounding = silence_.rounding * std::max(silence_.step, 1.0);
      return silence_.step > 0 ? Difference{0, 0, rounding} : Difference{};
    }
    if (is_flat()) {
      // The slope is zero, unless cancellation hides it. Then the terms outgrow the claim further
      // on: vastly as 1 - tanh(x) does, or around a slope that bears it out as cos(x) - 1 does.
      double growth = 0;
      for (const Rung& rung : heard_) {
        growth = std::max(growth, rung.largest / rung.step / std::abs(claimed_));
      }
      const bool is_hidden = growth > (fair == heard_.end() ? 1 / std::sqrt(line_.epsilon) : 8);
      return is_hidden ? Difference{0, 0, std::abs(claimed_)} : silence_.difference;
    }
    return most_accurate();
  }

  // Noise falls as the step grows, so a rung that seems better than that allows was lucky.
  [[nodiscard]] Difference most_accurate() {
    std::ranges::sort(heard_, {}, &Rung::step);
    for (std::size_t i = heard_.size() - 1; i > 0; --i) {
      double& error = heard_[i].difference.error;
      error = std::max(error, heard_[i - 1].difference.error / 8);
    }
    const auto share = [](const Rung& rung) {
      return rung.difference.error / rung.difference.magnitude;
    };
    if (const Rung best = std::ranges::min(heard_, {}, share); share(best) < 0.02) {
      return best.difference;
    }
    // No slope stands out of the noise, which steps beyond the arguments' size would understate.
    const double longest = std::max(1.0, heard_[0].step);
    std::erase_if(heard_, [&](const Rung& rung) { return rung.step > longest; });
    return std::ranges::min(heard_, {}, [](const Rung& rung) { return rung.difference.error; })
        .difference;
  }

  const Line& line_;
  double claimed_;
  double rtol_;
  std::vector<Rung> heard_;
  Rung silence_;  // The longest step that changed nothing.
  std::optional<Difference> dissent_;
  std::optional<Difference> verdict_;
};

}  // namespace

Difference difference_for(const Line& line, double claimed, double rtol) {
  return Ladder(line, claimed, rtol).climb();
}

std::vector<Variation> variations(const Line& line) {
  const double step = std::cbrt(line.epsilon);
  const Samples samples(line, step);
  std::vector<Variation> all(line.centre.size());
  for (std::size_t k = 0; k < all.size(); ++k) {
    const Stencil own = samples.of(k);
    const double noise =
        std::abs(own.near - own.far) + std::abs(own.bend_gap) + line.epsilon * samples.largest(k);
    if (std::isfinite(noise)) {
      all[k] = {(std::abs(own.near) + (std::abs(own.bend) + noise) / step) / step, noise};
    }
  }
  return all;
}

}  // namespace pullback::detail

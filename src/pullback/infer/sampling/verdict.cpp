#include "pullback/infer/sampling/verdict.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <optional>

#include "pullback/infer/sampling/tails.h"
#include "pullback/ops/elementwise/arithmetic.h"
#include "pullback/ops/elementwise/math.h"
#include "pullback/ops/reduce/reduce.h"
#include "pullback/ops/shape/create.h"

namespace pullback::infer::detail {
namespace {

using Indices = std::vector<std::int64_t>;
using Fault = std::optional<std::string>;

// The limits of Vehtari and others (2021), and ArviZ's for the energy.
constexpr double least_ess_of_a_chain = 100;
constexpr double usual_most_rhat = 1.01;
constexpr double least_energy_share = 0.3;
// Chance may excuse a larger R-hat, but not beyond this, or in more than one run in this many.
constexpr double most_rhat_by_chance = 1.05;
constexpr double runs_for_a_false_alarm = 100;

// A ridge this much longer than its width at the start, along which the chains disagree, is likely
// endless.
constexpr double endless_ridge = 1e6;
// Following one coordinate's tails takes about 6 gradients, and may add a twentieth to the run.
constexpr std::int64_t steps_for_each_tail = 120;
// The rounding of the log density may change a weight by this share.
constexpr double most_rounding = 0.1;

std::string rounded(double x, double unit) { return to_text(std::round(x / unit) * unit); }

Vector flattened(const Arrays& arrays) {
  Vector all;
  for (const Array& x : arrays) {
    std::ranges::copy(x.to_vector(), std::back_inserter(all));
  }
  return all;
}

// The places of the values above `limit`, with the largest first.
Indices above(const Vector& values, double limit) {
  Indices places;
  for (std::int64_t i = 0; i < std::ssize(values); ++i) {
    if (values[i] > limit) {
      places.push_back(i);
    }
  }
  std::ranges::stable_sort(places, std::greater(), [&](std::int64_t i) { return values[i]; });
  return places;
}

class Checks {
 public:
  Checks(const Samples& samples, const Array& positions, const std::vector<const Chain*>& chains,
         const Density& density)
      : samples_(samples),
        positions_(positions),
        chains_(chains),
        density_(density),
        space_(density.space()),
        length_(positions.shape(1).fixed()),
        draws_(length_ * std::ssize(chains)),
        rhat_(flattened(samples.rhat)),
        ess_(flattened(samples.ess)),
        ranges_((max(positions, Axes{0, 1}) - min(positions, Axes{0, 1})).to_vector()) {
    std::ranges::transform(ess_, flattened(samples.ess_tail), ess_.begin(),
                           [](double bulk, double tail) { return std::min(bulk, tail); });
  }

  // The coordinates that mix worst go first.
  [[nodiscard]] Fault tails() const {
    Indices order(space_.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, {}, [&](std::int64_t i) { return ess_[space_.element_of(i)]; });
    const auto steps = sum(samples_.transitions.steps).item<std::int64_t>();
    order.resize(std::min(space_.size(), 1 + steps / steps_for_each_tail));
    for (const std::int64_t i : order) {
      const double scale = std::max(ranges_[i] / 4, chains_[0]->scales()[i]);
      if (Fault endless = endless_tail(density_, chains_[0]->point(), i, scale)) {
        (*endless)[0] = 'T';
        return endless;
      }
    }
    return std::nullopt;
  }

  // These are signs of an improper posterior whose tail follows no coordinate.
  [[nodiscard]] Fault runaways() const {
    const Vector furthest = max(abs(positions_), Axes{0, 1}).to_vector();
    Indices elements;
    for (std::int64_t i = 0; i < space_.size(); ++i) {
      const double log_size = space_.is_logarithmic(i) ? furthest[i] : std::log(furthest[i]);
      const bool wanders = ranges_[i] > endless_ridge * chains_[0]->first_scales()[i] &&
                           disagree_on(space_.element_of(i));
      if (wanders || log_size > space_.log_reach()) {
        elements.push_back(space_.element_of(i));
      }
    }
    if (elements.empty()) {
      return std::nullopt;
    }
    return text("The chains run far away in ", space_.names(elements),
                ", so the posterior may be improper, as it is if the data determine only a "
                "combination of them. Give them proper priors, or fix one.");
  }

  [[nodiscard]] Fault divergences() const {
    if (samples_.divergences == 0) {
      return std::nullopt;
    }
    double target = 1;
    std::int64_t failures = 0;
    std::string failure;
    for (const Chain* chain : chains_) {
      target = std::min(target, chain->target_accept());
      failure = failures == 0 ? chain->troubles().first_failure : failure;
      failures += chain->troubles().failures;
    }
    std::string message = text(samples_.divergences, " of ", draws_,
                               " transitions diverged, so the draws may be biased.");
    if (failures < samples_.divergences) {
      message +=
          target < 0.99 ? text(" Raise `target_accept` to ", target < 0.95 ? 0.95 : 0.99, ".") : "";
      message +=
          " If effects have a fitted scale, write each as that scale times a standard normal "
          "parameter.";
    }
    if (failures > 0) {
      message += text(" In ", failures,
                      " the density ended or failed: keep the chains away from there by `bounds` "
                      "or by priors. In the first, ",
                      failure);
    }
    return message;
  }

  [[nodiscard]] Fault disagreement() const {
    Indices worst = above(rhat_, usual_most_rhat);
    std::erase_if(worst, [this](std::int64_t element) { return !disagree_on(element); });
    if (worst.empty()) {
      return std::nullopt;
    }
    return text(chains_.size() > 1 ? "The chains" : "The halves of the chain", " disagree on ",
                space_.names(worst), ": R-hat reaches ", rounded(rhat_[worst[0]], 1e-3),
                ", and should be below ", usual_most_rhat,
                ". Raise `tune` and `draws`. If that does not help, the posterior has several "
                "modes, or the data and the priors do not determine these parameters.");
  }

  [[nodiscard]] Fault scarcity() const {
    const double least = least_ess();
    Vector shortfalls(ess_.size());
    std::ranges::transform(ess_, shortfalls.begin(), [least](double ess) { return least - ess; });
    const Indices worst = above(shortfalls, 0);
    if (worst.empty()) {
      return std::nullopt;
    }
    return text("There are too few effective draws of ", space_.names(worst), ": as few as ",
                rounded(ess_[worst[0]], 1), ", where ", least, " are needed. Raise `draws`.",
                cut_short());
  }

  [[nodiscard]] Fault stillness() const {
    const Array moves = max(positions_, Axes{1}) > min(positions_, Axes{1});
    const Indices still = above(astype(~all(moves, Axes{0}), DType::float64).to_vector(), 0);
    if (still.empty()) {
      return std::nullopt;
    }
    Indices elements(still.size());
    std::ranges::transform(still, elements.begin(), [&](auto i) { return space_.element_of(i); });
    return text("A chain never moved in ", space_.names(elements),
                ". Test the gradient with "
                "`check_grads`, and start nearer to the bulk of the posterior.");
  }

  // The share of the energy's variance that one fresh momentum gives.
  [[nodiscard]] Fault energy() const {
    const Array& energy = samples_.transitions.energy;
    const Array changes = slice(energy, 1, 1, length_ - 1) - slice(energy, 1, 0, length_ - 1);
    const Array spread = sum(square(energy - mean(energy, Axes{1}, true)), Axes{1});
    const double share = min(sum(square(changes), Axes{1}) / spread).item();
    if (!(share < least_energy_share)) {
      return std::nullopt;
    }
    return text("The energy mixes slowly: E-BFMI is ", rounded(share, 0.01),
                ", and should be above ", least_energy_share,
                ". Look for a heavy tail, or a scale whose effects are not "
                "written as multiples of it.");
  }

  [[nodiscard]] Fault rounding() const {
    const double largest = max(abs(samples_.transitions.log_density)).item();
    if (largest * density_.epsilon() <= most_rounding) {
      return std::nullopt;
    }
    return text("The log density reaches ", largest,
                " in size, so rounding hides its shape. Use "
                "float64, and leave out a large constant.");
  }

 private:
  [[nodiscard]] double least_ess() const {
    return least_ess_of_a_chain * static_cast<double>(chains_.size());
  }

  // If the chains agree, 2 ess (rhat - 1) is about chi-squared, with a degree of freedom for each
  // half chain but one. Its tail is bounded as in Laurent and Massart (2000).
  [[nodiscard]] bool disagree_on(std::int64_t element) const {
    const double freedom = 2 * static_cast<double>(chains_.size()) - 1;
    const double log_odds = std::log(runs_for_a_false_alarm * static_cast<double>(space_.size()));
    const double squares = freedom + 2 * std::sqrt(freedom * log_odds) + 2 * log_odds;
    const double by_chance = 1 + squares / (2 * ess_[element]);
    const bool has_enough = ess_[element] >= least_ess();
    return rhat_[element] > (has_enough
                                 ? std::clamp(by_chance, usual_most_rhat, most_rhat_by_chance)
                                 : usual_most_rhat);
  }

  [[nodiscard]] std::string cut_short() const {
    std::int64_t count = 0;
    for (const Chain* chain : chains_) {
      count += chain->troubles().unturned;
    }
    return count == 0 ? ""
                      : text(" Also raise `max_depth`, which cut ", count, " trajectories short.");
  }

  const Samples& samples_;
  const Array& positions_;
  const std::vector<const Chain*>& chains_;
  const Density& density_;
  const Space& space_;
  std::int64_t length_;
  std::int64_t draws_;
  Vector rhat_;  // These two are by element, and the ranges by coordinate.
  Vector ess_;
  Vector ranges_;
};

}  // namespace

std::vector<std::string> faults_of(const Samples& samples, const Array& positions,
                                   const std::vector<const Chain*>& chains,
                                   const Density& density) {
  if (std::ranges::any_of(flattened(samples.rhat), [](double x) { return std::isnan(x); })) {
    return {"There are too few draws to judge. Raise `draws`."};
  }
  const Checks checks(samples, positions, chains, density);
  if (const Fault endless = checks.tails()) {
    return {*endless};
  }
  std::vector<std::string> faults;
  for (const Fault& fault : {checks.rounding(), checks.disagreement(), checks.stillness(),
                             checks.scarcity(), checks.energy(), checks.divergences()}) {
    if (fault) {
      faults.push_back(*fault);
    }
  }
  const Fault runaways = faults.empty() ? std::nullopt : checks.runaways();
  return runaways ? std::vector{*runaways, faults[0]} : faults;
}

}  // namespace pullback::infer::detail

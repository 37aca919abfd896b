// Draws from a posterior by the no-U-turn sampler, with the checks that say whether to trust them.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "pullback/transforms/derivatives.h"

namespace pullback::infer {

// Limits that broadcast to a parameter, and may be infinite. Equal ones fix an element.
struct Interval {
  Array lower = {};
  Array upper = {};
};

// These hold along the last axis or two, and the others are a batch. A density is with respect to
// all but the last element of a simplex, the lower triangle of a covariance, and the strictly lower
// triangle of a correlation's factor.
enum class Form : std::uint8_t { box, simplex, ordered, covariance, correlation_cholesky };

struct Parameter {
  // One start for all the chains, or one for each.
  Arrays starts;
  Form form = Form::box;
  Interval box = {};
  std::string name = {};  // For messages.
};

struct SampleOptions {
  std::int64_t chains = 4;
  std::int64_t tune = 1000;
  std::int64_t draws = 1000;
  // Without one, the system's entropy gives it.
  std::optional<std::uint64_t> seed = {};
  // The mean acceptance probability at which tuning aims. A higher one takes shorter steps.
  // Without one it is 0.85, or 0.95 for a chain that has met much more curvature in some places.
  std::optional<double> target_accept = {};
  // A trajectory has fewer than 2^max_depth steps.
  std::int64_t max_depth = 10;
  // Whether tuning undoes correlations, as well as scaling each parameter.
  bool decorrelates = true;
  // Is told how many iterations have been made, of how many, on the thread that runs the sampler.
  std::function<void(std::int64_t done, std::int64_t total)> progress = {};
};

// Each has the axes (chain, draw).
struct Transitions {
  Array log_density;  // With the Jacobian of the bounds.
  Array energy;
  Array acceptance;
  Array step_size;
  Array depth;
  Array steps;
  Array diverged;
};

struct Samples {
  // For each parameter. The draws have the axes (chain, draw) first.
  Arrays draws;
  Arrays rhat;
  Arrays ess;
  Arrays ess_tail;
  Transitions transitions;
  std::int64_t divergences = 0;
  std::uint64_t seed = 0;
  bool ok = false;
  std::string message;  // What is wrong, and what to try.
};

// A run whose draws outlive an interrupt.
class Sampler {
 public:
  // Traces `log_density`, which takes an array for each parameter. Raises ValueError unless it and
  // its gradient are finite at the starts.
  Sampler(const ScalarFunction& log_density, const std::vector<Parameter>& parameters,
          SampleOptions options = {});
  Sampler(const Sampler&) = delete;
  Sampler& operator=(const Sampler&) = delete;
  ~Sampler();

  // Raises ValueError if tuning shows the posterior to be improper.
  void run();
  // Those made so far, if there are any. Chains are cut to one length, and one that lags far behind
  // is left out.
  [[nodiscard]] std::optional<Samples> samples() const;

 private:
  struct Run;

  std::unique_ptr<Run> run_;
};

// A point at which a solve, a factorisation or a check fails is a divergence. The draws depend on
// the seed, and not on the number of threads.
Samples sample(const ScalarFunction& log_density, const std::vector<Parameter>& parameters,
               const SampleOptions& options = {});

}  // namespace pullback::infer

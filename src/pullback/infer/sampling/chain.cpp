#include "pullback/infer/sampling/chain.h"

#include <algorithm>

#include "pullback/core/thread_pool.h"
#include "pullback/infer/sampling/tails.h"

namespace pullback::infer::detail {
namespace {

// A longer window is thinned, which bounds the cost of fitting a metric.
constexpr std::int64_t most_kept_in_window = 256;
// A scale that grows by this much at once has its tails followed.
constexpr double suspect_growth = 10;

// On a normal posterior the energy never rises by `unstable_energy` once the step size has settled.
// Where it does, the curvature varies. On the eight schools, 70% of runs diverge with the usual
// target and none with the careful one, which takes 1.7 times the steps.
constexpr double usual_target = 0.85;
constexpr double careful_target = 0.95;
constexpr double unstable_energy = 10;
constexpr std::int64_t settling_iterations = 20;

enum class Stream : std::uint8_t { moves, scatter };

Generator generator_for(std::uint64_t seed, Stream stream, std::int64_t number) {
  std::seed_seq words{seed & 0xFFFFFFFF, seed >> 32, static_cast<std::uint64_t>(stream),
                      static_cast<std::uint64_t>(number)};
  return Generator(words);
}

}  // namespace

Record::Record(std::int64_t chains, std::int64_t draws, std::int64_t size)
    : positions(Tensor::empty(DType::float64, {chains, draws, size})),
      log_density(Tensor::empty(DType::float64, {chains, draws})),
      energy(Tensor::empty(DType::float64, {chains, draws})),
      acceptance(Tensor::empty(DType::float64, {chains, draws})),
      step_size(Tensor::empty(DType::float64, {chains, draws})),
      depth(Tensor::empty(DType::int64, {chains, draws})),
      steps(Tensor::empty(DType::int64, {chains, draws})),
      diverged(Tensor::empty(DType::boolean, {chains, draws})) {}

Chain::Chain(const Density& density, const SampleOptions& options, std::int64_t number, Point start,
             bool scatters)
    : density_(density),
      options_(options),
      number_(number),
      scatters_(scatters),
      generator_(generator_for(*options.seed, Stream::moves, number)),
      point_(std::move(start)),
      window_ends_(window_ends(options.tune)) {}

// Chains are scattered in opposite pairs, so that a start between two modes sends some to each.
void Chain::begin() {
  const Vector sizes = density_.space().sizes(point_.x);
  first_scales_ = probed_scales(density_, point_, sizes, generator_);
  metric_ = Metric(first_scales_);
  if (scatters_) {
    point_ = scattered(density_, point_, scales(), number_ % 2 == 0 ? 1 : -1,
                       generator_for(*options_.seed, Stream::scatter, number_ / 2));
  }
  follow_widest_tail(sizes);
  climb(density_, sizes, point_, first_scales_, generator_);
  metric_ = Metric(first_scales_);
  restart_step_size(step_size_, usual_target);
}

void Chain::restart_step_size(double guess, double target_accept) {
  step_size_ = nuts_.rough_step_size(point_, guess);
  tuner_.emplace(step_size_, options_.target_accept.value_or(target_accept));
}

void Chain::advance(const Record& record) {
  if (iterations_ == 0) {
    begin();
  }
  Transition transition = nuts_.move(point_, step_size_, options_.max_depth);
  if (iterations_ < options_.tune) {
    tune(transition);
  } else {
    keep(std::move(transition), record);
  }
  ++iterations_;
}

void Chain::tune(const Transition& transition) {
  const std::int64_t done = iterations_ + 1;
  tuner_->learn(transition.acceptance);
  step_size_ = done < options_.tune ? tuner_->current() : tuner_->average();
  if (window_ends_.empty()) {
    return;
  }
  const std::int64_t end = window_ends_.front();
  if ((end - done) % ((end - window_start_ - 1) / most_kept_in_window + 1) == 0) {
    window_.push_back(point_);
  }
  is_strained_ = is_strained_ || (done > window_start_ + settling_iterations &&
                                  transition.energy_error > unstable_energy);
  if (done == end) {
    fit_metric();
    restart_step_size(tuner_->average(),
                      is_strained_ && window_ends_.size() == 1 ? careful_target : usual_target);
    is_strained_ = false;
    window_ = {};
    window_start_ = end;
    window_ends_.erase(window_ends_.begin());
  }
}

void Chain::fit_metric() {
  const Vector before = scales();
  // Inside a task, LAPACK's results do not depend on its own threads.
  pullback::detail::parallel_for(
      1, [this](std::int64_t) { metric_ = metric_.fitted(window_, options_.decorrelates); });
  follow_widest_tail(before);
}

void Chain::follow_widest_tail(const Vector& before) const {
  Vector growth(before.size());
  std::ranges::transform(scales(), before, growth.begin(), std::divides());
  const std::int64_t i = std::ranges::max_element(growth) - growth.begin();
  if (growth[i] > suspect_growth) {
    if (const auto endless = endless_tail(density_, point_, i, scales()[i])) {
      throw ValueError("sample: ", *endless);
    }
  }
}

void Chain::keep(Transition transition, const Record& record) {
  const std::int64_t place = number_ * options_.draws + draws();
  std::ranges::copy(point_.x, record.positions.mutable_data<double>() + place * point_.x.size());
  record.log_density.mutable_data<double>()[place] = point_.log_density;
  record.energy.mutable_data<double>()[place] = transition.energy;
  record.acceptance.mutable_data<double>()[place] = transition.acceptance;
  record.step_size.mutable_data<double>()[place] = step_size_;
  record.depth.mutable_data<std::int64_t>()[place] = transition.depth;
  record.steps.mutable_data<std::int64_t>()[place] = transition.steps;
  record.diverged.mutable_data<bool>()[place] = transition.diverged;
  troubles_.unturned += transition.diverged || transition.turned ? 0 : 1;
  if (!transition.failure.empty() && troubles_.failures++ == 0) {
    troubles_.first_failure = std::move(transition.failure);
  }
}

}  // namespace pullback::infer::detail

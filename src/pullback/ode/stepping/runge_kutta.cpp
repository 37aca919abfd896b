// Explicit Runge-Kutta steps. The frame holds the input of every stage.
#include <cmath>

#include "pullback/ode/stepping/fused_stages.h"
#include "pullback/ode/stepping/scheme.h"

namespace pullback::detail::integration {
namespace {

class RungeKutta final : public Scheme {
 public:
  RungeKutta(Step& step, ode::Method method)
      : Scheme(step, method),
        last_(tableau.end),
        slopes_(new_stack(stages_)),
        scratch_(new_stack(1)),
        inputs_bar_(new_reverse_stack(stages_)),
        waiting_bar_(new_reverse_stack(1)),
        fused_(group_, tableau, sums_, Sweep::forward,
               {&step.starts(), &step.ends(), &step.steps(), state(), slopes_.data(), nullptr,
                scratch_.data()}),
        fused_back_(group_, tableau, sums_, Sweep::reverse,
                    {&step.starts(), &step.ends(), &step.steps(), state(), dense_bar_.data(),
                     inputs_bar_.data(), scratch_.data()}) {
    increments_ = slopes_.data();
  }

  void attempt(Mask lanes) override {
    if (const Mask fresh = lanes & ~step_.continuing; fresh == lanes) {
      group_.slope(step_.starts(), state(), slope(0), fresh);
      step_.continuing = 0;  // The other lanes have lost their slopes.
    } else if (fresh != 0) {
      group_.slope(step_.starts(), state(), scratch_.data(), fresh);
      copy_lanes(slope(0), scratch_.data(), fresh);
    }
    step_.continuing |= lanes;
    completed_ = 0;
    if ((step_.leading & lanes) == 0 && fused_.is_ready(lanes)) {
      fused_.run();
      if (!has_nan(scratch_.data(), group_.width)) {
        return;
      }
    }
    for (int stage = 1; stage <= last_; ++stage) {
      evaluate(stage, lanes);
    }
  }

  const double* proposal() const override { return input(last_); }

  void advance(Mask lanes) override {
    copy_lanes(state(), input(last_), lanes);
    copy_lanes(slope(0), slope(last_), lanes);
  }

  void complete(Mask lanes) override {
    if ((lanes & ~completed_) != 0) {
      completed_ |= lanes;
      for (int stage = last_ + 1; stage < stages_; ++stage) {
        evaluate(stage, completed_);
      }
    }
  }

  Mask lanes_without_dense_output(Mask lanes) const override {
    Mask broken = 0;
    for (int stage = last_ + 1; stage < stages_; ++stage) {
      for (Index at = 0; at < group_.size * group_.width; ++at) {
        broken |= only_if(!std::isfinite(slope(stage)[at]), static_cast<int>(at % group_.width));
      }
    }
    return broken & lanes;
  }

  bool repeats_cheaply() const override {
    return group_.width > 1 && FusedStages::suits(group_, tableau, Sweep::forward);
  }

  // The last two stages are at one time, so their differences estimate the largest eigenvalue
  // (Hairer and Wanner, Solving Ordinary Differential Equations II, section IV.2).
  double stiffness(int lane, FunctionRef<double(Index)> sizes) const override {
    double slopes = 0;
    double inputs = 0;
    for (Index row = 0, i = lane; row < rows_; ++row, i += group_.width) {
      const double size = std::max(sizes(row), std::abs(input(last_)[i]));
      const double weight = size > 0 ? 1 / size : 0;
      slopes += std::pow(weight * (slope(last_)[i] - slope(last_ - 1)[i]), 2);
      inputs += std::pow(weight * (input(last_)[i] - input(last_ - 1)[i]), 2);
    }
    return slopes == 0 ? 0 : std::abs(step_.steps()[lane]) * std::sqrt(slopes / inputs);
  }

  // k_bar_j = h sum_s a[s][j] Y_bar_s, and Y_bar_j is that pulled back through f. The first stage
  // of a joined step is the last of the one before, so its k_bar waits for that.
  void pull_back(double* y_bar, Mask lanes, Mask joined) override {
    for (int stage = stages_ - 1; stage > last_; --stage) {
      find_slope_bar(stage);
      pull_slope(stage, pulled_);
    }
    pull_stages(y_bar, lanes, waiting_ & lanes);
    copy_lanes(waiting_bar_.data(), scratch_.data(), joined);
    waiting_ = (waiting_ & ~lanes) | joined;
    for (const int lane : lanes_of(joined != lanes ? joined : 0)) {
      scratch_.fill(lane, 0);
    }
    pull_slope(0, lanes & ~joined);
    combine(y_bar, nullptr, ones_, sums_.all_stages, inputs_bar_.data(), size_);
    finish_pull(y_bar);
  }

 private:
  [[nodiscard]] double* input(int stage) const { return frame_ + stage * size_; }
  [[nodiscard]] double* slope(int stage) const { return slopes_.data() + stage * size_; }
  [[nodiscard]] double* input_bar(int stage) const { return inputs_bar_.data() + stage * size_; }

  void evaluate(int stage, Mask lanes) {
    combine(input(stage), state(), step_.steps(), sums_.inputs[stage], slopes_.data(), size_);
    group_.slope(step_.time_of(tableau.c[stage]), input(stage), slope(stage), lanes);
  }

  // From the last stage to the second. It leaves the first one's k_bar in `scratch_`.
  void pull_stages(const double* proposal_bar, Mask lanes, Mask owed) {
    if ((step_.leading & lanes) == 0 && fused_back_.is_ready(lanes)) {
      scratch_.clear();
      copy_lanes(scratch_.data(), waiting_bar_.data(), owed);
      fused_back_.run(proposal_bar);
      return;
    }
    find_slope_bar(last_);
    add_lanes(scratch_.data(), waiting_bar_.data(), rows_, group_.width, owed);
    pull_slope(last_, pulled_ | owed);
    add_scaled(input_bar(last_), 1, proposal_bar, size_);
    for (int stage = last_ - 1; stage > 0; --stage) {
      find_slope_bar(stage);
      pull_slope(stage, lanes);
    }
    find_slope_bar(0);
  }

  // These two pass k_bar in `scratch_`.
  void find_slope_bar(int stage) {
    const double* from_dense = pulled_ != 0 ? dense_bar_.row(stage * rows_) : nullptr;
    combine(scratch_.data(), from_dense, step_.steps(), sums_.input_readers[stage],
            inputs_bar_.data(), size_);
  }
  void pull_slope(int stage, Mask lanes) {
    if (lanes == 0) {
      std::memset(input_bar(stage), 0, size_ * sizeof(double));
      return;
    }
    group_.pull_slope(step_.time_of(tableau.c[stage]), input(stage), scratch_.data(),
                      input_bar(stage), lanes);
  }

  void copy_lanes(double* to, const double* from, Mask lanes) const {
    integration::copy_lanes(to, from, rows_, group_.width, lanes);
  }

  const int last_;
  Rows slopes_;
  Rows scratch_;
  Mask completed_ = 0;

  Rows inputs_bar_;
  Rows waiting_bar_;
  Mask waiting_ = 0;

  FusedStages fused_;
  FusedStages fused_back_;
};

}  // namespace

std::unique_ptr<Scheme> make_runge_kutta(Step& step, ode::Method method) {
  return std::make_unique<RungeKutta>(step, method);
}

}  // namespace pullback::detail::integration

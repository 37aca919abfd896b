// Explicit Runge-Kutta steps. The frame holds the input of every stage.
#include <cmath>

#include "pullback/ode/stepping/stepper.h"

namespace pullback::detail::integration {
namespace {

class RungeKutta final : public Stepper {
 public:
  RungeKutta(Group& group, const Tableau& tableau)
      : Stepper(group, tableau, std::ssize(tableau.c), tableau.end),
        last_(tableau.end),
        slopes_(new_stack(stages_)),
        scratch_(new_stack(1)) {
    increments_ = slopes_.data();
    if (group.system.derivative.is_reverse()) {
      inputs_bar_ = new_stack(stages_);
      waiting_bar_ = new_stack(1);
      for (int stage = 0; stage < stages_; ++stage) {
        readers_.push_back(readers(tableau.a, stage, stages_));
        all_stages_.add(stage, 1);
      }
    }
  }

  void attempt(Mask lanes) override {
    if (const Mask fresh = lanes & ~continuing_; fresh != 0) {
      group_.slope(start_, state(), scratch_.data(), fresh);
      copy_lanes(slope(0), scratch_.data(), fresh);
      continuing_ |= fresh;
    }
    for (int stage = 1; stage <= last_; ++stage) {
      evaluate(stage, lanes);
    }
    completed_ = 0;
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

  // The last two stages are at one time, so their differences estimate the largest eigenvalue
  // (Hairer and Wanner, Solving Ordinary Differential Equations II, section IV.2).
  bool seems_stiff(int lane) const override {
    double slopes = 0;
    double inputs = 0;
    for (Index i = lane; i < size_; i += group_.width) {
      slopes += std::pow(slope(last_)[i] - slope(last_ - 1)[i], 2);
      inputs += std::pow(input(last_)[i] - input(last_ - 1)[i], 2);
    }
    return std::abs(step_[lane]) * std::sqrt(slopes) >
           0.75 * tableau.stability_limit * std::sqrt(inputs);
  }

  // k_bar_j = h sum_s a[s][j] Y_bar_s, and Y_bar_j is that pulled back through f. The first stage
  // of a joined step is the last of the one before, so its k_bar waits for that.
  void pull_back(double* y_bar, Mask lanes, Mask joined) override {
    const Mask owed = waiting_ & lanes;
    for (int stage = stages_ - 1; stage >= 0; --stage) {
      const Mask needed = stage > last_ ? pulled_ : stage == last_ ? pulled_ | owed : lanes;
      if (needed != 0) {
        const double* from_dense = pulled_ != 0 ? dense_bar_.row(stage * rows_) : nullptr;
        combine(scratch_.data(), from_dense, step_, readers_[stage], inputs_bar_.data(), size_);
      }
      if (stage == last_ && owed + 1 == only(group_.width)) {
        add_scaled(scratch_.data(), 1, waiting_bar_.data(), size_);
      } else if (stage == last_) {
        for (const int lane : lanes_of(owed)) {
          for (Index i = 0; i < rows_; ++i) {
            scratch_.at(i, lane) += waiting_bar_.at(i, lane);
          }
        }
      }
      if (stage == 0) {
        copy_lanes(waiting_bar_.data(), scratch_.data(), joined);
        waiting_ = (waiting_ & ~lanes) | joined;
        for (const int lane : lanes_of(joined != lanes ? joined : 0)) {
          scratch_.fill(lane, 0);
        }
      }
      if (const Mask pulling = stage == 0 ? lanes & ~joined : needed; pulling != 0) {
        group_.pull_slope(time_of(tableau.c[stage]), input(stage), scratch_.data(),
                          input_bar(stage), pulling);
      } else {
        std::memset(input_bar(stage), 0, size_ * sizeof(double));
      }
      if (stage == last_) {
        add_scaled(input_bar(last_), 1, y_bar, size_);
      }
    }
    combine(y_bar, nullptr, ones_, all_stages_, inputs_bar_.data(), size_);
    finish_pull(y_bar);
  }

 private:
  [[nodiscard]] double* input(int stage) const { return frame_.data() + stage * size_; }
  [[nodiscard]] double* slope(int stage) const { return slopes_.data() + stage * size_; }
  [[nodiscard]] double* input_bar(int stage) const { return inputs_bar_.data() + stage * size_; }

  void evaluate(int stage, Mask lanes) {
    combine(input(stage), state(), step_, stage_inputs_[stage], slopes_.data(), size_);
    group_.slope(time_of(tableau.c[stage]), input(stage), slope(stage), lanes);
  }

  void copy_lanes(double* to, const double* from, Mask lanes) const {
    const int width = group_.width;
    if (lanes + 1 == only(width)) {
      std::memcpy(to, from, size_ * sizeof(double));
      return;
    }
    for (const int lane : lanes_of(lanes)) {
      copy_strided(to + lane, width, from + lane, width, rows_);
    }
  }

  const int last_;
  Rows slopes_;
  Rows scratch_;
  Mask completed_ = 0;

  Rows inputs_bar_;
  Rows waiting_bar_;
  Mask waiting_ = 0;
  std::vector<Combination> readers_;
  Combination all_stages_;
};

}  // namespace

std::unique_ptr<Stepper> make_runge_kutta(Group& group, const Tableau& tableau) {
  return std::make_unique<RungeKutta>(group, tableau);
}

}  // namespace pullback::detail::integration

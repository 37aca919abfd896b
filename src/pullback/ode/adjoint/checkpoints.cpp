#include "pullback/ode/adjoint/checkpoints.h"

#include <algorithm>
#include <cstring>

namespace pullback::detail::integration {
namespace {

// 32 MB of frames for a whole ensemble. Fresh memory costs about as much to touch as a small system
// costs to solve again, so more would buy little. One member's states get as much, up to 128 MB.
constexpr Index budget = Index{1} << 22;
constexpr Index budget_for_states = 4 * budget;
constexpr Index shortest_stride = 32;

}  // namespace

Checkpoints::Terms Checkpoints::terms_for(const Group& group, Index rows, const Stepper& stepper) {
  const Index members = group.call.count;
  return {rows, stepper.frame_vectors(), stepper.scheme().repeats_cheaply() ? 0 : budget / members,
          std::min(budget, budget_for_states / members), group.call.model.adjoint};
}

void Checkpoints::begin(const Terms& terms) {
  terms_ = terms;
  vectors_ = terms.vectors;
  stride_ = terms.adjoint == ode::Adjoint::discrete ? 0 : Index{1} << 62;
  count_ = room_ = 0;
  numbers_.clear();
  checkpoints_.clear();
}

bool Checkpoints::make_room() {
  if (!is_complete()) {
    return false;
  }
  if ((count_ + 1) * frame_size() > terms_.frame_budget && vectors_ > 1) {
    thin(count_, frame_size(), 1);
    vectors_ = 1;
  }
  const Index numbers = vectors_ > 1 ? terms_.frame_budget : terms_.state_budget;
  if ((count_ + 1) * frame_size() > numbers) {
    thin(count_, terms_.rows, shortest_stride);
    for (Index node = 0; node < count_; node += shortest_stride) {
      checkpoints_.push_back(node);
    }
    stride_ = shortest_stride;
    room_ = 0;
    return false;
  }
  room_ = std::min(std::max(2 * count_, first_nodes), numbers / std::max<Index>(frame_size(), 1));
  numbers_.reserve(room_ * frame_size());
  numbers_.resize(room_ * frame_size());
  return true;
}

void Checkpoints::add_checkpoint(const Stepper& stepper, int lane) {
  checkpoints_.push_back(count_);
  const auto count = std::ssize(checkpoints_);
  numbers_.resize(count * terms_.rows);
  stepper.save(lane, terms_.rows, 1, numbers_.data() + (count - 1) * terms_.rows);
  // The sweep holds the frames between two checkpoints, so a wider stride is not free either.
  const Index frame = std::max<Index>(terms_.rows * terms_.vectors, 1);
  if (terms_.adjoint == ode::Adjoint::discrete &&
      count * terms_.rows / frame > std::max(terms_.state_budget / frame, stride_)) {
    thin(count, terms_.rows, 2);
    stride_ *= 2;
    std::erase_if(checkpoints_, [this](Index node) { return node % stride_ != 0; });
  }
}

void Checkpoints::thin(Index count, Index size, Index every) {
  Index kept = 0;
  for (Index entry = 0; entry < count; entry += every) {
    std::memmove(numbers_.data() + kept++ * terms_.rows, numbers_.data() + entry * size,
                 terms_.rows * sizeof(double));
  }
  numbers_.resize(kept * terms_.rows);
}

Checkpoints::Checkpoint Checkpoints::checkpoint(Index node) const {
  const auto found = std::upper_bound(checkpoints_.begin(), checkpoints_.end(), node) - 1;
  return {*found, numbers_.data() + (found - checkpoints_.begin()) * terms_.rows};
}

}  // namespace pullback::detail::integration

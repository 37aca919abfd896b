#include "pullback/ode/sweeps/trail.h"

#include <algorithm>
#include <cstring>

namespace pullback::detail::integration {
namespace {

// 32 MB for a member and 128 MB for a whole ensemble. Fresh memory costs about as much to touch as
// a small system costs to solve again, so more would buy little.
constexpr Index budget_per_member = Index{1} << 22;
constexpr Index budget_per_call = Index{1} << 24;
constexpr Index shortest_stride = 32;
constexpr Index first_frames = 64;

}  // namespace

Trail::Trail(Index rows, Index vectors, Index budget)
    : rows_(rows), vectors_(vectors), budget_(budget) {}

Trail Trail::for_member(const Group& group, Index rows, const Stepper& stepper) {
  Trail trail(rows, stepper.repeats_cheaply() ? 1 : stepper.frame_vectors(),
              std::min(budget_per_member, budget_per_call / group.call.count));
  trail.window_size_ = std::max<Index>(rows * stepper.frame_vectors(), 1);
  const ode::Adjoint adjoint = group.call.model.adjoint;
  if (adjoint != ode::Adjoint::discrete) {
    trail.anchors_only_ = adjoint == ode::Adjoint::backsolve;
    trail.stride_ = Index{1} << 62;
  }
  return trail;
}

bool Trail::make_room() {
  if (!is_complete()) {
    return false;
  }
  if ((count_ + 1) * frame_size() > budget_ && vectors_ > 1) {
    thin(count_, frame_size(), 1);
    vectors_ = 1;
  }
  if ((count_ + 1) * frame_size() > budget_) {
    thin(count_, rows_, shortest_stride);
    for (Index node = 0; node < count_; node += shortest_stride) {
      checkpoints_.push_back(node);
    }
    stride_ = shortest_stride;
    room_ = 0;
    return false;
  }
  room_ = std::min(std::max(2 * count_, first_frames), budget_ / std::max<Index>(frame_size(), 1));
  numbers_.reserve(room_ * frame_size());
  numbers_.resize(room_ * frame_size());
  return true;
}

void Trail::add_checkpoint(const Stepper& stepper, int lane) {
  checkpoints_.push_back(count_);
  const auto count = std::ssize(checkpoints_);
  numbers_.resize(count * rows_);
  stepper.save(lane, rows_, 1, numbers_.data() + (count - 1) * rows_);
  // The sweep holds the frames between two checkpoints, so a wider stride is not free either.
  if (!anchors_only_ && count * rows_ / window_size_ > std::max(budget_ / window_size_, stride_)) {
    thin(count, rows_, 2);
    stride_ *= 2;
    std::erase_if(checkpoints_, [this](Index node) { return node % stride_ != 0; });
  }
}

void Trail::thin(Index count, Index size, Index every) {
  Index kept = 0;
  for (Index entry = 0; entry < count; entry += every) {
    std::memmove(numbers_.data() + kept++ * rows_, numbers_.data() + entry * size,
                 rows_ * sizeof(double));
  }
  numbers_.resize(kept * rows_);
}

Trail::Checkpoint Trail::checkpoint(Index node) const {
  const auto found = std::upper_bound(checkpoints_.begin(), checkpoints_.end(), node) - 1;
  return {*found, numbers_.data() + (found - checkpoints_.begin()) * rows_};
}

}  // namespace pullback::detail::integration

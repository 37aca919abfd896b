#include "pullback/ode/sweeps/trail.h"

#include <algorithm>
#include <utility>

namespace pullback::detail::integration {
namespace {

// 32 MB for a whole ensemble. Fresh memory costs about as much to touch as a small system costs to
// solve again, so more would buy little.
constexpr Index budget_per_call = Index{1} << 22;
constexpr Index shortest_stride = 32;
constexpr Index first_frames = 64;

}  // namespace

Trail::Trail(Index rows, Index frame_vectors, Index budget)
    : rows_(rows), frame_size_(std::max<Index>(rows * frame_vectors, 1)), budget_(budget) {}

Trail Trail::for_member(const Group& group, Index rows, Index frame_vectors) {
  Trail trail(rows, frame_vectors, budget_per_call / group.call.count);
  const ode::Adjoint adjoint = group.call.model.adjoint;
  if (adjoint != ode::Adjoint::discrete) {
    trail.anchors_only_ = adjoint == ode::Adjoint::backsolve;
    trail.stride_ = Index{1} << 62;
  }
  return trail;
}

void Trail::keep(const Stepper& stepper, int lane, bool is_anchor) {
  const Index node = count_++;
  if (is_complete() && count_ * frame_size_ > budget_) {
    thin();
  }
  if (is_complete()) {
    if (static_cast<Index>(numbers_.capacity()) < count_ * frame_size_) {
      numbers_.reserve(std::min(std::max(2 * node, first_frames) * frame_size_, budget_));
    }
    numbers_.resize(count_ * frame_size_);
    stepper.save(lane, rows_, &numbers_[node * frame_size_]);
    return;
  }
  if (anchors_only_ ? is_anchor : node % stride_ == 0) {
    checkpoints_.push_back(node);
    numbers_.resize(checkpoints_.size() * rows_);
    stepper.save_state(lane, rows_, numbers_.data() + numbers_.size() - rows_);
    // The sweep holds the frames between two checkpoints, so a wider stride is not free either.
    if (!anchors_only_ &&
        std::ssize(numbers_) / frame_size_ > std::max(budget_ / frame_size_, stride_)) {
      thin();
    }
  }
}

void Trail::thin() {
  Numbers states;
  std::vector<Index> nodes;
  const auto retain = [&](Index node, const double* state) {
    nodes.push_back(node);
    states.insert(states.end(), state, state + rows_);
  };
  if (is_complete()) {
    for (Index node = 0; node < count_ - 1; node += shortest_stride) {
      retain(node, frame(node));
    }
  }
  for (std::size_t i = 0; i < checkpoints_.size(); i += 2) {
    retain(checkpoints_[i], numbers_.data() + i * rows_);
  }
  stride_ = is_complete() ? shortest_stride : 2 * stride_;
  numbers_ = std::move(states);
  checkpoints_ = std::move(nodes);
}

Trail::Checkpoint Trail::checkpoint(Index node) const {
  const auto found = std::upper_bound(checkpoints_.begin(), checkpoints_.end(), node) - 1;
  return {*found, numbers_.data() + (found - checkpoints_.begin()) * rows_};
}

}  // namespace pullback::detail::integration

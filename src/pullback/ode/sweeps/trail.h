// The states that a reverse sweep will need, kept within a memory budget.
#pragma once

#include <memory>
#include <vector>

#include "pullback/ode/stepping/stepper.h"

namespace pullback::detail::integration {

// It keeps the whole frame of every node while those fit. After that it keeps the state at the
// start of every so many nodes, and the sweep solves again from each of those checkpoints.
class Trail {
 public:
  struct Checkpoint {
    Index node = 0;
    const double* state = nullptr;
  };

  Trail() = default;
  // A state has `rows` numbers. `budget` counts numbers too.
  Trail(Index rows, Index frame_vectors, Index budget);
  // The trail for a member of `group`, as its model's adjoint needs it.
  static Trail for_member(const Group& group, Index rows, Index frame_vectors);

  // Adds the next node, which `stepper` holds. An anchor is one that cannot be run backward.
  void keep(const Stepper& stepper, int lane, bool is_anchor);
  // Forgets the nodes and keeps the memory.
  void clear() { count_ = 0; }

  [[nodiscard]] bool is_complete() const { return stride_ == 0; }
  [[nodiscard]] const double* frame(Index node) const { return &numbers_[node * frame_size_]; }
  // The last one at or before `node`.
  [[nodiscard]] Checkpoint checkpoint(Index node) const;

 private:
  // Lets a vector grow without zeroing what is about to be overwritten.
  template <class T>
  struct Uninitialised : std::allocator<T> {
    static void construct(T* /*place*/) {}
    static void construct(T* place, T value) { *place = value; }
  };
  using Numbers = std::vector<double, Uninitialised<double>>;

  void thin();

  Index rows_ = 0;
  Index frame_size_ = 0;
  Index budget_ = 0;
  Index stride_ = 0;
  bool anchors_only_ = false;
  Index count_ = 0;
  Numbers numbers_;
  std::vector<Index> checkpoints_;
};

}  // namespace pullback::detail::integration

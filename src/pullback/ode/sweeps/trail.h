// The states that a reverse sweep will need, kept within a memory budget.
#pragma once

#include <memory>
#include <vector>

#include "pullback/ode/stepping/stepper.h"

namespace pullback::detail::integration {

// The lanes of an ensemble write and read too many paths at once for the CPU to foresee.
inline constexpr std::ptrdiff_t bytes_ahead = 256;
inline void prefetch(const void* place, std::ptrdiff_t bytes) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr): the address may lie outside the array.
  __builtin_prefetch(reinterpret_cast<void*>(reinterpret_cast<std::intptr_t>(place) + bytes));
}

// It keeps the whole frame of every node while those fit, and then the state of every node. After
// that it keeps the state of every so many, and the sweep solves again from those checkpoints.
class Trail {
 public:
  struct Checkpoint {
    Index node = 0;
    const double* state = nullptr;
  };

  Trail() = default;
  // It starts with `vectors` of each frame, of `rows` numbers each. `budget` counts numbers too.
  Trail(Index rows, Index vectors, Index budget);
  // The trail for a member of `group`, as its model's adjoint needs it.
  static Trail for_member(const Group& group, Index rows, const Stepper& stepper);

  // Adds the next node, which `stepper` holds. An anchor is one that cannot be run backward.
  void keep(const Stepper& stepper, int lane, bool is_anchor) {
    if (count_ < room_ || make_room()) {
      double* frame = numbers_.data() + count_ * frame_size();
      prefetch(frame, bytes_ahead);
      stepper.save(lane, rows_, vectors_, frame);
    } else if (anchors_only_ ? is_anchor : count_ % stride_ == 0) {
      add_checkpoint(stepper, lane);
    }
    ++count_;
  }
  // Forgets the nodes and keeps the memory.
  void clear() { count_ = 0; }

  [[nodiscard]] bool is_complete() const { return stride_ == 0; }
  [[nodiscard]] Index vectors() const { return vectors_; }
  [[nodiscard]] const double* frame(Index node) const {
    return numbers_.data() + node * frame_size();
  }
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

  [[nodiscard]] Index frame_size() const { return rows_ * vectors_; }
  // For one more frame. Returns false if there are only checkpoints from now on.
  bool make_room();
  void add_checkpoint(const Stepper& stepper, int lane);
  // Keeps the state of every so many of the `count` entries, which lie `size` apart.
  void thin(Index count, Index size, Index every);

  Index rows_ = 0;
  Index vectors_ = 0;
  Index window_size_ = 0;  // The numbers that the sweep holds for each node after a checkpoint.
  Index budget_ = 0;
  Index stride_ = 0;
  bool anchors_only_ = false;
  Index count_ = 0;
  Index room_ = 0;  // For frames.
  Numbers numbers_;
  std::vector<Index> checkpoints_;
};

}  // namespace pullback::detail::integration

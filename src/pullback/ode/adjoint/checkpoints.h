// The states that a reverse sweep will need, kept within a memory budget.
#pragma once

#include <limits>
#include <memory>
#include <vector>

#include "pullback/ode/stepping/stepper.h"

namespace pullback::detail::integration {

inline constexpr Index first_nodes = 64;  // That a path has room for.

// It keeps the whole frame of every node while those fit, and then the state of every node. After
// that it keeps the state of every so many, and the sweep solves again from those checkpoints.
class Checkpoints {
 public:
  struct Checkpoint {
    Index node = 0;
    const double* state = nullptr;
  };

  // What it keeps. Budgets count numbers.
  struct Terms {
    Index rows = 0;
    Index vectors = 0;  // Of a whole frame.
    Index frame_budget = std::numeric_limits<Index>::max();
    Index state_budget = std::numeric_limits<Index>::max();
    ode::Adjoint adjoint = ode::Adjoint::discrete;
  };

  // For the first `rows` rows of a member of `group`.
  static Terms terms_for(const Group& group, Index rows, const Stepper& stepper);
  // It keeps the memory that it has.
  void begin(const Terms& terms);

  // Adds the next node, which `stepper` holds. An anchor is one that cannot be run backward.
  void keep(const Stepper& stepper, int lane, bool is_anchor) {
    if (count_ < room_ || make_room()) {
      double* frame = numbers_.data() + count_ * frame_size();
      prefetch(frame, bytes_ahead);
      stepper.save(lane, terms_.rows, vectors_, frame);
    } else if (terms_.adjoint == ode::Adjoint::backsolve ? is_anchor : count_ % stride_ == 0) {
      add_checkpoint(stepper, lane);
    }
    ++count_;
  }
  // Forgets the nodes and keeps the memory.
  void clear() { count_ = 0; }

  [[nodiscard]] bool is_complete() const { return stride_ == 0; }
  [[nodiscard]] Index vectors() const { return vectors_; }
  [[nodiscard]] Index frame_size() const { return terms_.rows * vectors_; }
  [[nodiscard]] std::size_t capacity() const { return numbers_.capacity(); }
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

  // For one more frame. Returns false if there are only checkpoints from now on.
  bool make_room();
  void add_checkpoint(const Stepper& stepper, int lane);
  // Keeps the state of every so many of the `count` entries, which lie `size` apart.
  void thin(Index count, Index size, Index every);

  Terms terms_;
  Index vectors_ = 0;
  Index stride_ = 0;
  Index count_ = 0;
  Index room_ = 0;  // For frames.
  Numbers numbers_;
  std::vector<Index> checkpoints_;
};

}  // namespace pullback::detail::integration

// A step, and the methods that can take it. The lanes of one round all use the same one, and
// each is built when it is first used.
#pragma once

#include <algorithm>
#include <memory>

#include "pullback/ode/stepping/scheme.h"

namespace pullback::detail::integration {

class Stepper : public Step {
 public:
  explicit Stepper(Group& group);
  Stepper(const Stepper&) = delete;
  Stepper& operator=(const Stepper&) = delete;
  ~Stepper() = default;

  [[nodiscard]] Scheme& scheme() const { return *scheme_; }
  // Of the `lanes` that have a step to take, returns those that take it now, and changes to their
  // method. The others wait, so that lanes which change at about the same step stay together.
  Mask begin_round(Mask lanes, Mask stiff, bool stiff_first) {
    const Mask first = lanes & (stiff_first ? stiff : ~stiff);
    if ((first != 0) != (stiff_first == scheme_->is_stiff())) [[unlikely]] {
      change_scheme();
    }
    return first != 0 ? first : lanes;
  }

  // Of the largest frame that a step may have.
  [[nodiscard]] Index frame_vectors() const { return frame_vectors_; }
  // Keeps the first `rows` rows of the first `vectors`, as far as the present method has them.
  void save(int lane, Index rows, Index vectors, double* frame) const {
    const Index width = group.width;
    const Index size = group.system.rows * width;
    vectors = std::min(vectors, own_vectors_);
    if (width == 1 && rows > 16) {
      for (Index vector = 0; vector < vectors; ++vector) {
        frame_.read(lane, vector * size, frame + vector * rows, rows);
      }
      return;
    }
    for (const double* from = state() + lane; vectors > 0; --vectors, from += size) {
      for (Index i = 0; i < rows; ++i) {
        *frame++ = from[i * width];
      }
    }
  }
  void load(int lane, const double* frame, Index count) {
    frame_.write(lane, 0, frame, std::min(count, own_vectors_ * group.system.rows));
    restart(lane);
  }

 private:
  void change_scheme();

  Index frame_vectors_;
  Index own_vectors_ = 0;
  std::unique_ptr<Scheme> scheme_;
  std::unique_ptr<Scheme> other_;
};

}  // namespace pullback::detail::integration

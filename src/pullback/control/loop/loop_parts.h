// A step is usually too short for threads to share. But members that never meet need not wait for
// each other, so each thread takes a part of them through the whole loop, in its own cache.
#pragma once

#include <atomic>
#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "pullback/compiler/compile.h"
#include "pullback/control/loop/member_axes.h"

namespace pullback::detail {

class LoopParts {
 public:
  // Null unless the loop has members, and parts would pay. They follow from its shapes alone.
  static std::unique_ptr<const LoopParts> of(const LoopFormula& loop, const NativeLoop& whole);

  LoopParts(Graph step, const LoopLayout& layout, MemberAxes axes)
      : step_(std::move(step)), layout_(layout), axes_(std::move(axes)) {}

  // Takes all the steps of a loop that has not begun, or none if a check fails in one.
  void advance(LoopState& state) const;
  [[nodiscard]] std::string describe() const;

 private:
  [[nodiscard]] std::int64_t count() const { return (axes_.members() + length_ - 1) / length_; }
  // A view of the part's members in `all`, which holds the value `id`, or a stack of it.
  [[nodiscard]] Tensor share(const Tensor& all, ValueId id, std::int64_t number) const;
  [[nodiscard]] LoopState state_of(const LoopState& whole, std::int64_t number) const;
  // Output `k` of the step, from the `own` tensor of each part.
  [[nodiscard]] Tensor joined_output(std::size_t k, const Tensors& own) const;

  Graph step_;
  LoopLayout layout_;
  MemberAxes axes_;
  std::int64_t length_ = 0;  // Of each part but the last.
  double cycles_ = 0;        // Of a step for all.
  std::optional<NativeLoop> usual_;
  std::optional<NativeLoop> last_;
  mutable std::atomic<bool> has_run_ = false;
};

}  // namespace pullback::detail

// Running a loop on tensors: as machine code if its step unrolls, and otherwise as a plan.
#pragma once

#include <optional>
#include <string>

#include "pullback/control/body.h"
#include "pullback/control/loop/native_loop.h"

namespace pullback::detail {

class LoopRunner {
 public:
  LoopRunner(Graph graph, const LoopLayout& layout) : body_(std::move(graph)), layout_(layout) {}

  [[nodiscard]] const Body& body() const { return body_; }
  [[nodiscard]] const LoopLayout& layout() const { return layout_; }

  // Gives `LoopValues::flat`, of the given types. A while loop may stop before `steps`.
  [[nodiscard]] Tensors run(std::int64_t steps, bool reverse, Tensors operands,
                            const TensorTypes& types) const;

  [[nodiscard]] std::string describe() const;

 private:
  [[nodiscard]] const std::optional<NativeLoop>& native() const;
  void advance_by_plan(LoopState& state) const;

  Body body_;
  LoopLayout layout_;
  Lazy<std::optional<NativeLoop>> native_;
};

}  // namespace pullback::detail

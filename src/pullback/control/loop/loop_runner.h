// Running a loop on tensors: as machine code if it can be, and otherwise as a plan.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "pullback/compiler/compile.h"
#include "pullback/control/body.h"
#include "pullback/control/loop/loop.h"
#include "pullback/control/loop/loop_parts.h"

namespace pullback::detail {

class LoopRunner {
 public:
  LoopRunner(Graph graph, const LoopLayout& layout, bool reverse)
      : body_(std::move(graph)), layout_(layout), reverse_(reverse) {}

  [[nodiscard]] const Body& body() const { return body_; }
  [[nodiscard]] const LoopLayout& layout() const { return layout_; }
  [[nodiscard]] LoopFormula formula() const;

  // Gives `LoopValues::flat`, of the given types. A while loop may stop before `steps`.
  [[nodiscard]] Tensors run(std::int64_t steps, Tensors operands, const TensorTypes& types) const;

  [[nodiscard]] std::string describe() const;

 private:
  [[nodiscard]] const std::optional<NativeLoop>& native() const;
  [[nodiscard]] const LoopParts* parts() const;
  void advance_by_plan(LoopState& state) const;

  Body body_;
  LoopLayout layout_;
  bool reverse_;
  Lazy<std::optional<NativeLoop>> native_;
  Lazy<std::unique_ptr<const LoopParts>> parts_;
};

}  // namespace pullback::detail

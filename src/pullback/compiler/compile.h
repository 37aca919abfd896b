// From a graph to machine code. Its passes are in the folders `lower`, `fuse` and `emit`, and `run`
// has what calls the result. `members.h` has the form for solves and roots.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "pullback/core/function_ref.h"
#include "pullback/graph/formula.h"
#include "pullback/graph/graph.h"

namespace pullback::detail {

namespace compiler {
class NativeRegion;
}

// Some instructions of a graph that run together.
class Stretch {
 public:
  explicit Stretch(std::vector<int> instructions) : instructions_(std::move(instructions)) {}
  explicit Stretch(std::shared_ptr<const compiler::NativeRegion> native);

  // Their positions. The views and the cheap arithmetic that they read are not among them.
  [[nodiscard]] const std::vector<int>& instructions() const { return instructions_; }
  // Otherwise it is one instruction, which is left to `evaluate`.
  [[nodiscard]] bool is_native() const { return native_ != nullptr; }

  // The rest is for machine code. The inputs include its open sizes.
  [[nodiscard]] const ValueIds& inputs() const { return inputs_; }
  [[nodiscard]] const ValueIds& outputs() const { return outputs_; }
  // Sets the outputs among `values`, which are by value. Declines, returning false, if a check has
  // failed, or an input is empty or stored as slices. Plain evaluation must then do the work.
  bool run(Tensors& values) const;
  [[nodiscard]] std::string describe() const;

 private:
  std::vector<int> instructions_;
  std::shared_ptr<const compiler::NativeRegion> native_;
  ValueIds inputs_;
  ValueIds outputs_;
};

// The work of a simplified graph, in an order in which it can run. The graph must outlive the
// result.
std::vector<Stretch> compile(const Graph& graph);

// A loop part of the way through.
struct LoopState {
  std::int64_t steps = 0;  // A while loop lowers it when it ends.
  bool reverse = false;
  Tensors operands;  // With the carry as it is now.
  Tensors ys = {};
  Tensors sums = {};
  std::int64_t taken = 0;

  // Of the next step.
  [[nodiscard]] std::int64_t number() const { return reverse ? steps - 1 - taken : taken; }
};

// A loop that is machine code throughout.
class NativeLoop {
 public:
  NativeLoop(std::shared_ptr<const compiler::NativeRegion> native, std::size_t carries)
      : native_(std::move(native)), carries_(carries) {}

  // Takes all the steps of a loop that has not begun, or stops a step or two before a check fails.
  // It takes none if they are so long that threads should share each.
  void advance(LoopState& state) const;
  // Roughly, and whether it would take them. Both are for the sizes that are fixed.
  [[nodiscard]] double step_cycles() const;
  [[nodiscard]] bool has_short_steps() const;
  [[nodiscard]] std::string describe() const;

 private:
  std::shared_ptr<const compiler::NativeRegion> native_;
  std::size_t carries_;
};

// Nothing if a step computes a size, makes slices, or calls a solve or the host.
std::optional<NativeLoop> compile(const LoopFormula& loop);

}  // namespace pullback::detail

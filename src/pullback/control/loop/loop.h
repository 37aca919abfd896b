// Loops as rules make them. A step takes its number, the carry and a row of each of `xs`.
#pragma once

#include <cstddef>

#include "pullback/graph/stage.h"

namespace pullback::detail {

// What a step gives, and what a whole loop does.
struct LoopValues {
  Arrays carry;
  Arrays ys;    // A loop stacks those of its steps,
  Arrays sums;  // and adds up these. Terms that are stored as slices give a sum that is.
  // For a while loop. From a step: whether another follows. From the loop: how many it took.
  Array control;

  [[nodiscard]] Arrays flat() const;
};

// How many arrays of each kind a step takes and gives. Its graph takes the step's number, the
// carry, the rows and its captures, and gives `LoopValues::flat`.
struct LoopLayout {
  std::size_t carries = 0;
  std::size_t xs = 0;
  std::size_t ys = 0;
  std::size_t sums = 0;

  [[nodiscard]] LoopValues split(const Arrays& outputs) const;
};

struct StagedStep : Staged {
  LoopLayout layout;
};

using StepFunction =
    FunctionRef<LoopValues(const Array& number, const Arrays& carry, const Arrays& rows)>;

// What does not depend on the step's arguments is done at once, outside the loop, unless it can
// raise. `caller` must be a literal.
StagedStep stage_step(std::string_view caller, const Arrays& init, const Arrays& xs,
                      StepFunction step);

// Which steps a scan takes: 0 to `steps` - 1, or those backwards.
struct Trip {
  Trip(const Size& length, bool reverse) : length(length), steps(length), reverse(reverse) {}
  // The members of a `vmap` may differ in their `steps`, but share the length of their arrays.
  explicit Trip(const Array& steps);

  Size length;  // Of `xs` and `ys`. The rows of `ys` from `steps` on are zero.
  Array steps;
  bool reverse = false;
};

// What a loop may stack before it is known to end, or to be pulled back at all. Past this, its
// steps run a second time for their stacks.
inline constexpr double most_early_stack_bytes = 256 << 20;

// In both, a step must give a carry of the types of `init`.
LoopValues apply_scan(const Trip& trip, const Arrays& init, const Arrays& xs, StagedStep step);
// Takes a first step if the bool scalar `start` holds. A step has no rows, `ys` or `sums`.
LoopValues apply_while(const Array& start, const Arrays& init, StagedStep step);

// One application of a loop, as its rules see it. They take and give flat lists, with an entry for
// each of the operands or for each of the carry, `ys` and `sums`.
struct Loop {
  std::string_view name;
  const Graph& graph;
  LoopLayout layout;
  Arrays operands;  // The first carry, `xs`, and the captures.

  [[nodiscard]] Arrays init() const;
  [[nodiscard]] Arrays xs() const;
  [[nodiscard]] Arrays captures() const;
  [[nodiscard]] Arrays step_inputs(const Array& number, const Arrays& carry,
                                   const Arrays& rows) const;
  [[nodiscard]] LoopValues step(const Array& number, const Arrays& carry, const Arrays& rows) const;
  // The inputs of a step that have a derivative at some step, if these operands have one.
  [[nodiscard]] Flags active_inputs(const Flags& active_operands) const;
};

// Shows an operation's loop to a pass that must look inside it.
class HoldsLoop {
 public:
  [[nodiscard]] virtual Loop loop(const Arrays& inputs) const = 0;

 protected:
  ~HoldsLoop() = default;
};

Arrays push_through_loop(const Loop& loop, const Trip& trip, const Arrays& tangents);

// `batched` has a first entry for `trip.steps` or for `start`, and then one for each operand.
Arrays batch_scan(const Loop& loop, const Trip& trip, const Flags& batched, const Size& members);
Arrays batch_while(const Loop& loop, const Array& start, const Flags& batched, const Size& members);

}  // namespace pullback::detail

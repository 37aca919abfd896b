// Finds the piecewise operations of a traced function of (t, y, parameters...).
//
// Each that depends on t or y gets a mode, a number that says which piece applies, and guards,
// whose margins stay at or above zero for as long as the mode is right. With its modes frozen the
// function is smooth, so it can be stepped and differentiated past the end of a piece.
#pragma once

#include <cstdint>
#include <limits>
#include <optional>
#include <vector>

#include "pullback/core/function_ref.h"
#include "pullback/graph/graph.h"
#include "pullback/ode/lanes/rows.h"
#include "pullback/ode/switches/continuity.h"

namespace pullback::detail::integration {

// Taken from a margin that must stay above zero, so that a tie counts as a crossing.
inline constexpr double strictness = std::numeric_limits<double>::min();

// What a value varies with while the modes are frozen.
using Dependence = std::uint8_t;
inline constexpr Dependence on_time = 1;
inline constexpr Dependence on_state = 2;
// With either, if derivatives pass that way too.
inline constexpr Dependence differentiably = 4;
// For a value in a function with a custom rule, whose derivative only guards may use.
inline constexpr Dependence inside_rule = 8;
// For a value that depends on a mode, and so may be flat in some pieces.
inline constexpr Dependence piecewise = 16;
// For a value that a product with a matrix has made from many others.
inline constexpr Dependence mixed = 32;
inline constexpr Dependence as_time = on_time | differentiably;
inline constexpr Dependence as_state = on_state | differentiably;

// Which piecewise operations are switches.
enum class Sharpness : std::uint8_t {
  none,
  jumps,
  // All but kinks of the state in large arrays, such as a ReLU layer. A kink adds no jump to a
  // first derivative, so step control can deal with it.
  usual,
  all,
};

// What the formula of f says about it where a guard is crossed.
enum class Crossing : std::uint8_t {
  may_jump,
  kink,
  instant,  // An equality that held for an instant has ended, which moves no solution.
};

// The guards of one operation.
struct GuardGroup {
  Index first = 0;
  Index count = 0;
  Dependence dependence = 0;
  SourceLine line;
  Crossing crossing = Crossing::may_jump;
};

// An operation with its mode frozen.
struct Piece {
  Arrays outputs;  // Empty if the operation is no switch.
  bool is_constant = false;
  // For `max` and `min`: the elements of the operand that equal the result, and for each element
  // the place of its result.
  Array winners;
  Array places;
};

// One pass over a graph, which replaces its piecewise operations.
class Freezer {
 public:
  // A switch takes its mode from the flat vector `modes` if one of its guards is `held`, and
  // otherwise from its operands. Without `held` all are held, and without `modes` none.
  Freezer(Sharpness sharpness, Array modes, Array held);

  // The outputs of `graph`, whose inputs vary as `dependences` say.
  Arrays run(const Graph& graph, const Arrays& inputs, std::vector<Dependence>& dependences);

  // For the rules. `guards` is the shape of the margins that will follow: its first axis runs over
  // the guards of a mode, and the others broadcast to `shape`. The result is float64.
  Array mode(const Shape& shape, const Shape& guards, FunctionRef<Array()> natural);
  void guard(const Array& margins, Crossing crossing = Crossing::may_jump);
  // What the operation makes: a comparison, or else an operation that is continuous itself.
  [[nodiscard]] Crossing crossing(bool compares) const;
  // Whether the operation is to be a switch, given that and the shape of its result.
  bool wants_switch(Crossing crossing, const Shape& shape);
  [[nodiscard]] bool reads_piecewise() const { return (current_ & piecewise) != 0; }

  // Flat float64 vectors.
  [[nodiscard]] Array modes() const;
  [[nodiscard]] const Arrays& margins() const { return margins_; }
  [[nodiscard]] const std::vector<GuardGroup>& groups() const { return groups_; }
  [[nodiscard]] Index mode_count() const { return mode_count_; }
  // Whether kinks are left to step control, other than those of a network's layers.
  [[nodiscard]] bool has_loose_kinks() const { return has_loose_kinks_; }
  // The line of a switch inside a loop, which cannot have a mode.
  [[nodiscard]] const std::optional<SourceLine>& hidden_switch() const { return hidden_switch_; }

 private:
  // A value that is a frozen `max` or `min` of `operand`, perhaps rearranged as `places` are.
  struct Extremum {
    ValueId value = 0;
    ValueId operand = 0;
    Piece piece;
    Array places;
  };

  Piece follow_extrema(const Instruction& instruction, const Arrays& operands);
  void search_loop(const Instruction& instruction, const Arrays& operands,
                   const std::vector<Dependence>& varies);
  Arrays apply(const Instruction& instruction, Arrays operands, std::vector<Dependence>& varies);

  Sharpness sharpness_;
  Array given_modes_;
  Array held_;
  Arrays modes_;
  Arrays margins_;
  std::vector<GuardGroup> groups_;
  std::vector<Extremum> extrema_;
  std::optional<SourceLine> hidden_switch_;
  bool has_loose_kinks_ = false;
  Index mode_count_ = 0;
  Index guard_count_ = 0;
  // The operation that is being replaced.
  const Graph* graph_ = nullptr;
  std::optional<Continuity> continuity_;
  const Instruction* instruction_ = nullptr;
  Dependence current_ = 0;
};

// The rules. One of the operands varies and is floating.
Piece freeze(Freezer& freezer, const OpPtr& op, const Arrays& operands);

}  // namespace pullback::detail::integration

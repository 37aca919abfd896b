// Loops, one inside the other, around a scalar program that reads and writes buffers.
#pragma once

#include <string>
#include <vector>

#include "pullback/ir/fold.h"
#include "pullback/ir/scalar_program.h"

namespace pullback::detail {

// The program has no ports. Its leaves are the loops' variables, numbers, running totals and reads.
// Each step runs in the outermost loop that it can, and a pass's reads all precede its writes. A
// nest that has loops does not read what it writes.
struct Nest {
  // It makes at least one pass. With a `step` above 1, a pass covers that many indices, and the
  // last is moved back to end at the extent. So nothing is read or written out of bounds, and no
  // tail is compiled. The extent must be at least the step.
  struct Loop {
    int variable = 0;
    Scalar extent;
    int step = 1;
  };

  // A fold keeps its total in registers through the loops inside the last that moves its offset.
  // Lanes have totals of their own, which are added by halves. A lane that is covered twice counts
  // once.
  struct Write {
    int buffer = 0;
    Scalar offset;
    // For a fold, the next total, from the `running` one with the number of this write.
    Scalar value;
    Fold fold = Fold::none;
    // Whether the total in registers is the whole, and replaces the element. Otherwise it is folded
    // into the element, lane after lane.
    bool is_whole = false;
    // Whether a total that is NaN spoils the run.
    bool is_watched = false;
  };

  struct Prefetch {
    int buffer = 0;
    Scalar offset;
    DType dtype = DType::float64;
  };

  // Equal for two nests exactly when they are.
  [[nodiscard]] std::string structure() const;

  ScalarProgram program;
  std::vector<Loop> loops;  // The outermost is first.
  int lane_loop = -1;       // The one whose step is SIMD lanes. Others with steps are unrolled.
  std::vector<Write> writes;
  std::vector<Prefetch> prefetches;
  // Bools, or undefined: a check has failed; a `chain` that was taken as a plain product is NaN.
  Scalar failed;
  Scalar spoiled;
  bool plain_products = false;
};

// How a step changes from one index of a loop to the next.
struct Pace {
  enum class Kind : std::uint8_t {
    still,
    literal,  // By `by`.
    steady,   // By an amount that is known only when the nest runs.
    irregular,
  };

  [[nodiscard]] bool is_unit() const { return kind == Kind::literal && by == 1; }

  Kind kind = Kind::still;
  std::int64_t by = 0;
};

// By step.
std::vector<Pace> paces(const ScalarProgram& program, int variable);

// A read at `select(guard, offset, 0)` may give anything in the lanes where the guard does not
// hold. So it can load adjacent elements under a mask. This is its `offset`, or that of any other
// read.
std::int32_t unguarded_offset(const ScalarProgram& program, const ScalarProgram::Step& read);

// A bit for each variable.
using Variables = std::uint32_t;
constexpr Variables only_variable(int variable) { return Variables{1} << variable; }

// By step, the variables that it depends on. A running total depends on all.
std::vector<Variables> variables_of(const ScalarProgram& program);

// By step, whether one of `roots` needs it. A plain product does not need a `chain`'s exception.
std::vector<bool> needed_steps(const ScalarProgram& program, const std::vector<Scalar>& roots,
                               bool plain_products);

// The offsets and values of the writes, the flags that are defined, and the offsets to prefetch.
std::vector<Scalar> roots_of(const Nest& nest);

}  // namespace pullback::detail

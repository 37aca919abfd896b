// Where on a tape a zero may meet an infinite slope. Most passes find no such place, and then need
// not tell a live zero (see `ops/elementwise/chain.h`) from a structural one.
#pragma once

#include <cstdint>
#include <vector>

#include "pullback/ops/elementwise/elementwise_op.h"
#include "pullback/transforms/tape_record.h"

namespace pullback::detail {

// What the rule of an operation that holds graphs tells the tapes of those graphs.
struct Surroundings {
  // A second derivative at a kink is NaN. Solvers, to which an instant is nothing, leave it off.
  bool heeds_kinks = false;
  // No operation in the graphs is at a point of infinite slope.
  bool is_clear = false;
  // Seeds and results say which of their zeros are live, by `mark_live`.
  bool marked = false;
  // There is a hazard before the operation, or after it.
  bool upstream = false;
  bool downstream = false;
  // More is done with its results than adding and moving.
  bool feeds_curve = false;
  // The results of a graph are its next inputs.
  bool repeats = false;

  // Those of the rule that is running on this thread.
  static const Surroundings& current();
};

class SurroundingsScope {
 public:
  explicit SurroundingsScope(const Surroundings& surroundings);
  SurroundingsScope(const SurroundingsScope&) = delete;
  SurroundingsScope& operator=(const SurroundingsScope&) = delete;
  ~SurroundingsScope();

 private:
  Surroundings outer_;
};

enum class Hazard : std::uint8_t {
  none,
  steep,     // An operand may be at a point of infinite slope.
  distance,  // The root of a sum of squares, whose infinite slope makes no more than a kink.
  kink,
  stated,  // The rule of a user, whose slopes are not known beforehand.
  holder,  // Its graphs have one of the others.
};

// Whether a hazard bears on this derivative, or only on one that may later be taken of it.
enum class Concern : std::uint8_t { none, latent, present };

struct Hazards {
  // Where the values are known, only what they touch is a hazard.
  Hazards(const TapeRecord& record, const Surroundings& surroundings);

  // If so, the lists are empty.
  [[nodiscard]] bool are_absent() const { return kinds.empty(); }

  // By entry.
  std::vector<Hazard> kinds;
  // By entry: whether an operand is stored as slices. A test for its zeros would make it dense, so
  // they count as structure.
  Flags reads_slices;
  // By slot: whether it depends on a hazard, and whether a hazard depends on it.
  std::vector<Concern> after;
  std::vector<Concern> before;
  // By slot: whether it is a term under the root of a `distance`.
  Flags under_root;
  // By slot: whether a constant array has been added to it, which may hold infinities.
  Flags offset;
  // By slot: whether more is done with it than adding and moving.
  Flags feeds_curve;
};

// Where a norm or an elementwise operation is at a kink, as bools shaped like input `index`,
// and by what that input would leave it.
struct Kink {
  Array at;
  Array gap;
};
Kink kink_of(const Op& op, const Primal& primal, std::size_t index);

// Where `x` is at one of the points of infinite slope.
Array at_points(const Array& x, const Singularities& points);

// Whether the graph has an operation with a kink.
bool has_ties(const Graph& graph);

// Whether it is `max` or `min`.
bool is_extremum(const Op& op);

// Whether the code that is running may be differentiated by a trace that has already begun.
bool is_under_derivative();

}  // namespace pullback::detail

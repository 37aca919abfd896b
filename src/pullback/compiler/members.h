// The form of `compile` that solves and roots use: a graph on small arrays becomes a program on
// scalars, which runs a member to a lane. They go on to bound that program on intervals, or to join
// its copies. A graph that is too large for this is compiled into nests, and run for each member.
#pragma once

#include <bit>
#include <cstdint>
#include <limits>
#include <memory>
#include <type_traits>
#include <vector>

#include "pullback/graph/graph.h"
#include "pullback/graph/scalar_array.h"

namespace pullback::detail {

// Where a member's arrays lie. A port is rows of float64, with a lane of each for each member.
struct MemberLayout {
  struct Rows {
    int port = 0;
    std::int64_t first = -1;  // The program cannot read an input that has none.
    bool adds = false;        // An output is added to what is there.
  };

  // The rows in each. One more port follows, which has the constants and is shared.
  std::vector<std::int64_t> ports;
  std::vector<Rows> inputs;  // They are `packed`.
  // Outputs are converted to float64. Those past the end of the list are not stored.
  std::vector<Rows> outputs = {};
  // Whether a check that fails makes the outputs NaN, but for those that are added.
  bool heeds_checks = false;
};

struct StepLimit {
  std::int64_t steps = 0;
  // For the products and searches alone, which are counted before anything is emitted.
  std::int64_t bulk = std::numeric_limits<std::int64_t>::max();
};

struct MemberProgram {
  ScalarProgram program;
  std::vector<double> constants;  // What to pass for the last port.
  ScalarArrays outputs;
};

// Null if an operation has no unrolled form, a size is not known, or a limit would be passed.
std::unique_ptr<MemberProgram> compile(const Graph& graph, const MemberLayout& layout,
                                       StepLimit limit);

// Any value as a float64, exactly.
Scalar packed(Scalar x);
Scalar unpacked(Scalar x, DType dtype);
ScalarArray load_packed(ScalarProgram& program, MemberLayout::Rows rows, const TensorType& type);

// The same for numbers, in either direction.
template <class To, class From>
To repacked(From x) {
  if constexpr (std::is_same_v<To, std::int64_t> || std::is_same_v<From, std::int64_t>) {
    return std::bit_cast<To>(x);
  } else {
    return static_cast<To>(x);
  }
}

}  // namespace pullback::detail

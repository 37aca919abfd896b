// From a graph on small arrays to a program on scalars, which can then run a member to a lane.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "pullback/graph/graph.h"
#include "pullback/graph/scalar_array.h"

namespace pullback::detail::compiler {

// The floating constants of unrolled graphs, behind one uniform float64 port of a program.
class ConstantPool {
 public:
  explicit ConstantPool(ScalarProgram& program);

  ScalarArray unroll(const Tensor& constant);

  [[nodiscard]] int port() const { return port_; }
  // What to pass for the port.
  [[nodiscard]] const std::vector<double>& values() const { return values_; }

 private:
  ScalarProgram& program_;
  int port_;
  std::vector<double> values_;
};

// Emits `graph` into `program`, and returns its outputs. Declines if an operation has no unrolled
// form, a size is not known, or the program would grow past `step_budget` steps. A run-time size is
// known if its input has `constant` set.
std::optional<ScalarArrays> unroll(const Graph& graph, const ScalarArrays& inputs,
                                   ScalarProgram& program, ConstantPool& constants,
                                   std::int64_t step_budget);

}  // namespace pullback::detail::compiler

// The step of a loop as kernels on scalars.
//
// A kernel reads fixed places only, so the step is cut at each gather by a run-time index: one
// kernel computes the indices, the driver copies the rows, and the next kernel finds them in a
// port.
#pragma once

#include <optional>
#include <vector>

#include "pullback/codegen/kernel_cache.h"
#include "pullback/control/loop/loop.h"

namespace pullback::detail {

struct NativeStep {
  struct Lookup {
    int table_port = 0;
    int axis = 0;
    int indices_port = 0;
    int rows_port = 0;
  };

  struct Stage {
    Kernel kernel;
    std::vector<double> constants;
    std::vector<Lookup> lookups;  // Those that follow the kernel.
  };

  // Of any array but a table.
  static constexpr std::int64_t max_elements = 256;

  // The kernels share their ports: these, the operands, `tables`, `scratch`, `ys` and `sums`. The
  // carry and the sums are updated in place, unless a check has failed.
  static constexpr int constants_port = 0;
  static constexpr int status_port = 1;  // Two bools: a check has failed; another step follows.
  static constexpr int number_port = 2;
  static constexpr int first_operand_port = 3;

  Graph graph;
  LoopLayout layout;
  Tensors tables;       // Constants of the graph that are not written into the code.
  TensorTypes scratch;  // The indices and the rows of each lookup.
  std::vector<Stage> stages;
};

std::optional<NativeStep> compile_step(const Graph& graph, const LoopLayout& layout);

}  // namespace pullback::detail

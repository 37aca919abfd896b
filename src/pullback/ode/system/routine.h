// A function that the stepper calls on its lanes. A small one is unrolled and compiled, and runs
// all lanes at once. Any other runs as a plan, one lane after another.
#pragma once

#include <initializer_list>
#include <memory>
#include <optional>
#include <vector>

#include "pullback/compiler/members.h"
#include "pullback/core/cache.h"
#include "pullback/graph/graph.h"
#include "pullback/ir/scalar_program.h"
#include "pullback/ode/model/parameters.h"
#include "pullback/ode/system/frozen_modes.h"
#include "pullback/ode/system/program_runner.h"
#include "pullback/runtime/plan.h"
#include "pullback/sparse/pattern.h"

namespace pullback::detail::integration {

// A cotangent that a routine adds to that of a parameter.
struct Contribution {
  int slot = 0;
  // If it is not negative, the cotangent is slices along this axis: values, and then indices.
  int axis = -1;
};

// A graph on vectors of float64. Its inputs are those of each input buffer, then its parameters.
// Its outputs are those of each output buffer, then the contributions.
struct Blueprint {
  Graph graph;
  // How many of the graph's values lie in each buffer, one after another.
  std::vector<int> inputs;
  std::vector<int> outputs;
  std::vector<int> slots;  // Of its parameters. One that `has_modes` takes all.
  std::vector<Contribution> contributions;
  // Whether input buffer 1 holds the modes, and so seldom changes.
  bool has_modes = false;
  // Whether a check that fails in compiled code makes the outputs NaN.
  bool heeds_checks = false;
  // Whether it runs often enough to be compiled with plain products first. It has one output
  // buffer.
  bool is_hot = false;
  // Whether a look-up at an index that varies may read its whole table, so as to unroll.
  bool masks_lookups = false;
  // A program of more steps than this is interpreted at first.
  Index free_steps = 0;
};

// A blueprint as a scalar program. Its ports are the buffers, and then these.
enum ExtraPort : std::uint8_t {
  values_port,
  cotangents_port,
  hoisted_port,
  slices_port,  // Gets the contributions that are slices.
  constants_port,
  extra_ports,
};

struct Lowered {
  [[nodiscard]] const ScalarProgram& program() const { return code->program; }

  std::unique_ptr<const MemberProgram> code;
  // From the modes and the parameters to what the program reads from `hoisted_port`. It holds the
  // work that does not unroll but changes only with the modes, such as look-ups in a long table.
  std::optional<Plan> prelude = {};
  Index hoisted_rows = 0;
  Index slice_rows = 0;
};

// The most steps that a blueprint may unroll into.
struct StepBudget {
  Index whole = 0;
  Index hoisted = 0;  // Without what a prelude can do.
  Index bulk = 0;     // For its products and searches.
};

// Null if the blueprint does not unroll within the budget.
std::unique_ptr<const Lowered> lower(const Blueprint& blueprint, const ParameterLayout& layout,
                                     StepBudget budget);

// The entries of the Jacobian, from `FormKind::product`. Null if they take more steps than
// `budget`.
std::unique_ptr<const Lowered> entries_from_product(const Lowered& product,
                                                    const sparse::Pattern& pattern, Index budget);

class Routine {
 public:
  using Buffers = std::initializer_list<const double*>;
  static constexpr int max_ports = 16;

  // `lowered` is null, or the blueprint as a program that was written some other way.
  Routine(Blueprint blueprint, const ParameterLayout& layout, StepBudget budget,
          std::unique_ptr<const Lowered> lowered);

  // `buffers` are the inputs and then the outputs, which must not overlap them. The outputs of
  // lanes outside `lanes` are arbitrary, but zero if their input cotangents are.
  //
  // An error in the user's function, such as an index out of range, gives NaN.
  void run(Buffers buffers, Parameters& parameters, Mask lanes) const;

  // Null for a routine that runs as a plan.
  [[nodiscard]] const Lowered* lowered() const { return lowered_.get(); }
  // The lowered program, or one with its ports and results that costs less.
  [[nodiscard]] const ScalarProgram& program() const {
    return shared_ != nullptr ? *shared_ : lowered_->program();
  }
  // Fills in what the lowered program's ports point at.
  // Returns the lanes for which its prelude has failed.
  Mask bind(Buffers buffers, Parameters& parameters, Mask lanes, void** ports) const;

 private:
  void prepare_runners();
  [[nodiscard]] Hoisted& kept_in(Parameters& parameters) const;
  void run_steady(void** ports, Parameters& parameters) const;
  Hoisted& hoist(const double* modes, Parameters& parameters, Mask lanes) const;
  void add_slices(const double* slices, Parameters& parameters, Mask lanes) const;
  void run_plan(const double* const* buffers, Parameters& parameters, int lane) const;
  void fill_outputs(const double* const* buffers, int width, int lane, double value) const;

  Blueprint blueprint_;
  TensorTypes input_types_;
  TensorTypes output_types_;
  std::unique_ptr<const Lowered> lowered_;
  // What runs in place of the lowered program, where that saves work.
  std::unique_ptr<ScalarProgram> shared_;
  SplitProgram split_;
  std::optional<ProgramRunner> runner_;
  std::optional<ProgramRunner> steady_runner_;
  bool tries_plain_products_ = false;
  Index output_rows_ = 0;
  Once<Plan> plan_;
};

// The types of values of a graph whose sizes are fixed.
TensorTypes fixed_types(const Graph& graph, const ValueIds& ids);

}  // namespace pullback::detail::integration

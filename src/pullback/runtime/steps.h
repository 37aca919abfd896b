// The steps of a plan: machine code, single operations, and sections of a long graph.
#pragma once

#include "pullback/compiler/compile.h"

namespace pullback::detail {

class Steps {
 public:
  explicit Steps(Graph simplified);
  Steps(const Steps&) = delete;  // The machine code refers to the graph.
  Steps& operator=(const Steps&) = delete;
  ~Steps() = default;

  [[nodiscard]] const Graph& graph() const { return graph_; }
  [[nodiscard]] Tensors run(Tensors inputs) const;
  [[nodiscard]] std::string describe() const;

 private:
  struct Step {
    Stretch stretch;
    std::shared_ptr<const Steps> section = {};
    ValueIds inputs = {};
    ValueIds outputs = {};
    // Whether this is the last read of each input, whose memory can then serve the next step.
    Flags last_read = {};
    // Those of the outputs, if none has a run-time size.
    std::optional<TensorTypes> fixed_types = {};
  };

  [[nodiscard]] Tensors constants() const;
  void add_stretches();
  void mark_last_reads();
  // `position` follows the instruction that is being evaluated.
  void run(const Step& step, Tensors& values, int& position) const;
  void run_plainly(std::vector<int> instructions, Tensors& values, int& position) const;
  // Raises the error of a check that comes before `position` in the graph but runs after `failed`.
  void raise_earlier_error(const Step& failed, int position, Tensors& values) const;

  Graph graph_;
  std::vector<int> makers_;
  std::vector<Step> steps_;
};

}  // namespace pullback::detail

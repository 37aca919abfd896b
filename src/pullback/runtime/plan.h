// A graph made ready to run on tensors.
#pragma once

#include <memory>
#include <string>

#include "pullback/graph/graph.h"

namespace pullback::detail {

class Steps;

class Plan {
 public:
  // Simplifies the graph and sorts it into steps. Each is compiled when it first runs.
  explicit Plan(const Graph& graph);

  // The inputs must have the graph's types. Safe from several threads at once.
  [[nodiscard]] Tensors run(Tensors inputs) const;

  // The graph after simplification.
  [[nodiscard]] const Graph& graph() const;
  // The steps in the order in which they run.
  [[nodiscard]] std::string describe() const;

 private:
  std::shared_ptr<const Steps> steps_;
};

}  // namespace pullback::detail

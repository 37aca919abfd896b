// Running a loop again to see that it meets no infinite slope, which costs less than the masks that
// its derivative would otherwise carry.
#pragma once

#include "pullback/graph/graph.h"
#include "pullback/graph/node.h"

namespace pullback::detail {

// A mixin beside `Op`, for a loop whose first run may have been its trial.
class MayHaveBeenTried {
 public:
  [[nodiscard]] virtual bool has_run_clear(const Arrays& inputs) const = 0;

 protected:
  ~MayHaveBeenTried() = default;
};

// Whether it has no solve and no callback, and all its operations show their graphs.
bool can_be_tried(const Graph& graph);

// `replay`, which raises ValueError at a point of infinite slope.
Arrays replay_checked(const Graph& graph, const Arrays& inputs);

// Whether the node is a loop on known numbers, none of whose steps is at a point of infinite slope.
bool runs_clear(const Node& node);

}  // namespace pullback::detail

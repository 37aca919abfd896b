// Operations that the user sees run, as a print is: see `OpTraits::visible`.
//
// One is recorded in the innermost staged function whatever its inputs, and no tape follows it. A
// derivative that replays a graph does so in `Silence`, and no pass merges, moves or repeats one.
#pragma once

#include "pullback/graph/graph.h"

namespace pullback::detail {

// During its scope, the visible operations that this thread applies are left out.
class Silence {
 public:
  // With false it lifts the silence, for a trace that will serve other callers.
  explicit Silence(bool is_silent = true);
  Silence(const Silence&) = delete;
  Silence& operator=(const Silence&) = delete;
  ~Silence();

  static bool holds();

 private:
  bool outer_;
};

// The outputs of its visible operations.
ValueIds visible_values(const Graph& graph);
inline bool is_visible(const Graph& graph) { return !visible_values(graph).empty(); }

// A visible operation without what is seen of it. One that holds no graph must return its first
// input.
Arrays apply_unseen(const Op& op, const Arrays& inputs);

// Raises TraceError in the function of a solve or a root.
void require_visible_allowed();

// A visible operation that is seen only where the bool scalar `active` holds. It runs regardless.
Arrays apply_seen_if(const Array& active, const Op& op, const Arrays& inputs);

// `replay`, with that for each visible operation.
Arrays replay_seen_if(const Array& active, const Graph& graph, const Arrays& inputs);

}  // namespace pullback::detail

// The transformations that are running on a thread. They nest, and each has the bit of its depth.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "pullback/graph/node.h"
#include "pullback/graph/stage.h"

namespace pullback::detail {

class Trace : public std::enable_shared_from_this<Trace> {
 public:
  enum class Kind : std::uint8_t {
    derivative,  // Records floating values beside computing them.
    linear,      // The same, on arguments without values, for a transpose.
    staging,     // Records instead of computing. A node belongs to its innermost such trace alone.
  };

  // Becomes the innermost trace of this thread, until `end`.
  static std::shared_ptr<Trace> begin(Kind kind, std::string_view caller,
                                      Keep keep = Keep::dependent);
  void end();

  // A new value that depends on this trace and has no numbers.
  Array argument(ArrayType type, std::string name = {});
  // `x`, as a new value that depends on this trace too.
  Array watch(const Array& x);
  // `x`, as a new value that depends on all its traces but this one, which must be the innermost.
  Array hide(const Array& x) const;

  // How many nodes its thread has recorded since it began.
  [[nodiscard]] std::uint64_t age() const;

  [[nodiscard]] bool tracks(const Array& x) const;
  // The nodes that `roots` need and that this trace tracks, in the order in which they were made.
  [[nodiscard]] std::vector<std::shared_ptr<Node>> history(const Arrays& roots) const;

  Kind kind = Kind::derivative;
  Keep keep = Keep::dependent;
  std::string_view caller;
  bool will_pull_back = false;  // Whether it is known to record for reverse mode.
  int depth = 0;
  std::uint64_t first_serial = 0;
  // The bits, this trace's and those outside it, of the staging traces and the derivative ones.
  Levels staging = 0;
  Levels derivatives = 0;
  // The innermost trace, from this one outward, that keeps more than what depends on it.
  const Trace* keeper = nullptr;
  std::shared_ptr<Trace> parent;
  std::atomic<bool> running = true;
  Arrays effects;

  [[nodiscard]] Levels bit() const { return Levels{1} << depth; }
};

// Ends a trace with the scope.
class TraceScope {
 public:
  TraceScope(Trace::Kind kind, std::string_view caller) : trace_(Trace::begin(kind, caller)) {}
  TraceScope(const TraceScope&) = delete;
  TraceScope& operator=(const TraceScope&) = delete;
  ~TraceScope() { trace_->end(); }

  Trace& operator*() const { return *trace_; }
  Trace* operator->() const { return trace_.get(); }

 private:
  std::shared_ptr<Trace> trace_;
};

// Null outside all transformations.
Trace* innermost_trace();

// The running traces that `x` depends on. Raises if `x` has outlived the trace that stood for its
// numbers, or belongs to another thread's.
Levels live_levels(const Array& x);

// The innermost running trace among `levels`, which must not be empty.
Trace& trace_of(Levels levels);

// Stamps a node that depends on `levels` with its trace, its serial number and the user's line.
void enter_in_trace(Node& node, Levels levels);

// Whether the node is one that `Trace::watch` made, which passes its input on unchanged.
bool is_watch(const Node& node);

}  // namespace pullback::detail

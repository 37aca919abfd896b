// Applying operations so that equal work is done once.
#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <memory>
#include <vector>

#include "pullback/graph/graph.h"

namespace pullback::detail {

// Whether two arrays are one, or constants that are known to be equal. Those have the same hash.
bool is_same_value(const Array& a, const Array& b);
std::size_t value_hash(const Array& x);

// Whether the graphs agree in every value and instruction.
bool is_same_graph(const Graph& a, const Graph& b);

// Merges equal applications, and takes the operations' shortcuts. The results are for running only.
class Merger {
 public:
  Arrays apply(const OpPtr& op, Arrays inputs);
  Arrays replay(const Graph& graph, const Arrays& inputs);

  // Whether a shortcut has applied operations, which are themselves neither merged nor shortened.
  [[nodiscard]] bool has_new_work() const { return has_new_work_; }
  [[nodiscard]] bool took_shortcut() const { return took_shortcut_; }
  // How many distinct applications can raise.
  [[nodiscard]] std::size_t fallible_count() const { return fallible_count_; }

 private:
  struct Application {
    OpPtr op;
    Arrays inputs;
    Arrays outputs;
  };

  // Most applications are known by the node that records them.
  struct Entry {
    std::shared_ptr<Node> node;
    std::unique_ptr<Application> other;
  };

  struct Slot {
    std::uint32_t hash = 0;
    std::int32_t entry = -1;
  };

  [[nodiscard]] Slot& slot_for(std::uint32_t hash, const Op& op, const Arrays& inputs);
  void grow();

  std::vector<Slot> slots_ = std::vector<Slot>(64);  // Open addressing, at most half full.
  std::deque<Entry> entries_;
  std::size_t fallible_count_ = 0;
  bool has_new_work_ = false;
  bool took_shortcut_ = false;
};

}  // namespace pullback::detail

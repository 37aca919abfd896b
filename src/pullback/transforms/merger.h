// Applying operations so that equal work is done once.
#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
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

  // What a shortcut applies is itself neither merged nor shortened.
  [[nodiscard]] bool took_shortcut() const { return took_shortcut_; }
  // How many distinct applications can raise.
  [[nodiscard]] std::size_t fallible_count() const;

 private:
  // Its inputs and then its outputs are in `arrays_`, from `first` on.
  struct Application {
    OpPtr op;
    std::size_t first = 0;
    std::uint32_t inputs = 0;
    std::uint32_t outputs = 0;
  };

  struct Slot {
    std::uint32_t hash = 0;
    std::int32_t application = -1;
  };

  [[nodiscard]] Slot& slot_for(std::uint32_t hash, const Op& op, const Arrays& inputs);
  void grow();

  std::vector<Slot> slots_ = std::vector<Slot>(64);  // Open addressing, at most half full.
  std::deque<Application> applications_;
  std::deque<Array> arrays_;
  bool took_shortcut_ = false;
};

}  // namespace pullback::detail

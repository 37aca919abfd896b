// The operations that a tape has recorded, in an order in which they can run.
#pragma once

#include <memory>
#include <vector>

#include "pullback/graph/trace.h"

namespace pullback::detail {

// Each tracked value has a slot for its tangent or cotangent. Others have the slot -1.
struct TapeRecord {
  struct Entry {
    std::shared_ptr<Node> node;
    std::vector<int> input_slots;
    int first_output_slot = 0;
  };

  TapeRecord(const Trace& trace, const Arrays& inputs, const Arrays& outputs);

  Arrays inputs;
  std::vector<Entry> entries;
  std::vector<int> input_slots;
  std::vector<int> output_slots;
  int slot_count = 0;
};

}  // namespace pullback::detail

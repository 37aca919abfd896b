// The operations that a tape has recorded, in an order in which they can run.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "pullback/graph/trace.h"

namespace pullback::detail {

// Each tracked value has a slot for its tangent or cotangent. Others have the slot -1.
struct TapeRecord {
  struct Entry {
    std::shared_ptr<Node> node;
    std::span<const int> input_slots;
    int first_output_slot = 0;
  };

  TapeRecord(const Trace& trace, const Arrays& inputs, const Arrays& outputs);
  TapeRecord(const TapeRecord&) = delete;
  TapeRecord& operator=(const TapeRecord&) = delete;
  ~TapeRecord();

  Arrays inputs;
  std::vector<Entry> entries;
  std::vector<int> input_slots;
  std::vector<int> output_slots;
  int slot_count = 0;

 private:
  std::vector<int> entry_slots_;  // The `input_slots` of all entries.
};

}  // namespace pullback::detail

#include "pullback/transforms/tape_record.h"

#include <algorithm>
#include <cstdint>
#include <utility>

namespace pullback::detail {
namespace {

// Gives each output of a node a slot. Nodes must be added in the order in which they were made.
class SlotNumbers {
 public:
  explicit SlotNumbers(const Trace& trace) : trace_(trace) {}

  [[nodiscard]] int count() const { return count_; }

  // Returns the slot of the node's first output.
  int add(const Node& node) {
    nodes_.push_back({node.serial, count_});
    return std::exchange(count_, count_ + static_cast<int>(node.outputs.size()));
  }

  void append(const Arrays& arrays, std::vector<int>& slots) const {
    for (const Array& x : arrays) {
      const bool tracked = x.defined() && is_floating(x.dtype()) && trace_.tracks(x);
      slots.push_back(tracked ? first_slot(x.node()->serial) + x.output() : -1);
    }
  }

 private:
  struct Numbered {
    std::uint64_t serial = 0;
    int first_slot = 0;
  };

  // Serials differ by one at least, so a recent node is found in a step or two.
  [[nodiscard]] int first_slot(std::uint64_t serial) const {
    const auto reach = std::min<std::uint64_t>(nodes_.back().serial - serial + 1, nodes_.size());
    const auto is_earlier = [serial](const Numbered& node) { return node.serial < serial; };
    return std::partition_point(nodes_.end() - reach, nodes_.end(), is_earlier)->first_slot;
  }

  const Trace& trace_;
  std::vector<Numbered> nodes_;
  int count_ = 0;
};

}  // namespace

TapeRecord::TapeRecord(const Trace& trace, const Arrays& inputs, const Arrays& outputs)
    : inputs(inputs) {
  Arrays roots = outputs;
  roots.insert(roots.end(), inputs.begin(), inputs.end());
  std::vector<std::shared_ptr<Node>> nodes = trace.history(roots);
  std::size_t operands = 0;
  for (const std::shared_ptr<Node>& node : nodes) {
    operands += node->inputs.size();
  }
  entry_slots_.reserve(operands);  // It must not move under the entries.
  entries.reserve(nodes.size());

  SlotNumbers numbers(trace);
  for (std::shared_ptr<Node>& node : nodes) {
    numbers.append(node->inputs, entry_slots_);
    const auto slots = std::span(entry_slots_).last(node->inputs.size());
    const int first = numbers.add(*node);
    if (std::any_of(slots.begin(), slots.end(), [](int slot) { return slot >= 0; })) {
      entries.push_back({std::move(node), slots, first});
    }
  }
  numbers.append(inputs, input_slots);
  numbers.append(outputs, output_slots);
  slot_count = numbers.count();
}

// Latest first, so that each node is freed while it is in the cache, and frees only constants.
TapeRecord::~TapeRecord() {
  while (!entries.empty()) {
    entries.pop_back();
  }
}

}  // namespace pullback::detail

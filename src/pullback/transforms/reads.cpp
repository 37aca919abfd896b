#include "pullback/transforms/reads.h"

#include <functional>
#include <numeric>

#include "pullback/ops/elementwise/arithmetic.h"
#include "pullback/ops/indexing/take.h"
#include "pullback/ops/reduce/reduce.h"
#include "pullback/ops/shape/create.h"
#include "pullback/transforms/tape_record.h"

namespace pullback::detail {
namespace {

// What is read of one value: all of it, the elements where the bools `some` hold, or nothing.
struct Read {
  bool all = false;
  Array some;

  [[nodiscard]] bool anything() const { return all || some.defined(); }

  void include(const Read& more) {
    all = all || more.all;
    if (all) {
      some = {};
    } else if (more.some.defined()) {
      some = some.defined() ? some | more.some : more.some;
    }
  }
};

// An operation that only moves elements reads those that its transpose sends something to.
Read through_move(const Node& node, const Arrays& outputs, const Read& read, std::size_t input) {
  const Array& x = node.inputs[input];
  const Array marks = read.all ? ones_like(outputs[0]) : astype(read.some, outputs[0].dtype());
  Flags wanted(node.inputs.size());
  wanted[input] = true;
  const Cotangent sent = node.op->vjp({node.inputs, outputs}, {marks}, wanted)[input];
  const Array dense = sent.indices.defined()
                          ? scatter_add(sent.values, sent.indices, sent.axis, x.shape(sent.axis))
                          : sent.values;
  return {.some = broadcast_to(dense != 0, x.shape())};
}

// One that works slice by slice reads only the slices that go with those read of its output.
Read through_slices(const Node& node, const Array& read, std::size_t input) {
  const Array& x = node.inputs[input];
  Array kept;
  for (int axis = 0; axis < read.rank(); ++axis) {
    const std::vector<int> needs = node.op->slicewise(node.inputs, axis);
    if (needs.empty() || needs[input] < 0) {
      continue;
    }
    Axes others(read.rank());
    std::iota(others.begin(), others.end(), 0);
    others.erase(others.begin() + axis);
    Axes sources(x.rank(), new_axis);
    sources[needs[input]] = 0;
    Shape sizes = x.shape();
    sizes.erase(sizes.begin() + needs[input]);
    const Array slices = rearrange(any(read, others), sources, sizes);
    kept = kept.defined() ? kept & slices : slices;
  }
  return {.all = !kept.defined(), .some = kept};
}

// The slots of the values that depend on a read-sensitive operation. Only those need detail.
Flags downstream_slots(const TapeRecord& record) {
  Flags downstream(record.slot_count);
  for (const TapeRecord::Entry& entry : record.entries) {
    const bool is_reached = dynamic_cast<const ReadSensitiveOp*>(entry.node->op.get()) != nullptr ||
                            std::any_of(entry.input_slots.begin(), entry.input_slots.end(),
                                        [&](int slot) { return slot >= 0 && downstream[slot]; });
    std::fill_n(downstream.begin() + entry.first_output_slot, entry.node->outputs.size(),
                is_reached);
  }
  return downstream;
}

void read_inputs(const TapeRecord::Entry& entry, const Flags& downstream,
                 std::vector<Read>& reads) {
  const Node& node = *entry.node;
  const Read& read = reads[entry.first_output_slot];
  const bool moves = dynamic_cast<const MovingOp*>(node.op.get()) != nullptr;
  for (std::size_t i = 0; i < entry.input_slots.size(); ++i) {
    const int slot = entry.input_slots[i];
    if (slot < 0 || reads[slot].all) {
      continue;
    }
    if (downstream[slot] && moves) {
      reads[slot].include(through_move(node, outputs_of(entry.node), read, i));
    } else if (downstream[slot] && node.outputs.size() == 1 && !read.all) {
      reads[slot].include(through_slices(node, read.some, i));
    } else {
      reads[slot].include({.all = true});
    }
  }
}

}  // namespace

InputsAsRead::InputsAsRead(const TapeRecord& record, const Flags& used) {
  const auto is_sensitive = [](const TapeRecord::Entry& entry) {
    const Op& op = *entry.node->op;
    return op.traits().fallible && dynamic_cast<const ReadSensitiveOp*>(&op) != nullptr;
  };
  if (std::none_of(record.entries.begin(), record.entries.end(), is_sensitive)) {
    return;
  }
  const Flags downstream = downstream_slots(record);
  std::vector<Read> reads(record.slot_count);
  for (std::size_t i = 0; i < used.size(); ++i) {
    if (used[i] && record.output_slots[i] >= 0) {
      reads[record.output_slots[i]].all = true;
    }
  }
  for (auto entry = record.entries.rbegin(); entry != record.entries.rend(); ++entry) {
    const Node& node = *entry->node;
    const auto first = reads.begin() + entry->first_output_slot;
    if (is_sensitive(*entry) && first->some.defined()) {
      replaced_[&node] =
          static_cast<const ReadSensitiveOp&>(*node.op).inputs_if_only(first->some, node.inputs);
    }
    if (std::any_of(first, first + std::ssize(node.outputs), std::mem_fn(&Read::anything))) {
      read_inputs(*entry, downstream, reads);
    }
  }
}

const Arrays& InputsAsRead::of(const Node& node) const {
  const auto found = replaced_.empty() ? replaced_.end() : replaced_.find(&node);
  return found == replaced_.end() ? node.inputs : found->second;
}

}  // namespace pullback::detail

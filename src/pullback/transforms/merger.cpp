#include "pullback/transforms/merger.h"

#include <algorithm>
#include <cstring>
#include <functional>
#include <utility>

#include "pullback/graph/node.h"
#include "pullback/graph/op_key.h"
#include "pullback/transforms/nested.h"

namespace pullback::detail {
namespace {

std::uint64_t bits_of(const Tensor& scalar) {
  std::uint64_t bits = 0;
  std::memcpy(&bits, scalar.data(), size_of(scalar.dtype()));
  return bits;
}

bool is_same_tensor(const Tensor& a, const Tensor& b) {
  if (a.dtype() != b.dtype() || a.dims() != b.dims()) {
    return false;
  }
  if (a.slices() != nullptr || b.slices() != nullptr) {
    return a.is(b);
  }
  return a.rank() == 0 ? bits_of(a) == bits_of(b)
                       : a.data() == b.data() && a.strides() == b.strides();
}

// Whether they give the same outputs for the same inputs.
bool is_same_op(const Op& a, const Op& b) {
  if (&a == &b) {
    return true;
  }
  const auto* holder = nested_as<Prunable>(a);
  if ((holder == nullptr && !(a.traits().mergeable && b.traits().mergeable)) ||
      !have_one_key(a, b)) {
    return false;
  }
  return holder == nullptr || holder->holds_same(b);
}

std::uint32_t application_hash(const Op& op, const Arrays& inputs) {
  constexpr std::uint64_t golden = 0x9e3779b97f4a7c15;
  std::uint64_t hash = std::hash<std::string_view>()(op.name());
  for (const Array& input : inputs) {
    hash = (hash ^ value_hash(input)) * golden;
    hash ^= hash >> 32;
  }
  return static_cast<std::uint32_t>(hash * golden >> 32);
}

}  // namespace

bool is_same_value(const Array& a, const Array& b) {
  return a.is(b) ||
         (a.has_value() && b.has_value() && is_same_tensor(output_of(a).value, output_of(b).value));
}

std::size_t value_hash(const Array& x) {
  const Output& output = output_of(x);
  if (!output.value.defined()) {
    return std::hash<const void*>()(&output);
  }
  return x.rank() == 0 ? bits_of(output.value) : std::hash<const void*>()(output.value.data());
}

bool is_same_graph(const Graph& a, const Graph& b) {
  const auto same_type = [](const ValueType& x, const ValueType& y) {
    return x.dtype == y.dtype && x.shape == y.shape;
  };
  const auto same_constant = [](const Constant& x, const Constant& y) {
    return x.id == y.id && is_same_value(x.value, y.value);
  };
  const auto same_step = [](const Instruction& x, const Instruction& y) {
    return x.inputs == y.inputs && x.outputs == y.outputs && is_same_op(*x.op, *y.op);
  };
  return a.inputs == b.inputs && a.outputs == b.outputs &&
         std::ranges::equal(a.types, b.types, same_type) &&
         std::ranges::equal(a.constants, b.constants, same_constant) &&
         std::ranges::equal(a.instructions, b.instructions, same_step);
}

Arrays Merger::apply(const OpPtr& op, Arrays inputs) {
  const OpTraits traits = op->traits();
  if (traits.visible) {  // Each application is seen, so none stands for another.
    const Arrays outputs = op->simplify(inputs);
    has_new_work_ = has_new_work_ || !outputs.empty();
    ++fallible_count_;
    return outputs.empty() ? apply_op(op, std::move(inputs)) : outputs;
  }
  const std::uint32_t hash = application_hash(*op, inputs);
  Slot& slot = slot_for(hash, *op, inputs);
  if (slot.entry >= 0) {
    const Entry& known = entries_[slot.entry];
    return known.node != nullptr ? outputs_of(known.node) : known.other->outputs;
  }
  Arrays outputs = op->simplify(inputs);
  const auto is_given = [&](const Array& output) {
    return output.has_value() ||
           std::ranges::any_of(inputs, [&](const Array& input) { return input.is(output); });
  };
  const bool is_shortcut = !outputs.empty();
  took_shortcut_ = took_shortcut_ || is_shortcut;
  has_new_work_ = has_new_work_ || !std::ranges::all_of(outputs, is_given);
  if (!is_shortcut) {
    outputs = apply_op(op, inputs);
  }
  fallible_count_ += traits.fallible ? 1 : 0;
  slot = {hash, static_cast<std::int32_t>(entries_.size())};
  if (!is_shortcut && outputs[0].node()->op == op) {
    entries_.push_back({outputs[0].node(), nullptr});
  } else {
    entries_.push_back({nullptr, std::make_unique<Application>(op, std::move(inputs), outputs)});
  }
  if (2 * entries_.size() > slots_.size()) {
    grow();
  }
  return outputs;
}

Arrays Merger::replay(const Graph& graph, const Arrays& inputs) {
  return detail::replay(graph, inputs, [this](const Instruction& step, Arrays operands) {
    return apply(step.op, std::move(operands));
  });
}

Merger::Slot& Merger::slot_for(std::uint32_t hash, const Op& op, const Arrays& inputs) {
  const auto is_same = [&](const auto& known) {
    return std::ranges::equal(inputs, known.inputs, is_same_value) && is_same_op(*known.op, op);
  };
  const auto matches = [&](const Entry& known) {
    return known.node != nullptr ? is_same(*known.node) : is_same(*known.other);
  };
  for (std::size_t place = hash;; ++place) {
    Slot& slot = slots_[place & (slots_.size() - 1)];
    if (slot.entry < 0 || (slot.hash == hash && matches(entries_[slot.entry]))) {
      return slot;
    }
  }
}

void Merger::grow() {
  for (const Slot& slot : std::exchange(slots_, std::vector<Slot>(2 * slots_.size()))) {
    if (slot.entry >= 0) {
      std::size_t place = slot.hash;
      while (slots_[place & (slots_.size() - 1)].entry >= 0) {
        ++place;
      }
      slots_[place & (slots_.size() - 1)] = slot;
    }
  }
}

}  // namespace pullback::detail

#include "pullback/transforms/hazards.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "pullback/graph/graph_op.h"
#include "pullback/ops/elementwise/arithmetic.h"
#include "pullback/ops/elementwise/elementwise_op.h"
#include "pullback/ops/indexing/takes_slices.h"
#include "pullback/ops/reduce/reduce_op.h"
#include "pullback/transforms/forms.h"
#include "pullback/transforms/stated_slopes.h"
#include "pullback/transforms/trial_run.h"

namespace pullback::detail {
namespace {

using Entry = TapeRecord::Entry;

thread_local Surroundings current_surroundings;

bool is_stored(const Array& x) {
  return x.has_value() ? output_of(x).value.slices() != nullptr : as_cotangent(x).indices.defined();
}

bool touches(const Tensor& x, const Singularities& points) {
  if (std::isinf(points.low)) {
    return any(at_points(Array(x), points)).item<bool>();
  }
  if (x.rank() == 0) {
    const auto value = x.item<double>();
    return value == points.low || value == points.high;
  }
  const Tensor packed = x.contiguous();
  return dispatch_floating(x.dtype(), [&]<class T>(T) {
    const T* values = packed.data<T>();
    const auto low = static_cast<T>(points.low);
    const auto high = static_cast<T>(points.high);
    const std::int64_t count = packed.size();
    T found = 0;
#pragma omp simd reduction(+ : found)
    for (std::int64_t i = 0; i < count; ++i) {
      found += (values[i] == low) | (values[i] == high) ? T{1} : T{0};
    }
    return found != 0;
  });
}

bool may_be_steep(const Entry& entry, const Singularities& points) {
  if (points.steep_operand < 0 || entry.input_slots[points.steep_operand] < 0) {
    return false;
  }
  const Arrays& inputs = entry.node->inputs;
  const Array& x = inputs[points.steep_operand];
  if (x.has_value() && (is_stored(x) || !touches(output_of(x).value, points))) {
    return false;
  }
  if (entry.node->op->algebra().curve == Curve::power && entry.input_slots[1] < 0) {
    const double exponent = number_of(inputs[1]).value_or(-1);
    return exponent < 0 || exponent != std::floor(exponent);
  }
  return true;
}

// Ties in `max` and `min` are not counted. Their mean is a smooth function, and so the right one
// where they are most common: in a shift that cancels, as in a softmax.
bool is_kinked(const Op& op) {
  const ElementwiseOp* elementwise = as_elementwise(op);
  return elementwise != nullptr ? elementwise->singularities().kinked
                                : op.algebra().curve == Curve::norm;
}

bool may_be_at_kink(const Entry& entry) {
  const Node& node = *entry.node;
  if (!node.outputs[0].value.defined() || std::ranges::any_of(node.inputs, is_stored)) {
    return true;
  }
  return any(kink_of(*node.op, {node.inputs, outputs_of(entry.node)}, 0).at).item<bool>();
}

// The flags say which kinds count, besides the rules of users.
bool holds_hazard(const GraphOp& holder, bool kinks, bool steeps) {
  for (const Graph* graph : holder.graphs()) {
    Flags constant(graph->types.size());
    for (const Constant& known : graph->constants) {
      constant[known.id] = true;
    }
    for (const Instruction& step : graph->instructions) {
      const ElementwiseOp* elementwise = as_elementwise(*step.op);
      const int steep = elementwise != nullptr ? elementwise->singularities().steep_operand : -1;
      const auto* inner = dynamic_cast<const GraphOp*>(step.op.get());
      if ((steeps && steep >= 0 && !constant[step.inputs[steep]]) ||
          (kinks && is_kinked(*step.op)) || StatedSlopes::of(*step.op) != nullptr ||
          (inner != nullptr && holds_hazard(*inner, kinks, steeps))) {
        return true;
      }
    }
  }
  return false;
}

Hazard hazard_of(const Entry& entry, Concern kinks, bool is_clear) {
  const Op& op = *entry.node->op;
  bool kinked = false;
  if (const ElementwiseOp* elementwise = as_elementwise(op)) {
    const Singularities points = elementwise->singularities();
    if (!is_clear && may_be_steep(entry, points)) {
      return Hazard::steep;
    }
    kinked = points.kinked;
  } else if (const auto* holder = dynamic_cast<const GraphOp*>(&op)) {
    const bool may_have_one = holds_hazard(*holder, kinks == Concern::present, true);
    const bool has_one = may_have_one && (holds_hazard(*holder, kinks == Concern::present, false) ||
                                          !(is_clear || runs_clear(*entry.node)));
    return has_one ? Hazard::holder : Hazard::none;
  } else if (StatedSlopes::of(op) != nullptr) {
    return Hazard::stated;
  } else {
    kinked = is_kinked(op);
  }
  return kinked && kinks != Concern::none && may_be_at_kink(entry) ? Hazard::kink : Hazard::none;
}

// The masks that find hazards are not linear in the seeds, so a rule that is being examined or
// transposed goes without them.
bool is_in_linear_rule() {
  for (const Trace* trace = innermost_trace(); trace != nullptr; trace = trace->parent.get()) {
    if (trace->kind == Trace::Kind::linear || trace->caller == "a custom rule") {
      return true;
    }
  }
  return false;
}

// Clears the hazards whose operand cannot be zero, and finds the distances.
std::vector<ValueForm> refine(const TapeRecord& record, std::vector<Hazard>& kinds) {
  std::vector<ValueForm> forms(record.slot_count);
  for (std::size_t e = 0; e < kinds.size(); ++e) {
    const Entry& entry = record.entries[e];
    forms[entry.first_output_slot] = form_of(entry, forms);
    if (kinds[e] == Hazard::steep) {
      const Singularities points = as_elementwise(*entry.node->op)->singularities();
      const ValueForm operand = forms[entry.input_slots[points.steep_operand]];
      const Curve curve = entry.node->op->algebra().curve;
      // A logarithm would make a finite slope of what has only underflowed.
      const Sign clear = curve == Curve::logarithm ? Sign::bounded : Sign::positive;
      if (points.high <= 0 && operand.sign >= clear) {
        kinds[e] = Hazard::none;
      } else if (operand.squares && curve == Curve::square_root) {
        kinds[e] = Hazard::distance;
      }
    }
  }
  return forms;
}

Flags readers_of_slices(const TapeRecord& record) {
  Flags stored(record.slot_count);
  Flags readers;
  for (const Entry& entry : record.entries) {
    bool some = false;
    bool all = true;
    for (std::size_t i = 0; i < entry.input_slots.size(); ++i) {
      const Array& x = entry.node->inputs[i];
      const bool own = is_stored(x) || (entry.input_slots[i] >= 0 && stored[entry.input_slots[i]]);
      some = some || own;
      all = all && (own || x.rank() == 0);
    }
    const Output& output = entry.node->outputs[0];
    stored[entry.first_output_slot] =
        some && all && !output.value.defined() && !output.type.shape.empty();
    readers.push_back(some);
  }
  return readers;
}

Flags offset_slots(const TapeRecord& record) {
  Flags offset(record.slot_count);
  for (const Entry& entry : record.entries) {
    const Algebra algebra = entry.node->op->algebra();
    for (std::size_t i = 0; i < entry.input_slots.size() && algebra.curve != Curve::exponential;
         ++i) {
      const int slot = entry.input_slots[i];
      if (slot >= 0 ? offset[slot] : algebra.offsets() && entry.node->inputs[i].rank() > 0) {
        offset[entry.first_output_slot] = true;
      }
    }
  }
  return offset;
}

bool only_adds(const Entry& entry) {
  const Algebra algebra = entry.node->op->algebra();
  const bool scales = (algebra.multiplies() && entry.input_slots[0] < 0) ||
                      ((algebra.multiplies() || algebra.divides()) && entry.input_slots[1] < 0);
  return scales ||
         (algebra.linearity == Linearity::additive && algebra.mask_role == MaskRole::none);
}

template <class List, class Value>
void raise(List& list, std::span<const int> slots, Value value) {
  for (const int slot : slots) {
    if (slot >= 0 && list[slot] < value) {
      list[slot] = value;
    }
  }
}

}  // namespace

const Surroundings& Surroundings::current() { return current_surroundings; }

SurroundingsScope::SurroundingsScope(const Surroundings& surroundings)
    : outer_(std::exchange(current_surroundings, surroundings)) {}

SurroundingsScope::~SurroundingsScope() { current_surroundings = outer_; }

Hazards::Hazards(const TapeRecord& record, const Surroundings& surroundings) {
  if (is_in_linear_rule()) {
    return;
  }
  Concern kinks = Concern::none;
  if (surroundings.heeds_kinks && innermost_trace() != nullptr) {
    kinks = is_under_derivative() ? Concern::present : Concern::latent;
  }
  const std::vector<Entry>& entries = record.entries;
  for (std::size_t e = 0; e < entries.size(); ++e) {
    if (const Hazard kind = hazard_of(entries[e], kinks, surroundings.is_clear);
        kind != Hazard::none) {
      kinds.resize(entries.size());
      kinds[e] = kind;
    }
  }
  const bool is_told = surroundings.marked || surroundings.downstream;
  if (kinds.empty() && !is_told) {
    return;
  }
  kinds.resize(entries.size());
  reads_slices = readers_of_slices(record);
  for (std::size_t e = 0; e < entries.size(); ++e) {
    kinds[e] = reads_slices[e] && kinds[e] != Hazard::holder ? Hazard::none : kinds[e];
  }
  const std::vector<ValueForm> forms = refine(record, kinds);
  const auto concern = [&](Hazard kind) {
    return kind == Hazard::none ? Concern::none : kind == Hazard::kink ? kinks : Concern::present;
  };
  Concern worst = Concern::none;
  for (const Hazard kind : kinds) {
    worst = std::max(worst, concern(kind));
  }
  if (worst == Concern::none && !is_told) {
    kinds.clear();
    return;
  }
  after.resize(record.slot_count);
  before.resize(record.slot_count);
  offset = offset_slots(record);
  under_root.resize(record.slot_count);
  feeds_curve.resize(record.slot_count);
  const Concern around = surroundings.repeats ? worst : Concern::none;
  raise(after, record.input_slots, surroundings.upstream ? Concern::present : around);
  raise(before, record.output_slots, surroundings.downstream ? Concern::present : around);
  raise(feeds_curve, record.output_slots, surroundings.feeds_curve || surroundings.repeats);
  for (std::size_t e = 0; e < entries.size(); ++e) {
    Concern own = concern(kinds[e]);
    for (const int slot : entries[e].input_slots) {
      own = slot >= 0 ? std::max(own, after[slot]) : own;
    }
    std::fill_n(after.begin() + entries[e].first_output_slot, entries[e].node->outputs.size(), own);
  }
  for (std::size_t e = entries.size(); e-- > 0;) {
    const Entry& entry = entries[e];
    const int first = entry.first_output_slot;
    Concern own = concern(kinds[e]);
    for (std::size_t k = 0; k < entry.node->outputs.size(); ++k) {
      own = std::max(own, before[first + k]);
    }
    raise(before, entry.input_slots, own);
    raise(feeds_curve, entry.input_slots, feeds_curve[first] || !only_adds(entry));
    const bool is_term = under_root[first] && forms[first].squares;
    raise(under_root, entry.input_slots,
          kinds[e] == Hazard::distance ||
              (is_term && entry.node->op->algebra().curve != Curve::square));
  }
}

Kink kink_of(const Op& op, const Primal& primal, std::size_t index) {
  const Arrays& x = primal.inputs;
  const Array& y = primal.outputs[0];
  if (const auto* reduction = dynamic_cast<const Reduction<TrailingOp>*>(&op)) {
    return {reduction->run().spread(y == 0, x[0]), x[0]};
  }
  if (x.size() == 2 && as_elementwise(op)->smoothness() == Smoothness::kinked) {
    return {x[0] == x[1], x[0] - x[1]};
  }
  return {y == 0, x[index]};
}

Array at_points(const Array& x, const Singularities& points) {
  if (std::isinf(points.low)) {
    return (x <= points.high) & (x == floor(x));
  }
  return points.low == points.high ? x == points.low : (x == points.low) | (x == points.high);
}

bool has_ties(const Graph& graph) {
  return std::ranges::any_of(graph.instructions, [](const Instruction& step) {
    return is_kinked(*step.op) || is_extremum(*step.op);
  });
}

bool is_extremum(const Op& op) { return op.algebra().pieces == Pieces::largest_element; }

bool is_under_derivative() {
  return innermost_trace() != nullptr && innermost_trace()->derivatives != 0;
}

}  // namespace pullback::detail

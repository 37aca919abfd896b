#include "pullback/ops/elementwise/meeting_kinks.h"

#include <algorithm>
#include <unordered_map>
#include <utility>

#include "pullback/graph/trace.h"
#include "pullback/ops/elementwise/arithmetic.h"
#include "pullback/ops/elementwise/elementwise_op.h"
#include "pullback/ops/families.h"
#include "pullback/ops/shape/create.h"

namespace pullback::detail {
namespace {

thread_local bool heeded_here = false;

// The search comes with every kink and `where`, so it must not follow a long history. In a run
// of kinks each would apply all the earlier ones again, so they look back less far.
constexpr std::size_t reach_of_kink = 16;
constexpr std::size_t reach_of_choice = 64;

bool moves(const Array& x) {
  return is_floating(x.dtype()) && output_of(x).levels != 0 && innermost_trace() != nullptr &&
         (live_levels(x) & innermost_trace()->derivatives) != 0;
}

// Null unless an elementwise operation made `x`.
const ElementwiseOp* maker_of(const Array& x) {
  return x.node()->op != nullptr ? as_elementwise(*x.node()->op) : nullptr;
}

bool is_kink(const Op& op) {
  const Pieces pieces = op.algebra().pieces;
  return pieces == Pieces::magnitude || pieces == Pieces::larger_operand;
}

// The operands of a kink or a comparison.
Array tie_of(const Arrays& operands) {
  return operands.size() == 1 ? operands[0] == 0 : operands[0] == operands[1];
}

bool is_nowhere(const Array& mask) {
  if (!mask.has_value() || mask.peek().slices() != nullptr) {
    return false;
  }
  const Tensor packed = mask.peek().contiguous();
  return std::ranges::count(std::span(packed.data<bool>(), packed.size()), true) == 0;
}

bool is_surely_untied(const Arrays& operands) {
  return std::ranges::all_of(operands, &Array::has_value) && is_nowhere(tie_of(operands));
}

// The elementwise history of some values, from the latest back.
class Walk {
 public:
  // Which of the first values depend on this one, as bits.
  struct Step {
    Array value;
    unsigned readers = 0;
  };

  void reach(const Array& operand, unsigned readers) {
    if (!moves(operand)) {
      return;
    }
    const Array x = without_sides(operand);
    const auto same = std::ranges::find_if(ahead_, [&](const Step& s) { return s.value.is(x); });
    if (same != ahead_.end()) {
      same->readers |= readers;
    } else {
      ahead_.push_back({x, readers});
    }
  }

  [[nodiscard]] const std::vector<Step>& ahead() const { return ahead_; }
  [[nodiscard]] bool can_go_on(std::size_t most_operations) const {
    return !ahead_.empty() && passed_.size() < most_operations;
  }

  Step take_latest() {
    const auto serial = [](const Step& step) { return step.value.node()->serial; };
    std::swap(*std::ranges::max_element(ahead_, {}, serial), ahead_.back());
    Step latest = std::move(ahead_.back());
    ahead_.pop_back();
    return latest;
  }

  void pass(const Step& step) {
    passed_.push_back(step.value);
    for (const Array& input : step.value.node()->inputs) {
      reach(input, step.readers);
    }
  }

  [[nodiscard]] std::span<const Array> passed() const { return passed_; }

 private:
  std::vector<Step> ahead_;
  Arrays passed_;
};

// A formula applied again, as its source moves at a given rate.
class OneSide {
 public:
  // The `formula` has its latest value first. An undefined `rate` only replaces the source by `to`.
  OneSide(std::span<const Array> formula, const Array& source, const Array& to, const Array& rate) {
    found_[&output_of(source)] = {to, rate};
    for (std::size_t i = formula.size(); i-- > 0;) {
      const Node& node = *formula[i].node();
      if (std::ranges::any_of(node.inputs, [&](const Array& x) { return find(x) != nullptr; })) {
        found_[&output_of(formula[i])] = applied(node.op, node.inputs);
      }
    }
  }

  struct Moving {
    Array value;
    Array rate;  // Undefined is zero.
  };

  [[nodiscard]] Moving of(const Array& x) const {
    const Moving* own = find(x);
    return own != nullptr ? *own : Moving{x, {}};
  }

  [[nodiscard]] Moving applied(const OpPtr& op, const Arrays& operands) const {
    Arrays values;
    Arrays rates;
    for (const Array& operand : operands) {
      auto [value, rate] = of(operand);
      values.push_back(std::move(value));
      rates.push_back(std::move(rate));
    }
    const Array plain = apply_elementwise(op, values);
    if (std::ranges::none_of(rates, &Array::defined)) {
      return {plain, {}};
    }
    const Array rate = op->jvp({values, {plain}}, rates)[0];
    if (!is_kink(*op)) {
      return {plain, rate};
    }
    const bool is_abs = operands.size() == 1;
    const Array& a = values[0];
    const Array a_rate = or_zeros(rates[0], a);
    const Array b_rate = is_abs ? -a_rate : or_zeros(rates[1], values[1]);
    const Array takes_a = op->algebra().reversed ? a_rate < b_rate : a_rate > b_rate;
    const Array parts = tie_of(values) & (a_rate != b_rate);
    const Array side = is_abs ? where(takes_a, a + 0.0, 0.0 - a) : where(takes_a, a, values[1]);
    return {where(parts, side, plain), where(parts, where(takes_a, a_rate, b_rate), rate)};
  }

 private:
  [[nodiscard]] const Moving* find(const Array& x) const {
    const auto place = found_.find(&output_of(without_sides(x)));
    return place != found_.end() ? &place->second : nullptr;
  }

  std::unordered_map<const Output*, Moving> found_;
};

// Whether known bounds show that `operands` cannot tie where the kink `inner` does, as in a clip.
// They depend on nothing else that moves, by the `formula`.
bool ties_apart(const Arrays& operands, std::span<const Array> formula, const Array& inner) {
  const Arrays& own = inner.node()->inputs;
  const Array corner = own.size() == 1 ? zeros({}, inner.dtype()) : own[moves(own[0]) ? 1 : 0];
  if (moves(corner) || !corner.has_value()) {
    return false;
  }
  const OneSide there(formula, inner, corner, {});
  Arrays values;
  for (const Array& operand : operands) {
    values.push_back(there.of(operand).value);
  }
  return is_surely_untied(values);
}

// The part of a walk that begins at one array.
struct Formula {
  Array source;
  std::size_t length = 0;
};

// A few known numbers, which tend to have long histories, are quicker to compare than to follow.
bool are_few_and_untied(const Arrays& operands) {
  constexpr std::int64_t few = 256;
  const auto is_small = [](const Array& x) {
    const Tensor& value = output_of(x).value;
    return value.defined() && value.size() <= few && value.is_contiguous();
  };
  const Array& last = operands.back();
  const bool are_aligned =
      operands[0].rank() == 0 || last.rank() == 0 || operands[0].shape() == last.shape();
  if (!are_aligned || !is_floating(last.dtype()) || !std::ranges::all_of(operands, is_small)) {
    return false;
  }
  return dispatch_floating(operands[0].dtype(), [&]<class T>(T) {
    const auto element = [&](std::size_t k, std::int64_t i) {
      const Tensor& x = output_of(operands[k]).value;
      return x.data<T>()[x.rank() == 0 ? 0 : i];
    };
    const std::int64_t count = output_of(last.rank() > 0 ? last : operands[0]).value.size();
    for (std::int64_t i = 0; i < count; ++i) {
      if (element(0, i) == (operands.size() == 1 ? T{0} : element(1, i))) {
        return false;
      }
    }
    return true;
  });
}

}  // namespace

MeetingKinksScope::MeetingKinksScope(bool heeded) : outer_(std::exchange(heeded_here, heeded)) {}

MeetingKinksScope::~MeetingKinksScope() { heeded_here = outer_; }

bool MeetingKinksScope::are_heeded() { return heeded_here; }

Array kink_after_kinks(const OpPtr& op, const Arrays& operands) {
  if (!heeded_here || are_few_and_untied(operands)) {
    return {};
  }
  const MeetingKinksScope suspended(false);
  Walk walk;
  for (const Array& operand : operands) {
    walk.reach(operand, 1);
  }
  Formula formula;
  bool has_new_kink = false;
  while (walk.can_go_on(reach_of_kink)) {
    const Walk::Step step = walk.take_latest();
    const bool is_sole = walk.ahead().empty();
    if (is_sole && std::exchange(has_new_kink, false)) {
      formula = {step.value, walk.passed().size()};
    }
    const ElementwiseOp* maker = maker_of(step.value);
    if (maker == nullptr) {
      break;
    }
    if (is_kink(*maker) && !has_new_kink) {
      has_new_kink = !is_sole || !ties_apart(operands, walk.passed(), step.value);
    }
    walk.pass(step);
  }
  if (!formula.source.defined() || is_surely_untied(operands)) {
    return {};
  }
  const auto half = [&](double rate) {
    const Array& x = formula.source;
    const OneSide side(walk.passed().first(formula.length), x, x, full({}, rate, x.dtype()));
    return side.applied(op, operands).value * 0.5;
  };
  const Array plain = apply_elementwise(op, operands);
  const Array mean = half(1) + half(-1);
  // Halving may round a subnormal number.
  return at_tie(tie_of(operands) & (mean == plain), mean, plain);
}

Array choice_of_kinks(const OpPtr& op, const Arrays& operands) {
  const Array& condition = operands[0];
  const Node& comparison = *condition.node();
  if (!heeded_here || comparison.op == nullptr ||
      comparison.op->algebra().pieces != Pieces::order || are_few_and_untied(comparison.inputs)) {
    return {};
  }
  const bool is_strict = !comparison.op->algebra().holds_at_tie;
  constexpr unsigned compared = 1;
  constexpr unsigned chosen = 2;
  Walk walk;
  for (std::size_t i = 0; i < 2; ++i) {
    walk.reach(comparison.inputs[i], compared);
    walk.reach(operands[1 + i], chosen);
  }
  const auto is_ahead = [&](unsigned reader) {
    return std::ranges::any_of(walk.ahead(), [&](auto& s) { return (s.readers & reader) != 0; });
  };
  Formula formula;
  bool has_new_kink = false;
  while (walk.can_go_on(reach_of_choice) && is_ahead(compared)) {
    const Walk::Step step = walk.take_latest();
    if (step.readers == (compared | chosen) && std::exchange(has_new_kink, false)) {
      formula = {step.value, walk.passed().size()};
    }
    const ElementwiseOp* maker = maker_of(step.value);
    const bool is_kinked = maker != nullptr && is_kink(*maker);
    // A comparison of a kink, as in |x| < d, need not change sides where it ties.
    if (is_kinked && (step.readers & compared) != 0) {
      break;
    }
    has_new_kink = has_new_kink || is_kinked;
    if (maker != nullptr) {
      walk.pass(step);
    }
  }
  const MeetingKinksScope suspended(false);
  if (!formula.source.defined() || is_surely_untied(comparison.inputs)) {
    return {};
  }
  const Array& x = formula.source;
  const std::span<const Array> steps = walk.passed().first(formula.length);
  const OneSide rising(steps, x, x, ones({}, x.dtype()));
  const auto rate_of = [&](const Array& y) { return or_zeros(rising.of(y).rate, y); };
  const Array gain = rate_of(comparison.inputs[1]) - rate_of(comparison.inputs[0]);
  // At a tie, a < b fails as it does where a is larger, and a <= b holds as it does where b is.
  const Array rate = astype(is_strict ? -sign(gain) : sign(gain), x.dtype());
  const OneSide side(steps, x, x, rate);
  const Array sided = side.of(operands[is_strict ? 2 : 1]).value;
  return where(tie_of(comparison.inputs) & (abs(rate) == 1), sided,
               apply_elementwise(op, operands));
}

void remember_comparison(const Array& result, const OpPtr& op, const Arrays& operands) {
  Node& node = *result.node();
  if (heeded_here && node.op == nullptr && std::ranges::any_of(operands, moves)) {
    node.op = op;
    node.inputs = operands;
  }
}

}  // namespace pullback::detail

// A piecewise f computes all its pieces and keeps one. Where two pieces each divide, or each take a
// cosine, one such step on operands that the mode selects serves both.
#include <algorithm>
#include <cmath>
#include <iterator>
#include <map>
#include <optional>
#include <tuple>

#include "pullback/ir/scalar.h"
#include "pullback/ode/system/frozen_modes.h"
#include "pullback/ode/system/program_tools.h"

namespace pullback::detail::integration {
namespace {

using Step = ScalarProgram::Step;

// A fact is that a steady bool holds, as twice its step's number plus one, or that it does not.
using Fact = std::int32_t;
using Facts = std::vector<Fact>;  // In order.

// Forgetting a fact can only lose a pair, and it keeps a chain of n pieces from costing n^2.
constexpr std::size_t most_facts = 8;

Fact opposite(Fact fact) { return fact ^ 1; }

Facts either(const Facts& a, const Facts& b) {
  Facts facts;
  std::ranges::set_union(a, b, std::back_inserter(facts));
  facts.resize(std::min(facts.size(), most_facts));
  return facts;
}

Facts both(const Facts& a, const Facts& b) {
  Facts facts;
  std::ranges::set_intersection(a, b, std::back_inserter(facts));
  return facts;
}

class Sharing {
 public:
  Sharing(const ScalarProgram& program, std::vector<bool> is_steady)
      : program_(program),
        steps_(program.steps()),
        is_steady_(std::move(is_steady)),
        unless_zero_(steps_.size()),
        if_needed_(steps_.size()),
        pairs_(steps_.size()) {}

  // Returns whether there is any.
  bool find_pairs() {
    for (std::int32_t id = 0; id < std::ssize(steps_); ++id) {
      unless_zero_[id] = facts_unless_zero(id);
    }
    find_needs();
    // The two of a pair have as many costly steps on the longest way to them. So no pair waits for
    // another that waits for it.
    std::vector<int> ranks(steps_.size());
    bool found = false;
    for (std::int32_t id = 0; id < std::ssize(steps_); ++id) {
      for (const std::int32_t operand : operands_of(steps_[id])) {
        ranks[id] = std::max(ranks[id], ranks[operand]);
      }
      if (if_needed_[id] && is_costly(id)) {
        found = pair_up(id, ++ranks[id]) || found;
      }
    }
    return found;
  }

  void write(ScalarProgram& shared) const {
    for (const ScalarProgram::Port& port : program_.ports()) {
      shared.add_port(port);
    }
    std::vector<Scalar> copies(steps_.size());
    std::vector<std::int32_t> waiting;
    for (auto id = static_cast<std::int32_t>(steps_.size()); id-- > 0;) {
      if (if_needed_[id]) {
        waiting.push_back(id);
      }
    }
    while (!waiting.empty()) {
      const std::int32_t id = waiting.back();
      if (const std::int32_t missing = first_missing(id, copies); missing >= 0) {
        waiting.push_back(missing);
        continue;
      }
      waiting.pop_back();
      if (copies[id].id < 0) {
        copies[id] = pairs_[id].other < 0 ? copy_step(shared, steps_[id], copies)
                                          : write_pair(shared, id, copies);
      }
    }
    for (const auto& [port, element, value] : program_.stores()) {
      shared.store(port, element, copies[value]);
    }
  }

 private:
  struct Pair {
    std::int32_t other = -1;
    Fact fact = 0;  // It is true where this one is needed, and false where the other is.
  };

  [[nodiscard]] bool is_literal(std::int32_t id) const {
    return steps_[id].primitive == Primitive::literal;
  }
  [[nodiscard]] bool is_zero(std::int32_t id) const {
    return is_literal(id) && (steps_[id].bits << 1U) == 0;  // Of either sign.
  }
  [[nodiscard]] bool is_finite(std::int32_t id) const {
    return is_literal(id) && std::isfinite(std::bit_cast<double>(steps_[id].bits));
  }

  // The fact that a steady bool is true. The rules of derivatives write `not` as an exclusive or.
  [[nodiscard]] Fact holds(std::int32_t id) const {
    const auto [a, b, c] = steps_[id].operands;
    const Primitive primitive = steps_[id].primitive;
    const bool negates = primitive == Primitive::bit_not ||
                         (primitive == Primitive::bit_xor && is_literal(b) && !is_zero(b));
    return negates ? 2 * a : 2 * id + 1;
  }

  // A maths function has a formula of its own for some literal operands, which rounds differently.
  [[nodiscard]] bool is_costly(std::int32_t id) const {
    const Step& step = steps_[id];
    const auto literal = [this](std::int32_t operand) { return is_literal(operand); };
    return !is_steady_[id] && is_floating(step.dtype) &&
           (step.primitive == Primitive::divide || step.primitive == Primitive::sqrt ||
            (is_maths_function(step.primitive) &&
             std::ranges::none_of(operands_of(step), literal)));
  }

  // What is true wherever the step is not zero, whatever the costly steps give. In reverse mode
  // this is all that shows a piece to be idle: its cotangent is zero.
  [[nodiscard]] Facts facts_unless_zero(std::int32_t id) const {
    const Step& step = steps_[id];
    const auto [a, b, c] = step.operands;
    if (step.dtype == DType::boolean && is_steady_[id]) {
      return step.primitive == Primitive::bit_and ? either(unless_zero_[a], unless_zero_[b])
                                                  : Facts{holds(id)};
    }
    switch (is_integer(step.dtype) ? Primitive::load : step.primitive) {
      case Primitive::select:
        if (is_steady_[a] && (is_zero(b) || is_zero(c))) {
          return is_zero(c) ? either(unless_zero_[b], unless_zero_[a])
                            : either(unless_zero_[c], {opposite(holds(a))});
        }
        return both(unless_zero_[b], unless_zero_[c]);
      case Primitive::negate:
        return unless_zero_[a];
      case Primitive::add:
      case Primitive::subtract:
      case Primitive::bit_or:
        return both(unless_zero_[a], unless_zero_[b]);
      case Primitive::multiply:
        return is_finite(b) ? unless_zero_[a] : Facts();
      case Primitive::bit_and:
      case Primitive::chain:
        return or_exception(step, either(unless_zero_[a], unless_zero_[b]));
      default:
        return {};
    }
  }

  // Those of `facts` that are also true where the third operand of a `chain` lets no zero win.
  [[nodiscard]] Facts or_exception(const Step& step, const Facts& facts) const {
    return step.operands[2] < 0 ? facts : both(facts, unless_zero_[step.operands[2]]);
  }

  void find_needs() {
    const auto need = [this](std::int32_t id, const Facts& facts) {
      if_needed_[id] = if_needed_[id] ? both(*if_needed_[id], facts) : facts;
    };
    for (const ScalarProgram::Store& store : program_.stores()) {
      need(store.value, {});
    }
    for (std::size_t id = steps_.size(); id-- > 0;) {
      const std::optional<Facts>& own = if_needed_[id];
      const Step& step = steps_[id];
      const auto [a, b, c] = step.operands;
      if (!own) {
        continue;
      }
      if (step.primitive == Primitive::select && is_steady_[a]) {
        need(a, {});
        need(b, either(*own, unless_zero_[a]));
        need(c, either(*own, {opposite(holds(a))}));
      } else if (step.primitive == Primitive::chain || step.primitive == Primitive::bit_and) {
        need(a, either(*own, or_exception(step, unless_zero_[b])));
        need(b, either(*own, or_exception(step, unless_zero_[a])));
        if (c >= 0) {
          need(c, *own);
        }
      } else {
        for (const std::int32_t operand : operands_of(step)) {
          need(operand, *own);
        }
      }
    }
  }

  bool pair_up(std::int32_t id, int rank) {
    const Facts facts = if_needed_[id].value_or(Facts());
    const auto singles = [&](Fact fact) -> std::vector<std::int32_t>& {
      return singles_[{steps_[id].primitive, steps_[id].dtype, rank, fact}];
    };
    for (const Fact fact : facts) {
      for (std::vector<std::int32_t>& others = singles(opposite(fact)); !others.empty();) {
        const std::int32_t other = others.back();
        others.pop_back();
        if (pairs_[other].other < 0) {
          pairs_[id] = {other, fact};
          pairs_[other] = {id, opposite(fact)};
          return true;
        }
      }
    }
    for (const Fact fact : facts) {
      singles(fact).push_back(id);
    }
    return false;
  }

  // A step that must be written before this one, or -1.
  [[nodiscard]] std::int32_t first_missing(std::int32_t id,
                                           const std::vector<Scalar>& copies) const {
    const auto [other, fact] = pairs_[id];
    for (const std::int32_t step : {id, other < 0 ? id : other}) {
      for (const std::int32_t operand : operands_of(steps_[step])) {
        if (copies[operand].id < 0) {
          return operand;
        }
      }
    }
    return other >= 0 && copies[fact / 2].id < 0 ? fact / 2 : -1;
  }

  // Both of a pair write the same steps, which the program keeps once.
  Scalar write_pair(ScalarProgram& shared, std::int32_t id,
                    const std::vector<Scalar>& copies) const {
    const auto [other, fact] = pairs_[id];
    const Step& if_true = steps_[fact % 2 == 1 ? id : other];
    const Step& if_false = steps_[fact % 2 == 1 ? other : id];
    std::array<Scalar, 3> operands;
    for (std::size_t i = 0; i < operands_of(if_true).size(); ++i) {
      operands[i] =
          select(copies[fact / 2], copies[if_true.operands[i]], copies[if_false.operands[i]]);
    }
    return emit_like(shared, if_true, operands);
  }

  const ScalarProgram& program_;
  const std::vector<Step>& steps_;
  std::vector<bool> is_steady_;
  std::vector<Facts> unless_zero_;
  // What is true wherever a result depends on the step. None if no result does.
  std::vector<std::optional<Facts>> if_needed_;
  std::vector<Pair> pairs_;
  std::map<std::tuple<Primitive, DType, int, Fact>, std::vector<std::int32_t>> singles_;
};

}  // namespace

std::unique_ptr<ScalarProgram> with_shared_pieces(const ScalarProgram& program,
                                                  std::span<const int> steady) {
  if (has_loop(program)) {
    return nullptr;
  }
  Sharing sharing(program, steady_steps(program, steady));
  if (!sharing.find_pairs()) {
    return nullptr;
  }
  auto shared = std::make_unique<ScalarProgram>();
  sharing.write(*shared);
  return shared;
}

}  // namespace pullback::detail::integration

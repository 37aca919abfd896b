#include "pullback/control/custom/linear_rule.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "pullback/control/custom/custom.h"
#include "pullback/control/custom/linearity.h"
#include "pullback/control/proven_degrees.h"
#include "pullback/graph/graph_op.h"
#include "pullback/graph/lists.h"
#include "pullback/graph/node.h"
#include "pullback/ops/elementwise/arithmetic.h"
#include "pullback/ops/families.h"
#include "pullback/ops/indexing/takes_slices.h"
#include "pullback/ops/reduce/reduce.h"
#include "pullback/ops/shape/create.h"
#include "pullback/ops/shape/size.h"
#include "pullback/transforms/derivatives.h"
#include "pullback/transforms/tape.h"

namespace pullback::detail {
namespace {

class LinearRule {
 public:
  LinearRule(const std::string& subject, ArraysFunction rule, const Arrays& like)
      : subject_(subject) {
    Stage stage("a custom rule");
    Arrays seeds;
    for (const Array& x : like) {
      seeds.push_back(is_floating(x.dtype()) ? stage.argument(x.type()) : zeros_like(x));
    }
    const Arrays results = rule(seeds);
    defined_ = which_defined(results);
    staged_ = stage.finish(chosen(results, defined_));
  }

  // Raises unless it is linear. The call operator needs this first.
  void examine(bool transposing) { degrees_ = require_linear(subject_, staged_, transposing); }

  [[nodiscard]] bool is_surely_linear() const { return detail::is_surely_linear(staged_); }

  // `examine` and a transpose take every output of a branch or a loop to depend on all its inputs.
  // This looks inside, for a rule that they refuse: one whose loop also gives indices, say.
  [[nodiscard]] bool is_affine_within() const {
    const auto is_affine = [](Degree degree) { return degree <= Degree::affine; };
    return holds_graphs(staged_.graph) &&
           std::ranges::all_of(degrees_of(staged_.graph, seed_degrees(staged_)), is_affine);
  }

  // An affine rule has one derivative everywhere, and is that derivative if it takes zero to zero.
  [[nodiscard]] Tape at_zero(const Arrays& like, const Flags& active) const {
    Arrays zeros;
    for (const Array& x : like) {
      zeros.push_back(zeros_like(x));
    }
    const auto defined_results = [this](const Arrays& seeds) {
      return replay(staged_.graph, inputs_for(seeds));
    };
    Tape tape("a custom rule", defined_results, zeros, active);
    for (const Array& result : tape.outputs()) {
      require_zero(result);
    }
    return tape;
  }

  [[nodiscard]] const Flags& defined() const { return defined_; }

  // The rule as it was written, linear or not.
  [[nodiscard]] Arrays replayed(const Arrays& seeds) const {
    return spread(replay(staged_.graph, inputs_for(seeds)), defined_);
  }

  [[nodiscard]] Arrays operator()(const Arrays& seeds) const {
    const Arrays outputs =
        replay(staged_.graph, inputs_for(seeds), [this](auto& instruction, Arrays operands) {
          return apply(instruction, std::move(operands));
        });
    for (std::size_t k = 0; k < outputs.size(); ++k) {
      if (degrees_[staged_.graph.outputs[k]] == Degree::constant) {
        require_zero(outputs[k]);
      }
    }
    return spread(outputs, defined_);
  }

 private:
  [[nodiscard]] Arrays inputs_for(Arrays seeds) const {
    std::erase_if(seeds, [](const Array& x) { return !is_floating(x.dtype()); });
    return joined(seeds, staged_.captures);
  }

  [[nodiscard]] Arrays apply(const Instruction& instruction, Arrays operands) const {
    const Degree own = degrees_[instruction.outputs[0]];
    if (own == Degree::constant || own == Degree::higher) {
      return apply_op(instruction.op, std::move(operands));
    }
    const Algebra algebra = instruction.op->algebra();
    if (algebra.multiplies()) {
      return {chain(operands[0], operands[1])};
    }
    if (algebra.divides()) {
      return {chain(operands[0], 1 / operands[1])};
    }
    for (std::size_t i = 0; algebra.linearity == Linearity::additive && i < operands.size(); ++i) {
      if (is_floating(operands[i].dtype()) && degrees_[instruction.inputs[i]] == Degree::constant) {
        require_zero(operands[i]);
      }
    }
    return apply_op(instruction.op, std::move(operands));
  }

  // Its numbers may not be known until the program runs. NaN passes: it is zero times inf.
  void require_zero(const Array& term) const {
    const Array repeated = repeated_scalar(term);
    const Array& x = repeated.defined() ? repeated : term;
    require(~any(abs(stop_gradient(x)) > 0), ErrorKind::trace,
            text(subject_, " is not linear: it has a term that is not multiplied by any of the ",
                 "derivatives that it is given."));
  }

  const std::string& subject_;
  Flags defined_;
  Staged staged_;
  Degrees degrees_;  // By value.
};

bool all_known(const Arrays& arrays) {
  return std::all_of(arrays.begin(), arrays.end(),
                     [](const Array& x) { return x.has_value() && !x.is_traced(); });
}

Flags floating_among(const Arrays& like, const Flags& wanted) {
  Flags active;
  for (std::size_t i = 0; i < like.size(); ++i) {
    active.push_back(wanted[i] && is_floating(like[i].dtype()));
  }
  return active;
}

Cotangents transposed(const std::string& subject, const LinearRule& linear, const Arrays& like,
                      const Flags& wanted, const Cotangents& cotangents) {
  const auto of_active = [&](Arrays seeds) {
    for (std::size_t i = 0; i < like.size(); ++i) {
      seeds[i] = or_zeros(seeds[i], like[i]);
    }
    return linear(seeds);
  };
  return transpose_linear(subject, of_active, like, floating_among(like, wanted), cotangents);
}

}  // namespace

Arrays apply_linear(const std::string& subject, ArraysFunction rule, const Arrays& seeds) {
  std::optional<LinearRule> linear;
  // It may want the seeds' numbers, to hand to other code. If not, its error will come again.
  try {
    linear.emplace(subject, rule, seeds);
  } catch (const TraceError&) {
    return all_known(seeds) ? rule(seeds) : throw;
  } catch (const HostTraceError&) {
    return all_known(seeds) ? rule(seeds) : throw;
  }
  try {
    linear->examine(/*transposing=*/false);
  } catch (const TraceError&) {
    if (!linear->is_affine_within()) {
      throw;
    }
    const Flags active = floating_among(seeds, Flags(seeds.size(), true));
    const Arrays tangents = spread(chosen(seeds, active), active);
    return spread(linear->at_zero(seeds, active).push_forward(tangents), linear->defined());
  }
  return (*linear)(seeds);
}

Cotangents apply_transposed(const std::string& subject, ArraysFunction rule, const Arrays& like,
                            const Flags& wanted, const Cotangents& cotangents) {
  LinearRule linear(subject, rule, like);
  try {
    linear.examine(/*transposing=*/true);
    return transposed(subject, linear, like, wanted, cotangents);
  } catch (const TraceError&) {
    if (!linear.is_affine_within()) {
      throw;
    }
  }
  return linear.at_zero(like, floating_among(like, wanted))
      .pull_back(chosen(cotangents, linear.defined()));
}

// A product of slices and a dense array is dense, where the product's own backward rule reads only
// the rows that matter. Transposing twice gives the same map, written in such rules.
std::optional<Cotangents> apply_to_slices(const std::string& subject, ArraysFunction rule,
                                          const Arrays& seeds, const Arrays& like,
                                          const Flags& wanted) {
  std::optional<LinearRule> traced;
  try {
    traced.emplace(subject, rule, seeds);
  } catch (const TraceError&) {
    return std::nullopt;
  } catch (const HostTraceError&) {
    return std::nullopt;
  }
  if (!traced->is_surely_linear()) {
    return as_cotangents(traced->replayed(seeds));
  }
  traced->examine(/*transposing=*/true);
  const auto push = [&](const Arrays& tangents) {
    const Cotangents slopes = transposed(subject, *traced, seeds, Flags(seeds.size(), true),
                                         {tangents.begin(), tangents.end()});
    Arrays results;
    for (std::size_t k = 0; k < seeds.size(); ++k) {
      results.push_back(materialize(slopes[k], seeds[k]));
    }
    return results;
  };
  return transpose_linear(subject, push, like, floating_among(like, wanted), as_cotangents(seeds));
}

Cotangents as_cotangents(const Arrays& arrays) {
  Cotangents cotangents;
  for (const Array& x : arrays) {
    cotangents.push_back(x.defined() ? as_cotangent(x) : Cotangent());
  }
  return cotangents;
}

}  // namespace pullback::detail

#include "pullback/control/custom/custom_rule.h"

#include <algorithm>
#include <utility>

#include "pullback/control/body.h"
#include "pullback/control/branch/cond_op.h"
#include "pullback/control/custom/linear_rule.h"
#include "pullback/graph/lists.h"
#include "pullback/graph/node.h"
#include "pullback/graph/parts.h"
#include "pullback/graph/scalar_array.h"
#include "pullback/graph/visible.h"
#include "pullback/ops/elementwise/arithmetic.h"
#include "pullback/ops/elementwise/chain.h"
#include "pullback/ops/families.h"
#include "pullback/ops/indexing/takes_slices.h"
#include "pullback/ops/reduce/reduce.h"
#include "pullback/transforms/reach.h"
#include "pullback/transforms/stated_slopes.h"
#include "pullback/transforms/tape.h"
#include "pullback/transforms/vmap.h"

namespace pullback::detail {
namespace {

Arrays with_zeros(const Arrays& seeds, const Arrays& like) {
  Arrays filled;
  for (std::size_t i = 0; i < like.size(); ++i) {
    filled.push_back(or_zeros(seeds[i], like[i]));
  }
  return filled;
}

// `derive` for each member. `batched` covers the arguments, the results and what is kept. The
// members share the tangent of an argument that they share, and its cotangent is their sum.
Derivative for_each_member(const Derivative& derive, bool forward, const Flags& batched) {
  if (!derive) {
    return {};
  }
  return [derive, forward, batched](const Call& call, const Arrays& seeds) {
    const std::size_t arguments = call.args.size();
    const std::size_t results = call.results.size();
    MappedAxes axes;
    for (std::size_t i = 0; i < batched.size() + seeds.size(); ++i) {
      const bool mapped = i < batched.size() ? batched[i] : !forward || batched[i - batched.size()];
      axes.push_back(mapped ? std::optional(0) : std::nullopt);
    }
    Arrays derivatives;
    const auto of_member = [&](const Arrays& all) {
      derivatives = derive({part(all, 0, arguments), part(all, arguments, results),
                            part(all, arguments + results, call.kept.size()), call.moving},
                           part(all, batched.size(), seeds.size()));
      return chosen(derivatives, which_defined(derivatives));
    };
    const Arrays mapped = vmap(of_member, axes)(joined(call.args, call.results, call.kept, seeds));
    auto next = mapped.begin();
    for (std::size_t i = 0; i < derivatives.size(); ++i) {
      if (derivatives[i].defined()) {
        derivatives[i] = forward || batched[i] ? *next++ : sum(*next++, Axes{0});
      }
    }
    return derivatives;
  };
}

// `f()` if that is `needed`, and otherwise that or zeros. A branch would keep it from being fused.
Arrays if_cheap_or(const Array& needed, FunctionRef<Arrays()> f) {
  const Staged staged = defer("cond", f);
  const bool is_cheap = std::ranges::all_of(staged.graph.instructions, [](const Instruction& step) {
    return as_elementwise(*step.op) != nullptr || step.op->algebra().origin == Origin::rearranged ||
           step.op->traits().blocks_derivatives;
  });
  return is_cheap ? resume(staged) : apply_if(needed, [&] { return resume(staged); });
}

// Inputs: the arguments, the values, and what is kept. Passes on the values, or their equals.
class CustomRule final : public Named<"custom_rule">, public TakesSlices, public StatedSlopes {
 public:
  CustomRule(Rule rule, std::size_t arguments, std::size_t results)
      : rule_(std::move(rule)), arguments_(arguments), results_(results) {}

  std::string attributes() const override { return rule_.name; }
  OpTraits traits() const override { return {.reads_slices = true}; }
  Algebra algebra() const override {
    return {.origin = Origin::passed_on, .rule_arguments = static_cast<std::uint32_t>(arguments_)};
  }

  ArrayTypes infer(const Arrays& inputs) const override { return types_of(passed_on(inputs)); }
  Tensors evaluate(const Tensors& inputs, const TensorTypes& /*types*/) const override {
    return passed_on(inputs);
  }
  ScalarArrays unroll(ScalarProgram& /*program*/, const ScalarArrays& inputs,
                      const TensorTypes& /*types*/) const override {
    return passed_on(inputs);
  }
  Arrays simplify(const Arrays& inputs) const override { return passed_on(inputs); }

  Arrays for_derivative(const Arrays& /*inputs*/, const Flags& active) const override {
    if (part(active, arguments_, results_) != Flags(results_)) {
      throw TraceError("`", rule_.name, "` has a custom rule, but captures a value that is being ",
                       "differentiated, of which the rule knows nothing. Pass that value as an ",
                       "argument, or capture `stop_gradient` of it.");
    }
    return {};
  }

  Arrays jvp(const Primal& primal, const Arrays& tangents) const override {
    const Silence silence;  // A backward rule that is transposed never sees a cotangent.
    const Arrays own = part(tangents, 0, arguments_);
    const Call call = call_of(primal, which_defined(own));
    if (std::none_of(own.begin(), own.end(), std::mem_fn(&Array::defined))) {
      return Arrays(results_);
    }
    const auto push = [&](const Arrays& seeds) { return rule_.push(call, seeds); };
    const auto pull = [&](const Arrays& seeds) { return rule_.pull(call, seeds); };
    if (rule_.push) {
      const Arrays seeds = with_zeros(own, call.args);
      return rule_.pull ? push(seeds) : apply_linear(describe(), push, seeds);
    }
    const Cotangents slopes = apply_transposed(describe(), pull, call.results,
                                               Flags(results_, true), {own.begin(), own.end()});
    Arrays results;
    for (std::size_t k = 0; k < results_; ++k) {
      results.push_back(dense_cotangent(slopes[k], call.results[k], {}));
    }
    return results;
  }

  Cotangents vjp(const Primal& primal, const Arrays& cotangents,
                 const Flags& wanted) const override {
    const Call call = call_of(primal, part(wanted, 0, arguments_));
    const auto push = [&](const Arrays& seeds) { return rule_.push(call, seeds); };
    Cotangents results =
        rule_.pull ? pull_back(call, with_zeros(cotangents, call.results), wanted)
                   : apply_transposed(describe(), push, call.args, part(wanted, 0, arguments_),
                                      as_cotangents(cotangents));
    results.resize(wanted.size());
    return results;
  }

  Arrays batch(const Arrays& inputs, const Flags& batched, const Size& members) const override {
    Arrays aligned = inputs;
    Flags own = batched;
    for (std::size_t i = arguments_; i < first_passed(inputs.size()) + results_; ++i) {
      aligned[i] = with_members(inputs[i], batched[i], members);
      own[i] = true;
    }
    const Rule rule{rule_.name, for_each_member(rule_.push, true, own),
                    for_each_member(rule_.pull, false, own)};
    return apply_op(std::make_shared<CustomRule>(rule, arguments_, results_), std::move(aligned));
  }

  // A rule lets any zero win. Given ones in place of the live zeros, it shows what they have met.
  Arrays exposed(const Primal& primal, bool forward, const Arrays& seeds, const Arrays& live,
                 Arrays results) const override {
    if (!forward && rule_.pull) {
      return results;  // It has run as it is written.
    }
    Arrays probes(seeds.size());
    Array needed = false;
    for (std::size_t i = 0; i < seeds.size(); ++i) {
      if (seeds[i].defined() && live[i].defined() && !as_cotangent(seeds[i]).indices.defined()) {
        const Array zeros = both(live[i], seeds[i] == 0);
        probes[i] = as_weights(zeros, seeds[i]);
        needed = either(needed, any(zeros));
      }
    }
    if (is_everywhere(needed, false)) {
      return results;
    }
    const Flags given = which_defined(results);
    const auto find_steep = [&] {
      const Cotangents slopes =
          forward ? as_cotangents(jvp(primal, probes)) : vjp(primal, probes, given);
      Arrays steep;
      for (std::size_t i = 0; i < results.size(); ++i) {
        if (given[i]) {
          steep.push_back(
              ~isfinite(or_zeros(dense_cotangent(slopes[i], results[i], {}), results[i])));
        }
      }
      return steep;
    };
    // In a branch the rule could not read the numbers of its arguments.
    const bool has_numbers = std::ranges::any_of(primal.outputs, &Array::has_value);
    const Arrays steep =
        spread(has_numbers ? find_steep() : if_cheap_or(needed, find_steep), given);
    for (std::size_t i = 0; i < results.size(); ++i) {
      if (given[i]) {
        results[i] = spoiled(results[i], steep[i], ~any(steep[i]));
      }
    }
    return results;
  }

 private:
  // The library's own rules state both directions.
  bool is_users() const override { return !rule_.push || !rule_.pull; }

  std::size_t first_passed(std::size_t inputs) const {
    return inputs > arguments_ + results_ ? arguments_ + results_ : arguments_;
  }

  template <class T>
  std::vector<T> passed_on(const std::vector<T>& inputs) const {
    return part(inputs, first_passed(inputs.size()), results_);
  }

  Call call_of(const Primal& primal, Flags moving) const {
    const std::size_t first_kept = arguments_ + results_;
    return {part(primal.inputs, 0, arguments_), primal.outputs, part(primal.inputs, first_kept),
            std::move(moving)};
  }

  std::string describe() const {
    return rule_.push
               ? text("The JVP rule of `", rule_.name, "`")
               : text("Forward mode transposes the backward rule of `", rule_.name, "`, but that");
  }

  Cotangents pull_back(const Call& call, const Arrays& seeds, const Flags& wanted) const {
    const auto pull = [&](const Arrays& given) { return rule_.pull(call, given); };
    if (std::ranges::any_of(seeds, [](auto& x) { return as_cotangent(x).indices.defined(); })) {
      if (auto results = apply_to_slices(describe(), pull, seeds, call.args, wanted)) {
        return std::move(*results);
      }
    }
    return as_cotangents(pull(seeds));
  }

  Rule rule_;
  std::size_t arguments_;
  std::size_t results_;
};

// Which arrays of a call are complex.
struct CallParts {
  Parts args;
  Parts results;
  Parts kept;

  // `derivative`, whose seeds are like `from` and whose results are like `to`, on parts.
  [[nodiscard]] Derivative of(const Derivative& derivative, const Parts& from,
                              const Parts& to) const {
    if (!derivative) {
      return {};
    }
    return [=, *this](const Call& call, const Arrays& seeds) {
      Call whole{args.join(call.args), results.join(call.results), kept.join(call.kept)};
      for (std::size_t i = 0, k = 0; k < call.moving.size(); ++i, ++k) {
        const bool first_moves = call.moving[k];
        k += args.is_complex(i) ? 1 : 0;
        whole.moving.push_back(first_moves || call.moving[k]);
      }
      return to.split(derivative(whole, from.join(seeds)));
    };
  }
};

}  // namespace

Arrays constants_of(const Arrays& arrays) {
  Arrays constants;
  for (const Array& x : arrays) {
    // An integer may be a size, which is known to equal another only while it is the same node.
    constants.push_back(x.defined() && is_inexact(x.dtype()) ? stop_gradient(x) : x);
  }
  return constants;
}

Arrays attach_rule(const Rule& rule, const Arrays& args, const Arrays& values, const Arrays& kept) {
  if (values.empty()) {
    return {};
  }
  if (any_complex(args) || any_complex(values) || any_complex(kept)) {
    const CallParts parts{Parts(args), Parts(values), Parts(kept)};
    const Rule on_parts{rule.name, parts.of(rule.push, parts.args, parts.results),
                        parts.of(rule.pull, parts.results, parts.args)};
    return parts.results.join(
        attach_rule(on_parts, split_parts(args), split_parts(values), split_parts(kept)));
  }
  return apply_op(std::make_shared<CustomRule>(rule, args.size(), values.size()),
                  joined(args, values, kept));
}

}  // namespace pullback::detail

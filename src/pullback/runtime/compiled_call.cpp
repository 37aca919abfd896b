#include "pullback/runtime/compiled_call.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "pullback/analysis/dependence.h"
#include "pullback/core/host.h"
#include "pullback/graph/algebra.h"
#include "pullback/graph/debug_nans.h"
#include "pullback/graph/leaks.h"
#include "pullback/graph/trace.h"
#include "pullback/graph/visible.h"
#include "pullback/ops/elementwise/sides.h"
#include "pullback/runtime/jit.h"
#include "pullback/transforms/hazards.h"
#include "pullback/transforms/reads.h"
#include "pullback/transforms/tape.h"
#include "pullback/transforms/vmap.h"

namespace pullback::detail {
namespace {

// Fewer operations run faster one by one than a rule is looked up.
constexpr std::size_t least_instructions = 8;
constexpr std::size_t max_rules = 64;

// The form of a cotangent is the axis of its slices, or one of these.
constexpr int zero_form = -2;
constexpr int dense_form = -1;

std::vector<int> flatten(const Cotangents& cotangents, Arrays& arrays) {
  std::vector<int> forms;
  for (const auto& [values, indices, axis] : cotangents) {
    forms.push_back(indices.defined() ? axis : values.defined() ? dense_form : zero_form);
    for (const Array& x : {values, indices}) {
      if (x.defined()) {
        arrays.push_back(x.with_weak(false));
      }
    }
  }
  return forms;
}

Cotangents unflatten(const std::vector<int>& forms, Arrays::const_iterator next) {
  Cotangents cotangents;
  for (const int form : forms) {
    const Array values = form != zero_form ? *next++ : Array();
    cotangents.push_back(form >= 0 ? Cotangent(values, *next++, form) : Cotangent(values));
  }
  return cotangents;
}

Arrays values_of(const Cotangents& dense) {
  Arrays arrays;
  for (const Cotangent& cotangent : dense) {
    arrays.push_back(cotangent.values);
  }
  return arrays;
}

std::string flags_text(const Flags& flags) { return {flags.begin(), flags.end()}; }

// A compiled derivative runs the function again, which a solve or a loop is not worth. Some rules
// must see the program around them, and a user's rule may need numbers.
bool needs_inlining(const Instruction& instruction) {
  const Op& op = *instruction.op;
  return op.traits().long_running || op.traits().never_folds ||
         op.algebra().rule_arguments.has_value() ||
         dynamic_cast<const ReadSensitiveOp*>(&op) != nullptr;
}

bool has_known_output_sizes(const Graph& graph) {
  const Flags is_input = value_set(graph, graph.inputs);
  const auto known = [&](const Extent& size) { return size.is_fixed() || is_input[size.value]; };
  return std::all_of(graph.outputs.begin(), graph.outputs.end(), [&](ValueId id) {
    return std::all_of(graph.types[id].shape.begin(), graph.types[id].shape.end(), known);
  });
}

// Whether what is applied now will run operation by operation.
bool runs_eagerly() {
  for (const Trace* trace = innermost_trace(); trace != nullptr; trace = trace->parent.get()) {
    if (trace->kind != Trace::Kind::derivative && trace->caller != "vmap") {
      return false;
    }
  }
  return true;
}

bool have_fixed_shapes(const Arrays& arrays) {
  return std::all_of(arrays.begin(), arrays.end(), [](auto& x) { return is_fixed(x.shape()); });
}

}  // namespace

CompiledCall::CompiledCall(Graph graph, std::size_t sizes)
    : graph_(std::move(graph)),
      sizes_(sizes),
      worth_keeping_whole_(
          graph_.instructions.size() >= least_instructions && !graph_.outputs.empty() &&
          std::none_of(graph_.instructions.begin(), graph_.instructions.end(), needs_inlining) &&
          has_known_output_sizes(graph_)),
      is_visible_(is_visible(graph_)) {}

const HopefulPlan& CompiledCall::plan() const {
  return plan_.get([this] { return HopefulPlan(graph_); });
}

const std::optional<UnmaskedPlan>& CompiledCall::unmasked_plan() const {
  return unmasked_plan_.get([this] { return UnmaskedPlan::of(graph_); });
}

std::string CompiledCall::describe() const {
  return unmasked_plan() ? unmasked_plan()->describe() : plan().describe();
}

Arrays CompiledCall::operator()(const Arrays& inputs) const {
  const Trace* outer = innermost_trace();
  if (is_visible_ && (outer != nullptr || Silence::holds())) {
    return replay(graph_, inputs);
  }
  if (std::any_of(inputs.begin(), inputs.end(), [](const Array& x) { return x.is_traced(); }) ||
      (outer != nullptr && outer->keeper != nullptr)) {
    // The side of a kink follows from the program around it.
    const bool takes_sides = Leans::are_nested() && has_ties(graph_);
    return worth_keeping_whole_ && !takes_sides && runs_eagerly() && have_fixed_shapes(inputs)
               ? apply_op(shared_from_this(), inputs)
               : replay(graph_, inputs);
  }
  Tensors values;
  values.reserve(inputs.size());
  for (const Array& input : inputs) {
    if (output_of(input).levels != 0) {
      refuse_leaked(input);
    }
    values.push_back(output_of(input).value);
  }
  {
    const host::Unlocked unlocked;
    const std::optional<UnmaskedPlan>& unmasked = unmasked_plan();
    std::optional<Tensors> results =
        unmasked && !is_debugging_nans() ? unmasked->run(values) : std::nullopt;
    values = results ? *std::move(results) : plan().run(std::move(values));
  }
  return Arrays(values.begin(), values.end());
}

OpTraits CompiledCall::traits() const {
  const bool checks = is_fallible(graph_);
  return {.fallible = checks, .effect = checks, .reads_slices = true, .long_running = true};
}

ArrayTypes CompiledCall::infer(const Arrays& inputs) const {
  return output_types(graph_, inputs, name());
}

Tensors CompiledCall::evaluate(const Tensors& inputs, const TensorTypes& /*types*/) const {
  return plan().run(inputs);
}

Arrays CompiledCall::jvp(const Primal& primal, const Arrays& tangents) const {
  const auto rule = [&](const Arrays& inputs, const Cotangents& more) {
    Flags active;
    for (const Array& tangent : tangents) {
      active.push_back(tangent.defined());
    }
    const Tape tape(
        "jvp", [&](const Arrays& xs) { return replay(graph_, xs); }, inputs, active,
        Tape::Role::body);
    const Arrays slopes = tape.push_forward(values_of(more));
    return Cotangents(slopes.begin(), slopes.end());
  };
  return values_of(apply_rule("jvp", primal.inputs, {tangents.begin(), tangents.end()}, rule));
}

Cotangents CompiledCall::pull_back(const Primal& primal, const Cotangents& cotangents,
                                   const Flags& wanted) const {
  const auto rule = [&](const Arrays& inputs, const Cotangents& more) {
    const Tape tape(
        "vjp", [&](const Arrays& xs) { return replay(graph_, xs); }, inputs, wanted,
        Tape::Role::body);
    return tape.pull_back(more);
  };
  return apply_rule(text("vjp", flags_text(wanted)), primal.inputs, cotangents, rule);
}

Arrays CompiledCall::batch(const Arrays& inputs, const Flags& batched, const Size& members) const {
  const auto rule = [&](const Arrays& own, const Cotangents& /*more*/) {
    const Arrays outputs = replay_batched(graph_, {own, batched}, members).arrays;
    return Cotangents(outputs.begin(), outputs.end());
  };
  return values_of(apply_rule(text("vmap", flags_text(batched)), inputs, {}, rule));
}

Arrays CompiledCall::expand(const Arrays& inputs) const { return replay(graph_, inputs); }

Cotangents CompiledCall::apply_rule(std::string key, const Arrays& inputs, const Cotangents& more,
                                    Rule rule) const {
  const auto first = inputs.begin() + static_cast<std::ptrdiff_t>(sizes_);
  Arrays arguments(first, inputs.end());
  const std::vector<int> forms = flatten(more, arguments);
  if (!runs_eagerly() || !have_fixed_shapes(arguments)) {
    return rule(inputs, more);
  }
  const auto [heeds_kinks, is_clear, marked, upstream, downstream, feeds_curve, repeats] =
      Surroundings::current();
  key += text(forms, signature(arguments, {}),
              flags_text({heeds_kinks, is_clear, marked, upstream, downstream, feeds_curve, repeats,
                          is_under_derivative()}));
  std::unique_lock lock(mutex_);
  const auto found = rules_.find(key);
  CompiledRule compiled = found != rules_.end() ? found->second : CompiledRule();
  lock.unlock();
  if (compiled.call == nullptr) {
    Staged staged = stage("jit", types_of(arguments), [&](const Arrays& own) {
      const auto end = own.begin() + (inputs.end() - first);
      Arrays own_inputs(inputs.begin(), first);
      own_inputs.insert(own_inputs.end(), own.begin(), end);
      Arrays results;
      compiled.forms = flatten(rule(own_inputs, unflatten(forms, end)), results);
      return results;
    });
    compiled.call = std::make_shared<CompiledCall>(std::move(staged.graph), 0);
    lock.lock();
    if (rules_.size() == max_rules) {
      rules_.clear();
    }
    rules_.emplace(std::move(key), compiled);
    lock.unlock();
  }
  const Arrays results = (*compiled.call)(arguments);
  return unflatten(compiled.forms, results.begin());
}

}  // namespace pullback::detail

#include "pullback/control/custom/custom.h"

#include <algorithm>
#include <utility>

#include "pullback/control/custom/custom_rule.h"
#include "pullback/graph/parts.h"
#include "pullback/graph/trace.h"
#include "pullback/graph/visible.h"
#include "pullback/ops/elementwise/arithmetic.h"
#include "pullback/ops/shape/size.h"

namespace pullback {
namespace detail {
namespace {

// What a rule has returned, in the types of the values that it goes with. Integers get nothing.
Arrays matched(std::string_view name, std::string_view rule, std::string_view what,
               const Arrays& given, const Arrays& values) {
  if (given.size() != values.size()) {
    throw ValueError("The ", rule, " rule of `", name, "` must return ", values.size(), " ", what,
                     "s, but returned ", given.size(), ".");
  }
  Arrays results(given.size());
  for (std::size_t i = 0; i < given.size(); ++i) {
    if (given[i].is_complex() && !values[i].is_complex()) {
      throw TypeError("The ", rule, " rule of `", name, "` returned a complex ", what, " ", i,
                      " for a real value. Take `pb.real` of it.");
    }
    if (given[i].defined() && is_inexact(values[i].dtype())) {
      results[i] = conform(astype(given[i], values[i].dtype()), values[i].shape(), [&] {
        return text("The ", rule, " rule of `", name, "` returned shape ", given[i].shape(),
                    " for ", what, " ", i, ", which must have shape ", values[i].shape());
      });
    }
  }
  return results;
}

// For code that computes again what the call has computed, and printed, once.
template <class F, class... Arguments>
auto silently(const F& f, const Arguments&... arguments) {
  const Silence silence;
  return f(arguments...);
}

// Whether a derivative is being taken right around the call, so that its forward rule is needed.
bool is_needed_now(const Trace* trace, const Arrays& args) {
  return trace != nullptr && trace->kind == Trace::Kind::derivative &&
         std::ranges::any_of(split_parts(args), [&](const Array& x) { return trace->tracks(x); });
}

// The forward rule stands in for `f`, and its residuals are kept. It is hidden from the innermost
// derivative alone: outer ones go through the residuals.
Arrays call_forward(const std::string& name, const Function& f, const PairedRule& forward,
                    const Arrays& args, Trace& trace) {
  Arrays hidden;
  for (const Array& x : split_parts(args)) {
    hidden.push_back(trace.hide(x));
  }
  const auto [saved, backward] = forward(Parts(args).join(hidden));
  // Under other transformations only `f` can show what is captured. `jit` then drops its work.
  const Arrays values = trace.depth == 0 ? saved.outputs : silently(f, constants_of(args));
  Arrays kept = constants_of(matched(name, "forward", "result", saved.outputs, values));
  for (std::size_t k = 0; k < kept.size(); ++k) {
    kept[k] = kept[k].defined() ? kept[k] : values[k];
  }
  kept.insert(kept.end(), saved.residuals.begin(), saved.residuals.end());
  const auto derive = [name, backward = backward](const Call& call, const Arrays& cotangents) {
    const Arrays residuals(call.kept.begin() + std::ssize(call.results), call.kept.end());
    return matched(name, "backward", "cotangent", backward(residuals, cotangents), call.args);
  };
  return attach_rule({.name = name, .pull = derive}, args, values, kept);
}

}  // namespace

Arrays call_with_vjp(const std::string& name, const Function& f, const PairedRule& forward,
                     const Arrays& args) {
  if (Trace* trace = innermost_trace(); is_needed_now(trace, args)) {
    return call_forward(name, f, forward, args, *trace);
  }
  const auto derive = [name, forward](const Call& call, const Arrays& cotangents) {
    const auto [saved, backward] = silently(forward, call.args);
    matched(name, "forward", "result", saved.outputs, call.results);
    return matched(name, "backward", "cotangent", backward(saved.residuals, cotangents), call.args);
  };
  return attach_rule({.name = name, .pull = derive}, args, f(constants_of(args)));
}

}  // namespace detail

Function custom_jvp(std::string name, Function f, JvpRule rule) {
  const auto derive = [name, rule = std::move(rule)](const detail::Call& call,
                                                     const Arrays& tangents) {
    return detail::matched(name, "JVP", "tangent", detail::silently(rule, call.args, tangents),
                           call.results);
  };
  return [f = std::move(f), whole = detail::Rule{std::move(name), derive}](const Arrays& args) {
    return detail::attach_rule(whole, args, f(detail::constants_of(args)));
  };
}

Function custom_vjp(std::string name, Function f, ForwardRule forward, BackwardRule backward) {
  const detail::PairedRule paired = [forward = std::move(forward),
                                     backward = std::move(backward)](const Arrays& primals) {
    return detail::SavedWithRule{forward(primals), backward};
  };
  return [name = std::move(name), f = std::move(f), paired](const Arrays& args) {
    return detail::call_with_vjp(name, f, paired, args);
  };
}

}  // namespace pullback

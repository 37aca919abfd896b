// An optimiser's step in operations on arrays, which transformations can follow.
#include <utility>

#include "pullback/graph/lists.h"
#include "pullback/graph/trace.h"
#include "pullback/ops/elementwise/arithmetic.h"
#include "pullback/ops/indexing/scatter_into.h"
#include "pullback/ops/indexing/take.h"
#include "pullback/ops/reduce/reduce.h"
#include "pullback/ops/shape/size.h"
#include "pullback/optim/gradient_rows.h"
#include "pullback/optim/optimizer_state.h"

namespace pullback::optim {
namespace {

using detail::GradientRows;
using detail::require;

// Slices keep a loop out of machine code, which costs a step more than a pass over this many
// elements.
constexpr std::int64_t least_table = 8192;

class PureStep {
 public:
  // `taken` counts the steps before this one.
  PureStep(const detail::UpdateRule& rule, const Array& lr, const Array& taken)
      : rule_(rule), caller_(rule.name + ".updated"), taken_(taken) {
    if (lr.rank() != 0 || taken.rank() != 0 || !is_integer(taken.dtype())) {
      throw ShapeError(caller_, ": `lr` must be a scalar and `steps` one integer, but they are ",
                       lr.type(), " and ", taken.type(),
                       ". Step a batch of optimisers with `vmap`.");
    }
    lr_ = astype(lr, DType::float64).with_weak(true);
    require((lr_ >= 0) & isfinite(lr_), ErrorKind::value,
            text(rule.name, ": `lr` must be finite and not negative, but is {} at step {}."),
            {lr_, taken});
  }

  [[nodiscard]] const std::string& caller() const { return caller_; }

  // `state` is a real parameter and its moments.
  [[nodiscard]] Arrays operator()(const std::string& label, Arrays state, const Array& grad) const {
    const Array x = state[0];
    if (!is_floating(x.dtype())) {
      throw TypeError(caller_, ": `params", label, "` must be floating, but is ", x.dtype(), ".");
    }
    const auto like_x = [&](const std::string& name, const Array& y) {
      return conform(y, x.shape(), [&] {
        return text(caller_, ": `", name, label, "` has shape ", y.shape(),
                    ", but its parameter has shape ", x.shape());
      });
    };
    for (std::size_t k = 1; k < state.size(); ++k) {
      state[k] = like_x(rule_.moments[k - 1], state[k]);
    }
    const Array g = like_x("grads", grad);
    const std::optional<GradientRows> rows = detail::recorded_rows(grad);
    const bool is_small = is_fixed(x.shape()) && element_count(fixed_dims(x.shape())) < least_table;
    if (rows && (rule_.lazy || (rule_.rests_at_zero && !is_small))) {
      return of_rows(label, std::move(state), g, *rows);
    }
    if (!rows && rule_.lazy && !detail::is_surely_dense(grad)) {
      return of_rows(label, std::move(state), g, detail::stored_rows(g));
    }
    return of_all(label, std::move(state), rows ? detail::spread_rows(g, *rows) : g);
  }

 private:
  [[nodiscard]] Arrays of_all(const std::string& label, Arrays state, const Array& grad) const {
    const DType dtype = state[0].dtype();
    const Array g = astype(grad, dtype).with_weak(false);
    require(all(isfinite(g) & (abs(g) <= detail::largest_gradient(rule_, dtype))), ErrorKind::value,
            text(caller_, ": at step {}, `grads", label, "` is not finite, or is too large for a ",
                 "step in ", dtype, "."),
            {taken_});
    Arrays next =
        rule_.recurrence.on_arrays(std::move(state), g, lr_, (taken_ + 1).with_weak(true));
    Array is_finite = isfinite(next[0]);
    for (const Array& moment : detail::part(next, 1)) {
      is_finite = is_finite & isfinite(moment);
    }
    require(all(is_finite), ErrorKind::value,
            text(caller_, ": at step {}, `params", label, "` would overflow ", dtype,
                 " with `lr` {}, or was not finite."),
            {taken_, lr_});
    return next;
  }

  // A row that repeats gets its whole gradient each time, and so the same result.
  [[nodiscard]] Arrays of_rows(const std::string& label, Arrays state, const Array& grad,
                               const GradientRows& rows) const {
    const auto read = [&](const Array& x) { return detail::gather(x, rows.indices, rows.axis); };
    Arrays before;
    for (const Array& x : state) {
      before.push_back(read(x));
    }
    const Arrays after = of_all(label, before, read(grad));
    for (std::size_t k = 0; k < state.size(); ++k) {
      const Array values = rows.mask.defined() ? where(rows.mask, after[k], before[k]) : after[k];
      state[k] = scatter_into(state[k], rows.indices, values, rows.axis, detail::Combine::set);
    }
    return state;
  }

  const detail::UpdateRule& rule_;
  std::string caller_;
  Array taken_;
  Array lr_;
};

}  // namespace

Optimizer Optimizer::updated(const Arrays& grads) const {
  const auto lock = state_->lock();
  return updated(grads, state_->rule.lr.rate(state().back()));
}

Optimizer Optimizer::updated(const Arrays& grads, const Array& lr) const {
  const auto lock = state_->lock();
  const Arrays now = state();
  const PureStep step(state_->rule, lr, now.back());
  if (detail::innermost_trace() == nullptr) {
    Optimizer next = with_state(now);
    next.step(grads, lr.item<double>());
    return next;
  }
  const std::size_t count = state_->labels.size();
  const detail::Parts parts(detail::part(now, 0, count));
  const Arrays real = detail::split_gradients(step.caller(), parts, state_->labels, grads);
  const Labels labels = parts.repeat(state_->labels);
  std::vector<Arrays> kinds;  // The parameters, and then each moment.
  for (std::size_t first = 0; first + 1 < now.size(); first += count) {
    Arrays kind;
    for (std::size_t i = 0; i < count; ++i) {
      kind.push_back(astype(now[first + i], now[i].dtype()));
    }
    kinds.push_back(parts.split(std::move(kind)));
  }
  for (std::size_t i = 0; i < real.size(); ++i) {
    Arrays own;
    for (const Arrays& kind : kinds) {
      own.push_back(kind[i]);
    }
    own = step(labels[i], std::move(own), real[i]);
    for (std::size_t k = 0; k < kinds.size(); ++k) {
      kinds[k][i] = own[k];
    }
  }
  Arrays next;
  for (const Arrays& kind : kinds) {
    next = detail::joined(std::move(next), parts.join(kind));
  }
  next.push_back(now.back() + 1);
  return with_state(std::move(next));
}

}  // namespace pullback::optim

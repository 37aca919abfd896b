#include "pullback/linalg/series.h"

#include <algorithm>
#include <bit>
#include <cstdint>
#include <utility>
#include <vector>

#include "pullback/graph/lists.h"
#include "pullback/graph/parts.h"
#include "pullback/graph/stage.h"
#include "pullback/ops/shape/create.h"
#include "pullback/transforms/tape.h"
#include "pullback/transforms/vmap.h"

namespace pullback::linalg::detail {
namespace {

Arrays with_zeros(Arrays derivatives, const Arrays& like) {
  std::transform(derivatives.begin(), derivatives.end(), like.begin(), derivatives.begin(),
                 or_zeros);
  return derivatives;
}

// For each argument of a function, a bit for each differentiation whose tangents or cotangents it
// is among. The function is affine in all the arguments that have any one bit.
using Directions = std::vector<std::uint64_t>;

// `known`, and then the arguments that one more differentiation adds. A tangent keeps the bits of
// its primal, which are in `inherited`.
Directions with_more(const Directions& known, Directions inherited) {
  const std::uint64_t bit = std::bit_ceil(std::ranges::max(known) + 1);
  for (std::uint64_t& bits : inherited) {
    bits |= bit;
  }
  return joined(known, inherited);
}

// values + f(arguments), where f and its first `vanishing` derivatives in the first argument are
// zero. If none need be, f is called.
Arrays add_remainder(const Arrays& values, Function f, const Arrays& arguments, int vanishing,
                     Directions directions = {});

// Inputs: the arguments, then the values, which it passes on. Its rules only transform f, until
// they have been applied often enough for the result to be other than zero.
class Remainder final : public Named<"series_remainder"> {
 public:
  Remainder(Function f, Directions directions, int vanishing)
      : f_(std::move(f)),
        count_(directions.size()),
        directions_(std::move(directions)),
        vanishing_(vanishing) {}

  std::string attributes() const override { return text("order=", vanishing_ + 1); }
  ArrayTypes infer(const Arrays& inputs) const override { return types_of(values_in(inputs)); }

  Tensors evaluate(const Tensors& inputs, const TensorTypes& /*types*/) const override {
    return values_in(inputs);
  }

  Arrays simplify(const Arrays& inputs) const override { return values_in(inputs); }

  Arrays jvp(const Primal& primal, const Arrays& tangents) const override {
    const Flags active = which_defined(arguments_in(tangents));
    const Arrays moved = chosen(tangents, active);
    if (moved.empty()) {
      return values_in(tangents);
    }
    const auto derivative = [f = f_, active](const Arrays& inputs) {
      const Tape tape("linalg", f, part(inputs, 0, active.size()), active);
      const Arrays directions = spread(part(inputs, active.size()), active);
      return with_zeros(tape.push_forward(directions), tape.outputs());
    };
    return add_remainder(with_zeros(values_in(tangents), primal.outputs), derivative,
                         joined(arguments_in(primal.inputs), moved), still_vanishing(active),
                         with_more(directions_, chosen(directions_, active)));
  }

  Cotangents vjp(const Primal& primal, const Arrays& cotangents,
                 const Flags& wanted) const override {
    const Flags active = arguments_in(wanted);
    const Flags given = which_defined(cotangents);
    const auto derivative = [f = f_, active, given](const Arrays& inputs) {
      const Tape tape("linalg", f, part(inputs, 0, active.size()), active);
      const Arrays seeds = spread(part(inputs, active.size()), given);
      const Cotangents pulled = tape.pull_back({seeds.begin(), seeds.end()});
      Arrays results(active.size());
      for (std::size_t i = 0; i < active.size(); ++i) {
        results[i] = active[i] ? dense_cotangent(pulled[i], inputs[i], "linalg") : Array();
      }
      return with_zeros(chosen(results, active), chosen(inputs, active));
    };
    const Arrays varied = chosen(primal.inputs, active);
    const Arrays arguments =
        joined(read_by_gradient(arguments_in(primal.inputs), active), chosen(cotangents, given));
    const Arrays pulled = varied.empty()
                              ? varied
                              : add_remainder(with_zeros(Arrays(varied.size()), varied), derivative,
                                              arguments, still_vanishing(active),
                                              with_more(directions_, Directions(count_set(given))));
    const Arrays results = joined(spread(pulled, active), cotangents);
    return {results.begin(), results.end()};
  }

  Arrays batch(const Arrays& inputs, const Flags& batched, const Size& members) const override {
    Arrays aligned = inputs;
    Flags mapped = arguments_in(batched);
    for (std::size_t i = count_; i < inputs.size(); ++i) {
      aligned[i] = with_members(inputs[i], batched[i], members);
    }
    // `vmap` needs one mapped argument.
    if (count_set(mapped) == 0) {
      aligned[0] = with_members(inputs[0], false, members);
      mapped[0] = true;
    }
    MappedAxes axes;
    for (const bool is_mapped : mapped) {
      axes.push_back(is_mapped ? std::optional(0) : std::nullopt);
    }
    return add_remainder(values_in(aligned), vmap(f_, axes), arguments_in(aligned), vanishing_,
                         directions_);
  }

 private:
  template <class List>
  List arguments_in(const List& list) const {
    return part(list, 0, count_);
  }
  template <class List>
  List values_in(const List& list) const {
    return part(list, count_);
  }

  // The gradient in some directions of one differentiation reads none of those. It must not seem
  // to either: in a rule being transposed they have no values.
  Arrays read_by_gradient(Arrays arguments, const Flags& active) const {
    std::uint64_t shared = ~std::uint64_t{0};
    for (const std::uint64_t bits : chosen(directions_, active)) {
      shared &= bits;
    }
    for (std::size_t i = 0; i < count_; ++i) {
      arguments[i] = (directions_[i] & shared) != 0 ? zeros_like(arguments[i]) : arguments[i];
    }
    return arguments;
  }

  int still_vanishing(const Flags& active) const { return vanishing_ - (active[0] ? 1 : 0); }

  Function f_;
  std::size_t count_;
  Directions directions_;
  int vanishing_;
};

Arrays add_remainder(const Arrays& values, Function f, const Arrays& arguments, int vanishing,
                     Directions directions) {
  if (vanishing < 0) {
    Arrays sums = f(arguments);
    std::transform(sums.begin(), sums.end(), values.begin(), sums.begin(), add_tangents);
    return sums;
  }
  // Whatever happens to the other arguments, it stays zero if the first is never differentiated.
  if (!arguments[0].is_traced()) {
    return values;
  }
  directions.resize(arguments.size());
  return apply_op(std::make_shared<Remainder>(std::move(f), std::move(directions), vanishing),
                  joined(arguments, values));
}

// The sum of the terms from `order` on, as a function of the matrix and the operands.
Function tail(const SeriesTerm& term, int order) {
  return [term, order](const Arrays& arguments) {
    const Array change = arguments[0] - stop_gradient(arguments[0]);
    return add_remainder(term(order, change, part(arguments, 1)), tail(term, order + 1), arguments,
                         order);
  };
}

}  // namespace

Arrays with_series(const Arrays& values, const Array& a, const Arrays& operands,
                   const SeriesTerm& term) {
  if (!a.is_traced()) {
    return values;
  }
  if (!a.is_complex() && !any_complex(values) && !any_complex(operands)) {
    return add_remainder(values, tail(term, 1), joined(Arrays{a}, operands), 0);
  }
  // The series is in one real array, so the parts of a complex matrix are stacked.
  const Parts results(values);
  const Parts layout(operands);
  const auto on_parts = [term, results, layout, is_stacked = a.is_complex()](
                            int order, const Array& change, const Arrays& parts) {
    const auto layer = [&](int i) { return squeeze(slice(change, -3, i, 1), {-3}); };
    const Array whole = is_stacked ? Array::of_parts(layer(0), layer(1)) : change;
    return results.split(term(order, whole, layout.join(parts)));
  };
  const Array stacked = a.is_complex() ? stack({a.part(0), a.part(1)}, -3) : a;
  return results.join(
      with_series(results.split(values), stacked, layout.split(operands), on_parts));
}

Array iteration_term(int order, const Array& start, FunctionRef<Array(const Array&)> correction) {
  Array x = start;
  Array step;
  for (int count = 0; count < order; ++count) {
    x = add_tangents(x, step);
    step = correction(x);
    step = step - stop_gradient(step);  // Its value is rounding error.
  }
  return step;
}

}  // namespace pullback::linalg::detail

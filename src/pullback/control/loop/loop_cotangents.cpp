#include "pullback/control/loop/loop_cotangents.h"

#include <utility>

#include "pullback/graph/algebra.h"
#include "pullback/graph/lists.h"
#include "pullback/graph/trace.h"
#include "pullback/ops/elementwise/arithmetic.h"
#include "pullback/ops/elementwise/chain.h"
#include "pullback/ops/products/matmul.h"
#include "pullback/ops/shape/shape.h"
#include "pullback/ops/shape/size.h"
#include "pullback/transforms/hazards.h"

namespace pullback::detail {
namespace {

using Form = Packing::Form;

// Whether the step makes `x` as a product of two matrices that are far smaller than it, as it does
// the cotangent of the weights of a recurrence.
bool is_thin_product(const Array& x) {
  const Node& node = *x.node();
  if (node.op == nullptr || !node.op->algebra().contracts() || x.rank() != 2 ||
      !innermost_trace()->tracks(x)) {
    return false;
  }
  const Shape& left = node.inputs[0].shape();
  const Shape& right = node.inputs[1].shape();
  return is_fixed(left) && is_fixed(right) &&
         4 * (element_count(left) + element_count(right)).fixed() <= (left[0] * right[1]).fixed();
}

// The steps of `stacked`, one after another along `axis` of each.
Array end_to_end(const Array& stacked, int axis, const Size& total) {
  return regroup(moveaxis(stacked, 0, axis), axis, 2, {total});
}

}  // namespace

void LoopCotangents::send(const Cotangents& cotangents, const Arrays& primals, LoopValues& step) {
  for (std::size_t i = 0; i < cotangents.size(); ++i) {
    Cotangent cotangent = cotangents[i];
    Array& values = cotangent.values;
    Array live;
    if (i >= loop_.layout.xs && values.defined() && !cotangent.indices.defined()) {
      const Marked marked = unmarked(values);  // A sum would lose the marks.
      if (Surroundings::current().upstream && marked.live.defined()) {
        live = is_marked_live(values);  // Not the mask itself, so that it goes when the marks do.
      }
      values = marked.derivative;
    }
    Packing packing = packing_of(cotangent);
    Route route = packing.form == Form::slices ? Route::slices : Route::summed;
    if (i < loop_.layout.xs && packing.form != Form::zero) {
      packing = {Form::dense};
      route = Route::rows;
    } else if (packing.form == Form::dense && is_thin_product(values)) {
      route = Route::factors;
    }
    Arrays& outlet = route == Route::summed ? step.sums : step.ys;
    outlet = joined(std::move(outlet), route == Route::factors ? values.node()->inputs
                                                               : pack({cotangent}, {packing},
                                                                      {primals[i]}, loop_.name));
    if (route == Route::summed && packing.form != Form::zero) {
      outlet.back() = astype(outlet.back(), DType::float64);
    }
    dtypes_.push_back(primals[i].dtype());
    counts_live_.push_back(live.defined() && packing.form == Form::dense);
    if (counts_live_.back()) {
      step.sums.push_back(broadcast_to(astype(live, DType::float64), values.shape()));
    }
    packings_.push_back(packing);
    routes_.push_back(route);
  }
}

Cotangents LoopCotangents::receive(const LoopValues& results) const {
  Arrays arrays;
  auto stacked = results.ys.begin();
  auto summed = results.sums.begin();
  for (std::size_t i = 0; i < routes_.size(); ++i) {
    if (routes_[i] == Route::slices) {
      const Array indices = ravel(stacked[1]);
      arrays.push_back(end_to_end(stacked[0], packings_[i].axis, indices.shape(0)));
      arrays.push_back(indices);
      stacked += 2;
    } else if (routes_[i] == Route::factors) {
      const Size inner = stacked[1].shape(0) * stacked[1].shape(1);
      arrays.push_back(
          chain_matmul(end_to_end(stacked[0], 1, inner), end_to_end(stacked[1], 0, inner)));
      stacked += 2;
    } else if (packings_[i].form != Form::zero) {
      arrays.push_back(routes_[i] == Route::rows ? *stacked++ : astype(*summed++, dtypes_[i]));
    }
    if (counts_live_[i]) {
      arrays.back() = mark_live(arrays.back(), *summed++ != 0);
    }
  }
  return unpack(arrays, packings_);
}

}  // namespace pullback::detail

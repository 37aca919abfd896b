#include "pullback/control/packing.h"

#include <utility>

#include "pullback/control/body.h"
#include "pullback/control/stored.h"
#include "pullback/core/slices.h"
#include "pullback/graph/lists.h"
#include "pullback/graph/trace.h"
#include "pullback/ops/elementwise/arithmetic.h"
#include "pullback/ops/families.h"
#include "pullback/ops/shape/create.h"
#include "pullback/ops/shape/shape.h"
#include "pullback/ops/shape/size.h"
#include "pullback/transforms/tape.h"

namespace pullback::detail {

namespace {

using Form = Packing::Form;

// The values and the indices, made up to the packing's count with slices that stand for none.
Arrays padded(const Cotangent& slices, const Packing& packing, const Array& primal) {
  if (!slices.indices.defined()) {
    Shape shape = primal.shape();
    shape[packing.axis] = packing.count;
    return {zeros(shape, primal.dtype()), full({packing.count}, no_slice)};
  }
  if (slices.indices.shape(0) == packing.count) {
    return {slices.values, slices.indices};
  }
  return {unslice(slices.values, packing.axis, 0, packing.count),
          unslice(slices.indices - no_slice, 0, 0, packing.count) + no_slice};
}

}  // namespace

Packing packing_of(const Cotangent& cotangent) {
  if (!cotangent.indices.defined()) {
    return {cotangent.values.defined() ? Form::dense : Form::zero};
  }
  const Size& count = cotangent.indices.shape(0);
  if (innermost_trace()->tracks(count)) {
    return {Form::stored, cotangent.axis};
  }
  return {Form::slices, cotangent.axis, count};
}

Packing common_packing(const Packing& a, const Packing& b) {
  if (a.form == Form::zero || b.form == Form::zero) {
    return a.form == Form::zero ? b : a;
  }
  if (a.form == Form::dense || b.form == Form::dense || a.axis != b.axis) {
    return {Form::dense};
  }
  if (a.form == Form::stored || b.form == Form::stored) {
    return {Form::stored, a.axis};
  }
  return {Form::slices, a.axis, max_size(a.count, b.count)};
}

Arrays pack(const Cotangents& cotangents, const Packings& packings, const Arrays& primals,
            std::string_view reader) {
  Arrays arrays;
  for (std::size_t i = 0; i < packings.size(); ++i) {
    const Cotangent& cotangent = cotangents[i];
    if (packings[i].form == Form::dense) {
      arrays.push_back(or_zeros(dense_cotangent(cotangent, primals[i], reader), primals[i]));
    } else if (packings[i].form == Form::slices) {
      arrays = joined(std::move(arrays), padded(cotangent, packings[i], primals[i]));
    } else if (packings[i].form == Form::stored) {
      arrays.push_back(materialize(cotangent, primals[i]));
    }
  }
  return arrays;
}

Cotangents unpack(const Arrays& arrays, const Packings& packings) {
  Cotangents cotangents(packings.size());
  auto next = arrays.begin();
  for (std::size_t i = 0; i < packings.size(); ++i) {
    if (packings[i].form == Form::dense) {
      cotangents[i] = *next++;
    } else if (packings[i].form == Form::slices) {
      cotangents[i] = {next[0], next[1], packings[i].axis};
      next += 2;
    } else if (packings[i].form == Form::stored) {
      cotangents[i] = stored_slices(*next++, packings[i].axis);
    }
  }
  return cotangents;
}

DeferredCotangents::DeferredCotangents(std::string_view caller, FunctionRef<Cotangents()> f)
    : staged_(defer(caller, [&] {
        const Cotangents cotangents = f();
        Arrays arrays;
        for (const Cotangent& cotangent : cotangents) {
          const Packing& own = packings_.emplace_back(packing_of(cotangent));
          // A graph that is only replayed may decide the sizes of its outputs.
          staged_as_.push_back(own.form == Form::stored ? Packing{Form::slices, own.axis} : own);
          const Arrays both{cotangent.values, cotangent.indices};
          arrays = joined(std::move(arrays), chosen(both, which_defined(both)));
        }
        return arrays;
      })) {}

Cotangents DeferredCotangents::resume() const {
  return unpack(detail::resume(staged_), staged_as_);
}

}  // namespace pullback::detail

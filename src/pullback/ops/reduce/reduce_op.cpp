#include "pullback/ops/reduce/reduce_op.h"

#include <algorithm>
#include <numeric>

#include "pullback/core/stored_slices.h"
#include "pullback/graph/formula.h"

namespace pullback::detail {

Axes AxisRun::axes(int rank) const {
  Axes own(count);
  std::iota(own.begin(), own.end(), first(rank));
  return own;
}

Dims AxisRun::split(const Dims& dims) const {
  const auto end = dims.end() - trailing;
  return {element_count(Dims(dims.begin(), end - count)), element_count(Dims(end - count, end)),
          element_count(Dims(end, dims.end()))};
}

Array AxisRun::spread(const Array& reduced, const Array& original) const {
  Axes sources(reduced.rank());
  std::iota(sources.begin(), sources.end(), 0);
  sources.insert(sources.end() - trailing, count, new_axis);
  const auto end = original.shape().end() - trailing;
  return rearrange(reduced, sources, Shape(end - count, end));
}

Axes checked_axes(std::string_view caller, const ReducedAxes& axes, int rank) {
  Axes sorted = axes.value_or(AxisRun{rank, 0}.axes(rank));
  for (int& axis : sorted) {
    axis = checked_axis(caller, axis, rank);
  }
  std::sort(sorted.begin(), sorted.end());
  if (const auto twice = std::adjacent_find(sorted.begin(), sorted.end()); twice != sorted.end()) {
    throw ShapeError(caller, ": axis ", *twice, " is named twice.");
  }
  return sorted;
}

Array reduce_axes(std::string_view caller, const Array& x, const ReducedAxes& axes, bool keepdims,
                  FunctionRef<Array(const Array&, AxisRun)> reduce) {
  const Axes reduced = checked_axes(caller, axes, x.rank());
  if (reduced.empty()) {
    return x.with_weak(false);
  }
  const int count = static_cast<int>(reduced.size());
  Axes kept;
  Axes restored;
  for (int axis = 0; axis < x.rank(); ++axis) {
    const bool gone = std::binary_search(reduced.begin(), reduced.end(), axis);
    restored.push_back(gone ? new_axis : static_cast<int>(kept.size()));
    if (!gone) {
      kept.push_back(axis);
    }
  }
  Array result;
  if (reduced.back() - reduced.front() == count - 1) {
    result = reduce(x, {count, x.rank() - 1 - reduced.back()});
  } else {
    kept.insert(kept.end(), reduced.begin(), reduced.end());
    result = reduce(rearrange(x, kept), {count, 0});
  }
  return keepdims ? rearrange(result, restored, Shape(count, 1)) : result;
}

Tensor reduce_slices(const Op& reduction, AxisRun run, const Tensor& stored,
                     const TensorType& type) {
  const auto& [axis, indices, values] = *stored.slices();
  const int first = run.first(stored.rank());
  if (axis < first || axis >= first + run.count) {
    const int kept = axis < first ? axis : axis - run.count;
    TensorType own = type;
    own.dims[kept] = indices.size();
    return with_values(stored, reduction.evaluate({values}, {own})[0], kept);
  }
  Dims padded_dims = values.dims();
  padded_dims[axis] = std::min(indices.size() + 1, stored.dim(axis));
  const Tensor padded = Tensor::zeros(values.dtype(), padded_dims);
  padded.view(values.dims(), padded.strides()).assign(values);
  return reduction.evaluate({padded}, {type})[0];
}

void lower_reduction(Formula& formula, AxisRun run, Fold fold) {
  const auto term = [run](Elements& in, const Place& index) {
    Place place = index;
    place.erase(place.end() - run.trailing - run.count, place.end() - run.trailing);
    return Term{place, in.at(0, index)};
  };
  if (formula.inputs[0].dtype != DType::boolean) {
    formula.reduce({formula.inputs[0].shape, term, fold});
  }
}

ScalarArray unroll_reduction(const ScalarArray& input, AxisRun run, const TensorType& type,
                             Scalar empty, FunctionRef<Scalar(Scalar, Scalar)> combine) {
  const Dims split = run.split(input.type.dims);
  ScalarArray output{type, {}};
  for (std::int64_t outer = 0; outer < split[0]; ++outer) {
    for (std::int64_t inner = 0; inner < split[2]; ++inner) {
      Scalar total = empty;
      for (std::int64_t k = 0; k < split[1]; ++k) {
        const Scalar next = input.elements[(outer * split[1] + k) * split[2] + inner];
        total = k == 0 ? next : combine(total, next);
      }
      output.elements.push_back(total);
    }
  }
  return output;
}

}  // namespace pullback::detail

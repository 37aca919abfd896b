#include "pullback/control/loop/step_sum.h"

#include <utility>

#include "pullback/control/stored.h"
#include "pullback/core/slices.h"

namespace pullback::detail {
namespace {

// A merge sorts, at a fixed cost of some microseconds.
constexpr std::int64_t least_to_merge = 1024;

// The tensors one after another along `axis`, which they have `total` slices of.
Tensor end_to_end(const Tensors& pieces, int axis, std::int64_t total) {
  Dims dims = pieces[0].dims();
  dims[axis] = total;
  const Tensor whole = Tensor::empty(pieces[0].dtype(), dims);
  std::int64_t first = 0;
  for (const Tensor& piece : pieces) {
    whole.view(piece.dims(), whole.strides(), first * whole.stride(axis)).assign(piece);
    first += piece.dim(axis);
  }
  return whole;
}

}  // namespace

StepSum::StepSum(const Tensor& start) : dense_(start) { add(start); }

void StepSum::add(const Tensor& term) {
  const TensorSlices* slices = term.slices();
  if (slices == nullptr || (!slices_.empty() && slices->axis != slices_[0].axis)) {
    add_dense(term.dense("scan"));
    return;
  }
  slices_.push_back(*slices);
  held_ += slices->indices.size();
  if (held_ + std::ssize(slices_) > 2 * merged_ + least_to_merge) {
    merge();
  }
}

Tensor StepSum::take() {
  if (slices_.empty()) {
    return dense_;
  }
  merge();
  if (!has_dense_) {
    return Tensor::from_slices(dense_.dims(), slices_[0]);
  }
  add_slices(dense_, slices_[0].values, slices_[0].indices, slices_[0].axis);
  return dense_;
}

void StepSum::add_dense(const Tensor& term) {
  if (is_repeated_zero(term)) {
    return;
  }
  if (!std::exchange(has_dense_, true)) {
    dense_ = term.copy();
    return;
  }
  const Tensor packed = term.contiguous();
  dispatch(packed.dtype(), [&]<class T>(T) {
    T* total = dense_.mutable_data<T>();
    const T* addend = packed.data<T>();
    const std::int64_t count = packed.size();
#pragma omp simd
    for (std::int64_t i = 0; i < count; ++i) {
      total[i] += addend[i];
    }
  });
}

void StepSum::merge() {
  const int axis = slices_[0].axis;
  Tensors values;
  Tensors indices;
  for (const TensorSlices& slices : slices_) {
    values.push_back(slices.values);
    indices.push_back(slices.indices);
  }
  slices_ = {merge_slices(end_to_end(values, axis, held_), end_to_end(indices, 0, held_), axis)};
  held_ = merged_ = slices_[0].indices.size();
}

}  // namespace pullback::detail

#include "pullback/linalg/matrix_op.h"

namespace pullback::linalg::detail {

Tensor empty_column_major(const TensorType& type) {
  Dims strides = row_major_strides(type.dims);
  strides.back() = type.dims.end()[-2];
  strides.end()[-2] = 1;
  return Tensor::empty(type).view(type.dims, strides);
}

double member_flops(const Tensors& tensors) {
  double flops = 0;
  for (const Tensor& x : tensors) {
    const auto elements = static_cast<double>(x.dim(-2) * x.dim(-1));
    flops = std::max(flops, elements * double(8 + std::min(x.dim(-2), x.dim(-1))));
  }
  return flops;
}

bool fit_on_lanes(const TensorTypes& inputs, const TensorTypes& outputs) {
  const auto fits = [](const TensorType& type) {
    return std::max(type.dims.end()[-2], type.dims.back()) <= max_lane_extent;
  };
  return std::all_of(inputs.begin(), inputs.end(), fits) &&
         std::all_of(outputs.begin(), outputs.end(), fits);
}

}  // namespace pullback::linalg::detail

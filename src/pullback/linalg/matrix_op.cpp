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

ScalarArrays unroll_members(
    const ScalarArrays& inputs, std::size_t count, const TensorTypes& types,
    FunctionRef<void(const ScalarMatrices&, const ScalarMatrices&)> kernel) {
  ScalarArrays copies(inputs.begin(), inputs.begin() + std::ptrdiff_t(count));
  TensorTypes read;
  for (const ScalarArray& input : copies) {
    read.push_back(input.type);
  }
  if (!fit_on_lanes(read, types)) {
    return {};
  }
  ScalarArrays outputs;
  for (const TensorType& type : types) {
    outputs.push_back({type, std::vector<Scalar>(element_count(type.dims))});
  }
  const Index size = types[0].dims.end()[-2] * types[0].dims.back();
  for (Index member = 0; member * size < std::ssize(outputs[0].elements); ++member) {
    const auto members_of = [member](ScalarArrays& arrays) {
      ScalarMatrices members;
      for (ScalarArray& x : arrays) {
        const Index rows = x.type.dims.end()[-2];
        const Index columns = x.type.dims.back();
        members.push_back(
            Matrix<Scalar>::row_major(x.elements.data() + member * rows * columns, rows, columns));
      }
      return members;
    };
    kernel(members_of(copies), members_of(outputs));
  }
  return outputs;
}

}  // namespace pullback::linalg::detail

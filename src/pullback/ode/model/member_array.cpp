#include "pullback/ode/model/member_array.h"

#include <utility>

namespace pullback::detail::integration {

MemberArray::MemberArray(const Tensor& tensor, int axes)
    : stored_(tensor), members_(tensor.dims().begin(), tensor.dims().begin() + axes), size_(1) {
  bool row_major = true;
  for (int axis = tensor.rank() - 1; axis >= axes; --axis) {
    row_major = row_major && (tensor.dim(axis) == 1 || tensor.stride(axis) == size_);
    size_ *= tensor.dim(axis);
  }
  if (axes > 0) {
    Dims dims = tensor.dims();
    for (int axis = 0; axis < axes; ++axis) {
      dims[axis] = tensor.stride(axis) == 0 && dims[axis] > 0 ? 1 : dims[axis];
    }
    store(tensor.view(std::move(dims), tensor.strides()));
  }
  if (!row_major) {
    store(stored_.copy());
  }
}

void MemberArray::store(Tensor stored) {
  stored_ = std::move(stored);
  stride_ = members_.empty() || stored_.dim(0) == 1 ? 0 : stored_.stride(0);
}

TensorType MemberArray::type() const {
  return {dtype(), Dims(stored_.dims().begin() + members_.size(), stored_.dims().end())};
}

Tensor MemberArray::tensor_of(Index member) const {
  if (members_.empty()) {
    return stored_;
  }
  const Dims dims = type().dims;
  return stored_.view(dims, row_major_strides(dims), offset(member));
}

Index MemberArray::offset_in_axes(Index member) const {
  Index offset = 0;
  for (int axis = static_cast<int>(members_.size()) - 1; axis >= 0; --axis) {
    offset += stored_.dim(axis) == 1 ? 0 : member % members_[axis] * stored_.stride(axis);
    member /= members_[axis];
  }
  return offset;
}

}  // namespace pullback::detail::integration

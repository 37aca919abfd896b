#pragma once

#include <cstddef>

#include "pullback/core/tensor.h"
#include "pullback/ode/lanes/rows.h"

namespace pullback::detail::integration {

// An input of an ensemble: a tensor whose first `axes` axes run over the members. What the members
// share is stored once.
class MemberArray {
 public:
  MemberArray() = default;
  MemberArray(const Tensor& tensor, int axes);

  // Of one member.
  [[nodiscard]] TensorType type() const;
  [[nodiscard]] Index size() const { return size_; }
  [[nodiscard]] DType dtype() const { return stored_.dtype(); }

  // A member's elements, in row-major order.
  template <class T = double>
  [[nodiscard]] const T* of(Index member) const {
    return stored_.data<T>() + offset(member);
  }
  [[nodiscard]] Tensor tensor_of(Index member) const;

  // An array of the same type that shares what this one does. `fill` writes each stored member.
  template <class T, class Fill>
  [[nodiscard]] MemberArray mapped(const Fill& fill) const {
    MemberArray result = *this;
    const Tensor source = stored_.contiguous();
    result.store(Tensor::empty(source.dtype(), source.dims()));
    for (Index first = 0; first < source.size(); first += size_) {
      fill(source.data<T>() + first, result.stored_.template mutable_data<T>() + first);
    }
    return result;
  }

 private:
  [[nodiscard]] Index offset(Index member) const {
    return members_.size() < 2 ? member * stride_ : offset_in_axes(member);
  }
  [[nodiscard]] Index offset_in_axes(Index member) const;
  void store(Tensor stored);

  Tensor stored_;  // An axis along which the members agree has length 1.
  Dims members_;
  Index size_ = 0;
  Index stride_ = 0;  // Along the first axis of the members.
};

}  // namespace pullback::detail::integration

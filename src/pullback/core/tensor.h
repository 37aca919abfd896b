// Numbers in memory. Kernels read and write tensors; programs are written on arrays.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string_view>
#include <utility>
#include <vector>

#include "pullback/core/dtype.h"

namespace pullback {

using Dims = std::vector<std::int64_t>;

inline constexpr int max_rank = 64;

// The product of `dims`. Raises if one is negative or the product overflows.
std::int64_t element_count(const Dims& dims);
Dims row_major_strides(const Dims& dims);

struct TensorType {
  DType dtype = DType::float64;
  Dims dims;
};

struct TensorSlices;

// A shared handle to a strided view of storage, or to slices. Only the maker of a tensor, or a
// holder for whom it `is_unique`, may write to it.
class Tensor {
 public:
  Tensor() = default;

  // Row-major and not initialised.
  static Tensor empty(DType dtype, Dims dims);
  static Tensor empty(const TensorType& type) { return empty(type.dtype, type.dims); }
  static Tensor zeros(DType dtype, Dims dims);
  // Copies aligned memory that the caller keeps. Strides count elements.
  static Tensor copy_of(const void* data, DType dtype, const Dims& dims, const Dims& strides);
  // A view of memory that the caller keeps alive. It is never unique.
  static Tensor borrow(void* data, DType dtype, Dims dims, Dims strides);
  // Zero except at the stored slices.
  static Tensor from_slices(Dims dims, TensorSlices slices);

  template <class T>
  static Tensor scalar(T value) {
    Tensor tensor = empty(dtype_of<T>(), {});
    *tensor.mutable_data<T>() = value;
    return tensor;
  }

  [[nodiscard]] bool defined() const { return view_ != nullptr; }
  [[nodiscard]] bool is(const Tensor& other) const { return view_ == other.view_; }
  [[nodiscard]] DType dtype() const { return view_->dtype; }
  [[nodiscard]] const Dims& dims() const { return view_->dims; }
  [[nodiscard]] int rank() const { return static_cast<int>(view_->dims.size()); }
  // A negative axis counts from the end.
  [[nodiscard]] std::int64_t dim(int axis) const { return dims()[axis < 0 ? axis + rank() : axis]; }
  [[nodiscard]] std::int64_t size() const { return view_->size; }

  // Null for a dense tensor.
  [[nodiscard]] const TensorSlices* slices() const { return view_->slices.get(); }
  // Itself if dense. `reader` names who needs it so, for the error under `sparse::Strict`.
  [[nodiscard]] Tensor dense(std::string_view reader) const;

  // The rest is for dense tensors. Strides count elements, and may be zero or negative.
  [[nodiscard]] const Dims& strides() const { return view_->strides; }
  [[nodiscard]] std::int64_t stride(int axis) const {
    return strides()[axis < 0 ? axis + rank() : axis];
  }
  [[nodiscard]] bool is_contiguous() const { return view_->contiguous; }
  // Whether no other handle or view reaches the storage.
  [[nodiscard]] bool is_unique() const;

  template <class T = std::byte>
  [[nodiscard]] const T* data() const {
    return static_cast<const T*>(view_->data);
  }
  template <class T = std::byte>
  [[nodiscard]] T* mutable_data() const {
    return static_cast<T*>(view_->data);
  }
  // The first element, converted to T.
  template <class T>
  [[nodiscard]] T item() const {
    return dispatch(dtype(), [this]<class S>(S) { return static_cast<T>(*data<S>()); });
  }

  // Shares the storage. `offset` counts elements from this tensor's first.
  [[nodiscard]] Tensor view(Dims dims, Dims strides, std::int64_t offset = 0) const;
  // The same elements in row-major order: a view where the strides allow, else a copy.
  [[nodiscard]] Tensor reshaped(Dims dims) const;
  // Itself if row-major, else a row-major copy.
  [[nodiscard]] Tensor contiguous() const { return is_contiguous() ? *this : copy(); }
  [[nodiscard]] Tensor copy() const;
  // Overwrites the elements with those of `source`, which has the same dtype and dims.
  void assign(const Tensor& source) const;

  // The same numbers as a handle to `object`, such as the steps of a solve. They are never written
  // to again. Views keep the object and copies lose it, so its reader must be able to do without.
  [[nodiscard]] Tensor owning(std::shared_ptr<const void> object) const;
  [[nodiscard]] std::shared_ptr<const void> owned() const;

 private:
  // The first view of some memory, which owns it. So a new tensor costs one allocation less.
  struct Storage;
  // Stands for the storage of a tensor that is `owning`.
  struct Owner;

  struct View {
    std::shared_ptr<const View> base;  // The storage. Null if this is it, and for slices.
    std::shared_ptr<const TensorSlices> slices;
    void* data = nullptr;
    Dims dims;
    Dims strides;
    std::int64_t size = 0;
    DType dtype = DType::float64;
    bool contiguous = false;
    bool is_owner = false;
  };

  explicit Tensor(std::shared_ptr<const View> view) : view_(std::move(view)) {}
  // Fills in `size` and `contiguous`.
  explicit Tensor(View view);

  [[nodiscard]] const std::shared_ptr<const View>& storage() const;

  std::shared_ptr<const View> view_;
};

using Tensors = std::vector<Tensor>;

struct TensorSlices {
  int axis = 0;
  Tensor indices;  // int64, contiguous, sorted and unique.
  Tensor values;   // Contiguous, with one slice along `axis` for each index.
};

}  // namespace pullback

#include "pullback/core/tensor.h"

#include <utility>

#include "pullback/core/error.h"
#include "pullback/core/memory.h"
#include "pullback/core/recycling.h"
#include "pullback/core/slices.h"
#include "pullback/core/strided.h"

namespace pullback {
namespace {

// Leaves room for counting bytes.
constexpr std::int64_t max_elements = std::int64_t{1} << 59;

bool is_row_major(const Dims& dims, const Dims& strides) {
  std::int64_t expected = 1;
  for (std::size_t axis = dims.size(); axis-- > 0;) {
    if (dims[axis] != 1 && strides[axis] != expected) {
      return false;
    }
    expected *= dims[axis];
  }
  return true;
}

// Splits each evenly strided run of the old axes among the new ones. False if a new axis would
// straddle two runs.
bool restride(const Tensor& old, const Dims& dims, Dims& strides) {
  int axis = old.rank() - 1;
  std::int64_t left = 1;
  std::int64_t stride = 1;
  for (std::size_t i = dims.size(); i-- > 0;) {
    for (; left % dims[i] != 0; --axis) {
      if (left == 1) {
        stride = old.stride(axis);
      } else if (old.dim(axis) != 1 && old.stride(axis) != stride * left) {
        return false;
      }
      left *= old.dim(axis);
    }
    strides[i] = stride;
    stride *= dims[i];
    left /= dims[i];
  }
  return true;
}

// The element count of a tensor of `dims`. Raises if there can be none.
std::int64_t checked_size(const Dims& dims) {
  if (dims.size() > max_rank) {
    throw ShapeError("An array may have ", max_rank, " axes, but this has ", dims.size(), ".");
  }
  return element_count(dims);
}

// Reading the count orders nothing. Changing it does, so that the reads of a thread that has just
// let go come before the writes of this one.
template <class T>
bool is_only_holder(const std::shared_ptr<T>& pointer) {
  return std::shared_ptr<T>(pointer).use_count() == 2;
}

}  // namespace

std::int64_t element_count(const Dims& dims) {
  std::int64_t product = 1;
  bool empty = false;
  for (const std::int64_t dim : dims) {
    if (dim < 0) {
      throw ShapeError("The shape ", dims, " has a negative size.");
    }
    empty = empty || dim == 0;
    if (dim > 0 && (__builtin_mul_overflow(product, dim, &product) || product > max_elements)) {
      throw ShapeError("The shape ", dims, " has too many elements.");
    }
  }
  return empty ? 0 : product;
}

Dims row_major_strides(const Dims& dims) {
  Dims strides(dims.size(), 1);
  for (std::size_t axis = dims.size(); axis-- > 1;) {
    strides[axis - 1] = strides[axis] * dims[axis];
  }
  return strides;
}

struct Tensor::Storage : View {
  Storage(DType type, Dims&& shape, std::int64_t elements, bool zeroed)
      : memory(elements * size_of(type), zeroed) {
    data = memory.data();
    dims = std::move(shape);
    strides = row_major_strides(dims);
    size = elements;
    dtype = type;
    contiguous = true;
  }

  static Tensor make(DType dtype, Dims&& dims, bool zeroed) {
    if (is_complex(dtype)) {
      throw TypeError("A tensor is real, but ", dtype, " was asked for. Make one for each part.");
    }
    const std::int64_t size = dims.empty() ? 1 : checked_size(dims);
    return Tensor(detail::make_recycled<Storage>(dtype, std::move(dims), size, zeroed));
  }

  detail::Memory memory;
};

struct Tensor::Owner : View {
  std::shared_ptr<const void> object;
};

Tensor::Tensor(View view) {
  view.size = checked_size(view.dims);
  view.contiguous = !view.slices && (view.size == 0 || is_row_major(view.dims, view.strides));
  view_ = detail::make_recycled<View>(std::move(view));
}

const std::shared_ptr<const Tensor::View>& Tensor::storage() const {
  return view_->base != nullptr ? view_->base : view_;
}

Tensor Tensor::empty(DType dtype, Dims dims) {
  return Storage::make(dtype, std::move(dims), false);
}

Tensor Tensor::zeros(DType dtype, Dims dims) { return Storage::make(dtype, std::move(dims), true); }

Tensor Tensor::copy_of(const void* data, DType dtype, const Dims& dims, const Dims& strides) {
  Tensor copy = empty(dtype, dims);
  detail::copy_strided(copy.mutable_data(), copy.strides(), static_cast<const std::byte*>(data),
                       strides, dims, size_of(dtype));
  return copy;
}

Tensor Tensor::borrow(void* data, DType dtype, Dims dims, Dims strides) {
  thread_local const Tensor stand_in = empty(DType::boolean, {});
  return Tensor(View{.base = stand_in.view_,
                     .data = data,
                     .dims = std::move(dims),
                     .strides = std::move(strides),
                     .dtype = dtype});
}

Tensor Tensor::from_slices(Dims dims, TensorSlices slices) {
  const DType dtype = slices.values.dtype();
  return Tensor(View{.slices = std::make_shared<const TensorSlices>(std::move(slices)),
                     .dims = std::move(dims),
                     .dtype = dtype});
}

Tensor Tensor::dense(std::string_view reader) const {
  if (slices() == nullptr) {
    return *this;
  }
  detail::note_densifying(reader, dims());
  Tensor full = zeros(dtype(), dims());
  detail::add_slices(full, slices()->values, slices()->indices, slices()->axis);
  return full;
}

bool Tensor::is_unique() const {
  return slices() == nullptr && is_only_holder(view_) && is_only_holder(storage()) &&
         !storage()->is_owner;
}

Tensor Tensor::view(Dims dims, Dims strides, std::int64_t offset) const {
  return Tensor(View{.base = storage(),
                     .data = mutable_data() + offset * static_cast<std::int64_t>(size_of(dtype())),
                     .dims = std::move(dims),
                     .strides = std::move(strides),
                     .dtype = dtype()});
}

Tensor Tensor::reshaped(Dims dims) const {
  if (element_count(dims) != size()) {
    throw ShapeError("reshape: an array of shape ", this->dims(), " cannot take the shape ", dims,
                     ".");
  }
  Dims strides = row_major_strides(dims);
  if (is_contiguous() || restride(*this, dims, strides)) {
    return view(std::move(dims), std::move(strides));
  }
  return copy().reshaped(std::move(dims));
}

Tensor Tensor::copy() const { return copy_of(data(), dtype(), dims(), strides()); }

void Tensor::assign(const Tensor& source) const {
  detail::copy_strided(mutable_data(), strides(), source.data(), source.strides(), dims(),
                       size_of(dtype()));
}

Tensor Tensor::owning(std::shared_ptr<const void> object) const {
  View view = *view_;
  view.base = std::make_shared<Owner>(View{.base = storage(), .is_owner = true}, std::move(object));
  return Tensor(std::move(view));
}

std::shared_ptr<const void> Tensor::owned() const {
  return storage()->is_owner ? static_cast<const Owner&>(*storage()).object : nullptr;
}

}  // namespace pullback

#include "pullback/graph/array.h"

#include <algorithm>
#include <utility>

#include "pullback/graph/node.h"
#include "pullback/graph/trace.h"

namespace pullback {

using detail::live_levels;
using detail::output_of;

Array::Array(Tensor value) : node_(detail::make_node(std::move(value))) {}

Array Array::of_parts(const Array& real, const Array& imag) {
  if (!is_floating(real.dtype()) || real.type() != imag.type()) {
    throw TypeError("The parts of a complex array must be floats of one type, but are ",
                    real.type(), " and ", imag.type(), ".");
  }
  auto node = detail::make_node(detail::Output{{complex_dtype(real.dtype()), real.shape()}});
  node->inputs = {real.with_weak(false), imag.with_weak(false)};
  return {std::move(node), 0};
}

bool Array::is_complex() const {
  return defined() && pullback::is_complex(output_of(*this).type.dtype);
}

Array Array::part(int index) const {
  if (!is_complex()) {
    throw TypeError("Only a complex array has parts, but this is ", type(), ".");
  }
  return node_->inputs.at(index).with_weak(weak_);
}

const ArrayType& Array::type() const {
  if (!defined()) {
    detail::throw_undefined();
  }
  return output_of(*this).type;
}

DType Array::dtype() const { return type().dtype; }
const Shape& Array::shape() const { return type().shape; }
int Array::rank() const { return static_cast<int>(shape().size()); }

const Size& Array::shape(int axis) const {
  if (axis < -rank() || axis >= rank()) {
    throw ShapeError("An array of shape ", shape(), " has no axis ", axis, ".");
  }
  return shape()[axis < 0 ? axis + rank() : axis];
}

Array Array::with_weak(bool weak) const {
  Array same = *this;
  same.weak_ = weak;
  return same;
}

bool Array::has_value() const {
  return defined() && (output_of(*this).value.defined() ||
                       (is_complex() && part(0).has_value() && part(1).has_value()));
}

bool Array::is_traced() const { return live_levels(*this) != 0; }

const Tensor& Array::peek(std::string_view reader) const {
  if (is_complex()) {
    throw TypeError(reader, " needs real numbers, but got ", dtype(),
                    ". Take `pb.real`, `pb.imag` or `abs` of it first.");
  }
  const detail::Levels levels = live_levels(*this);
  if (!has_value()) {
    const detail::Levels unknown = levels & ~detail::innermost_trace()->derivatives;
    const bool is_size = rank() == 0 && is_integer(dtype());
    throw TraceError(
        reader, " needs the numbers of a value that `", detail::trace_of(unknown).caller,
        "` is tracing, but it has none yet. ",
        is_size ? "A traced size or index works as it is in arithmetic, shapes and "
                  "indexing; loop over it with `pb.fori_loop`. To index a NumPy array with "
                  "it, wrap that in `pb.asarray`."
                : "Use pullback's functions on it, and `pb.where` or `pb.cond` in "
                  "place of `if`.");
  }
  return output_of(*this).value;
}

const Tensor& Array::value(std::string_view reader) const {
  const Tensor& numbers = peek(reader);
  if (const detail::Levels levels = live_levels(*this); levels != 0) {
    throw TraceError(reader, " would drop the derivative of a value that `",
                     detail::trace_of(levels).caller,
                     "` is tracing. Use pullback's functions, such as `pb.sin` for `math.sin` and "
                     "`pb.stack` for `np.array`; or `pb.stop_gradient(x)` to drop it on purpose.");
  }
  return numbers;
}

Tensor Array::single(std::string_view reader) const {
  const Tensor& numbers = value(reader);
  if (numbers.size() != 1) {
    throw TypeError(reader, " needs one element, but the array has shape ", shape(), ".");
  }
  return numbers.dense(reader);
}

std::vector<double> Array::to_vector() const {
  const Tensor numbers = value("Array::to_vector").dense("Array::to_vector").contiguous();
  return dispatch(dtype(), [&]<class T>(T) {
    return std::vector<double>(numbers.data<T>(), numbers.data<T>() + numbers.size());
  });
}

Size::Size(const Array& scalar) {
  if (scalar.rank() != 0 || scalar.dtype() != DType::int64) {
    throw TypeError("A size must be an int64 scalar, but this is ", scalar.type(), ".");
  }
  if (scalar.has_value()) {
    fixed_ = scalar.item<std::int64_t>();
  } else {
    node_ = scalar.with_weak(true);
  }
}

std::int64_t Size::fixed() const {
  return is_fixed() ? fixed_ : node_.peek("A size that must be fixed").item<std::int64_t>();
}

Size::operator Array() const { return is_fixed() ? Array(fixed_) : node_; }

Shape shape_of(const Dims& dims) { return {dims.begin(), dims.end()}; }

bool is_fixed(const Shape& shape) {
  return std::all_of(shape.begin(), shape.end(), [](const Size& size) { return size.is_fixed(); });
}

Dims fixed_dims(const Shape& shape) {
  Dims dims;
  dims.reserve(shape.size());
  for (const Size& size : shape) {
    dims.push_back(size.fixed());
  }
  return dims;
}

std::string to_text(const Size& size) {
  if (size.is_fixed()) {
    return text(size.fixed());
  }
  const Array value = size;
  return value.node()->name != nullptr ? *value.node()->name : "?";
}

std::string to_text(const Shape& shape) {
  std::vector<std::string> sizes;
  sizes.reserve(shape.size());
  for (const Size& size : shape) {
    sizes.push_back(to_text(size));
  }
  return to_text(sizes);
}

std::string to_text(const ArrayType& type) { return text(type.dtype, type.shape); }

}  // namespace pullback

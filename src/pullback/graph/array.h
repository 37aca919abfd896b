// The array that programs are written on, and its shape.
#pragma once

#include <concepts>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "pullback/core/error.h"
#include "pullback/core/tensor.h"

namespace pullback {

namespace detail {
struct Node;
}

class Size;
struct ArrayType;
using Shape = std::vector<Size>;

// Such as `std::complex<double>`.
template <class T>
concept ComplexNumber = std::floating_point<typename T::value_type> && requires(T z) {
  z.real();
  z.imag();
};

// An immutable value. Outside transformations it holds numbers; under `grad` it also remembers how
// it was made; under `jit` and `vmap` it only does that.
//
// A complex array is two real ones, its parts. Operations on it are operations on those, so graphs,
// kernels and derivative rules see real numbers alone.
class Array {
 public:
  // Undefined. Among tangents and cotangents this stands for zero.
  Array() = default;
  explicit Array(Tensor value);

  // A weak scalar, which takes the dtype of the array that it meets, as Python's do in NumPy.
  template <class T>
    requires std::is_arithmetic_v<T>
  Array(T value) : Array(scalar_tensor(value)) {
    weak_ = true;
  }

  template <ComplexNumber T>
  Array(T value) : Array(of_parts(value.real(), value.imag()).with_weak(true)) {}

  // From parts of one floating dtype and one shape. `make_complex` takes any.
  static Array of_parts(const Array& real, const Array& imag);

  Array(std::shared_ptr<detail::Node> node, int output) : node_(std::move(node)), output_(output) {}

  [[nodiscard]] bool defined() const { return node_ != nullptr; }
  // Identity, not equality of the numbers.
  [[nodiscard]] bool is(const Array& other) const {
    return node_ == other.node_ && output_ == other.output_;
  }

  [[nodiscard]] const ArrayType& type() const;
  [[nodiscard]] DType dtype() const;
  [[nodiscard]] const Shape& shape() const;
  // A negative axis counts from the end.
  [[nodiscard]] const Size& shape(int axis) const;
  [[nodiscard]] int rank() const;

  // False for an undefined array.
  [[nodiscard]] bool is_complex() const;
  // Of a complex array: 0 is the real part and 1 the imaginary one.
  [[nodiscard]] Array part(int index) const;

  [[nodiscard]] bool is_weak() const { return weak_; }
  [[nodiscard]] Array with_weak(bool weak) const;

  // Whether the numbers are known: they are not under `jit` and `vmap`.
  [[nodiscard]] bool has_value() const;
  // Whether it depends on the argument of a transformation that is running.
  [[nodiscard]] bool is_traced() const;

  // The numbers, possibly as slices. Raises TraceError if they are unknown, or if reading them
  // would drop a derivative. `reader` names the conversion in that error. A complex array raises
  // TypeError: read its parts.
  [[nodiscard]] const Tensor& value(std::string_view reader = "Array::value") const;
  // The same, for a reader that derives no number from it, such as a branch or a print.
  [[nodiscard]] const Tensor& peek(std::string_view reader = "Array::peek") const;

  // The one element, converted to T.
  template <class T = double>
  [[nodiscard]] T item() const {
    if constexpr (ComplexNumber<T>) {
      using Part = T::value_type;
      return is_complex() ? T(part(0).item<Part>(), part(1).item<Part>()) : T(item<Part>());
    } else {
      return single("Array::item").item<T>();
    }
  }
  // The elements in row-major order.
  [[nodiscard]] std::vector<double> to_vector() const;

  [[nodiscard]] const std::shared_ptr<detail::Node>& node() const { return node_; }
  [[nodiscard]] int output() const { return output_; }

 private:
  template <class T>
  static Tensor scalar_tensor(T value) {
    if constexpr (std::is_same_v<T, bool>) {
      return Tensor::scalar(value);
    } else if constexpr (std::is_integral_v<T>) {
      return Tensor::scalar(static_cast<std::int64_t>(value));
    } else {
      return Tensor::scalar(static_cast<double>(value));
    }
  }

  [[nodiscard]] Tensor single(std::string_view reader) const;

  std::shared_ptr<detail::Node> node_;
  int output_ = 0;
  bool weak_ = false;
};

using Arrays = std::vector<Array>;

// The length of an axis: a number, or an int64 scalar that is known only when the program runs.
// `ops/shape/size.h` gives it arithmetic.
class Size {
 public:
  Size() = default;
  template <std::integral T>
  Size(T fixed) : fixed_(static_cast<std::int64_t>(fixed)) {}
  // From an int64 scalar. Fixed if its value is known.
  explicit Size(const Array& scalar);

  [[nodiscard]] bool is_fixed() const { return !node_.defined(); }
  // Raises TraceError unless the size is fixed.
  [[nodiscard]] std::int64_t fixed() const;
  // As a weak int64 scalar.
  operator Array() const;

  // Whether two sizes are known to be equal. Sizes that are not may still agree at run time.
  [[nodiscard]] bool operator==(const Size& other) const {
    return fixed_ == other.fixed_ && node_.is(other.node_);
  }

 private:
  std::int64_t fixed_ = 0;
  Array node_;
};

struct ArrayType {
  DType dtype = DType::float64;
  Shape shape;

  bool operator==(const ArrayType&) const = default;
};

using ArrayTypes = std::vector<ArrayType>;

Shape shape_of(const Dims& dims);
bool is_fixed(const Shape& shape);
// Raises TraceError unless every size is fixed.
Dims fixed_dims(const Shape& shape);

// A size that is not fixed prints as its name, or as "?".
std::string to_text(const Size& size);
std::string to_text(const Shape& shape);
std::string to_text(const ArrayType& type);

}  // namespace pullback

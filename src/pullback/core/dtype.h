// The element types, and the way from a run-time dtype to a C++ type.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>
#include <type_traits>

namespace pullback {

// Only an `Array` can be complex. It is then two real ones, so no tensor or graph ever is.
enum class DType : std::uint8_t { boolean, int32, int64, float32, float64, complex64, complex128 };

constexpr bool is_integer(DType dtype) { return dtype == DType::int32 || dtype == DType::int64; }
// Real, as in NumPy.
constexpr bool is_floating(DType dtype) {
  return dtype == DType::float32 || dtype == DType::float64;
}
constexpr bool is_complex(DType dtype) { return dtype >= DType::complex64; }
// Floating or complex: what has a derivative.
constexpr bool is_inexact(DType dtype) { return dtype >= DType::float32; }

// The dtype of the real part.
constexpr DType real_dtype(DType dtype) {
  if (!is_complex(dtype)) {
    return dtype;
  }
  return dtype == DType::complex64 ? DType::float32 : DType::float64;
}

// The complex dtype of the same precision. Integers and bools count as float64.
constexpr DType complex_dtype(DType dtype) {
  return real_dtype(dtype) == DType::float32 ? DType::complex64 : DType::complex128;
}

constexpr std::size_t size_of(DType dtype) {
  constexpr std::size_t sizes[] = {1, 4, 8, 4, 8, 8, 16};
  return sizes[static_cast<int>(dtype)];
}

// NumPy's name for the dtype.
constexpr std::string_view to_text(DType dtype) {
  constexpr std::string_view names[] = {"bool",    "int32",     "int64",     "float32",
                                        "float64", "complex64", "complex128"};
  return names[static_cast<int>(dtype)];
}

// NumPy's rule: the smallest dtype that holds both, so an integer with float32 gives float64.
constexpr DType promote(DType a, DType b) {
  const DType low = real_dtype(a) < real_dtype(b) ? real_dtype(a) : real_dtype(b);
  const DType high = real_dtype(a) < real_dtype(b) ? real_dtype(b) : real_dtype(a);
  const DType part = is_integer(low) && is_floating(high) ? DType::float64 : high;
  return is_complex(a) || is_complex(b) ? complex_dtype(part) : part;
}

template <class T>
constexpr DType dtype_of() {
  if constexpr (std::is_same_v<T, bool>) {
    return DType::boolean;
  } else if constexpr (std::is_same_v<T, std::int32_t>) {
    return DType::int32;
  } else if constexpr (std::is_same_v<T, std::int64_t>) {
    return DType::int64;
  } else if constexpr (std::is_same_v<T, float>) {
    return DType::float32;
  } else {
    static_assert(std::is_same_v<T, double>, "not an element type");
    return DType::float64;
  }
}

// Calls `f(T{})` for T float or double. `dtype` must be floating.
template <class F>
decltype(auto) dispatch_floating(DType dtype, const F& f) {
  return dtype == DType::float32 ? f(float{}) : f(double{});
}

// Calls `f(T{})` for the C++ type T of `dtype`, which must not be complex.
template <class F>
decltype(auto) dispatch(DType dtype, const F& f) {
  switch (dtype) {
    case DType::boolean:
      return f(bool{});
    case DType::int32:
      return f(std::int32_t{});
    case DType::int64:
      return f(std::int64_t{});
    default:
      return dispatch_floating(dtype, f);
  }
}

}  // namespace pullback

// The five element types, and the way from a run-time dtype to a C++ type.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>
#include <type_traits>

namespace pullback {

enum class DType : std::uint8_t { boolean, int32, int64, float32, float64 };

constexpr bool is_floating(DType dtype) { return dtype >= DType::float32; }
constexpr bool is_integer(DType dtype) { return dtype == DType::int32 || dtype == DType::int64; }

constexpr std::size_t size_of(DType dtype) {
  if (dtype == DType::boolean) {
    return 1;
  }
  return dtype == DType::int32 || dtype == DType::float32 ? 4 : 8;
}

// NumPy's name for the dtype.
constexpr std::string_view to_text(DType dtype) {
  constexpr std::string_view names[] = {"bool", "int32", "int64", "float32", "float64"};
  return names[static_cast<int>(dtype)];
}

// NumPy's rule: the smallest dtype that holds both, so an integer with float32 gives float64.
constexpr DType promote(DType a, DType b) {
  const DType low = a < b ? a : b;
  const DType high = a < b ? b : a;
  return is_integer(low) && is_floating(high) ? DType::float64 : high;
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

// Calls `f(T{})` for the C++ type T of `dtype`.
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

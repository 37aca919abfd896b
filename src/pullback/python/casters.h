// How nanobind passes the engine's types. Included by `bindings.h`.
#pragma once

#include <nanobind/nanobind.h>

#include <exception>

#include "pullback/python/bindings.h"

namespace nanobind::detail {

// nanobind's casters may not throw, and its own complaint would not say what is wrong with an
// argument. So a failed conversion is kept, and raised when the function asks for the value.
template <class T, auto Convert>
struct raising_caster {  // NOLINT(readability-identifier-naming)
  template <class>
  using Cast = T&&;

  template <class>
  [[nodiscard]] bool can_cast() const noexcept {
    return !failure;
  }

  bool from_python(handle source, std::uint32_t /*flags*/, cleanup_list* /*cleanup*/) noexcept {
    try {
      value = T{Convert(source)};
    } catch (...) {
      failure = std::current_exception();
    }
    return true;
  }

  explicit operator T&&() {
    if (failure) {
      std::rethrow_exception(failure);
    }
    return std::move(value);
  }

  T value;
  std::exception_ptr failure;
};

// NOLINTBEGIN(readability-identifier-naming): the names are nanobind's.
template <>
struct type_caster<pullback::python::ArrayLike>
    : raising_caster<pullback::python::ArrayLike, pullback::python::to_array> {
  static constexpr auto Name = const_name("pullback._typing.ArrayLike");
};

template <>
struct type_caster<pullback::python::ArrayList>
    : raising_caster<pullback::python::ArrayList, pullback::python::to_arrays> {
  static constexpr auto Name = io_name("pullback._typing.ArraysLike", "list[pullback._core.Array]");

  static handle from_cpp(const pullback::Arrays& arrays, rv_policy, cleanup_list*) noexcept {
    return pullback::python::from_arrays(arrays).release();
  }
};

template <>
struct type_caster<pullback::python::ShapeLike>
    : raising_caster<pullback::python::ShapeLike, pullback::python::to_shape> {
  static constexpr auto Name = const_name("pullback._typing.ShapeLike");
};

template <>
struct type_caster<pullback::python::AxesLike>
    : raising_caster<pullback::python::AxesLike, pullback::python::to_axes> {
  static constexpr auto Name = const_name("pullback._typing.AxesLike");
};

template <>
struct type_caster<pullback::python::DTypeLike>
    : raising_caster<pullback::python::DTypeLike, pullback::python::to_optional_dtype> {
  static constexpr auto Name = const_name("numpy.typing.DTypeLike");
};

template <>
struct type_caster<pullback::Size> : raising_caster<pullback::Size, pullback::python::to_size> {
  static constexpr auto Name = const_name("pullback._typing.SizeLike");
};
// NOLINTEND(readability-identifier-naming)

}  // namespace nanobind::detail

// Binds a C++ function as it is: each parameter becomes the type that converts Python's objects.
#pragma once

#include <nanobind/stl/optional.h>

#include <type_traits>
#include <utility>

#include "pullback/python/bindings.h"

namespace pullback::python {

// How a parameter of type T arrives from Python, and how a result of type T leaves.
template <class T>
struct Bound : std::type_identity<T> {};
template <>
struct Bound<Array> : std::type_identity<ArrayLike> {};
template <>
struct Bound<Arrays> : std::type_identity<ArrayList> {};
template <>
struct Bound<Shape> : std::type_identity<ShapeLike> {};
template <>
struct Bound<std::optional<std::vector<int>>> : std::type_identity<AxesLike> {};
template <>
struct Bound<std::optional<DType>> : std::type_identity<DTypeLike> {};

// `extras` are nanobind's: the parameters' names and defaults, and the docstring.
template <class Result, class... Parameters, class... Extras>
void define(nb::module_& module, const char* name, Result (*function)(Parameters...),
            const Extras&... extras) {
  using Returned = std::conditional_t<std::is_same_v<Result, Arrays>, ArrayList, Result>;
  module.def(
      name,
      [function](const typename Bound<std::remove_cvref_t<Parameters>>::type&... arguments) {
        return Returned{function(arguments...)};
      },
      extras...);
}

inline constexpr auto about_axis = "\n\nRaises ShapeError for an axis that `x` does not have.";
inline constexpr auto about_axes =
    "\n\n`axis` is an integer, a tuple, or None for all axes. `keepdims` leaves them with size 1."
    "\nRaises ShapeError for an axis that `x` does not have.";

// The enumerator at the place of `given` among `names`.
template <class Enum>
Enum choose(std::string_view what, std::string_view given,
            std::initializer_list<std::string_view> names) {
  std::string listed;
  for (const std::string_view& name : names) {
    if (name == given) {
      return static_cast<Enum>(&name - names.begin());
    }
    listed += text(listed.empty() ? "\"" : ", \"", name, "\"");
  }
  throw ValueError(what, " must be one of ", listed, ", but is \"", given, "\".");
}

// None gives an undefined array.
inline Array to_optional_array(nb::handle object) {
  return object.is_none() ? Array() : to_array(object);
}

}  // namespace pullback::python

#pragma once

#include <nanobind/ndarray.h>

#include "pullback/python/bindings.h"

namespace pullback::python {

// A NumPy array that owns a share of the storage. `Flags` may hold nb::ro.
template <class... Flags>
nb::object to_ndarray(const Tensor& packed) {
  const std::vector<std::size_t> shape(packed.dims().begin(), packed.dims().end());
  const nb::capsule owner(new Tensor(packed),
                          [](void* tensor) noexcept { delete static_cast<Tensor*>(tensor); });
  const auto dtype = dispatch(packed.dtype(), []<class T>(T) { return nb::dtype<T>(); });
  return nb::ndarray<nb::numpy, Flags...>(packed.mutable_data(), shape.size(), shape.data(), owner,
                                          nullptr, dtype)
      .cast(nb::rv_policy::reference);
}

}  // namespace pullback::python

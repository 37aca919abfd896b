// Fourier transforms for the Python module: SciPy's, called by `pullback._fft`.
#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>

#include <array>

#include "pullback/core/error.h"
#include "pullback/core/fft.h"
#include "pullback/python/gil.h"

namespace pullback::detail::host {
namespace {

namespace nb = nanobind;

// A NumPy array on the same memory. It holds a share of that, since a traceback may keep it.
nb::object lines_in_numpy(const Tensor& x) {
  const std::int64_t parts = x.rank() - 2;
  std::array<std::size_t, 3> shape{};
  std::array<std::int64_t, 3> strides{};
  for (int axis = 0; axis < 3; ++axis) {
    shape[axis] = x.dim(axis);
    strides[axis] = x.stride(axis) / parts;
  }
  using Code = nb::dlpack::dtype_code;
  const nb::dlpack::dtype dtype{static_cast<std::uint8_t>(parts == 2 ? Code::Complex : Code::Float),
                                static_cast<std::uint8_t>(8 * parts * size_of(x.dtype())), 1};
  const nb::capsule owner(new Tensor(x),
                          [](void* tensor) noexcept { delete static_cast<Tensor*>(tensor); });
  return nb::ndarray<nb::numpy>(x.mutable_data(), 3, shape.data(), owner, strides.data(), dtype)
      .cast(nb::rv_policy::reference);
}

// Importing lets other threads run, so several may get here, and all find the same function.
nb::handle python_function() {
  static constinit PyObject* loaded = nullptr;  // Guarded by the GIL, and never freed.
  if (loaded != nullptr) {
    return loaded;
  }
  try {
    const nb::object module =
        nb::module_::import_("pullback._forks").attr("imported")("pullback._fft");
    loaded = nb::object(module.attr("transform")).release().ptr();
  } catch (const nb::python_error& error) {
    if (!error.matches(PyExc_Exception)) {
      throw;  // The user has pressed Ctrl-C.
    }
    throw HostError(
        "Fourier transforms and long convolutions need `scipy.fft`, which did not load (",
        nb::str(error.value()).c_str(), "). Reinstall SciPy.");
  }
  return loaded;
}

}  // namespace

// SciPy lets go of the GIL while it works.
void transform_lines(const Transform& transform, const Tensor& x, const Tensor& y) {
  python::with_gil([&] {
    python_function()(static_cast<int>(transform.kind), transform.type,
                      static_cast<int>(transform.scaling), lines_in_numpy(x), lines_in_numpy(y));
  });
}

}  // namespace pullback::detail::host

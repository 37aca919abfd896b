// Bindings of pullback::signal and pullback::ndimage. `signal.py` and `ndimage.py` have the
// defaults and the documentation.
#include "pullback/signal/signal.h"

#include <nanobind/stl/string_view.h>

#include "pullback/python/define.h"
#include "pullback/signal/ndimage.h"

namespace pullback::python {
namespace {

using namespace nb::literals;
using Name = std::string_view;

Overlap to_overlap(Name caller, Name mode) {
  return choose<Overlap>(text(caller, ": `mode`"), mode, {"full", "same", "valid"});
}

signal::Boundary to_boundary(Name caller, Name given) {
  const Name usual = given == "pad" ? "fill" : given == "circular" ? "wrap" : given;
  return choose<signal::Boundary>(text(caller, ": `boundary`"),
                                  usual == "symmetric" ? "symm" : usual, {"fill", "wrap", "symm"});
}

ndimage::Mode to_mode(Name caller, Name given) {
  return choose<ndimage::Mode>(
      text(caller, ": `mode`"), given == "grid-mirror" ? "reflect" : given,
      {"reflect", "constant", "nearest", "mirror", "wrap", "grid-constant", "grid-wrap"});
}

// From the tuple (order, mode, cval, truncate, radius).
ndimage::GaussianOptions to_gaussian(Name caller, nb::handle settings) {
  const nb::object radius = settings[4];
  return {nb::cast<int>(settings[0]), to_mode(caller, nb::str(nb::object(settings[1])).c_str()),
          to_array(settings[2]), nb::cast<double>(settings[3]),
          radius.is_none() ? std::optional<Size>() : to_size(radius)};
}

void define_convolution(nb::module_& module, Name name, decltype(signal::convolve)* any_rank,
                        decltype(signal::convolve2d)* of_matrices) {
  module.def(text("signal_", name).c_str(),
             [=](const ArrayLike& a, const ArrayLike& v, Name mode, Name method) {
               return any_rank(a, v, to_overlap(name, mode),
                               choose<signal::Method>(text(name, ": `method`"), method,
                                                      {"auto", "direct", "fft"}));
             });
  module.def(
      text("signal_", name, "2d").c_str(),
      [=](const ArrayLike& a, const ArrayLike& v, Name mode, Name boundary, const ArrayLike& fill) {
        const std::string caller = text(name, "2d");
        return of_matrices(a, v, to_overlap(caller, mode), to_boundary(caller, boundary), fill);
      });
}

void define_signal(nb::module_& module) {
  define_convolution(module, "convolve", signal::convolve, signal::convolve2d);
  define_convolution(module, "correlate", signal::correlate, signal::correlate2d);
  module.def(
      "signal_fftconvolve",
      [](const ArrayLike& a, const ArrayLike& v, Name mode, const AxesLike& axes) {
        return signal::fftconvolve(a, v, to_overlap("fftconvolve", mode), axes);
      },
      "a"_a, "v"_a, "mode"_a, "axes"_a.none());
  module.def(
      "signal_lfilter",
      [](const ArrayLike& b, const ArrayLike& a, const ArrayLike& x, int axis, nb::handle zi) {
        if (zi.is_none()) {
          return ArrayList{{signal::lfilter(b, a, x, axis)}};
        }
        const signal::Filtered result = signal::lfilter(b, a, x, axis, to_array(zi));
        return ArrayList{{result.y, result.zf}};
      },
      "b"_a, "a"_a, "x"_a, "axis"_a, "zi"_a.none());
}

void define_ndimage(nb::module_& module) {
  module.def("ndimage_gaussian_filter1d", [](const ArrayLike& x, const ArrayLike& sigma, int axis,
                                             nb::handle settings) {
    return ndimage::gaussian_filter1d(x, sigma, axis, to_gaussian("gaussian_filter1d", settings));
  });
  module.def(
      "ndimage_gaussian_filter",
      [](const ArrayLike& x, const ArrayLike& sigma, nb::handle settings, const AxesLike& axes) {
        std::vector<ndimage::GaussianOptions> options;
        for (const nb::handle each : settings) {
          options.push_back(to_gaussian("gaussian_filter", each));
        }
        return ndimage::gaussian_filter(x, sigma, options, axes);
      },
      "x"_a, "sigma"_a, "settings"_a, "axes"_a.none());
  module.def("ndimage_spline_filter", [](const ArrayLike& x, int order, Name mode) {
    return ndimage::spline_filter(x, order, to_mode("spline_filter", mode));
  });
  module.def("ndimage_map_coordinates",
             [](const ArrayLike& x, const ArrayLike& coordinates, int order, Name mode,
                const ArrayLike& cval, bool prefilter) {
               return ndimage::map_coordinates(
                   x, coordinates, {order, to_mode("map_coordinates", mode), cval, prefilter});
             });
}

const Bindings bindings([](nb::module_& module) {
  define_signal(module);
  define_ndimage(module);
});

}  // namespace
}  // namespace pullback::python

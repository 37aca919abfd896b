// Bindings of pullback::fft. `fft.py` has the defaults and the documentation.
#include "pullback/ops/fft/fft.h"

#include <nanobind/stl/string_view.h>

#include "pullback/python/define.h"

namespace pullback::python {
namespace {

using namespace nb::literals;
using NormName = std::optional<std::string_view>;

fft::Norm to_norm(const char* caller, const NormName& norm) {
  if (!norm || norm == "backward") {
    return fft::Norm::backward;
  }
  return choose<fft::Norm>(text(caller, ": `norm`"), *norm, {"backward", "ortho", "forward"});
}

fft::Length to_length(nb::handle n) { return n.is_none() ? fft::Length() : to_size(n); }
fft::Lengths to_lengths(nb::handle s) { return s.is_none() ? fft::Lengths() : to_shape(s); }

template <class Function>
using Table = std::initializer_list<std::pair<const char*, Function*>>;

void define_fourier(nb::module_& module) {
  for (const auto& entry : Table<decltype(fft::fft)>{{"fft", fft::fft},
                                                     {"ifft", fft::ifft},
                                                     {"rfft", fft::rfft},
                                                     {"irfft", fft::irfft},
                                                     {"hfft", fft::hfft},
                                                     {"ihfft", fft::ihfft}}) {
    module.def(
        text("fft_", entry.first).c_str(),
        [entry](const ArrayLike& x, nb::handle n, int axis, const NormName& norm) {
          return entry.second(x, to_length(n), axis, to_norm(entry.first, norm));
        },
        "x"_a, "n"_a.none(), "axis"_a, "norm"_a.none());
  }
  for (const auto& entry : Table<decltype(fft::fftn)>{{"fftn", fft::fftn},
                                                      {"ifftn", fft::ifftn},
                                                      {"rfftn", fft::rfftn},
                                                      {"irfftn", fft::irfftn}}) {
    module.def(
        text("fft_", entry.first).c_str(),
        [entry](const ArrayLike& x, nb::handle s, nb::handle axes, const NormName& norm) {
          return entry.second(x, to_lengths(s), to_axes(axes), to_norm(entry.first, norm));
        },
        "x"_a, "s"_a.none(), "axes"_a.none(), "norm"_a.none());
  }
}

void define_trigonometric(nb::module_& module) {
  for (const auto& entry : Table<decltype(fft::dct)>{
           {"dct", fft::dct}, {"idct", fft::idct}, {"dst", fft::dst}, {"idst", fft::idst}}) {
    module.def(
        text("fft_", entry.first).c_str(),
        [entry](const ArrayLike& x, int type, nb::handle n, int axis, const NormName& norm,
                std::optional<bool> orthogonalize) {
          return entry.second(x, to_length(n), axis,
                              {type, to_norm(entry.first, norm), orthogonalize});
        },
        "x"_a, "type"_a, "n"_a.none(), "axis"_a, "norm"_a.none(), "orthogonalize"_a.none());
  }
  for (const auto& entry : Table<decltype(fft::dctn)>{{"dctn", fft::dctn},
                                                      {"idctn", fft::idctn},
                                                      {"dstn", fft::dstn},
                                                      {"idstn", fft::idstn}}) {
    module.def(
        text("fft_", entry.first).c_str(),
        [entry](const ArrayLike& x, int type, nb::handle s, nb::handle axes, const NormName& norm,
                std::optional<bool> orthogonalize) {
          return entry.second(x, to_lengths(s), to_axes(axes),
                              {type, to_norm(entry.first, norm), orthogonalize});
        },
        "x"_a, "type"_a, "s"_a.none(), "axes"_a.none(), "norm"_a.none(), "orthogonalize"_a.none());
  }
}

const Bindings bindings([](nb::module_& module) {
  define_fourier(module);
  define_trigonometric(module);
  define(module, "fft_fftfreq", fft::fftfreq);
  define(module, "fft_rfftfreq", fft::rfftfreq);
  define(module, "fft_fftshift", fft::fftshift, "x"_a, "axes"_a.none());
  define(module, "fft_ifftshift", fft::ifftshift, "x"_a, "axes"_a.none());
});

}  // namespace
}  // namespace pullback::python

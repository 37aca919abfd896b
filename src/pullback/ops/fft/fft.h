// Discrete Fourier transforms, with NumPy's names and conventions, and SciPy's cosine and sine
// transforms. Any length takes n log n steps. float32 is kept, and integers become float64.
#pragma once

#include <cstdint>
#include <optional>

#include "pullback/ops/shape/shape.h"

namespace pullback::fft {

// Which direction divides by the length. With `ortho` each divides by its root.
enum class Norm : std::uint8_t { backward, ortho, forward };

// The length of the signal, to which the input is cut or padded with zeros.
using Length = std::optional<Size>;
// One for each axis, where -1 is the input's own.
using Lengths = std::optional<Shape>;
// No axes given means all of them, or the last as many as there are lengths.
using OptionalAxes = std::optional<Axes>;

Array fft(const Array& x, const Length& n = {}, int axis = -1, Norm norm = Norm::backward);
Array ifft(const Array& x, const Length& n = {}, int axis = -1, Norm norm = Norm::backward);
// From a real signal to the frequencies up to n / 2, and back. By default n is then even.
Array rfft(const Array& x, const Length& n = {}, int axis = -1, Norm norm = Norm::backward);
Array irfft(const Array& x, const Length& n = {}, int axis = -1, Norm norm = Norm::backward);
// From half a Hermitian signal to its real spectrum, and back.
Array hfft(const Array& x, const Length& n = {}, int axis = -1, Norm norm = Norm::backward);
Array ihfft(const Array& x, const Length& n = {}, int axis = -1, Norm norm = Norm::backward);

// Along several axes. The real ones halve the last of those.
Array fftn(const Array& x, const Lengths& s = {}, const OptionalAxes& axes = {},
           Norm norm = Norm::backward);
Array ifftn(const Array& x, const Lengths& s = {}, const OptionalAxes& axes = {},
            Norm norm = Norm::backward);
Array rfftn(const Array& x, const Lengths& s = {}, const OptionalAxes& axes = {},
            Norm norm = Norm::backward);
Array irfftn(const Array& x, const Lengths& s = {}, const OptionalAxes& axes = {},
             Norm norm = Norm::backward);

Array fft2(const Array& x, const Lengths& s = {}, const Axes& axes = {-2, -1},
           Norm norm = Norm::backward);
Array ifft2(const Array& x, const Lengths& s = {}, const Axes& axes = {-2, -1},
            Norm norm = Norm::backward);
Array rfft2(const Array& x, const Lengths& s = {}, const Axes& axes = {-2, -1},
            Norm norm = Norm::backward);
Array irfft2(const Array& x, const Lengths& s = {}, const Axes& axes = {-2, -1},
             Norm norm = Norm::backward);

struct RealOptions {
  int type = 2;  // From 1 to 4.
  Norm norm = Norm::backward;
  // Whether the ends are weighted so that the matrix is orthogonal. By default, only with `ortho`.
  std::optional<bool> orthogonalize;
};

Array dct(const Array& x, const Length& n = {}, int axis = -1, const RealOptions& options = {});
Array idct(const Array& x, const Length& n = {}, int axis = -1, const RealOptions& options = {});
Array dst(const Array& x, const Length& n = {}, int axis = -1, const RealOptions& options = {});
Array idst(const Array& x, const Length& n = {}, int axis = -1, const RealOptions& options = {});

Array dctn(const Array& x, const Lengths& s = {}, const OptionalAxes& axes = {},
           const RealOptions& options = {});
Array idctn(const Array& x, const Lengths& s = {}, const OptionalAxes& axes = {},
            const RealOptions& options = {});
Array dstn(const Array& x, const Lengths& s = {}, const OptionalAxes& axes = {},
           const RealOptions& options = {});
Array idstn(const Array& x, const Lengths& s = {}, const OptionalAxes& axes = {},
            const RealOptions& options = {});

// The frequencies of `fft` and of `rfft`, in cycles per unit of the samples' spacing `d`.
Array fftfreq(const Size& n, const Array& d = 1.0);
Array rfftfreq(const Size& n, const Array& d = 1.0);

// Moves the frequency zero to the middle, and back.
Array fftshift(const Array& x, const OptionalAxes& axes = {});
Array ifftshift(const Array& x, const OptionalAxes& axes = {});

}  // namespace pullback::fft

// The host's fast Fourier transform. Here a complex tensor is a real one with a further last axis,
// of the two parts.
#pragma once

#include <cstdint>

#include "pullback/core/tensor.h"

namespace pullback::detail {

// What a transform divides by: 1, the root of its period, or its period.
enum class Scaling : std::uint8_t { none, root, period };

struct Transform {
  enum class Kind : std::uint8_t {
    forward,    // y[k] is the sum of x[j] exp(-2 pi i j k / n).
    backward,   // The same with the other sign.
    from_real,  // `forward` of n real numbers, for k up to n / 2.
    to_real,  // `backward` of the spectrum with that half. It reads no imaginary part at 0, n / 2.
    cosine,   // SciPy's `dct`, whose period is 2 n, or 2 (n - 1) for type 1.
    sine,     // SciPy's `dst`, whose period is 2 n, or 2 (n + 1) for type 1.
  };

  Kind kind = Kind::forward;
  Scaling scaling = Scaling::none;
  int type = 0;  // Of `cosine` and `sine`: from 1 to 4.

  [[nodiscard]] bool takes_complex() const {
    return kind <= Kind::backward || kind == Kind::to_real;
  }
  [[nodiscard]] bool gives_complex() const { return kind <= Kind::from_real; }
};

// Transforms the lines of `x` along `axis`, which counts from the front, into those of `y`. Neither
// is empty. `y` is row-major, as is `x` if it is complex. They may be the same complex tensor.
void transform_along(const Transform& transform, const Tensor& x, const Tensor& y, int axis);

// The least length from `least` on that has no prime factor above 5.
std::int64_t fast_length(std::int64_t least);

namespace host {

// The same along the second of three axes, with any strides, and on the calling thread, which may
// be any. It takes n log n steps at every length. Raises HostError if the host has no transforms.
void transform_lines(const Transform& transform, const Tensor& x, const Tensor& y);

}  // namespace host
}  // namespace pullback::detail

// Convolutions and filters, with the names and meanings of `scipy.signal`.
//
// A convolution takes direct sums or Fourier transforms, whichever is cheaper. Either way integers
// are exact, and NaN and inf reach only the outputs of which they are terms.
#pragma once

#include <cstdint>
#include <optional>

#include "pullback/ops/reduce/sampled.h"
#include "pullback/ops/shape/shape.h"

namespace pullback::signal {

enum class Method : std::uint8_t {
  automatic,  // Each output is accurate beside the magnitudes of its own terms.
  direct,
  fft,  // Each is accurate beside the largest, which may cost less.
};

// Of arrays of one rank, which are not empty. `same` gives the shape of `a`, and for `valid` one
// must be at least as large as the other along every axis. `correlate` conjugates `v`.
Array convolve(const Array& a, const Array& v, Overlap mode = Overlap::full,
               Method method = Method::automatic);
Array correlate(const Array& a, const Array& v, Overlap mode = Overlap::full,
                Method method = Method::automatic);

// `Method::fft` along `axes`, or all of them. The others broadcast. Integers become float64.
Array fftconvolve(const Array& a, const Array& v, Overlap mode = Overlap::full,
                  const std::optional<Axes>& axes = std::nullopt);

// What lies around `a`: the fill value, its other side, or its mirror image.
enum class Boundary : std::uint8_t { fill, wrap, symm };

Array convolve2d(const Array& a, const Array& v, Overlap mode = Overlap::full,
                 Boundary boundary = Boundary::fill, const Array& fillvalue = 0);
Array correlate2d(const Array& a, const Array& v, Overlap mode = Overlap::full,
                  Boundary boundary = Boundary::fill, const Array& fillvalue = 0);

// The y for which the sum over j of a[j] y[k - j] is that of b[j] x[k - j], along `axis`.
Array lfilter(const Array& b, const Array& a, const Array& x, int axis = -1);

struct Filtered {
  Array y;
  Array zf;  // The state from which the filter goes on.
};

// The same from the state `zi`, which is that of the transposed direct form II. Along `axis` it has
// one element less than the longer of `a` and `b`.
Filtered lfilter(const Array& b, const Array& a, const Array& x, int axis, const Array& zi);

}  // namespace pullback::signal

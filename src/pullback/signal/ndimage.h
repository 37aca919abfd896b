// Smoothing and interpolation of images of any rank, with the names and meanings of
// `scipy.ndimage`.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "pullback/ops/shape/shape.h"

namespace pullback::ndimage {

// How 1 2 3 goes on to the left. `constant` and `wrap` differ from their grid forms only in
// interpolation.
enum class Mode : std::uint8_t {
  reflect,        // 2 1 1 2 3
  constant,       // c c 1 2 3, where c begins right at the first sample.
  nearest,        // 1 1 1 2 3
  mirror,         // 3 2 1 2 3
  wrap,           // 2 3 1 2 3, but interpolation lays the last sample on the first.
  grid_constant,  // c c 1 2 3
  grid_wrap,      // 2 3 1 2 3
};

struct GaussianOptions {
  int order = 0;  // Of the Gaussian's derivative.
  Mode mode = Mode::reflect;
  Array cval = 0.0;
  // The kernel reaches `radius` samples to each side, or else `truncate` times sigma, rounded.
  double truncate = 4;
  std::optional<Size> radius;
};

// `x` is floating or complex, and `sigma` a positive scalar.
Array gaussian_filter1d(const Array& x, const Array& sigma, int axis = -1,
                        const GaussianOptions& options = {});

// Along each of `axes`, or all. There is one sigma and one set of options for each, or one for all.
// An axis whose sigma is not positive is left as it is.
Array gaussian_filter(const Array& x, const Array& sigma,
                      const std::vector<GaussianOptions>& options = {{}},
                      const std::optional<Axes>& axes = std::nullopt);

// The coefficients of the spline of `order`, from 0 to 5, through the samples. They are float64 or
// complex128.
Array spline_filter(const Array& x, int order = 3, Mode mode = Mode::mirror);

struct SplineOptions {
  int order = 3;
  Mode mode = Mode::constant;
  Array cval = 0.0;
  bool prefilter = true;  // False if `x` holds the coefficients already.
};

// The spline through the samples, at the points whose index along axis i is coordinates[i]. The
// result has the dtype of `x`, which may be of integers only at order 0. At a kink the slope is
// that on its right, but at the last sample of `constant` and `wrap` that on its left.
Array map_coordinates(const Array& x, const Array& coordinates, const SplineOptions& options = {});

}  // namespace pullback::ndimage

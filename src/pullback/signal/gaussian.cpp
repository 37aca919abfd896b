#include <utility>

#include "pullback/ops/elementwise/arithmetic.h"
#include "pullback/ops/elementwise/math.h"
#include "pullback/ops/indexing/index.h"
#include "pullback/ops/indexing/ragged.h"
#include "pullback/ops/shape/create.h"
#include "pullback/ops/shape/size.h"
#include "pullback/signal/extension.h"
#include "pullback/signal/ndimage.h"

namespace pullback::ndimage {
namespace {

void require_image(std::string_view caller, const Array& x) {
  if (!is_inexact(x.dtype())) {
    throw TypeError(caller, ": the image must be floating, since the result would be truncated in ",
                    x.dtype(), ". Convert it first.");
  }
}

Size radius_of(std::string_view caller, const Array& sigma, const GaussianOptions& options) {
  if (options.radius) {
    detail::require(greater_equal(*options.radius, 0), ErrorKind::value,
                    text(caller, ": the radius {} is negative."), {*options.radius});
    return max_size(*options.radius, 0);
  }
  const Array reach = options.truncate * sigma + 0.5;
  const Array fits = (reach >= 0) & (reach < 0x1p40);
  detail::require(fits, ErrorKind::value,
                  text(caller, ": `truncate` times sigma gives no radius, with a sigma of {}."),
                  {sigma});
  return detail::unmapped_size(
      astype(where(fits, reach, 0.0), DType::int64),
      text(caller, ": the kernel's length follows sigma, so to `vmap` over that, give `radius`."));
}

// Derivative n of the density at -u sigma is He_n(u) / sigma^n times the density, by Hermite's
// polynomials He_(n+1) = u He_n - n He_(n-1).
Array gaussian_weights(const Array& sigma, const Array& u, int order) {
  const Array bell = exp(-0.5 * square(u));
  Array weights = bell / sum(bell);
  Array previous;
  for (int n = 0; n < order; ++n) {
    const Array next = n == 0 ? u * weights : u * weights - n * previous / sigma;
    previous = std::exchange(weights, next / sigma);
  }
  return weights;
}

Array smooth(std::string_view caller, const Array& x, const Array& given, int axis,
             const GaussianOptions& options) {
  if (given.rank() > 0 || options.cval.rank() > 0) {
    throw ShapeError(caller, ": sigma and `cval` must be scalars, but have shapes ", given.shape(),
                     " and ", options.cval.shape(), ".");
  }
  if (options.order < 0) {
    throw ValueError(caller, ": the order ", options.order, " is negative.");
  }
  if (options.order > 1000) {  // Each order is a pass over the kernel, and a traced one is kept.
    throw ValueError(caller, ": the order must be at most 1000, but is ", options.order, ".");
  }
  const Array sigma = astype(given, DType::float64);
  detail::require(isfinite(sigma), ErrorKind::value, text(caller, ": sigma is {}."), {sigma});
  const Array is_wide = sigma > 0;
  if (is_wide.has_value() && !is_wide.item<bool>()) {
    return x;
  }
  const Size radius = radius_of(caller, where(is_wide, sigma, 0.0), options);
  const Array places = subtract(arange(radius * 2 + 1), radius);
  const Array width = where(is_wide, sigma, 1.0);
  const Array weights =
      where(is_wide, gaussian_weights(width, places / width, options.order), places == 0);
  constexpr PadMode modes[] = {PadMode::symmetric, PadMode::constant, PadMode::edge,
                               PadMode::reflect,   PadMode::wrap,     PadMode::constant,
                               PadMode::wrap};
  const Array y = detail::correlation_along(x, weights, axis, {Size(0) - radius, x.shape(axis)},
                                            modes[static_cast<int>(options.mode)], options.cval);
  return astype(y, x.dtype());
}

}  // namespace

Array gaussian_filter1d(const Array& x, const Array& sigma, int axis,
                        const GaussianOptions& options) {
  constexpr std::string_view caller = "gaussian_filter1d";
  require_image(caller, x);
  detail::require(~any(sigma <= 0), ErrorKind::value, text(caller, ": sigma must be positive."));
  return smooth(caller, x, sigma, detail::checked_axis(caller, axis, x.rank()), options);
}

Array gaussian_filter(const Array& x, const Array& sigma,
                      const std::vector<GaussianOptions>& options,
                      const std::optional<Axes>& axes) {
  constexpr std::string_view caller = "gaussian_filter";
  require_image(caller, x);
  const Axes sorted = detail::checked_axes(caller, axes, x.rank());
  const std::int64_t count = std::ssize(sorted);
  if (options.size() != 1 && std::ssize(options) != count) {
    throw ValueError(caller, ": there are settings for ", options.size(), " axes, but ", count,
                     " to filter.");
  }
  const Array sigmas = sigma.rank() == 0 ? sigma : conform(sigma, {count}, [&] {
    return text(caller, ": sigma has shape ", sigma.shape(), ", but there are ", count, " axes");
  });
  Array y = x;
  for (std::int64_t i = 0; i < count; ++i) {
    const int axis = detail::checked_axis(caller, axes.value_or(sorted)[i], x.rank());
    y = smooth(caller, y, sigma.rank() == 0 ? sigmas : index(sigmas, {i}), axis,
               options[i % options.size()]);
  }
  return y;
}

}  // namespace pullback::ndimage

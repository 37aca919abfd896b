#include <algorithm>

#include "pullback/ops/complex/complex.h"
#include "pullback/ops/elementwise/arithmetic.h"
#include "pullback/ops/shape/size.h"
#include "pullback/signal/extension.h"
#include "pullback/signal/signal.h"

namespace pullback::signal {
namespace {

using detail::Summation;
using detail::Window;

void require_operands(std::string_view caller, const Array& a, const Array& v) {
  if (a.rank() != v.rank()) {
    throw ShapeError(caller, ": both must have the same number of axes, but have shapes ",
                     a.shape(), " and ", v.shape(), ".");
  }
  detail::require(greater(min_size(element_count(a.shape()), element_count(v.shape())), 0),
                  ErrorKind::value, text(caller, ": an array is empty."));
}

// With `broadcasts`, an axis of size 1 is left out.
void require_nested(std::string_view caller, const Array& a, const Array& v, bool broadcasts) {
  Array fits[] = {true, true};
  for (int axis = 0; axis < a.rank(); ++axis) {
    const Size& n = a.shape(axis);
    const Size& m = v.shape(axis);
    const Array is_free = broadcasts ? equal(min_size(n, m), 1) : false;
    fits[0] = fits[0] & (is_free | greater_equal(n, m));
    fits[1] = fits[1] & (is_free | less_equal(n, m));
  }
  detail::require(fits[0] | fits[1], ErrorKind::shape,
                  text(caller, ": for \"valid\", one must be at least as large as the other along ",
                       "every axis, but they have shapes ", a.shape(), " and ", v.shape(), "."));
}

// The parts of the full convolution that `mode` keeps, along the axes from `first` on.
std::vector<Window> windows_of(const Array& a, const Array& v, Overlap mode, int first = 0) {
  std::vector<Window> windows;
  for (int axis = first; axis < a.rank(); ++axis) {
    const Size& n = a.shape(axis);
    const Size& m = v.shape(axis);
    if (mode == Overlap::full) {
      windows.push_back({Size(1) - m, max_size(n + m - 1, 0)});
    } else if (mode == Overlap::same) {
      windows.push_back({Size(0) - m / 2, n});
    } else {
      windows.push_back({min_size(n, m) - m, max_size(n, m) - min_size(n, m) + 1});
    }
  }
  return windows;
}

std::vector<Window> checked_windows(std::string_view caller, const Array& a, const Array& v,
                                    Overlap mode) {
  require_operands(caller, a, v);
  if (mode == Overlap::valid) {
    require_nested(caller, a, v, false);
  }
  return windows_of(a, v, mode);
}

Array slide(std::string_view caller, const Array& a, const Array& v, Overlap mode, Method method) {
  constexpr Summation summations[] = {Summation::accurate, Summation::direct, Summation::fastest};
  const std::vector<Window> windows = checked_windows(caller, a, v, mode);
  return a.rank() == 0 ? multiply(a, v)
                       : detail::correlation(a, v, windows, summations[static_cast<int>(method)]);
}

std::vector<Window> matrix_windows(std::string_view caller, const Array& a, const Array& v,
                                   Overlap mode) {
  if (a.rank() != 2 || v.rank() != 2) {
    throw ShapeError(caller, ": both must be matrices, but have shapes ", a.shape(), " and ",
                     v.shape(), ".");
  }
  return checked_windows(caller, a, v, mode);
}

Array slide_over_boundary(std::string_view caller, const Array& a, const Array& v,
                          const std::vector<Window>& windows, Overlap mode, Boundary boundary,
                          const Array& fill) {
  if (mode == Overlap::valid) {
    return detail::correlation(a, v, windows);
  }
  if (element_count(fill.shape()) != 1) {
    throw ShapeError(caller, ": `fillvalue` must be a scalar, but has shape ", fill.shape(), ".");
  }
  const DType dtype = result_type({a, v});
  if (!is_inexact(dtype) && is_inexact(fill.dtype()) && boundary == Boundary::fill) {
    if (fill.is_traced() || (astype(fill, dtype) != fill).item<bool>()) {
      throw TypeError(caller, ": `fillvalue` would be truncated in an array of ", dtype, ".");
    }
  }
  constexpr PadMode modes[] = {PadMode::constant, PadMode::wrap, PadMode::symmetric};
  const Array wide = astype(a, a.is_complex() || fill.is_complex() ? dtype : real_dtype(dtype));
  return detail::extended_correlation(wide, v, windows, modes[static_cast<int>(boundary)],
                                      reshape(fill, {}));
}

}  // namespace

Array convolve(const Array& a, const Array& v, Overlap mode, Method method) {
  return slide("convolve", a, flip(v), mode, method);
}

Array correlate(const Array& a, const Array& v, Overlap mode, Method method) {
  return slide("correlate", a, conj(v), mode, method);
}

Array fftconvolve(const Array& a, const Array& v, Overlap mode, const std::optional<Axes>& axes) {
  require_operands("fftconvolve", a, v);
  if (a.rank() == 0) {
    return multiply(a, v);
  }
  const Axes summed = detail::checked_axes("fftconvolve", axes, a.rank());
  if (summed.empty()) {
    throw ValueError("fftconvolve: `axes` is empty.");
  }
  // Axes that are matched slice by slice go first. To broadcast is to convolve with one element.
  Axes order = detail::checked_axes("fftconvolve", std::nullopt, a.rank());
  const auto rest = std::ranges::stable_partition(order, [&](int axis) {
    return !std::ranges::binary_search(summed, axis) && a.shape(axis) != 1 && v.shape(axis) != 1;
  });
  const int members = static_cast<int>(rest.begin() - order.begin());
  const Array x = permute_dims(is_inexact(a.dtype()) ? a : astype(a, DType::float64), order);
  Array kernel = permute_dims(flip(v, summed), order);
  Axes back(order.size());
  for (int axis = 0; axis < a.rank(); ++axis) {
    back[order[axis]] = axis;
    if (axis < members) {
      kernel = conform(kernel, axis, x.shape(axis), [&] {
        return text("fftconvolve: the shapes ", a.shape(), " and ", v.shape(),
                    " do not broadcast along the axes that are not convolved");
      });
    } else if (!std::ranges::binary_search(summed, order[axis])) {
      kernel = flip(kernel, Axes{axis});
    }
  }
  if (mode == Overlap::valid) {
    require_nested("fftconvolve", x, kernel, true);
  }
  const std::vector<Window> windows = windows_of(x, kernel, mode, members);
  return permute_dims(detail::correlation(x, kernel, windows, Summation::fastest), back);
}

Array convolve2d(const Array& a, const Array& v, Overlap mode, Boundary boundary,
                 const Array& fillvalue) {
  const std::vector<Window> windows = matrix_windows("convolve2d", a, v, mode);
  return slide_over_boundary("convolve2d", a, flip(v), windows, mode, boundary, fillvalue);
}

Array correlate2d(const Array& a, const Array& v, Overlap mode, Boundary boundary,
                  const Array& fillvalue) {
  std::vector<Window> windows = matrix_windows("correlate2d", a, v, mode);
  // SciPy centres a kernel of even size on the other side here than in `correlate`.
  for (int axis = 0; axis < 2 && mode == Overlap::same; ++axis) {
    windows[axis].offset = Size(0) - (v.shape(axis) - 1) / 2;
  }
  return slide_over_boundary("correlate2d", a, conj(v), windows, mode, boundary, fillvalue);
}

}  // namespace pullback::signal

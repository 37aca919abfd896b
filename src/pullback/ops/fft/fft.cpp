#include "pullback/ops/fft/fft.h"

#include <numbers>
#include <numeric>

#include "pullback/ops/complex/complex.h"
#include "pullback/ops/elementwise/arithmetic.h"
#include "pullback/ops/fft/transforms.h"
#include "pullback/ops/shape/create.h"
#include "pullback/ops/shape/repeat.h"
#include "pullback/ops/shape/size.h"

namespace pullback::fft {
namespace {

using detail::Scaling;
using detail::Transform;
using Kind = Transform::Kind;

enum class Direction : std::uint8_t { forward, inverse };

// What a public function was asked for.
struct Call {
  std::string_view name;
  Direction direction;
  Norm norm;

  [[nodiscard]] Scaling scaling() const {
    const bool divides = (norm == Norm::forward) == (direction == Direction::forward);
    return norm == Norm::ortho ? Scaling::root : divides ? Scaling::period : Scaling::none;
  }
};

// One axis to transform, counted from the end.
struct Line {
  Length n;
  int axis;
};

Line line_of(std::string_view caller, const Array& x, const Length& n, int axis) {
  return {n, detail::checked_axis(caller, axis, x.rank()) - x.rank()};
}

std::vector<Line> lines_of(std::string_view caller, const Array& x, const Lengths& s,
                           const OptionalAxes& given) {
  Axes axes = given.value_or(Axes(s ? s->size() : x.rank()));
  if (!given) {
    std::iota(axes.begin(), axes.end(), -static_cast<int>(axes.size()));
  }
  if (s && s->size() != axes.size()) {
    throw ValueError(caller, ": the lengths ", *s, " do not fit the axes ", axes, ".");
  }
  std::vector<Line> lines;
  for (std::size_t i = 0; i < axes.size(); ++i) {
    Line& line = lines.emplace_back(line_of(caller, x, {}, axes[i]));
    if (s) {
      line.n = (*s)[i] == -1 ? x.shape(line.axis) : (*s)[i];
    }
  }
  return lines;
}

Size checked_length(std::string_view caller, const Size& n, std::int64_t least = 1) {
  if (!n.is_fixed() || n.fixed() < least) {
    detail::require(greater_equal(n, least), ErrorKind::value,
                    text(caller, ": the length must be at least ", least, ", but is {}."), {n});
  }
  return n;
}

// Floating or complex, and cut or padded with zeros.
Array fitted(const Array& x, int axis, const Size& length) {
  Array y = is_inexact(x.dtype()) ? x : astype(x, DType::float64);
  const Size kept = length == x.shape(axis) ? length : min_size(length, x.shape(axis));
  y = kept == x.shape(axis) ? y : slice(y, axis, 0, kept);
  return kept == length ? y : unslice(y, axis, 0, length);
}

Array as_complex(const Array& x) { return x.is_complex() ? x : Array::of_parts(x, zeros_like(x)); }

Array from_real(const Call& call, const Array& x, const Line& line) {
  if (x.is_complex()) {
    throw TypeError(call.name, ": the signal must be real, but is ", x.dtype(),
                    ". Use a complex transform, or take the real part.");
  }
  const Size n = checked_length(call.name, line.n.value_or(x.shape(line.axis)));
  const Array half = detail::fourier(fitted(x, line.axis, n), {Kind::from_real, call.scaling()},
                                     line.axis, n / 2 + 1);
  return call.direction == Direction::forward ? half : conj(half);
}

Array to_real(const Call& call, const Array& x, const Line& line) {
  const Size n = checked_length(call.name, line.n ? *line.n : (x.shape(line.axis) - 1) * 2);
  const Array half = as_complex(fitted(x, line.axis, n / 2 + 1));
  return detail::fourier(call.direction == Direction::inverse ? half : conj(half),
                         {Kind::to_real, call.scaling()}, line.axis, n);
}

Array complex_along(const Call& call, const Array& x, const Line& line) {
  const int axis = line.axis;
  const Size n = checked_length(call.name, line.n.value_or(x.shape(axis)));
  if (x.is_complex()) {
    const Kind kind = call.direction == Direction::forward ? Kind::forward : Kind::backward;
    return detail::fourier(fitted(x, axis, n), {kind, call.scaling()}, axis, n);
  }
  // Half the spectrum of a real signal takes half the work, and mirrors the rest.
  const Array half = from_real(call, x, line);
  const Size rest = max_size(n - 1, 0) / 2;
  const Array whole = concat({half, conj(slice(half, axis, rest, rest, -1))}, axis);
  return conform(whole, axis, n,
                 [&] { return text(call.name, ": the length must be at least 1"); });
}

Array complex_along(const Call& call, Array x, const std::vector<Line>& lines) {
  for (auto line = lines.rbegin(); line != lines.rend(); ++line) {
    x = complex_along(call, x, *line);
  }
  return x;
}

Array complex_nd(const Call& call, const Array& x, const Lengths& s, const OptionalAxes& axes) {
  const Array y = complex_along(call, x, lines_of(call.name, x, s, axes));
  return y.is_complex() ? y : astype(y, complex_dtype(y.dtype()));
}

Array real_nd(const Call& call, const Array& x, const Lengths& s, const OptionalAxes& axes) {
  std::vector<Line> lines = lines_of(call.name, x, s, axes);
  if (lines.empty()) {
    throw ValueError(call.name, ": there must be an axis to transform.");
  }
  const Line halved = lines.back();
  lines.pop_back();
  return call.direction == Direction::forward
             ? complex_along(call, from_real(call, x, halved), lines)
             : to_real(call, complex_along(call, x, lines), halved);
}

Array trigonometric(std::string_view name, Kind kind, Direction direction, Array x,
                    const std::vector<Line>& lines, const RealOptions& options) {
  if (options.type < 1 || options.type > 4) {
    throw ValueError(name, ": `type` must be 1, 2, 3 or 4, but is ", options.type, ".");
  }
  if (x.is_complex()) {
    return Array::of_parts(trigonometric(name, kind, direction, x.part(0), lines, options),
                           trigonometric(name, kind, direction, x.part(1), lines, options));
  }
  Transform transform{kind, Call{name, direction, options.norm}.scaling(), options.type};
  transform = direction == Direction::forward ? transform : dual(transform);
  const bool is_orthogonal = options.orthogonalize.value_or(options.norm == Norm::ortho);
  const std::int64_t least = kind == Kind::cosine && options.type == 1 ? 2 : 1;
  for (const auto& [n, axis] : lines) {
    x = fitted(x, axis, checked_length(name, n.value_or(x.shape(axis)), least));
    x = is_orthogonal ? scale_ends(x, transform, axis, std::numbers::sqrt2) : x;
    x = detail::trigonometric(x, transform, axis);
    x = is_orthogonal ? scale_ends(x, dual(transform), axis, std::numbers::sqrt2 / 2) : x;
  }
  return x;
}

Array frequencies(std::string_view caller, const Array& cycles, const Size& n, const Array& d) {
  if (d.rank() > 0) {
    throw ShapeError(caller, ": the spacing must be a scalar, but has shape ", d.shape(), ".");
  }
  detail::require(d != 0, ErrorKind::value, text(caller, ": the spacing is zero."));
  return cycles * (1.0 / (astype(n, DType::float64) * d));
}

Array shifted(std::string_view caller, Array x, const OptionalAxes& axes, std::int64_t sign) {
  for (const Line& line : lines_of(caller, x, {}, axes)) {
    x = roll(x, {x.shape(line.axis) / 2 * sign}, Axes{line.axis});
  }
  return x;
}

constexpr Direction forward = Direction::forward;
constexpr Direction inverse = Direction::inverse;

}  // namespace

Array fft(const Array& x, const Length& n, int axis, Norm norm) {
  return complex_along({"fft", forward, norm}, x, line_of("fft", x, n, axis));
}

Array ifft(const Array& x, const Length& n, int axis, Norm norm) {
  return complex_along({"ifft", inverse, norm}, x, line_of("ifft", x, n, axis));
}

Array rfft(const Array& x, const Length& n, int axis, Norm norm) {
  return from_real({"rfft", forward, norm}, x, line_of("rfft", x, n, axis));
}

Array irfft(const Array& x, const Length& n, int axis, Norm norm) {
  return to_real({"irfft", inverse, norm}, x, line_of("irfft", x, n, axis));
}

Array hfft(const Array& x, const Length& n, int axis, Norm norm) {
  return to_real({"hfft", forward, norm}, x, line_of("hfft", x, n, axis));
}

Array ihfft(const Array& x, const Length& n, int axis, Norm norm) {
  return from_real({"ihfft", inverse, norm}, x, line_of("ihfft", x, n, axis));
}

Array fftn(const Array& x, const Lengths& s, const OptionalAxes& axes, Norm norm) {
  return complex_nd({"fftn", forward, norm}, x, s, axes);
}

Array ifftn(const Array& x, const Lengths& s, const OptionalAxes& axes, Norm norm) {
  return complex_nd({"ifftn", inverse, norm}, x, s, axes);
}

Array rfftn(const Array& x, const Lengths& s, const OptionalAxes& axes, Norm norm) {
  return real_nd({"rfftn", forward, norm}, x, s, axes);
}

Array irfftn(const Array& x, const Lengths& s, const OptionalAxes& axes, Norm norm) {
  return real_nd({"irfftn", inverse, norm}, x, s, axes);
}

Array fft2(const Array& x, const Lengths& s, const Axes& axes, Norm norm) {
  return complex_nd({"fft2", forward, norm}, x, s, axes);
}

Array ifft2(const Array& x, const Lengths& s, const Axes& axes, Norm norm) {
  return complex_nd({"ifft2", inverse, norm}, x, s, axes);
}

Array rfft2(const Array& x, const Lengths& s, const Axes& axes, Norm norm) {
  return real_nd({"rfft2", forward, norm}, x, s, axes);
}

Array irfft2(const Array& x, const Lengths& s, const Axes& axes, Norm norm) {
  return real_nd({"irfft2", inverse, norm}, x, s, axes);
}

Array dct(const Array& x, const Length& n, int axis, const RealOptions& options) {
  return trigonometric("dct", Kind::cosine, forward, x, {line_of("dct", x, n, axis)}, options);
}

Array idct(const Array& x, const Length& n, int axis, const RealOptions& options) {
  return trigonometric("idct", Kind::cosine, inverse, x, {line_of("idct", x, n, axis)}, options);
}

Array dst(const Array& x, const Length& n, int axis, const RealOptions& options) {
  return trigonometric("dst", Kind::sine, forward, x, {line_of("dst", x, n, axis)}, options);
}

Array idst(const Array& x, const Length& n, int axis, const RealOptions& options) {
  return trigonometric("idst", Kind::sine, inverse, x, {line_of("idst", x, n, axis)}, options);
}

Array dctn(const Array& x, const Lengths& s, const OptionalAxes& axes, const RealOptions& options) {
  return trigonometric("dctn", Kind::cosine, forward, x, lines_of("dctn", x, s, axes), options);
}

Array idctn(const Array& x, const Lengths& s, const OptionalAxes& axes,
            const RealOptions& options) {
  return trigonometric("idctn", Kind::cosine, inverse, x, lines_of("idctn", x, s, axes), options);
}

Array dstn(const Array& x, const Lengths& s, const OptionalAxes& axes, const RealOptions& options) {
  return trigonometric("dstn", Kind::sine, forward, x, lines_of("dstn", x, s, axes), options);
}

Array idstn(const Array& x, const Lengths& s, const OptionalAxes& axes,
            const RealOptions& options) {
  return trigonometric("idstn", Kind::sine, inverse, x, lines_of("idstn", x, s, axes), options);
}

Array fftfreq(const Size& n, const Array& d) {
  const Array k = arange(checked_length("fftfreq", n));
  return frequencies("fftfreq", where(less(k, (n + 1) / 2), k, subtract(k, n)), n, d);
}

Array rfftfreq(const Size& n, const Array& d) {
  return frequencies("rfftfreq", arange(checked_length("rfftfreq", n) / 2 + 1), n, d);
}

Array fftshift(const Array& x, const OptionalAxes& axes) { return shifted("fftshift", x, axes, 1); }

Array ifftshift(const Array& x, const OptionalAxes& axes) {
  return shifted("ifftshift", x, axes, -1);
}

}  // namespace pullback::fft

#include "pullback/numerics/simpson.h"

#include "pullback/ops/elementwise/arithmetic.h"
#include "pullback/ops/reduce/reduce.h"
#include "pullback/ops/shape/size.h"

namespace pullback::integrate {
namespace {

// As in SciPy, a term that would divide by an interval of no width is left out.
Array ratio(const Array& a, const Array& b) { return where(b == 0, 0, a / where(b == 0, 1, b)); }

}  // namespace

Array simpson(const Array& y, const Array& x, int axis) {
  axis = detail::checked_axis("simpson", axis, y.rank());
  const auto complaint = [&] {
    return text("simpson: places of shape ", x.shape(), " do not fit samples of shape ", y.shape());
  };
  if (x.rank() > 1 && x.rank() != y.rank()) {
    throw ShapeError(complaint(), ".");
  }
  const DType dtype = result_type({y, x, 1.0});
  const Array samples = moveaxis(astype(y, dtype), axis, -1);
  const Size& count = samples.shape(-1);
  detail::require(greater(count, 0), ErrorKind::value, "simpson: the axis is empty.");
  Array widths = astype(x, x.is_complex() ? dtype : real_dtype(dtype));
  if (x.rank() > 0) {
    widths = diff(conform(moveaxis(widths, x.rank() == 1 ? 0 : axis, -1), -1, count, complaint));
  }
  const auto width = [&](const Size& start, const Size& taken) {
    return x.rank() == 0 ? widths : slice(widths, -1, start, taken, 2);
  };
  const auto sample = [&](const Size& start, const Size& taken) {
    return slice(samples, -1, start, taken, 2);
  };
  const Size pairs = (count - 1) / 2;
  const Array h0 = width(0, pairs);
  const Array h1 = width(1, pairs);
  const Array growth = x.rank() == 0 ? Array(1) : ratio(h1, h0);
  const Array decline = x.rank() == 0 ? Array(1) : ratio(h0, h1);
  const Array middle = x.rank() == 0 ? Array(4) : ratio(h0 + h1, h0) * ratio(h0 + h1, h1);
  const Array areas = (h0 + h1) / 6 *
                      (sample(0, pairs) * (2 - growth) + sample(1, pairs) * middle +
                       sample(2, pairs) * (2 - decline));
  Array paired = sum(areas, Axes{-1});
  const Size spare = count - 1 - pairs * 2;
  if (spare == 0) {
    return paired;
  }
  const Size back2 = max_size(count - 2, 0);
  const Size back3 = max_size(count - 3, 0);
  const Array before = width(back3, spare);
  const Array last = width(back2, spare);
  const Array y1 = sample(back2, spare);
  const Array y2 = sample(count - 1, spare);
  const Array share = ratio(last, before + last);
  const Array parabola =
      y2 * share * (2 * last + 3 * before) +
      ratio(last, before) * (y1 * (last + 3 * before) - sample(back3, spare) * share * last);
  return paired + sum(where(equal(count, 2), last * (y1 + y2) / 2, parabola / 6), Axes{-1});
}

}  // namespace pullback::integrate

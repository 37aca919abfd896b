// What the interpolators share. A table has an entry of any shape for each knot or piece.
//
// Each interpolator is one `searchsorted`, then gathers and a smooth formula. So a solve or an
// integral sees each knot as a switch, and a query costs the entries that it reads.
#pragma once

#include <cstdint>
#include <string_view>

#include "pullback/core/function_ref.h"
#include "pullback/graph/array.h"

namespace pullback::interpolate {

// Beyond its ends a function is NaN, continues its outer pieces, or repeats.
enum class Extrapolate : std::uint8_t { no, yes, periodic };

namespace detail {

using namespace pullback::detail;

// `x`, with `rank` more axes of size 1 for those of an entry.
Array for_entries(const Array& x, int rank);

// `x` in the real dtype of the precision that it and the `others` have together. Raises TypeError
// if it is complex.
Array as_places(std::string_view caller, std::string_view name, const Array& x,
                const Arrays& others = {});
// The same, and it must be a vector of at least `fewest`.
Array as_knots(std::string_view caller, std::string_view name, const Array& x, const Arrays& others,
               const Size& fewest);

// A function of one variable, with its outer pieces continued.
struct Curve {
  Array first;
  Array last;
  bool descends = false;
  // Its result has the axes of the points, and then those of an entry.
  FunctionRef<Array(const Array&)> at;
};

// The curve at `x`, whose axes are placed at `axis` among those of an entry. NaN gives NaN.
Array evaluate(const Curve& curve, const Array& x, Extrapolate extrapolate, int axis);

// The integral of a function with the period from `first` to `last`, given those `within` it.
Array integrate_periodic(const Array& first, const Array& last, const Array& a, const Array& b,
                         FunctionRef<Array(const Array&, const Array&)> within);

// A limit of integration, which must have one element.
Array as_limit(const Array& x, const Array& knots);

void require_order(int nu);
// `-nu`. Raises ValueError for the one `int` that has no opposite.
int opposite_order(int nu);
// The work grows as the square of `nu`, and 1 / nu! underflows long before the limit of 1000.
void require_few_integrations(int nu);

}  // namespace detail
}  // namespace pullback::interpolate

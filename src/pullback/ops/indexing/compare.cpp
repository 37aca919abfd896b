#include "pullback/ops/indexing/compare.h"

#include "pullback/ops/elementwise/arithmetic.h"
#include "pullback/ops/elementwise/math.h"
#include "pullback/ops/indexing/places.h"
#include "pullback/ops/indexing/search.h"
#include "pullback/ops/indexing/take.h"
#include "pullback/ops/reduce/reduce.h"
#include "pullback/ops/shape/create.h"
#include "pullback/ops/shape/size.h"

namespace pullback {
namespace {

// A sorted line is partitioned at every place, and sorting by digits is about linear.
Array partitioned(std::string_view caller, decltype(sort) arrange, const Array& x, const Array& kth,
                  std::optional<int> axis) {
  const Array line = axis ? x : ravel(x);
  const int along = detail::checked_axis(caller, axis.value_or(0), line.rank());
  if (kth.rank() > 1 || kth.dtype() == DType::boolean) {
    throw ValueError(caller, ": `kth` must be an integer or a vector of them, but is ", kth.type(),
                     ".");
  }
  const Array places = detail::as_indices(caller, "kth", kth);
  const Array length = line.shape(along);
  detail::require(all((places >= -length) & (places < length)) | (length == 0), ErrorKind::value,
                  text(caller, ": `kth` is out of bounds for an axis of size {}."), {length});
  return arrange(line, along, false);
}

// A whole number for each element that is among the ascending `sorted`, which only its equals
// share. Any other gets -1.
Array label_in(const Array& sorted, const Array& x) {
  const Array place = searchsorted(sorted, x);
  const Array padded = concat({sorted, zeros({1}, sorted.dtype())});
  return where(less(place, sorted.shape(0)) & (take(padded, place) == x), place, -1);
}

}  // namespace

Array partition(const Array& x, const Array& kth, std::optional<int> axis) {
  return partitioned("partition", sort, x, kth, axis);
}

Array argpartition(const Array& x, const Array& kth, std::optional<int> axis) {
  return partitioned("argpartition", argsort, x, kth, axis);
}

Array isin(const Array& x, const Array& members) {
  const Array table = ravel(members);
  if (!x.is_complex() && !members.is_complex()) {
    return label_in(sort(table), x.with_weak(false)) >= 0;
  }
  const Array reals = sort(real(table));
  const Array imaginaries = sort(imag(table));
  const auto label = [&](const Array& z) {
    const Array first = label_in(reals, real(z).with_weak(false));
    const Array second = label_in(imaginaries, imag(z).with_weak(false));
    return where(minimum(first, second) < 0, -1, multiply(first, table.shape(0)) + second);
  };
  const Array labels = label(x);
  return (labels >= 0) & isin(labels, label(table));
}

// Open sizes may differ when the program runs, so only the part that both have is compared.
Array array_equal(const Array& a, const Array& b, bool equal_nan) {
  if (a.rank() != b.rank()) {
    return zeros({}, DType::boolean);
  }
  Array left = a.with_weak(false);
  Array right = b.with_weak(false);
  Array fits = true;
  for (int axis = 0; axis < a.rank(); ++axis) {
    if (a.shape(axis) != b.shape(axis)) {
      const Size common = min_size(a.shape(axis), b.shape(axis));
      left = slice(left, axis, 0, common);
      right = slice(right, axis, 0, common);
      fits = fits & equal(a.shape(axis), b.shape(axis));
    }
  }
  return fits & all(equal_nan ? (left == right) | (isnan(left) & isnan(right)) : left == right);
}

Array iscomplex(const Array& x) { return imag(x) != 0; }
Array isreal(const Array& x) { return imag(x) == 0; }

}  // namespace pullback

#include "pullback/ops/shape/piece_formulas.h"

#include <algorithm>
#include <map>

#include "pullback/ops/shape/overlay.h"

namespace pullback::detail {
namespace {

Sweep margin_sweep(ValueType type, int axis, std::int64_t first, std::int64_t end) {
  type.shape.end()[axis].fixed = end - first;
  return {type.shape, [=, dtype = type.dtype](Elements& in, Place index) {
            index.end()[axis] = index.end()[axis] + first;
            return Term{index, in.program().literal(dtype, 0)};
          }};
}

}  // namespace

bool range_fits(std::int64_t start, std::int64_t step, std::int64_t count, std::int64_t length) {
  const std::int64_t room = step > 0 ? (length - 1 - start) / step : start / -step;
  return count <= 0 || (start >= 0 && start < length && count - 1 <= room);
}

PlaceFunction range_places(Extent length, Extent count, int axis, std::optional<std::int64_t> start,
                           std::int64_t step) {
  if (!start || !length.is_fixed() || !count.is_fixed() ||
      !range_fits(*start, step, count.fixed, length.fixed)) {
    return {};
  }
  return [axis, step, first = *start](Elements& /*in*/, Place place) {
    place.end()[axis] = place.end()[axis] * step + first;
    return place;
  };
}

// A piece that meets no earlier one is set, and only what those leave uncovered is cleared.
void lower_pieces(Formula& formula, std::size_t count, int axis, std::int64_t step) {
  const ValueType& whole = formula.outputs[0];
  std::map<std::int64_t, std::int64_t> covered;  // The ends of the ranges, by their starts.
  std::vector<Sweep> set;
  std::vector<Sweep> added;
  std::vector<Span> spans;
  for (std::size_t i = 0; i < count; ++i) {
    const Extents& shape = formula.inputs[i].shape;
    const PlaceFunction place = range_places(whole.shape.end()[axis], shape.end()[axis], axis,
                                             formula.integers[count + i], step);
    if (!place || whole.dtype == DType::boolean) {
      return;
    }
    const std::int64_t start = formula.integers[count + i].value_or(0);
    const std::int64_t end = start + shape.end()[axis].fixed;
    const auto next = covered.lower_bound(end);
    const bool is_apart =
        step == 1 ? next == covered.begin() || std::prev(next)->second <= start : i == 0;
    if (is_apart && step == 1) {
      covered[start] = end;
    }
    const auto term = [place, i](Elements& in, const Place& index) {
      return Term{place(in, index), in.at(i, index)};
    };
    (is_apart ? set : added).push_back({shape, term, is_apart ? Fold::none : Fold::add});
    spans.push_back({i, start, is_apart ? Fold::none : Fold::add});
  }
  // A piece that is set may follow one that is added into the same places.
  for (std::size_t i = 1; i < count && !added.empty(); ++i) {
    spans[i].fold = Fold::add;
  }
  if (step == 1 && lower_overlay(formula, whole.shape.size() + axis, std::move(spans))) {
    return;
  }
  std::vector<Sweep> sweeps;
  std::int64_t first = 0;
  covered[whole.shape.end()[axis].fixed] = 0;
  for (const auto& [start, end] : covered) {
    if (start > first) {
      sweeps.push_back(margin_sweep(whole, axis, first, start));
    }
    first = end;
  }
  sweeps.insert(sweeps.end(), set.begin(), set.end());
  sweeps.insert(sweeps.end(), added.begin(), added.end());
  formula.pieces(std::move(sweeps));
}

}  // namespace pullback::detail

#include "pullback/ops/indexing/index_formulas.h"

#include <algorithm>

#include "pullback/ops/shape/overlay.h"
#include "pullback/ops/shape/piece_formulas.h"

namespace pullback::detail {

Pick::Pick(Elements& in, std::size_t input, std::size_t indices_rank, Place index, std::size_t axis,
           const Extent& length)
    : place(std::move(index)) {
  Place where(place.begin(), place.begin() + static_cast<std::ptrdiff_t>(indices_rank) - 1);
  where.push_back(place[axis]);
  const Scalar given = in.at(input, where);
  is_valid = (given >= 0) & (given < in.bound(length, given));
  place[axis] = select(is_valid, given, 0);
}

PlaceFunction picked_range(const Formula& formula, std::size_t input, std::size_t axis,
                           const Extent& length) {
  const std::optional<Progression>& indices = formula.progressions[input];
  if (!indices || indices->step == 0) {
    return {};
  }
  const int from_end = static_cast<int>(axis) - static_cast<int>(formula.outputs[0].shape.size());
  return range_places(length, formula.inputs[input].shape[0], from_end, indices->first,
                      indices->step);
}

void lower_scatter(Formula& formula, Scatter scatter) {
  // Comparing each index with so few places is quicker than going to its own, and it fuses.
  constexpr std::int64_t most_comparisons = 8;
  const auto [values, axis, fold] = scatter;
  const DType dtype = formula.outputs[0].dtype;
  const Extent length = formula.outputs[0].shape[axis];
  const Extent count = formula.inputs[values].shape[axis];
  const std::size_t rank = formula.inputs[values + 1].shape.size();
  if (dtype == DType::boolean && fold != Fold::none) {
    return;
  }
  const auto pick = [=](Elements& in, const Place& index) {
    Pick picked(in, scatter.first_input + 1, rank, index, scatter.axis, length);
    if (scatter.fold != Fold::add) {
      in.program().fail_if(~picked.is_valid);
    }
    return picked;
  };
  if (length.is_fixed() && count.is_fixed() &&
      count.fixed <= most_comparisons / std::max<std::int64_t>(length.fixed, 1)) {
    formula.map([=](Elements& in, const Place& index) {
      Scalar total = scatter.first_input > 0 ? in.at(0, index) : in.program().literal(dtype, 0);
      for (std::int64_t k = 0; k < count.fixed; ++k) {
        Place source = index;
        source[scatter.axis] = in.program().integer_literal(DType::int64, k);
        const Pick picked = pick(in, source);
        total = select(picked.is_valid & (picked.place[scatter.axis] == index[scatter.axis]),
                       folded(scatter.fold, total, in.at(scatter.first_input, source)), total);
      }
      return total;
    });
    return;
  }
  const PlaceFunction range = picked_range(formula, values + 1, axis, length);
  if (const auto& indices = formula.progressions[values + 1];
      range && indices->step == 1 &&
      lower_overlay(formula, axis, {{values, indices->first, fold}}) && values == 0) {
    return;
  }
  const auto term = [=](Elements& in, const Place& index) {
    const Scalar value = in.at(scatter.first_input, index);
    if (range) {
      return Term{range(in, index), value};
    }
    const Pick picked = pick(in, index);
    return Term{picked.place,
                scatter.fold == Fold::add ? select(picked.is_valid, value, -0.0) : value};
  };
  Sweep sweep{formula.inputs[values].shape, term, fold};
  values > 0 ? formula.update(std::move(sweep)) : formula.scatter(std::move(sweep));
}

}  // namespace pullback::detail

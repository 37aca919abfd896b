#include "pullback/graph/formula.h"

#include <algorithm>

namespace pullback::detail {

namespace {

// Of an index along an axis of `length`. A test that cannot fail is left out.
Scalar is_within(Elements& in, Scalar index, std::int64_t first, std::int64_t end,
                 std::int64_t length) {
  const auto truth = [&in](bool holds) {
    return in.program().literal(DType::boolean, holds ? 1 : 0);
  };
  if (const std::optional<double> known = in.program().literal_value(index)) {
    return truth(*known >= static_cast<double>(first) && *known < static_cast<double>(end));
  }
  return (first > 0 ? index >= in.size({first}) : truth(true)) &
         (end < length ? index < in.size({end}) : truth(true));
}

bool suits_overlay(const Formula& formula, std::size_t axis, const std::vector<Span>& spans) {
  constexpr std::size_t most_spans = 6;
  constexpr std::int64_t least_length = 17;
  constexpr double least_volume = 4096;
  const Extents& shape = formula.outputs[0].shape;
  double volume = 1;
  for (const Extent& extent : shape) {
    volume *= extent.is_fixed() ? static_cast<double>(extent.fixed) : least_volume;
  }
  const auto is_most = [&](const Span& span) {
    return formula.inputs[span.input].shape[axis].fixed >= shape[axis].fixed / 4 * 3;
  };
  return shape[axis].is_fixed() && shape[axis].fixed >= least_length && volume >= least_volume &&
         spans.size() <= most_spans && std::ranges::any_of(spans, is_most);
}

}  // namespace

Place same_place(Elements& /*in*/, const Place& place) { return place; }

Pick::Pick(Elements& in, std::size_t input, std::size_t indices_rank, Place index, std::size_t axis,
           const Extent& length)
    : place(std::move(index)) {
  Place where(place.begin(), place.begin() + static_cast<std::ptrdiff_t>(indices_rank) - 1);
  where.push_back(place[axis]);
  const Scalar given = in.at(input, where);
  is_valid = (given >= 0) & (given < in.size(length));
  place[axis] = select(is_valid, given, 0);
}

PlaceFunction picked_range(const Formula& formula, std::size_t input, std::size_t axis,
                           const Extent& length) {
  const std::optional<Progression>& indices = formula.progressions[input];
  if (!indices || indices->step == 0 || !length.is_fixed()) {
    return {};
  }
  const std::int64_t last =
      indices->first + indices->step * (formula.inputs[input].shape[0].fixed - 1);
  if (std::min(indices->first, last) < 0 || std::max(indices->first, last) >= length.fixed) {
    return {};
  }
  return [axis, range = *indices](Elements& /*in*/, Place place) {
    place[axis] = place[axis] * range.step + range.first;
    return place;
  };
}

bool lower_overlay(Formula& formula, std::size_t axis, std::vector<Span> spans) {
  if (!suits_overlay(formula, axis, spans)) {
    return false;
  }
  std::vector<std::int64_t> ends;
  ends.reserve(spans.size());
  for (const Span& span : spans) {
    ends.push_back(span.first + formula.inputs[span.input].shape[axis].fixed);
  }
  formula.overlays = true;
  formula.map([axis, ends, spans = std::move(spans), type = formula.outputs[0]](
                  Elements& in, const Place& index) {
    Scalar total = spans[0].input > 0 ? in.at(0, index) : in.program().literal(type.dtype, 0);
    for (std::size_t k = 0; k < spans.size(); ++k) {
      const auto [input, first, fold] = spans[k];
      const Scalar covers = is_within(in, index[axis], first, ends[k], type.shape[axis].fixed);
      Place place = index;
      const bool is_single = ends[k] == first + 1;
      place[axis] = is_single ? in.size({0}) : index[axis] + -first;
      const Scalar value = is_single ? in.at(input, place) : in.at_if(covers, input, place);
      total = select(covers, folded(fold, total, value), total);
    }
    return total;
  });
  return true;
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

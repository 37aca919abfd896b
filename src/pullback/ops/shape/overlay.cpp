#include "pullback/ops/shape/overlay.h"

#include <algorithm>

namespace pullback::detail {
namespace {

// Of an index along an axis of `length`. A test that cannot fail is left out.
Scalar is_within(Elements& in, Scalar index, std::int64_t first, std::int64_t end,
                 std::int64_t length) {
  const Scalar always = in.program().literal(DType::boolean, 1);
  return (first > 0 ? index >= in.bound({first}, index) : always) &
         (end < length ? index < in.bound({end}, index) : always);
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
      place[axis] =
          is_single ? in.program().integer_literal(DType::int64, 0) : index[axis] + -first;
      const Scalar value = is_single ? in.at(input, place) : in.at_if(covers, input, place);
      total = select(covers, folded(fold, total, value), total);
    }
    return total;
  });
  return true;
}

}  // namespace pullback::detail

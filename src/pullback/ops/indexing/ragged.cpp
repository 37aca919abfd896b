#include "pullback/ops/indexing/ragged.h"

#include <algorithm>
#include <utility>

#include "pullback/graph/node.h"
#include "pullback/ops/complex/complex.h"
#include "pullback/ops/elementwise/arithmetic.h"
#include "pullback/ops/families.h"
#include "pullback/ops/shape/size.h"

namespace pullback::detail {
namespace {

// The identity on a count that is about to become a size.
class RaggedLength final : public Named<"ragged_length", FlatOp> {
 public:
  explicit RaggedLength(std::string refusal) : refusal_(std::move(refusal)) {}

  ArrayTypes infer(const Arrays& inputs) const override { return {inputs[0].type()}; }
  Tensors evaluate(const Tensors& inputs, const TensorTypes& /*types*/) const override {
    return inputs;
  }
  Arrays batch(const Arrays& /*inputs*/, const Flags& /*batched*/,
               const Size& /*members*/) const override {
    throw ShapeError(refusal_);
  }

 private:
  std::string refusal_;
};

// The identity on its first input. The others are that array's first and last slices along its
// ragged axis, and its length. The axis counts from the end.
class Ragged final : public Named<"ragged", TrailingOp> {
 public:
  explicit Ragged(int axis) : axis(axis) {}

  std::string attributes() const override { return text("axis=", axis); }
  ArrayTypes infer(const Arrays& inputs) const override { return {inputs[0].type()}; }
  Tensors evaluate(const Tensors& inputs, const TensorTypes& /*types*/) const override {
    return {inputs[0]};
  }
  Arrays simplify(const Arrays& inputs) const override { return {inputs[0]}; }
  Arrays on_complex(const Arrays& inputs) const override {
    const auto of = [&](Array (*part)(const Array&)) {
      return apply_op(shared_from_this(),
                      {part(inputs[0]), part(inputs[1]), part(inputs[2]), inputs[3]})[0];
    };
    return {Array::of_parts(of(real), of(imag))};
  }
  Arrays jvp(const Primal& /*primal*/, const Arrays& tangents) const override {
    return {tangents[0]};
  }
  Cotangents vjp(const Primal& /*primal*/, const Arrays& cotangents,
                 const Flags& wanted) const override {
    Cotangents pulled(wanted.size());
    pulled[0] = wanted[0] ? cotangents[0] : Array();
    return pulled;
  }

  const int axis;
};

template <class Kind>
bool is(const Index& index) {
  return std::holds_alternative<Kind>(index);
}

bool is_whole(const Index& index) {
  const auto* range = std::get_if<Range>(&index);
  return range != nullptr && !range->start && !range->stop && range->step == 1;
}

// One integer or range for each axis. Empty if the indices are of other kinds, or do not fit.
Indices for_each_axis(Indices indices, int rank) {
  auto rest = std::ranges::find_if(indices, is<Ellipsis>);
  rest = rest == indices.end() ? rest : indices.erase(rest);
  const auto is_basic = [](const Index& item) { return is<std::int64_t>(item) || is<Range>(item); };
  if (std::ssize(indices) > rank || !std::ranges::all_of(indices, is_basic)) {
    return {};
  }
  indices.insert(rest, rank - indices.size(), Range{});
  return indices;
}

}  // namespace

Size unmapped_size(const Array& count, const std::string& refusal) {
  return Size(apply_new<RaggedLength>({count}, refusal));
}

Arrays ragged(const Array& count, FunctionRef<Arrays(const Size& count)> whole,
              FunctionRef<Arrays(bool last)> end, const Axes& axes, const std::string& refusal) {
  if (count.has_value()) {
    return whole(Size(count));
  }
  Arrays wholes = whole(unmapped_size(count, refusal));
  const Arrays first = end(false);
  const Arrays last = end(true);
  for (std::size_t i = 0; i < wholes.size(); ++i) {
    wholes[i] =
        apply_new<Ragged>({wholes[i], first[i], last[i], count}, axes[i] - wholes[i].rank());
  }
  return wholes;
}

Array index_ragged(const Array& x, const Indices& indices) {
  if (x.is_complex()) {
    const Array first = index_ragged(x.part(0), indices);
    const Array second = first.defined() ? index_ragged(x.part(1), indices) : Array();
    return second.defined() ? Array::of_parts(first, second) : Array();
  }
  const auto* source = x.has_value() ? nullptr : producer<Ragged>(x);
  Indices each = source != nullptr ? for_each_axis(indices, x.rank()) : Indices();
  if (each.empty()) {
    return {};
  }
  const Arrays& parts = x.node()->inputs;
  const auto along = each.end() + source->axis;
  if (is_whole(*along)) {
    const auto axis = static_cast<int>(-std::count_if(along, each.end(), is<Range>));
    return apply_new<Ragged>(
        {index(parts[0], each), index(parts[1], each), index(parts[2], each), parts[3]}, axis);
  }
  const auto* place = std::get_if<std::int64_t>(&*along);
  if (place == nullptr || (*place != 0 && *place != -1)) {
    return {};
  }
  require(parts[3] > 0, ErrorKind::index,
          text("indexing: index ", *place, " is out of range for an axis of size 0."));
  return index(parts[*place == 0 ? 1 : 2], each);
}

}  // namespace pullback::detail

// Joining arrays.
#include <algorithm>
#include <utility>

#include "pullback/core/slices.h"
#include "pullback/graph/formula.h"
#include "pullback/graph/node.h"
#include "pullback/ops/elementwise/arithmetic.h"
#include "pullback/ops/families.h"
#include "pullback/ops/indexing/reindexing.h"
#include "pullback/ops/shape/makers.h"
#include "pullback/ops/shape/overlay.h"
#include "pullback/ops/shape/shape.h"
#include "pullback/ops/shape/size.h"

namespace pullback {
namespace {

// Inputs: the parts, then the sum of their lengths.
class Concat final : public Named<"concat", MovingOp>, public detail::Reindexing {
 public:
  explicit Concat(int axis_from_end) : Named(1), axis_(axis_from_end) {}

  int axis() const { return axis_; }
  std::string attributes() const override { return text("axis=", axis_); }

  ArrayTypes infer(const Arrays& inputs) const override {
    ArrayType type = inputs[0].type();
    type.shape.end()[axis_] = Size(inputs.back());
    return {type};
  }

  Tensors evaluate(const Tensors& inputs, const TensorTypes& types) const override {
    const Tensor joined = Tensor::empty(types[0]);
    std::int64_t start = 0;
    for (auto part = inputs.begin(); part != inputs.end() - 1; ++part) {
      if (part->dim(axis_) > joined.dim(axis_) - start) {  // A sum of open sizes has wrapped.
        throw ShapeError("concat: the result has too many elements.");
      }
      joined.view(part->dims(), joined.strides(), start * joined.stride(axis_)).assign(*part);
      start += part->dim(axis_);
    }
    return {joined};
  }

  Cotangents vjp(const Primal& primal, const Arrays& cotangents,
                 const Flags& wanted) const override {
    Cotangents results(wanted.size());
    Size start = 0;
    for (std::size_t i = 0; i + 1 < wanted.size(); ++i) {
      const Size& length = primal.inputs[i].shape(axis_);
      if (wanted[i]) {
        results[i] = slice(cotangents[0], axis_, start, length);
      }
      start = start + length;
    }
    return results;
  }

  std::vector<int> slicewise(const Arrays& inputs, int axis) const override {
    return axis == inputs[0].rank() + axis_ ? std::vector<int>() : operands_along(inputs, axis);
  }

  void lower(Formula& formula) const override {
    std::vector<Sweep> sweeps;
    const std::size_t axis = formula.outputs[0].shape.size() + axis_;
    std::int64_t start = 0;
    for (std::size_t i = 0; i + 1 < formula.inputs.size(); ++i) {
      const Extents& shape = formula.inputs[i].shape;
      if (!shape[axis].is_fixed()) {
        return;
      }
      sweeps.push_back({shape, [=](Elements& in, const Place& index) {
                          Place place = index;
                          place[axis] = index[axis] + start;
                          return Term{place, in.at(i, index)};
                        }});
      start += shape[axis].fixed;
    }
    // A shift by one place takes one load under a mask. More of those cost more than a copy.
    const std::int64_t first = formula.inputs[0].shape[axis].fixed;
    const bool shifts = sweeps.size() == 2 && (first == 1 || first == start - 1);
    if (!shifts || !detail::lower_overlay(formula, axis, {{0, 0}, {1, first}})) {
      formula.pieces(std::move(sweeps));
    }
  }

  Arrays source_indices(const Arrays& inputs, int axis, const Array& indices) const override {
    Arrays sources(axis == inputs[0].rank() + axis_ ? inputs.size() : 0);
    Size start = 0;
    for (std::size_t i = 0; i + 1 < sources.size(); ++i) {
      const Size end = start + inputs[i].shape(axis);
      sources[i] = where((indices >= start) & (indices < end), indices - start, detail::no_slice);
      start = end;
    }
    return sources;
  }

 private:
  int axis_;
};

// Checks every axis but `axis`, which counts from the front.
Array join(std::string_view caller, const Arrays& originals, Arrays parts, int axis) {
  const DType dtype = result_type(originals);
  Shape shape = parts[0].shape();
  Size total = 0;
  for (std::size_t i = 0; i < parts.size(); ++i) {
    shape[axis] = axis < parts[i].rank() ? parts[i].shape(axis) : 0;
    parts[i] = conform(astype(parts[i], dtype), shape, [&] {
      return text(caller, ": array 0 has shape ", originals[0].shape(), " but array ", i, " has ",
                  originals[i].shape());
    });
    total = total + shape[axis];
  }
  if (parts.size() == 1) {
    return parts[0];
  }
  parts.push_back(total);
  return apply_new<Concat>(std::move(parts), axis - static_cast<int>(shape.size()));
}

}  // namespace

Arrays detail::parts_joined_in(const Array& x, int axis) {
  const auto* op = producer<Concat>(x);
  const Arrays& inputs = x.node()->inputs;
  return op != nullptr && op->axis() == axis ? Arrays(inputs.begin(), inputs.end() - 1) : Arrays();
}

Array concat(const Arrays& arrays, int axis) {
  if (arrays.empty()) {
    throw ValueError("concat: there must be at least one array.");
  }
  Arrays parts = arrays;
  for (Array& part : parts) {
    part = part.rank() == 0 ? expand_dims(part) : part;
  }
  axis = detail::checked_axis("concat", axis, parts[0].rank());
  return join("concat", arrays, std::move(parts), axis);
}

Array stack(const Arrays& arrays, int axis) {
  if (arrays.empty()) {
    throw ValueError("stack: there must be at least one array.");
  }
  axis = detail::checked_axis("stack", axis, arrays[0].rank() + 1);
  Arrays parts;
  parts.reserve(arrays.size() + 1);
  for (const Array& x : arrays) {
    parts.push_back(expand_dims(x, std::min(axis, x.rank())));
  }
  return join("stack", arrays, std::move(parts), axis);
}

}  // namespace pullback

// Permuting, repeating, adding and dropping axes: one operation, which only changes strides.
#include <algorithm>
#include <numeric>
#include <utility>

#include "pullback/core/stored_slices.h"
#include "pullback/graph/formula.h"
#include "pullback/graph/lists.h"
#include "pullback/graph/node.h"
#include "pullback/ops/families.h"
#include "pullback/ops/reduce/reduce.h"
#include "pullback/ops/shape/repeated_axes.h"
#include "pullback/ops/shape/shape.h"
#include "pullback/ops/shape/size.h"

namespace pullback {
namespace {

using detail::checked_axis;
using detail::new_axis;
using detail::rearrange;

Axes all_axes(int rank) {
  Axes axes(rank);
  std::iota(axes.begin(), axes.end(), 0);
  return axes;
}

// Inputs: x, then a size for each new axis.
class Rearrange final : public Named<"rearrange", MovingOp> {
 public:
  explicit Rearrange(Axes sources)
      : Named(std::count(sources.begin(), sources.end(), new_axis)), sources_(std::move(sources)) {}

  const Axes& sources() const { return sources_; }

  std::string attributes() const override { return to_text(sources_); }
  OpTraits traits() const override { return {.mergeable = true, .reads_slices = true}; }
  Algebra algebra() const override {
    return {
        .linearity = Linearity::additive, .origin = Origin::rearranged, .sign = ResultSign::kept};
  }

  ArrayTypes infer(const Arrays& inputs) const override {
    ArrayType type{inputs[0].dtype(), {}};
    std::size_t next = 1;
    for (const int source : sources_) {
      type.shape.push_back(source == new_axis ? Size(inputs[next++]) : inputs[0].shape(source));
    }
    return {type};
  }

  Tensors evaluate(const Tensors& inputs, const TensorTypes& types) const override {
    if (inputs[0].slices() != nullptr) {
      return {of_slices(inputs[0], types[0])};
    }
    Dims strides(sources_.size());
    for (std::size_t j = 0; j < sources_.size(); ++j) {
      strides[j] = sources_[j] == new_axis ? 0 : inputs[0].stride(sources_[j]);
    }
    return {inputs[0].view(types[0].dims, std::move(strides))};
  }

  // Sums over the repeats, and puts the axes back.
  Cotangents vjp(const Primal& primal, const Arrays& cotangents,
                 const Flags& wanted) const override {
    Axes summed;
    Axes inverse(primal.inputs[0].rank(), new_axis);
    for (int j = 0; j < std::ssize(sources_); ++j) {
      if (sources_[j] != new_axis) {
        inverse[sources_[j]] = j - static_cast<int>(summed.size());
      } else if (cotangents[0].shape(j) != 1) {
        summed.push_back(j);
      }
    }
    const Shape ones(std::count(inverse.begin(), inverse.end(), new_axis), 1);
    Cotangents results(wanted.size());
    results[0] = rearrange(sum(cotangents[0], summed), inverse, ones);
    return results;
  }

  Arrays batch(const Arrays& inputs, const Flags& batched, const Size& /*members*/) const override {
    detail::require_shared_sizes(*this, batched, 1);
    Axes sources{0};
    for (const int source : sources_) {
      sources.push_back(source == new_axis ? new_axis : source + 1);
    }
    return {apply_new<Rearrange>(inputs, std::move(sources))};
  }

  std::vector<int> slicewise(const Arrays& inputs, int axis) const override {
    std::vector<int> needs(inputs.size(), whole_input);
    if (sources_[axis] == new_axis) {
      needs[1 + std::count(sources_.begin(), sources_.begin() + axis, new_axis)] = extent_input;
    } else {
      needs[0] = sources_[axis];
    }
    return needs;
  }

  void lower(Formula& formula) const override {
    formula.view([this, rank = formula.inputs[0].shape.size()](Elements& in, const Place& index) {
      Place place(rank, in.program().integer_literal(DType::int64, 0));
      for (std::size_t j = 0; j < sources_.size(); ++j) {
        if (sources_[j] != new_axis) {
          place[sources_[j]] = index[j];
        }
      }
      return place;
    });
  }

  // Two in a row are one.
  Arrays simplify(const Arrays& inputs) const override {
    const auto* first = detail::producer<Rearrange>(inputs[0]);
    if (first == nullptr) {
      return {};
    }
    const Shape shape = infer(inputs)[0].shape;
    Axes sources;
    Shape sizes;
    for (std::size_t j = 0; j < sources_.size(); ++j) {
      sources.push_back(sources_[j] == new_axis ? new_axis : first->sources_[sources_[j]]);
      if (sources.back() == new_axis) {
        sizes.push_back(shape[j]);
      }
    }
    return {rearrange(inputs[0].node()->inputs[0], std::move(sources), sizes)};
  }

 private:
  Tensor of_slices(const Tensor& stored, TensorType type) const {
    const auto moved = std::find(sources_.begin(), sources_.end(), stored.slices()->axis);
    if (moved == sources_.end()) {
      return evaluate({stored.dense(name())}, {type})[0];
    }
    const auto axis = static_cast<int>(moved - sources_.begin());
    type.dims[axis] = stored.slices()->indices.size();
    return detail::with_values(stored, evaluate({stored.slices()->values}, {type})[0], axis);
  }

  Axes sources_;
};

}  // namespace

int detail::checked_axis(std::string_view caller, int axis, int rank) {
  if (axis < -rank || axis >= rank) {
    throw ShapeError(caller, ": axis ", axis, " is out of range for ", rank, " axes.");
  }
  return axis < 0 ? axis + rank : axis;
}

Array detail::rearrange(const Array& x, Axes sources, const Shape& sizes) {
  if (sizes.empty() && sources == all_axes(x.rank())) {
    return x.with_weak(false);
  }
  Arrays inputs{x};
  for (const Size& size : sizes) {
    if (size.is_fixed() && size.fixed() < 0) {
      throw ShapeError("The shape ", sizes, " has a negative size.");
    }
    inputs.push_back(size);
  }
  return apply_new<Rearrange>(std::move(inputs), std::move(sources));
}

Array detail::repeated_scalar(const Array& x) {
  if (x.rank() == 0) {
    return {};
  }
  if (x.is_traced()) {
    const bool repeats = producer<Rearrange>(x) != nullptr && x.node()->inputs[0].rank() == 0;
    return repeats ? x.node()->inputs[0] : Array();
  }
  const Tensor& value = x.value();
  const bool repeats =
      value.size() > 0 && value.slices() == nullptr && value.strides() == Dims(value.rank());
  return repeats ? Array(value.view({}, {})) : Array();
}

Flags detail::repeated_axes(const Array& x) {
  Flags repeated(x.rank());
  const auto* maker = x.is_traced() ? producer<Rearrange>(x) : nullptr;
  const bool is_known = !x.is_traced() && x.value().slices() == nullptr && x.value().size() > 0;
  for (int axis = 0; axis < x.rank() && (is_known || maker != nullptr); ++axis) {
    repeated[axis] = x.shape(axis) != 1 &&
                     (is_known ? x.value().stride(axis) == 0 : maker->sources()[axis] == new_axis);
  }
  return repeated;
}

Array detail::without_repeats(const Array& x, const Flags& axes) {
  Flags kept = axes;
  kept.flip();
  if (!x.is_traced()) {
    const Tensor& value = x.value();
    return Array(value.view(chosen(value.dims(), kept), chosen(value.strides(), kept)));
  }
  const Axes& sources = producer<Rearrange>(x)->sources();
  Shape sizes;
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (kept[axis] && sources[axis] == new_axis) {
      sizes.push_back(x.shape(axis));
    }
  }
  return rearrange(x.node()->inputs[0], chosen(sources, kept), sizes);
}

Array detail::with_repeats(const Array& x, const Flags& axes, const Shape& shape) {
  Axes sources;
  int next = 0;
  for (const bool repeated : axes) {
    sources.push_back(repeated ? new_axis : next++);
  }
  return rearrange(x, std::move(sources), chosen(shape, axes));
}

Array permute_dims(const Array& x, const Axes& axes) {
  if (std::ssize(detail::checked_axes("permute_dims", axes, x.rank())) != x.rank()) {
    throw ShapeError("permute_dims: ", axes, " must name each axis of ", x.shape(), " once.");
  }
  Axes sources = axes;
  for (int& source : sources) {
    source = checked_axis("permute_dims", source, x.rank());
  }
  return rearrange(x, std::move(sources));
}

Array moveaxis(const Array& x, int source, int destination) {
  source = checked_axis("moveaxis", source, x.rank());
  Axes sources = all_axes(x.rank());
  sources.erase(sources.begin() + source);
  sources.insert(sources.begin() + checked_axis("moveaxis", destination, x.rank()), source);
  return rearrange(x, std::move(sources));
}

Array swapaxes(const Array& x, int first, int second) {
  Axes sources = all_axes(x.rank());
  std::swap(sources[checked_axis("swapaxes", first, x.rank())],
            sources[checked_axis("swapaxes", second, x.rank())]);
  return rearrange(x, std::move(sources));
}

Array matrix_transpose(const Array& x) {
  if (x.rank() < 2) {
    throw ShapeError("matrix_transpose: `x` needs two axes, but has shape ", x.shape(), ".");
  }
  return swapaxes(x, -1, -2);
}

Array expand_dims(const Array& x, int axis) {
  Axes sources = all_axes(x.rank());
  sources.insert(sources.begin() + checked_axis("expand_dims", axis, x.rank() + 1), new_axis);
  return rearrange(x, std::move(sources), {1});
}

Array squeeze(const Array& x, const Axes& axes) {
  Array checked = x;
  Axes sources = all_axes(x.rank());
  for (const int axis : detail::checked_axes("squeeze", axes, x.rank())) {
    checked = conform(checked, axis, 1, [&] {
      return text("squeeze: axis ", axis, " of shape ", x.shape(), " must have size 1");
    });
    std::erase(sources, axis);
  }
  return rearrange(checked, std::move(sources));
}

}  // namespace pullback

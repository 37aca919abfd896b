#include "pullback/ops/fft/transforms.h"

#include "pullback/core/simd/clones.h"
#include "pullback/graph/sparsity_rules.h"
#include "pullback/ops/elementwise/arithmetic.h"
#include "pullback/ops/families.h"
#include "pullback/ops/shape/create.h"
#include "pullback/ops/shape/shape.h"
#include "pullback/ops/shape/size.h"

namespace pullback::detail {
namespace {

using Kind = Transform::Kind;

Dims with_parts(Dims dims) {
  dims.push_back(2);
  return dims;
}

Tensor part_of(const Tensor& z, int part) {
  return z.view(Dims(z.dims().begin(), z.dims().end() - 1),
                Dims(z.strides().begin(), z.strides().end() - 1), part);
}

// The row-major complex tensor of which these are the parts, if there is one.
Tensor whole_of(const Tensor& real, const Tensor& imag) {
  if (imag.data() != real.data() + size_of(real.dtype()) || real.strides() != imag.strides()) {
    return {};
  }
  Dims strides = real.strides();
  strides.push_back(1);
  const Tensor z = real.view(with_parts(real.dims()), std::move(strides));
  return z.is_contiguous() ? z : Tensor();
}

PULLBACK_FLAT_CLONES void interleave(const Tensor& real, const Tensor& imag, const Tensor& z) {
  dispatch_floating(z.dtype(), [&]<class T>(T) {
    const T* x = real.data<T>();
    const T* y = imag.data<T>();
    T* pairs = z.mutable_data<T>();
    const std::int64_t size = real.size();
#pragma omp simd
    for (std::int64_t i = 0; i < size; ++i) {
      pairs[2 * i] = x[i];
      pairs[2 * i + 1] = y[i];
    }
  });
}

// Scales the frequencies of half a spectrum that have a mirror image in the other half.
PULLBACK_FLAT_CLONES void scale_interior(const Tensor& z, int axis, std::int64_t period,
                                         double factor) {
  dispatch_floating(z.dtype(), [&]<class T>(T) {
    const std::int64_t inner = z.stride(axis);
    const std::int64_t end = (period + 1) / 2 * inner;
    const auto weight = static_cast<T>(factor);
    for (std::int64_t start = 0; start < z.size(); start += z.dim(axis) * inner) {
      T* line = z.mutable_data<T>() + start;
#pragma omp simd
      for (std::int64_t i = inner; i < end; ++i) {
        line[i] *= weight;
      }
    }
  });
}

// An operation on each line along an axis. It is linear, but does not say so: the masks of a
// derivative go through an additive operation as weights, and here weights cancel.
class LineOp : public LinearOp, public KeepsAxesApart {
 public:
  LineOp(std::size_t size_inputs, Transform transform, int axis)
      : LinearOp(size_inputs), transform(transform), axis(axis) {}

  std::string attributes() const override {
    constexpr std::string_view kinds[] = {"forward", "backward", "from_real",
                                          "to_real", "cosine",   "sine"};
    constexpr std::string_view scalings[] = {"", " / root", " / period"};
    return text(kinds[static_cast<int>(transform.kind)],
                transform.type > 0 ? text(" ", transform.type) : "",
                scalings[static_cast<int>(transform.scaling)], ", axis ", axis);
  }
  OpTraits traits() const override { return {.mergeable = true}; }
  Algebra algebra() const override { return {}; }

  std::vector<int> slicewise(const Arrays& inputs, int along) const override {
    const bool is_whole = transform.gives_complex() || along == inputs[0].rank() + axis;
    return is_whole ? std::vector<int>() : operands_along(inputs, along);
  }
  bool keeps_apart(const std::vector<Dims>& inputs, std::size_t /*input*/,
                   int along) const override {
    return along != std::ssize(inputs[0]) + axis;
  }

 protected:
  Transform transform;
  int axis;
};

Array apply_fourier(const Array& x, const Transform& transform, int axis, const Size& length,
                    double interior);

// Inputs: the parts of x, and the length of y. Outputs: the parts of y, as views of one tensor,
// which the next transform reads as it is.
//
// `forward` and `backward` are each other's transposes. So are `from_real` and `to_real`, but that
// the second counts the interior frequencies twice. So both have a factor for those.
class Fourier final : public Named<"fourier", LineOp> {
 public:
  Fourier(Transform transform, int axis, double interior)
      : Named(1, transform, axis), interior_(interior) {}

  std::string attributes() const override {
    return text(LineOp::attributes(), interior_ == 1 ? "" : text(", interior ", interior_));
  }

  ArrayTypes infer(const Arrays& inputs) const override {
    ArrayType type = inputs[0].type();
    type.shape.end()[axis] = Size(inputs.back());
    return ArrayTypes(transform.gives_complex() ? 2 : 1, type);
  }

  Tensors evaluate(const Tensors& inputs, const TensorTypes& types) const override {
    const auto& [dtype, dims] = types[0];
    if (inputs[0].size() == 0 || element_count(dims) == 0) {
      return Tensors(types.size(), Tensor::zeros(dtype, dims));
    }
    const int along = inputs[0].rank() + axis;
    Tensor x = transform.takes_complex() ? whole_of(inputs[0], inputs[1]) : inputs[0];
    const bool is_weighted = transform.kind == Kind::to_real && interior_ != 1;
    const bool is_own = !x.defined() || is_weighted;
    if (!x.defined()) {
      x = Tensor::empty(dtype, with_parts(inputs[0].dims()));
      interleave(inputs[0].contiguous(), inputs[1].contiguous(), x);
    } else if (is_weighted) {
      x = x.copy();
    }
    if (is_weighted) {
      scale_interior(x, along, dims[along], interior_);
    }
    if (!transform.gives_complex()) {
      const Tensor y = Tensor::empty(types[0]);
      transform_along(transform, x, y, along);
      return {y};
    }
    const Tensor y = is_own ? x : Tensor::empty(dtype, with_parts(dims));
    transform_along(transform, x, y, along);
    if (interior_ != 1) {
      scale_interior(y, along, x.dim(along), interior_);
    }
    return {part_of(y, 0), part_of(y, 1)};
  }

  Cotangents vjp(const Primal& primal, const Arrays& cotangents,
                 const Flags& /*wanted*/) const override {
    Array y_bar = or_zeros(cotangents[0], primal.outputs[0]);
    if (transform.gives_complex()) {
      y_bar = Array::of_parts(y_bar, or_zeros(cotangents[1], primal.outputs[1]));
    }
    const double factor = transform.kind == Kind::from_real ? 0.5
                          : transform.kind == Kind::to_real ? 2
                                                            : 1;
    const Array x_bar = apply_fourier(y_bar, dual(transform), axis, primal.inputs[0].shape(axis),
                                      interior_ * factor);
    return x_bar.is_complex() ? Cotangents{x_bar.part(0), x_bar.part(1), {}}
                              : Cotangents{x_bar, {}};
  }

 private:
  double interior_;
};

Array apply_fourier(const Array& x, const Transform& transform, int axis, const Size& length,
                    double interior) {
  const Arrays y =
      apply_op(std::make_shared<Fourier>(transform, axis, interior),
               x.is_complex() ? Arrays{x.part(0), x.part(1), length} : Arrays{x, length});
  return y.size() == 2 ? Array::of_parts(y[0], y[1]) : y[0];
}

// Each is a matrix of cosines or sines, after its ends have been halved, and the transposed matrix
// is that of the dual.
class Trigonometric final : public Named<"trigonometric_transform", LineOp> {
 public:
  Trigonometric(Transform transform, int axis) : Named(0, transform, axis) {}

  ArrayTypes infer(const Arrays& inputs) const override { return {inputs[0].type()}; }

  Tensors evaluate(const Tensors& inputs, const TensorTypes& types) const override {
    const Tensor& x = inputs[0];
    // The check of an open size may come later.
    if (x.size() == 0 ||
        (transform.kind == Kind::cosine && transform.type == 1 && x.dim(axis) < 2)) {
      return {x};
    }
    const Tensor y = Tensor::empty(types[0]);
    transform_along(transform, x, y, x.rank() + axis);
    return {y};
  }

  Cotangents vjp(const Primal& /*primal*/, const Arrays& cotangents,
                 const Flags& /*wanted*/) const override {
    const Transform back = dual(transform);
    const Array y_bar = scale_ends(cotangents[0], back, axis, 2);
    return {scale_ends(trigonometric(y_bar, back, axis), transform, axis, 0.5)};
  }
};

}  // namespace

Array fourier(const Array& x, const Transform& transform, int axis, const Size& length) {
  return apply_fourier(x, transform, axis, length, 1);
}

Array trigonometric(const Array& x, const Transform& transform, int axis) {
  return apply_new<Trigonometric>({x}, transform, axis);
}

Transform dual(Transform transform) {
  constexpr Kind kinds[] = {Kind::backward,  Kind::forward, Kind::to_real,
                            Kind::from_real, Kind::cosine,  Kind::sine};
  constexpr int types[] = {0, 1, 3, 2, 4};
  return {kinds[static_cast<int>(transform.kind)], transform.scaling, types[transform.type]};
}

Array scale_ends(const Array& x, const Transform& transform, int axis, double factor) {
  const bool is_cosine = transform.kind == Kind::cosine;
  const bool first = is_cosine && transform.type % 2 == 1;
  const bool last = transform.type == (is_cosine ? 1 : 3);
  if (!first && !last) {
    return x;
  }
  const Size& length = x.shape(axis);
  const Array places = arange(length);
  const Array is_end = first && last ? equal(places, 0) | equal(places, length - 1)
                                     : equal(places, first ? Size(0) : length - 1);
  const Array weights = astype(where(is_end, factor, 1.0), x.dtype());
  return x * regroup(weights, 1, 0, Shape(-1 - axis, 1));
}

}  // namespace pullback::detail

#include "pullback/linalg/norm.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "pullback/linalg/solve.h"
#include "pullback/linalg/spectrum.h"
#include "pullback/ops/complex/complex.h"
#include "pullback/ops/elementwise/magnitude.h"
#include "pullback/ops/indexing/take.h"
#include "pullback/ops/reduce/reduce_op.h"

namespace pullback::linalg {
namespace detail {
namespace {

template <class T>
double sum_of_squares(const T* x, Index count, double scale) {
  // Independent sums, in an order that no compiler or thread count changes.
  constexpr Index ways = 8;
  double sums[ways] = {};
  Index i = 0;
  for (; i + ways <= count; i += ways) {
    for (Index way = 0; way < ways; ++way) {
      sums[way] += (scale * x[i + way]) * (scale * x[i + way]);
    }
  }
  double total = 0;
  for (; i < count; ++i) {
    total += (scale * x[i]) * (scale * x[i]);
  }
  return count < ways ? total : std::accumulate(sums, sums + ways, total);
}

template <class T>
T euclidean_norm(const T* x, Index count) {
  const double plain = sum_of_squares(x, count, 1);
  if (plain >= 0x1p-900 && plain < small::infinity) {
    return static_cast<T>(std::sqrt(plain));
  }
  const double scale = plain < 1 ? 0x1p600 : 0x1p-600;
  return static_cast<T>(std::sqrt(sum_of_squares(x, count, scale)) / scale);
}

// d |x| = <x / |x|, dx>. At zero `chain` makes the direction, and so the derivative, zero.
class EuclideanNorm final : public Named<"euclidean_norm", Reduction<TrailingOp>>,
                            public pullback::detail::Magnitude {
 public:
  using Named::Named;

  Array squared(const Arrays& inputs) const override {
    return sum(square(inputs[0]), run().axes(inputs[0].rank()));
  }

  OpTraits traits() const override { return {.mergeable = true, .reads_slices = true}; }
  Algebra algebra() const override { return {.curve = Curve::norm}; }

  Tensors evaluate(const Tensors& inputs, const TensorTypes& types) const override {
    if (inputs[0].slices() != nullptr) {
      return {reduce_slices(*this, run(), inputs[0], types[0])};
    }
    const Dims dims = run().split(inputs[0].dims());
    const Tensor grouped = inputs[0].reshaped(dims);
    const Dims& strides = grouped.strides();
    const Tensor rows =
        grouped.view({dims[0], dims[2], dims[1]}, {strides[0], strides[2], strides[1]})
            .contiguous();
    const Tensor result = Tensor::empty(types[0]);
    dispatch_floating(result.dtype(), [&]<class T>(T) {
      for_each_range(result.size(), 32 + 8.0 * double(dims[1]), 1, [&](Index row, Index end) {
        for (; row < end; ++row) {
          result.mutable_data<T>()[row] = euclidean_norm(rows.data<T>() + row * dims[1], dims[1]);
        }
      });
    });
    return {result};
  }

  ScalarArrays unroll(ScalarProgram& program, const ScalarArrays& inputs,
                      const TensorTypes& types) const override {
    // `hypot` would be safe too, but takes many times as long as the sum of squares.
    const auto sums = [&](Scalar (*of)(Scalar), const ScalarArray& x) {
      ScalarArray terms = x;
      std::transform(x.elements.begin(), x.elements.end(), terms.elements.begin(), of);
      return unroll_reduction(terms, run(), types[0], program.literal(types[0].dtype, 0),
                              [](Scalar a, Scalar b) { return a + b; });
    };
    const ScalarArray magnitudes = sums([](Scalar x) { return abs(x); }, inputs[0]);
    const double far = types[0].dtype == DType::float32 ? 0x1p50 : 0x1p400;
    const auto scale_of = [&](Scalar size) {
      const Scalar one = program.literal(types[0].dtype, 1);
      return select(size > far, 1 / (far * far / 0x1p20),
                    select(size < 1 / far, far * far / 0x1p20, one));
    };
    const Dims dims = run().split(inputs[0].type.dims);
    ScalarArray scaled = inputs[0];
    for (Index i = 0; i < std::ssize(scaled.elements); ++i) {
      const Index owner = i / (dims[1] * dims[2]) * dims[2] + i % dims[2];
      scaled.elements[i] = scaled.elements[i] * scale_of(magnitudes.elements[owner]);
    }
    ScalarArray norms = sums([](Scalar x) { return x * x; }, scaled);
    for (std::size_t i = 0; i < norms.elements.size(); ++i) {
      norms.elements[i] = sqrt(norms.elements[i]) / scale_of(magnitudes.elements[i]);
    }
    return {norms};
  }

  Arrays jvp(const Primal& primal, const Arrays& tangents) const override {
    return {sum(chain(direction(primal), tangents[0]), run().axes(tangents[0].rank()))};
  }

  Cotangents vjp(const Primal& primal, const Arrays& cotangents,
                 const Flags& /*wanted*/) const override {
    return {chain(direction(primal), run().spread(cotangents[0], primal.inputs[0]))};
  }

 private:
  Array direction(const Primal& primal) const {
    return chain(primal.inputs[0], run().spread(1.0 / primal.outputs[0], primal.inputs[0]));
  }
};

// The largest of magnitudes, which over no elements is zero.
Array largest(Array magnitudes, const Axes& axes, bool keepdims) {
  for (const int axis : axes) {
    if (const Size size = magnitudes.shape(axis); !size.is_fixed() || size == 0) {
      magnitudes = unslice(magnitudes, axis, 0, max_size(size, 1));
    }
  }
  return max(magnitudes, axes, keepdims);
}

Array extreme(const Array& magnitudes, double ord, const Axes& axes, bool keepdims) {
  return ord > 0 ? largest(magnitudes, axes, keepdims) : min(magnitudes, axes, keepdims);
}

// The norm is homogeneous, so any constant scale gives the same derivatives.
Array power_norm(const Array& x, double ord, const Axes& axes, bool keepdims) {
  const Array size = stop_gradient(extreme(abs(x), ord, axes, true));
  const Array scale = where((size > 0) & isfinite(size), size, 1.0);
  const Array powers = sum(pow(abs(x) / scale, ord), axes, true);
  // At zero the root is infinitely steep, but the norm has only a kink.
  const Array norm =
      where(size == 0, extreme(abs(x), ord, axes, true), scale * pow(powers, 1 / ord));
  return keepdims ? norm : squeeze(norm, axes);
}

Array norm_of_matrices(const Array& a, MatrixOrder ord) {
  if (const NamedNorm* named = std::get_if<NamedNorm>(&ord)) {
    return *named == NamedNorm::frobenius ? vector_norm(a, {.axis = Axes{-2, -1}})
                                          : sum(singular_values("matrix_norm", a), Axes{-1});
  }
  const double number = std::get<double>(ord);
  if (std::abs(number) == 2) {
    // A slice reads one value, where `max` would read them all.
    const Array values = singular_values("matrix_norm", a);
    const Size count = min_size(values.shape(-1), 1);
    return extreme(slice(values, -1, number > 0 ? 0 : values.shape(-1) - count, count), number,
                   {-1}, false);
  }
  if (std::abs(number) != 1 && !std::isinf(number)) {
    throw ValueError("matrix_norm: `ord` must be 1, 2, inf, one of their negatives, \"fro\" or ",
                     "\"nuc\", but is ", number, ".");
  }
  return extreme(sum(abs(a), Axes{std::isinf(number) ? -1 : -2}), number, {-1}, false);
}

}  // namespace
}  // namespace detail

Array vector_norm(const Array& x, const VectorNormOptions& options) {
  const Array floats = astype(x, detail::working_dtype({x}));
  const Axes axes = detail::checked_axes("vector_norm", options.axis, x.rank());
  const auto& [axis, keepdims, ord] = options;
  if (std::isnan(ord)) {
    throw ValueError("vector_norm: `ord` must be a number, but is nan.");
  }
  if (x.is_complex()) {
    if (ord != 2 || axes.empty()) {
      return vector_norm(abs(x), options);
    }
    // Through the moduli, it would have a kink at each element that is zero.
    Axes with_parts = axes;
    with_parts.push_back(x.rank());
    const Array norms = vector_norm(stack({real(x), imag(x)}, -1), {with_parts, keepdims});
    return keepdims ? squeeze(norms, {-1}) : norms;
  }
  if (ord == 0) {
    return astype(sum(floats != 0, axes, keepdims), floats.dtype());
  }
  if (ord == 1 || std::ranges::all_of(axes, [&](int own) { return x.shape(own) == 1; })) {
    return sum(abs(floats), axes, keepdims);
  }
  if (ord == 2) {
    return detail::reduce_axes("vector_norm", floats, axes, keepdims,
                               [](const Array& grouped, detail::AxisRun run) {
                                 return apply_new<detail::EuclideanNorm>({grouped}, run);
                               });
  }
  return std::isinf(ord) ? detail::extreme(abs(floats), ord, axes, keepdims)
                         : detail::power_norm(floats, ord, axes, keepdims);
}

Array matrix_norm(const Array& x, MatrixOrder ord, bool keepdims) {
  const Array result = detail::norm_of_matrices(detail::as_matrices("matrix_norm", x), ord);
  return keepdims ? expand_dims(expand_dims(result, -1), -1) : result;
}

Array norm(const Array& x, const NormOptions& options) {
  const Axes sorted = detail::checked_axes("norm", options.axis, x.rank());
  const double* number = options.ord ? std::get_if<double>(&*options.ord) : nullptr;
  if (!options.ord && (!options.axis || sorted.size() <= 2)) {
    return vector_norm(x, {.axis = sorted, .keepdims = options.keepdims});
  }
  if (sorted.size() == 1 && number != nullptr) {
    return vector_norm(x, {.axis = sorted, .keepdims = options.keepdims, .ord = *number});
  }
  if (sorted.size() != 2) {
    throw ValueError("norm: this norm cannot be taken over ", sorted.size(), " axes of shape ",
                     x.shape(), ". A vector norm takes one axis, and a matrix norm two.");
  }
  Array matrices = moveaxis(moveaxis(x, sorted[1], -1), sorted[0], -2);
  if (options.axis && detail::checked_axis("norm", (*options.axis)[0], x.rank()) != sorted[0]) {
    matrices = matrix_transpose(matrices);
  }
  const Array result = matrix_norm(matrices, *options.ord);
  return options.keepdims ? expand_dims(expand_dims(result, sorted[0]), sorted[1]) : result;
}

Array cond(const Array& a, MatrixOrder ord) {
  const Array matrices = detail::as_matrices("cond", a);
  const double* number = std::get_if<double>(&ord);
  if (number == nullptr || std::abs(*number) != 2) {
    return matrix_norm(matrices, ord) * matrix_norm(inv(matrices), ord);
  }
  const Array values = detail::singular_values("cond", matrices);
  const Array first = take(values, 0, -1);
  const Array last = take(values, -1, -1);
  return *number > 0 ? where(last == 0, detail::small::infinity, first / last) : last / first;
}

}  // namespace pullback::linalg

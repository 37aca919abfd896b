#include "pullback/ops/shape/create.h"

#include <numeric>

#include "pullback/core/slices.h"
#include "pullback/graph/formula.h"
#include "pullback/graph/parts.h"
#include "pullback/ops/elementwise/arithmetic.h"
#include "pullback/ops/families.h"
#include "pullback/ops/shape/shape.h"
#include "pullback/ops/shape/size.h"

namespace pullback {
namespace {

class Arange final : public Named<"arange", FlatOp> {
 public:
  Arange() : Named(1) {}

  OpTraits traits() const override { return {.mergeable = true}; }
  ArrayTypes infer(const Arrays& inputs) const override {
    return {{DType::int64, {Size(inputs[0])}}};
  }

  void lower(Formula& formula) const override {
    formula.map([](Elements& /*in*/, const Place& index) { return index[0]; });
  }

  Tensors evaluate(const Tensors& /*inputs*/, const TensorTypes& types) const override {
    const Tensor counted = Tensor::empty(types[0]);
    auto* first = counted.mutable_data<std::int64_t>();
    std::iota(first, first + counted.size(), std::int64_t{0});
    return {counted};
  }
};

}  // namespace

Array asarray(const std::vector<double>& numbers, const std::optional<Dims>& dims) {
  const Tensor flat = Tensor::copy_of(numbers.data(), DType::float64, {std::ssize(numbers)}, {1});
  return Array(dims ? flat.reshaped(*dims) : flat);
}

Array index_array(const std::vector<std::int64_t>& indices) {
  return Array(detail::index_tensor(indices));
}

Array full(const Shape& shape, const Array& fill, std::optional<DType> dtype) {
  return detail::broadcast_as("full", astype(fill, dtype.value_or(fill.dtype())), shape);
}

Array zeros(const Shape& shape, DType dtype) {
  return full(shape, Array(Tensor::zeros(real_dtype(dtype), {})), dtype);
}

Array ones(const Shape& shape, DType dtype) { return full(shape, 1.0, dtype); }
Array zeros_like(const Array& x) { return zeros(x.shape(), x.dtype()); }
Array ones_like(const Array& x) { return ones(x.shape(), x.dtype()); }

Array arange(const Size& count) { return apply_new<Arange>({count}); }

Array arange(const Array& start, const Array& stop, const Array& step) {
  const Array span = stop - start;
  detail::require_real("arange", span);
  detail::require_real("arange", step);
  if (span.rank() > 0 || step.rank() > 0) {
    throw ShapeError("arange: the start, the stop and the step must be scalars.");
  }
  const DType dtype = result_type({start, stop, step});
  const auto is = [](const Array& x, int value) { return !x.is_traced() && x.item() == value; };
  if (dtype == DType::int64 && is(start, 0) && is(step, 1) && stop.is_weak() && stop.is_traced()) {
    return arange(Size(astype(stop, dtype)));  // A size stays itself, so shapes are known to agree.
  }
  detail::require((step != 0) & isfinite(span / step), ErrorKind::value,
                  "arange: a span of {} cannot be covered in steps of {}.", {span, step});
  if (!is_floating(dtype)) {
    detail::require(((span > 0) == (stop > start)) & ((-span > 0) == (start > stop)),
                    ErrorKind::value, "arange: the span from {} to {} overflows.", {start, stop});
  }
  const Array count = is_floating(dtype) ? -floor(-span / step) : -floor_divide(-span, step);
  return start + astype(arange(max_size(Size(astype(count, DType::int64)), 0)), dtype) * step;
}

Array linspace(const Array& start, const Array& stop, const Size& count, bool endpoint) {
  const Array span = divide(subtract(stop, start), 1);
  const Size intervals = max_size(endpoint ? count - 1 : count, 1);
  Shape column(span.rank() + 1, 1);
  column[0] = count;
  const Array position = reshape(arange(count), column);
  const Array points = start + astype(position, span.dtype()) * (span / intervals);
  // Rounding must not move the last point off `stop`.
  return endpoint ? where(position == intervals, stop, points) : points;
}

Array eye(const Size& n, DType dtype) { return diagonal_matrix(ones({n}, dtype)); }

Array eye(const Size& rows, const Size& columns, std::int64_t k, DType dtype) {
  if (rows == columns && k == 0) {
    return eye(rows, dtype);
  }
  return astype(arange(columns) == expand_dims(arange(rows), 1) + k, dtype);
}

}  // namespace pullback

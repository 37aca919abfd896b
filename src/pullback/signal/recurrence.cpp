#include "pullback/signal/recurrence.h"

#include <algorithm>
#include <complex>
#include <vector>

#include "pullback/core/host.h"
#include "pullback/core/thread_pool.h"
#include "pullback/graph/continuity.h"
#include "pullback/graph/scalar_array.h"
#include "pullback/graph/sparsity_rules.h"
#include "pullback/ir/scalar.h"
#include "pullback/ops/complex/complex.h"
#include "pullback/ops/elementwise/arithmetic.h"
#include "pullback/ops/families.h"
#include "pullback/ops/products/correlation/correlation.h"
#include "pullback/ops/shape/repeat.h"
#include "pullback/ops/shape/size.h"

namespace pullback::detail {
namespace {

// `y` holds x at first. The latest output comes last and from a register, since each step waits for
// it.
template <class T>
void recur(const T* c, std::int64_t order, T* y, std::int64_t length) {
  if (order == 0) {
    return;
  }
  constexpr std::int64_t burst = 1024;
  for (std::int64_t first = 1; first < length; first += burst) {
    host::poll_interrupt();
    T latest = y[first - 1];
    for (std::int64_t k = first; k < std::min(first + burst, length); ++k) {
      T total = y[k];
      for (std::int64_t j = std::min(order, k) - 1; j > 0; --j) {
        total = total - c[j] * y[k - 1 - j];
      }
      y[k] = latest = total - c[0] * latest;
    }
  }
}

// Each line of `x` is replaced by its y. Both hold parts, and are contiguous.
void recur_lines(const Tensors& c, const Tensors& x, std::int64_t first, std::int64_t end) {
  const std::int64_t order = c[0].dim(-1);
  const std::int64_t length = x[0].dim(-1);
  std::vector<std::complex<double>> joined(x.size() == 2 ? order + length : 0);
  for (std::int64_t row = first; row < end; ++row) {
    double* real = x[0].mutable_data<double>() + row * length;
    if (x.size() == 1) {
      recur(c[0].data<double>() + row * order, order, real, length);
      continue;
    }
    double* imag = x[1].mutable_data<double>() + row * length;
    for (std::int64_t j = 0; j < order; ++j) {
      joined[j] = {c[0].data<double>()[row * order + j], c[1].data<double>()[row * order + j]};
    }
    for (std::int64_t k = 0; k < length; ++k) {
      joined[order + k] = {real[k], imag[k]};
    }
    recur(joined.data(), order, joined.data() + order, length);
    for (std::int64_t k = 0; k < length; ++k) {
      real[k] = joined[order + k].real();
      imag[k] = joined[order + k].imag();
    }
  }
}

Array apply_recurrence(const Array& c, const Array& x);

// Inputs: the parts of c, and those of x, with the same leading axes. Outputs: the parts of y.
//
// With C y the sum in the recurrence, (1 + C) y = x gives (1 + C) y_dot = x_dot - C_dot y. The
// transpose of 1 + C is the conjugate recurrence, run backward.
class Recurrence final : public Named<"recurrence", TrailingOp>,
                         public KeepsMembersApart,
                         public Continuous {
 public:
  OpTraits traits() const override { return {.mergeable = true}; }
  ArrayTypes infer(const Arrays& inputs) const override {
    return ArrayTypes(inputs.size() / 2, inputs.back().type());
  }

  Tensors evaluate(const Tensors& inputs, const TensorTypes& types) const override {
    Tensors c;
    Tensors y;
    for (std::size_t part = 0; part < types.size(); ++part) {
      c.push_back(inputs[part].contiguous());
      y.push_back(inputs[types.size() + part].copy());
    }
    if (const std::int64_t length = y[0].dim(-1); y[0].size() > 0) {
      parallel_ranges(y[0].size() / length, static_cast<double>(length * (6 + c[0].dim(-1))),
                      [&](auto first, auto end) { recur_lines(c, y, first, end); });
    }
    return y;
  }

  Arrays jvp(const Primal& primal, const Arrays& tangents) const override {
    const std::size_t parts = primal.outputs.size();
    const Array c = joined(primal.inputs, primal.inputs, 0, parts);
    const Array y = joined(primal.outputs, primal.outputs, 0, parts);
    const Array c_dot = joined(tangents, primal.inputs, 0, parts);
    Array source = joined(tangents, primal.inputs, parts, parts);
    if (c_dot.defined()) {
      const Window window{Size(0) - c.shape(-1), y.shape(-1)};
      source = add_tangents(
          source, correlation(y, -flip(c_dot, Axes{-1}), {window}, Summation::accurate, true));
    }
    const Array y_dot = apply_recurrence(c, source);
    return parts == 1 ? Arrays{y_dot} : Arrays{y_dot.part(0), y_dot.part(1)};
  }

  Cotangents vjp(const Primal& primal, const Arrays& cotangents,
                 const Flags& wanted) const override {
    const std::size_t parts = primal.outputs.size();
    const Array c = joined(primal.inputs, primal.inputs, 0, parts);
    const Array y = joined(primal.outputs, primal.outputs, 0, parts);
    const Array y_bar = joined(cotangents, primal.outputs, 0, parts);
    const Array x_bar = flip(apply_recurrence(conj(c), flip(y_bar, Axes{-1})), Axes{-1});
    Array c_bar;
    if (wanted[0] || wanted[parts - 1]) {
      c_bar = -correlation(x_bar, conj(y), {{1, c.shape(-1)}}, Summation::accurate, true);
    }
    Cotangents results;
    for (const Array& bar : {c_bar, x_bar}) {
      for (int part = 0; part < static_cast<int>(parts); ++part) {
        results.emplace_back(bar.is_complex() ? bar.part(part) : bar);
      }
    }
    return results;
  }

  std::vector<int> slicewise(const Arrays& inputs, int axis) const override {
    const bool is_whole = inputs.size() > 2 || axis == inputs[0].rank() - 1;
    return is_whole ? std::vector<int>() : operands_along(inputs, axis);
  }
  int member_axes(const std::vector<Dims>& inputs) const override {
    return static_cast<int>(inputs[0].size()) - 1;
  }

  ScalarArrays unroll(ScalarProgram& /*program*/, const ScalarArrays& inputs,
                      const TensorTypes& types) const override {
    // `unroll` tests its budget only between operations, so a huge one declines beforehand.
    constexpr std::int64_t max_products = 1 << 18;
    const std::int64_t order = inputs[0].type.dims.back();
    const std::int64_t length = types[0].dims.back();
    ScalarArray y{types[0], inputs[1].elements};
    if (types.size() > 1 || std::ssize(y.elements) * order > max_products) {
      return {};
    }
    for (std::int64_t row = 0; row * length < std::ssize(y.elements); ++row) {
      recur(inputs[0].elements.data() + row * order, order, y.elements.data() + row * length,
            length);
    }
    return {y};
  }

 private:
  // The array whose parts begin at values[first]. One that is missing is zeros like its `primals`.
  static Array joined(const Arrays& values, const Arrays& primals, std::size_t first,
                      std::size_t parts) {
    if (parts == 1 || (!values[first].defined() && !values[first + 1].defined())) {
      return values[first];
    }
    return Array::of_parts(or_zeros(values[first], primals[first]),
                           or_zeros(values[first + 1], primals[first + 1]));
  }
};

// Both are real, or both complex.
Array apply_recurrence(const Array& c, const Array& x) {
  if (!c.is_complex()) {
    return apply_new<Recurrence>({c, x});
  }
  const Arrays y =
      apply_op(std::make_shared<Recurrence>(), {c.part(0), c.part(1), x.part(0), x.part(1)});
  return Array::of_parts(y[0], y[1]);
}

}  // namespace

Array recurrence(const Array& c, const Array& x) {
  if (x.is_complex() && !c.is_complex()) {
    return Array::of_parts(recurrence(c, x.part(0)), recurrence(c, x.part(1)));
  }
  Shape shape = x.shape();
  shape.back() = c.shape(0);
  return apply_recurrence(broadcast_to(c, shape), astype(x, c.dtype()));
}

}  // namespace pullback::detail

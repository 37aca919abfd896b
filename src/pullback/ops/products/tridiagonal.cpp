#include "pullback/ops/products/tridiagonal.h"

#include "pullback/graph/continuity.h"
#include "pullback/graph/scalar_array.h"
#include "pullback/ir/scalar.h"
#include "pullback/ops/complex/linear.h"
#include "pullback/ops/elementwise/arithmetic.h"
#include "pullback/ops/families.h"
#include "pullback/ops/shape/shape.h"
#include "pullback/ops/shape/size.h"

namespace pullback::detail {
namespace {

// x[k + offset] along the last axis for an offset of -1, 0 or 1, and 0 past the ends.
Array neighbours(const Array& x, int offset) {
  const Size& length = x.shape(-1);
  return offset == 0 ? x : slice(unslice(x, -1, 1, length + 2), -1, 1 + offset, length);
}

// Thomas's algorithm on each line. `x` holds the right sides at first.
template <class T>
void eliminate(const T* lower, const T* diagonal, const T* upper, T* x, const Dims& dims) {
  const std::int64_t length = dims.back();
  const std::int64_t size = element_count(dims);
  std::vector<T> ratios(length);
  for (std::int64_t start = 0; start < size; start += length) {
    for (std::int64_t k = 0, i = start; k < length; ++k, ++i) {
      const T pivot = k == 0 ? diagonal[i] : diagonal[i] - lower[i] * ratios[k - 1];
      ratios[k] = upper[i] / pivot;
      x[i] = (k == 0 ? x[i] : x[i] - lower[i] * x[i - 1]) / pivot;
    }
    for (std::int64_t k = length - 2; k >= 0; --k) {
      x[start + k] = x[start + k] - ratios[k] * x[start + k + 1];
    }
  }
}

// A x = b gives A x_dot = b_dot - A_dot x, so b_bar solves A^T b_bar = x_bar, and A_bar is
// -b_bar x^T on the three bands. Input `band` multiplies x[k + band - 1].
class SolveTridiagonal final : public Named<"solve_tridiagonal", TrailingOp>, public Continuous {
 public:
  OpTraits traits() const override { return {.mergeable = true}; }
  ArrayTypes infer(const Arrays& inputs) const override { return {inputs[3].type()}; }

  Tensors evaluate(const Tensors& inputs, const TensorTypes& /*types*/) const override {
    const Tensors bands{inputs[0].contiguous(), inputs[1].contiguous(), inputs[2].contiguous()};
    const Tensor x = inputs[3].copy();
    dispatch_floating(x.dtype(), [&]<class T>(T) {
      eliminate(bands[0].data<T>(), bands[1].data<T>(), bands[2].data<T>(), x.mutable_data<T>(),
                x.dims());
    });
    return {x};
  }

  Arrays jvp(const Primal& primal, const Arrays& tangents) const override {
    Array right = tangents[3];
    for (int band = 0; band < 3; ++band) {
      if (tangents[band].defined()) {
        right =
            add_tangents(right, -chain(tangents[band], neighbours(primal.outputs[0], band - 1)));
      }
    }
    return {solve_tridiagonal(primal.inputs[0], primal.inputs[1], primal.inputs[2], right)};
  }

  Cotangents vjp(const Primal& primal, const Arrays& cotangents,
                 const Flags& wanted) const override {
    const Arrays& bands = primal.inputs;
    const Array right_bar = solve_tridiagonal(neighbours(bands[2], -1), bands[1],
                                              neighbours(bands[0], 1), cotangents[0]);
    Cotangents results{{}, {}, {}, right_bar};
    for (int band = 0; band < 3; ++band) {
      if (wanted[band]) {
        results[band] = -chain(right_bar, neighbours(primal.outputs[0], band - 1));
      }
    }
    return results;
  }

  // A spline of complex values has real bands.
  Arrays on_complex(const Arrays& inputs) const override {
    if (inputs[0].is_complex() || inputs[1].is_complex() || inputs[2].is_complex()) {
      return {};
    }
    return {by_parts(inputs[3], [&](const Array& part) {
      return solve_tridiagonal(inputs[0], inputs[1], inputs[2], part);
    })};
  }

  std::vector<int> slicewise(const Arrays& inputs, int axis) const override {
    return axis == inputs[0].rank() - 1 ? std::vector<int>() : operands_along(inputs, axis);
  }

  ScalarArrays unroll(ScalarProgram& /*program*/, const ScalarArrays& inputs,
                      const TensorTypes& types) const override {
    ScalarArray x{types[0], inputs[3].elements};
    eliminate(inputs[0].elements.data(), inputs[1].elements.data(), inputs[2].elements.data(),
              x.elements.data(), types[0].dims);
    return {x};
  }
};

}  // namespace

Array solve_tridiagonal(const Array& lower, const Array& diagonal, const Array& upper,
                        const Array& right) {
  return apply_new<SolveTridiagonal>({lower, diagonal, upper, right});
}

}  // namespace pullback::detail

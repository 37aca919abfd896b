#include "pullback/ops/complex/recurrence.h"

#include <array>

#include "pullback/graph/continuity.h"
#include "pullback/graph/parts.h"
#include "pullback/graph/scalar_array.h"
#include "pullback/ir/scalar.h"
#include "pullback/ops/complex/complex.h"
#include "pullback/ops/elementwise/arithmetic.h"
#include "pullback/ops/families.h"
#include "pullback/ops/shape/create.h"
#include "pullback/ops/shape/shape.h"
#include "pullback/ops/shape/size.h"

namespace pullback::detail {
namespace {

Array recurrence(const Array& a, const Array& b, bool backward);

// Each element's predecessor along the last axis, and zero where there is none.
Array previous(const Array& x, bool backward) {
  const Array longer = unslice(x, -1, backward ? 0 : 1, x.shape(-1) + 1);
  return slice(longer, -1, backward ? 1 : 0, x.shape(-1));
}

Array joined_at(const Arrays& parts, std::size_t first, const Array& like) {
  return Array::of_parts(or_zeros(parts[first], like), or_zeros(parts[first + 1], like));
}

// y[k] = a[k] y[k - 1] + b[k] along the last axis, from y[0] = b[0]. The inputs are the parts of a
// and of b. Its derivative is the same recurrence, with b_dot[k] + a_dot[k] y[k - 1] for b[k].
class ComplexRecurrence final : public Named<"complex_recurrence", TrailingOp>, public Continuous {
 public:
  explicit ComplexRecurrence(bool backward) : backward_(backward) {}

  std::string attributes() const override { return backward_ ? "backward" : ""; }
  OpTraits traits() const override { return {.mergeable = true}; }
  ArrayTypes infer(const Arrays& inputs) const override { return ArrayTypes(2, inputs[0].type()); }

  Tensors evaluate(const Tensors& inputs, const TensorTypes& types) const override {
    Tensors in;
    for (const Tensor& input : inputs) {
      in.push_back(input.contiguous());
    }
    Tensors y{Tensor::empty(types[0]), Tensor::empty(types[1])};
    dispatch_floating(types[0].dtype, [&]<class T>(T) {
      run<T>({in[0].data<T>(), in[1].data<T>(), in[2].data<T>(), in[3].data<T>()},
             y[0].mutable_data<T>(), y[1].mutable_data<T>(), types[0].dims);
    });
    return y;
  }

  ScalarArrays unroll(ScalarProgram& /*program*/, const ScalarArrays& in,
                      const TensorTypes& types) const override {
    ScalarArrays y{{types[0], in[2].elements}, {types[1], in[3].elements}};
    run<Scalar>({in[0].elements.data(), in[1].elements.data(), in[2].elements.data(),
                 in[3].elements.data()},
                y[0].elements.data(), y[1].elements.data(), types[0].dims);
    return y;
  }

  Arrays jvp(const Primal& primal, const Arrays& tangents) const override {
    const Array& like = primal.inputs[0];
    const Array earlier = previous(joined_at(primal.outputs, 0, like), backward_);
    const Array source =
        joined_at(tangents, 2, like) + chain(joined_at(tangents, 0, like), earlier);
    return split_parts({recurrence(joined_at(primal.inputs, 0, like), source, backward_)});
  }

  Cotangents vjp(const Primal& primal, const Arrays& cotangents,
                 const Flags& /*wanted*/) const override {
    const Array& like = primal.inputs[0];
    const Array later = previous(conj(joined_at(primal.inputs, 0, like)), !backward_);
    const Array b_bar = recurrence(later, joined_at(cotangents, 0, like), !backward_);
    const Array earlier = previous(joined_at(primal.outputs, 0, like), backward_);
    const Arrays parts = split_parts({chain(b_bar, conj(earlier)), b_bar});
    return {parts.begin(), parts.end()};
  }

 private:
  template <class T>
  void run(const std::array<const T*, 4>& in, T* real, T* imag, const Dims& dims) const {
    const auto [a_real, a_imag, b_real, b_imag] = in;
    const std::int64_t length = dims.back();
    const std::int64_t count = element_count(dims);
    const std::int64_t step = backward_ ? -1 : 1;
    for (std::int64_t row = 0; row < count; row += length) {
      std::int64_t i = row + (backward_ ? length - 1 : 0);
      real[i] = b_real[i];
      imag[i] = b_imag[i];
      for (std::int64_t k = 1; k < length; ++k) {
        const T x = real[i];
        const T y = imag[i];
        i += step;
        real[i] = times(a_real[i], x) - times(a_imag[i], y) + b_real[i];
        imag[i] = times(a_real[i], y) + times(a_imag[i], x) + b_imag[i];
      }
    }
  }

  // A factor of zero begins anew, even after an overflow.
  template <class T>
  static T times(T factor, T last) {
    if constexpr (std::is_floating_point_v<T>) {
      return factor == 0 ? factor : factor * last;
    } else {
      return select(factor == 0, factor, factor * last);
    }
  }

  bool backward_;
};

Array recurrence(const Array& a, const Array& b, bool backward) {
  const Arrays y = apply_op(std::make_shared<ComplexRecurrence>(backward), split_parts({a, b}));
  return Array::of_parts(y[0], y[1]);
}

}  // namespace

Array complex_cumprod(const Array& z, int axis, const Array& starts) {
  const Array rows = moveaxis(z, axis, -1);
  Array is_first = arange(rows.shape(-1)) == 0;
  if (starts.defined()) {
    is_first = is_first | moveaxis(broadcast_to(starts != 0, z.shape()), axis, -1);
  }
  return moveaxis(recurrence(where(is_first, 0, rows), where(is_first, rows, 0), false), -1, axis);
}

}  // namespace pullback::detail

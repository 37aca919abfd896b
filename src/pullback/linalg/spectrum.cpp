// The two factorisations in LAPACK.
#include "pullback/linalg/spectrum.h"

#include "pullback/linalg/kernels/lapack.h"
#include "pullback/linalg/kernels/symmetry.h"
#include "pullback/linalg/matrix_op.h"

namespace pullback::linalg::detail {
namespace {

// Inputs: A, then k = min(m, n). Outputs: a row of k values, then any vectors.
class SpectrumOp : public FlatOp {
 public:
  explicit SpectrumOp(Vectors vectors) : FlatOp(1), vectors_(vectors) {}

  std::string attributes() const final {
    return vectors_ == Vectors::none ? "values" : (vectors_ == Vectors::thin ? "thin" : "full");
  }
  OpTraits traits() const final { return {.mergeable = true, .blocks_derivatives = true}; }

  ArrayTypes infer(const Arrays& inputs) const final {
    const Array& a = inputs[0];
    ArrayTypes types{{a.dtype(), with_matrix_shape(a, 1, Size(inputs[1]))}};
    if (vectors_ != Vectors::none) {
      for (const Shape& shape : vector_shapes(a, Size(inputs[1]), vectors_ == Vectors::full)) {
        types.push_back({a.dtype(), shape});
      }
    }
    return types;
  }

 protected:
  // `run(a, outputs)` is given `Count` matrices, which are empty for vectors that are not wanted.
  template <std::size_t Count, class Run>
  static Tensors factorise(const Tensor& a, const TensorTypes& types, const Run& run) {
    Tensors outputs(types.size());
    std::transform(types.begin(), types.end(), outputs.begin(), empty_column_major);
    dispatch_floating(a.dtype(), [&]<class T>(T) {
      const Batch<T> in(a);
      const std::vector<Batch<T>> out(outputs.begin(), outputs.end());
      // These iterate, and take some tens of times the flops of a product.
      const double flops = 5e4 + 30 * member_flops({a});
      for_each_factorisation(in.members(), a.dim(-2), a.dim(-1), flops, [&](Index member) {
        const auto results = array_of<Count>(
            [&](std::size_t i) { return i < out.size() ? out[i][member] : Matrix<T>{}; });
        if (in[member].empty()) {
          std::for_each(results.begin(), results.end(), set_identity<T>);
        } else {
          run(in[member], results);
        }
      });
    });
    return outputs;
  }

 private:
  [[nodiscard]] virtual std::vector<Shape> vector_shapes(const Array& a, const Size& k,
                                                         bool full) const = 0;

  Vectors vectors_;
};

class Eigh final : public Named<"eigh", SpectrumOp> {
 public:
  using Named::Named;

  Tensors evaluate(const Tensors& inputs, const TensorTypes& types) const override {
    return factorise<2>(inputs[0], types, []<class T>(Matrix<T> a, const Matrices<T, 2>& out) {
      Lapack<T>::eigh(a, out[0], out[1]);
    });
  }

 private:
  std::vector<Shape> vector_shapes(const Array& a, const Size& /*k*/,
                                   bool /*full*/) const override {
    return {a.shape()};
  }
};

class Svd final : public Named<"svd", SpectrumOp> {
 public:
  using Named::Named;

  Tensors evaluate(const Tensors& inputs, const TensorTypes& types) const override {
    return factorise<3>(inputs[0], types, []<class T>(Matrix<T> a, const Matrices<T, 3>& out) {
      Lapack<T>::svd(a, out[0], out[1], out[2]);
    });
  }

 private:
  std::vector<Shape> vector_shapes(const Array& a, const Size& k, bool full) const override {
    const Size& m = a.shape(-2);
    const Size& n = a.shape(-1);
    return {with_matrix_shape(a, m, full ? m : k), with_matrix_shape(a, full ? n : k, n)};
  }
};

Size value_count(const Array& a) { return min_size(a.shape(-2), a.shape(-1)); }

template <class Operation>
Spectrum factorised(const Array& a, const Array& count, Vectors vectors) {
  Arrays outputs = apply_op(std::make_shared<Operation>(vectors), {a, count});
  if (outputs.size() == 3) {
    outputs[2] = transpose(outputs[2]);  // LAPACK gives V^T.
  }
  return Spectrum::of_operands(outputs, outputs.size() - 1);
}

// From (A, whether each member is active, k) to the row of values. Under a derivative it gives way
// to the whole factorisation.
template <class Operation>
class ValuesAlone final : public Named<"spectral_values", TrailingOp> {
 public:
  explicit ValuesAlone(const char* caller) : Named(1), caller_(caller) {}

  // Its second derivative can raise, so it must hear of idle members.
  OpTraits traits() const override { return {.fallible = true}; }

  ArrayTypes infer(const Arrays& inputs) const override {
    return kernel_.infer({inputs[0], inputs[2]});
  }

  Tensors evaluate(const Tensors& inputs, const TensorTypes& types) const override {
    return kernel_.evaluate(inputs, types);
  }

  Arrays when(const Array& active, const Arrays& inputs) const override {
    return apply_op(shared_from_this(), {inputs[0], inputs[1] & active, inputs[2]});
  }

  Arrays for_derivative(const Arrays& inputs, const Flags& /*active*/) const override {
    const Spectrum spectrum = factorised<Operation>(inputs[0], inputs[2], Vectors::thin);
    return {as_row(guarded_values(caller_, spectrum, inputs[0], inputs[1]))};
  }

  Arrays jvp(const Primal& primal, const Arrays& tangents) const override {
    const auto whole = [&](const Arrays& a) {
      return for_derivative({a[0], primal.inputs[1], primal.inputs[2]}, {true, false, false});
    };
    return pullback::jvp(whole, {primal.inputs[0]}, {tangents[0]}).tangents;
  }

  Cotangents vjp(const Primal& primal, const Arrays& cotangents,
                 const Flags& wanted) const override {
    return transpose_jvp(*this, primal, cotangents, wanted);
  }

 private:
  const char* caller_;
  Operation kernel_{Vectors::none};
};

template <class Operation>
void check(const char* caller, const Array& a, const Array& values) {
  const auto complaint = [caller, dtype = a.dtype()](const Failure& failure) {
    std::string cause = describe_non_finite(failure);
    if (cause.empty() && std::is_same_v<Operation, Eigh>) {
      const double largest = largest_magnitude(failure.evidence);
      const auto roots = small::roots_of_row_scales(failure.evidence, largest, dtype);
      cause = describe_asymmetry(failure, dtype, [&](Index i, Index j) {
        return std::min(small::spectral_scale(failure.evidence, largest, i, j),
                        roots[i] * roots[j]);
      });
    }
    return text(caller, ": ",
                cause.empty() ? text("LAPACK did not converge on ", failure.subject, ".") : cause);
  };
  raise_if_any(isnan(from_row(values)), complaint, a);
}

template <class Operation>
Spectrum checked_spectrum(const char* caller, const Array& a, Vectors vectors) {
  if (a.is_complex()) {
    return std::is_same_v<Operation, Eigh> ? complex_symmetric_spectrum(caller, a, vectors)
                                           : complex_singular_spectrum(caller, a, vectors);
  }
  Spectrum spectrum = factorised<Operation>(a, value_count(a), vectors);
  check<Operation>(caller, a, spectrum.values);
  return spectrum;
}

template <class Operation>
Array checked_values(const char* caller, const Array& a) {
  if (a.is_complex()) {
    return guarded_values(caller, checked_spectrum<Operation>(caller, a, Vectors::none), a);
  }
  const Array active = broadcast_to(true, with_matrix_shape(a, 1, 1));
  const Array values = apply_new<ValuesAlone<Operation>>({a, active, value_count(a)}, caller);
  check<Operation>(caller, a, values);
  return from_row(values);
}

}  // namespace

Arrays Spectrum::operands() const {
  Arrays all{values};
  all.insert(all.end(), sides.begin(), sides.end());
  return all;
}

Spectrum Spectrum::of_operands(const Arrays& operands, std::size_t sides) {
  return {operands[0], {operands.begin() + 1, operands.begin() + 1 + std::ptrdiff_t(sides)}};
}

Spectrum symmetric_spectrum(const char* caller, const Array& a) {
  return checked_spectrum<Eigh>(caller, a, Vectors::thin);
}

Spectrum singular_spectrum(const char* caller, const Array& a, Vectors vectors) {
  return checked_spectrum<Svd>(caller, a, vectors);
}

Array symmetric_values(const char* caller, const Array& a) {
  return checked_values<Eigh>(caller, a);
}

Array singular_values(const char* caller, const Array& a) { return checked_values<Svd>(caller, a); }

Size shared_count(const Array& counts, const char* complaint) {
  if (counts.rank() == 0) {
    return Size(counts);
  }
  const Array largest = max(concat({ravel(counts), zeros({1}, DType::int64)}));
  require(all(counts == largest), ErrorKind::value, complaint);
  return Size(largest);
}

}  // namespace pullback::linalg::detail

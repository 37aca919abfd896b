// The two factorisations of complex matrices, which are worked out in complex128.
#include "pullback/linalg/dense_op.h"
#include "pullback/linalg/kernels/eigenproblems.h"
#include "pullback/linalg/spectrum.h"

namespace pullback::linalg::detail {
namespace {

// From A and k = min(m, n) to the row of values, and then each side's vectors and their anchors.
class ComplexSpectrumOp : public DenseOp {
 public:
  ComplexSpectrumOp(DType dtype, Vectors vectors) : DenseOp(dtype, 1), vectors_(vectors) {}

 protected:
  [[nodiscard]] Results results_for(const Arrays& inputs, const Shape& lengths) const {
    const Size k(inputs[1]);
    Results all{{1, k, false}};
    for (const Size& length : lengths) {
      const Size count = vectors_ == Vectors::none ? 0 : (vectors_ == Vectors::thin ? k : length);
      all.insert(all.end(), {{length, count}, {1, count, false}});
    }
    return all;
  }

  static Status status_of(bool converged) {
    return {converged ? dense::Fault::none : dense::Fault::no_convergence};
  }

 private:
  std::string settings() const final {
    return vectors_ == Vectors::none ? "values" : (vectors_ == Vectors::thin ? "thin" : "full");
  }

  Vectors vectors_;
};

class ComplexEigh final : public Named<"complex_eigh", ComplexSpectrumOp> {
 public:
  using Named::Named;

 private:
  Results results(const Arrays& inputs) const override {
    return results_for(inputs, {inputs[0].shape(-1)});
  }

  Status run(Denses& in, Denses& out) const override {
    Status status = dense::check_finite(in);
    status = status.failed() ? status : dense::check_hermitian(in, 0, dtype());
    return status.failed() ? status : status_of(dense::eigh(in[0], out[0], {out[1], out[2]}));
  }
};

class ComplexSvd final : public Named<"complex_svd", ComplexSpectrumOp> {
 public:
  using Named::Named;

 private:
  Results results(const Arrays& inputs) const override {
    return results_for(inputs, {inputs[0].shape(-2), inputs[0].shape(-1)});
  }

  Status run(Denses& in, Denses& out) const override {
    const Status status = dense::check_finite(in);
    return status.failed()
               ? status
               : status_of(dense::svd(in[0], out[0], {out[1], out[2]}, {out[3], out[4]}));
  }
};

template <class Operation>
Spectrum factorised(const char* caller, const Array& a, Vectors vectors) {
  const Arrays inputs{in_double(stop_gradient(a)), min_size(a.shape(-2), a.shape(-1))};
  Arrays found = DenseOp::apply<Operation>(inputs, a.dtype(), vectors);
  require_success(found.back(), {caller});
  Spectrum spectrum{narrowed(found[0], a.dtype())};
  // Vectors that only a derivative reads are not found in a compiled program that has none.
  if (vectors == Vectors::none && a.is_traced()) {
    found = DenseOp::apply<Operation>(inputs, a.dtype(), Vectors::thin);
  }
  for (std::size_t i = 1; i + 1 < found.size(); i += 2) {
    spectrum.sides.push_back(narrowed(found[i], a.dtype()));
    spectrum.anchors.push_back(found[i + 1]);
  }
  return spectrum;
}

}  // namespace

Spectrum complex_symmetric_spectrum(const char* caller, const Array& a, Vectors vectors) {
  return factorised<ComplexEigh>(caller, a, vectors);
}

Spectrum complex_singular_spectrum(const char* caller, const Array& a, Vectors vectors) {
  return factorised<ComplexSvd>(caller, a, vectors);
}

}  // namespace pullback::linalg::detail

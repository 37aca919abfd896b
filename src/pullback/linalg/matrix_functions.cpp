#include "pullback/linalg/matrix_functions.h"

#include "pullback/graph/lists.h"
#include "pullback/linalg/eigen_series.h"
#include "pullback/linalg/kernels/roots.h"
#include "pullback/linalg/sylvester.h"

namespace pullback::linalg {
namespace detail {
namespace {

// From A to a function of it, a Schur form for the rule, and whether A is singular.
class FunctionOp : public RuledOp {
 public:
  using RuledOp::RuledOp;

 protected:
  [[nodiscard]] dense::BranchOptions branch() const { return {is_complex_input(0), rounding()}; }

 private:
  // Gives the function of the triangle, and may change the form.
  virtual Status on_triangle(dense::Schur& form, Dense& result, bool& is_singular) const = 0;
  virtual void refine(const Dense& /*a*/, const dense::Schur& /*form*/, Dense& /*result*/) const {}

  Results results(const Arrays& inputs) const final {
    const Size& n = inputs[0].shape(-1);
    return {like(inputs[0]), {n, n}, {n, n}, {n, n}, {1, 1, false}};
  }

  Status run(Denses& in, Denses& out) const final {
    if (const Status status = dense::check_finite(in); status.failed()) {
      return status;
    }
    dense::Schur form;
    if (!form.factor(in[0])) {
      return {dense::Fault::no_convergence};
    }
    bool is_singular = false;
    const Status status = on_triangle(form, out[0], is_singular);
    out[0] = form.from_triangular(out[0]);
    if (!status.failed() && !is_singular) {
      refine(in[0], form, out[0]);
    }
    SchurForm::put(std::move(form), out, 1);
    out[4](0, 0) = is_singular ? 1 : 0;
    return status;
  }
};

// X X = A gives X X_dot + X_dot X = A_dot. The Schur form is that of X.
class Sqrtm final : public Named<"sqrtm", FunctionOp> {
 public:
  using Named::Named;

 private:
  Status on_triangle(dense::Schur& form, Dense& result, bool& is_singular) const override {
    const Status status = dense::take_square_root(form, branch(), is_singular);
    result = form.t;
    return status;
  }

  void refine(const Dense& a, const dense::Schur& form, Dense& result) const override {
    result = dense::refined_root(std::move(result), form, a);
  }

  static Coefficient root(const Primal& primal) {
    return {primal.outputs[0], SchurForm::among(primal.outputs, 1)};
  }

  Arrays push(const Primal& primal, const Arrays& tangents) const override {
    const Coefficient x = root(primal);
    return {sylvester_solve(Equation::continuous, x, x, tangents[0])};
  }

  Arrays pull(const Primal& primal, const Array& cotangent,
              const Flags& /*wanted*/) const override {
    const Coefficient x = root(primal).adjoint();
    return {sylvester_solve(Equation::continuous, x, x, cotangent)};
  }
};

// From A's Schur form, A and E to L(A, E), the derivative of log at A along E. Its adjoint in E is
// L(A, G^H)^H. It is the upper right block of log([A E; 0 A]), which gives its own derivative in A.
class LogmDerivative final : public Named<"logm_derivative", RuledOp> {
 public:
  static Array first(const SchurForm& form, const Array& a, const Array& e) {
    return apply<LogmDerivative>(joined(form.operands(), Arrays{a, e}))[0];
  }

 private:
  enum Input : std::uint8_t { matrix = 3, direction };

  Results results(const Arrays& inputs) const override {
    const Size& n = inputs[matrix].shape(-1);
    return {{n, n, any_complex(part(inputs, matrix))}};
  }

  Status run(Denses& in, Denses& out) const override {
    // Zero stays zero whatever the form holds, as in `chain`.
    if (dense::largest_part(in[direction]) == 0) {
      return {};
    }
    if (const Status status = dense::check_finite(in); status.failed()) {
      return status;
    }
    const dense::Schur form = SchurForm::taken(in, 0);
    out[0] = form.from_triangular(
        dense::triangular_logarithm_slope(form.t, form.to_triangular(in[direction])));
    return {};
  }

  // The block matrix is triangular in A's own basis, so it is not factored again.
  static Array second(const Arrays& inputs, const Array& f) {
    const SchurForm form = SchurForm::among(inputs, 0);
    const Array& e = inputs[direction];
    const Size& n = e.shape(-1);
    const Size twice = n + n;
    const auto placed = [&](const Array& x, const Size& row, const Size& column) {
      return unslice(unslice(x, -2, row, twice), -1, column, twice);
    };
    const auto doubled = [&](const Array& x) { return placed(x, 0, 0) + placed(x, n, n); };
    const Array coupling = matmul(matmul(adjoint(form.dual), stop_gradient(e)), form.basis);
    const SchurForm whole{doubled(form.t) + placed(coupling, 0, n), doubled(form.basis),
                          doubled(form.dual)};
    const Array slope = first(whole, doubled(inputs[matrix]) + placed(e, 0, n), doubled(f));
    return slice(first_rows(slope, n), -1, n, n);
  }

  static Array again(const Arrays& inputs, const Array& e) {
    return first(SchurForm::among(inputs, 0), inputs[matrix], e);
  }

  Arrays push(const Primal& primal, const Arrays& tangents) const override {
    const Array& a_dot = tangents[matrix];
    const Array& e_dot = tangents[direction];
    return {add_tangents(a_dot.defined() ? second(primal.inputs, a_dot) : Array(),
                         e_dot.defined() ? again(primal.inputs, e_dot) : Array())};
  }

  Arrays pull(const Primal& primal, const Array& cotangent, const Flags& wanted) const override {
    const Array g = adjoint(cotangent);
    Arrays pulled(direction + 1);
    pulled[matrix] = wanted[matrix] ? adjoint(second(primal.inputs, g)) : Array();
    pulled[direction] = wanted[direction] ? adjoint(again(primal.inputs, g)) : Array();
    return pulled;
  }
};

class Logm final : public Named<"logm", FunctionOp> {
 public:
  using Named::Named;

 private:
  Status on_triangle(dense::Schur& form, Dense& result, bool& /*is_singular*/) const override {
    const Status status = dense::prepare_logarithm(form, branch());
    if (!status.failed()) {
      result = dense::triangular_logarithm(form.t);
    }
    return status;
  }

  static Array slope(const Primal& primal, const Array& e) {
    return LogmDerivative::first(SchurForm::among(primal.outputs, 1), primal.inputs[0], e);
  }

  Arrays push(const Primal& primal, const Arrays& tangents) const override {
    return {slope(primal, tangents[0])};
  }

  Arrays pull(const Primal& primal, const Array& cotangent,
              const Flags& /*wanted*/) const override {
    return {adjoint(slope(primal, adjoint(cotangent)))};
  }
};

}  // namespace
}  // namespace detail

Array sqrtm(const Array& a) {
  const Array matrices = detail::as_square("sqrtm", a);
  const Arrays found =
      detail::DenseOp::apply<detail::Sqrtm>({detail::in_double(matrices)}, matrices.dtype());
  detail::require_success(found.back(), {"sqrtm", {"A"}});
  const auto complaint = [](const detail::Failure& failure) {
    return text("sqrtm: ", failure.subject, " is singular to working precision, so its root has ",
                "no derivative. Add a multiple of the identity.");
  };
  const Array orders = where(stop_gradient(found[4]) == 1, 1.0, detail::small::infinity);
  return detail::guard_parts(astype(found[0], matrices.dtype()), orders, {complaint});
}

Array logm(const Array& a) {
  const Array matrices = detail::as_square("logm", a);
  const Arrays found =
      detail::DenseOp::apply<detail::Logm>({detail::in_double(matrices)}, matrices.dtype());
  detail::require_success(found.back(), {"logm", {"A"}});
  return astype(found[0], matrices.dtype());
}

}  // namespace pullback::linalg

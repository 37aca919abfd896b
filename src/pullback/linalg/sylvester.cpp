// Sylvester's and Lyapunov's equations, by the method of Bartels and Stewart.
#include "pullback/linalg/sylvester.h"

#include "pullback/graph/lists.h"
#include "pullback/linalg/equations.h"

namespace pullback::linalg {
namespace detail {
namespace {

using dense::Fault;

class FindSchur final : public Named<"schur", DenseOp> {
 private:
  Results results(const Arrays& inputs) const override {
    return Results(3, {inputs[0].shape(-1), inputs[0].shape(-1)});
  }

  Status run(Denses& in, Denses& out) const override {
    if (const Status status = dense::check_finite(in); status.failed()) {
      return status;
    }
    dense::Schur form;
    const bool ok = form.factor(in[0]);
    SchurForm::put(std::move(form), out, 0);
    return {ok ? Fault::none : Fault::no_convergence};
  }
};

// Inputs: the Schur forms of A and B, then A, B and C. Differentiating the equation gives it again,
//   A X_dot + X_dot B = C_dot - A_dot X - X B_dot, or
//   X_dot - A X_dot B = C_dot + A_dot X B + A X B_dot,
// so the forms are reused. Its adjoint is the same equation in A^H and B^H.
class Sylvester final : public Named<"sylvester", RuledOp> {
 public:
  struct Settings {
    Equation equation = Equation::continuous;
    bool a_is_adjoint = false;
    bool b_is_adjoint = false;
    // Whether to look for a singular equation, and for a C that is not finite.
    bool checks = false;
  };

  Sylvester(DType dtype, Settings settings) : Named(dtype), settings_(settings) {}

  static Arrays inputs_for(const Coefficient& a, const Coefficient& b, const Array& c) {
    return joined(a.form.operands(), b.form.operands(), Arrays{a.matrix, b.matrix, c});
  }

 private:
  enum Input : std::uint8_t { left = 6, right, known };

  [[nodiscard]] bool is_discrete() const { return settings_.equation == Equation::discrete; }

  std::string settings() const override {
    return text(is_discrete() ? "discrete" : "continuous", settings_.a_is_adjoint ? ", A^H" : "",
                settings_.b_is_adjoint ? ", B^H" : "", settings_.checks ? ", checked" : "");
  }

  Results results(const Arrays& inputs) const override {
    return {{inputs[known].shape(-2), inputs[known].shape(-1), any_complex(part(inputs, left))}};
  }

  Status run(Denses& in, Denses& out) const override {
    const auto form_at = [&](std::size_t first, bool is_adjoint) {
      return is_adjoint ? SchurForm::taken(in, first).adjoint() : SchurForm::taken(in, first);
    };
    const dense::Schur a = form_at(0, settings_.a_is_adjoint);
    const dense::Schur b = form_at(3, settings_.b_is_adjoint);
    if (settings_.checks) {
      if (Status status = dense::check_finite(in, known); status.failed()) {
        status.input = 0;
        return status;
      }
      if (dense::is_singular(settings_.equation, a, b, rounding())) {
        return {Fault::singular_equation};
      }
    }
    // Zero stays zero whatever the forms hold, as in `chain`.
    if (dense::largest_part(in[known]) != 0) {
      out[0] = dense::solve(settings_.equation, {in[left], a}, {in[right], b}, in[known]);
    }
    return {};
  }

  [[nodiscard]] Coefficient coefficient(const Primal& primal, Input side) const {
    return {primal.inputs[side], SchurForm::among(primal.inputs, side == left ? 0 : 3),
            side == left ? settings_.a_is_adjoint : settings_.b_is_adjoint};
  }

  // What A_dot multiplies on the right-hand side, or B_dot.
  [[nodiscard]] Array partner(const Primal& primal, Input side) const {
    const Array& x = primal.outputs[0];
    if (!is_discrete()) {
      return -x;
    }
    return side == left ? chain_matmul(x, primal.inputs[right])
                        : chain_matmul(primal.inputs[left], x);
  }

  Arrays push(const Primal& primal, const Arrays& tangents) const override {
    Array moved = tangents[known];
    if (tangents[left].defined()) {
      moved = add_tangents(moved, chain_matmul(tangents[left], partner(primal, left)));
    }
    if (tangents[right].defined()) {
      moved = add_tangents(moved, chain_matmul(partner(primal, right), tangents[right]));
    }
    if (!moved.defined()) {
      return {};
    }
    return {sylvester_solve(settings_.equation, coefficient(primal, left),
                            coefficient(primal, right), moved)};
  }

  Arrays pull(const Primal& primal, const Array& cotangent, const Flags& wanted) const override {
    Arrays pulled(known + 1);
    const Array c_bar = sylvester_solve(settings_.equation, coefficient(primal, left).adjoint(),
                                        coefficient(primal, right).adjoint(), cotangent);
    pulled[left] = wanted[left] ? chain_matmul(c_bar, adjoint(partner(primal, left))) : Array();
    pulled[right] = wanted[right] ? chain_matmul(adjoint(partner(primal, right)), c_bar) : Array();
    pulled[known] = c_bar;
    return pulled;
  }

  Settings settings_;
};

Coefficient factored(const char* caller, const char* name, const Array& matrices) {
  const Array a = in_double(require_square(caller, matrices, name));
  const Arrays found = DenseOp::apply<FindSchur>({stop_gradient(a)});
  require_success(found.back(), {caller, {name}});
  return {a, SchurForm::among(found, 0)};
}

Array checked_solve(Equation equation, const Coefficient& a, const Coefficient& b, const Array& q,
                    DType dtype, const Wording& wording) {
  require_matrices(wording.caller, q, "q");
  const auto complaint = [&] {
    return text(wording.caller, ": `q` must have shape (..., ", to_text(a.matrix.shape(-1)), ", ",
                to_text(b.matrix.shape(-1)), "), but has ", q.shape());
  };
  const Array c = conform(conform(in_double(q), -2, a.matrix.shape(-1), complaint), -1,
                          b.matrix.shape(-1), complaint);
  const Arrays found = DenseOp::apply<Sylvester>(
      with_one_batch(wording.caller, Sylvester::inputs_for(a, b, c)), dtype,
      Sylvester::Settings{equation, a.form_is_of_adjoint, b.form_is_of_adjoint, true});
  require_success(found.back(), wording);
  return astype(found[0], dtype);
}

Array solve_lyapunov(Equation equation, const Array& a, const Array& q, const Wording& wording) {
  const Coefficient left = factored(wording.caller, "a", a);
  return checked_solve(equation, left, left.adjoint(), q, working_dtype({a, q}), wording);
}

}  // namespace

Array sylvester_solve(Equation equation, const Coefficient& a, const Coefficient& b,
                      const Array& c) {
  return DenseOp::apply<Sylvester>(
      Sylvester::inputs_for(a, b, c), DType::float64,
      Sylvester::Settings{equation, a.form_is_of_adjoint, b.form_is_of_adjoint})[0];
}

}  // namespace detail

Array solve_sylvester(const Array& a, const Array& b, const Array& q) {
  const detail::Wording wording{
      "solve_sylvester", {"q"}, "an eigenvalue of `a` and one of `b` add to zero"};
  const detail::Coefficient left = detail::factored(wording.caller, "a", a);
  return detail::checked_solve(detail::Equation::continuous, left,
                               detail::factored(wording.caller, "b", b), q,
                               detail::working_dtype({a, b, q}), wording);
}

Array solve_continuous_lyapunov(const Array& a, const Array& q) {
  return detail::solve_lyapunov(
      detail::Equation::continuous, a, q,
      {"solve_continuous_lyapunov",
       {"q"},
       "an eigenvalue of `a` lies on the imaginary axis, or mirrors another across it"});
}

Array solve_discrete_lyapunov(const Array& a, const Array& q) {
  return detail::solve_lyapunov(
      detail::Equation::discrete, a, q,
      {"solve_discrete_lyapunov",
       {"q"},
       "an eigenvalue of `a` lies on the unit circle, or mirrors another across it"});
}

}  // namespace pullback::linalg

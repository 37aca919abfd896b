// The algebraic Riccati equations.
#include "pullback/linalg/kernels/riccati.h"

#include "pullback/linalg/equations.h"
#include "pullback/linalg/solve.h"
#include "pullback/linalg/sylvester.h"

namespace pullback::linalg {
namespace detail {
namespace {

// From (A, B, Q, R, S) to X, the inverse W of the control's weight, and the closed loop's Schur
// form. With the gain K, the closed loop F = A - B K and C = Q + K^H R K - S K - K^H S^H, the
// equations are
//   F^H X + X F + C = 0, where K = W (B^H X + S^H), and
//   F^H X F - X + C = 0, where K = W (B^H X A + S^H).
// Both are stationary in K, so X_dot solves the Lyapunov equation in F that holds K fixed.
class Riccati final : public Named<"riccati", RuledOp> {
 public:
  Riccati(DType dtype, Equation equation) : Named(dtype), equation_(equation) {}

 private:
  enum Input : std::uint8_t { a, b, q, r, s };

  [[nodiscard]] bool is_discrete() const { return equation_ == Equation::discrete; }
  std::string settings() const override { return is_discrete() ? "discrete" : "continuous"; }

  Results results(const Arrays& inputs) const override {
    const Size& n = inputs[a].shape(-1);
    const Size& m = inputs[r].shape(-1);
    const bool is_complex = any_complex(inputs);
    return {{n, n, is_complex}, {m, m, is_complex}, {n, n}, {n, n}, {n, n}};
  }

  Status run(Denses& in, Denses& out) const override {
    Status status = dense::check_finite(in);
    for (const Input weight : {q, r}) {
      status = status.failed() ? status : dense::check_hermitian(in, weight, dtype(), true);
    }
    if (status.failed()) {
      return status;
    }
    dense::RiccatiSolution solution;
    status = dense::solve_riccati({equation_, in[a], in[b], dense::hermitian_part(in[q]),
                                   dense::hermitian_part(in[r]), in[s]},
                                  rounding(), solution);
    out[0] = std::move(solution.x);
    out[1] = std::move(solution.weight_inverse);
    SchurForm::put(std::move(solution.form), out, 2);
    return status;
  }

  // Either factor may be undefined, and then so is the product.
  static Array times(const Array& left, const Array& right) {
    return left.defined() && right.defined() ? chain_matmul(left, right) : Array();
  }

  Arrays push(const Primal& primal, const Arrays& dots) const override {
    const Arrays& in = primal.inputs;
    const Array& x = primal.outputs[0];
    const Array& w = primal.outputs[1];
    const Array bx = times(adjoint(in[b]), x);
    const Array k = times(w, (is_discrete() ? times(bx, in[a]) : bx) + adjoint(in[s]));
    const Coefficient loop{in[a] - times(in[b], k), SchurForm::among(primal.outputs, 2)};

    // Terms that come with their adjoints are doubled here, and the Hermitian part is taken.
    const Array loop_dot = add_tangents(dots[a], times(dots[b], -k));
    Array moved = times(2.0 * (is_discrete() ? times(adjoint(loop.matrix), x) : x), loop_dot);
    moved = add_tangents(moved, times(adjoint(k), times(dots[r], k)));
    moved = add_tangents(add_tangents(moved, times(dots[s], -2.0 * k)), dots[q]);
    const Array x_dot = hermitian_part(
        sylvester_solve(equation_, loop.adjoint(), loop, is_discrete() ? moved : -moved));

    Array weight_dot = dots[r];
    if (is_discrete()) {
      weight_dot = add_tangents(weight_dot, times(2.0 * bx, dots[b]));
      weight_dot = add_tangents(weight_dot, times(adjoint(in[b]), times(x_dot, in[b])));
    }
    if (!weight_dot.defined()) {
      return {x_dot};
    }
    return {x_dot, times(-w, times(hermitian_part(weight_dot), w))};
  }

  Equation equation_;
};

Array solve_riccati(const char* caller, Equation equation, Arrays given,
                    const RiccatiOptions& options) {
  const std::vector<const char*> names{"a", "b", "q", "r", "s", "e"};
  require_matrices(caller, given[0], "a");
  require_matrices(caller, given[1], "b");
  const Size n = given[0].shape(-2);
  const Size m = given[1].shape(-1);
  given.push_back(options.s.value_or(zeros({n, m}, DType::boolean)));
  if (options.e) {
    given.push_back(*options.e);
  }
  const DType dtype = working_dtype(given);
  const std::vector<Shape> shapes{{n, n}, {n, m}, {n, n}, {m, m}, {n, m}, {n, n}};
  for (std::size_t i = 0; i < given.size(); ++i) {
    require_matrices(caller, given[i], names[i]);
    const auto complaint = [&] {
      return text(caller, ": `", names[i], "` must hold matrices of shape ", shapes[i],
                  ", but has shape ", given[i].shape());
    };
    given[i] = conform(conform(in_double(given[i]), -2, shapes[i][0], complaint), -1, shapes[i][1],
                       complaint);
  }
  // E^H X E solves the plain equation in E^-1 A and E^-1 B.
  const Array e = options.e ? given.back() : Array();
  given.resize(5);
  for (std::size_t i = 0; i < 2 && e.defined(); ++i) {
    given[i] = solve(e, given[i]);
  }
  const Arrays found = DenseOp::apply<Riccati>(with_one_batch(caller, given), dtype, equation);
  require_success(found.back(), {caller, names});
  if (!e.defined()) {
    return astype(found[0], dtype);
  }
  return astype(hermitian_part(solve(adjoint(e), adjoint(solve(adjoint(e), found[0])))), dtype);
}

}  // namespace
}  // namespace detail

Array solve_continuous_are(const Array& a, const Array& b, const Array& q, const Array& r,
                           const RiccatiOptions& options) {
  return detail::solve_riccati("solve_continuous_are", detail::Equation::continuous, {a, b, q, r},
                               options);
}

Array solve_discrete_are(const Array& a, const Array& b, const Array& q, const Array& r,
                         const RiccatiOptions& options) {
  return detail::solve_riccati("solve_discrete_are", detail::Equation::discrete, {a, b, q, r},
                               options);
}

}  // namespace pullback::linalg

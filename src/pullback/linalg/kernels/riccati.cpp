// An optimal state, its costate X x and its control span the stable subspace of a pencil that has
// no inverse of R in it. The QZ algorithm finds that, and Newton's method refines X.
#include "pullback/linalg/kernels/riccati.h"

#include <algorithm>
#include <limits>

#include "pullback/core/blas.h"
#include "pullback/linalg/kernels/regulator_units.h"

namespace pullback::linalg::detail::dense {
namespace {

namespace blas = pullback::detail::blas;

// h z = w j z, for z = (state, costate, control).
struct Pencil {
  Dense h;
  Dense j;
};

Pencil optimality_conditions(const Regulator& p) {
  const Index n = p.a.rows();
  const Index size = 2 * n + p.r.rows();
  Pencil pencil{Dense(size, size), Dense(size, size)};
  const auto put = [n](const Dense& target, Index row, Index column, const Dense& x) {
    copy(x, target.block(row * n, column * n, x.rows(), x.columns()));
  };
  put(pencil.h, 0, 0, p.a);
  put(pencil.h, 0, 2, p.b);
  put(pencil.h, 1, 0, -1.0 * p.q);
  put(pencil.h, 1, 2, -1.0 * p.s);
  put(pencil.h, 2, 0, adjoint(p.s));
  put(pencil.h, 2, 2, p.r);
  put(pencil.j, 0, 0, identity(n));
  const bool is_discrete = p.equation == Equation::discrete;
  const double sign = is_discrete ? 1 : -1;
  put(is_discrete ? pencil.h : pencil.j, 1, 1, identity(n));
  put(is_discrete ? pencil.j : pencil.h, 1, 1, sign * adjoint(p.a));
  put(is_discrete ? pencil.j : pencil.h, 2, 1, -sign * adjoint(p.b));
  return pencil;
}

// Changes the units of the controls so that each costs about 1, which no similarity can do. In
// discrete time a cheap one is left alone, since R may be singular.
void scale_controls(const Pencil& pencil, Index n, Equation equation) {
  for (Index k = 2 * n; k < pencil.h.rows(); ++k) {
    const double cost = std::abs(pencil.h(k, k));
    if (cost > (equation == Equation::discrete ? 1 : 0)) {
      const double scale = std::ldexp(1.0, -std::ilogb(cost) / 2);
      for (Index i = 0; i < pencil.h.rows(); ++i) {
        pencil.h(i, k) *= scale;
        pencil.h(k, i) *= scale;
        pencil.j(k, i) *= scale;
      }
    }
  }
}

// Changes the units of the state, and inversely those of the costate. Returns the former.
std::vector<double> balance(const Pencil& pencil, Index n) {
  const Dense sizes(pencil.h.rows(), pencil.h.rows());
  small::for_each_element(View(sizes), [&](Index j, Index i) {
    sizes(i, j) = i == j ? 0 : std::abs(pencil.h(i, j)) + std::abs(pencil.j(i, j));
  });
  std::vector<double> scales = balancing_scales(sizes);
  for (Index i = 0; i < n; ++i) {
    scales[i] = std::ldexp(1.0, (std::ilogb(scales[i]) - std::ilogb(scales[n + i])) / 2);
    scales[n + i] = 1 / scales[i];
  }
  small::for_each_element(View(sizes), [&](Index j, Index i) {
    pencil.h(i, j) *= scales[j] / scales[i];
    pencil.j(i, j) *= scales[j] / scales[i];
  });
  return scales;
}

// Combines the rows so that the last 2n leave out the control.
Pencil without_control(const Pencil& pencil, Index n) {
  const Index size = pencil.h.rows();
  const Index controls = size - 2 * n;
  if (controls > 0) {
    Complex* reflectors = &pencil.h(0, 2 * n);
    std::vector<Complex> scales(controls);
    run_with_room<Complex>([&](Complex* room, Index length, Index* status) {
      blas::call<"geqrf", Complex>(size, controls, reflectors, size, scales.data(), room, length,
                                   status);
    });
    for (Complex* target : {pencil.h.data(), pencil.j.data()}) {
      run_with_room<Complex>([&](Complex* room, Index length, Index* status) {
        blas::call<"unmqr", Complex>('L', 'C', size, 2 * n, controls, reflectors, size,
                                     scales.data(), target, size, room, length, status);
      });
    }
  }
  return {Dense(pencil.h.block(controls, 0, 2 * n, 2 * n)),
          Dense(pencil.j.block(controls, 0, 2 * n, 2 * n))};
}

// LAPACK calls these on the eigenvalue alpha / beta. The result serves integers of either width.
template <Equation Kind>
Index is_stable(const Complex* alpha, const Complex* beta) {
  if constexpr (Kind == Equation::discrete) {
    return Index(std::abs(*alpha) < std::abs(*beta));
  } else {
    return Index(*beta != 0.0 && (*alpha / *beta).real() < 0);
  }
}

template <Equation Kind>
Index is_stable_real(const double* real, const double* imaginary, const double* beta) {
  const Complex alpha(*real, *imaginary);
  const Complex divisor(*beta);
  return is_stable<Kind>(&alpha, &divisor);
}

// Whether half the eigenvalues are stable. The first half of `basis` then spans their subspace.
template <Equation Kind>
bool find_stable_half(const Pencil& pencil, const Dense& basis) {
  const Index n = basis.rows();
  std::vector<Index> flags(n);
  std::vector<double> reals(8 * n);
  Index stable = 0;
  bool ok = false;
  if (is_real(pencil.h) && is_real(pencil.j)) {
    std::vector<double> h = real_parts(pencil.h);
    std::vector<double> j = real_parts(pencil.j);
    std::vector<double> vectors(n * n);
    ok = run_with_room<double>([&](double* room, Index length, Index* status) {
      blas::call<"gges", double>('N', 'V', 'S', reinterpret_cast<void*>(is_stable_real<Kind>), n,
                                 h.data(), n, j.data(), n, &stable, reals.data(), &reals[n],
                                 &reals[2 * n], vectors.data(), n, vectors.data(), n, room, length,
                                 flags.data(), status);
    });
    set_real(vectors, basis);
  } else {
    const Dense values(n, 2);
    ok = run_with_room<Complex>([&](Complex* room, Index length, Index* status) {
      blas::call<"gges", Complex>('N', 'V', 'S', reinterpret_cast<void*>(is_stable<Kind>), n,
                                  pencil.h.data(), n, pencil.j.data(), n, &stable, &values(0, 0),
                                  &values(0, 1), basis.data(), n, basis.data(), n, room, length,
                                  reals.data(), flags.data(), status);
    });
  }
  return ok && 2 * stable == n;
}

bool first_estimate(const Regulator& p, Dense& x) {
  const Index n = p.a.rows();
  const Pencil whole = optimality_conditions(p);
  scale_controls(whole, n, p.equation);
  const std::vector<double> scales = balance(whole, n);
  const Pencil pencil = without_control(whole, n);
  const Dense basis(2 * n, 2 * n);
  const auto find = p.equation == Equation::discrete ? find_stable_half<Equation::discrete>
                                                     : find_stable_half<Equation::continuous>;
  Dense inverse;
  if (check_finite({pencil.h, pencil.j}).failed() || !find(pencil, basis) ||
      !invert(Dense(basis.block(0, 0, n, n)), double_epsilon, inverse)) {
    return false;
  }
  x = hermitian_part(product(basis.block(n, 0, n, n), inverse));
  small::for_each_element(View(x), [&](Index j, Index i) { x(i, j) /= scales[i] * scales[j]; });
  return true;
}

// How far the slowest mode of the closed loop is from being unstable.
double margin_of(Equation equation, const Schur& form) {
  double margin = small::infinity;
  for (Index k = 0; k < form.size(); ++k) {
    const Complex w = form.t(k, k);
    margin = std::min(margin, equation == Equation::discrete ? 1 - std::abs(w) : -w.real());
  }
  return margin;
}

// Fills in all that follows from X.
Status close_loop(const Regulator& p, double rounding, RiccatiSolution& solution) {
  const Dense bx = adjoint_product(p.b, solution.x);
  const bool is_discrete = p.equation == Equation::discrete;
  if (is_discrete && !invert(p.r + product(bx, p.b), rounding, solution.weight_inverse)) {
    return {Fault::singular_weight};
  }
  solution.gain =
      product(solution.weight_inverse, (is_discrete ? product(bx, p.a) : bx) + adjoint(p.s));
  solution.closed_loop = p.a - product(p.b, solution.gain);
  const bool is_stable = std::isfinite(largest_part(solution.closed_loop)) &&
                         solution.form.factor(solution.closed_loop) &&
                         margin_of(p.equation, solution.form) > solution.form.noise(double_epsilon);
  return {is_stable ? Fault::none : Fault::not_stabilisable};
}

// Of the equation for the cost of the present gain, which is linear in X.
Dense residual_of(const Regulator& p, const RiccatiSolution& solution) {
  const Dense& k = solution.gain;
  const Dense moved = product(solution.x, solution.closed_loop);
  const Dense cost = p.q + adjoint_product(k, product(p.r, k)) - 2.0 * product(p.s, k);
  return hermitian_part(p.equation == Equation::discrete
                            ? cost + adjoint_product(solution.closed_loop, moved) - solution.x
                            : -1.0 * (cost + 2.0 * moved));
}

// Whether each element of the residual is small beside the terms of its own row and column.
bool is_small(const Dense& residual, const Regulator& p, const RiccatiSolution& solution) {
  const Dense& k = solution.gain;
  const Dense moved = product_of_sizes(solution.x, sizes_of(p.a) + product_of_sizes(p.b, k));
  const Dense terms = hermitian_part(
      sizes_of(p.q) + product_of_sizes(adjoint(k), product_of_sizes(p.r, k)) +
      product_of_sizes(p.s, k) +
      (p.equation == Equation::discrete
           ? sizes_of(solution.x) + product_of_sizes(adjoint(solution.closed_loop), moved)
           : moved));
  // A state that costs nothing has only the rounding of the others.
  const double least =
      double_epsilon * largest_part(terms) + std::numeric_limits<double>::min() / double_epsilon;
  const auto root = [&](Index i) { return std::sqrt(terms(i, i).real() + least); };
  bool holds = true;
  small::for_each_element(View(terms), [&](Index i, Index j) {
    holds = holds && std::abs(residual(i, j)) <= 1e-11 * (terms(i, j).real() + root(i) * root(j));
  });
  return holds;
}

// Rounding moves a mode that belongs on the boundary inside it, but never to a settled place.
bool has_settled(Equation equation, const RiccatiSolution& before, const RiccatiSolution& after) {
  const bool is_discrete = equation == Equation::discrete;
  const double margin = margin_of(equation, before.form);
  const double drift = std::abs(margin_of(equation, after.form) - margin);
  return (margin > 1e-4 * (is_discrete ? 1 : norm(after.form.t)) || drift < 1e-2 * margin) &&
         norm(after.closed_loop - before.closed_loop) <=
             1e-3 * std::max(norm(before.closed_loop), is_discrete ? 1.0 : 0.0);
}

// Far from the solution, a step only halves the error.
Status refine(const Regulator& p, double rounding, RiccatiSolution& solution) {
  constexpr int most_steps = 60;
  constexpr int steps_to_stall = 8;
  bool is_near = false;
  for (int count = 1; count <= most_steps; ++count) {
    const RiccatiSolution before = solution;
    const Dense residual = residual_of(p, before);
    const bool holds = is_small(residual, p, before);
    const Dense step =
        hermitian_part(solve(p.equation, {adjoint(before.closed_loop), before.form.adjoint()},
                             {before.closed_loop, before.form}, residual));
    solution.x = before.x + step;
    if (const Status status = close_loop(p, rounding, solution); status.failed()) {
      return status;
    }
    if (!is_near && (norm(step) <= 1e-7 * norm(solution.x) || (holds && count >= steps_to_stall))) {
      if (!has_settled(p.equation, before, solution)) {
        return {Fault::not_stabilisable};
      }
      is_near = true;
    }
    if (is_near && holds && is_small(residual_of(p, solution), p, solution)) {
      return {};
    }
  }
  return {Fault::inaccurate};
}

// Newton's method may start from any X that stabilises. Zero does, if the plant is stable.
enum class Start : std::uint8_t { subspace, zero };

Status solve_from(Start start, const Regulator& p, double rounding, RiccatiSolution& solution) {
  if (p.equation == Equation::continuous && !invert(p.r, rounding, solution.weight_inverse)) {
    return {Fault::singular_weight};
  }
  solution.x = Dense(p.a.rows(), p.a.rows());
  if (start == Start::subspace && !first_estimate(p, solution.x)) {
    return {Fault::not_stabilisable};
  }
  const Status status = close_loop(p, rounding, solution);
  return status.failed() ? status : refine(p, rounding, solution);
}

}  // namespace

// Elements of very unlike sizes can mislead the choice of units, and the user's may then be better.
Status solve_riccati(const Regulator& problem, double rounding, RiccatiSolution& solution) {
  const RegulatorUnits units(problem);
  const Status status = solve_from(Start::subspace, units.convert(problem), rounding, solution);
  if (!status.failed()) {
    units.restore(solution);
    return status;
  }
  for (const Start start : {Start::subspace, Start::zero}) {
    if (!solve_from(start, problem, rounding, solution).failed()) {
      return {};
    }
  }
  return status;
}

}  // namespace pullback::linalg::detail::dense

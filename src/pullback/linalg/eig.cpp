#include "pullback/linalg/eig.h"

#include "pullback/graph/lists.h"
#include "pullback/linalg/dense_op.h"
#include "pullback/linalg/eigen_series.h"
#include "pullback/linalg/kernels/eigenpairs.h"
#include "pullback/linalg/kernels/eigenproblems.h"
#include "pullback/linalg/norm.h"
#include "pullback/linalg/series.h"
#include "pullback/linalg/solve.h"
#include "pullback/ops/elementwise/math.h"

namespace pullback::linalg {
namespace detail {
namespace {

using dense::Fault;

// From A to the row of values, the right vectors and their anchors, and the same for the left.
// Those that are not wanted have no columns.
class Eig final : public Named<"eig", DenseOp> {
 public:
  Eig(bool right, bool left) : right_(right), left_(left) {}

 private:
  std::string settings() const override { return text(right_ ? "R" : "-", left_ ? "L" : "-"); }

  Results results(const Arrays& inputs) const override {
    const Size& n = inputs[0].shape(-1);
    const Size rights = right_ ? n : 0;
    const Size lefts = left_ ? n : 0;
    return {{1, n}, {n, rights}, {1, rights, false}, {n, lefts}, {1, lefts, false}};
  }

  Status run(Denses& in, Denses& out) const override {
    if (const Status status = dense::check_finite(in); status.failed()) {
      return status;
    }
    const bool ok =
        dense::eig(in[0], is_complex_input(0), out[0], {out[1], out[2]}, {out[3], out[4]});
    return {ok ? Fault::none : Fault::no_convergence};
  }

  bool right_;
  bool left_;
};

// From A and the row of its values to its Schur form, and then the fields of `dense::Eigenpairs`.
// Only derivatives read those, so a compiled program without any does not run it.
class FindEigenpairs final : public Named<"eigenpairs", DenseOp> {
 public:
  using Named::Named;

  enum Output : std::uint8_t { right = 3, left, places, clusters, lost_orders, status };

 private:
  Results results(const Arrays& inputs) const override {
    const Size& n = inputs[0].shape(-1);
    Results all(5, {n, n});
    all.resize(8, {1, n, false});
    return all;
  }

  Status run(Denses& in, Denses& out) const override {
    dense::Schur form;
    if (dense::check_finite(in).failed() || !form.factor(in[0])) {
      return {Fault::no_convergence};
    }
    dense::find_eigenpairs(form, in[1], rounding(),
                           {out[right], out[left], out[places], out[clusters], out[lost_orders]});
    SchurForm::put(std::move(form), out, 0);
    return {};
  }
};

// `dense::solve_shifted` of a Schur form, places and r, or the adjoint of that. Only r may vary.
class SolveShifted final : public Named<"eig_solve_shifted", RuledOp> {
 public:
  explicit SolveShifted(bool is_adjoint) : is_adjoint_(is_adjoint) {}

  static Array of(const Arrays& factors, const Array& r, bool is_adjoint) {
    return apply<SolveShifted>(joined(part(factors, 0, 4), Arrays{r}), is_adjoint)[0];
  }

 private:
  std::string settings() const override { return is_adjoint_ ? "adjoint" : ""; }
  Results results(const Arrays& inputs) const override { return {like(inputs[4])}; }

  Status run(Denses& in, Denses& out) const override {
    dense::Schur form = SchurForm::taken(in, 0);
    if (is_adjoint_) {
      form = form.adjoint();
      for (dense::Complex& place : in[3].elements()) {
        place = place.real() >= 0 ? double(form.size() - 1) - place : -1.0;
      }
    }
    if (dense::largest_part(in[4]) != 0 && !dense::check_finite({form.t}).failed()) {
      out[0] = dense::solve_shifted(form, in[3], in[4]);
    }
    return {};
  }

  Arrays push(const Primal& primal, const Arrays& tangents) const override {
    return {tangents[4].defined() ? of(primal.inputs, tangents[4], is_adjoint_) : Array()};
  }

  Arrays pull(const Primal& primal, const Array& cotangent,
              const Flags& /*wanted*/) const override {
    return {{}, {}, {}, {}, of(primal.inputs, cotangent, !is_adjoint_)};
  }

  bool is_adjoint_;
};

// Gives the values and right vectors of `a` their dependence on it.
class Dependence {
 public:
  Dependence(const char* caller, const Array& a, const Array& values, DType dtype)
      : caller_(caller),
        a_(a),
        values_(values),
        dtype_(dtype),
        pairs_(DenseOp::apply<FindEigenpairs>({stop_gradient(a), values}, dtype)) {
    // If the Schur form is not found, nothing has a derivative.
    const Array& orders = pairs_[FindEigenpairs::lost_orders];
    orders_ = where(isnan(orders), 1.0, orders);
    pairs_.resize(FindEigenpairs::lost_orders);
  }

  [[nodiscard]] Array values() const {
    const auto term = [](int order, const Array& change, const Arrays& pairs) {
      const Array w = term_of(&EigenSeries::value_term, order, change, pairs);
      return Arrays{shared_among_ties(w, pairs[FindEigenpairs::clusters])};
    };
    const auto no_first = [caller = caller_](const Failure& failure) {
      return text(caller, ": eigenvalue ", failure.position, " of ", failure.subject, " is ",
                  "defective, or nearly so, and has no derivative. Read only the simple values, ",
                  "or write a function of all of them with `trace`, `det`, `expm` or `logm`.");
    };
    const auto no_higher = [caller = caller_](const Failure& failure) {
      return text(caller, ": eigenvalue ", failure.position, " of ", failure.subject, " is ",
                  "repeated, or so near another that rounding swamps a derivative of this order. ",
                  "Read only the simple values, or write a function of all of them with `trace`, ",
                  "`det`, `expm` or `logm`.");
    };
    return guard_parts(narrowed(with_series({values_}, a_, pairs_, term)[0], dtype_), orders_,
                       {no_first, no_higher});
  }

  [[nodiscard]] Array vectors(const Array& frozen, const Array& anchors) const {
    // The series is for the Schur form's own vectors, whose phases are not LAPACK's.
    const auto term = [](int order, const Array& change, const Arrays& operands) {
      const Array phases = inner_products(operands[FindEigenpairs::right], operands.back());
      return Arrays{chain(term_of(&EigenSeries::vector_term, order, change, operands), phases)};
    };
    const auto complaint = [caller = caller_](const Failure& failure) {
      return text(caller, ": eigenvalue ", failure.position, " of ", failure.subject, " is ",
                  "repeated, so its eigenvector has no derivative, or so near another that ",
                  "rounding swamps one of this order. Use `expm`, `sqrtm` or `logm` for a ",
                  "function of the matrix, or read only the other eigenvectors.");
    };
    const Array z = with_series({frozen}, a_, joined(pairs_, Arrays{frozen}), term)[0];
    return guard_parts(narrowed(with_phase_kept(with_length_kept(z), anchors), dtype_), orders_ - 1,
                       {complaint});
  }

 private:
  static Array term_of(Array (EigenSeries::*term)(int) const, int order, const Array& change,
                       const Arrays& pairs) {
    const Arrays factors = joined(part(pairs, 0, 3), Arrays{pairs[FindEigenpairs::places]});
    const auto moved = [&](const Array& z) { return chain_matmul(change, z); };
    const auto solve = [&](const Array& r) { return SolveShifted::of(factors, r, false); };
    const EigenSeries series{pairs[FindEigenpairs::right], pairs[FindEigenpairs::left], moved,
                             solve};
    return (series.*term)(order);
  }

  const char* caller_;
  Array a_;
  Array values_;
  DType dtype_;
  Arrays pairs_;
  Array orders_;
};

EigResult plain_eig(const char* caller, const Array& matrices, bool right, bool left) {
  const DType dtype = matrices.dtype();
  const Array a = in_double(matrices);
  const Arrays found = DenseOp::apply<Eig>({stop_gradient(a)}, right, left);
  require_success(found.back(), {caller});
  if (!a.is_traced()) {
    return {from_row(narrowed(found[0], dtype)), right ? narrowed(found[1], dtype) : Array(),
            left ? narrowed(found[3], dtype) : Array()};
  }
  const Dependence dependence(caller, a, found[0], dtype);
  return {from_row(dependence.values()), right ? dependence.vectors(found[1], found[2]) : Array(),
          left ? Dependence(caller, adjoint(a), conj(found[0]), dtype).vectors(found[3], found[4])
               : Array()};
}

}  // namespace
}  // namespace detail

EigResult eig(const Array& a, const EigOptions& options) {
  const char* caller = options.left || options.right ? "eig" : "eigvals";
  const Array matrices = detail::as_square(caller, a);
  if (!options.b) {
    return detail::plain_eig(caller, matrices, options.right, options.left);
  }
  const Array b = detail::require_square(caller, *options.b, "b");
  conform(b, -1, matrices.shape(-1), [&] {
    return text(caller, ": `a` and `b` must be of one size, but have shapes ", a.shape(), " and ",
                b.shape());
  });
  EigResult result = detail::plain_eig(caller, solve(b, matrices), options.right, options.left);
  if (options.left) {
    // Those of b^-1 a are b^H y.
    const Array y = solve(detail::adjoint(b), result.left_eigenvectors);
    result.left_eigenvectors = y / vector_norm(y, {.axis = Axes{-2}, .keepdims = true});
  }
  return result;
}

Array eigvals(const Array& a) { return eig(a, {.right = false}).eigenvalues; }

}  // namespace pullback::linalg

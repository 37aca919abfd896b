#include "pullback/linalg/qr.h"

#include "pullback/linalg/complex_factors.h"
#include "pullback/linalg/kernels/lapack.h"
#include "pullback/linalg/matrix_op.h"
#include "pullback/linalg/norm.h"
#include "pullback/linalg/real_blocks.h"
#include "pullback/linalg/spectrum.h"
#include "pullback/linalg/triangular.h"

namespace pullback::linalg {
namespace detail {
namespace {

// The leading square of R.
struct LeadingTriangle {
  explicit LeadingTriangle(const Array& r) {
    const Array square = first_columns(r, r.shape(-2));
    const Array lengths = vector_norm(stop_gradient(square), {.axis = Axes{-2}});
    norms = where(lengths == 0, 1.0, lengths);
    filled = abs(diagonal(square)) <= resolution() * norms;
    nonsingular = square + diagonal_matrix(where(filled, norms, 0.0));
  }

  [[nodiscard]] double resolution() const { return 16 * epsilon(norms.dtype()); }

  // Which columns depend on those before them. The diagonal alone misses one that is a combination
  // with large weights, whose rounding it holds; the inverse shows both.
  [[nodiscard]] Array dependent_columns() const {
    const Array inverse = triangular_solve(nonsingular / as_row(norms), {.lower = false},
                                           identities(nonsingular, norms.shape(-1)));
    return filled | ~(vector_norm(inverse, {.axis = Axes{-2}}) < 1 / resolution());
  }

  Array norms;
  // The diagonal is filled in where it is negligible. Earlier columns of a solution do not notice.
  Array filled;
  Array nonsingular;
};

// From (A, k = min(m, n), the width of the complement) to Q, R and the complement, which is a
// constant to every derivative.
class Qr final : public Named<"qr", MatrixOp> {
 public:
  Qr() : Named(2) {}

  ArrayTypes infer(const Arrays& inputs) const override {
    const Array& a = inputs[0];
    const Size k(inputs[1]);
    return {{a.dtype(), with_matrix_shape(a, a.shape(-2), k)},
            {a.dtype(), with_matrix_shape(a, k, a.shape(-1))},
            {a.dtype(), with_matrix_shape(a, a.shape(-2), Size(inputs[2]))}};
  }

  Tensors evaluate(const Tensors& inputs, const TensorTypes& types) const override {
    TensorType whole = types[0];
    whole.dims.back() += types[2].dims.back();
    const Tensor q = empty_column_major(whole);
    const Tensor r = empty_column_major(types[1]);
    dispatch_floating(whole.dtype, [&]<class T>(T) {
      const auto [in, q_out, r_out] = std::array{Batch<T>(inputs[0]), Batch<T>(q), Batch<T>(r)};
      const Index members = q.size() > 0 ? in.members() : 0;
      const double flops = 2e4 + 4 * member_flops({inputs[0], q});
      for_each_factorisation(members, q.dim(-2), r.dim(-1), flops, [&](Index member) {
        r.size() == 0 ? set_identity(q_out[member])
                      : Lapack<T>::qr(in[member], q_out[member], r_out[member]);
      });
    });
    const Index complement_start = types[0].dims.back() * q.stride(-1);
    return {q.view(types[0].dims, q.strides()), r,
            q.view(types[2].dims, q.strides(), complement_start)};
  }

  Arrays jvp(const Primal& primal, const Arrays& tangents) const override {
    const Arrays moved =
        qr_tangents(primal.inputs[0], primal.outputs[0], primal.outputs[1], tangents[0]);
    return {moved[0], moved[1], {}};
  }
};

// Q R^-T x.
Array apply_dual(const Arrays& factors, const Array& x) {
  const Array r = LeadingTriangle(factors[1]).nonsingular;
  return chain_matmul(factors[0], triangular_solve(transpose(r), {.lower = true}, x));
}

// Marks the columns of Q that have no derivative, which are among the first `movable`.
Array past_rank(const Array& dependent, const Size& movable) {
  const Size& k = dependent.shape(-1);
  const Array free = dependent & (arange(k) < movable);
  return any(expand_dims(free, -1) & (expand_dims(arange(k), -1) <= arange(k)), Axes{-2}, true);
}

std::string complain_past_rank(const Failure& failure) {
  return text("qr: the columns of ", failure.subject, " are too few or dependent, so Q past the ",
              "rank has no derivative, nor have those rows of R. Use mode=\"reduced\" and read ",
              "only the leading columns of Q, or use `polar` or `pinv`.");
}

// No choice of phase is the right one for a complex complement, so it has no derivative at all.
Array refuse_derivatives(const Array& complement, const Array& q) {
  const Array moving_zero = chain(0.0, sum(real(q) + imag(q), Axes{-2, -1}, true));
  const auto complaint = [](const Failure& failure) {
    return text("qr: ", failure.subject, " is complex and tall, so the last columns of its ",
                "complete Q have arbitrary phases and no derivative. Use mode=\"reduced\".");
  };
  return guard_derivatives(complement + make_complex(moving_zero, moving_zero), {true, complaint});
}

}  // namespace

// With C = A_dot[:, :k] R[:, :k]^-1 and M = Q^H C, Q^H Q_dot is skew and R_dot R^-1 is upper
// triangular with a real diagonal, which splits M between them. Then R = Q^H A gives R_dot. Column
// j of Q_dot and row j of R_dot involve no column of Q or C after j.
Arrays qr_tangents(const Array& a, const Array& q, const Array& r, const Array& a_dot) {
  const Array c = triangular_divide(first_columns(a_dot, q.shape(-1)),
                                    LeadingTriangle(r).nonsingular, {.lower = false});
  const Array qh = conj(transpose(q));
  const Array m = chain_matmul(qh, c);
  const Array upper = m.is_complex() ? make_complex(triu(real(m)), triu(imag(m), 1)) : triu(m);
  const Array q_dot = c - chain_matmul(q, upper + conj(transpose(tril(m, -1))));
  return {q_dot, triu(chain_matmul(qh, a_dot) + chain_matmul(conj(transpose(q_dot)), a))};
}

}  // namespace detail

QrResult qr(const Array& a, QrMode mode) {
  using detail::transpose;
  const Array matrices = detail::as_matrices("qr", a);
  const Size& m = matrices.shape(-2);
  const Size k = min_size(m, matrices.shape(-1));
  const Size extra = mode == QrMode::complete ? m - k : 0;
  const Arrays outputs = a.is_complex()
                             ? detail::complex_qr(matrices, k, extra)
                             : apply_op(std::make_shared<detail::Qr>(), {matrices, k, extra});
  const auto complaint = [](const detail::Failure& failure) {
    const std::string cause = detail::describe_non_finite(failure);
    return text("qr: ", cause.empty() ? text(failure.subject, " overflows.") : cause);
  };
  const Array evidence =
      a.is_complex() ? where(isfinite(real(matrices)), imag(matrices), real(matrices)) : matrices;
  detail::raise_if_any(isnan(diagonal(real(outputs[1]))), complaint, evidence);

  QrResult result{outputs[0], outputs[1]};
  Array complement = stop_gradient(outputs[2]);
  if (matrices.is_traced()) {
    const Arrays frozen{stop_gradient(result.q), stop_gradient(result.r)};
    const Array dependent = detail::LeadingTriangle(frozen[1]).dependent_columns();
    // The last column of a real square Q is fixed by the others, whatever A holds.
    const Array marks = detail::past_rank(dependent, a.is_complex() ? m : m - 1);
    const Array r_marks = triu(broadcast_to(transpose(marks), result.r.shape()));
    result.q = detail::guard_derivatives(result.q, {marks, detail::complain_past_rank});
    result.r = detail::guard_derivatives(result.r, {r_marks, detail::complain_past_rank});
    if (extra != 0 && a.is_complex()) {
      complement = detail::refuse_derivatives(complement, outputs[0]);
    } else if (extra != 0) {
      const Array is_free = (Array(extra) > 1) | any(detail::as_row(dependent), Axes{-1}, true);
      complement = detail::live_complement(complement, detail::first_columns(matrices, k), frozen,
                                           detail::apply_dual);
      complement = detail::guard_derivatives(complement, {is_free, detail::complain_past_rank});
    }
  }
  if (extra == 0) {
    return result;
  }
  return {detail::side_by_side(result.q, complement, m), unslice(result.r, -2, 0, m)};
}

}  // namespace pullback::linalg

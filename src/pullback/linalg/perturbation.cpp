// How values and vectors move with the matrix: Rayleigh and Schrodinger's series.
//
// Singular triplets are the eigenpairs of [0 A; A^H 0], with the vector (u, v), so one recursion
// serves both problems if it runs over the "sides" of the vector. With a change D and
//   R_k = D Z_(k-1) - sum over 0 < l < k of Z_(k-l) w_l,
// the terms are w_k = <Z_0, R_k> and Z_k = (w_0 - A)^+ R_k, plus what keeps Z a unit vector.
// Each column follows from its own earlier terms alone.
#include "pullback/linalg/eigen_series.h"
#include "pullback/linalg/norm.h"
#include "pullback/linalg/spectrum.h"
#include "pullback/ops/elementwise/math.h"

namespace pullback::linalg::detail {
namespace {

Array reciprocal_or_zero(const Array& x) { return reciprocal_where(x != 0, x); }

// The real part of `inner_products`.
Array real_products(const Array& a, const Array& b) {
  const Array first = column_products(real(a), real(b));
  return a.is_complex() ? first + column_products(imag(a), imag(b)) : first;
}

// Column j of the result is (w_j - A)^+ applied to column j of `r`, without its own vectors.
Arrays resolve(const Spectrum& spectrum, const Arrays& r) {
  const Array& w = spectrum.values;
  const Arrays& z = spectrum.sides;
  const Array inverse_gaps = reciprocal_or_zero(w - transpose(w));
  const Array p = chain_matmul(adjoint(z[0]), r[0]);
  if (z.size() == 1) {
    return {chain_matmul(z[0], chain(inverse_gaps, p))};
  }
  // The eigenvectors are (u, v) for s and (u, -v) for -s. The longer side has more, for 0.
  const Array q = chain_matmul(adjoint(z[1]), r[1]);
  const Size& k = w.shape(-1);
  const Array inverse_sums =
      where(eye(k, DType::boolean), 0.0, reciprocal_or_zero(w + transpose(w)));
  const Array even = chain(0.5 * inverse_gaps, p + q);
  const Array odd = chain(0.5 * inverse_sums, p - q);
  const auto side = [&](std::size_t i, const Array& inside, const Array& projected) {
    if (z[i].shape(-2) == k) {
      return chain_matmul(z[i], inside);
    }
    const Array outside = reciprocal_where((z[i].shape(-2) > Array(k)) & (w != 0), w);
    return chain_matmul(z[i], inside - chain(outside, projected)) + chain(outside, r[i]);
  };
  Arrays sides{side(0, even + odd, p), side(1, even - odd, q)};
  if (z[0].is_complex()) {
    // The phases of u and v must part so that the value stays real. That of u does all the moving.
    const Array turn = chain(imag(as_row(diagonal(p - q))), reciprocal_or_zero(2 * w));
    sides[0] = sides[0] + chain(z[0], make_complex(0.0, turn));
  }
  return sides;
}

// The part of the next term of the columns `z` that keeps their norms at 1, or undefined.
Array along_itself(const Arrays& z) {
  Array overlap;
  for (std::size_t l = 1; l < z.size(); ++l) {
    overlap = add_tangents(overlap, real_products(z[l], z[z.size() - l]));
  }
  return overlap.defined() ? chain(z[0], -0.5 * overlap) : overlap;
}

class Perturbation {
 public:
  Perturbation(Spectrum spectrum, const Array& change)
      : spectrum_(std::move(spectrum)),
        change_(is_symmetric() ? hermitian_part(change) : change),
        values_{spectrum_.values} {
    for (const Array& side : spectrum_.sides) {
      vectors_.push_back({side});
    }
  }

  Array value_term(int order) {
    // At first order both sides give the same.
    if (order == 1) {
      return real_products(spectrum_.sides[0], residual(0));
    }
    vector_terms(order - 1);
    return value_from(residuals());
  }

  Arrays vector_terms(int order) {
    Arrays terms;
    for (int k = 1; k <= order; ++k) {
      const Arrays r = residuals();
      terms = resolve(spectrum_, r);
      values_.push_back(value_from(r));
      for (std::size_t side = 0; side < terms.size(); ++side) {
        terms[side] = add_tangents(terms[side], along_itself(vectors_[side]));
        vectors_[side].push_back(terms[side]);
      }
    }
    return terms;
  }

 private:
  [[nodiscard]] bool is_symmetric() const { return spectrum_.sides.size() == 1; }

  [[nodiscard]] Array residual(std::size_t side) const {
    const Arrays& other = vectors_[vectors_.size() - 1 - side];
    Array r = chain_matmul(side == 0 ? change_ : adjoint(change_), other.back());
    for (std::size_t l = 1; l < values_.size(); ++l) {
      r = r - chain(vectors_[side][values_.size() - l], values_[l]);
    }
    return r;
  }

  [[nodiscard]] Arrays residuals() const {
    return is_symmetric() ? Arrays{residual(0)} : Arrays{residual(0), residual(1)};
  }

  [[nodiscard]] Array value_from(const Arrays& r) const {
    const Array first = real_products(spectrum_.sides[0], r[0]);
    return is_symmetric() ? first : 0.5 * (first + real_products(spectrum_.sides[1], r[1]));
  }

  Spectrum spectrum_;
  Array change_;
  Arrays values_;                // By order.
  std::vector<Arrays> vectors_;  // By side, then by order.
};

// Values that are equal in exact arithmetic come out of LAPACK a few epsilon of the norm apart.
Array resolution(const Array& values) {
  return 16 * epsilon(values.dtype()) * vector_norm(values, {.axis = Axes{-1}, .keepdims = true});
}

Array live_values(const Spectrum& spectrum, const Array& a) {
  const auto term = [sides = spectrum.sides.size()](int order, const Array& change,
                                                    const Arrays& operands) {
    const Array w = Perturbation(Spectrum::of_operands(operands, sides), change).value_term(order);
    // Values that tie exactly share equally, as in `max`. A singular value has a kink at zero,
    // where its slope is taken to be 0, as that of `abs` is.
    const Array shared = shared_among_ties(w, operands[0]);
    return Arrays{sides == 1 ? shared : where(operands[0] == 0, 0.0, shared)};
  };
  return with_series({spectrum.values}, a, spectrum.operands(), term)[0];
}

}  // namespace

Array guarded_values(const char* caller, const Spectrum& spectrum, const Array& a,
                     const Array& active) {
  if (!a.is_traced()) {
    return from_row(spectrum.values);
  }
  const bool symmetric = spectrum.sides.size() == 1;
  const auto complaint = [caller, symmetric](const Failure& failure) {
    return text(caller, ": ", symmetric ? "eigenvalue " : "singular value ", failure.position,
                " of ", failure.subject, " is repeated", symmetric ? "" : " or zero",
                ", or so near another that rounding swamps a derivative of this order. Write a ",
                "function of all the values with ",
                symmetric ? "`funmh`, as in trace(funmh(a, f))." : "`polar` or `funmh`.");
  };
  Array orders = first_lost_order(spectrum.values) + 1;
  orders = symmetric ? orders : where(negligible_values(spectrum.values), 2.0, orders);
  orders = where(active, orders, small::infinity);
  return from_row(guard_orders(live_values(spectrum, a), orders, {{}, complaint}));
}

Arrays live_vectors(const Spectrum& spectrum, const Array& a) {
  const auto term = [sides = spectrum.sides.size()](int order, const Array& change,
                                                    const Arrays& operands) {
    return Perturbation(Spectrum::of_operands(operands, sides), change).vector_terms(order);
  };
  return with_series(spectrum.sides, a, spectrum.operands(), term);
}

// A^H N = 0 gives A^H N_k = -D^H N_(k-1).
Array live_complement(const Array& basis, const Array& a, const Arrays& factors, ApplyDual dual) {
  const auto term = [dual](int order, const Array& change, const Arrays& operands) {
    Arrays terms{operands.back()};
    for (int k = 1; k <= order; ++k) {
      const Array across = -dual(operands, chain_matmul(adjoint(change), terms.back()));
      terms.push_back(add_tangents(across, along_itself(terms)));
    }
    return Arrays{terms.back()};
  };
  Arrays operands = factors;
  operands.push_back(basis);
  return with_series({basis}, a, operands, term)[0];
}

// A derivative of order k divides by a gap k times. In a function that does not tell the two
// vectors apart, those terms cancel and leave their rounding. A quarter of the digits must survive.
Array first_lost_order(const Array& values) {
  const Size& k = values.shape(-1);
  const Array gaps =
      where(eye(k, DType::boolean), small::infinity, abs(values - transpose(values)));
  const auto largest_along = [](const Array& x, int axis) {
    return vector_norm(x, {.axis = Axes{axis}, .keepdims = true, .ord = small::infinity});
  };
  const Array largest = largest_along(values, -1);
  const Array nearest = 1 / largest_along(1 / gaps, -2);
  const Array order = 0.75 * std::log(epsilon(values.dtype())) / log(nearest / largest);
  return where(nearest <= resolution(values), 1.0,
               where(nearest < largest, maximum(order, 1), small::infinity));
}

Array negligible_values(const Array& values) { return abs(values) <= resolution(values); }

}  // namespace pullback::linalg::detail

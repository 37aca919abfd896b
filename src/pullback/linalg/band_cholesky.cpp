// The Cholesky factor of a banded matrix, whose derivatives stay in the band.
//
// Write H(P, Q) for the lower triangle of P Q^H + Q P^H. Differentiating L L^H = A gives
// H(L_dot, L) = A_dot. An upper triangle is the transpose of the lower one of conj(A), so the same
// kernels serve it.
#include "pullback/graph/continuity.h"
#include "pullback/linalg/band_ops.h"

namespace pullback::linalg::detail {
namespace {

using small::Band;
using small::conjugate;

// H(x, Q) is linear in x. Each of these is a map in x, given Q.
struct Map {
  bool is_inverse = false;
  bool is_transposed = false;
};

Array apply_map(BandLayout layout, Map map, const Array& x, const Array& q);

class TriangleOp : public FieldOp {
 public:
  explicit TriangleOp(BandLayout layout) : layout_(layout) {}

 protected:
  [[nodiscard]] BandLayout layout() const { return layout_; }

  static double flops(const Tensor& stored) {
    return 8 * double(stored.dim(-2)) * double(stored.dim(-2)) * double(stored.dim(-1));
  }

 private:
  std::vector<Shape> shapes(const Arrays& inputs) const final { return {inputs[0].shape()}; }

  BandLayout layout_;
};

class BandCholesky final : public Named<"band_cholesky", TriangleOp>,
                           public pullback::detail::Continuous {
 public:
  using Named::Named;

  Tensors evaluate(const Tensors& inputs, const TensorTypes& types) const override {
    return run_either(inputs, types, flops(inputs[0]), [&](auto in, auto out) {
      const auto a = layout().lower_view(in[0]);
      const auto l = layout().lower_view(out[0]);
      for_each_in_band(a, [&](Index i, Index j) { l(i, j) = a(i, j); });
      small::band_cholesky(l);
    });
  }

 private:
  std::string settings() const override { return text(layout()); }

  Arrays push(const Primal& primal, const Arrays& tangents) const override {
    return {apply_map(layout(), {.is_inverse = true}, tangents[0], primal.outputs[0])};
  }
};

// Inputs: x and Q. Every rule is made of the four maps again, since H is symmetric.
class BandCholeskyMap final : public Named<"band_cholesky_derivative", TriangleOp> {
 public:
  BandCholeskyMap(BandLayout layout, Map map) : Named(layout), map_(map) {}

  Tensors evaluate(const Tensors& inputs, const TensorTypes& types) const override {
    return run_either(inputs, types, flops(inputs[0]), [&](auto in, auto out) {
      const auto x = layout().lower_view(in[0]);
      const auto q = layout().lower_view(in[1]);
      const auto y = layout().lower_view(out[0]);
      map_.is_inverse ? solve(x, q, y) : multiply(x, q, y);
    });
  }

 private:
  // Zero gives zero even for a failed factor, as in `chain`.
  template <class N>
  void solve(const Band<N>& x, const Band<N>& l, const Band<N>& y) const {
    bool is_zero = true;
    for_each_in_band(x, [&](Index i, Index j) {
      y(i, j) = x(i, j);
      is_zero = is_zero && small::magnitude(x(i, j)) == 0;
    });
    if (!is_zero) {
      map_.is_transposed ? band_cholesky_vjp(l, y) : band_cholesky_jvp(l, y);
    }
  }

  template <class N>
  void multiply(const Band<N>& x, const Band<N>& q, const Band<N>& y) const {
    for (Index k = 0; k < x.rows; ++k) {
      for_each_update(x, k, k, [&](Index i, Index j) {
        if (map_.is_transposed) {
          y(i, k) = y(i, k) + zero_wins(x(i, j), q(j, k));
          y(j, k) = y(j, k) + zero_wins(conjugate(x(i, j)), q(i, k));
        } else {
          y(i, j) = y(i, j) + zero_wins(x(i, k), conjugate(q(j, k))) +
                    zero_wins(q(i, k), conjugate(x(j, k)));
        }
      });
    }
  }

  std::string settings() const override {
    return text(layout(), map_.is_inverse ? ", inverse" : "",
                map_.is_transposed ? ", transposed" : "");
  }

  Arrays push(const Primal& primal, const Arrays& tangents) const override {
    const Array& q = primal.inputs[1];
    const Array& moved = map_.is_inverse ? primal.outputs[0] : primal.inputs[0];
    const Array by_q =
        tangents[1].defined()
            ? apply_map(layout(), {.is_transposed = map_.is_transposed}, moved, tangents[1])
            : Array();
    if (map_.is_inverse) {
      return {
          apply_map(layout(), map_, add_tangents(tangents[0], by_q.defined() ? -by_q : by_q), q)};
    }
    return {add_tangents(
        tangents[0].defined() ? apply_map(layout(), map_, tangents[0], q) : Array(), by_q)};
  }

  // In <z, H(p, Q)>, the slopes in Q are the transposed map of z, given p.
  Arrays pull(const Primal& primal, const Arrays& cotangents, const Flags& wanted) const override {
    const Array x_bar = apply_map(layout(), {map_.is_inverse, !map_.is_transposed}, cotangents[0],
                                  primal.inputs[1]);
    if (!wanted[1]) {
      return {x_bar, {}};
    }
    const Array& value = map_.is_inverse ? primal.outputs[0] : primal.inputs[0];
    const Array weight = map_.is_inverse ? -x_bar : cotangents[0];
    return {x_bar, apply_map(layout(), {.is_transposed = true}, map_.is_transposed ? value : weight,
                             map_.is_transposed ? weight : value)};
  }

  Map map_;
};

Array apply_map(BandLayout layout, Map map, const Array& x, const Array& q) {
  return apply_field_op<BandCholeskyMap>({x, q}, layout, map)[0];
}

}  // namespace

Array band_cholesky(BandLayout layout, const Array& a) {
  return apply_field_op<BandCholesky>({a}, layout)[0];
}

}  // namespace pullback::linalg::detail

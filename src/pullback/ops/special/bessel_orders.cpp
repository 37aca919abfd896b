// The Bessel functions of any real order, as operations.
#include "pullback/ops/families.h"
#include "pullback/ops/shape/shape.h"
#include "pullback/ops/special/bessel.h"
#include "pullback/ops/special/wide_rule.h"

namespace pullback {
namespace elementwise::wide {
namespace {

using pullback::detail::Bessel;

constexpr std::array names{"jv", "yv", "iv", "kv", "ive", "kve"};

// The numbers alone. Their loops have lengths that depend on the operands, so there is no formula.
class BesselValues final : public Named<"bessel_values", FlatOp> {
 public:
  explicit BesselValues(Bessel kind) : kind_(kind) {}

  std::string attributes() const override { return names[static_cast<int>(kind_)]; }
  OpTraits traits() const override { return {.mergeable = true}; }

  ArrayTypes infer(const Arrays& inputs) const override {
    return {{DType::float64, inputs[0].shape()}};
  }

  Tensors evaluate(const Tensors& inputs, const TensorTypes& types) const override {
    constexpr std::array kernels{&loop<Bessel::j>,        &loop<Bessel::y>,
                                 &loop<Bessel::i>,        &loop<Bessel::k>,
                                 &loop<Bessel::scaled_i>, &loop<Bessel::scaled_k>};
    const Tensor output = Tensor::empty(types[0]);
    pullback::detail::run_blocks({.kernel = kernels[static_cast<int>(kind_)], .cost = 1000},
                                 types[0].dims, inputs, {{output}});
    return {output};
  }

  std::vector<int> slicewise(const Arrays& inputs, int axis) const override {
    return operands_along(inputs, axis);
  }

 private:
  template <Bessel Kind>
  static void loop(void* const* ports, std::int64_t count) {
    const auto* v = static_cast<const double*>(ports[0]);
    const auto* x = static_cast<const double*>(ports[1]);
    for (std::int64_t i = 0; i < count; ++i) {
      static_cast<double*>(ports[2])[i] = bessel_value(Kind, v[i], x[i]);
    }
  }

  Bessel kind_;
};

Array bessel(Bessel kind, const Array& v, const Array& x);

// Gives those numbers their derivatives. As an elementwise operation, it takes part in the care
// for an infinite slope at x = 0.
class BesselRule : public Rule {
 public:
  static constexpr auto name = "bessel";
  static constexpr std::size_t arity = 3;
  static constexpr int kinds = names.size();
  static constexpr Singularities singularities{.steep_operand = 0};

  explicit BesselRule(Member member) : kind_(static_cast<Bessel>(member.kind)) {}

  template <class T>
  static T value(T /*x*/, T /*v*/, T numbers) {
    return numbers;
  }

  // 2 J' = J_(v-1) - J_(v+1), and likewise Y. 2 I' = I_(v-1) + I_(v+1), and likewise -2 K'.
  [[nodiscard]] Factors partial(const Arrays& inputs, const Array& y, std::size_t index) const {
    if (index == 1 && (kind_ == Bessel::k || kind_ == Bessel::scaled_k)) {
      return bessel_k_order_slope(kind_, inputs[1], inputs[0]);
    }
    if (index == 1) {
      throw TypeError("special.", names[static_cast<int>(kind_)],
                      " has no derivative in its order v. If v is meant to be held fixed, pass "
                      "`stop_gradient(v)`.");
    }
    if (index == 2) {
      return {};
    }
    const Array& x = inputs[0];
    const Array& v = inputs[1];
    const Array below = 0.5 * bessel(kind_, v - 1, x);
    const Array above = 0.5 * bessel(kind_, v + 1, x);
    if (kind_ == Bessel::i || kind_ == Bessel::k) {
      return kind_ == Bessel::i ? below + above : -(below + above);
    }
    const Array slope =
        kind_ == Bessel::scaled_i   ? scaled_bessel_slope(kind_, v, x, below + above - y)
        : kind_ == Bessel::scaled_k ? scaled_bessel_slope(kind_, v, x, y - (below + above))
                                    : below - above;
    // These overflow only beside a pole at 0, where the difference would be inf - inf.
    return where(isinf(y), -y, slope);
  }

 private:
  Bessel kind_;
};

Array bessel(Bessel kind, const Array& v, const Array& x) {
  if (v.rank() == 0 && !v.is_traced() && (v.item() == 0 || v.item() == 1)) {
    return low_order_bessel(kind, static_cast<int>(v.item()), x);
  }
  const std::string_view caller = names[static_cast<int>(kind)];
  const Shape shape = pullback::detail::broadcast_shapes(caller, {v.shape(), x.shape()});
  const auto spread = [&](const Array& a) {
    return pullback::detail::broadcast_as(caller, a, shape);
  };
  const Array numbers = apply_new<BesselValues>({spread(v), spread(x)}, kind);
  return apply<BesselRule>({x, v, numbers}, {0, static_cast<int>(kind)});
}

// I_v(-x) = (-1)^v I_v(x), which is real only for a whole v.
Array scaled_i(const Array& v, const Array& x) {
  const Array flip = where(v == floor(v), 1 - 2 * remainder(floor(v), 2), not_a_number);
  return where(x < 0, flip, 1) *
         bessel(Bessel::scaled_i, v, pullback::detail::distance_for_order(v, x));
}

Array any_order(Bessel kind, const Array& v, const Array& x) {
  const auto f = [kind](const Array& order, const Array& place) {
    return kind == Bessel::scaled_i ? scaled_i(order, place) : bessel(kind, order, place);
  };
  return widened(names[static_cast<int>(kind)], f, v, x);
}

}  // namespace
}  // namespace elementwise::wide

using detail::Bessel, elementwise::wide::any_order;

Array special::jv(const Array& v, const Array& x) { return any_order(Bessel::j, v, x); }
Array special::yv(const Array& v, const Array& x) { return any_order(Bessel::y, v, x); }
Array special::iv(const Array& v, const Array& x) { return any_order(Bessel::i, v, x); }
Array special::kv(const Array& v, const Array& x) { return any_order(Bessel::k, v, x); }
Array special::ive(const Array& v, const Array& x) { return any_order(Bessel::scaled_i, v, x); }
Array special::kve(const Array& v, const Array& x) { return any_order(Bessel::scaled_k, v, x); }

}  // namespace pullback

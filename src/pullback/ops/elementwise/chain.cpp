#include "pullback/ops/elementwise/chain.h"

#include <array>
#include <cmath>

#include "pullback/graph/node.h"
#include "pullback/ops/elementwise/precaution.h"
#include "pullback/ops/elementwise_rule.h"
#include "pullback/ops/shape/shape.h"

namespace pullback {
namespace elementwise {
namespace {

// Inputs: two factors, and where their product is a plain one.
class ExposedChain final : public Named<"chain", ElementwiseOp> {
 public:
  explicit ExposedChain(bool latent) : latent_(latent) {}

  std::string attributes() const override { return latent_ ? "latent" : "exposed"; }
  Algebra algebra() const override {
    return {.linearity = Linearity::bilinear,
            .mask_role = latent_ ? MaskRole::exposes_latently : MaskRole::exposes,
            .zero_wins = true};
  }
  Smoothness smoothness() const override { return Smoothness::smooth; }
  DType result_dtype(Operands inputs) const override { return inputs[0].dtype(); }

  pullback::detail::BlockKernel plain_kernel(std::span<const DType> dtypes) const override {
    if (dtypes[0] == DType::float32) {
      return latent_ ? &loop<float, true> : &loop<float, false>;
    }
    return latent_ ? &loop<double, true> : &loop<double, false>;
  }

  Scalar emit(std::span<const Scalar> x) const override {
    return x[0].program->emit(Primitive::chain, x[0], x[1], latent_ ? Scalar{} : x[2]);
  }

  Array partial(const Primal& primal, std::size_t index) const override {
    return primal.inputs[1 - index];
  }

  Array pinned(const Arrays& x, std::size_t index, bool /*other_moves*/) const override {
    return (x[1 - index] == 0) & ~x[2];
  }

  Arrays simplify(const Arrays& inputs) const override {
    if (!latent_) {
      return ElementwiseOp::simplify(inputs);
    }
    return {broadcast_to(chain(inputs[0], inputs[1]), infer(inputs)[0].shape)};
  }

 private:
  template <class T, bool Latent>
  static void loop(void* const* ports, std::int64_t count) {
    const auto* a = static_cast<const T*>(ports[0]);
    const auto* b = static_cast<const T*>(ports[1]);
    const auto* exposed = static_cast<const bool*>(ports[2]);
    for (std::int64_t i = 0; i < count; ++i) {
      static_cast<T*>(ports[3])[i] = !Latent && exposed[i] ? a[i] * b[i] : chain(a[i], b[i]);
    }
  }

  bool latent_;
};

struct OnDerivatives {
  static constexpr auto smoothness = Smoothness::smooth;
  static constexpr auto domain = Domain::floats;
};

struct JumpingSlope : OnDerivatives {
  static constexpr auto name = "jumping_slope";
  static constexpr Singularities singularities{.steep_operand = 1, .needs_motion = true};
  template <class T>
  static T value(T slope, T /*gap*/) {
    return slope;
  }
  static Array partial_a(const Array& /*a*/, const Array& /*b*/, const Array& /*y*/) { return 1; }
  static Array partial_b(const Array& /*a*/, const Array& /*b*/, const Array& y) {
    return like(y, not_a_number);
  }
};

class JumpingSlopeOp final : public RuleOp<JumpingSlope> {
 public:
  Arrays simplify(const Arrays& inputs) const override {
    return {broadcast_to(inputs[0], infer(inputs)[0].shape)};
  }
};

struct MarkLive : OnDerivatives {
  static constexpr auto name = "mark_live";
  static constexpr Algebra algebra{.linearity = Linearity::additive, .mask_role = MaskRole::writes};
  template <class T>
  static T value(T x, T live) {
    return select(x == 0, select(live == 0, constant_like(x, 0.0), constant_like(x, -0.0)), x);
  }
  static Array partial_a(const Array& /*a*/, const Array& /*b*/, const Array& /*y*/) { return 1; }
  static Array partial_b(const Array& /*a*/, const Array& /*b*/, const Array& /*y*/) { return {}; }
};

struct IsMarkedLive : OnDerivatives {
  static constexpr auto name = "is_marked_live";
  static constexpr Algebra algebra{.mask_role = MaskRole::reads};
  template <class T>
  static auto value(T x) {
    return select(x == 0, copysign(constant_like(x, 1), x), -1) < 0;
  }
};

struct Doubt {
  static constexpr auto name = "doubt";
  static constexpr Algebra algebra{.mask_role = MaskRole::doubts};
  static constexpr auto smoothness = Smoothness::smooth;
  static constexpr auto domain = Domain::integers;
  template <class T>
  static T value(T doubtful, T /*all_clear*/) {
    return doubtful;
  }
};

class DoubtOp final : public RuleOp<Doubt> {
 public:
  Arrays simplify(const Arrays& inputs) const override {
    return {broadcast_to(inputs[0], infer(inputs)[0].shape)};
  }
};

// A doubt that an `UnmaskedPlan` leaves alone.
struct Precaution : Doubt {
  static constexpr Algebra algebra{};
};

class PrecautionOp final : public RuleOp<Precaution> {
 public:
  std::string attributes() const override { return "precaution"; }
  Arrays simplify(const Arrays& inputs) const override {
    return {broadcast_to(inputs[0], infer(inputs)[0].shape)};
  }
};

const OpPtr& precaution_op() {
  static const OpPtr op = std::make_shared<PrecautionOp>();
  return op;
}

}  // namespace
}  // namespace elementwise

namespace detail {
namespace {

Array product(const Array& derivative, const Array& factor, const Exposure& exposure) {
  if (!exposure.where.defined()) {
    return chain(derivative, factor);
  }
  static const OpPtr exposed = std::make_shared<elementwise::ExposedChain>(false);
  static const OpPtr latent = std::make_shared<elementwise::ExposedChain>(true);
  return apply_elementwise(
      exposure.latent ? latent : exposed,
      std::array{derivative, astype(factor, derivative.dtype()), exposure.where});
}

Array times_factor(const Array& derivative, const Array& factor, const Exposure& exposure) {
  if (factor.dtype() == DType::boolean) {
    return where(factor, derivative, 0.0);
  }
  if (factor.rank() > 0 || factor.is_traced()) {
    return product(derivative, astype(factor, derivative.dtype()), exposure);
  }
  const auto number = output_of(factor).value.item<double>();
  if (std::abs(number) == 1) {
    return number == 1 ? derivative : negative(derivative);
  }
  const Array scale = factor.dtype() == derivative.dtype() ? settled(factor) : number;
  return number != 0 && std::isfinite(number) ? multiply(derivative, scale)
                                              : product(derivative, scale, exposure);
}

}  // namespace

Array times_partial(const Array& derivative, const Factors& partial, const Exposure& exposure) {
  Array result = times_factor(derivative, partial.first, exposure);
  return partial.second.defined() ? times_factor(result, partial.second, exposure) : result;
}

Array jumping_slope(const Array& slope, const Array& at, const Array& gap) {
  static const OpPtr op = std::make_shared<elementwise::JumpingSlopeOp>();
  return apply_elementwise(op, std::array{astype(slope, gap.dtype()), where(at, gap, 0.0)});
}

Array spoiled(const Array& derivative, const Array& doubtful, const Array& all_clear) {
  static const OpPtr op = std::make_shared<elementwise::DoubtOp>();
  return where(apply_elementwise(op, std::array{doubtful & isfinite(derivative), all_clear}),
               elementwise::not_a_number, derivative);
}

Array precaution(const Array& exposure, const Array& all_clear) {
  return apply_elementwise(elementwise::precaution_op(), std::array{exposure, all_clear});
}

bool is_precaution(const Op& op) { return &op == elementwise::precaution_op().get(); }

Array mark_live(const Array& derivative, const Array& live) {
  return elementwise::apply_rule<elementwise::MarkLive>({derivative, live});
}

Array is_marked_live(const Array& derivative) {
  return elementwise::apply_rule<elementwise::IsMarkedLive>({derivative});
}

Marked unmarked(const Array& x) {
  if (x.is_traced() && producer<elementwise::RuleOp<elementwise::MarkLive>>(x) != nullptr) {
    return {x.node()->inputs[0], x.node()->inputs[1]};
  }
  return {x, {}};
}

}  // namespace detail
}  // namespace pullback

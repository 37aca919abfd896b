// Sums, products and quotients.
#include "pullback/ops/elementwise/arithmetic.h"

#include <algorithm>
#include <array>
#include <iterator>

#include "pullback/graph/node.h"
#include "pullback/ops/complex/elementary.h"
#include "pullback/ops/complex/linear.h"
#include "pullback/ops/elementwise/magnitude.h"
#include "pullback/ops/elementwise/odd.h"
#include "pullback/ops/elementwise_rule.h"
#include "pullback/ops/indexing/accumulate.h"
#include "pullback/ops/shape/shape.h"

namespace pullback {
namespace elementwise {
namespace {

struct Add {
  static constexpr auto name = "add";
  static constexpr auto on_complex = complex_math::add;
  static constexpr Algebra algebra{
      .linearity = Linearity::additive, .neutral = 0, .commutes = true};
  static constexpr auto smoothness = Smoothness::smooth;
  static constexpr auto domain = Domain::numbers;
  template <class T>
  static T value(T a, T b) {
    return a + b;
  }
  static Array partial_a(const Array& /*a*/, const Array& /*b*/, const Array& /*y*/) { return 1; }
  static Array partial_b(const Array& /*a*/, const Array& /*b*/, const Array& /*y*/) { return 1; }
};

class AddOp final : public RuleOp<Add> {
 public:
  Arrays simplify(const Arrays& inputs) const override {
    if (Arrays outputs = RuleOp::simplify(inputs); !outputs.empty()) {
      return outputs;
    }
    const Array updated = pullback::detail::sum_as_update(inputs[0], inputs[1]);
    return updated.defined() ? Arrays{updated} : Arrays();
  }
};

struct Subtract {
  static constexpr auto name = "subtract";
  static constexpr auto on_complex = complex_math::subtract;
  static constexpr Algebra algebra{.linearity = Linearity::additive, .neutral = 0, .cancels = true};
  static constexpr auto smoothness = Smoothness::smooth;
  static constexpr auto domain = Domain::numbers;
  template <class T>
  static T value(T a, T b) {
    return a - b;
  }
  static Array partial_a(const Array& /*a*/, const Array& /*b*/, const Array& /*y*/) { return 1; }
  static Array partial_b(const Array& /*a*/, const Array& /*b*/, const Array& /*y*/) { return -1; }
};

struct Negative {
  static constexpr auto name = "negative";
  static Array on_complex(const Array& z) { return Array::of_parts(-z.part(0), -z.part(1)); }
  static constexpr Algebra algebra{.linearity = Linearity::additive};
  static constexpr auto smoothness = Smoothness::smooth;
  static constexpr auto domain = Domain::numbers;
  template <class T>
  static T value(T x) {
    return -x;
  }
  static Array partial(const Array& /*x*/, const Array& /*y*/) { return -1; }
};

struct Multiply {
  static constexpr auto name = "multiply";
  static constexpr auto on_complex = complex_math::multiply;
  static constexpr Algebra algebra{
      .linearity = Linearity::bilinear, .neutral = 1, .commutes = true};
  static constexpr auto smoothness = Smoothness::smooth;
  static constexpr auto domain = Domain::numbers;
  template <class T>
  static T value(T a, T b) {
    return a * b;
  }
  static Array partial_a(const Array& /*a*/, const Array& b, const Array& /*y*/) { return b; }
  static Array partial_b(const Array& a, const Array& /*b*/, const Array& /*y*/) { return a; }
  static Array pinned(const Array& a, const Array& b, std::size_t index, bool other_moves) {
    return index == 0 ? zero_factor(a, b, other_moves) : zero_factor(b, a, other_moves);
  }
};

// A product in all but its value at 0 * inf and 0 * NaN.
struct Chain : Multiply {
  static constexpr auto name = "chain";
  static Array on_complex(const Array& a, const Array& b) {
    return pullback::detail::bilinear(a, b,
                                      [](const Array& x, const Array& y) { return chain(x, y); });
  }
  static constexpr Algebra algebra{.linearity = Linearity::bilinear, .zero_wins = true};
  static constexpr auto domain = Domain::floats;
  template <class T>
  static T value(T a, T b) {
    return chain(a, b);
  }
  static Array pinned(const Array& a, const Array& b, std::size_t index, bool /*other_moves*/) {
    return (index == 0 ? b : a) == 0;
  }
};

struct Square {
  static constexpr auto name = "square";
  static constexpr auto on_complex = complex_math::square;
  static constexpr Algebra algebra{.curve = Curve::square, .sign = ResultSign::magnitude};
  static constexpr auto smoothness = Smoothness::smooth;
  static constexpr auto domain = Domain::numbers;
  template <class T>
  static T value(T x) {
    return x * x;
  }
  static Array partial(const Array& x, const Array& /*y*/) { return 2 * x; }
};

// d (a / b) = da / b - (y db) / b, which stays in range where b^2 or y / b would not.
struct Divide {
  static constexpr auto name = "divide";
  static constexpr auto on_complex = complex_math::divide;
  static constexpr Algebra algebra{.linearity = Linearity::quotient};
  static constexpr Singularities singularities{.steep_operand = 1};
  static constexpr auto smoothness = Smoothness::smooth;
  static constexpr auto domain = Domain::floats;
  template <class T>
  static T value(T a, T b) {
    return a / b;
  }
  static Array partial_a(const Array& /*a*/, const Array& b, const Array& /*y*/) {
    return like(b, 1) / b;
  }
  static Factors partial_b(const Array& /*a*/, const Array& b, const Array& y) {
    return {y, like(b, -1) / b};
  }
  static Array pinned(const Array& a, const Array& b, std::size_t index, bool other_moves) {
    if (index == 1) {
      return a == 0;
    }
    return other_moves ? Array() : ~isfinite(b);
  }
};

}  // namespace
}  // namespace elementwise

namespace {

using elementwise::apply_rule;

bool is_sign(const Array& x) {
  return x.node() != nullptr && x.node()->op != nullptr &&
         x.node()->op->algebra().pieces == Pieces::sign;
}

// Arrays whose squares add up to that of `x`, if it is the `hypot` of two, or that moved or scaled.
// Otherwise none. The search comes with every square, so it goes back only a few `steps`.
Arrays legs_of(const Array& x, int steps = 4) {
  const detail::Node& node = *x.node();
  if (node.op == nullptr || !x.is_traced()) {
    return {};
  }
  const Algebra algebra = node.op->algebra();
  // One of several inputs may have outlived its trace.
  const auto inputs = [&node] {
    Arrays settled;
    std::ranges::transform(node.inputs, std::back_inserter(settled), detail::settled);
    return settled;
  };
  if (algebra.curve == Curve::norm && detail::as_elementwise(*node.op) != nullptr) {
    const Arrays legs = inputs();
    return {broadcast_to(legs[0], x.shape()), broadcast_to(legs[1], x.shape())};
  }
  const bool has_one = algebra.reshapes() || algebra.takes_part() || algebra.divides();
  const std::size_t places = steps == 0 ? 0 : algebra.multiplies() ? 2 : has_one ? 1 : 0;
  for (std::size_t i = 0; i < places; ++i) {
    Arrays legs = legs_of(node.inputs[i], steps - 1);
    for (Array& leg : legs) {
      Arrays operands = inputs();
      operands[i] = leg;
      leg = apply_op(node.op, std::move(operands))[0];
    }
    if (!legs.empty()) {
      return legs;
    }
  }
  return {};
}

bool both_bool(const Array& a, const Array& b) {
  return a.dtype() == DType::boolean && b.dtype() == DType::boolean;
}

}  // namespace

Array add(const Array& a, const Array& b) {
  static const OpPtr op = std::make_shared<elementwise::AddOp>();
  return both_bool(a, b)
             ? a | b
             : elementwise::apply_promoted(op, std::array{a, b}, elementwise::Add::domain);
}

Array multiply(const Array& a, const Array& b) {
  if (both_bool(a, b)) {
    return a & b;
  }
  if (a.is(b)) {
    return square(a);
  }
  Array product = apply_rule<elementwise::Multiply>({a, b});
  if (is_sign(a) || is_sign(b)) {
    const Array& x = (is_sign(a) ? a : b).node()->inputs[0];
    const Array& size = is_sign(a) ? b : a;
    if (const Array smooth = detail::without_abs(size, x); smooth.defined()) {
      return where((x == 0) & (size == 0), smooth, product);
    }
  }
  return product;
}

Array subtract(const Array& a, const Array& b) { return apply_rule<elementwise::Subtract>({a, b}); }
Array divide(const Array& a, const Array& b) { return apply_rule<elementwise::Divide>({a, b}); }
Array chain(const Array& a, const Array& b) { return apply_rule<elementwise::Chain>({a, b}); }
Array negative(const Array& x) { return apply_rule<elementwise::Negative>({x}); }

Array square(const Array& x) {
  if (const auto* magnitude = x.is_traced() ? detail::producer<detail::Magnitude>(x) : nullptr) {
    return magnitude->squared(x.node()->inputs);
  }
  // Through the kink of `hypot`, the curvature at the origin would be lost.
  if (const Arrays legs = legs_of(x); !legs.empty()) {
    return square(legs[0]) + square(legs[1]);
  }
  return apply_rule<elementwise::Square>({x});
}

Array detail::apply_operator(Array (*function)(const Array&, const Array&), const Array& a,
                             const Array& b) {
  if (!a.is_weak() || !b.is_weak()) {
    return function(a, b);
  }
  // Python's own bools count as integers.
  return function(both_bool(a, b) ? astype(a, DType::int64) : a, b).with_weak(true);
}

Array operator+(const Array& a, const Array& b) { return detail::apply_operator(add, a, b); }
Array operator-(const Array& a, const Array& b) { return detail::apply_operator(subtract, a, b); }
Array operator*(const Array& a, const Array& b) { return detail::apply_operator(multiply, a, b); }
Array operator/(const Array& a, const Array& b) { return detail::apply_operator(divide, a, b); }
Array operator-(const Array& x) { return negative(x).with_weak(x.is_weak()); }

}  // namespace pullback

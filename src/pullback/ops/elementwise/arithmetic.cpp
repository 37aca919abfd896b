// Sums, products and quotients.
#include "pullback/ops/elementwise/arithmetic.h"

#include <array>

#include "pullback/graph/node.h"
#include "pullback/ops/complex/elementary.h"
#include "pullback/ops/complex/linear.h"
#include "pullback/ops/elementwise/magnitude.h"
#include "pullback/ops/elementwise/odd.h"
#include "pullback/ops/elementwise_rule.h"
#include "pullback/ops/indexing/accumulate.h"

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

// The square of a magnitude, or of elements picked from an array of lengths. Otherwise undefined.
Array squared_magnitude(const Array& x, int moves = 0) {
  constexpr int most_moves = 4;  // The search comes with every square.
  const detail::Node& node = *x.node();
  if (node.op == nullptr) {
    return {};
  }
  if (const auto* magnitude = detail::producer<detail::Magnitude>(x)) {
    if (moves > 0 && node.op->algebra().curve != Curve::norm) {
      return {};
    }
    Arrays inputs = node.inputs;
    for (Array& input : inputs) {
      input = detail::settled(input);  // One of several may have outlived its trace.
    }
    return magnitude->squared(inputs);
  }
  const Algebra algebra = node.op->algebra();
  if (moves == most_moves || !(algebra.reshapes() || algebra.takes_part())) {
    return {};
  }
  Arrays inputs = node.inputs;
  inputs[0] = squared_magnitude(inputs[0], moves + 1);
  return inputs[0].defined() ? apply_op(node.op, std::move(inputs))[0] : Array();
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
  if (Array squared = x.is_traced() ? squared_magnitude(x) : Array(); squared.defined()) {
    return squared;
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

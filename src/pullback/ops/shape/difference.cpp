#include "pullback/ops/shape/difference.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <vector>

#include "pullback/graph/node.h"
#include "pullback/graph/op_key.h"
#include "pullback/ops/elementwise/elementwise_op.h"

namespace pullback::detail {
namespace {

// Bounds are short expressions, and a long history must not make indexing slow.
constexpr int deepest = 6;
constexpr int most_opened = 32;

// Whether the two are computed in the same way from the same values.
bool are_alike(const Array& a, const Array& b, int depth = 0) {
  if (a.is(b)) {
    return true;
  }
  if (a.type() != b.type() || a.output() != b.output()) {
    return false;
  }
  if (a.has_value() && b.has_value()) {
    const Tensor& x = a.peek();
    return a.rank() > 0 ? x.is(b.peek())
                        : std::memcmp(x.data(), b.peek().data(), size_of(x.dtype())) == 0;
  }
  const Node& first = *a.node();
  const Node& second = *b.node();
  const auto inputs_alike = [depth](const Array& x, const Array& y) {
    return are_alike(x, y, depth + 1);
  };
  return depth < deepest && first.op != nullptr && second.op != nullptr &&
         first.op->traits().mergeable && have_one_key(*first.op, *second.op) &&
         std::ranges::equal(first.inputs, second.inputs, inputs_alike);
}

// The one step that makes `x` from its integer inputs, in their order. Otherwise `load`.
Primitive primitive_of(const Array& x) {
  const Node& node = *x.node();
  const ElementwiseOp* op = node.op != nullptr ? as_elementwise(*node.op) : nullptr;
  if (op == nullptr) {
    return Primitive::load;
  }
  ScalarProgram program;
  std::vector<Scalar> operands;
  std::array<std::int32_t, 3> ids{-1, -1, -1};
  for (const Array& input : node.inputs) {
    if (!is_integer(input.dtype()) || size_of(input.dtype()) > size_of(x.dtype())) {
      return Primitive::load;
    }
    operands.push_back(program.load(program.add_port({input.dtype()})));
    ids[operands.size() - 1] = operands.back().id;
  }
  const Scalar result = op->emit(operands);
  const ScalarProgram::Step& step = program.steps()[result.id];
  return step.operands == ids ? step.primitive : Primitive::load;
}

// A number plus multiples of unknown integers. It wraps, as they do.
class LinearSum {
 public:
  void add(const Array& x, std::uint64_t factor) {
    if (x.has_value()) {
      constant_ += factor * number(x);
      return;
    }
    const auto same =
        std::ranges::find_if(terms_, [&](const Term& term) { return are_alike(term.unknown, x); });
    if (same == terms_.end()) {
      terms_.push_back({x, factor});
    } else if (same->factor == -factor) {
      terms_.erase(same);
    } else {
      same->factor += factor;
    }
  }

  // The latest term is opened first, so that a history which two terms share cancels unopened.
  std::optional<std::int64_t> value() {
    for (int round = 0; round < most_opened && !terms_.empty(); ++round) {
      const auto latest = std::ranges::max_element(terms_, {}, [](const Term& term) {
        return term.is_closed ? 0 : term.unknown.node()->serial;
      });
      if (latest->is_closed) {
        break;
      }
      open(latest);
    }
    return terms_.empty() ? std::optional(static_cast<std::int64_t>(constant_)) : std::nullopt;
  }

 private:
  struct Term {
    Array unknown;
    std::uint64_t factor = 0;
    bool is_closed = false;  // Found not to be a sum.
  };

  static std::uint64_t number(const Array& x) {
    return static_cast<std::uint64_t>(x.peek().item<std::int64_t>());
  }

  void open(std::vector<Term>::iterator place) {
    const Term term{place->unknown, place->factor};  // It may be erased.
    const Arrays& inputs = term.unknown.node()->inputs;
    const Primitive primitive = primitive_of(term.unknown);
    if (primitive == Primitive::add || primitive == Primitive::subtract) {
      terms_.erase(place);
      add(inputs[0], term.factor);
      add(inputs[1], primitive == Primitive::add ? term.factor : -term.factor);
    } else if (primitive == Primitive::convert || primitive == Primitive::negate) {
      terms_.erase(place);
      add(inputs[0], primitive == Primitive::convert ? term.factor : -term.factor);
    } else if (primitive == Primitive::multiply &&
               (inputs[0].has_value() || inputs[1].has_value())) {
      const int known = inputs[0].has_value() ? 0 : 1;
      terms_.erase(place);
      add(inputs[1 - known], term.factor * number(inputs[known]));
    } else {
      place->is_closed = true;
    }
  }

  std::uint64_t constant_ = 0;
  std::vector<Term> terms_;
};

}  // namespace

std::optional<std::int64_t> known_difference(const Array& a, const Array& b) {
  LinearSum sum;
  sum.add(a, 1);
  sum.add(b, ~std::uint64_t{0});
  return sum.value();
}

}  // namespace pullback::detail

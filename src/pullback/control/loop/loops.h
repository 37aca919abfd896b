// Loops that are traced once, however many steps they take. Each is differentiable in its carry,
// its rows and whatever its body captures, in both modes and to any order.
//
// A step must give a carry of the types that it took. A weak scalar in the first carry takes the
// dtype that the body gives it, which may trace the body again.
#pragma once

#include <functional>
#include <optional>

#include "pullback/control/labels.h"
#include "pullback/transforms/derivatives.h"

namespace pullback {

// while (condition(carry)) carry = body(carry). Reverse mode needs no bound on the steps.
Arrays while_loop(const ScalarFunction& condition, const Function& body, const Arrays& init);

using ForBody = std::function<Arrays(const Array& i, const Arrays& carry)>;

// for (i = lo; i < hi; ++i) carry = body(i, carry). The bounds are integer scalars.
Arrays fori_loop(const Array& lo, const Array& hi, const ForBody& body, const Arrays& init);

struct Scanned {
  Arrays carry;
  Arrays ys;
};

using ScanBody = std::function<Scanned(const Arrays& carry, const Arrays& rows)>;

struct ScanOptions {
  // The number of steps, which is needed if there are no `xs`.
  std::optional<Size> length;
  // Goes from the last row to the first. Row i of `ys` still belongs to row i of `xs`.
  bool reverse = false;
};

// Passes a carry along the first axis of `xs`. Gives the last carry, and the steps' `ys` stacked.
Scanned scan(const ScanBody& body, const Arrays& init, const Arrays& xs,
             const ScanOptions& options = {});

namespace detail {

// The first of the labels is the body's, and the second the condition's.
Arrays while_loop(const ScalarFunction& condition, const Function& body, const Arrays& init,
                  const Labels& labels);
Arrays fori_loop(const Array& lo, const Array& hi, const ForBody& body, const Arrays& init,
                 const Labels& labels);
// Its leaves are those of the carry, and then those of `xs`.
Scanned scan(const ScanBody& body, const Arrays& init, const Arrays& xs, const ScanOptions& options,
             const Labels& labels);

}  // namespace detail
}  // namespace pullback

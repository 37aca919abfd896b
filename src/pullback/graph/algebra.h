// What an operation tells the passes about itself, so that none needs to know it by name.
//
// Each property is a promise, and its default promises nothing. An operation states those that hold
// of it, and the passes treat the rest as they treat any operation that they cannot see into.
#pragma once

#include <cstdint>
#include <optional>

namespace pullback {

enum class Linearity : std::uint8_t {
  unknown,
  additive,  // Linear in its floating inputs together, so a constant one adds a constant term.
  bilinear,  // Linear in either of its first two inputs while the other is held.
  quotient,  // Linear in its first input, which it divides by the second.
};

// Where the elements of the result come from. "Its operand" is the first input.
enum class Origin : std::uint8_t {
  computed,
  passed_on,   // They are inputs, untouched. Only their derivatives may differ.
  converted,   // Its operand's, in another dtype.
  chosen,      // The second input's where the first holds, and otherwise the third's.
  regrouped,   // All its operand's, in their order.
  rearranged,  // All its operand's, with axes moved or repeated.
  sliced,      // Evenly spaced ones of its operand.
  gathered,    // Its operand's slices, at the indices in the second input.
  scattered,   // The transpose of that: the slices are added into zeros.
  summed,      // All its operand's, added along a run of axes. Only `Sum` says so.
  contracted,  // The product of two matrices, or of batches of them.
};

// The kind of function, where that decides how it behaves at zero or at infinity.
enum class Curve : std::uint8_t {
  other,
  exponential,  // Flat at minus infinity, so adding that to its operand masks an element.
  logarithm,    // Its steep operand passes through a logarithm, whose slope undoes an underflow.
  wave,         // Bounded and periodic.
  square,
  square_root,
  power,  // The second input is the exponent.
  norm,   // The root of the sum of the squares of its operands' elements.
};

enum class ResultSign : std::uint8_t {
  unknown,
  kept,       // Positive, or not negative, if all the elements of its operand are.
  magnitude,  // Not negative, and zero only if its operand is.
  positive,   // But it may underflow.
};

// What parts the pieces on which the result is smooth in the inputs a and b. A solve holds the
// piece fixed during a step, and locates the times at which it changes.
enum class Pieces : std::uint8_t {
  unknown,
  order,            // Whether a < b, and `holds_at_tie`.
  equality,         // Whether a == b if it `holds_at_tie`, and otherwise whether a != b.
  sign_bit,         // Whether a is negative.
  sign,             // -1, 0 or 1.
  whole_number,     // a, after `rounding`.
  whole_quotient,   // a / b, rounded down.
  remainder,        // a - k b, where k is a / b after `rounding` down or toward zero.
  angle,            // Of the point (b, a), with a cut where b is negative.
  magnitude,        // The larger of a and -a.
  larger_operand,   // Or the smaller, if `reversed`.
  largest_element,  // Or the smallest, if `reversed`. It must be a `Reduction`.
  place_in_table,   // How many entries of a are below b, and equal to it if it `holds_at_tie`.
  sorting_order,    // Along the last axis. Descending, if `reversed`.
};

enum class Rounding : std::uint8_t { none, down, up, toward_zero, nearest };

// What the slopes of an operation that is not elementwise are made of, and so where they vanish.
enum class SlopeForm : std::uint8_t {
  unknown,
  shares,            // Each result is a mean of the inputs that equal it.
  elements,          // Each is an element of another input.
  running_products,  // Each is a product of elements, which the rules read from the output.
  cofactors,         // Each is a minor of the last input.
};

// Its part in keeping masks of the live elements of a derivative: see `ops/elementwise/chain.h`.
enum class MaskRole : std::uint8_t {
  none,
  writes,  // Passes on its first input, with the second in the signs of its zeros.
  reads,
  doubts,   // Passes on its first input, which is false throughout if the second holds.
  exposes,  // A product whose third input says where no zero wins.
  exposes_latently,
};

struct Algebra {
  Linearity linearity = Linearity::unknown;
  Origin origin = Origin::computed;
  Curve curve = Curve::other;
  ResultSign sign = ResultSign::unknown;
  Pieces pieces = Pieces::unknown;
  Rounding rounding = Rounding::none;
  SlopeForm slopes = SlopeForm::unknown;
  MaskRole mask_role = MaskRole::none;

  // These two qualify `pieces`.
  bool holds_at_tie = false;
  bool reversed = false;

  // Of an elementwise f: f(a, neutral) = a, f(a, b) = f(b, a), f(a, b) = 0 exactly where a = b,
  // and f(0) != 0.
  std::optional<std::int8_t> neutral;
  bool commutes = false;
  bool cancels = false;
  bool nonzero_at_zero = false;
  // Its slope is zero only where its operand is infinite.
  bool flat_only_at_infinity = false;
  // A product in which a factor of zero wins over an infinite or NaN one.
  bool zero_wins = false;
  // It tells finite numbers, infinities and NaN apart, and nothing else.
  bool classifies = false;

  // Under `vmap` it gives all the members one value, such as a size.
  bool joins_members = false;
  // Its error does not depend on which member raised it.
  bool names_no_member = false;
  // It runs a function of the user's, which may have effects and has no transpose.
  bool calls_back = false;
  // Its result may jump anywhere and by any amount, as that of a search may.
  bool arbitrary = false;
  // Its derivative is a rule in this many of its first inputs, whatever made the others.
  std::optional<std::uint32_t> rule_arguments;

  // a + b or a - b.
  [[nodiscard]] constexpr bool offsets() const {
    return linearity == Linearity::additive && neutral == 0;
  }
  // a * b, element by element and with the usual NaNs.
  [[nodiscard]] constexpr bool multiplies() const {
    return linearity == Linearity::bilinear && origin == Origin::computed && !zero_wins;
  }
  [[nodiscard]] constexpr bool divides() const { return linearity == Linearity::quotient; }
  [[nodiscard]] constexpr bool contracts() const { return origin == Origin::contracted; }
  // The result is its operand in another shape.
  [[nodiscard]] constexpr bool reshapes() const {
    return origin == Origin::regrouped || origin == Origin::rearranged;
  }
  // The operand may be far larger than the result.
  [[nodiscard]] constexpr bool takes_part() const {
    return origin == Origin::sliced || origin == Origin::gathered;
  }
};

}  // namespace pullback

#include "pullback/transforms/forms.h"

#include <algorithm>

#include "pullback/graph/algebra.h"

namespace pullback::detail {
namespace {

ValueForm form_of_constant(const Array& x) {
  const double number = number_of(x).value_or(-1);
  return {number > 0 ? Sign::bounded : number == 0 ? Sign::not_negative : Sign::unknown, true};
}

}  // namespace

std::optional<double> number_of(const Array& x) {
  return x.rank() == 0 && x.has_value() ? std::optional(x.peek().item<double>()) : std::nullopt;
}

ValueForm form_of(const TapeRecord::Entry& entry, const std::vector<ValueForm>& forms) {
  const auto moves = [&](std::size_t i) { return entry.input_slots[i] >= 0; };
  const auto operand = [&](std::size_t i) {
    return moves(i) ? forms[entry.input_slots[i]] : form_of_constant(entry.node->inputs[i]);
  };
  const Algebra algebra = entry.node->op->algebra();
  if (algebra.sign == ResultSign::positive) {
    return {Sign::positive};
  }
  const ValueForm a = operand(0);
  if (algebra.sign == ResultSign::magnitude) {
    return {std::clamp(a.sign, Sign::not_negative, Sign::positive),
            algebra.curve == Curve::square && !a.squares};
  }
  if (algebra.sign == ResultSign::kept) {
    return {a.sign, a.squares && algebra.linearity == Linearity::additive};
  }
  const bool adds = algebra.offsets() && algebra.commutes;
  if (!adds && !algebra.multiplies() && !algebra.divides()) {
    return {};
  }
  const ValueForm b = operand(1);
  const Sign least = std::min(a.sign, b.sign);
  if (adds) {
    return {least == Sign::unknown ? least : std::max(a.sign, b.sign), a.squares && b.squares};
  }
  return {std::min(least, Sign::positive),
          (moves(0) && a.squares) || (algebra.multiplies() && moves(1) && b.squares)};
}

}  // namespace pullback::detail

#include "pullback/transforms/forms.h"

#include <algorithm>

namespace pullback::detail {
namespace {

bool keeps_elements(std::string_view name) {
  return name == "sum" || name == "rearrange" || name == "reshape" || name == "conform" ||
         name == "gather" || name == "slice";
}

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
  const std::string_view name = entry.node->op->name();
  if (name == "exp" || name == "softplus" || name == "sigmoid") {
    return {Sign::positive};
  }
  const ValueForm a = operand(0);
  if (name == "square" || name == "abs") {
    return {std::clamp(a.sign, Sign::not_negative, Sign::positive), name == "square" && !a.squares};
  }
  if (keeps_elements(name) || name == "sqrt") {
    return {a.sign, a.squares && name != "sqrt"};
  }
  if (name != "add" && name != "multiply" && name != "divide") {
    return {};
  }
  const ValueForm b = operand(1);
  const Sign least = std::min(a.sign, b.sign);
  if (name == "add") {
    return {least == Sign::unknown ? least : std::max(a.sign, b.sign), a.squares && b.squares};
  }
  return {std::min(least, Sign::positive),
          (moves(0) && a.squares) || (name == "multiply" && moves(1) && b.squares)};
}

}  // namespace pullback::detail

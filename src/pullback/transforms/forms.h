// What follows for a value on a tape from its formula alone.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "pullback/transforms/tape_record.h"

namespace pullback::detail {

// Each implies those before it.
enum class Sign : std::uint8_t {
  unknown,
  not_negative,
  positive,  // But it may underflow.
  bounded,   // From below, by a positive constant.
};

struct ValueForm {
  Sign sign = Sign::unknown;
  // Its terms are constants, or multiples of squares.
  bool squares = false;
};

// Of the first output of the entry, from the `forms` of earlier slots.
ValueForm form_of(const TapeRecord::Entry& entry, const std::vector<ValueForm>& forms);

// The value of a known scalar.
std::optional<double> number_of(const Array& x);

}  // namespace pullback::detail

// What a traced step can know of the slices that a gradient is stored as.
#pragma once

#include <optional>

#include "pullback/graph/array.h"

namespace pullback::detail {

struct GradientRows {
  Array indices;  // They may repeat, or be `no_slice`.
  int axis = 0;
  // Broadcasts against those slices. If it is defined, only the elements where it holds are stored.
  Array mask = {};
};

// Those of a gradient that was recorded as slices, or as a sum or a multiple of such.
std::optional<GradientRows> recorded_rows(const Array& gradient);

// Whether the way in which it was made rules out slices.
bool is_surely_dense(const Array& gradient);

// Those that it is found to store when the program runs, along its first axis. All, if it is dense.
GradientRows stored_rows(const Array& gradient);

// The gradient as a dense array, which `sparse::Strict` allows.
Array spread_rows(const Array& gradient, const GradientRows& rows);

}  // namespace pullback::detail

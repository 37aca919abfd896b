// Sums in which one term is mostly zeros, as updates of the other.
#pragma once

#include <optional>
#include <string_view>

#include "pullback/graph/op.h"

namespace pullback::detail {

// a + b as an `add_at`, if either was recorded as a few slices or a short piece among zeros. Where
// nothing else reads the other, that costs only what is added. Otherwise undefined.
Array sum_as_update(const Array& a, const Array& b);

// What a dense `scatter_add` was given. The axis counts from the end.
struct Scattered {
  Array values;
  Array indices;
  int axis = -1;
  std::string_view reader;  // As `densify_slices` takes it, or empty.
};

// Whether they are fewer than the slices of `whole`. An open number of them may be any number, and
// an open axis is taken to be long.
bool are_few(const Scattered& slices, const Array& whole);

// Nothing unless `x` was recorded as the result of one.
std::optional<Scattered> scattered_in(const Array& x);

// The same for `add_at`, which adds them to its node's first input.
std::optional<Scattered> added_in(const Array& x);

// `x`, with the slices added. Raises under `sparse::Strict` if they have a reader.
Array add_scattered(const Array& x, const Scattered& slices);

// The same through the flattened `x`, if the slices were recorded as nearly all zeros along another
// axis, as those of x[3, i] are. Otherwise undefined.
Array add_by_elements(const Array& x, const Scattered& slices);

// A mixin beside `Op`, for one that writes over its first input if nothing else holds that.
class UpdatesInPlace {};

}  // namespace pullback::detail

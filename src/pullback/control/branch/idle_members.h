// Code that only some members of a batch run.
//
// The idle members repeat the work of an active one, on its inputs, and their results are thrown
// away. So they meet no error, NaN, endless loop or row of a table that an active member does not,
// in the code or in any of its derivatives, whatever operations it holds.
#pragma once

#include "pullback/transforms/vmap.h"

namespace pullback::detail {

// `replay`, for a graph that is about to be batched over the bool scalar `active`. A repeated
// error would name the wrong member, and a repeated solve or callback is wasted. So operations that
// can raise are muted for the idle members, in held graphs too.
Arrays replay_muted(const Array& active, const Graph& graph, const Arrays& inputs);

// The outputs of the graph, all batched, for the members for which the bool vector `active` holds.
// The others get anything. If none is active, the graph does not run.
Arrays replay_for(const Array& active, const Graph& graph, const Batched& inputs);

// `f` applied to each member of the inputs that are batched.
Batched map_flagged(const Batched& inputs, ArraysFunction f);

// For each member, its rows of `first` or of `second`.
Arrays select_members(const Array& take_first, const Arrays& first, const Arrays& second);

// The scalar `x`, a count or a bool, as the largest that any member of any `vmap` has.
Array largest_of_members(const Array& x);

}  // namespace pullback::detail

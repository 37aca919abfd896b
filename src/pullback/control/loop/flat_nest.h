// The reverse pass of a scan cannot stack what an inner loop keeps, if that takes another number of
// steps each time. It would keep the inner loop's operands instead, and a large carry may be among
// them, as in a sweep over the rows of a sparse matrix. Such a nest is differentiated as one while
// loop, each step of which is an inner step or the way from one inner loop to the next.
#pragma once

#include "pullback/control/loop/loop.h"

namespace pullback::detail {

// The outputs of the scan, which have these types, from such a while loop. An empty result
// declines.
Arrays as_flat_nest(const Loop& loop, const Trip& trip, const ArrayTypes& types);

}  // namespace pullback::detail

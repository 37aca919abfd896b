// Sharing chains among threads.
#pragma once

#include <deque>

#include "pullback/infer/sampling/chain.h"

namespace pullback::infer::detail {

using Chains = std::deque<Chain>;

// Each thread takes the idle chain that is furthest behind, for a moment at a time. So all threads
// are busy to the end, and an interrupt finds the chains about level. A lone chain leaves the
// threads to its density. The first error ends them all.
void run_chains(Chains& chains, const Record& record, const SampleOptions& options);

}  // namespace pullback::infer::detail

// How well chains have mixed, by the rank-normalised statistics of Vehtari, Gelman, Simpson,
// Carpenter and Buerkner, "Rank-normalization, folding, and localization" (2021).
#pragma once

#include "pullback/graph/array.h"

namespace pullback::infer {

struct Mixing {
  // The larger of the split R-hats of the ranks, and of the ranks of the distance from the median.
  Array rhat;
  // How many independent draws would tell as much about the centre.
  Array ess;
  // The same for the worse of the 5% and 95% quantiles.
  Array ess_tail;
};

// For each element of `draws`, whose first axes are (chain, draw) and whose numbers are known. An
// element that never varies has an R-hat of 1 and as many effective draws as draws. With a NaN, or
// with fewer than 4 draws a chain, all three are NaN.
Mixing mixing(const Array& draws);

}  // namespace pullback::infer

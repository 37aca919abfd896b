// Cutting the range of an integral into the pieces on which its integrand is smooth.
#pragma once

#include <string_view>

#include "pullback/numerics/quad/integrand.h"

namespace pullback::detail::quadrature {

// From the lower limit to the higher. A switch is found if it has been crossed at one of `samples`,
// or beside the higher limit. Switches at one place may move apart, so a piece of no width lies
// between them. Raises SolveError past `most` pieces.
std::vector<Piece> find_pieces(const Integrand& integrand, const Tensors& parameters,
                               std::vector<double> samples, double most, std::string_view caller);

// Whether a node at `x` that has crossed a guard shows a switch that `find_pieces` has missed.
bool is_well_inside(const Piece& piece, double x);

}  // namespace pullback::detail::quadrature

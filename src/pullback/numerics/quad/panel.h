// One subinterval of a piece, measured by the Gauss-Kronrod rule of 21 points.
#pragma once

#include <limits>
#include <optional>

#include "pullback/numerics/quad/integrand.h"

namespace pullback::detail::quadrature {

// A part of the range from 0 to 1. Its distances from both ends are kept, so both can be resolved.
struct Span {
  // The one of this `share` of the width, at the low end or the high.
  [[nodiscard]] Span at_end(bool high, double share) const {
    const double rest = width * (1 - share);
    return {before + (high ? rest : 0), width * share, after + (high ? 0 : rest)};
  }

  double before = 0;
  double width = 1;
  double after = 0;
};

// The integral of one element of a component.
struct Estimate {
  static constexpr double unknown = std::numeric_limits<double>::quiet_NaN();

  std::int64_t element = 0;  // Among those of all the components.
  double value = 0;
  double error = 0;
  double sum = 0;   // The rule's own value, before any extrapolation.
  double mass = 0;  // Of the magnitude.
  // The part of the error that lies outside the outermost nodes, which no extrapolation removes.
  double unseen = 0;
  // The integrand at the low end, the middle and the high end.
  double low = unknown;
  double middle = 0;
  double high = unknown;
  // Whether it holds a step that no node resolves.
  bool has_step = false;
  // Whether its values go up and down as rounding errors do, and whether those of a wider panel
  // did.
  bool is_ragged = false;
  bool was_ragged = false;
  // What each of the last halvings toward one end added to the sum.
  std::vector<double> changes = {};
  // How many of those have not improved the extrapolation.
  int stalls = 0;
};

struct Panel {
  // Null if the element is zero throughout.
  [[nodiscard]] const Estimate* find(std::int64_t element) const;

  const Piece* piece = nullptr;
  Span span;
  std::vector<Estimate> estimates = {};  // Ascending, and without those that are zero.
  // A place at which the integrand is not finite, and whether halving is sure not to avoid all
  // such.
  std::optional<double> undefined_at = {};
  bool is_broken = false;
  std::optional<bool> is_high_half = {};
  bool is_final = false;
};

// Where the variable of a piece is `before` from 0, and `after` from 1.
double place_in(const Piece& piece, double before, double after);

// Whether the nodes of the span would be too close to each other for doubles.
bool is_too_narrow(const Piece& piece, const Span& span);

class Rule21 {
 public:
  Rule21(const Integrand& integrand, const Tensors& parameters);

  // With a `parent`, the span is one of its halves.
  Panel measure(const Piece& piece, const Span& span, const Panel* parent = nullptr,
                bool is_high_half = false);

  // The elements at an edge, with the piece's modes, for each unit of the integral's variable. They
  // are NaN where the integrand fails.
  [[nodiscard]] std::vector<double> at_edge(const Piece& piece, bool high) const;

  // How many elements the first `components` have.
  [[nodiscard]] std::int64_t elements(std::size_t components) const;

  // The nodes so far that lay beyond a switch of their piece.
  std::vector<double> strays;

 private:
  // The elements at one end of the piece's own variable, if the user has named that place.
  [[nodiscard]] std::vector<double> at_point(const Piece& piece, const Span& span, bool high) const;
  [[nodiscard]] std::vector<double> first_node(const Tensor& table, const Piece& piece) const;

  const Integrand& integrand_;
  const Tensors& parameters_;
};

struct Extrapolated {
  double remainder = 0;  // The sum of the changes to come.
  double error = 0;
};

// By Wynn's epsilon algorithm. Nothing unless the changes shrink: it would also sum a series that
// diverges.
std::optional<Extrapolated> extrapolate(const std::vector<double>& changes);

}  // namespace pullback::detail::quadrature

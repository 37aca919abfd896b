// What a quadrature evaluates: an integrand and its derivatives, at the nodes of one piece.
//
// The range is cut into pieces at the limits, the user's points and the integrand's switches. On
// each the switches are frozen, and the variable runs from 0 to 1. A node moves with the edges of
// its piece, so differentiating under the integral sign is right to any order, across a jump that
// moves and at a singularity that does. The place of a switch is a root of its margin.
#pragma once

#include <cstdint>
#include <limits>
#include <memory>
#include <optional>
#include <vector>

#include "pullback/control/body.h"

namespace pullback::detail::quadrature {

// How many places one run of a graph takes.
inline constexpr int nodes = 21;

// The parameters are the two limits, the points, and the captures from which those and the
// integrand are computed.
inline constexpr std::size_t first_capture = 3;

// A guard is crossed if its margin is at most this. A strict condition has it at a tie, and still
// holds where its sides differ by a subnormal number.
inline constexpr double crossed_margin = -std::numeric_limits<double>::min();

// What an edge moves with: 0 and 1 are the limits, then come these, and -1 - g is guard g.
inline constexpr std::int64_t fixed_edge = 2;
inline constexpr std::int64_t first_point = 3;

struct Edge {
  double x = 0;
  std::int64_t source = fixed_edge;
  // Of a switch: a place just past it, and the modes before it.
  double beyond = 0;
  Tensor modes = {};
  // Where its margin is differentiated: the side on which that has not rounded to a tie.
  double clear = 0;
  // Whether the margin has underflowed on both sides, so that the edge cannot follow it.
  bool is_faint = false;
};

struct Piece {
  Edge low;
  Edge high;
  Tensor modes;
};

// The graphs that find the switches. Each takes the captures last.
struct Switches {
  std::int64_t modes = 0;
  std::int64_t guards = 0;
  // From `nodes` places and the modes, to whether each place has crossed a guard.
  std::shared_ptr<const Body> crossed;
  // From a place, the modes and which guards are held, to the margins and the modes that follow.
  std::shared_ptr<const Body> advance;
  // One inside a loop, which cannot be frozen.
  std::optional<SourceLine> hidden;
};

class Integrand {
 public:
  // The rows of a run's first input, each with an element for each node.
  enum Row : std::uint8_t { place, low_share, high_share, stretch, rows };

  // The graph takes a place and the captures. It gives float64 scalars, and then the limits and the
  // points.
  static std::shared_ptr<const Integrand> of(const Graph& whole);

  // These two keep the components and add derivatives, whose seeds are further parameters. The
  // flags for parameters begin at the first capture.
  [[nodiscard]] std::shared_ptr<const Integrand> pushed(const Flags& moving) const;
  [[nodiscard]] std::shared_ptr<const Integrand> pulled(const Flags& seeded,
                                                        const Flags& wanted) const;

  // Whether each node has crossed a guard, and then each component with the nodes' axis first.
  [[nodiscard]] Tensors run(const Tensor& places, const Piece& piece,
                            const Tensors& parameters) const;

  [[nodiscard]] const Switches& switches() const { return layout_.switches; }
  [[nodiscard]] const OpTraits& traits() const { return panel_.traits(); }
  // For each component, the parameter whose shape it has.
  [[nodiscard]] const std::vector<int>& shapes() const { return layout_.shapes; }
  // How many components are the integrand itself, and how many the last derivative started from.
  [[nodiscard]] std::size_t values() const { return layout_.values; }
  [[nodiscard]] std::size_t differentiated() const { return layout_.differentiated; }
  [[nodiscard]] std::size_t captures() const { return layout_.captures; }
  // The relative rounding error of a component.
  [[nodiscard]] double epsilon() const { return epsilon_; }

  struct Layout {
    Switches switches;
    std::vector<int> shapes;
    std::size_t values = 0;
    std::size_t captures = 0;
    std::size_t differentiated = 0;
  };

  Integrand(Graph node, Layout layout);

 private:
  [[nodiscard]] Layout derived_layout() const;

  Graph node_;  // For one node.
  Layout layout_;
  Body panel_;
  double epsilon_;
};

}  // namespace pullback::detail::quadrature

// The part of a graph that treats the rows of a batch apart, as the layers of a network do.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "pullback/graph/graph.h"

namespace pullback::detail {

// In place of the axis along which a value has its rows: it is a sum over them.
inline constexpr int summed_rows = -3;

struct RowWork {
  enum class Place : std::uint8_t { before, within, after };

  struct Role {
    Place place = Place::before;
    // For an instruction within: what a row needs of each input, as `Op::slicewise` says it, and
    // the axis of the rows in its one output.
    std::vector<int> needs;
    int axis = 0;
  };

  std::int64_t rows = 0;
  // How many parts to cut them into. It depends on the shapes alone, as the rounding of sums must.
  std::int64_t parts = 0;
  std::vector<Role> roles;  // By instruction.
  Flags read_after;         // By value. The graph's outputs are.
};

// Nothing unless running that work in parts would pay.
std::optional<RowWork> find_row_work(const Graph& graph);

}  // namespace pullback::detail

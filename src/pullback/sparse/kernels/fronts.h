// The layout of a multifrontal factorisation (Duff and Reid, 1983).
//
// Columns of the factor that have about the same rows form a supernode. Its front is a dense matrix
// on those rows: a panel of its own columns, which is kept, and a trailing square, which is added
// to the parent's front. So all the arithmetic is dense.
#pragma once

#include <cstdint>

#include "pullback/sparse/kernels/elimination_tree.h"

namespace pullback::sparse::detail {

using Block = pullback::detail::Matrix<double>;

struct Front {
  [[nodiscard]] Index height() const { return pivots + rest; }
  // Both are column-major.
  [[nodiscard]] Block panel_in(double* panels) const {
    return {panels + panel, height(), pivots, 1, height()};
  }
  [[nodiscard]] Block square_in(double* room) const { return {room + square, rest, rest, 1, rest}; }

  Index first = 0;  // Of its unknowns.
  Index pivots = 0;
  Index rest = 0;  // The rows under those.
  Index rows = 0;  // Where they are listed.
  Index parent = -1;
  Index panel = 0;
  Index square = 0;
  bool is_leaf = true;
  bool is_first_child = false;
};

class Fronts {
 public:
  Fronts(const Pattern& symmetric, const EliminationTree& tree);

  // Where the panels keep the element (i, j), for places i >= j.
  [[nodiscard]] Index slot(Index i, Index j) const;

  // Both are for a front that has a parent. The first adds the lower triangle of its square to the
  // parent's front, and with `upper` panels, which are transposed, the other triangle too.
  void add_to_parent(const Front& front, double* lower, double* upper, double* room) const;
  // The transpose of that for a symmetric front, all of whose square is stored.
  void take_from_parent(const Front& front, const double* lower, double* room) const;

  Numbers order;
  Numbers places;
  std::vector<Front> all;  // Each after its children.
  std::vector<std::int32_t> rows;
  Index panel_size = 0;
  Index room_size = 0;  // For the squares that are in use at one time.
  Index tallest = 0;

 private:
  void find_rows(const Pattern& symmetric);
  void assign_room();

  std::vector<std::int32_t> owners_;     // The front of each place.
  std::vector<std::int32_t> in_parent_;  // For each of `rows`, its row in the parent's front.
};

}  // namespace pullback::sparse::detail

// The values of a sparse Jacobian from few products with it (Curtis, Powell and Reid, 1974).
//
// Columns that share no row get one colour, and one forward pass gives them all. A long row would
// give every column a colour of its own, so the longest rows are found by reverse passes instead.
#pragma once

#include "pullback/sparse/pattern.h"
#include "pullback/transforms/tape.h"

namespace pullback::sparse::detail {

// What a program shows of its Jacobian.
struct Sparsity {
  // Null if it has more than `most_jacobian_entries`.
  PatternPtr pattern;
  // Whether passes in each direction may be used. A custom rule may have only one.
  bool pushes = true;
  bool pulls = false;
};

inline constexpr std::int64_t most_jacobian_entries = std::int64_t{1} << 27;

// Of the first output of `graph` in one of its inputs. Both are vectors of a fixed size.
Sparsity find_sparsity(const pullback::detail::Graph& graph, std::size_t input);

// The cotangent of the vector `x`, from that of the first output of its tape.
Array pulled(const pullback::detail::Tape& tape, const Array& x, const Array& cotangent);

class Colouring {
 public:
  // Its pattern may have been given more entries.
  explicit Colouring(const Sparsity& sparsity);

  // For a symmetric matrix, which needs only one of each pair of entries (Powell and Toint, 1979).
  // The values are right in the rows and columns that are `chosen`, and arbitrary elsewhere.
  static Colouring of_symmetric(const Sparsity& sparsity, const Flags& chosen);

  // From a tape of the one vector `x`, whose first output is the function's.
  [[nodiscard]] Array values(const pullback::detail::Tape& tape, const Array& x) const;
  [[nodiscard]] std::int64_t passes() const { return forward_.count + reverse_.count; }

 private:
  struct Colours {
    Pattern::Numbers of;  // -1 for one that needs no pass.
    std::int64_t count = 0;
  };

  Colouring() = default;

  // For the columns, as far as they meet in the rows that are `chosen`.
  static Colours colour(const Pattern& pattern, const Flags& chosen_rows,
                        const Flags& chosen_columns);

  Colours forward_;
  Colours reverse_;
  Array sources_;  // Of each entry, among the results of all the passes.
};

}  // namespace pullback::sparse::detail

// The function of `argmin`, of one vector and of what it captures, and how it falls apart.
//
// Unknowns that share no term of the function form blocks, such as the subjects of a study. Each
// block has a value of its own, and so a search of its own, while one evaluation serves them all.
#pragma once

#include <memory>
#include <vector>

#include "pullback/sparse/hessian.h"
#include "pullback/sparse/kernels/supernodal.h"

namespace pullback::detail::descent {

using Numbers = sparse::Pattern::Numbers;
using Vector = std::vector<double>;

struct Block {
  Numbers unknowns;
  Numbers entries;  // Those of the whole Hessian, in the order of `pattern`.
  sparse::PatternPtr pattern;
  // Null for a block that is small, and factored as a dense matrix.
  std::shared_ptr<const sparse::detail::SupernodalPlan> plan;
};

// Of the function.
struct Accuracy {
  double epsilon = 0;       // That of the narrower of x and f.
  double truncation = 0;    // The relative error of its least accurate solve, or 0.
  bool is_opaque = false;   // Whether it has a step whose inner errors are out of sight.
  bool is_single = false;   // Whether x is float32.
  bool has_pieces = false;  // Whether its curvature may jump.
};

class Objective {
 public:
  // From the unknowns, of a fixed size, and then the parameters, to a scalar.
  Objective(std::string_view caller, Graph given);

  // In float64: f, each block's part of it, the sum of the sizes of that part's terms, the gradient
  // and the Hessian's entries.
  [[nodiscard]] Arrays assess(const Arrays& inputs) const;
  // The gradient. At a tie its derivatives take the side that the Hessian takes.
  [[nodiscard]] Array sided_gradient(const Arrays& inputs) const;
  // A bound on the rounding error of the gradient.
  [[nodiscard]] Array gradient_errors(const Arrays& inputs) const;

  const Graph graph;
  // To f, and to a vector of terms whose sum differs from it by a constant.
  const Graph terms;
  const sparse::detail::Hessian hessian;
  std::vector<Block> blocks;
  Accuracy accuracy;

 private:
  void find_blocks();

  Array owners_;  // The block of each term. Undefined if there is one block.
};

}  // namespace pullback::detail::descent

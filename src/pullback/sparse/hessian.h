// The Hessian of a scalar program, at about the cost of its data.
//
// A pass for each colour serves where there are few. Crossed effects take hundreds, though each
// observation reads only two unknowns. So the program is cut after its gathers and linear maps:
// with f(x) = g(z(x)), J = dz/dx and D the Hessian of g,
//
//     H = J^T D J + the Hessian of <w, z(x)>, where w = dg/dz is held,
//
// and each of the three takes few colours. The last is zero if z is affine.
#pragma once

#include <functional>
#include <memory>
#include <optional>

#include "pullback/sparse/colouring.h"

namespace pullback::sparse::detail {

// The gradient of the first output in the first input, which is a vector.
Array gradient_at(const pullback::detail::Graph& graph, const Arrays& inputs);
// The same as a graph. In its derivatives, kinks that meet no longer take one side.
pullback::detail::Graph gradient_graph(const pullback::detail::Graph& graph);

// Gives a pattern that holds the Hessian's, for a gradient whose sizes depend on the data and which
// cannot be followed.
using PatternSource = std::function<PatternPtr()>;

// The Hessian by a pass for each colour.
struct HessianPasses {
  // For a scalar in its first input, a vector of a fixed size. `colour` must follow.
  explicit HessianPasses(pullback::detail::Graph given, const PatternSource& fallback = {});

  void colour(const Flags& chosen) { colouring = Colouring::of_symmetric(sparsity, chosen); }
  [[nodiscard]] Array values(const Arrays& inputs) const;

  pullback::detail::Graph graph;
  Sparsity sparsity;  // Its pattern is symmetric, with the whole diagonal.
  Flags is_curved;    // The rows that had an entry before the diagonal was added.
  std::optional<Colouring> colouring;
};

class Hessian {
 public:
  // For a scalar in its first input, a vector of a fixed size.
  explicit Hessian(const pullback::detail::Graph& graph, const PatternSource& fallback = {});

  // Symmetric, with the whole diagonal. Null if it has more than `most_jacobian_entries`.
  [[nodiscard]] const PatternPtr& pattern() const { return passes_.sparsity.pattern; }
  // Whether it is cut, and so cheaper than a pass for each colour.
  [[nodiscard]] bool is_assembled() const { return assembly_ != nullptr; }
  // At the graph's inputs. They are exactly symmetric.
  [[nodiscard]] Array values(const Arrays& inputs) const;

 private:
  class Assembly;

  HessianPasses passes_;
  std::shared_ptr<const Assembly> assembly_;
};

}  // namespace pullback::sparse::detail

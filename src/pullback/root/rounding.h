// How far rounding in f moves its root, and whether it swamps the Jacobian.
//
// With w = J^-1 df/dv, an error e in an intermediate value v moves the root by w e. One backward
// sweep gives w for every v, so the bound sum |w| |e| holds to first order, and is as sharp for a
// recurrence as for a sum (Iri 1991). It has the units of the unknowns, whatever those of f are.
#pragma once

#include <vector>

#include "pullback/graph/graph.h"

namespace pullback::detail::newton {

// Each has an element for each unknown.
struct Uncertainty {
  // A bound on what rounding does to the root.
  Array rounding;
  // The same for the tolerances of the solves in f. Undefined if there are none.
  Array truncation;
  // What a relative error of 1 in every value would do: the size of f's terms, as a change of x.
  Array terms;
  // The relative error of the slope in that unknown. At 1 the Jacobian may be singular.
  Array slope_error;
};

// Everything that one evaluation of f computed.
struct Record {
  Arrays values;  // By id. Empty if f cannot be swept.
  Arrays slopes;  // Of the `sources`, with the unknowns on a last axis. Empty if unknown.
};

class RoundingModel {
 public:
  // `graph` is that of the equations. It must outlive the model.
  explicit RoundingModel(const Graph& graph);

  // The values that commit an error of their own.
  [[nodiscard]] ValueIds sources() const;
  // False if looking at f's values would change what its derivative refuses.
  [[nodiscard]] bool can_sweep() const { return can_sweep_; }
  // Whether f has a step, such as a loop or a callback, whose inner errors are out of sight.
  [[nodiscard]] bool is_opaque() const { return is_opaque_; }
  // The relative error of the least accurate solve, or 0 if there is only rounding.
  [[nodiscard]] double truncation_error() const { return truncation_error_; }

  [[nodiscard]] Uncertainty at(const Array& x, const Array& jacobian, const Array& inverse,
                               const Record& record) const;

  // A bound on the error of each residual, from one forward sweep at the graph's `arguments`. It is
  // wider than that of `at` where terms cancel, and zero if f cannot be swept.
  [[nodiscard]] Array of_residuals(const Arrays& arguments) const;

 private:
  struct Source {
    ValueId id = 0;
    const Instruction* made_by = nullptr;
    // Relative errors.
    double rounding = 0;
    double truncation = 0;
  };

  // For each source, `weights` times df/dv, or undefined for zero.
  [[nodiscard]] Arrays sweep(const Array& weights, const Arrays& values) const;
  // The members of `Uncertainty` for one unknown, from its row of J^-1 and its slopes.
  [[nodiscard]] Arrays totals(const Array& weights, const Arrays& slopes,
                              const Arrays& values) const;

  const Graph& graph_;
  Flags moves_;  // By id: whether the value has a derivative in the unknowns.
  std::vector<Source> sources_;
  bool can_sweep_ = true;
  bool is_opaque_ = false;
  double truncation_error_ = 0;
};

ValueIds all_values(const Graph& graph);
double epsilon_of(DType dtype);

}  // namespace pullback::detail::newton

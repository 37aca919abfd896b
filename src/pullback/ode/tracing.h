// From the user's functions on lists of arrays to a model on one flat state.
#pragma once

#include <memory>
#include <optional>
#include <string_view>

#include "pullback/graph/parts.h"
#include "pullback/ode/mass.h"
#include "pullback/ode/model/model.h"

namespace pullback::detail::integration {

// How the arrays of a state lie in a float64 vector: the real parts, then any imaginary ones.
class StateLayout {
 public:
  explicit StateLayout(const Arrays& y0);

  // Raises, naming `what`, unless the arrays have the shapes of the state.
  [[nodiscard]] Array flatten(const Arrays& arrays, std::string_view what) const;
  // From the last axis of `flat`, in the state's dtype.
  [[nodiscard]] Arrays unflatten(const Array& flat) const;

  // M y' = f for this vector, from that for the elements of the arrays.
  [[nodiscard]] ode::Mass real_form(const ode::Mass& mass) const;

  std::vector<Shape> shapes;
  Parts parts;
  Size size;
  // That of the arrays' parts together. Integers become float64.
  DType dtype;
};

struct TracedSolve {
  std::shared_ptr<Model> model;
  Arrays schedules;   // The times of the scheduled events.
  Arrays parameters;  // What the functions captured.
  std::optional<Traced> aux;
  Parts aux_parts;
};

TracedSolve trace(const ode::Field& f, const StateLayout& layout, const MassForm& mass,
                  const Arrays& args, const ode::Options& options);

// A float64 vector from a vector of real numbers, or from one number. Raises, naming `what`.
Array as_times(const Array& times, std::string_view what);

}  // namespace pullback::detail::integration

#include "pullback/ode/stepping/stepper.h"

#include <utility>

namespace pullback::detail::integration {
namespace {

using ode::Method;

// An explicit method keeps the input of each stage, and a stiff one the state and each increment.
Index vectors_in_frame(const Tableau& tableau) {
  return std::ssize(tableau.c) + (tableau.gamma != 0 ? 1 : 0);
}

Index most_vectors(Method method) {
  return vectors_in_frame(tableau_of(method == Method::automatic ? Method::rodas5p : method));
}

}  // namespace

Stepper::Stepper(Group& group)
    : Step(group, most_vectors(group.call.model.method)),
      frame_vectors_(most_vectors(group.call.model.method)) {
  const Method method = group.call.model.method;
  scheme_ = method == Method::rodas5p
                ? make_rosenbrock(*this)
                : make_runge_kutta(*this, method == Method::automatic ? Method::dopri5 : method);
  own_vectors_ = vectors_in_frame(scheme_->tableau);
}

void Stepper::change_scheme() {
  if (other_ == nullptr) {
    other_ = make_rosenbrock(*this);
  }
  std::swap(scheme_, other_);
  own_vectors_ = vectors_in_frame(scheme_->tableau);
  continuing = 0;
}

}  // namespace pullback::detail::integration

#include "pullback/ode/model/model.h"

#include <algorithm>

namespace pullback::detail::integration {

int Derivative::find(int source, unsigned block) const {
  if (block == 0) {
    return source;
  }
  const auto found = std::find(terms.begin(), terms.end(), Term{source, block});
  return found == terms.end() ? -1 : static_cast<int>(found - terms.begin());
}

bool Derivative::moves(int source) const {
  for (std::size_t i = 0; i < terms.size(); ++i) {
    if (terms[i].source == source && (terms[i].block != 0 || (is_reverse() && wanted[i]))) {
      return true;
    }
  }
  return false;
}

Derivative underived(const Model& model) {
  Derivative derivative;
  for (int source = 0; source < model.sources(); ++source) {
    derivative.terms.push_back({source, 0});
  }
  return derivative;
}

Derivative differentiated(const Derivative& derivative, const Flags& active) {
  Derivative next{derivative.order + 1, derivative.terms};
  for (std::size_t i = 0; i < derivative.terms.size(); ++i) {
    if (active[i]) {
      const Term& term = derivative.terms[i];
      next.terms.push_back({term.source, term.block | 1U << derivative.order});
    }
  }
  return next;
}

}  // namespace pullback::detail::integration

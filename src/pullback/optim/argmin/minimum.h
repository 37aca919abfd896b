// A minimum and its Hessian, with their derivatives in what the function captures.
#pragma once

#include <cstdint>

#include "pullback/transforms/derivatives.h"

namespace pullback::detail::descent {

// What is wanted beside x.
enum class Extra : std::uint8_t {
  none,
  logdet,     // Of H.
  variances,  // The diagonal of the inverse of H.
};

struct Request {
  const char* caller;
  const char* unknown;  // What a message calls one,
  const char* start;    // and the argument that holds their starting values.
  Extra extra = Extra::none;
  bool raises = true;
  const char* advice = "";  // Ends the messages about a Hessian that is singular or not finite.
};

struct Minimum {
  Arrays x;
  Array logdet;
  Arrays variances;
};

// `x0` must be real, and not empty.
Minimum find_minimum(const Request& request, const ScalarFunction& f, const Arrays& x0);

}  // namespace pullback::detail::descent

// Testing derivatives against finite differences.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "pullback/transforms/derivatives.h"

namespace pullback {

struct CheckOptions {
  int order = 2;
  // On top of the differences' own error. `rtol` defaults to 1e-4 in float64 and to 2e-3 in
  // float32, and `atol` to 0.
  std::optional<double> rtol = {};
  std::optional<double> atol = {};
  // Whether to test forward mode as well as reverse.
  bool forward = true;
  // Of the arguments, for the message.
  std::vector<std::string> names = {};
};

// Raises ValueError, naming the worst argument and element, unless the derivatives of `f` in its
// floating arguments agree with finite differences.
void check_grads(const Function& f, const Arrays& args, const CheckOptions& options = {});

namespace detail {

// That error's message, or nothing.
std::string gradient_mismatch(const Function& f, const Arrays& args, const CheckOptions& options);

}  // namespace detail
}  // namespace pullback

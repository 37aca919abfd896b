#pragma once

#include <cstddef>
#include <functional>
#include <string>

#include "pullback/core/text.h"

namespace pullback::detail {

// How errors speak of the user's functions and of the arrays that they return.
struct Labels {
  std::string first = "the first function";
  std::string second = "the second function";
  std::function<std::string(std::size_t)> leaf = [](std::size_t i) { return text("array ", i); };
};

}  // namespace pullback::detail

// Builds messages without the weight of <sstream>.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

namespace pullback {

// Six significant digits.
std::string to_text(double value);
// As Python writes a tuple: "()", "(3,)", "(2, 3)".
std::string to_text(const std::vector<std::int64_t>& values);
std::string to_text(const std::vector<int>& values);
std::string to_text(const std::vector<std::string>& items);

// Joins strings, numbers and anything that has a `to_text`.
template <class... Parts>
std::string text(const Parts&... parts) {
  std::string joined;
  const auto append = [&joined]<class Part>(const Part& part) {
    if constexpr (std::is_convertible_v<const Part&, std::string_view>) {
      joined += std::string_view(part);
    } else if constexpr (std::is_integral_v<Part>) {
      joined += std::to_string(part);
    } else {
      joined += to_text(part);
    }
  };
  (append(parts), ...);
  return joined;
}

}  // namespace pullback

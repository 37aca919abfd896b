#include "pullback/core/text.h"

#include <cstdio>

namespace pullback {
namespace {

template <class Item>
std::string as_tuple(const std::vector<Item>& items) {
  std::string joined = "(";
  for (std::size_t i = 0; i < items.size(); ++i) {
    joined += text(i > 0 ? ", " : "", items[i]);
  }
  return joined + (items.size() == 1 ? ",)" : ")");
}

}  // namespace

std::string to_text(double value) {
  char digits[32];
  const int length = std::snprintf(digits, sizeof digits, "%g", value);
  return {digits, static_cast<std::size_t>(length)};
}

std::string to_text(const std::vector<std::int64_t>& values) { return as_tuple(values); }
std::string to_text(const std::vector<int>& values) { return as_tuple(values); }
std::string to_text(const std::vector<std::string>& items) { return as_tuple(items); }

}  // namespace pullback

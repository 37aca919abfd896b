// Cutting and joining the flat lists in which a graph takes and gives its values.
#pragma once

#include <algorithm>
#include <cstddef>
#include <vector>

#include "pullback/graph/op.h"

namespace pullback::detail {

// The entries from `first` on, `count` of them at most.
template <class T>
std::vector<T> part(const std::vector<T>& list, std::size_t first, std::size_t count = -1) {
  const auto begin = list.begin() + static_cast<std::ptrdiff_t>(first);
  return {begin, begin + static_cast<std::ptrdiff_t>(std::min(count, list.size() - first))};
}

template <class T, class... Lists>
std::vector<T> joined(std::vector<T> list, const Lists&... more) {
  (list.insert(list.end(), more.begin(), more.end()), ...);
  return list;
}

// The entries whose flag is set.
template <class T>
std::vector<T> chosen(const std::vector<T>& list, const Flags& flags) {
  std::vector<T> kept;
  for (std::size_t i = 0; i < flags.size(); ++i) {
    if (flags[i]) {
      kept.push_back(list[i]);
    }
  }
  return kept;
}

// The inverse of `chosen`. The places without a flag come from `others`, or are empty.
template <class T>
std::vector<T> spread(const std::vector<T>& kept, const Flags& flags, std::vector<T> others = {}) {
  others.resize(flags.size());
  auto next = kept.begin();
  for (std::size_t i = 0; i < flags.size(); ++i) {
    if (flags[i]) {
      others[i] = *next++;
    }
  }
  return others;
}

inline std::size_t count_set(const Flags& flags) {
  return static_cast<std::size_t>(std::count(flags.begin(), flags.end(), true));
}

inline Flags which_defined(const Arrays& arrays) {
  Flags defined;
  for (const Array& x : arrays) {
    defined.push_back(x.defined());
  }
  return defined;
}

// Sets each of `flags` that is set in `more`, and returns whether that changed any.
inline bool include(Flags& flags, const Flags& more) {
  const Flags before = flags;
  for (std::size_t i = 0; i < flags.size(); ++i) {
    flags[i] = flags[i] || more[i];
  }
  return flags != before;
}

}  // namespace pullback::detail

// The traces of one function. `jit` has this one kind of cache, in both hosts.
#pragma once

#include <cstddef>
#include <string>
#include <unordered_map>
#include <utility>

namespace pullback::detail {

// A function that is called with ever new shapes or static arguments forgets its traces past this.
inline constexpr std::size_t most_traces = 1024;

// An entry is found by the `signature` of a call's arrays, and by the tree that they came in, which
// is a number of the host's choosing. Its owner must guard it against other threads.
template <class Entry>
class TraceCache {
 public:
  // The entry stays where it is while others are added.
  [[nodiscard]] const Entry* find(std::size_t tree, std::string signature) const {
    const auto found = entries_.find(key_of(tree, std::move(signature)));
    return found != entries_.end() ? &found->second : nullptr;
  }

  void add(std::size_t tree, std::string signature, Entry entry) {
    entries_.emplace(key_of(tree, std::move(signature)), std::move(entry));
  }

  [[nodiscard]] const auto& entries() const { return entries_; }

 private:
  static std::string key_of(std::size_t tree, std::string signature) {
    signature.append(reinterpret_cast<const char*>(&tree), sizeof tree);
    return signature;
  }

  std::unordered_map<std::string, Entry> entries_;
};

}  // namespace pullback::detail

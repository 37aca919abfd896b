// Things that are made at first use and then shared by all threads.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>
#include <utility>
#include <vector>

namespace pullback::detail::integration {

// Unlike `Lazy`, it makes the other threads wait: all the groups of an ensemble ask at the same
// time.
template <class T>
class Once {
 public:
  // `make` returns a unique_ptr.
  template <class Make>
  const T& get(const Make& make) const {
    const T* ready = ready_.load(std::memory_order_acquire);
    return ready != nullptr ? *ready : build(make);
  }

 private:
  template <class Make>
  [[gnu::noinline]] const T& build(const Make& make) const {
    const std::lock_guard lock(mutex_);
    if (value_ == nullptr) {
      value_ = make();
      ready_.store(value_.get(), std::memory_order_release);
    }
    return *value_;
  }

  mutable std::atomic<const T*> ready_ = nullptr;
  mutable std::unique_ptr<const T> value_;
  mutable std::mutex mutex_;
};

// The values for the last few keys.
template <class T>
class Recent {
 public:
  using Key = std::vector<std::int64_t>;

  // `make` returns a shared_ptr.
  template <class Make>
  std::shared_ptr<const T> get(const Key& key, const Make& make) const {
    const std::lock_guard lock(mutex_);
    const auto found = std::find_if(entries_.begin(), entries_.end(),
                                    [&](const auto& entry) { return entry.first == key; });
    if (found != entries_.end()) {
      std::rotate(found, found + 1, entries_.end());
    } else {
      entries_.emplace_back(key, make());
      if (entries_.size() > capacity) {
        entries_.erase(entries_.begin());
      }
    }
    return entries_.back().second;
  }

 private:
  static constexpr std::size_t capacity = 16;

  mutable std::vector<std::pair<Key, std::shared_ptr<const T>>> entries_;
  mutable std::mutex mutex_;
};

}  // namespace pullback::detail::integration

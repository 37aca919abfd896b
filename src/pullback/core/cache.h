// Things that are made at first use and then shared by all threads.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>
#include <utility>
#include <vector>

#include "pullback/core/fork_safe_mutex.h"
#include "pullback/core/patient_mutex.h"

namespace pullback::detail {

// Unlike `Lazy`, it makes the other threads wait: all the groups of an ensemble ask at the same
// time.
template <class T>
class Once {
 public:
  Once() = default;
  Once(const Once&) = delete;
  Once& operator=(const Once&) = delete;
  ~Once() { delete ready_.load(); }

  // Null until it has been made.
  [[nodiscard]] const T* peek() const { return ready_.load(std::memory_order_acquire); }

  // `make` returns a unique_ptr.
  template <class Make>
  const T& get(const Make& make) const {
    const T* ready = peek();
    return ready != nullptr ? *ready : build(make);
  }

 private:
  template <class Make>
  [[gnu::noinline]] const T& build(const Make& make) const {
    const std::lock_guard lock(mutex_);
    if (ready_ == nullptr) {
      std::unique_ptr<const T> made = make();
      if (ready_ == nullptr) {  // A signal handler may have asked meanwhile.
        ready_ = made.release();
      }
    }
    return *ready_;
  }

  mutable std::atomic<const T*> ready_ = nullptr;
  mutable PatientMutex mutex_;
};

// Guards the entries of every `Recent`, and is never held while one is made or dropped.
inline ForkSafeMutex<struct RecentEntries> recent_mutex;

// The values for the last few keys.
template <class T, std::size_t Capacity = 16>
class Recent {
 public:
  using Key = std::vector<std::int64_t>;

  // `make` returns a shared_ptr.
  template <class Make>
  std::shared_ptr<const T> get(const Key& key, const Make& make) const {
    if (std::shared_ptr<const T> known = find(key)) {
      return known;
    }
    const std::scoped_lock making(making_);
    if (std::shared_ptr<const T> known = find(key)) {
      return known;
    }
    std::shared_ptr<const T> made = make();
    std::shared_ptr<const T> dropped;
    const std::scoped_lock lock(recent_mutex);
    if (entries_.size() == Capacity) {
      dropped = std::move(entries_.front().second);
      entries_.erase(entries_.begin());
    }
    entries_.emplace_back(key, made);
    return made;
  }

 private:
  std::shared_ptr<const T> find(const Key& key) const {
    const std::scoped_lock lock(recent_mutex);
    const auto found = std::find_if(entries_.begin(), entries_.end(),
                                    [&](const auto& entry) { return entry.first == key; });
    if (found == entries_.end()) {
      return nullptr;
    }
    std::rotate(found, found + 1, entries_.end());
    return entries_.back().second;
  }

  mutable std::vector<std::pair<Key, std::shared_ptr<const T>>> entries_;
  mutable PatientMutex making_;
};

}  // namespace pullback::detail

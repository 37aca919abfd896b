#pragma once

#include <atomic>
#include <memory>

namespace pullback::detail {

// A value that is made when it is first asked for. Threads that race each make one, since a lock
// held across a compile could deadlock with the host's.
template <class T>
class Lazy {
 public:
  Lazy() = default;
  Lazy(const Lazy&) = delete;
  Lazy& operator=(const Lazy&) = delete;
  ~Lazy() { delete value_.load(); }

  template <class Make>
  const T& get(const Make& make) const {
    if (value_.load() == nullptr) {
      auto fresh = std::make_unique<const T>(make());
      if (const T* none = nullptr; value_.compare_exchange_strong(none, fresh.get())) {
        return *fresh.release();
      }
    }
    return *value_.load();
  }

 private:
  mutable std::atomic<const T*> value_ = nullptr;
};

}  // namespace pullback::detail

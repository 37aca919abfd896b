// Reuses the memory of the objects that every operation makes: nodes and tensors' handles. A tape
// frees thousands at once, which overflows malloc's own small cache.
#pragma once

#include <cstddef>
#include <memory>
#include <new>
#include <utility>

#include "pullback/core/sanitizers.h"

namespace pullback::detail {

// Each thread keeps blocks that it frees, whichever thread made them. So there is no lock, and
// nothing for a fork to interrupt.
template <class T>
class RecyclingAllocator {
 public:
  using value_type = T;

  RecyclingAllocator() = default;
  template <class Other>
  RecyclingAllocator(const RecyclingAllocator<Other>& /*other*/) {}

  T* allocate(std::size_t count) {
    List& list = freed;
    if (count != 1 || list.first == nullptr) {
      return std::allocator<T>().allocate(count);
    }
    ++list.room;
    return reinterpret_cast<T*>(std::exchange(list.first, list.first->next));
  }

  void deallocate(T* block, std::size_t count) {
    List& list = freed;
    if (!list.is_opened) {
      open();
    }
    if (count != 1 || list.room == 0) {
      std::allocator<T>().deallocate(block, count);
      return;
    }
    --list.room;
    list.first = new (block) Link{list.first};
  }

  bool operator==(const RecyclingAllocator&) const = default;

 private:
  // For each thread and type. It holds the nodes of a tape of some 3,000 scalar operations.
  static constexpr std::size_t kept_bytes = std::size_t{1} << 20;

  struct Link {
    Link* next;
  };

  // Without a destructor, since arrays are also freed after a thread's own objects are.
  struct List {
    Link* first = nullptr;
    std::size_t room = 0;
    bool is_opened = false;
  };

  struct Closer {
    ~Closer() {
      while (freed.first != nullptr) {
        std::allocator<T>().deallocate(RecyclingAllocator().allocate(1), 1);
      }
      freed.room = 0;
    }
  };

  static void open() {
    thread_local const Closer closer;
    freed = {.room = allocates_exactly ? 0 : kept_bytes / sizeof(T), .is_opened = true};
  }

  static inline thread_local constinit List freed;
};

// As `std::make_shared`.
template <class T, class... Arguments>
std::shared_ptr<T> make_recycled(Arguments&&... arguments) {
  return std::allocate_shared<T>(RecyclingAllocator<T>(), std::forward<Arguments>(arguments)...);
}

}  // namespace pullback::detail

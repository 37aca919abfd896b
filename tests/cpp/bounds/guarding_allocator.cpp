// Replaces `operator new` and `operator delete`. Electric Fence would also guard LLVM's blocks,
// which are more than a process may map, and it cannot change sides as the program runs.
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <mutex>
#include <new>
#include <utility>

#include "bounds/guard_pages.h"

// The linker's names for the ends of this program's own code.
extern "C" const char __executable_start, etext;  // NOLINT(readability-identifier-naming)

namespace pullback::testing {
namespace {

// Slots of whole pages, with an inaccessible page between each two. A freed slot is kept for the
// next block of as many pages, which saves the system calls.
class Slots {
 public:
  void* take(std::size_t bytes, Side side) {
    const std::scoped_lock lock(mutex_);
    const std::size_t pages = bytes == 0 ? 1 : (bytes - 1) / page_ + 1;
    if (pages >= capacity) {
      return nullptr;
    }
    std::size_t first = free_[pages];
    if (first != 0) {
      free_[pages] = next_[first];
    } else {
      first = open(pages);
    }
    return side == Side::before ? start_ + first * page_ : start_ + (first + pages) * page_ - bytes;
  }

  // False for a block from elsewhere.
  bool give(void* block) {
    const std::uintptr_t offset =
        reinterpret_cast<std::uintptr_t>(block) - reinterpret_cast<std::uintptr_t>(start_);
    if (offset >= capacity * page_) {
      return false;
    }
    const std::scoped_lock lock(mutex_);
    const std::size_t first = first_[offset / page_];
    next_[first] = std::exchange(free_[pages_[first]], first);
    return true;
  }

 private:
  static constexpr std::size_t capacity = 1 << 19;  // Pages.

  std::size_t open(std::size_t pages) {
    const std::size_t first = std::exchange(used_, used_ + pages + 1);
    if (used_ > capacity ||
        mprotect(start_ + first * page_, pages * page_, PROT_READ | PROT_WRITE) != 0) {
      std::fputs("The test has more live blocks than can be guarded.\n", stderr);
      std::abort();
    }
    std::fill_n(first_ + first, pages + 1, first);  // An empty block points at the guard.
    pages_[first] = pages;
    return first;
  }

  std::mutex mutex_;
  std::size_t page_ = sysconf(_SC_PAGESIZE);
  char* start_ = static_cast<char*>(
      mmap(nullptr, capacity* page_, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  std::size_t used_ = 1;
  std::uint32_t first_[capacity] = {};  // By page: its slot's first page.
  std::uint32_t pages_[capacity] = {};  // By first page: the slot's length.
  std::uint32_t next_[capacity] = {};   // By first page: the next free slot of that length.
  std::uint32_t free_[capacity] = {};   // By length: the first free slot, or 0.
};

// Never destroyed, since blocks are freed until the process ends.
Slots& slots() {
  static auto* const all = new (std::malloc(sizeof(Slots))) Slots;
  return *all;
}

// A block that ends at a page is aligned for any type of which it is an array.
void* allocate(std::size_t bytes, std::size_t alignment, const void* caller) {
  const Side side = guarded_side;
  if (side != Side::neither && caller >= &__executable_start && caller < &etext) {
    return slots().take((bytes + alignment - 1) / alignment * alignment, side);
  }
  void* block = nullptr;
  return posix_memalign(&block, std::max(alignment, sizeof block), bytes) == 0 ? block : nullptr;
}

void* or_throw(void* block) { return block != nullptr ? block : throw std::bad_alloc(); }

void release(void* block) {
  if (!slots().give(block)) {
    std::free(block);
  }
}

}  // namespace
}  // namespace pullback::testing

using pullback::testing::allocate;
using pullback::testing::or_throw;
using pullback::testing::release;

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
void* operator new(std::size_t bytes) {
  return or_throw(allocate(bytes, 1, __builtin_return_address(0)));
}
void* operator new[](std::size_t bytes) {
  return or_throw(allocate(bytes, 1, __builtin_return_address(0)));
}
void* operator new(std::size_t bytes, const std::nothrow_t& /*tag*/) noexcept {
  return allocate(bytes, 1, __builtin_return_address(0));
}
void* operator new(std::size_t bytes, std::align_val_t alignment) {
  return or_throw(allocate(bytes, std::size_t(alignment), __builtin_return_address(0)));
}

void operator delete(void* block) noexcept { release(block); }
void operator delete(void* block, std::size_t /*bytes*/) noexcept { release(block); }
void operator delete(void* block, std::align_val_t /*alignment*/) noexcept { release(block); }
void operator delete[](void* block) noexcept { release(block); }
void operator delete[](void* block, std::size_t /*bytes*/) noexcept { release(block); }
// NOLINTEND(readability-inconsistent-declaration-parameter-name)

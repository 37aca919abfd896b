#include "pullback/core/memory.h"

#include <sys/mman.h>
#if __has_include(<malloc.h>)
#include <malloc.h>
#endif

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <cstring>
#include <memory>
#include <mutex>
#include <new>
#include <utility>
#include <vector>

#include "pullback/core/error.h"
#include "pullback/core/memory_use.h"
#include "pullback/core/sanitizers.h"

namespace pullback::detail {
namespace {

// From this size on, numbers begin on a cache line, so that no vector of them straddles two.
constexpr std::size_t aligned_bytes = 1024;
constexpr std::size_t cache_line = 64;
// From this size on, malloc would map and unmap pages at every call.
constexpr std::size_t large_bytes = std::size_t{128} << 10;
constexpr std::size_t huge_page_bytes = std::size_t{2} << 20;
// The most that is kept, and the most that is kept while fresh memory is being mapped, which
// bounds what keeping adds to the peak.
constexpr std::size_t kept_bytes_limit = std::size_t{512} << 20;
constexpr std::size_t kept_bytes_while_growing = std::size_t{48} << 20;
constexpr std::size_t kept_blocks_limit = 128;

std::atomic<std::size_t> largest_allocation = 0;
std::atomic<std::size_t> large_allocations = 0;

void count_request(std::size_t bytes) {
  if (bytes >= large_bytes) {
    largest_allocation = std::max(bytes, largest_allocation.load());
    large_allocations += bytes;
  }
}

constexpr std::size_t most_spare_bytes = std::size_t{2} << 20;

struct Spare {
  std::unique_ptr<Memory> memory;
  std::size_t bytes = 0;
};

thread_local Spare spare;

struct Block {
  void* data = nullptr;
  std::size_t bytes = 0;
};

// A thread that cannot get the lock does without, so a fork cannot leave a child waiting on it.
class KeptBlocks {
 public:
  // The most recently freed block that fits with at most a quarter to spare, or none.
  Block take(std::size_t bytes) {
    const std::unique_lock lock = try_to_lock();
    if (!lock) {
      return {};
    }
    for (auto block = blocks_.end(); block != blocks_.begin();) {
      --block;
      if (block->bytes >= bytes && block->bytes <= bytes + bytes / 4) {
        const Block found = *block;
        blocks_.erase(block);
        total_ -= found.bytes;
        return found;
      }
    }
    shrink_to(kept_bytes_while_growing);
    return {};
  }

  void give(Block block) {
    const std::unique_lock lock = try_to_lock();
    if (!lock) {
      munmap(block.data, block.bytes);
      return;
    }
    blocks_.push_back(block);
    total_ += block.bytes;
    shrink_to(kept_bytes_limit);
  }

 private:
  // Threads that share a job ask at the same moment, and each holds the lock for far less time than
  // fresh pages would take.
  std::unique_lock<std::mutex> try_to_lock() {
    constexpr int most_tries = 256;
    std::unique_lock lock(mutex_, std::defer_lock);
    for (int tries = 0; tries < most_tries && !lock.try_lock(); ++tries) {
    }
    return lock;
  }

  void shrink_to(std::size_t bytes) {
    while (total_ > bytes || blocks_.size() > kept_blocks_limit) {
      munmap(blocks_.front().data, blocks_.front().bytes);
      total_ -= blocks_.front().bytes;
      blocks_.erase(blocks_.begin());
    }
  }

  std::mutex mutex_;
  std::vector<Block> blocks_;
  std::size_t total_ = 0;
};

// Never destroyed: tensors may outlive the statics.
KeptBlocks& kept_blocks() {
  static auto* const blocks = new KeptBlocks;
  return *blocks;
}

Block map_block(std::size_t bytes, [[maybe_unused]] bool fully_used) {
  void* data = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (data == MAP_FAILED) {
    return {};
  }
#ifdef MADV_HUGEPAGE
  if (fully_used && bytes >= huge_page_bytes) {
    madvise(data, bytes, MADV_HUGEPAGE);
  }
#endif
  return {data, bytes};
}

}  // namespace

Memory::Memory(std::size_t bytes, bool zeroed) {
  count_request(bytes);
  if (allocates_exactly) {
    data_ = ::operator new(bytes, std::nothrow);
    if (zeroed && data_ != nullptr) {
      std::memset(data_, 0, bytes);
    }
  } else if (bytes <= sizeof small_) {
    data_ = small_;
  } else if (bytes < large_bytes) {
    // `small_` is free to hold where the block begins.
    std::size_t room = bytes < aligned_bytes ? bytes : bytes + cache_line;
    data_ = zeroed ? std::calloc(room, 1) : std::malloc(room);
    std::memcpy(small_, &data_, sizeof data_);
    if (room > bytes) {
      std::align(cache_line, bytes, data_, room);
    }
  } else {
    // Clearing a kept block beats page faults until it outgrows the caches.
    const bool reuse = !zeroed || bytes <= 16 * huge_page_bytes;
    Block block = reuse ? kept_blocks().take(bytes) : Block{};
    if (block.data == nullptr) {
      block = map_block(bytes, !zeroed);
    } else if (zeroed) {
      std::memset(block.data, 0, bytes);
    }
    data_ = block.data;
    mapped_bytes_ = block.bytes;
  }
  if (data_ == nullptr) {
    throw MemoryError("Could not allocate ", static_cast<double>(bytes) / (1 << 30), " GiB.");
  }
}

Scratch::Scratch(std::size_t bytes) : bytes_(bytes) {
  if (spare.memory != nullptr && spare.bytes >= bytes) {
    count_request(bytes);
    memory_ = std::move(spare.memory);
    bytes_ = std::exchange(spare.bytes, 0);
  } else {
    memory_ = std::make_unique<Memory>(bytes, /*zeroed=*/false);
  }
}

Scratch::~Scratch() {
  if (!allocates_exactly && bytes_ > spare.bytes && bytes_ <= most_spare_bytes) {
    spare = {std::move(memory_), bytes_};
  }
}

void release_free_memory() {
#ifdef __GLIBC__
  malloc_trim(0);
#endif
}

std::size_t take_largest_allocation() { return largest_allocation.exchange(0); }

std::size_t bytes_allocated() { return large_allocations; }

Memory::~Memory() {
  if (allocates_exactly) {
    ::operator delete(data_);
  } else if (mapped_bytes_ > 0) {
    kept_blocks().give({data_, mapped_bytes_});
  } else if (data_ != small_) {
    void* block = nullptr;
    std::memcpy(&block, small_, sizeof block);
    std::free(block);
  }
}

}  // namespace pullback::detail

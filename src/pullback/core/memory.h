// Memory for tensors. Large blocks are kept for reuse, since faulting in fresh pages costs more
// than most operations on them.
#pragma once

#include <cstddef>
#include <memory>

namespace pullback::detail {

class Memory {
 public:
  // Raises MemoryError. Large zeroed memory is not touched, so it costs nothing until it is used.
  Memory(std::size_t bytes, bool zeroed);
  Memory(const Memory&) = delete;
  Memory& operator=(const Memory&) = delete;
  ~Memory();

  [[nodiscard]] void* data() const { return data_; }

 private:
  void* data_ = nullptr;
  std::size_t mapped_bytes_ = 0;
  alignas(8) std::byte small_[16]{};
};

// Uninitialised room for one thread's work. A thread keeps the last that it used, unless that is
// large, since it is still in that core's cache. Another core would have to fetch every line.
class Scratch {
 public:
  explicit Scratch(std::size_t bytes);
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch();

  [[nodiscard]] void* data() const { return memory_->data(); }

 private:
  std::unique_ptr<Memory> memory_;
  std::size_t bytes_;
};

// Returns to the system what the allocator holds of small blocks that have been freed.
void release_free_memory();

// The largest request of 128 KiB or more since the last call, in bytes, for tests and benchmarks.
std::size_t take_largest_allocation();

}  // namespace pullback::detail

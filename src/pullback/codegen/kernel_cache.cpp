#include "pullback/codegen/kernel_cache.h"

#include <atomic>
#include <bit>
#include <cstdlib>
#include <list>
#include <mutex>
#include <optional>
#include <string_view>
#include <unordered_map>

#include "pullback/codegen/kernel_writer.h"
#include "pullback/codegen/procedure_writer.h"
#include "pullback/core/compiler.h"
#include "pullback/core/error.h"
#include "pullback/core/fork_safe_mutex.h"

namespace pullback::detail {
namespace {

constexpr int most_lanes = 16;

// A live kernel holds about 160 KB of LLVM's state, and code in proportion to its key.
constexpr std::size_t bytes_per_kernel = std::size_t{160} << 10U;
constexpr std::size_t byte_budget = std::size_t{128} << 20U;

// Never held during a compile, which may wait for the GIL. Two threads that miss at once both
// compile, and the first to finish is kept.
ForkSafeMutex<struct Kernels> cache_mutex;
std::atomic<std::int64_t> compile_count = 0;

// Drops the least recently used kernels once they exceed the budget.
class Cache {
 public:
  std::optional<Kernel> find(std::string_view key) {
    const std::scoped_lock lock(cache_mutex);
    const auto found = by_key_.find(key);
    if (found == by_key_.end()) {
      return std::nullopt;
    }
    entries_.splice(entries_.end(), entries_, found->second);
    return found->second->kernel;
  }

  void insert(std::string key, const Kernel& kernel) {
    Entries dropped;  // Outlives the lock, since freeing code takes another.
    const std::scoped_lock lock(cache_mutex);
    if (by_key_.contains(key)) {
      return;
    }
    const auto added = entries_.insert(entries_.end(), {std::move(key), kernel});
    by_key_.emplace(added->key, added);
    bytes_ += added->bytes();
    while (bytes_ > byte_budget && entries_.size() > 1) {
      bytes_ -= entries_.front().bytes();
      by_key_.erase(entries_.front().key);
      dropped.splice(dropped.end(), entries_, entries_.begin());
    }
  }

 private:
  struct Entry {
    std::string key;
    Kernel kernel;

    [[nodiscard]] std::size_t bytes() const { return bytes_per_kernel + 2 * key.size(); }
  };
  using Entries = std::list<Entry>;

  Entries entries_;  // The most recently used is last.
  std::unordered_map<std::string_view, Entries::iterator> by_key_;
  std::size_t bytes_ = 0;
};

// Never destroyed: at exit, LLVM may be gone and other threads may still run kernels.
Cache& cache() {
  static auto* const kernels = new Cache;
  return *kernels;
}

template <class Write>
Kernel find_or_compile(std::string key, int lanes, const Write& write) {
  if (std::optional<Kernel> known = cache().find(key)) {
    return *std::move(known);
  }
  const IrModule module = write();
  host::MachineCode code = host::compile_module(module.text, kernel_symbol, module.optimization);
  ++compile_count;
  Kernel kernel{reinterpret_cast<Kernel::Entry>(code.entry), lanes, std::move(code.owner)};
  cache().insert(std::move(key), kernel);
  return kernel;
}

bool is_lane_count(int lanes) {
  return lanes > 0 && lanes <= most_lanes && std::has_single_bit(static_cast<unsigned>(lanes));
}

int doubles_in_register() {
  // NOLINTNEXTLINE(concurrency-mt-unsafe): the engine never writes to the environment.
  if (const char* setting = std::getenv("PULLBACK_LANES"); setting != nullptr && *setting != 0) {
    for (int lanes = 1; lanes <= most_lanes; lanes *= 2) {
      if (setting == std::to_string(lanes)) {
        return lanes;
      }
    }
    throw ValueError("PULLBACK_LANES must be 1, 2, 4, 8 or 16, but is '", setting, "'.");
  }
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx512f")) {
    return 8;
  }
  if (__builtin_cpu_supports("avx")) {
    return 4;
  }
#endif
  return 2;
}

}  // namespace

Kernel compile_kernel(const ScalarProgram& program, KernelOptions options) {
  if (!is_lane_count(options.lanes)) {
    throw ValueError("A kernel has 1, 2, 4, 8 or 16 lanes, not ", options.lanes, ".");
  }
  std::string key = program.structure();
  key += {static_cast<char>(options.lanes), static_cast<char>(options.plain_products)};
  return find_or_compile(std::move(key), options.lanes, [&] {
    return write_module(program, options.lanes, options.plain_products);
  });
}

// The key of a program ends in 0 or 1.
Kernel compile_kernel(const Procedure& procedure) {
  return find_or_compile(structure_of(procedure) + "p", 1, [&] { return write_module(procedure); });
}

bool has_fma() {
#ifdef __x86_64__
  return __builtin_cpu_supports("fma");
#else
  return true;
#endif
}

int native_lanes(DType dtype) {
  static const int doubles = doubles_in_register();
  return std::min(most_lanes, doubles * static_cast<int>(sizeof(double) / size_of(dtype)));
}

std::int64_t kernels_compiled() { return compile_count; }

}  // namespace pullback::detail

// How many threads the engine uses.
#ifdef __linux__
#include <sched.h>
#endif

#include <algorithm>
#include <atomic>
#include <charconv>
#include <cstdlib>
#include <fstream>
#include <string_view>
#include <thread>

#include "pullback/core/error.h"
#include "pullback/core/thread_pool.h"

namespace pullback {
namespace {

// More than this is a mistake, which would otherwise exhaust the system's threads.
constexpr int most_threads = 4096;

std::atomic<int> chosen_count = 0;  // Zero until first use.

int usable_cores() {
  std::int64_t cores = std::thread::hardware_concurrency();
#ifdef __linux__
  if (cpu_set_t allowed; sched_getaffinity(0, sizeof allowed, &allowed) == 0) {
    cores = CPU_COUNT(&allowed);
  }
  // A container sees every core of its machine, and is throttled to a quota of time per period.
  std::int64_t quota = 0;
  std::int64_t period = 0;
  if (std::ifstream("/sys/fs/cgroup/cpu.max") >> quota >> period && period > 0) {
    cores = std::min(cores, (quota + period - 1) / period);
  }
#endif
  return static_cast<int>(std::clamp<std::int64_t>(cores, 1, most_threads));
}

// Dask, joblib and job schedulers give a process its share of the cores in OpenMP's variable. It is
// not ours, so a value that we cannot read is no error.
int share_of_cores() {
  const char* variable = std::getenv("OMP_NUM_THREADS");
  const std::string_view setting = variable == nullptr ? "" : variable;
  int share = 0;
  std::from_chars(setting.data(), setting.data() + setting.size(), share);
  return share >= 1 ? std::min(share, usable_cores()) : usable_cores();
}

int default_count() {
  const char* variable = std::getenv("PULLBACK_NUM_THREADS");
  const std::string_view setting = variable == nullptr ? "" : variable;
  if (setting.empty()) {
    return share_of_cores();
  }
  int count = 0;
  const char* end = setting.data() + setting.size();
  if (std::from_chars(variable, end, count).ptr != end || count < 1 || count > most_threads) {
    throw ValueError("PULLBACK_NUM_THREADS must be an integer from 1 to ", most_threads,
                     ", but is \"", setting, "\".");
  }
  return count;
}

}  // namespace

void set_num_threads(int count) {
  if (count < 1 || count > most_threads) {
    throw ValueError("set_num_threads: `count` must be from 1 to ", most_threads, ", but is ",
                     count, ".");
  }
  chosen_count = count;
}

int num_threads() {
  if (int unset = 0; chosen_count == unset) {
    chosen_count.compare_exchange_strong(unset, default_count());
  }
  return chosen_count;
}

}  // namespace pullback

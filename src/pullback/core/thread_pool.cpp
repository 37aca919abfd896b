#include "pullback/core/thread_pool.h"

#include <pthread.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <chrono>
#include <condition_variable>
#include <limits>
#include <mutex>
#include <system_error>
#include <thread>
#include <utility>
#include <vector>

#include "pullback/core/float_mode.h"
#include "pullback/core/host.h"

namespace pullback::detail {
namespace {

using Task = FunctionRef<void(std::int64_t)>;

// Waking a thread takes about 50 us. Spinning for twice that keeps the workers awake through a run
// of short jobs, and wastes little after the last.
constexpr std::chrono::microseconds spin_time(100);
constexpr std::chrono::milliseconds interrupt_interval(20);
constexpr std::size_t cache_line = 64;
constexpr int most_shares = 16;

// A range is worth a thread from about 15 us. Between the chiplets of an AMD EPYC a cache line
// takes 0.25 us, and ranges a tenth as long made a run of short steps slower than on one thread.
constexpr double least_range_cycles = 5e4;
// Longer work is cut into more ranges than threads, so that a slow thread gets fewer.
constexpr double usual_range_cycles = 2e5;
constexpr double most_ranges_each = 32;

// Where one of `parts` nearly equal parts of [0, count) begins.
std::int64_t start_of_part(std::int64_t count, std::int64_t parts, std::int64_t part) {
  return count / parts * part + std::min(part, count % parts);
}

// Whether `is_ready` came true within `spin_time`. Yielding lets the thread that we are waiting for
// run, if the two share a core.
bool spin_until(FunctionRef<bool()> is_ready) {
  const auto deadline = std::chrono::steady_clock::now() + spin_time;
  for (int spins = 1; !is_ready(); ++spins) {
    const auto now = std::chrono::steady_clock::now();
    if (now > deadline) {
      return false;
    }
    if (spins % 256 == 0) {
      std::this_thread::yield();
    }
  }
  return true;
}

struct Cancelled : std::exception {};

// One call of `parallel_for`. A thread runs its own share of the tasks, and then what is left of
// the others'.
class Job {
 public:
  Job(std::int64_t count, int threads, Task task)
      : task_(task), share_count_(std::min(threads, most_shares)) {
    for (int i = 0; i < share_count_; ++i) {
      shares_[i].next.store(start_of_part(count, share_count_, i), std::memory_order_relaxed);
      shares_[i].end = start_of_part(count, share_count_, i + 1);
    }
  }

  void run_tasks(int thread) {
    for (int turn = 0; turn < share_count_; ++turn) {
      run_share(shares_[(thread + turn) % share_count_]);
    }
  }

  void cancel(const std::exception_ptr& reason) {
    fail(-1, reason);
    is_cancelled_ = true;
  }

  void stop_if_cancelled() {
    if (!can_stop_) {
      can_stop_ = true;
    }
    if (is_cancelled_) {
      throw Cancelled();
    }
  }

  // Whether a task has offered to stop. A job that none has is never interrupted.
  [[nodiscard]] bool can_stop() const { return can_stop_; }

  void rethrow_failure() const {
    if (failure_) {
      std::rethrow_exception(failure_);
    }
  }

 private:
  struct alignas(cache_line) Share {
    std::atomic<std::int64_t> next;
    std::int64_t end;
  };

  // A failure skips only the tasks with higher indices than its own.
  void run_share(Share& share) {
    while (share.next < share.end) {
      const std::int64_t index = share.next++;
      if (index >= share.end || index > failed_index_) {
        return;
      }
      try {
        task_(index);
      } catch (...) {
        fail(index, std::current_exception());
      }
    }
  }

  void fail(std::int64_t index, const std::exception_ptr& failure) {
    const std::scoped_lock lock(mutex_);
    if (index < failed_index_) {
      failed_index_ = index;
      failure_ = failure;
    }
  }

  Task task_;
  int share_count_;
  std::atomic<std::int64_t> failed_index_ = std::numeric_limits<std::int64_t>::max();
  std::atomic<bool> is_cancelled_ = false;
  std::atomic<bool> can_stop_ = false;
  std::mutex mutex_;
  std::exception_ptr failure_;
  std::array<Share, most_shares> shares_;
};

thread_local Job* current_job = nullptr;
thread_local bool is_in_task = false;

// Marks this thread as running tasks, in the same floating-point mode as every other. `job` is the
// pool's, if they belong to one.
class TaskScope {
 public:
  explicit TaskScope(Job* job)
      : outer_job_(std::exchange(current_job, job)),
        was_in_task_(std::exchange(is_in_task, true)) {}
  TaskScope(const TaskScope&) = delete;
  TaskScope& operator=(const TaskScope&) = delete;
  ~TaskScope() {
    current_job = outer_job_;
    is_in_task = was_in_task_;
  }

 private:
  Job* outer_job_;
  bool was_in_task_;
  StandardFloatMode float_mode_;
};

// Workers help with a job if they arrive in time. Its owner waits only for those that did, so a
// worker that is asleep or has no core delays nothing.
class Pool {
 public:
  explicit Pool(int threads) : threads_(threads) {
    try {
      while (std::ssize(workers_) + 1 < threads) {
        workers_.emplace_back(
            [this, thread = static_cast<int>(workers_.size()) + 1] { work(thread); });
      }
    } catch (const std::system_error&) {
      return;  // The system has no more threads to give. Fewer compute the same results.
    }
  }
  Pool(const Pool&) = delete;
  Pool& operator=(const Pool&) = delete;
  ~Pool() {
    is_closing_ = true;
    announce();
    for (std::thread& worker : workers_) {
      worker.join();
    }
  }

  [[nodiscard]] int threads() const { return threads_; }

  void run(Job& job) {
    const TaskScope scope(&job);
    job_ = &job;
    announce();
    job.run_tasks(0);
    job_ = nullptr;
    wait_for_helpers(job);
  }

 private:
  void announce() {
    ++announcements_;
    if (sleepers_ > 0) {
      const std::scoped_lock lock(mutex_);
      announced_.notify_all();
    }
  }

  void work(int thread) {
    std::uint64_t seen = 0;
    const auto has_news = [&] { return announcements_ != seen; };
    while (!is_closing_) {
      if (!spin_until(has_news)) {
        std::unique_lock lock(mutex_);
        ++sleepers_;
        announced_.wait(lock, has_news);
        --sleepers_;
      }
      seen = announcements_;
      help(thread);
    }
  }

  // A helper counts itself before it reads `job_`, and the owner clears `job_` before it reads the
  // count. So the job outlives every helper that finds it.
  void help(int thread) {
    ++helpers_;
    if (Job* job = job_) {
      const TaskScope scope(job);
      job->run_tasks(thread);
    }
    if (--helpers_ == 0 && is_owner_asleep_) {
      const std::scoped_lock lock(mutex_);
      helped_.notify_one();
    }
  }

  void wait_for_helpers(Job& job) {
    const auto is_done = [this] { return helpers_ == 0; };
    if (spin_until(is_done)) {
      return;
    }
    const auto nap = [&] {
      std::unique_lock lock(mutex_);
      return helped_.wait_for(lock, interrupt_interval, is_done);
    };
    const host::Unlocked unlocked;  // A task may be waiting for the host's lock.
    is_owner_asleep_ = true;
    while (!nap()) {
      try {
        if (job.can_stop()) {
          host::poll_interrupt();  // This may be the only thread that can see an interrupt.
        }
      } catch (...) {
        job.cancel(std::current_exception());
      }
    }
    is_owner_asleep_ = false;
  }

  int threads_;
  std::vector<std::thread> workers_;
  std::atomic<Job*> job_ = nullptr;
  std::atomic<std::uint64_t> announcements_ = 0;
  std::atomic<int> helpers_ = 0;
  std::atomic<int> sleepers_ = 0;
  std::atomic<bool> is_owner_asleep_ = false;
  std::atomic<bool> is_closing_ = false;
  std::mutex mutex_;
  std::condition_variable announced_;
  std::condition_variable helped_;
};

// The last pool is never destroyed: at exit another thread may still be using it.
Pool* pool = nullptr;
std::atomic<bool> is_pool_taken = false;

// A forked child has none of the workers, and the pool's mutex may be locked for ever.
[[maybe_unused]] const int forgets_pool_after_fork = pthread_atfork(nullptr, nullptr, [] {
  pool = nullptr;
  is_pool_taken = false;
});

// False if another thread has the pool.
bool try_run_on_pool(Job& job, int threads) {
  if (is_pool_taken.exchange(true)) {
    return false;
  }
  const struct Release {
    ~Release() { is_pool_taken = false; }
  } release;
  if (pool == nullptr || pool->threads() != threads) {
    delete std::exchange(pool, nullptr);
    pool = new Pool(threads);
  }
  pool->run(job);
  return true;
}

}  // namespace

void parallel_for(std::int64_t count, Task task) {
  if (const int threads = count > 1 && !is_in_task ? num_threads() : 1; threads > 1) {
    if (Job job(count, threads, task); try_run_on_pool(job, threads)) {
      job.rethrow_failure();
      return;
    }
  }
  const TaskScope scope(current_job);
  for (std::int64_t index = 0; index < count; ++index) {
    task(index);
  }
}

void parallel_ranges(std::int64_t count, double cycles,
                     FunctionRef<void(std::int64_t, std::int64_t)> task) {
  const double total = cycles * static_cast<double>(count);
  const std::int64_t threads =
      is_in_task
          ? 1
          : std::min<double>({total / least_range_cycles, double(count), double(num_threads())});
  if (threads < 2) {
    const StandardFloatMode float_mode;
    task(0, count);
    return;
  }
  const double each =
      std::clamp(total / (usual_range_cycles * double(threads)), 1.0, most_ranges_each);
  const std::int64_t ranges = std::min(count, threads * std::bit_ceil(static_cast<unsigned>(each)));
  parallel_for(ranges, [&task, count, ranges](std::int64_t range) {
    task(start_of_part(count, ranges, range), start_of_part(count, ranges, range + 1));
  });
}

bool in_parallel_task() { return is_in_task; }

void cancel_tasks(const std::exception_ptr& reason) {
  if (current_job != nullptr) {
    current_job->cancel(reason);
  }
}

void stop_if_cancelled() {
  if (current_job != nullptr) {
    current_job->stop_if_cancelled();
  }
}

}  // namespace pullback::detail

#include "pullback/infer/sampling/schedule.h"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <mutex>
#include <set>
#include <thread>

#include "pullback/core/float_mode.h"
#include "pullback/core/host.h"
#include "pullback/core/thread_pool.h"

namespace pullback::infer::detail {
namespace {

using Clock = std::chrono::steady_clock;

// Long beside the cost of moving a chain to another core's cache, and short beside any run.
constexpr std::chrono::milliseconds turn_length(5);
constexpr std::chrono::milliseconds report_interval(100);

class Schedule {
 public:
  Schedule(Chains& chains, const Record& record, const SampleOptions& options)
      : chains_(chains), record_(record), options_(options), length_(options.tune + options.draws) {
    for (std::size_t k = 0; k < chains.size(); ++k) {
      idle_.emplace(chains[k].iterations(), k);
      done_ += chains[k].iterations();
    }
  }

  // The thread that made this stays until every chain has ended, to report and to see Ctrl-C.
  void work() {
    const bool is_owner = std::this_thread::get_id() == owner_;
    std::unique_lock lock(mutex_);
    while (!is_stopped_ && (!idle_.empty() || (is_owner && busy_ > 0))) {
      if (idle_.empty()) {
        ended_.wait_for(lock, report_interval);
      } else {
        take_turn(lock);
      }
      if (is_owner) {
        lock.unlock();
        pullback::detail::host::poll_interrupt();
        if (Clock::now() > next_report_) {
          report();
        }
        lock.lock();
      }
    }
  }

  void stop() {
    is_stopped_ = true;
    ended_.notify_all();
  }

  void report() {
    if (options_.progress) {
      options_.progress(done_, length_ * std::ssize(chains_));
    }
    next_report_ = Clock::now() + report_interval;
  }

 private:
  void take_turn(std::unique_lock<std::mutex>& lock) {
    const std::size_t k = idle_.extract(idle_.begin()).value().second;
    Chain& chain = chains_[k];
    ++busy_;
    lock.unlock();
    const std::int64_t before = chain.iterations();
    for (const auto end = Clock::now() + turn_length; chain.iterations() < length_;) {
      chain.advance(record_);
      if (Clock::now() > end) {
        break;
      }
    }
    done_ += chain.iterations() - before;
    lock.lock();
    if (chain.iterations() < length_) {
      idle_.emplace(chain.iterations(), k);
    } else {
      ended_.notify_all();
    }
    --busy_;
  }

  Chains& chains_;
  const Record& record_;
  const SampleOptions& options_;
  std::int64_t length_;
  std::thread::id owner_ = std::this_thread::get_id();
  Clock::time_point next_report_;
  std::atomic<std::int64_t> done_ = 0;
  std::atomic<bool> is_stopped_ = false;

  std::mutex mutex_;
  std::condition_variable ended_;
  std::set<std::pair<std::int64_t, std::size_t>> idle_;  // By their iterations.
  std::int64_t busy_ = 0;
};

}  // namespace

void run_chains(Chains& chains, const Record& record, const SampleOptions& options) {
  const pullback::detail::host::Unlocked unlocked;
  const pullback::detail::StandardFloatMode float_mode;
  Schedule schedule(chains, record, options);
  if (chains.size() == 1) {
    schedule.work();
  } else {
    const std::int64_t threads = std::min<std::int64_t>(std::ssize(chains), num_threads());
    pullback::detail::parallel_for(threads, [&](std::int64_t /*thread*/) {
      try {
        schedule.work();
      } catch (...) {
        schedule.stop();
        throw;
      }
    });
  }
  schedule.report();
}

}  // namespace pullback::infer::detail

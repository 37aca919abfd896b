#include "pullback/core/thread_pool.h"

#include <gtest/gtest.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <stdexcept>
#include <thread>
#include <vector>

#include "pullback/core/error.h"

namespace pullback::detail {
namespace {

using namespace std::chrono_literals;

class ThreadPool : public testing::Test {
 protected:
  void SetUp() override { set_num_threads(4); }
  void TearDown() override { set_num_threads(original_count_); }

 private:
  int original_count_ = num_threads();
};

// Runs `count` tasks that wait for each other, so that each has a thread of its own. False if they
// do not all start.
bool run_together(int count, FunctionRef<void(std::int64_t)> task) {
  const auto deadline = std::chrono::steady_clock::now() + 30s;
  std::atomic<int> started = 0;
  std::atomic<bool> met = true;
  parallel_for(count, [&](std::int64_t index) {
    ++started;
    while (started < count && met) {
      met = std::chrono::steady_clock::now() < deadline;
      std::this_thread::yield();
    }
    task(index);
  });
  return met;
}

bool uses_threads(int count) {
  return run_together(count, [](std::int64_t) {});
}

bool runs_each_task_once(int count) {
  std::vector<int> runs(count);
  parallel_for(count, [&](std::int64_t index) { ++runs[index]; });
  return runs == std::vector<int>(count, 1);
}

TEST_F(ThreadPool, RunsEachTaskOnce) {
  for (int round = 0; round < 2000; ++round) {
    ASSERT_TRUE(runs_each_task_once(round % 37));
  }
}

TEST_F(ThreadPool, RangesCoverEachItemOnce) {
  for (const double cycles : {1.0, 1e4, 1e7}) {
    for (int count = 0; count < 70; ++count) {
      std::vector<int> runs(count);
      parallel_ranges(count, cycles, [&](std::int64_t first, std::int64_t end) {
        std::for_each(runs.begin() + first, runs.begin() + end, [](int& run) { ++run; });
      });
      ASSERT_EQ(runs, std::vector<int>(count, 1));
    }
  }
}

TEST_F(ThreadPool, AFailureSkipsNoLowerTask) {
  for (int round = 0; round < 200; ++round) {
    std::vector<int> runs(100);
    const auto task = [&](std::int64_t index) {
      ++runs[index];
      if (index >= 75) {
        throw std::runtime_error("late");
      }
    };
    EXPECT_THROW(parallel_for(100, task), std::runtime_error);
    ASSERT_EQ(std::count(runs.begin(), runs.begin() + 76, 1), 76);
  }
}

TEST_F(ThreadPool, WakesSleepingWorkersAndFollowsTheThreadCount) {
  for (const int count : {4, 2, 5}) {
    set_num_threads(count);
    EXPECT_TRUE(uses_threads(count));
    std::this_thread::sleep_for(5ms);
    EXPECT_TRUE(uses_threads(count));
  }
}

TEST_F(ThreadPool, RefusesACountBelowOne) {
  EXPECT_THROW(set_num_threads(0), ValueError);
  EXPECT_EQ(num_threads(), 4);
}

TEST_F(ThreadPool, RethrowsTheLowestIndexEvenIfItFailsLast) {
  try {
    run_together(4, [](std::int64_t index) {
      std::this_thread::sleep_for(index == 1 ? 20ms : 0ms);
      if (index > 0) {
        throw std::runtime_error(std::to_string(index));
      }
    });
    FAIL() << "Nothing was thrown.";
  } catch (const std::runtime_error& error) {
    EXPECT_STREQ(error.what(), "1");
  }
  EXPECT_FALSE(in_parallel_task());
  EXPECT_TRUE(uses_threads(4));
}

TEST_F(ThreadPool, NestedTasksRunInOrderOnTheirThread) {
  parallel_for(8, [](std::int64_t) {
    const auto outer = std::this_thread::get_id();
    std::int64_t expected = 0;
    parallel_for(5, [&](std::int64_t index) {
      EXPECT_EQ(index, expected++);
      EXPECT_EQ(std::this_thread::get_id(), outer);
    });
    EXPECT_TRUE(in_parallel_task());
  });
  EXPECT_FALSE(in_parallel_task());
}

TEST_F(ThreadPool, ServesSeveralCallersWhileTheCountChanges) {
  const auto call = [](int threads) {
    for (int round = 0; round < 200; ++round) {
      set_num_threads(threads);
      ASSERT_TRUE(runs_each_task_once(50));
    }
  };
  std::thread other(call, 2);
  call(3);
  other.join();
}

TEST_F(ThreadPool, CancellingStopsTheOtherTasksAndItsReasonWins) {
  const auto task = [](std::int64_t index) {
    if (index == 3) {
      cancel_tasks(std::make_exception_ptr(std::domain_error("interrupted")));
    }
    while (true) {
      stop_if_cancelled();
      std::this_thread::yield();
    }
  };
  EXPECT_THROW(run_together(4, task), std::domain_error);
  EXPECT_NO_THROW(run_together(4, [](std::int64_t) { stop_if_cancelled(); }));
}

TEST_F(ThreadPool, StartsAgainInAForkedChild) {
  ASSERT_TRUE(uses_threads(4));
  const pid_t child = fork();
  if (child == 0) {
    _exit(uses_threads(4) ? 0 : 1);
  }
  int status = -1;
  ASSERT_EQ(waitpid(child, &status, 0), child);
  EXPECT_EQ(status, 0);
}

}  // namespace
}  // namespace pullback::detail

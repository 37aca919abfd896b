// The engine's threads. They start at first use, and again in a forked child.
#pragma once

#include <cstdint>
#include <exception>

#include "pullback/core/function_ref.h"

namespace pullback {

// Counts the calling thread. The default is PULLBACK_NUM_THREADS, or else the cores that this
// process may use. Results do not depend on it.
void set_num_threads(int count);
int num_threads();

namespace detail {

// Runs task(0) to task(count - 1), on the calling thread and on the pool. If tasks throw, the
// exception of the lowest index is rethrown. Inside a task, or while another thread has the pool,
// the tasks run in order on the calling thread.
//
// Each thread starts on the same part of every job, and so finds in its own cache what it wrote in
// the last.
void parallel_for(std::int64_t count, FunctionRef<void(std::int64_t)> task);

// Runs `task(first, end)` on ranges that cover [0, count), where an item takes about `cycles`. The
// ranges depend on the pool, so the results must not depend on them.
void parallel_ranges(std::int64_t count, double cycles,
                     FunctionRef<void(std::int64_t, std::int64_t)> task);

// Whether this thread is inside a task of `parallel_for`.
bool in_parallel_task();

// How an interrupt that one thread sees reaches the others. After `cancel_tasks`, the other tasks
// of this thread's `parallel_for` throw from `stop_if_cancelled`, and it throws `reason`. Outside
// the pool, neither does anything.
void cancel_tasks(const std::exception_ptr& reason);
void stop_if_cancelled();

}  // namespace detail
}  // namespace pullback

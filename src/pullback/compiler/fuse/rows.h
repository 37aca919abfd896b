// Chooses for each large task an axis of rows, so that a thread can take a few rows through many
// tasks while they are in its cache.
#pragma once

#include "pullback/compiler/flow.h"

namespace pullback::detail::compiler {

// A way to run a task on a range of rows.
struct Rows {
  Extent extent;
  // For each statement, its axis of the rows. One with -1 is left out, since each thread then has a
  // total of its own.
  std::vector<int> axes;
  int dim = -1;  // That of the result which has the rows, if any.
  bool has_own_totals = false;
};

// Whether threads and tiles could pay for it.
bool is_large(const Task& task);

// Whether `reader` needs of `buffer` only the rows that it is working on, as `maker` divides them.
bool reads_by_row(const Task& reader, const Rows& own, const Buffer* buffer, const Rows& maker);

bool reads(const Task& task, const Buffer* buffer);

// By task, for those that run by rows. `makers` has the task that makes each buffer, by its id.
std::vector<std::optional<Rows>> choose_rows(const std::vector<Task>& tasks,
                                             const std::vector<int>& makers);

}  // namespace pullback::detail::compiler

// Each level runs its small and plain tasks first, and then those that have rows. Tasks with rows
// share a level if each reads of the others only its own rows.
#include "pullback/compiler/fuse/regions.h"

#include <algorithm>
#include <map>

#include "pullback/compiler/fuse/levels.h"
#include "pullback/compiler/fuse/rows.h"

namespace pullback::detail::compiler {
namespace {

enum class Mode : std::uint8_t { plain, at_once, by_rows };

class RegionFinder {
 public:
  explicit RegionFinder(const Flow& flow) : tasks_(flow.tasks), makers_(flow.buffer_count(), -1) {
    readers_.resize(makers_.size());
    for (int task = 0; task < std::ssize(tasks_); ++task) {
      for (const Buffer* buffer : tasks_[task].makes) {
        makers_[buffer->id] = task;
      }
      for (const Buffer* buffer : tasks_[task].needs) {
        readers_[buffer->id].push_back(task);
      }
    }
    rows_ = choose_rows(tasks_, makers_);
    for (int task = 0; task < std::ssize(tasks_); ++task) {
      modes_.push_back(rows_[task]                                         ? Mode::by_rows
                       : tasks_[task].is_plain() || is_large(tasks_[task]) ? Mode::plain
                                                                           : Mode::at_once);
    }
  }

  std::vector<Region> find(const Buffers& results) {
    const std::vector<Edge> edges = find_edges();
    std::vector<bool> early;
    early.reserve(tasks_.size());
    for (int task = 0; task < std::ssize(tasks_); ++task) {
      early.push_back(frees_memory(task));
    }
    const std::vector<int> levels = levels_of(edges, early);
    // Within a level, a plain task waits for the region of small tasks that it reads.
    std::vector<int> rounds(tasks_.size());
    for (const auto& [from, to, gap] : edges) {
      if (levels[from] == levels[to] && modes_[to] != Mode::by_rows) {
        const bool waits = modes_[from] == Mode::at_once && modes_[to] == Mode::plain;
        rounds[to] = std::max(rounds[to], rounds[from] + (waits ? 1 : 0));
      }
    }
    std::map<std::tuple<int, bool, int, Mode, int, Extent>, std::vector<int>> groups;
    for (int task = 0; task < std::ssize(tasks_); ++task) {
      const Mode mode = modes_[task];
      groups[{levels[task], mode == Mode::by_rows, rounds[task], mode,
              mode == Mode::plain ? task : 0, rows_[task] ? rows_[task]->extent : Extent()}]
          .push_back(task);
    }
    std::vector<Region> regions;
    for (const auto& [key, members] : groups) {
      if (is_worth_compiling(members)) {
        regions.push_back(region_of(members, results));
        continue;
      }
      for (const int task : members) {
        regions.push_back({{tasks_[task].instruction}});
      }
    }
    return regions;
  }

 private:
  [[nodiscard]] int gap_between(int from, int to, const Buffer* buffer) const {
    if (modes_[from] != Mode::by_rows) {
      return 0;
    }
    const bool shares_tiles = modes_[to] == Mode::by_rows && buffer != nullptr &&
                              reads_by_row(tasks_[to], *rows_[to], buffer, *rows_[from]);
    return shares_tiles ? 0 : 1;
  }

  [[nodiscard]] std::vector<Edge> find_edges() const {
    std::vector<Edge> edges;
    std::vector<int> checks;
    for (int to = 0; to < std::ssize(tasks_); ++to) {
      const auto add = [&](int from, const Buffer* buffer) {
        if (from >= 0 && from < to) {
          edges.push_back({from, to, gap_between(from, to, buffer)});
        }
      };
      const Task& task = tasks_[to];
      for (const Buffer* buffer : task.needs) {
        add(makers_[buffer->id], buffer);
      }
      for (const Buffer* buffer : task.consumes) {
        for (const int reader : readers_[buffer->id]) {
          add(reader, nullptr);
        }
      }
      for (const int check : task.is_barrier ? std::exchange(checks, {}) : std::vector<int>()) {
        add(check, nullptr);
      }
      if (task.is_check || task.is_barrier) {
        checks.push_back(to);
      }
    }
    return edges;
  }

  // Whether it had better run as soon as it can, since it keeps less than it may let go of.
  [[nodiscard]] bool frees_memory(int task) const {
    double balance = 0;
    for (const Buffer* buffer : tasks_[task].makes) {
      balance -= buffer->value >= 0 ? 1.5 * bytes_of(buffer->type) : 0;
    }
    const bool shrinks = modes_[task] == Mode::plain || tasks_[task].total >= 0;
    for (const Buffer* buffer : tasks_[task].needs) {
      const bool counts = makers_[buffer->id] >= 0 && (shrinks || readers_[buffer->id].size() == 1);
      balance += counts ? bytes_of(buffer->type) : 0;
    }
    return tasks_[task].is_check || balance > 0;
  }

  // One small operation is not worth a compile, and nor is a product that nothing joins.
  [[nodiscard]] bool is_worth_compiling(const std::vector<int>& members) const {
    const auto is_product = [this](int task) {
      return tasks_[task].statements[0].kind == Statement::Kind::product;
    };
    const Task& first = tasks_[members[0]];
    if (modes_[members[0]] == Mode::plain || std::ranges::all_of(members, is_product)) {
      return false;
    }
    const Statement& statement = first.statements[0];
    const auto is_computed = [](const Source* operand) { return base_of(operand) == nullptr; };
    return members.size() > 1 || modes_[members[0]] == Mode::by_rows ||
           std::ranges::any_of(statement.operands, is_computed) ||
           cycles_of(statement) > least_lone_cycles;
  }

  [[nodiscard]] Region region_of(const std::vector<int>& members, const Buffers& results) const {
    Region region;
    const auto is_member = [&](int task) { return std::ranges::binary_search(members, task); };
    for (const int member : members) {
      const Task& task = tasks_[member];
      const std::optional<Rows>& rows = rows_[member];
      region.instructions.push_back(task.instruction);
      region.rows = rows ? std::optional(rows->extent) : std::nullopt;
      for (std::size_t k = 0; k < task.statements.size(); ++k) {
        if (!rows || rows->axes[k] >= 0) {
          region.statements.push_back({&task.statements[k], rows ? rows->axes[k] : -1});
        }
      }
      for (const Buffer* buffer : task.needs) {
        if (!is_member(makers_[buffer->id])) {
          include(region.inputs, buffer);
        }
      }
      if (rows && rows->has_own_totals) {
        const Statement& fold = task.statements[task.total];
        region.totals.push_back(
            {fold.target()->buffer, task.statements.back().target()->buffer, fold.sweep.fold});
        continue;
      }
      for (const Buffer* buffer : task.makes) {
        if (contains(results, buffer) || !std::ranges::all_of(readers_[buffer->id], is_member)) {
          include(region.outputs, buffer);
        }
      }
    }
    return region;
  }

  static constexpr double least_lone_cycles = 200;

  const std::vector<Task>& tasks_;
  std::vector<int> makers_;  // By buffer, as are the readers.
  std::vector<std::vector<int>> readers_;
  std::vector<std::optional<Rows>> rows_;
  std::vector<Mode> modes_;
};

}  // namespace

std::vector<Region> find_regions(const Flow& flow, const Buffers& results) {
  return RegionFinder(flow).find(results);
}

}  // namespace pullback::detail::compiler

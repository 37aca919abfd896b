#include "pullback/compiler/fuse/rows.h"

#include <algorithm>
#include <map>
#include <queue>
#include <set>

#include "pullback/graph/lists.h"

namespace pullback::detail::compiler {
namespace {

constexpr double least_large_volume = 4096;
constexpr double least_large_cycles = 3e4;
// What a product reads again for each tile must stay in the second-level cache.
constexpr double most_shared_bytes = 256 << 10;
// With longer rows a tile has too few of them to fill cache lines across, or outgrows that cache.
constexpr double crossed_row = 256;
constexpr double fewest_crossed_rows = 64;
constexpr double longest_cached_row = 32768;
constexpr double fewest_rows = 8;

bool has_axis(const Use& use, int axis) {
  return std::ranges::any_of(use.dims,
                             [axis](auto& dim) { return (dim.axes & only_variable(axis)) != 0; });
}

bool suits_tiles(const Statement& statement, int axis) {
  const auto is_shared = [&](const Use& use) {
    return has_axis(use, axis) ||
           (is_fixed(use.buffer->type.shape) && bytes_of(use.buffer->type) <= most_shared_bytes);
  };
  return statement.kind == Statement::Kind::sweep ||
         (std::ranges::all_of(statement.reads, is_shared) && is_shared(statement.writes[0]));
}

std::vector<Rows> options_of(const Task& task) {
  std::vector<Rows> options;
  const Statements& statements = task.statements;
  if (task.is_plain() || statements[0].kind == Statement::Kind::unrolled) {
    return options;
  }
  const Statement& main = statements[std::max(task.total, 0)];
  for (int axis = 0; axis < std::ssize(main.axes); ++axis) {
    Rows rows{main.axes[axis], std::vector(statements.size(), -1)};
    rows.axes[std::max(task.total, 0)] = axis;
    if (!main.writes.empty()) {
      const std::vector<AxisUse>& dims = main.writes[0].dims;
      const auto dim = std::ranges::find(dims, axis, &AxisUse::same);
      rows.dim = dim != dims.end() ? static_cast<int>(dim - dims.begin()) : -1;
    }
    for (std::size_t k = 0; k < statements.size() && rows.dim >= 0; ++k) {
      rows.axes[k] = statements[k].writes[0].dims[rows.dim].same;
    }
    rows.has_own_totals = rows.dim < 0 && task.total >= 0;
    if ((rows.has_own_totals || std::ranges::count(rows.axes, -1) == 0) &&
        suits_tiles(main, axis)) {
      options.push_back(std::move(rows));
    }
  }
  return options;
}

double volume_of(const Task& task) {
  double volume = 0;
  for (const Statement& statement : task.statements) {
    volume = std::max(volume, compiler::volume_of(statement.axes));
  }
  return volume;
}

// The share of a row-major buffer's cache lines that a tile would fetch for nothing, roughly.
double waste_of_crossing(const Statement& statement, const Use& use, int axis) {
  if (statement.kind != Statement::Kind::sweep || use.dims.size() < 2 ||
      use.dims.back().same != axis) {
    return 0;
  }
  const double rows = length_of(statement.axes[axis]);
  const double row = compiler::volume_of(statement.axes) / rows;
  return rows < fewest_crossed_rows ? 2 : std::min(2.0, row / crossed_row);
}

class Chooser {
 public:
  Chooser(const std::vector<Task>& tasks, const std::vector<int>& makers)
      : tasks_(tasks), makers_(makers), links_(tasks.size()), chosen_(tasks.size(), -1) {
    for (int to = 0; to < std::ssize(tasks); ++to) {
      options_.push_back(options_of(tasks[to]));
      for (const Buffer* buffer : tasks[to].needs) {
        const int from = makers[buffer->id];
        if (from >= 0 && !options_[from].empty() && !options_[to].empty() &&
            reads(tasks[to], buffer)) {
          links_[from].push_back({bytes_of(buffer->type), from, to, buffer});
          links_[to].push_back(links_[from].back());
        }
      }
    }
  }

  std::vector<std::optional<Rows>> choose() {
    std::vector<std::pair<double, int>> seeds;
    for (int task = 0; task < std::ssize(tasks_); ++task) {
      if (!options_[task].empty() && is_large(tasks_[task])) {
        seeds.emplace_back(-volume_of(tasks_[task]), task);
      }
    }
    std::ranges::sort(seeds);
    for (const auto& [volume, seed] : seeds) {
      if (chosen_[seed] < 0) {
        settle(seed);
      }
    }
    std::vector<std::optional<Rows>> rows(tasks_.size());
    for (int task = 0; task < std::ssize(tasks_); ++task) {
      // A small task that no rows lead to is done beforehand, at once.
      const auto is_fed = [&](const Link& link) {
        return link.to == task && rows[link.from] && fits(link, chosen_[link.from], chosen_[task]);
      };
      if (chosen_[task] >= 0 &&
          (is_large(tasks_[task]) || std::ranges::any_of(links_[task], is_fed))) {
        rows[task] = options_[task][chosen_[task]];
      }
    }
    return rows;
  }

 private:
  struct Link {
    double bytes = 0;
    int from = 0;
    int to = 0;
    const Buffer* buffer = nullptr;

    bool operator<(const Link& other) const {
      return std::tie(bytes, other.from, other.to) < std::tie(other.bytes, from, to);
    }
  };

  using Trial = std::map<int, int>;  // Options, by task.

  [[nodiscard]] bool fits(const Link& link, int maker, int reader) const {
    return reads_by_row(tasks_[link.to], options_[link.to][reader], link.buffer,
                        options_[link.from][maker]);
  }

  void settle(int seed) {
    Trial best;
    double most = 0;
    for (int option = 0; option < std::ssize(options_[seed]); ++option) {
      // Tasks that its rows would suit badly are better left to choose their own.
      for (Trial trial : {grow(seed, option), Trial{{seed, option}}}) {
        if (const double gain = gain_of(trial); best.empty() || gain > most) {
          best = std::move(trial);
          most = gain;
        }
      }
    }
    for (const auto& [task, option] : best) {
      chosen_[task] = option;
    }
  }

  // Spreads a choice along the values that pass between tasks, the largest first.
  [[nodiscard]] Trial grow(int seed, int first) const {
    Trial trial{{seed, first}};
    std::priority_queue<Link> pending(links_[seed].begin(), links_[seed].end());
    while (!pending.empty()) {
      const Link link = pending.top();
      pending.pop();
      const bool is_forward = trial.contains(link.from);
      const int task = is_forward ? link.to : link.from;
      const int known = trial[link.from + link.to - task];
      for (int option = 0; option < std::ssize(options_[task]); ++option) {
        if (chosen_[task] < 0 && !trial.contains(task) &&
            (is_forward ? fits(link, known, option) : fits(link, option, known))) {
          trial[task] = option;
          std::ranges::for_each(links_[task], [&](const Link& next) { pending.push(next); });
        }
      }
    }
    return trial;
  }

  // The buffers that would stay within a tile. A task that waits for all the rows of another begins
  // a new pass, to which nothing stays.
  [[nodiscard]] std::set<int> kept_in_tiles(const Trial& trial) const {
    const int first = trial.begin()->first;
    std::vector<int> passes(trial.rbegin()->first + 1 - first);
    for (int task = first; task < first + std::ssize(passes); ++task) {
      for (const Buffer* buffer : tasks_[task].needs) {
        if (const int maker = makers_[buffer->id]; maker >= first) {
          const bool waits = trial.contains(maker) &&
                             !(trial.contains(task) &&
                               fits({0, maker, task, buffer}, trial.at(maker), trial.at(task)));
          passes[task - first] =
              std::max(passes[task - first], passes[maker - first] + (waits ? 1 : 0));
        }
      }
    }
    std::set<int> kept;
    std::set<int> escaping;
    for (const auto& [task, option] : trial) {
      for (const Link& link : links_[task]) {
        const bool stays = trial.contains(link.from) && trial.contains(link.to) &&
                           passes[link.from - first] == passes[link.to - first];
        (stays ? kept : escaping).insert(link.buffer->id);
      }
    }
    std::erase_if(kept, [&](int id) { return escaping.contains(id); });
    return kept;
  }

  // In bytes, on totals and on cache lines.
  [[nodiscard]] static double waste_of(const Task& task, const Rows& rows,
                                       const std::set<int>& kept) {
    const double volume = volume_of(task);
    double waste = rows.has_own_totals ? 4 * bytes_of(task.makes.front()->type) : 0;
    waste += length_of(rows.extent) < fewest_rows ? 8 * volume : 0;
    for (std::size_t k = 0; k < task.statements.size(); ++k) {
      const Statement& statement = task.statements[k];
      for (const Use& use : joined(statement.reads, statement.writes)) {
        const bool is_dynamic = std::ranges::any_of(use.dims, &AxisUse::is_dynamic);
        if (rows.axes[k] >= 0 && (is_dynamic || !kept.contains(use.buffer->id))) {
          waste += waste_of_crossing(statement, use, rows.axes[k]) *
                   (is_dynamic ? 8 * volume : bytes_of(use.buffer->type));
        }
      }
    }
    return waste;
  }

  // The bytes that it saves. Trials differ in their tasks, so one counts only what it wastes beyond
  // the least that it would by itself.
  [[nodiscard]] double gain_of(const Trial& trial) const {
    const std::set<int> kept = kept_in_tiles(trial);
    double gain = 0;
    for (const auto& [number, option] : trial) {
      const Task& task = tasks_[number];
      const Rows& rows = options_[number][option];
      double least = waste_of(task, rows, {});
      for (const Rows& other : options_[number]) {
        least = std::min(least, waste_of(task, other, {}));
      }
      gain -= std::max(0.0, waste_of(task, rows, kept) - least);
      for (const Buffer* buffer : task.makes) {
        const double row = compiler::volume_of(buffer->type.shape) / length_of(rows.extent);
        gain += kept.contains(buffer->id)
                    ? bytes_of(buffer->type) / (row > longest_cached_row ? 4 : 1)
                    : 0;
      }
    }
    return gain;
  }

  const std::vector<Task>& tasks_;
  const std::vector<int>& makers_;
  std::vector<std::vector<Rows>> options_;
  std::vector<std::vector<Link>> links_;
  std::vector<int> chosen_;
};

}  // namespace

bool is_large(const Task& task) {
  return volume_of(task) >= least_large_volume * (task.statements[0].has_products ? 16 : 1) ||
         std::ranges::any_of(task.statements, [](const Statement& statement) {
           return cycles_of(statement) >= least_large_cycles;
         });
}

bool reads(const Task& task, const Buffer* buffer) {
  return std::ranges::any_of(task.statements, [buffer](const Statement& statement) {
    return std::ranges::find(statement.reads, buffer, &Use::buffer) != statement.reads.end();
  });
}

bool reads_by_row(const Task& reader, const Rows& own, const Buffer* buffer, const Rows& maker) {
  for (std::size_t k = 0; k < reader.statements.size(); ++k) {
    for (const Use& use : reader.statements[k].reads) {
      if (use.buffer == buffer &&
          (maker.dim < 0 || own.axes[k] < 0 || use.dims[maker.dim].same != own.axes[k])) {
        return false;
      }
    }
  }
  return own.extent == maker.extent;
}

std::vector<std::optional<Rows>> choose_rows(const std::vector<Task>& tasks,
                                             const std::vector<int>& makers) {
  return Chooser(tasks, makers).choose();
}

}  // namespace pullback::detail::compiler

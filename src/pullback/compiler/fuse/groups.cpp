#include "pullback/compiler/fuse/groups.h"

#include <algorithm>
#include <map>
#include <unordered_map>

#include "pullback/compiler/fuse/levels.h"

namespace pullback::detail::compiler {
namespace {

using Kind = Statement::Kind;

constexpr std::int64_t longest_short_axis = 4;
// In steps. A thousand take about 60 ms to compile.
constexpr double most_unrolled_steps = 600;
constexpr double most_nest_steps = 1000;
// More totals than this do not stay in registers. XLA stops near five.
constexpr double most_totals = 6;

bool is_opaque(const Statement& statement) {
  return statement.kind != Kind::sweep && statement.kind != Kind::unrolled;
}

Variables set_of(const std::vector<int>& axes) {
  Variables set = 0;
  for (const int axis : axes) {
    set |= only_variable(axis);
  }
  return set;
}

double copies_of(const Statement& statement, Variables unrolled) {
  double copies = 1;
  for (int axis = 0; axis < std::ssize(statement.axes); ++axis) {
    copies *= (unrolled & only_variable(axis)) != 0 ? length_of(statement.axes[axis]) : 1;
  }
  return copies;
}

std::vector<int> long_axes(const Placed& placed) {
  const Statement& statement = *placed.statement;
  std::vector<int> axes(placed.row_axis < 0 ? 0 : 1, placed.row_axis);
  double steps = statement.cost;
  // A last axis of four fills a register.
  const int last = static_cast<int>(statement.axes.size()) -
                   (statement.has_products && !statement.splits.back().empty() ? 2 : 1);
  for (int axis = 0; axis < std::ssize(statement.axes); ++axis) {
    const double length = length_of(statement.axes[axis]);
    if (axis != placed.row_axis && length <= longest_short_axis - (axis == last ? 1 : 0) &&
        steps * length <= most_unrolled_steps) {
      steps *= length;
    } else if (axis != placed.row_axis) {
      axes.push_back(axis);
    }
  }
  return axes;
}

// For each of the member's loops, the axis of the buffer that it runs along. Nothing unless the
// others are at places that are known beforehand.
std::optional<std::vector<int>> dims_of_loops(const Member& member, const Use& use) {
  std::vector<int> dims(member.axes.size(), -1);
  const Variables loops = set_of(member.axes);
  for (int d = 0; d < std::ssize(use.dims); ++d) {
    const auto loop = std::ranges::find(member.axes, use.dims[d].same);
    if (loop != member.axes.end() && dims[loop - member.axes.begin()] < 0) {
      dims[loop - member.axes.begin()] = d;
    } else if (use.dims[d].is_dynamic || (use.dims[d].axes & loops) != 0) {
      return std::nullopt;
    }
  }
  return std::ranges::count(dims, -1) == 0 ? std::optional(dims) : std::nullopt;
}

Member member_of(const Placed& placed) {
  const Statement& statement = *placed.statement;
  Member member{&statement, long_axes(placed)};
  member.forwards =
      !is_opaque(statement) && (statement.sweep.fold == Fold::none || statement.is_fresh) &&
      std::ranges::all_of(statement.writes,
                          [&](const Use& use) { return dims_of_loops(member, use).has_value(); });
  return member;
}

// The loop along which the elements of its largest buffer are adjacent. Statements that differ in
// this have no good order of loops in common.
int adjacent_loop(const Member& member) {
  int found = static_cast<int>(member.axes.size()) - 1;
  double largest = 0;
  for (const auto* uses : {&member.statement->reads, &member.statement->writes}) {
    for (const Use& use : *uses) {
      const double volume = volume_of(use.buffer->type.shape);
      const auto loop = std::ranges::find_if(member.axes, [&](int axis) {
        return !use.dims.empty() && (use.dims.back().axes & only_variable(axis)) != 0;
      });
      if (volume > largest && loop != member.axes.end()) {
        largest = volume;
        found = static_cast<int>(loop - member.axes.begin());
      }
    }
  }
  return found;
}

class Grouper {
 public:
  explicit Grouper(const std::vector<Placed>& statements)
      : has_rows_(!statements.empty() && statements[0].row_axis >= 0) {
    for (const Placed& placed : statements) {
      members_.push_back(member_of(placed));
      link(static_cast<int>(members_.size()) - 1);
    }
  }

  Block find() {
    align();
    std::vector<Edge> edges;
    edges.reserve(links_.size());
    for (const Link& link : links_) {
      edges.push_back({link.from, link.to, shares_nest(link) ? 0 : 1});
    }
    std::vector<bool> early;
    early.reserve(members_.size());
    for (const Member& member : members_) {
      early.push_back(!member.forwards && !is_opaque(*member.statement));
    }
    std::vector<int> levels = levels_of(edges, early);
    rejoin_makers(edges, levels);
    const std::vector<int> leaders = leaders_of(edges, levels);
    std::map<std::tuple<int, int, Extents, int>, std::vector<int>> alike;
    for (int k = 0; k < std::ssize(members_); ++k) {
      alike[{levels[k], is_alone(members_[k]) ? k : -1, loops_of(members_[k]),
             adjacent_loop(members_[leaders[k]])}]
          .push_back(k);
    }
    Block block;
    for (const auto& [key, chosen] : alike) {
      add_groups(chosen, block);
    }
    return block;
  }

 private:
  // `later` uses a buffer that `earlier` writes, if they are set. Otherwise it only comes after.
  struct Link {
    int from = 0;
    int to = 0;
    const Use* earlier = nullptr;
    const Use* later = nullptr;
    bool only_reads_first = false;
  };

  struct History {
    int writer = -1;
    const Use* write = nullptr;
    std::vector<int> readers;
  };

  // A product that keeps its sums in registers has its loops to itself.
  static bool is_alone(const Member& member) {
    return is_opaque(*member.statement) ||
           (member.statement->has_products && !member.forwards && member.axes.size() > 1);
  }

  static Extents loops_of(const Member& member) {
    Extents loops;
    for (const int axis : member.axes) {
      loops.push_back(member.statement->axes[axis]);
    }
    return loops;
  }

  void link(int to) {
    const Statement& statement = *members_[to].statement;
    for (const Use& use : statement.reads) {
      History& history = histories_[use.buffer];
      if (history.writer >= 0) {
        links_.push_back({history.writer, to, history.write, &use});
      }
      history.readers.push_back(to);
    }
    for (const Use& use : statement.writes) {
      const History history = std::exchange(histories_[use.buffer], {to, &use, {}});
      if (history.writer >= 0) {
        links_.push_back({history.writer, to, history.write, &use});
      }
      for (const int reader : history.readers) {
        if (reader != to) {
          links_.push_back({.from = reader, .to = to, .only_reads_first = true});
        }
      }
    }
    // A loop may never end if a check before it has failed.
    if (!statement.blocks.empty()) {
      for (const int check : std::exchange(checks_, {})) {
        links_.push_back({check, to});
      }
    }
    if (statement.can_fail) {
      checks_.push_back(to);
    }
  }

  // For each of the earlier's loops, the later's that goes with it.
  [[nodiscard]] std::optional<std::vector<int>> matching_loops(const Link& link) const {
    const Member& earlier = members_[link.from];
    const Member& later = members_[link.to];
    const bool overwrites = link.later != nullptr && !later.statement->writes.empty() &&
                            std::ranges::any_of(later.statement->writes,
                                                [&](const Use& use) { return &use == link.later; });
    if (link.earlier == nullptr || !earlier.forwards || is_alone(later) ||
        earlier.axes.size() != later.axes.size() || (overwrites && !later.forwards)) {
      return std::nullopt;
    }
    const auto written = dims_of_loops(earlier, *link.earlier);
    const auto used = dims_of_loops(later, *link.later);
    if (!written || !used || !std::ranges::is_permutation(*written, *used) ||
        (has_rows_ && written->front() != used->front())) {
      return std::nullopt;
    }
    std::vector<int> loops;
    for (const int dim : *written) {
      loops.push_back(static_cast<int>(std::ranges::find(*used, dim) - used->begin()));
    }
    return loops;
  }

  [[nodiscard]] bool shares_nest(const Link& link) const {
    if (link.only_reads_first) {
      const auto is_straight = [](const Member& member) {
        return member.axes.empty() && !is_alone(member);
      };
      return is_straight(members_[link.from]) && is_straight(members_[link.to]);
    }
    const auto loops = matching_loops(link);
    return loops && std::ranges::is_sorted(*loops);
  }

  // Orders the loops of each statement like those of a neighbour that it could share a nest with.
  void align() {
    std::vector<std::vector<const Link*>> around(members_.size());
    for (const Link& link : links_) {
      if (members_[link.from].axes.size() > 1 && matching_loops(link)) {
        around[link.from].push_back(&link);
        around[link.to].push_back(&link);
      }
    }
    std::vector<bool> seen(members_.size());
    for (int first = 0; first < std::ssize(members_); ++first) {
      std::vector<int> pending(seen[first] ? 0 : 1, first);
      seen[first] = true;
      while (!pending.empty()) {
        const int own = pending.back();
        pending.pop_back();
        for (const Link* link : around[own]) {
          if (const int other = link->from + link->to - own; !seen[other]) {
            reorder(*link, other);
            seen[other] = true;
            pending.push_back(other);
          }
        }
      }
    }
  }

  void reorder(const Link& link, int which) {
    const std::vector<int> loops = matching_loops(link).value_or(std::vector<int>());
    const std::vector<int> old = members_[which].axes;
    for (std::size_t k = 0; k < loops.size(); ++k) {
      members_[which].axes[which == link.to ? k : loops[k]] = old[which == link.to ? loops[k] : k];
    }
  }

  // A statement that shares its nest with none of its readers goes back to the nest of its operand.
  static void rejoin_makers(const std::vector<Edge>& edges, std::vector<int>& levels) {
    std::vector<bool> is_joined(levels.size());
    for (const auto& [from, to, gap] : edges) {
      is_joined[from] = is_joined[from] || levels[from] == levels[to];
    }
    for (auto first = edges.begin(); first != edges.end();) {
      const int to = first->to;
      int earliest = 0;
      int joining = -1;
      for (; first != edges.end() && first->to == to; ++first) {
        earliest = std::max(earliest, levels[first->from] + first->gap);
        joining = std::max(joining, first->gap == 0 ? levels[first->from] : -1);
      }
      levels[to] = !is_joined[to] && joining == earliest ? earliest : levels[to];
    }
  }

  void add_groups(const std::vector<int>& chosen, Block& block) const {
    double steps = most_nest_steps;
    double totals = 0;
    for (const int k : chosen) {
      const Member& member = members_[k];
      const Statement& statement = *member.statement;
      const Variables unrolled = ~set_of(member.axes);
      double own_totals = 0;
      if (!member.forwards && statement.is_fresh) {
        Variables kept = 0;
        std::ranges::for_each(statement.writes[0].dims, [&](auto& dim) { kept |= dim.axes; });
        own_totals = copies_of(statement, kept & unrolled);
      }
      // Most of what a statement reads is in registers.
      const double own_steps =
          std::max(1.0, statement.cost - 0.8 * static_cast<double>(statement.reads.size())) *
          copies_of(statement, unrolled);
      if (steps + own_steps > most_nest_steps ||
          (totals > 0 && totals + own_totals > most_totals)) {
        block.push_back({.loops = loops_of(member), .has_rows = has_rows_});
        steps = totals = 0;
      }
      steps += own_steps;
      totals += own_totals;
      block.back().members.push_back(member);
      for (const Statements& inner : statement.blocks) {
        std::vector<Placed> placed;
        for (const Statement& each : inner) {
          placed.push_back({&each});
        }
        block.back().blocks.push_back(find_groups(placed));
      }
    }
  }

  bool has_rows_;
  std::vector<Member> members_;
  std::vector<Link> links_;
  std::unordered_map<const Buffer*, History> histories_;
  std::vector<int> checks_;
};

}  // namespace

Block find_groups(const std::vector<Placed>& statements) { return Grouper(statements).find(); }

}  // namespace pullback::detail::compiler

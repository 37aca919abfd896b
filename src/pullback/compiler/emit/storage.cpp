#include "pullback/compiler/emit/storage.h"

#include <algorithm>
#include <bit>
#include <map>

namespace pullback::detail::compiler {
namespace {

// What the rooms of a tile may take of the first-level cache, and of the second.
constexpr double near_bytes = 24 << 10;
constexpr double far_bytes = 256 << 10;
// Each lane adds up a tile's terms in one run, so this also bounds the error of a sum.
constexpr double most_tile_rows = 1024;
constexpr double most_tile_cycles = 1e6;
// The library copies one operand of a product for each tile.
constexpr double product_rows = 128;
constexpr double fewest_product_rows = 64;
constexpr double most_product_bytes = 2 << 20;
constexpr double widest_row_for_lanes = 4096;
// Where the rows are the columns of an array in memory, a tile must take long runs of each of its
// lines. With runs of a few elements, a grid of 512 by 512 took twenty times as long.
constexpr double crossing_rows = 512;
// An axis this long fills the lanes well.
constexpr double least_lane_axis = 16;

std::int64_t power_below(double x) {
  return static_cast<std::int64_t>(std::bit_floor(static_cast<std::uint64_t>(std::max(x, 1.0))));
}

}  // namespace

Storage::Storage(const Region& region, const Block& block)
    : region_(region), ports_(region.inputs) {
  ports_.insert(ports_.end(), region.outputs.begin(), region.outputs.end());
  first_total_ = ports_.size();
  for (const Total& total : region.totals) {
    ports_.push_back(total.running);
  }
  for (int port = 0; port < std::ssize(ports_); ++port) {
    homes_[ports_[port]] = {.port = port,
                            .fastest = static_cast<int>(ports_[port]->type.shape.size()) - 1};
  }
  note_uses(block);
  assign_rooms();
  Extents across;
  for (const auto& [statement, row_axis] : region.statements) {
    for (int axis = 0; axis < std::ssize(statement->axes); ++axis) {
      if (axis != row_axis) {
        across.push_back(statement->axes[axis]);
      }
    }
  }
  if (region.rows && is_fixed(across)) {
    fixed_tile_ = tile_for([](const Extent& extent) { return length_of(extent); });
    has_literal_tile_ = std::ranges::all_of(
        across, [](const Extent& extent) { return extent.fixed <= largest_literal; });
  }
  for (Room& room : rooms_) {
    room.is_literal = room.is_literal && (!room.has_rows || has_literal_tile_);
  }
  for (const Buffer* buffer : locals_) {
    homes_[buffer].fastest = fastest_axis(buffer, *lives_.at(buffer).maker);
  }
}

Home Storage::home_of(const Buffer* buffer) const {
  const auto found = homes_.find(buffer);
  return found != homes_.end() ? found->second : Home();
}

bool Storage::is_total(const Buffer* buffer) const {
  return std::cmp_greater_equal(home_of(buffer).port, first_total_);
}

bool Storage::has_long_tiles() const {
  return region_.rows && region_.rows->is_fixed() &&
         quantum_for(region_.rows->fixed, fixed_tile_) > 1;
}

// A buffer from outside a loop is used by the loop as a whole, and so lives until that ends.
void Storage::note_uses(const Block& block) {
  for (const Group& group : block) {
    note_group(group, time_++);
    for (const Block& inner : group.blocks) {
      note_uses(inner);
    }
    if (!group.blocks.empty()) {
      note_group(group, time_++);
    }
  }
}

void Storage::note_group(const Group& group, int time) {
  for (const Member& member : group.members) {
    for (const bool writes : {false, true}) {
      for (const Use& use : writes ? member.statement->writes : member.statement->reads) {
        const auto row =
            std::ranges::find(use.dims, group.has_rows ? member.axes[0] : -2, &AxisUse::same);
        const int row_dim = row != use.dims.end() ? static_cast<int>(row - use.dims.begin()) : -1;
        if (use.buffer->constant.defined() || home_of(use.buffer).port >= 0) {
          if (row_dim >= 0) {
            revisits_.try_emplace(use.buffer, Revisit{time, time, row_dim}).first->second.last =
                time;
          }
          continue;
        }
        const auto [entry, is_new] =
            lives_.try_emplace(use.buffer, Life{time, time, false, &member});
        Life& life = entry->second;
        life.last = time;
        life.is_stored = life.is_stored || life.first != time || (writes && !member.forwards);
        if (is_new) {
          locals_.push_back(use.buffer);
          homes_[use.buffer].row_dim = row_dim;
        }
      }
    }
  }
}

void Storage::assign_rooms() {
  std::map<Room, std::vector<int>> vacant;
  std::multimap<int, int> taken;  // The rooms, by the last time at which each is used.
  for (const Buffer* buffer : locals_) {
    const Life& life = lives_.at(buffer);
    if (!life.is_stored) {
      continue;
    }
    for (; !taken.empty() && taken.begin()->first < life.first; taken.erase(taken.begin())) {
      vacant[rooms_[taken.begin()->second]].push_back(taken.begin()->second);
    }
    Home& home = homes_[buffer];
    Room room{static_cast<std::int64_t>(size_of(buffer->type.dtype)), {}, home.row_dim >= 0};
    for (int d = 0; d < std::ssize(buffer->type.shape); ++d) {
      if (const Extent& extent = buffer->type.shape[d]; d != home.row_dim) {
        extent.is_fixed() ? void(room.bytes *= extent.fixed) : room.open.push_back(extent.value);
        room.is_literal = room.is_literal && length_of(extent) <= largest_literal;
      }
    }
    std::vector<int>& free = vacant[room];
    if (free.empty()) {
      free.push_back(static_cast<int>(rooms_.size()));
      rooms_.push_back(std::move(room));
    }
    home.room = free.back();
    free.pop_back();
    taken.emplace(life.last, home.room);
  }
}

bool Storage::crosses_memory(FunctionRef<double(const Extent&)> length) const {
  return std::ranges::any_of(revisits_, [&](const auto& entry) {
    double lines = 1;
    double run = 1;
    const Extents& shape = entry.first->type.shape;
    for (int d = 0; d < std::ssize(shape); ++d) {
      (d < entry.second.row_dim ? lines : run) *= d == entry.second.row_dim ? 1 : length(shape[d]);
    }
    return lines > least_lane_axis && run < least_lane_axis;
  });
}

std::int64_t Storage::tile_for(FunctionRef<double(const Extent&)> length) const {
  double bytes = 1;
  for (const Room& room : rooms_) {
    auto own = static_cast<double>(room.bytes);
    for (const ValueId size : room.open) {
      own *= length({0, size});
    }
    bytes += room.has_rows ? own : 0;
  }
  const double room_bytes = bytes;
  // What a second nest reads or writes again should still be in the cache.
  for (const auto& [buffer, revisit] : revisits_) {
    double own =
        revisit.last != revisit.first ? static_cast<double>(size_of(buffer->type.dtype)) : 0;
    for (int d = 0; d < std::ssize(buffer->type.shape); ++d) {
      own *= d == revisit.row_dim ? 1 : length(buffer->type.shape[d]);
    }
    bytes += own;
  }
  double cycles = 1;
  double least = 1;
  double wanted = bytes <= widest_row_for_lanes ? row_quantum : 1;
  for (const auto& [statement, axis] : region_.statements) {
    double row = statement->cost;
    for (int other = 0; other < std::ssize(statement->axes); ++other) {
      row *= other == axis ? 1 : length(statement->axes[other]);
    }
    const bool is_product = statement->kind == Statement::Kind::product;
    cycles += is_product ? 0 : row / 4;
    const auto is_shared = [axis = axis](const Use& use) {
      return std::ranges::count(use.dims, axis, &AxisUse::same) == 0;
    };
    if (is_product &&
        (std::ranges::any_of(statement->reads, is_shared) || is_shared(statement->writes[0]))) {
      wanted = product_rows;
      least = std::min(fewest_product_rows, most_product_bytes / bytes);
    }
  }
  if (crosses_memory(length)) {
    least = std::max(
        least, std::clamp<double>(most_product_bytes / room_bytes, row_quantum, crossing_rows));
  }
  const double rows = std::min({near_bytes / bytes, most_tile_rows, most_tile_cycles / cycles});
  return power_below(std::max({rows, least, std::min(wanted, far_bytes / bytes)}));
}

// The axis that its maker finds adjacent in the largest operand, or else its own last. But if that
// is short, the longest, so that pairs of 3-vectors run across pairs.
int Storage::fastest_axis(const Buffer* buffer, const Member& maker) const {
  const Extents& shape = buffer->type.shape;
  const int row_dim = home_of(buffer).row_dim;
  const auto length = [&](int d) {
    return d == row_dim ? static_cast<double>(fixed_tile_) : length_of(shape[d]);
  };
  const Statement& statement = *maker.statement;
  const auto write = std::ranges::find(statement.writes, buffer, &Use::buffer);
  int fastest = static_cast<int>(shape.size()) - 1;
  double largest = volume_of(shape) / 2;
  for (const Use& use : statement.reads) {
    const int adjacent = home_of(use.buffer).fastest;
    const double volume = volume_of(use.buffer->type.shape);
    if (statement.kind != Statement::Kind::sweep || statement.has_products || adjacent < 0 ||
        use.dims[adjacent].same < 0 || volume <= largest || write == statement.writes.end()) {
      continue;
    }
    const auto dim = std::ranges::find(write->dims, use.dims[adjacent].same, &AxisUse::same);
    if (dim != write->dims.end() &&
        length(static_cast<int>(dim - write->dims.begin())) >= least_lane_axis) {
      fastest = static_cast<int>(dim - write->dims.begin());
      largest = volume;
    }
  }
  const bool is_for_calls = statement.kind == Statement::Kind::routine;
  if (fastest >= 0 && length(fastest) < least_lane_axis && !is_for_calls) {
    const int own = fastest;
    for (int d = own; d >= 0; --d) {
      fastest = length(d) >= least_lane_axis && length(d) > length(fastest) ? d : fastest;
    }
  }
  return fastest;
}

}  // namespace pullback::detail::compiler

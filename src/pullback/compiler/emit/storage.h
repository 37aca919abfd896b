// Where the buffers of a region lie, and how many rows a tile has.
#pragma once

#include <unordered_map>

#include "pullback/compiler/fuse/groups.h"

namespace pullback::detail::compiler {

// If a tile has at least this many rows, so has the last, which takes in what is left over. Lanes
// can then run along the rows.
inline constexpr std::int64_t row_quantum = 16;

// The memory that buffers take turns in: `bytes` times the open extents, for each row if it has
// rows.
struct Room {
  std::int64_t bytes = 1;
  ValueIds open;
  bool has_rows = false;
  // Whether its size is written into the code, and then its offset too.
  bool is_literal = true;

  auto operator<=>(const Room&) const = default;
};

struct Home {
  // It is a tensor of the caller's, or else it is in a room. With neither, it is a constant or
  // lives in registers.
  int port = -1;
  int room = -1;
  int row_dim = -1;  // In a room, it has only one tile along this axis.
  int fastest = -1;  // The axis whose elements are adjacent. The others are in order.
};

class Storage {
 public:
  Storage(const Region& region, const Block& block);

  [[nodiscard]] Home home_of(const Buffer* buffer) const;
  [[nodiscard]] bool is_total(const Buffer* buffer) const;
  // The inputs, the outputs and the running totals.
  [[nodiscard]] const Buffers& ports() const { return ports_; }
  [[nodiscard]] const std::vector<Room>& rooms() const { return rooms_; }

  // Zero if it depends on open sizes.
  [[nodiscard]] std::int64_t fixed_tile() const { return fixed_tile_; }
  // Whether that is written into the code, which it is unless a long extent decides it.
  [[nodiscard]] bool has_literal_tile() const { return has_literal_tile_; }
  // From the shapes alone, since it decides how sums round.
  [[nodiscard]] std::int64_t tile_for(FunctionRef<double(const Extent&)> length) const;
  // Whether every tile has `row_quantum` rows or more.
  [[nodiscard]] bool has_long_tiles() const;

 private:
  struct Life {
    int first = 0;
    int last = 0;
    bool is_stored = false;
    const Member* maker = nullptr;
  };

  // When a tile of a buffer that is in no room is used.
  struct Revisit {
    int first = 0;
    int last = 0;
    int row_dim = 0;
  };

  void note_uses(const Block& block);
  void note_group(const Group& group, int time);
  void assign_rooms();
  [[nodiscard]] bool crosses_memory(FunctionRef<double(const Extent&)> length) const;
  [[nodiscard]] int fastest_axis(const Buffer* buffer, const Member& maker) const;

  const Region& region_;
  Buffers ports_;
  std::size_t first_total_ = 0;
  int time_ = 0;
  std::vector<const Buffer*> locals_;  // In the order of their first use.
  std::unordered_map<const Buffer*, Life> lives_;
  std::unordered_map<const Buffer*, Home> homes_;
  std::unordered_map<const Buffer*, Revisit> revisits_;
  std::vector<Room> rooms_;
  std::int64_t fixed_tile_ = 0;
  bool has_literal_tile_ = false;
};

// A tile's stride in a room: the last tile may be longer than the others.
constexpr std::int64_t capacity_for(std::int64_t tile) {
  return tile < row_quantum ? tile : tile + row_quantum;
}

// Rows are divided at multiples of this.
constexpr std::int64_t quantum_for(std::int64_t rows, std::int64_t tile) {
  return rows >= 4 * row_quantum && tile >= row_quantum ? row_quantum : 1;
}

}  // namespace pullback::detail::compiler

// Nests and library calls under branches and loops: what one piece of machine code does.
#pragma once

#include <memory>
#include <string>
#include <variant>
#include <vector>

#include "pullback/ir/nest.h"

namespace pullback::detail {

// A procedure has no sizes or addresses in it. It takes a frame of 8-byte slots that begins so.
enum FrameSlot : std::uint8_t {
  status_slot,     // Zero, or bits of `Trouble`. The procedure stops soon after one is set.
  hook_slot,       // void (std::int64_t* frame, std::int64_t routine), which must not throw.
  context_slot,    // For the hook.
  patience_slot,   // Loops count cycles off it, and call the hook with `poll_routine` below zero.
  arena_slot,      // Where the buffers of literal sizes lie.
  first_row_slot,  // Of a tile.
  row_count_slot,
  reserved_slots,
};

enum Trouble : std::uint8_t { check_failed = 1, product_spoiled = 2, hook_threw = 4 };

inline constexpr std::int64_t poll_routine = -1;

struct Address {
  enum class Base : std::uint8_t {
    arena,    // `at` bytes into the arena.
    pointer,  // Where slot `at` points.
    frame,    // Slot `at` itself.
  };

  Base base = Base::pointer;
  std::int64_t at = 0;

  auto operator<=>(const Address&) const = default;
};

struct Action;
using Procedure = std::vector<Action>;

struct RunNest {
  std::shared_ptr<const Nest> nest;
  std::vector<Address> buffers;
  std::vector<int> numbers;  // Slots.
};

struct CallRoutine {
  std::int64_t routine = 0;
  std::vector<Address> reads;
  std::vector<Address> writes;
};

// While the bool `going` holds.
struct Repeat {
  Address going;
  int cycles_slot = 0;  // It holds the cycles of one pass, roughly.
  Procedure body;
};

// On a bool, or with a `least`, on whether an int64 is at least that.
struct Choose {
  Address condition;
  std::int64_t least = 0;
  Procedure if_true;
  Procedure if_false;
};

struct Action : std::variant<RunNest, CallRoutine, Repeat, Choose> {
  using variant::variant;
};

// Equal for two procedures exactly when they are.
std::string structure_of(const Procedure& procedure);

}  // namespace pullback::detail

#include "pullback/compiler/run/launch.h"

#include "pullback/core/error.h"
#include "pullback/core/host.h"
#include "pullback/core/sanitizers.h"

namespace pullback::detail::compiler {
namespace {

// A fraction of a millisecond.
constexpr std::int64_t cycles_between_polls = 1 << 19;
constexpr std::int64_t alignment = 64;

std::int64_t bytes_of(const Room& room, SizeOf size_of, std::int64_t tile) {
  Dims factors{room.bytes, room.has_rows ? capacity_for(tile) : 1};
  for (const ValueId size : room.open) {
    factors.push_back(size_of(size));
  }
  return element_count(factors);
}

}  // namespace

Launch::Launch(const Program& program, const Storage& storage, const Tensors& ports,
               const Tensors& totals, SizeOf size_of, std::int64_t tile)
    : program_(program) {
  using Kind = SlotContent::Kind;
  const std::vector<SlotContent>& contents = program.frame.contents();
  frame_.resize(reserved_slots + contents.size());
  std::int64_t bytes = program.frame.literal_bytes();
  for (std::size_t k = 0; k < contents.size(); ++k) {
    const auto [kind, a, b] = contents[k];
    std::int64_t& slot = frame_[reserved_slots + k];
    switch (kind) {
      case Kind::number:
        slot = a;
        break;
      case Kind::size:
        slot = size_of(static_cast<ValueId>(a));
        break;
      case Kind::stride:
        slot = ports[a].strides()[b];
        break;
      case Kind::port:
        slot = std::bit_cast<std::int64_t>(
            (a < std::ssize(ports) ? ports[a] : totals[a - std::ssize(ports)]).data());
        break;
      case Kind::capacity:
        slot = capacity_for(tile);
        break;
      case Kind::cycles:
        slot = static_cast<std::int64_t>(std::min<double>(
            cycles_between_polls, cycles_of(*program.loops[a], [&](const Extent& extent) {
              return static_cast<double>(extent.is_fixed() ? extent.fixed : size_of(extent.value));
            })));
        break;
      case Kind::room:
        slot = bytes_of(storage.rooms()[a], size_of, tile);
        slot = allocates_exactly
                   ? std::bit_cast<std::int64_t>(
                         own_rooms_.emplace_back(std::make_unique<Memory>(slot, false))->data())
                   : std::exchange(bytes, bytes + padded(slot));
    }
  }
  if (bytes > 0) {
    const auto start = std::bit_cast<std::int64_t>(arena_.emplace(bytes + alignment).data());
    frame_[arena_slot] = padded(start);
    for (std::size_t k = 0; k < contents.size(); ++k) {
      frame_[reserved_slots + k] += contents[k].kind == Kind::room ? frame_[arena_slot] : 0;
    }
  }
  frame_[hook_slot] = std::bit_cast<std::int64_t>(&hook);
  frame_[context_slot] = std::bit_cast<std::int64_t>(this);
  frame_[patience_slot] = cycles_between_polls;
}

std::int64_t Launch::run(std::int64_t first_row, std::int64_t rows) {
  frame_[first_row_slot] = first_row;
  frame_[row_count_slot] = rows;
  program_.kernel.run(reinterpret_cast<void* const*>(frame_.data()), 1);
  if (thrown_ != nullptr) {
    std::rethrow_exception(thrown_);
  }
  return frame_[status_slot];
}

void Launch::hook(std::int64_t* frame, std::int64_t routine) noexcept {
  Launch& launch = *std::bit_cast<Launch*>(frame[context_slot]);
  try {
    if (routine == poll_routine) {
      frame[patience_slot] = cycles_between_polls;
      host::poll_interrupt();
    } else if (frame[status_slot] == 0) {
      frame[status_slot] = launch.program_.routines[routine].run(frame);
    }
  } catch (const Error&) {
    frame[status_slot] |= check_failed;
  } catch (...) {
    launch.thrown_ = std::current_exception();
    frame[status_slot] |= hook_threw;
  }
}

}  // namespace pullback::detail::compiler

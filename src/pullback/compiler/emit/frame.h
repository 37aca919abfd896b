// What goes into the frame of a procedure, and how a place in a buffer becomes an offset.
#pragma once

#include <map>

#include "pullback/compiler/emit/storage.h"
#include "pullback/compiler/reader.h"
#include "pullback/ir/procedure.h"

namespace pullback::detail::compiler {

// How an input that is not row-major lies. An axis's stride is 0, 1, or read when the code runs.
enum class Stride : char { zero, one, any };
// By port. The others are row-major.
using Strides = std::map<int, std::vector<Stride>>;

struct SlotContent {
  enum class Kind : std::uint8_t {
    number,    // `a` itself.
    size,      // The open size that is value `a`.
    stride,    // Of port `a` along its axis `b`.
    port,      // Where port `a` begins.
    room,      // Where room `a` does.
    capacity,  // For the rows of a tile.
    cycles,    // Of one pass of loop `a`.
  };

  Kind kind = Kind::number;
  std::int64_t a = 0;
  std::int64_t b = 0;

  auto operator<=>(const SlotContent&) const = default;
};

class Frame {
 public:
  explicit Frame(const Storage& storage);

  int slot_of(SlotContent content);
  Address address_of(const Buffer* buffer);

  // From `reserved_slots` on.
  [[nodiscard]] const std::vector<SlotContent>& contents() const { return contents_; }
  // For each room, its offset in the arena, or -1 if it has a slot.
  [[nodiscard]] const std::vector<std::int64_t>& offsets() const { return offsets_; }
  [[nodiscard]] std::int64_t literal_bytes() const { return literal_bytes_; }
  // The constants that slots point at.
  [[nodiscard]] const Tensors& constants() const { return constants_; }

 private:
  const Storage& storage_;
  std::vector<SlotContent> contents_;
  std::map<SlotContent, int> slots_;
  std::map<int, int> constant_slots_;  // By buffer.
  std::vector<std::int64_t> offsets_;
  std::int64_t literal_bytes_ = 0;
  Tensors constants_;
};

// A room begins on a cache line, unless it is smaller.
std::int64_t padded(std::int64_t bytes);

// Reads buffers where they lie, and lists the buffers and the numbers that the program needs.
class MemoryReader : public Reader {
 public:
  MemoryReader(ScalarProgram& program, const Storage& storage, const Strides& strides, Frame& frame)
      : Reader(program), storage_(storage), strides_(strides), frame_(frame) {}

  Scalar slot(int number);
  Scalar offset_of(const Location& location);
  int number_of(const Buffer* buffer);

  Buffers buffers;  // In the order of their numbers, as are the slots.
  std::vector<int> slots;

 protected:
  ~MemoryReader() = default;

  Scalar number(const Extent& extent) final;
  Scalar load(const Buffer& buffer, const Place& place) override;

 private:
  // A stride is a number times a step of the program.
  struct Factors {
    std::int64_t fixed = 1;
    Scalar open;
    bool is_literal = true;
  };

  std::vector<Factors> strides_of(const Buffer& buffer);

  const Storage& storage_;
  const Strides& strides_;
  Frame& frame_;
};

}  // namespace pullback::detail::compiler

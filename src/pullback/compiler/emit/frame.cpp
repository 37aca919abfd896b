#include "pullback/compiler/emit/frame.h"

#include <algorithm>
#include <numeric>

#include "pullback/core/sanitizers.h"

namespace pullback::detail::compiler {
namespace {

constexpr std::int64_t cache_line = 64;

template <class T>
int position_in(std::vector<T>& list, const T& item) {
  const auto position = static_cast<int>(std::ranges::find(list, item) - list.begin());
  if (position == std::ssize(list)) {
    list.push_back(item);
  }
  return position;
}

}  // namespace

std::int64_t padded(std::int64_t bytes) {
  return (bytes + cache_line - 1) / cache_line * cache_line;
}

Frame::Frame(const Storage& storage) : storage_(storage), offsets_(storage.rooms().size(), -1) {
  for (const bool is_small : {false, true}) {
    for (std::size_t k = 0; k < offsets_.size() && !allocates_exactly; ++k) {
      const Room& room = storage.rooms()[k];
      const std::int64_t bytes =
          room.bytes * (room.has_rows ? capacity_for(storage.fixed_tile()) : 1);
      if (room.is_literal && is_small == (bytes <= 8)) {
        offsets_[k] =
            std::exchange(literal_bytes_, literal_bytes_ + (is_small ? 8 : padded(bytes)));
      }
    }
  }
  literal_bytes_ = padded(literal_bytes_);
}

int Frame::slot_of(SlotContent content) {
  const auto [entry, is_new] = slots_.try_emplace(content, reserved_slots + contents_.size());
  if (is_new) {
    contents_.push_back(content);
  }
  return entry->second;
}

Address Frame::address_of(const Buffer* buffer) {
  using Kind = SlotContent::Kind;
  if (buffer->constant.defined()) {
    const auto [entry, is_new] = constant_slots_.try_emplace(buffer->id);
    if (is_new) {
      constants_.push_back(buffer->constant);
      entry->second = slot_of(
          {Kind::number, std::bit_cast<std::int64_t>(buffer->constant.data()), buffer->id + 1});
    }
    return {Address::Base::pointer, entry->second};
  }
  const Home home = storage_.home_of(buffer);
  if (home.port < 0 && offsets_[home.room] >= 0) {
    return {Address::Base::arena, offsets_[home.room]};
  }
  return {Address::Base::pointer, slot_of(home.port >= 0 ? SlotContent{Kind::port, home.port}
                                                         : SlotContent{Kind::room, home.room})};
}

Scalar MemoryReader::slot(int number) {
  return program().emit_leaf(Primitive::number, DType::int64, position_in(slots, number));
}

int MemoryReader::number_of(const Buffer* buffer) { return position_in(buffers, buffer); }

Scalar MemoryReader::number(const Extent& extent) {
  using Kind = SlotContent::Kind;
  return slot(frame_.slot_of(extent.is_fixed() ? SlotContent{Kind::number, extent.fixed}
                                               : SlotContent{Kind::size, extent.value}));
}

Scalar MemoryReader::load(const Buffer& buffer, const Place& place) {
  Scalar offset = offset_of({&buffer, place});
  if (guard().program != nullptr && program().literal_value(offset) != 0.0) {
    offset = select(guard(), offset, 0);
  }
  return program().emit_leaf(Primitive::read, buffer.type.dtype, number_of(&buffer), offset);
}

std::vector<MemoryReader::Factors> MemoryReader::strides_of(const Buffer& buffer) {
  using Kind = SlotContent::Kind;
  const Extents& shape = buffer.type.shape;
  const Home home = storage_.home_of(&buffer);
  std::vector<Factors> strides(shape.size(), {1, integer(1)});
  const auto odd = strides_.find(home.port);
  if (buffer.constant.defined() || odd != strides_.end()) {
    for (int d = 0; d < std::ssize(shape); ++d) {
      if (buffer.constant.defined()) {
        strides[d] = {buffer.constant.stride(d), integer(1), false};
      } else if (odd->second[d] == Stride::any) {
        strides[d].open = slot(frame_.slot_of({Kind::stride, home.port, d}));
      } else {
        strides[d].fixed = odd->second[d] == Stride::one ? 1 : 0;
      }
    }
    return strides;
  }
  std::vector<int> order(shape.size());
  std::iota(order.rbegin(), order.rend(), 0);
  std::ranges::stable_partition(order, [&](int d) { return d == home.fastest; });
  Factors stride{1, integer(1)};
  for (const int d : order) {
    strides[d] = stride;
    if (d == order.back()) {
      break;
    }
    if (d == home.row_dim && storage_.has_literal_tile()) {
      stride.fixed *= capacity_for(storage_.fixed_tile());
    } else if (d == home.row_dim || !shape[d].is_fixed()) {
      stride.open = stride.open *
                    (d == home.row_dim ? slot(frame_.slot_of({Kind::capacity})) : size(shape[d]));
    } else {
      stride.fixed *= shape[d].fixed;
      stride.is_literal = stride.is_literal && shape[d].fixed <= largest_literal;
    }
  }
  return strides;
}

Scalar MemoryReader::offset_of(const Location& location) {
  const std::vector<Factors> strides = strides_of(*location.buffer);
  const int row_dim = storage_.home_of(location.buffer).row_dim;
  Scalar offset = integer(0);
  for (int d = 0; d < std::ssize(strides); ++d) {
    const auto scaled = [&, &stride = strides[d]](std::int64_t factor) {
      const bool is_literal = stride.is_literal && std::abs(factor) <= largest_literal;
      return stride.open *
             (is_literal ? integer(factor * stride.fixed) : size({factor * stride.fixed}));
    };
    const Affine index = affine_of(location.place[d], false);
    for (const auto& [id, factor] : index.terms) {
      // A room holds one tile, so its rows count from the tile's first, which is a number.
      const bool is_first_row =
          d == row_dim && program().steps()[id].primitive == Primitive::number;
      offset = is_first_row ? offset : offset + Scalar{&program(), id} * scaled(factor);
    }
    offset = offset + scaled(index.constant);
  }
  return offset;
}

}  // namespace pullback::detail::compiler

#include "pullback/compiler/flow.h"

#include <algorithm>

namespace pullback::detail::compiler {
namespace {

Buffers::const_iterator position(const Buffers& set, const Buffer* buffer) {
  return std::ranges::lower_bound(set, buffer->id, {}, &Buffer::id);
}

}  // namespace

double volume_of(const Extents& shape) {
  double volume = 1;
  for (const Extent& extent : shape) {
    volume *= length_of(extent);
  }
  return volume;
}

double bytes_of(const ValueType& type) {
  return volume_of(type.shape) * static_cast<double>(size_of(type.dtype));
}

bool is_fixed(const Extents& shape) { return std::ranges::all_of(shape, &Extent::is_fixed); }

bool contains(const Buffers& set, const Buffer* buffer) {
  const auto found = position(set, buffer);
  return found != set.end() && *found == buffer;
}

void include(Buffers& set, const Buffer* buffer) {
  if (const auto found = position(set, buffer); found == set.end() || *found != buffer) {
    set.insert(found, buffer);
  }
}

void include(Buffers& set, const Buffers& more) {
  for (const Buffer* buffer : more) {
    include(set, buffer);
  }
}

const Buffer* base_of(const Source* source) {
  while (source->place) {
    source = source->operands[0];
  }
  return source->buffer;
}

double cycles_of(const Statement& statement, FunctionRef<double(const Extent&)> length) {
  // Four lanes, and two or three steps a cycle. A call sets up tensors first.
  constexpr double step_cycles = 0.15;
  constexpr double product_cycles = 0.15;
  constexpr double call_cycles = 2000;
  const auto volume = [&](const Extents& shape) {
    double product = 1;
    for (const Extent& extent : shape) {
      product *= length(extent);
    }
    return product;
  };
  double cycles = 1;
  switch (statement.kind) {
    case Statement::Kind::product:
      return product_cycles * volume(statement.axes);
    case Statement::Kind::routine:
      for (const Source* target : statement.targets) {
        const Extents& shape = target->type.shape;
        cycles += volume(shape) * (shape.size() < 2 ? 4 : 4 + length(shape.end()[-2]) / 8);
      }
      return call_cycles + cycles;
    case Statement::Kind::loop:
    case Statement::Kind::branch:
      for (const Statements& block : statement.blocks) {
        for (const Statement& inner : block) {
          cycles += cycles_of(inner, length);
        }
      }
      return cycles;
    default:
      return cycles + step_cycles * (statement.cost + 1) * volume(statement.axes);
  }
}

double cycles_of(const Statement& statement) {
  return cycles_of(statement, [](const Extent& extent) { return length_of(extent); });
}

const Source* Flow::add_buffer(Buffer buffer) {
  buffer.id = static_cast<int>(buffers_.size());
  const Buffer& kept = buffers_.emplace_back(std::move(buffer));
  Source source{.type = kept.type,
                .buffer = &kept,
                .roots = {&kept},
                .traffic = bytes_of(kept.type),
                .is_strided = true,
                .is_whole = true};
  if (const Tensor& constant = kept.constant; constant.defined() && constant.slices() == nullptr) {
    source.roots.clear();
    for (int axis = 0; axis < constant.rank(); ++axis) {
      source.traffic /= constant.stride(axis) == 0 ? length_of(kept.type.shape[axis]) : 1;
    }
    if (constant.rank() == 0 && is_integer(constant.dtype())) {
      source.as_size = Extent{constant.item<std::int64_t>()};
    }
  }
  return add(std::move(source));
}

}  // namespace pullback::detail::compiler

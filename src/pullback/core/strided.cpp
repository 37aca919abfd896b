#include "pullback/core/strided.h"

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <vector>

#include "pullback/core/thread_pool.h"

namespace pullback::detail {
namespace {

struct Axis {
  std::int64_t length = 1;
  std::int64_t to = 0;
  std::int64_t from = 0;
};

// Drops axes of length 1, and joins neighbours that both layouts step through evenly.
std::vector<Axis> merge_axes(const Dims& dims, const Dims& to, const Dims& from) {
  std::vector<Axis> axes;
  for (std::size_t i = 0; i < dims.size(); ++i) {
    if (dims[i] == 1) {
      continue;
    }
    if (!axes.empty() && axes.back().to == to[i] * dims[i] &&
        axes.back().from == from[i] * dims[i]) {
      axes.back() = {axes.back().length * dims[i], to[i], from[i]};
    } else {
      axes.push_back({dims[i], to[i], from[i]});
    }
  }
  return axes;
}

// Elements move as unsigned integers of their width, whatever their dtype.
template <class Bits>
void copy_run_of(std::byte* to, const std::byte* from, Axis run) {
  constexpr std::int64_t width = sizeof(Bits);
  constexpr std::int64_t burst = 8;
  std::int64_t i = 0;
  if (run.to == 1 && run.from == 0 && run.length >= burst) {
    Bits repeated[burst];
    std::memcpy(repeated, from, width);
    std::fill_n(repeated + 1, burst - 1, repeated[0]);
    for (; i + burst <= run.length; i += burst) {
      std::memcpy(to + i * width, repeated, sizeof repeated);
    }
  }
  for (; i < run.length; ++i) {
    std::memcpy(to + i * run.to * width, from + i * run.from * width, width);
  }
}

void copy_run(std::byte* to, const std::byte* from, Axis run, std::int64_t item_bytes) {
  if (run.to == 1 && run.from == 1 && run.length > 4) {
    std::memcpy(to, from, run.length * item_bytes);
  } else if (item_bytes == 8) {
    copy_run_of<std::uint64_t>(to, from, run);
  } else if (item_bytes == 4) {
    copy_run_of<std::uint32_t>(to, from, run);
  } else {
    copy_run_of<std::uint8_t>(to, from, run);
  }
}

// Goes by strips of columns when either side is transposed, so that its cache lines are reused.
void copy_matrix(std::byte* to, const std::byte* from, Axis rows, Axis run, std::int64_t bytes) {
  const bool transposed = std::abs(run.from) > 8 || std::abs(run.to) > 8;
  const std::int64_t strip = transposed && rows.length > 1 ? 8 : run.length;
  for (std::int64_t column = 0; column < run.length; column += strip) {
    const Axis part{std::min(strip, run.length - column), run.to, run.from};
    for (std::int64_t row = 0; row < rows.length; ++row) {
      copy_run(to + (row * rows.to + column * run.to) * bytes,
               from + (row * rows.from + column * run.from) * bytes, part, bytes);
    }
  }
}

}  // namespace

void copy_strided(std::byte* to, const Dims& to_strides, const std::byte* from,
                  const Dims& from_strides, const Dims& dims, std::size_t item_bytes) {
  const auto bytes = static_cast<std::int64_t>(item_bytes);
  const std::int64_t size = element_count(dims);
  if (size == 0) {
    return;
  }
  if (size == 1) {
    std::memcpy(to, from, item_bytes);
    return;
  }
  std::vector<Axis> axes = merge_axes(dims, to_strides, from_strides);
  if (axes.size() == 1) {
    copy_run(to, from, axes[0], bytes);
    return;
  }
  const Axis run = axes.back();
  const Axis rows = axes[axes.size() - 2];
  axes.resize(axes.size() - 2);

  // A band is some rows of one matrix, and a task is enough bands to be worth a thread.
  constexpr std::int64_t task_size = 1 << 16;
  const std::int64_t band_rows =
      std::min(rows.length, std::max<std::int64_t>(task_size / run.length, 64));
  const std::int64_t bands_each = (rows.length + band_rows - 1) / band_rows;
  const std::int64_t bands = size / (rows.length * run.length) * bands_each;
  const std::int64_t task_bands = std::max<std::int64_t>(task_size / (band_rows * run.length), 1);
  parallel_for((bands + task_bands - 1) / task_bands, [&](std::int64_t task) {
    for (auto band = task * task_bands; band < std::min(bands, (task + 1) * task_bands); ++band) {
      const std::int64_t row = band % bands_each * band_rows;
      Axis start{std::min(band_rows, rows.length - row), row * rows.to, row * rows.from};
      std::int64_t matrix = band / bands_each;
      for (auto axis = axes.rbegin(); axis != axes.rend(); ++axis) {
        start.to += matrix % axis->length * axis->to;
        start.from += matrix % axis->length * axis->from;
        matrix /= axis->length;
      }
      copy_matrix(to + start.to * bytes, from + start.from * bytes,
                  {start.length, rows.to, rows.from}, run, bytes);
    }
  });
}

RangeReader::RangeReader(const Tensor& tensor, const Dims& dims)
    : data_(tensor.data()), item_bytes_(static_cast<std::int64_t>(size_of(tensor.dtype()))) {
  if (tensor.rank() == 0 || tensor.is_contiguous()) {
    row_length_ = element_count(dims);
    step_ = tensor.size() == row_length_ ? 1 : 0;
    return;
  }
  std::vector<Axis> axes = merge_axes(dims, tensor.strides(), tensor.strides());
  row_length_ = axes.back().length;
  step_ = axes.back().from;
  axes.pop_back();
  for (const Axis& axis : axes) {
    outer_dims_.push_back(axis.length);
    outer_strides_.push_back(axis.from);
  }
}

const std::byte* RangeReader::row_start(std::int64_t row) const {
  if (outer_dims_.empty()) {
    return data_;
  }
  std::int64_t offset = 0;
  for (std::size_t axis = outer_dims_.size() - 1; axis > 0; --axis) {
    offset += row % outer_dims_[axis] * outer_strides_[axis];
    row /= outer_dims_[axis];
  }
  return data_ + (offset + row * outer_strides_[0]) * item_bytes_;
}

const std::byte* RangeReader::in_place(std::int64_t first, std::int64_t count) const {
  const std::int64_t column = first % row_length_;
  if (step_ != 1 || column + count > row_length_) {
    return nullptr;
  }
  return row_start(first / row_length_) + column * item_bytes_;
}

void RangeReader::copy(std::int64_t first, std::int64_t count, std::byte* to) const {
  std::int64_t column = first % row_length_;
  for (std::int64_t row = first / row_length_; count > 0; ++row, column = 0) {
    const std::int64_t length = std::min(count, row_length_ - column);
    copy_run(to, row_start(row) + column * step_ * item_bytes_, {length, 1, step_}, item_bytes_);
    to += length * item_bytes_;
    count -= length;
  }
}

}  // namespace pullback::detail

// Copies between strided layouts. Strides count elements.
#pragma once

#include <cstddef>
#include <cstdint>

#include "pullback/core/tensor.h"

namespace pullback::detail {

void copy_strided(std::byte* to, const Dims& to_strides, const std::byte* from,
                  const Dims& from_strides, const Dims& dims, std::size_t item_bytes);

// Reads ranges of a tensor's elements, counted in row-major order.
class RangeReader {
 public:
  // `tensor` has `dims`, or has rank 0 and is repeated. It must outlive the reader.
  RangeReader(const Tensor& tensor, const Dims& dims);

  // The range where it lies, or null if it is not contiguous there.
  [[nodiscard]] const std::byte* in_place(std::int64_t first, std::int64_t count) const;
  void copy(std::int64_t first, std::int64_t count, std::byte* to) const;

 private:
  [[nodiscard]] const std::byte* row_start(std::int64_t row) const;

  const std::byte* data_;
  std::int64_t item_bytes_;
  // The axes, merged where the strides allow, and split into the last and the others.
  std::int64_t row_length_ = 1;
  std::int64_t step_ = 1;
  Dims outer_dims_;
  Dims outer_strides_;
};

}  // namespace pullback::detail

#include "pullback/core/fft.h"

#include <algorithm>
#include <bit>

#include "pullback/core/host.h"
#include "pullback/core/thread_pool.h"

namespace pullback::detail {
namespace {

// With one axis before `axis`, and one after it apart from that of the parts.
Tensor as_lines(const Tensor& x, int axis, bool has_parts) {
  const std::int64_t outer = element_count(Dims(x.dims().begin(), x.dims().begin() + axis));
  const std::int64_t inner = x.size() / outer / x.dim(axis);
  return x.reshaped(has_parts ? Dims{outer, x.dim(axis), inner / 2, 2}
                              : Dims{outer, x.dim(axis), inner});
}

Tensor range_along(const Tensor& x, int axis, std::int64_t first, std::int64_t count) {
  Dims dims = x.dims();
  dims[axis] = std::min(count, dims[axis] - first);
  return x.view(std::move(dims), x.strides(), first * x.stride(axis));
}

// A new tensor of the same shape, whose rows are an odd number of cache lines apart.
Tensor staggered_like(const Tensor& lines) {
  const auto cache_line = static_cast<std::int64_t>(64 / size_of(lines.dtype()));
  Dims strides = row_major_strides(lines.dims());
  strides[1] = ((strides[1] + cache_line - 1) / cache_line | 1) * cache_line;
  strides[0] = strides[1] * lines.dim(1);
  return Tensor::empty(lines.dtype(), {lines.dim(0), strides[0]}).view(lines.dims(), strides);
}

// The elements of a column whose stride has a large power of two evict each other from the cache.
void transform_part(const Transform& transform, const Tensor& x, const Tensor& y) {
  if (y.dim(1) < 128 || y.dim(2) < 8 || y.stride(1) * size_of(y.dtype()) % 1024 != 0) {
    host::transform_lines(transform, x, y);
    return;
  }
  const Tensor from = staggered_like(x);
  const Tensor to = x.dims() == y.dims() ? from : staggered_like(y);
  from.assign(x);
  host::transform_lines(transform, from, to);
  y.assign(to);
}

}  // namespace

void transform_along(const Transform& transform, const Tensor& x, const Tensor& y, int axis) {
  const Tensor from = as_lines(x, axis, transform.takes_complex());
  const Tensor to = as_lines(y, axis, transform.gives_complex());
  // Each task may wait for the host's lock, so they are few, unless they would be too long to stop.
  const std::int64_t task_size = std::clamp<std::int64_t>(to.size() / 8, 1 << 15, 1 << 22);
  const int shared = to.dim(0) >= to.dim(2) ? 0 : 2;
  const std::int64_t count = to.dim(shared);
  // The host may take several lines at a time, in lanes.
  const std::int64_t each = (task_size / (to.size() / count) / 4 + 1) * 4;
  if (each >= count) {
    transform_part(transform, from, to);
    return;
  }
  const host::Unlocked unlocked;
  parallel_for((count + each - 1) / each, [&](std::int64_t task) {
    host::poll_interrupt();
    transform_part(transform, range_along(from, shared, task * each, each),
                   range_along(to, shared, task * each, each));
  });
}

std::int64_t fast_length(std::int64_t least) {
  auto best = static_cast<std::int64_t>(std::bit_ceil(static_cast<std::uint64_t>(least)));
  for (std::int64_t fives = 1; fives < best; fives *= 5) {
    for (std::int64_t odd = fives; odd < best; odd *= 3) {
      const auto twos = std::bit_ceil(static_cast<std::uint64_t>((least + odd - 1) / odd));
      best = std::min(best, odd * static_cast<std::int64_t>(twos));
    }
  }
  return best;
}

}  // namespace pullback::detail

#include "pullback/core/slices.h"

#include <algorithm>
#include <cstring>
#include <numeric>
#include <utility>
#include <vector>

#include "pullback/core/error.h"
#include "pullback/core/strided.h"
#include "pullback/core/thread_pool.h"

namespace pullback {
namespace {

thread_local int strict_scopes = 0;

// So few float32 terms lose no more than a few roundings.
constexpr std::int64_t most_narrow_terms = 16;

// A tensor seen as (outer, length, inner) around one axis.
struct Split {
  Split(const Dims& dims, int axis)
      : outer(element_count(Dims(dims.begin(), dims.begin() + axis))),
        length(dims[axis]),
        inner(element_count(Dims(dims.begin() + axis + 1, dims.end()))) {}

  std::int64_t outer;
  std::int64_t length;
  std::int64_t inner;
};

// The graph has checked them, but against a size that may itself be awaiting a check.
Tensor indices_within(const Tensor& indices, std::int64_t length) {
  Tensor packed = indices.contiguous();
  const auto* first = packed.data<std::int64_t>();
  if (std::any_of(first, first + packed.size(),
                  [length](auto i) { return i < detail::no_slice || i >= length; })) {
    throw IndexError("An index is out of range for an axis of size ", length, ".");
  }
  return packed;
}

// Calls `copy(first, last)` on ranges of slices, each large enough to be worth a thread.
void for_slice_ranges(std::int64_t slices, std::int64_t inner,
                      FunctionRef<void(std::int64_t, std::int64_t)> copy) {
  const std::int64_t each = std::max<std::int64_t>((1 << 15) / (inner + 4), 1);
  detail::parallel_for((slices + each - 1) / each, [&](std::int64_t task) {
    copy(task * each, std::min(slices, (task + 1) * each));
  });
}

template <class To, class From>
void add_run(To* __restrict to, const From* __restrict from, std::int64_t count) {
  constexpr std::int64_t burst = 8;  // A loop of fixed length is vectorised at -O2.
  std::int64_t i = 0;
  for (; i + burst <= count; i += burst) {
    for (std::int64_t j = 0; j < burst; ++j) {
      to[i + j] += from[i + j];
    }
  }
  for (; i < count; ++i) {
    to[i] += from[i];
  }
}

// The positions of `indices` in order of value, equal ones in their own order: a radix sort.
// `no_slice` is left out.
Dims sorted_positions(const std::int64_t* indices, std::int64_t count) {
  constexpr int digit_bits = 10;
  constexpr std::int64_t digits = 1 << digit_bits;
  Dims order(count);
  std::iota(order.begin(), order.end(), 0);
  std::erase_if(order, [indices](std::int64_t i) { return indices[i] == detail::no_slice; });
  if (std::ranges::is_sorted(order, {}, [indices](std::int64_t i) { return indices[i]; })) {
    return order;
  }
  const std::int64_t largest = *std::max_element(indices, indices + count);
  Dims next(order.size());
  for (int shift = 0; largest >> shift > 0; shift += digit_bits) {
    Dims starts(digits + 1);
    for (const std::int64_t position : order) {
      ++starts[(indices[position] >> shift) % digits + 1];
    }
    std::partial_sum(starts.begin(), starts.end(), starts.begin());
    for (const std::int64_t position : order) {
      next[starts[(indices[position] >> shift) % digits]++] = position;
    }
    order.swap(next);
  }
  return order;
}

// Adds `count` slices of `values` to those of `target` that `rows` names, in float64, so that each
// element is rounded once however often its index repeats. The cost follows `count`.
void add_widely(float* target, const float* values, const std::int64_t* rows, std::int64_t count,
                const Split& split) {
  const std::int64_t inner = split.inner;
  if (split.length <= count) {
    std::vector<double> totals(target, target + split.length * inner);
    for (std::int64_t k = 0; k < count; ++k) {
      if (rows[k] != detail::no_slice) {
        add_run(totals.data() + rows[k] * inner, values + k * inner, inner);
      }
    }
    std::copy(totals.begin(), totals.end(), target);
    return;
  }
  const Dims order = sorted_positions(rows, count);
  std::vector<double> totals(inner);
  for (auto first = order.begin(); first != order.end();) {
    const auto last =
        std::find_if(first, order.end(), [&](auto k) { return rows[k] != rows[*first]; });
    float* slice = target + rows[*first] * inner;
    if (last - first == 1) {
      add_run(slice, values + *first++ * inner, inner);
      continue;
    }
    std::copy_n(slice, inner, totals.begin());
    for (; first != last; ++first) {
      add_run(totals.data(), values + *first * inner, inner);
    }
    std::copy(totals.begin(), totals.end(), slice);
  }
}

}  // namespace

sparse::Strict::Strict() { ++strict_scopes; }
sparse::Strict::~Strict() { --strict_scopes; }

namespace detail {

bool forbids_densifying() { return strict_scopes > 0; }

void note_densifying(std::string_view reader, const Dims& dims) {
  if (strict_scopes > 0) {
    throw DenseError(reader, ": this makes slices dense, with shape ", dims,
                     ", which `sparse.strict` forbids. Apply it to the gathered rows, or to the "
                     "values that `sparse.slices` gives.");
  }
}

Tensor index_tensor(const Dims& indices) {
  return Tensor::copy_of(indices.data(), DType::int64, {std::ssize(indices)}, {1});
}

Tensor take_slices(const Tensor& x, const Tensor& indices, int axis) {
  const std::int64_t count = indices.dim(-1);
  Dims dims = x.dims();
  dims[axis] = count;
  const Split split(x.dims(), axis);
  const Tensor rows = indices_within(indices, split.length);
  if (x.size() == 0 || count == 0) {
    return Tensor::zeros(x.dtype(), dims);
  }
  Tensor taken = Tensor::empty(x.dtype(), dims);
  const auto* row = rows.data<std::int64_t>();
  const std::int64_t outer_each = split.outer / (rows.size() / count);
  const auto slice_bytes = split.inner * static_cast<std::int64_t>(size_of(x.dtype()));
  const RangeReader reader(x, x.dims());
  for_slice_ranges(split.outer * count, split.inner, [&](std::int64_t first, std::int64_t last) {
    for (std::int64_t outer = first / count; outer * count < last; ++outer) {
      const std::int64_t* own = row + outer / outer_each * count;
      const std::int64_t end = std::min(count, last - outer * count);
      for (auto k = std::max<std::int64_t>(first - outer * count, 0); k < end; ++k) {
        const std::int64_t slice = outer * split.length + std::max<std::int64_t>(own[k], 0);
        std::byte* to = taken.mutable_data() + (outer * count + k) * slice_bytes;
        if (!x.is_contiguous()) {
          reader.copy(slice * split.inner, split.inner, to);
        } else if (slice_bytes == 8) {
          std::memcpy(to, x.data() + slice * 8, 8);
        } else {
          // A large table is cold, and the rows ahead are known.
          __builtin_prefetch(x.data() +
                             (slice - own[k] + own[std::min(k + 8, end - 1)]) * slice_bytes);
          std::memcpy(to, x.data() + slice * slice_bytes, slice_bytes);
        }
      }
    }
  });
  return taken;
}

void add_slices(const Tensor& target, const Tensor& values, const Tensor& indices, int axis) {
  if (values.size() == 0) {
    return;
  }
  const Split split(target.dims(), axis);
  const Tensor rows = indices_within(indices, split.length);
  const Tensor packed = values.contiguous();
  const std::int64_t count = rows.dim(-1);
  const std::int64_t outer_each = split.outer / (rows.size() / count);
  dispatch(target.dtype(), [&]<class T>(T) {
    for (std::int64_t outer = 0; outer < split.outer; ++outer) {
      const std::int64_t* own = rows.data<std::int64_t>() + outer / outer_each * count;
      if (std::is_same_v<T, float> && count > most_narrow_terms) {
        add_widely(target.mutable_data<float>() + outer * split.length * split.inner,
                   packed.data<float>() + outer * count * split.inner, own, count, split);
        continue;
      }
      for (std::int64_t k = 0; k < count; ++k) {
        if (own[k] != no_slice) {
          add_run(target.mutable_data<T>() + (outer * split.length + own[k]) * split.inner,
                  packed.data<T>() + (outer * count + k) * split.inner, split.inner);
        }
      }
    }
  });
}

TensorSlices merge_slices(const Tensor& values, const Tensor& indices, int axis) {
  const Tensor rows = indices.contiguous();
  const auto* row = rows.data<std::int64_t>();
  // Each index's first slice is copied, and the repeats are then added to it.
  Dims unique;
  Dims firsts;
  Dims repeats;
  Dims repeat_targets;
  for (const std::int64_t position : sorted_positions(row, rows.size())) {
    if (unique.empty() || unique.back() != row[position]) {
      unique.push_back(row[position]);
      firsts.push_back(position);
    } else {
      repeats.push_back(position);
      repeat_targets.push_back(std::ssize(unique) - 1);
    }
  }
  Tensor merged = take_slices(values, index_tensor(firsts), axis);
  add_slices(merged, take_slices(values, index_tensor(repeats), axis), index_tensor(repeat_targets),
             axis);
  return {axis, index_tensor(unique), std::move(merged)};
}

}  // namespace detail
}  // namespace pullback

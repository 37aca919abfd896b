#include "pullback/compiler/run/totals.h"

#include <algorithm>
#include <cstring>
#include <limits>

#include "pullback/core/thread_pool.h"

namespace pullback::detail::compiler {
namespace {

template <class T>
void fold_into(T* __restrict totals, const T* __restrict terms, std::int64_t count, Fold fold) {
  if (fold == Fold::add) {
#pragma omp simd
    for (std::int64_t i = 0; i < count; ++i) {
      totals[i] = static_cast<T>(totals[i] + terms[i]);
    }
    return;
  }
  for (std::int64_t i = 0; i < count; ++i) {
    const bool stays = fold == Fold::maximum ? totals[i] > terms[i] : totals[i] < terms[i];
    const bool is_nan = totals[i] != totals[i];  // NOLINT(misc-redundant-expression)
    totals[i] = stays || is_nan ? totals[i] : terms[i];
  }
}

}  // namespace

Tensor empty_totals(const TensorType& type, Fold fold) {
  Tensor totals = Tensor::empty(type);
  if (fold == Fold::add) {
    std::memset(totals.mutable_data(), 0, totals.size() * size_of(type.dtype));
    return totals;
  }
  dispatch(type.dtype, [&]<class T>(T) {
    using Limits = std::numeric_limits<T>;
    const T highest = Limits::has_infinity ? Limits::infinity() : Limits::max();
    const T lowest = Limits::has_infinity ? static_cast<T>(-highest) : Limits::lowest();
    std::fill_n(totals.mutable_data<T>(), totals.size(), fold == Fold::maximum ? lowest : highest);
  });
  return totals;
}

Tensor merged_totals(const Tensors& parts, Fold fold, DType result) {
  constexpr std::int64_t block = 1024;
  const Tensor& first = parts[0];
  Tensor merged = result == first.dtype() ? first : Tensor::empty(result, first.dims());
  const auto merge_blocks = [&](std::int64_t from, std::int64_t end) {
    for (std::int64_t start = from * block; start < end * block; start += block) {
      const std::int64_t count = std::min(block, first.size() - start);
      dispatch(first.dtype(), [&]<class T>(T) {
        for (auto part = parts.begin() + 1; part != parts.end(); ++part) {
          fold_into(first.mutable_data<T>() + start, part->data<T>() + start, count, fold);
        }
      });
      if (result != first.dtype()) {
        const double* wide = first.data<double>() + start;
        float* narrow = merged.mutable_data<float>() + start;
#pragma omp simd
        for (std::int64_t i = 0; i < count; ++i) {
          narrow[i] = static_cast<float>(wide[i]);
        }
      }
    }
  };
  parallel_ranges((first.size() + block - 1) / block, static_cast<double>(block * parts.size()),
                  merge_blocks);
  return merged;
}

}  // namespace pullback::detail::compiler

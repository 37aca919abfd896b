// Sorting. Elements become unsigned keys in the wanted order, which travel with their places.
#include <algorithm>
#include <bit>
#include <numeric>
#include <type_traits>
#include <utility>

#include "pullback/core/host.h"
#include "pullback/core/thread_pool.h"
#include "pullback/ops/families.h"
#include "pullback/ops/indexing/search.h"
#include "pullback/ops/indexing/take.h"
#include "pullback/ops/shape/shape.h"

namespace pullback {
namespace {

using Entries = std::vector<std::pair<std::uint64_t, std::int64_t>>;

// The two zeros share a key, and so do all NaNs, which have the largest.
template <class T>
std::uint64_t key_of(T x) {
  constexpr std::uint64_t sign = std::uint64_t{1} << 63U;
  if constexpr (std::is_floating_point_v<T>) {
    const auto bits = std::bit_cast<std::uint64_t>(static_cast<double>(x));
    return x >= 0 ? bits | sign : x < 0 ? ~bits : ~std::uint64_t{0};
  } else {
    return static_cast<std::uint64_t>(x) ^ sign;
  }
}

// Spreads the entries over buckets by the leading bits in which their keys differ, and sorts each
// bucket in turn. Equal keys keep their order. Every level uses up bits, so the depth is bounded.
void sort_entries(Entries::iterator first, Entries::iterator last, Entries& scratch) {
  constexpr std::int64_t few = 24;
  constexpr int max_digit_bits = 11;  // The buckets' counts then fit the first-level cache.
  if (last - first <= few) {
    std::sort(first, last);
    return;
  }
  if (last - first > 1 << max_digit_bits) {
    detail::host::poll_interrupt();
  }
  const auto [low, high] = std::minmax_element(
      first, last, [](const auto& a, const auto& b) { return a.first < b.first; });
  const std::uint64_t base = low->first;
  const std::uint64_t span = high->first - base;
  if (span == 0) {
    return;
  }
  const auto bits = [](std::uint64_t x) { return static_cast<int>(std::bit_width(x)); };
  const auto shift =
      static_cast<unsigned>(std::max(bits(span) - std::min(bits(last - first), max_digit_bits), 0));
  Dims starts((span >> shift) + 2);
  std::for_each(first, last,
                [&](const auto& entry) { ++starts[((entry.first - base) >> shift) + 1]; });
  std::partial_sum(starts.begin(), starts.end(), starts.begin());
  std::for_each(first, last, [&](const auto& entry) {
    scratch[starts[(entry.first - base) >> shift]++] = entry;
  });
  std::copy_n(scratch.begin(), last - first, first);
  std::int64_t start = 0;
  for (const std::int64_t end : starts) {  // Each has moved to the end of its bucket.
    if (end - start > 1) {
      sort_entries(first + start, first + end, scratch);
    }
    start = end;
  }
}

// Along the last axis.
class Argsort final : public Named<"argsort", FlatOp> {
 public:
  explicit Argsort(bool descending) : descending_(descending) {}

  std::string attributes() const override { return descending_ ? "descending" : ""; }
  OpTraits traits() const override { return {.mergeable = true}; }
  Algebra algebra() const override {
    return {.pieces = Pieces::sorting_order, .reversed = descending_};
  }
  ArrayTypes infer(const Arrays& inputs) const override {
    return {{DType::int64, inputs[0].shape()}};
  }

  Tensors evaluate(const Tensors& inputs, const TensorTypes& types) const override {
    const Tensor x = inputs[0].contiguous();
    const Tensor order = Tensor::empty(types[0]);
    const std::int64_t length = std::max<std::int64_t>(x.dim(-1), 1);
    const std::int64_t each = (1 + (1 << 13) / length) * length;
    detail::parallel_for((x.size() + each - 1) / each, [&](std::int64_t task) {
      detail::host::poll_interrupt();
      sort_rows(x, order, task * each, std::min(x.size(), (task + 1) * each));
    });
    return {order};
  }

  std::vector<int> slicewise(const Arrays& inputs, int axis) const override {
    return axis == inputs[0].rank() - 1 ? std::vector<int>() : operands_along(inputs, axis);
  }

 private:
  // The rows that hold the elements [first, last).
  void sort_rows(const Tensor& x, const Tensor& order, std::int64_t first,
                 std::int64_t last) const {
    const std::int64_t length = x.dim(-1);
    Entries row(length);
    Entries scratch(length);
    for (std::int64_t start = first; start < last; start += length) {
      dispatch(x.dtype(), [&]<class T>(T) {
        for (std::int64_t k = 0; k < length; ++k) {
          const std::uint64_t key = key_of(x.data<T>()[start + k]);
          row[k] = {descending_ ? ~key : key, k};
        }
      });
      sort_entries(row.begin(), row.end(), scratch);
      std::transform(row.begin(), row.end(), order.mutable_data<std::int64_t>() + start,
                     [](const auto& entry) { return entry.second; });
    }
  }

  bool descending_;
};

}  // namespace

Array argsort(const Array& x, int axis, bool descending) {
  axis = detail::checked_axis("argsort", axis, x.rank());
  if (x.is_complex()) {  // By the real parts, and where those tie by the imaginary ones.
    const Array rows = moveaxis(x, axis, -1);
    const Array first = argsort(rows.part(1), -1, descending);
    const Array second = argsort(detail::gather(rows.part(0), first, -1), -1, descending);
    return moveaxis(detail::gather(first, second, -1), -1, axis);
  }
  return moveaxis(apply_new<Argsort>({moveaxis(x, axis, -1)}, descending), -1, axis);
}

Array sort(const Array& x, int axis, bool descending) {
  const Array rows = moveaxis(x, detail::checked_axis("sort", axis, x.rank()), -1);
  return moveaxis(detail::gather(rows, argsort(rows, -1, descending), -1), -1, axis);
}

}  // namespace pullback

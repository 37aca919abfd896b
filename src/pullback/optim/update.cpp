#include "pullback/optim/update.h"

#include <algorithm>
#include <atomic>
#include <bit>
#include <cmath>
#include <limits>

#include "pullback/core/host.h"
#include "pullback/core/thread_pool.h"

namespace pullback::detail {
namespace {

// Elements in a task: about 10 us of Adam.
constexpr std::int64_t chunk = 16384;
// How many slices ahead a lazy update asks for memory, and for how much of each at most.
constexpr std::int64_t prefetch_distance = 8;
constexpr std::int64_t prefetch_bytes = 512;
constexpr std::int64_t cache_line = 64;

// Read as integers, magnitudes keep their order, with infinity and then NaN above the rest.
template <class T>
bool is_within(const T* values, std::int64_t count, T limit) {
  using Bits = std::conditional_t<sizeof(T) == 4, std::int32_t, std::int64_t>;
  const auto bound = std::bit_cast<Bits>(limit);
  const auto margin = [bound](T x) {
    return bound - (std::bit_cast<Bits>(x) & std::numeric_limits<Bits>::max());
  };
  return run_vectorised([=] {
    // Whole blocks, because at -O2 GCC vectorises only a loop that leaves no remainder.
    constexpr std::int64_t block = 256;
    Bits margins = 0;
    std::int64_t start = 0;
    for (; start + block <= count; start += block) {
      for (std::int64_t i = 0; i < block; ++i) {
        margins |= margin(values[start + i]);
      }
    }
    for (; start < count; ++start) {
      margins |= margin(values[start]);
    }
    return margins >= 0;
  });
}

// Calls the kernel on ranges of one parameter. With slices, the parameter is read as having shape
// (outer, length, width), and the stored values (outer, stored, width).
class Updater {
 public:
  explicit Updater(const ParameterUpdate& update)
      : update_(update),
        slices_(update.gradient.slices()),
        values_(slices_ != nullptr ? slices_->values : update.gradient),
        item_size_(size_of(values_.dtype())) {
    if (slices_ != nullptr) {
      const Dims& dims = update.gradient.dims();
      indices_ = slices_->indices.data<std::int64_t>();
      stored_ = slices_->indices.size();
      length_ = dims[slices_->axis];
      width_ = element_count(Dims(dims.begin() + slices_->axis + 1, dims.end()));
    }
  }

  // How many elements change.
  [[nodiscard]] std::int64_t size() const {
    return update_.lazy ? values_.size() : update_.gradient.size();
  }

  void update(std::int64_t begin, std::int64_t end) const {
    if (slices_ == nullptr) {
      run(begin, gradient_at(begin), end - begin);
    } else if (update_.lazy) {
      update_stored(begin, end);
    } else {
      update_all(begin, end);
    }
  }

 private:
  [[nodiscard]] const void* gradient_at(std::int64_t position) const {
    return values_.data() + position * item_size_;
  }

  void run(std::int64_t position, const void* gradient, std::int64_t count) const {
    UpdateRun run{.gradient = gradient, .count = count};
    std::ranges::transform(*update_.state, run.state.begin(), [&](const Tensor& tensor) {
      return tensor.mutable_data() + position * item_size_;
    });
    update_.kernel(run);
  }

  // GCC finds no effect in a function that only prefetches, and drops any call that it has left.
  [[gnu::always_inline]] void prefetch_slice(std::int64_t position) const {
    const std::int64_t bytes = std::min(width_ * item_size_, prefetch_bytes);
    for (const Tensor& tensor : *update_.state) {
      for (std::int64_t offset = 0; offset < bytes; offset += cache_line) {
        __builtin_prefetch(tensor.data() + position * item_size_ + offset, 1);
      }
    }
  }

  // The range counts stored values.
  void update_stored(std::int64_t begin, std::int64_t end) const {
    std::int64_t outer = begin / width_ / stored_;
    std::int64_t slot = begin / width_ % stored_;
    for (std::int64_t column = begin % width_; begin < end; column = 0) {
      const auto start_of = [&](std::int64_t k) {
        return (outer * length_ + indices_[k]) * width_;
      };
      if (slot + prefetch_distance < stored_) {
        prefetch_slice(start_of(slot + prefetch_distance));
      }
      const std::int64_t count = std::min(width_ - column, end - begin);
      run(start_of(slot) + column, gradient_at(begin), count);
      begin += count;
      if (++slot == stored_) {
        slot = 0;
        ++outer;
      }
    }
  }

  // The range counts the parameter's elements. Between the stored slices the gradient is zero.
  void update_all(std::int64_t begin, std::int64_t end) const {
    static std::byte zeros alignas(cache_line)[chunk * sizeof(double)];  // Never written.
    while (begin < end) {
      const std::int64_t outer = begin / width_ / length_;
      const std::int64_t index = begin / width_ % length_;
      const std::int64_t slot = std::lower_bound(indices_, indices_ + stored_, index) - indices_;
      const std::int64_t next_stored = slot < stored_ ? indices_[slot] : length_;
      const bool is_stored = next_stored == index;
      const std::int64_t stop = (outer * length_ + (is_stored ? index + 1 : next_stored)) * width_;
      const std::int64_t count = std::min(stop, end) - begin;
      const std::int64_t source = (outer * stored_ + slot) * width_ + begin % width_;
      run(begin, is_stored ? gradient_at(source) : zeros, count);
      begin += count;
    }
  }

  const ParameterUpdate& update_;
  const TensorSlices* slices_;
  const Tensor& values_;
  std::int64_t item_size_;
  const std::int64_t* indices_ = nullptr;
  std::int64_t stored_ = 0;
  std::int64_t length_ = 0;
  std::int64_t width_ = 0;
};

std::int64_t chunks_in(std::int64_t size) { return (size + chunk - 1) / chunk; }

}  // namespace

std::optional<std::int64_t> find_beyond(const Tensor& values, double limit) {
  return dispatch_floating(values.dtype(), [&]<class T>(T) -> std::optional<std::int64_t> {
    const T bound = std::min<double>(limit, std::numeric_limits<T>::max());
    const T* data = values.data<T>();
    const std::int64_t size = values.size();
    constexpr std::int64_t span = 4 * chunk;  // Reading is that much faster than updating.
    std::atomic<bool> is_clean = true;
    parallel_for((size + span - 1) / span, [&](std::int64_t task) {
      if (!is_within(data + task * span, std::min(span, size - task * span), bound)) {
        is_clean = false;
      }
    });
    if (is_clean) {
      return std::nullopt;
    }
    return std::find_if_not(data, data + size, [=](T x) { return std::abs(x) <= bound; }) - data;
  });
}

// The parameters are laid end to end and cut into chunks, so that small ones share a task.
void apply_updates(const std::vector<ParameterUpdate>& updates) {
  const std::vector<Updater> updaters(updates.begin(), updates.end());
  std::vector<std::int64_t> starts = {0};
  for (const Updater& updater : updaters) {
    starts.push_back(starts.back() + updater.size());
  }
  const std::int64_t total = starts.back();
  std::optional<host::Unlocked> unlocked;
  if (total > 64 * chunk) {
    unlocked.emplace();
  }
  parallel_for(chunks_in(total), [&](std::int64_t task) {
    const std::int64_t end = std::min((task + 1) * chunk, total);
    for (std::int64_t begin = task * chunk; begin < end;) {
      const auto k = std::ranges::upper_bound(starts, begin) - starts.begin() - 1;
      const std::int64_t stop = std::min(starts[k + 1], end);
      updaters[k].update(begin - starts[k], stop - starts[k]);
      begin = stop;
    }
  });
}

}  // namespace pullback::detail

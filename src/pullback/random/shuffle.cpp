#include <bit>
#include <cstdint>
#include <numeric>
#include <utility>
#include <vector>

#include "pullback/ops/families.h"
#include "pullback/random/kernels.h"

namespace pullback {
namespace {

class ShuffledOrder final : public Named<"shuffled_order", FlatOp> {
 public:
  OpTraits traits() const override { return {.mergeable = true}; }
  ArrayTypes infer(const Arrays& inputs) const override { return {inputs[0].type()}; }

  Tensors evaluate(const Tensors& inputs, const TensorTypes& types) const override {
    const Tensor partners = inputs[0].contiguous();
    const Tensor orders = Tensor::empty(types[0]);
    const std::int64_t length = orders.dim(-1);
    for (std::int64_t start = 0; start < orders.size(); start += length) {
      const std::int64_t* partner = partners.data<std::int64_t>() + start;
      std::int64_t* order = orders.mutable_data<std::int64_t>() + start;
      for (std::int64_t i = 0; i < length; ++i) {
        order[i] = i;
        std::swap(order[i], order[partner[i]]);
      }
    }
    return {orders};
  }
};

// The sequence 0, 1, 2, ... from 1 on, as a hash table of the elements that have been touched.
class TouchedElements {
 public:
  explicit TouchedElements(std::uint64_t most) : slots_(std::bit_ceil(2 * most)) {}

  std::int64_t& operator[](std::int64_t place) {
    const std::uint64_t mask = slots_.size() - 1;
    std::uint64_t k = std::rotl(static_cast<std::uint64_t>(place) * 0x9E3779B97F4A7C15, 32) & mask;
    while (slots_[k].place != place && slots_[k].place != 0) {
      k = (k + 1) & mask;
    }
    if (slots_[k].place == 0) {
      slots_[k] = {place, place};
    }
    return slots_[k].element;
  }

 private:
  struct Slot {
    std::int64_t place = 0;
    std::int64_t element = 0;
  };

  std::vector<Slot> slots_;
};

class DistinctPicks final : public Named<"distinct_picks", FlatOp> {
 public:
  OpTraits traits() const override { return {.mergeable = true}; }
  ArrayTypes infer(const Arrays& inputs) const override { return {inputs[0].type()}; }

  Tensors evaluate(const Tensors& inputs, const TensorTypes& types) const override {
    const Tensor partners = inputs[0].contiguous();
    const Tensor picks = Tensor::empty(types[0]);
    const std::int64_t length = picks.dim(-1);
    for (std::int64_t start = 0; start < picks.size(); start += length) {
      const std::int64_t* partner = partners.data<std::int64_t>() + start;
      std::int64_t* pick = picks.mutable_data<std::int64_t>() + start;
      std::iota(pick, pick + length, std::int64_t{0});
      TouchedElements rest(length);
      for (std::int64_t i = 0; i < length; ++i) {
        const bool is_near = partner[i] >= 0 && partner[i] < length;
        std::swap(pick[i], is_near ? pick[partner[i]] : rest[partner[i]]);
      }
    }
    return {picks};
  }
};

}  // namespace

Array random::detail::distinct_picks(const Array& partners) {
  return apply_new<DistinctPicks>({partners});
}

Array random::detail::shuffled_order(const Array& partners) {
  return apply_new<ShuffledOrder>({partners});
}

}  // namespace pullback

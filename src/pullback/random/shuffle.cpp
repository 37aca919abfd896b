#include <cstdint>
#include <utility>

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

}  // namespace

Array random::detail::shuffled_order(const Array& partners) {
  return apply_new<ShuffledOrder>({partners});
}

}  // namespace pullback

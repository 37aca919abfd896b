#include "pullback/control/stored.h"

#include <algorithm>
#include <numeric>

#include "pullback/core/slices.h"
#include "pullback/core/stored_slices.h"
#include "pullback/ops/families.h"
#include "pullback/ops/indexing/take.h"
#include "pullback/ops/shape/create.h"

namespace pullback::detail {
namespace {

// The first input is the stored array.
template <class Family>
class ReadsStored : public Family {
 public:
  explicit ReadsStored(int axis_from_end) : axis_(axis_from_end) {}

  std::string attributes() const override { return text("axis=", axis_); }
  OpTraits traits() const override { return {.mergeable = true, .reads_slices = true}; }

 protected:
  const TensorSlices* slices_of(const Tensor& x) const {
    return x.slices() != nullptr && x.slices()->axis == x.rank() + axis_ ? x.slices() : nullptr;
  }

  int axis_;
};

class StoredCount final : public Named<"stored_count", ReadsStored<FlatOp>> {
 public:
  using Named::Named;

  ArrayTypes infer(const Arrays& /*inputs*/) const override { return {{DType::int64, {}}}; }

  Tensors evaluate(const Tensors& inputs, const TensorTypes& /*types*/) const override {
    if (const TensorSlices* slices = slices_of(inputs[0])) {
      return {Tensor::scalar(slices->indices.size())};
    }
    return {Tensor::scalar<std::int64_t>(is_repeated_zero(inputs[0]) ? 0 : inputs[0].dim(axis_))};
  }

  Arrays batch(const Arrays& inputs, const Flags& /*batched*/,
               const Size& /*members*/) const override {
    return {inputs[0].shape(axis_)};
  }
};

// The second input is their count.
class StoredIndices final : public Named<"stored_indices", ReadsStored<FlatOp>> {
 public:
  using Named::Named;

  ArrayTypes infer(const Arrays& inputs) const override {
    return {{DType::int64, {Size(inputs[1])}}};
  }

  Tensors evaluate(const Tensors& inputs, const TensorTypes& types) const override {
    if (const TensorSlices* slices = slices_of(inputs[0])) {
      return {slices->indices};
    }
    const Tensor all = Tensor::empty(types[0]);
    std::iota(all.mutable_data<std::int64_t>(), all.mutable_data<std::int64_t>() + all.size(), 0);
    return {all};
  }

  Arrays batch(const Arrays& inputs, const Flags& /*batched*/,
               const Size& /*members*/) const override {
    return {arange(Size(inputs[1]))};
  }
};

// A gather at the second input, whose cotangent is one stored array, and so can go back into the
// operation that the slices came out of.
class StoredValues final : public Named<"stored_values", ReadsStored<LinearOp>> {
 public:
  using Named::Named;

  ArrayTypes infer(const Arrays& inputs) const override {
    ArrayType type = inputs[0].type();
    type.shape.end()[axis_] = inputs[1].shape(0);
    return {type};
  }

  Tensors evaluate(const Tensors& inputs, const TensorTypes& /*types*/) const override {
    const TensorSlices* slices = slices_of(inputs[0]);
    if (slices == nullptr) {
      return {take_slices(inputs[0].dense(name()), inputs[1], inputs[0].rank() + axis_)};
    }
    return {slices->indices.is(inputs[1]) ? slices->values : look_up_slices(inputs[0], inputs[1])};
  }

  Cotangents vjp(const Primal& primal, const Arrays& cotangents,
                 const Flags& /*wanted*/) const override {
    const Array& x = primal.inputs[0];
    return {store_slices({cotangents[0], primal.inputs[1], x.rank() + axis_}, x.shape(axis_)), {}};
  }

  // The indices are shared, since they are all the rows or come from an array that is shared.
  Arrays batch(const Arrays& inputs, const Flags& /*batched*/,
               const Size& /*members*/) const override {
    return apply_op(shared_from_this(), inputs);
  }
};

}  // namespace

Cotangent stored_slices(const Array& stored, int axis) {
  const int from_end = axis - stored.rank();
  const Array count = apply_new<StoredCount>({stored}, from_end);
  const Array indices = apply_new<StoredIndices>({stored, count}, from_end);
  return {apply_new<StoredValues>({stored, indices}, from_end), indices, axis};
}

bool reads_storage(const Op& op) { return dynamic_cast<const StoredCount*>(&op) != nullptr; }

bool tells_of_storage(const Op& op) {
  return reads_storage(op) || dynamic_cast<const StoredIndices*>(&op) != nullptr;
}

bool is_repeated_zero(const Tensor& x) {
  return x.slices() == nullptr && x.rank() > 0 && x.size() > 0 &&
         std::all_of(x.strides().begin(), x.strides().end(), [](auto s) { return s == 0; }) &&
         x.item<double>() == 0;
}

}  // namespace pullback::detail

#include "pullback/core/stored_slices.h"

#include <algorithm>
#include <iterator>
#include <utility>

#include "pullback/core/slices.h"

namespace pullback::detail {
namespace {

const std::int64_t* begin_of(const Tensor& indices) { return indices.data<std::int64_t>(); }
const std::int64_t* end_of(const Tensor& indices) { return begin_of(indices) + indices.size(); }

Dims with_length(Dims dims, int axis, std::int64_t length) {
  dims[axis] = length;
  return dims;
}

bool is_zero(const Tensor& packed) {
  return dispatch(packed.dtype(), [&]<class T>(T) {
    return std::all_of(packed.data<T>(), packed.data<T>() + packed.size(),
                       [](T value) { return value == 0; });
  });
}

// The one axis along which every input is slices or constant, or -1.
int common_axis(const Tensors& inputs) {
  const auto first = std::find_if(inputs.begin(), inputs.end(), [](auto& x) { return x.slices(); });
  const int axis = first->slices()->axis;
  const auto fits = [axis](const Tensor& x) {
    return x.slices() != nullptr ? x.slices()->axis == axis : x.rank() == 0 || x.stride(axis) == 0;
  };
  return first->size() > 0 && std::all_of(inputs.begin(), inputs.end(), fits) ? axis : -1;
}

Tensor union_of_indices(const Tensors& inputs) {
  Tensor all;
  for (const Tensor& input : inputs) {
    if (input.slices() == nullptr) {
      continue;
    }
    const Tensor& own = input.slices()->indices;
    if (!all.defined() || all.is(own)) {
      all = own;
      continue;
    }
    Dims merged;
    std::set_union(begin_of(all), end_of(all), begin_of(own), end_of(own),
                   std::back_inserter(merged));
    all = index_tensor(merged);
  }
  return all;
}

// The inputs with `dims`, which differ from theirs along the axis. `restrict` does it for slices.
Tensors resized(Tensors inputs, const Dims& dims, FunctionRef<Tensor(const Tensor&)> restrict) {
  for (Tensor& input : inputs) {
    if (input.rank() > 0) {
      input = input.slices() != nullptr ? restrict(input) : input.view(dims, input.strides());
    }
  }
  return inputs;
}

bool keeps_zeros(const Tensors& inputs, const Dims& one_slice, ElementwiseRun run) {
  const auto zeros = [&](const Tensor& x) { return Tensor::zeros(x.dtype(), one_slice); };
  const Tensors outputs = run(resized(inputs, one_slice, zeros), one_slice, true);
  return std::all_of(outputs.begin(), outputs.end(),
                     [](auto& y) { return is_zero(y.contiguous()); });
}

}  // namespace

bool has_slices(const Tensors& tensors) {
  return std::any_of(tensors.begin(), tensors.end(), [](auto& x) { return x.slices() != nullptr; });
}

Tensor with_values(const Tensor& like, const Tensor& values, int axis) {
  return Tensor::from_slices(with_length(values.dims(), axis, like.dim(like.slices()->axis)),
                             {axis, like.slices()->indices, values.contiguous()});
}

Tensor look_up_slices(const Tensor& stored, const Tensor& indices) {
  const auto& [axis, own, values] = *stored.slices();
  const Tensor wanted = indices.contiguous();
  if (std::equal(begin_of(own), end_of(own), begin_of(wanted), end_of(wanted))) {
    return values;
  }
  Dims sources;
  Dims targets;
  for (std::int64_t k = 0; k < wanted.size(); ++k) {
    const std::int64_t* found = std::lower_bound(begin_of(own), end_of(own), begin_of(wanted)[k]);
    if (found != end_of(own) && *found == begin_of(wanted)[k]) {
      sources.push_back(found - begin_of(own));
      targets.push_back(k);
    }
  }
  Tensor result = Tensor::zeros(stored.dtype(), with_length(stored.dims(), axis, wanted.size()));
  add_slices(result, take_slices(values, index_tensor(sources), axis), index_tensor(targets), axis);
  return result;
}

Tensor reshape_slices(const Tensor& stored, int first, int count, const Dims& dims) {
  const auto& [axis, indices, values] = *stored.slices();
  const int made = static_cast<int>(dims.size()) - stored.rank() + count;
  if (axis < first || axis >= first + count) {
    const int moved = axis < first ? axis : axis - count + made;
    return with_values(stored, values.reshaped(with_length(dims, moved, indices.size())), moved);
  }
  if (made != 1 || element_count(dims) != stored.size()) {
    return stored.dense("reshape").reshaped(dims);
  }
  const auto old = stored.dims().begin();
  const std::int64_t inner = element_count(Dims(old + axis + 1, old + first + count));
  Dims merged;
  for (std::int64_t outer = 0; outer < element_count(Dims(old + first, old + axis)); ++outer) {
    for (const std::int64_t* index = begin_of(indices); index != end_of(indices); ++index) {
      for (std::int64_t i = 0; i < inner; ++i) {
        merged.push_back((outer * old[axis] + *index) * inner + i);
      }
    }
  }
  return Tensor::from_slices(dims, {first, index_tensor(merged),
                                    values.reshaped(with_length(dims, first, std::ssize(merged)))});
}

Tensors run_on_slices(Tensors inputs, const Dims& dims, std::string_view reader,
                      ElementwiseRun run) {
  const int axis = common_axis(inputs);
  if (axis < 0 || !keeps_zeros(inputs, with_length(dims, axis, 1), run)) {
    for (Tensor& input : inputs) {
      input = input.dense(reader);
    }
    return run(inputs, dims, false);
  }
  const Tensor indices = union_of_indices(inputs);
  const Dims stored = with_length(dims, axis, indices.size());
  const auto at_indices = [&indices](const Tensor& x) { return look_up_slices(x, indices); };
  Tensors outputs = run(resized(std::move(inputs), stored, at_indices), stored, false);
  for (Tensor& output : outputs) {
    if (output.rank() > axis) {
      output = Tensor::from_slices(with_length(output.dims(), axis, dims[axis]),
                                   {axis, indices, output.contiguous()});
    }
  }
  return outputs;
}

}  // namespace pullback::detail

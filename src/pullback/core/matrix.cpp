#include "pullback/core/matrix.h"

#include <cmath>
#include <utility>

#include "pullback/core/host.h"
#include "pullback/core/thread_pool.h"

namespace pullback::detail {

BatchLayout::BatchLayout(Tensor tensor) : tensor_(std::move(tensor)) {
  for (int axis = tensor_.rank() - 3; axis >= 0; --axis) {
    if (members_ == 1) {
      spacing_ = tensor_.stride(axis);
    } else if (tensor_.dim(axis) != 1 && tensor_.stride(axis) != members_ * spacing_) {
      evenly_spaced_ = false;
    }
    members_ *= tensor_.dim(axis);
  }
}

Index BatchLayout::uneven_offset(Index member) const {
  Index offset = 0;
  for (int axis = tensor_.rank() - 3; axis >= 0; --axis) {
    offset += member % tensor_.dim(axis) * tensor_.stride(axis);
    member /= tensor_.dim(axis);
  }
  return offset;
}

Tensor in_blas_layout(const Tensor& tensor) {
  const Matrix<std::byte> layout{nullptr, tensor.dim(-2), tensor.dim(-1), tensor.stride(-2),
                                 tensor.stride(-1)};
  if (layout.suits_blas() || tensor.size() == 0) {
    return tensor;
  }
  Dims distinct = tensor.dims();
  for (int axis = 0; axis < tensor.rank() - 2; ++axis) {
    if (tensor.stride(axis) == 0) {
      distinct[axis] = 1;
    }
  }
  Dims strides = row_major_strides(distinct);
  for (int axis = 0; axis < tensor.rank() - 2; ++axis) {
    if (distinct[axis] == 1) {
      strides[axis] = 0;
    }
  }
  return tensor.view(distinct, tensor.strides()).copy().view(tensor.dims(), strides);
}

void for_each_range(Index count, double flops, Index step, FunctionRef<void(Index, Index)> task) {
  // Some tens of microseconds, against the few that it takes to hand a task to another thread.
  constexpr double flops_in_a_task = 2e5;
  const double steps = std::ceil(flops_in_a_task / (std::max(flops, 1.0) * double(step)));
  const Index length = static_cast<Index>(steps) * step;
  if (count <= length) {
    task(0, count);
    return;
  }
  parallel_for((count + length - 1) / length, [&](Index range) {
    host::poll_interrupt();
    task(range * length, std::min(count, (range + 1) * length));
  });
}

void for_each_member(Index members, double flops, FunctionRef<void(Index)> task) {
  constexpr double flops_that_fill_the_pool = 1e8;
  const auto run = [&](Index first, Index end) {
    for (Index member = first; member < end; ++member) {
      task(member);
    }
  };
  if (flops >= flops_that_fill_the_pool && members < Index{4} * num_threads()) {
    run(0, members);
  } else {
    for_each_range(members, flops, 1, run);
  }
}

}  // namespace pullback::detail

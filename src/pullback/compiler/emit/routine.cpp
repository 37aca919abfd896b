#include "pullback/compiler/emit/routine.h"

#include <algorithm>

#include "pullback/core/chain_product.h"
#include "pullback/graph/lists.h"
#include "pullback/graph/node.h"

namespace pullback::detail::compiler {
namespace {

class ViewReader final
    : public MemoryReader {  // NOLINT(cppcoreguidelines-virtual-class-destructor)
 public:
  using MemoryReader::MemoryReader;
};

std::byte* pointer_to(const Address& address, const std::int64_t* frame) {
  const bool in_arena = address.base == Address::Base::arena;
  return std::bit_cast<std::byte*>(frame[in_arena ? std::int64_t{arena_slot} : address.at]) +
         (in_arena ? address.at : 0);
}

Dims chosen_values(const std::vector<std::int32_t>& steps,
                   const std::vector<std::int64_t>& values) {
  Dims numbers(steps.size());
  std::ranges::transform(steps, numbers.begin(), [&](std::int32_t id) { return values[id]; });
  return numbers;
}

// The axis of a product's sweep that its statement's `axis` is. Those of one index have none.
std::ptrdiff_t sweep_axis(const Statement& statement, int axis) {
  return std::ranges::find_if(statement.splits,
                              [&](auto& split) { return !split.empty() && axis-- == 0; }) -
         statement.splits.begin();
}

}  // namespace

Routine::Routine(const Group& group, const Setting& setting)
    : op_(group.first().op),
      zero_wins_(group.first().zero_wins),
      plain_products_(setting.plain_products) {
  const Statement& statement = group.first();
  ScalarProgram program;
  ViewReader reader(program, setting.storage, setting.strides, setting.frame);
  const std::ptrdiff_t rows = group.has_rows ? sweep_axis(statement, group.members[0].axes[0]) : -1;
  // `axes` has the axis of the sweep for each of the source's.
  const auto view_of = [&](const Source& source, const std::vector<std::ptrdiff_t>& axes) {
    const Extents& shape = source.type.shape;
    Place first(shape.size(), reader.integer(0));
    View view{.dtype = source.type.dtype};
    for (std::size_t d = 0; d < shape.size(); ++d) {
      const bool is_rows = !axes.empty() && axes[d] == rows;
      first[d] = is_rows ? reader.slot(first_row_slot) : first[d];
      view.dims.push_back((is_rows ? reader.slot(row_count_slot) : reader.size(shape[d])).id);
    }
    const Location location = reader.locate(source, first);
    const Scalar offset = reader.offset_of(location);
    view.buffer = reader.number_of(location.buffer);
    view.offset = offset.id;
    for (std::size_t d = 0; d < shape.size(); ++d) {
      Place next = first;
      next[d] = next[d] + 1;
      view.strides.push_back((reader.offset_of(reader.locate(source, next)) - offset).id);
    }
    return view;
  };
  std::vector<std::vector<std::ptrdiff_t>> axes(statement.operands.size() + 1);
  if (op_ == nullptr) {
    const auto depth = std::ssize(statement.sweep.extents) - 1;
    for (std::ptrdiff_t axis = 0; axis < depth; ++axis) {
      axes[2].push_back(axis);
    }
    axes[0] = axes[2];
    axes[1] = part(axes[2], axes[2].size() - statement.operands[1]->type.shape.size());
    axes[0].back() = axes[1].end()[-2] = depth;
    adds_ = setting.storage.is_total(statement.target()->buffer);
  }
  for (std::size_t k = 0; k < statement.operands.size(); ++k) {
    operands_.push_back(view_of(*statement.operands[k], axes[k]));
  }
  for (const Source* target : statement.targets) {
    targets_.push_back(view_of(*target, axes.back()));
  }
  steps_ = program.steps();
  slots_ = std::move(reader.slots);
  for (const Buffer* buffer : reader.buffers) {
    buffers_.push_back(setting.frame.address_of(buffer));
  }
}

CallRoutine Routine::call(std::int64_t number) const {
  CallRoutine call{number, buffers_, {}};
  for (const View& target : targets_) {
    call.writes.push_back(buffers_[target.buffer]);
  }
  return call;
}

void Routine::interpret(const std::int64_t* frame, std::vector<std::int64_t>& values) const {
  values.resize(steps_.size());
  for (std::size_t id = 0; id < steps_.size(); ++id) {
    const auto& [primitive, dtype, operands, bits] = steps_[id];
    const std::int64_t a = operands[0] >= 0 ? values[operands[0]] : 0;
    const std::int64_t b = operands[1] >= 0 ? values[operands[1]] : 0;
    switch (primitive) {
      case Primitive::number:
        values[id] = frame[slots_[bits]];
        break;
      case Primitive::read:
        values[id] = reinterpret_cast<const std::int64_t*>(pointer_to(buffers_[bits], frame))[a];
        break;
      case Primitive::literal:
        values[id] = static_cast<std::int64_t>(bits);
        break;
      default:
        values[id] = primitive == Primitive::add        ? a + b
                     : primitive == Primitive::subtract ? a - b
                                                        : a * b;
    }
  }
}

std::byte* Routine::start_of(const View& view, const std::int64_t* frame,
                             const std::vector<std::int64_t>& values) const {
  return pointer_to(buffers_[view.buffer], frame) +
         values[view.offset] * static_cast<std::int64_t>(size_of(view.dtype));
}

void Routine::evaluate(const std::int64_t* frame, const std::vector<std::int64_t>& values) const {
  const auto tensor_of = [&](const View& view) {
    return Tensor::borrow(start_of(view, frame, values), view.dtype,
                          chosen_values(view.dims, values), chosen_values(view.strides, values));
  };
  Tensors inputs(operands_.size());
  Tensors targets(targets_.size());
  std::ranges::transform(operands_, inputs.begin(), tensor_of);
  std::ranges::transform(targets_, targets.begin(), tensor_of);
  TensorTypes types;
  for (const Tensor& target : targets) {
    types.push_back({target.dtype(), target.dims()});
  }
  const Tensors outputs = evaluate_op(*op_, std::move(inputs), types);
  for (std::size_t k = 0; k < targets.size(); ++k) {
    targets[k].assign(outputs[k].dense(op_->name()));
  }
}

// Returns whether a zero may have failed to win.
template <class T>
bool Routine::multiply(const std::int64_t* frame, const std::vector<std::int64_t>& values) const {
  const std::array views{&operands_[0], &operands_[1], &targets_[0]};
  std::array<Matrix<T>, 3> first;
  std::ranges::transform(views, first.begin(), [&](const View* view) {
    return Matrix<T>{reinterpret_cast<T*>(start_of(*view, frame, values)),
                     values[view->dims.end()[-2]], values[view->dims.back()],
                     values[view->strides.end()[-2]], values[view->strides.back()]};
  });
  // Members that share the right operand, and whose rows are evenly spaced, are one tall product.
  std::size_t batch = views[0]->dims.size() - 2;
  const auto stride = [&](std::size_t k, std::size_t axis) {
    return views[k]->dims.size() > 2 ? values[views[k]->strides[axis]] : 0;
  };
  for (; batch > 0 && stride(1, batch - 1) == 0; --batch) {
    const std::int64_t members = values[views[0]->dims[batch - 1]];
    for (const std::size_t k : {0, 2}) {
      first[k].row_stride = first[k].rows == 1 ? stride(k, batch - 1) : first[k].row_stride;
    }
    const auto stacks = [&](std::size_t k) {
      return stride(k, batch - 1) == first[k].rows * first[k].row_stride;
    };
    if (members > 1 && !(stacks(0) && stacks(2))) {
      break;
    }
    first[0].rows = first[2].rows *= members;
  }
  std::int64_t count = 1;
  for (std::size_t axis = 0; axis < batch; ++axis) {
    count *= values[views[0]->dims[axis]];
  }
  bool has_nan = false;
  for (std::int64_t member = 0; member < count; ++member) {
    std::array<Matrix<T>, 3> own = first;
    std::int64_t rest = member;
    for (std::size_t axis = batch; axis-- > 0;) {
      const std::int64_t length = values[views[0]->dims[axis]];
      for (std::size_t k = 0; k < own.size(); ++k) {
        own[k].data += rest % length * stride(k, axis);
      }
      rest /= length;
    }
    const NanPolicy policy = !zero_wins_       ? NanPolicy::ignore
                             : plain_products_ ? NanPolicy::report
                                               : NanPolicy::zero_wins;
    has_nan = multiply_strided(own[0], own[1], own[2], adds_, policy) || has_nan;
  }
  return has_nan;
}

std::int64_t Routine::run(const std::int64_t* frame) const {
  thread_local std::vector<std::int64_t> kept;
  std::vector<std::int64_t> values = std::move(kept);
  interpret(frame, values);
  bool is_spoiled = false;
  if (op_ != nullptr) {
    evaluate(frame, values);
  } else {
    is_spoiled = dispatch_floating(targets_[0].dtype,
                                   [&]<class T>(T) { return multiply<T>(frame, values); });
  }
  kept = std::move(values);
  return is_spoiled ? product_spoiled : 0;
}

}  // namespace pullback::detail::compiler

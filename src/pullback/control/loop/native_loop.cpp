#include "pullback/control/loop/native_loop.h"

#include <algorithm>
#include <utility>

#include "pullback/control/loop/native_step.h"
#include "pullback/core/host.h"
#include "pullback/core/lists.h"

namespace pullback::detail {
namespace {

// At most a millisecond or two of work.
constexpr std::int64_t steps_between_polls = 1024;

// A gather from a table of any strides, element by element.
class RowCopy {
 public:
  RowCopy(const NativeStep::Lookup& ports, const Tensor& table, const Tensor& rows)
      : ports_(ports),
        length_(table.dim(ports.axis)),
        stride_(table.stride(ports.axis)),
        dtype_(table.dtype()) {
    for (std::int64_t element = 0; element < rows.size(); ++element) {
      Source& source = sources_.emplace_back();
      for (int axis = 0; axis < rows.rank(); ++axis) {
        const std::int64_t place = element / rows.stride(axis) % rows.dim(axis);
        source.index += axis == ports.axis ? place : 0;
        source.offset += axis == ports.axis ? 0 : place * table.stride(axis);
      }
    }
  }

  // False if an index is too large, for which some check has failed.
  bool operator()(void* const* pointers) const {
    return dispatch(dtype_, [&]<class T>(T) {
      const auto* table = static_cast<const T*>(pointers[ports_.table_port]);
      const auto* indices = static_cast<const std::int64_t*>(pointers[ports_.indices_port]);
      auto* to = static_cast<T*>(pointers[ports_.rows_port]);
      for (const Source& source : sources_) {
        const auto index = std::max<std::int64_t>(indices[source.index], 0);  // For `no_slice`.
        if (index >= length_) {
          return false;
        }
        *to++ = table[source.offset + index * stride_];
      }
      return true;
    });
  }

 private:
  // Which of the indices an element goes by, and where it lies within that slice.
  struct Source {
    std::int64_t index = 0;
    std::int64_t offset = 0;
  };

  NativeStep::Lookup ports_;
  std::int64_t length_;
  std::int64_t stride_;
  DType dtype_;
  std::vector<Source> sources_;
};

// Kernels load small arrays, in row-major order. A large one is only ever a table.
bool can_be_read(const Tensor& x) {
  return x.is_contiguous() || x.size() > NativeStep::max_elements;
}

// The memory behind the ports, for one run of a loop.
class Driver {
 public:
  Driver(const NativeStep& step, LoopState& state)
      : step_(step),
        number_(state.number()),
        direction_(state.reverse ? -1 : 1),
        pointers_{nullptr, status_, &number_},
        buffers_(pointers_.size()) {
    const std::size_t carries = step.layout.carries;
    for (std::size_t i = 0; i < state.operands.size(); ++i) {
      Tensor& x = state.operands[i];
      if (i < carries) {
        add(x = x.copy());
      } else if (i < carries + step.layout.xs) {
        add_rows(x);
      } else {
        add(x);
      }
    }
    std::for_each(step.tables.begin(), step.tables.end(), [this](const Tensor& x) { add(x); });
    for (const TensorType& type : step.scratch) {
      add(Tensor::empty(type));
    }
    std::for_each(state.ys.begin(), state.ys.end(), [this](const Tensor& y) { add_rows(y); });
    for (Tensor& sum : state.sums) {
      add(sum = sum.copy());
    }
    for (const NativeStep::Stage& stage : step.stages) {
      std::vector<RowCopy>& copies = copies_.emplace_back();
      for (const NativeStep::Lookup& lookup : stage.lookups) {
        copies.emplace_back(lookup, buffers_[lookup.table_port], buffers_[lookup.rows_port]);
      }
    }
  }

  // Returns how many it took, which is fewer if a check has failed or the loop has ended.
  std::int64_t take_steps(std::int64_t most) {
    void** const pointers = pointers_.data();
    const NativeStep::Stage& last = step_.stages.back();
    const bool looks_up = step_.stages.size() > 1;
    std::int64_t taken = 0;
    while (taken < most && !ended() && (!looks_up || look_up())) {
      run(last);
      if (status_[0]) {
        break;
      }
      ++taken;
      number_ += direction_;
      for (const auto& [port, bytes] : moving_) {
        pointers[port] = static_cast<std::byte*>(pointers[port]) + bytes;
      }
    }
    return taken;
  }

  [[nodiscard]] bool ended() const { return !status_[0] && !status_[1]; }

 private:
  void run(const NativeStep::Stage& stage) {
    // NOLINTNEXTLINE(cppcoreguidelines-pro-type-const-cast): the port is only read.
    pointers_[NativeStep::constants_port] = const_cast<double*>(stage.constants.data());
    stage.kernel.run(pointers_.data(), 1);
  }

  bool look_up() {
    for (std::size_t level = 0; level + 1 < copies_.size(); ++level) {
      run(step_.stages[level]);
      for (const RowCopy& copy : copies_[level]) {
        if (!copy(pointers_.data())) {
          return false;
        }
      }
    }
    return true;
  }

  void add(const Tensor& x) {
    pointers_.push_back(buffers_.emplace_back(can_be_read(x) ? x : x.copy()).mutable_data());
  }

  // A port that moves on by a row at each step.
  void add_rows(const Tensor& all) {
    const auto row_at = [this](const Tensor& x) {
      return x.view(part(x.dims(), 1), part(x.strides(), 1), number_ * x.stride(0));
    };
    const Tensor packed = can_be_read(row_at(all)) ? all : all.copy();
    const auto item_bytes = static_cast<std::int64_t>(size_of(all.dtype()));
    moving_.emplace_back(pointers_.size(), direction_ * packed.stride(0) * item_bytes);
    add(row_at(packed));
  }

  const NativeStep& step_;
  bool status_[2] = {false, true};
  std::int64_t number_;
  std::int64_t direction_;
  std::vector<void*> pointers_;
  Tensors buffers_;
  std::vector<std::pair<std::size_t, std::int64_t>> moving_;  // A port, and its bytes for a step.
  std::vector<std::vector<RowCopy>> copies_;                  // By stage.
};

}  // namespace

std::optional<NativeLoop> NativeLoop::compile(const Graph& graph, const LoopLayout& layout) {
  std::optional<NativeStep> step = compile_step(graph, layout);
  if (!step) {
    return std::nullopt;
  }
  return NativeLoop(std::make_shared<const NativeStep>(*std::move(step)));
}

void NativeLoop::advance(LoopState& state) const {
  Driver driver(*step_, state);
  for (std::int64_t taken = steps_between_polls; taken == steps_between_polls;) {
    host::poll_interrupt();
    taken = driver.take_steps(std::min(steps_between_polls, state.steps - state.taken));
    state.taken += taken;
  }
  if (driver.ended()) {
    state.steps = state.taken;
  }
}

std::string NativeLoop::describe() const {
  const Graph& graph = step_->graph;
  std::string lines = text("inputs ", declarations_text(graph, graph.inputs), "\n");
  for (const Instruction& instruction : graph.instructions) {
    lines += text(to_text(graph, instruction), "\n");
  }
  return text(lines, "outputs ", values_text(graph, graph.outputs), "\n");
}

}  // namespace pullback::detail

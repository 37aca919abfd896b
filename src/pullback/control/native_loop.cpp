#include "pullback/control/native_loop.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "pullback/control/lists.h"
#include "pullback/control/native_step.h"
#include "pullback/core/host.h"

namespace pullback::detail {
namespace {

// At most a millisecond or two of work.
constexpr std::int64_t steps_between_polls = 1024;

// A gather, with the table seen as (outer, length, row).
struct RowCopy {
  NativeStep::Lookup ports;
  std::int64_t outer = 0;
  std::int64_t length = 0;
  std::int64_t count = 0;
  std::size_t row_bytes = 0;

  // False if an index is too large. The last kernel finds the check that it fails.
  bool operator()(void* const* pointers) const {
    const auto* table = static_cast<const std::byte*>(pointers[ports.table_port]);
    const auto* indices = static_cast<const std::int64_t*>(pointers[ports.indices_port]);
    auto* to = static_cast<std::byte*>(pointers[ports.rows_port]);
    for (std::int64_t block = 0; block < outer; ++block) {
      for (std::int64_t k = 0; k < count; ++k, to += row_bytes) {
        const std::int64_t index = std::max<std::int64_t>(indices[k], 0);  // For `no_slice`.
        if (index >= length) {
          return false;
        }
        const std::byte* from = table + (block * length + index) * row_bytes;
        row_bytes == sizeof(double) ? std::memcpy(to, from, sizeof(double))
                                    : std::memcpy(to, from, row_bytes);
      }
    }
    return true;
  }
};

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
        add(x.contiguous());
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
        copies.push_back(row_copy(lookup));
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
    pointers_.push_back(x.mutable_data());
    buffers_.push_back(x);
  }

  // A port that moves on by a row at each step.
  void add_rows(const Tensor& all) {
    const auto row_at = [this](const Tensor& x) {
      return x.view(part(x.dims(), 1), part(x.strides(), 1), number_ * x.stride(0));
    };
    const Tensor packed = row_at(all).is_contiguous() ? all : all.copy();
    const auto item_bytes = static_cast<std::int64_t>(size_of(all.dtype()));
    moving_.emplace_back(pointers_.size(), direction_ * packed.stride(0) * item_bytes);
    add(row_at(packed));
  }

  [[nodiscard]] RowCopy row_copy(const NativeStep::Lookup& lookup) const {
    const Tensor& table = buffers_[lookup.table_port];
    return {lookup, element_count(part(table.dims(), 0, lookup.axis)), table.dim(lookup.axis),
            buffers_[lookup.indices_port].size(),
            element_count(part(table.dims(), lookup.axis + 1)) * size_of(table.dtype())};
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

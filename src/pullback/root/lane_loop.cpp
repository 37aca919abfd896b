#include "pullback/root/lane_loop.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <utility>

#include "pullback/compiler/members.h"
#include "pullback/core/host.h"
#include "pullback/core/thread_pool.h"
#include "pullback/ir/scalar.h"
#include "pullback/root/iterate.h"

namespace pullback::detail {
namespace {

constexpr int going_row = 0;
constexpr int failed_row = 1;
constexpr int first_input_row = 2;

// About 50 microseconds of a small problem.
constexpr std::int64_t members_per_task = 512;

// The rows of one pack of members. Spare lanes repeat the last member.
class Pack {
 public:
  Pack(const Kernel& kernel, int rows)
      : kernel_(kernel), lanes_(kernel.lanes), rows_(static_cast<std::size_t>(rows * lanes_)) {}

  // `inputs` have a row for each member.
  void load(const Tensors& inputs, std::int64_t first) {
    std::fill_n(rows_.begin(), first_input_row * lanes_, 0);
    double* to = rows_.data() + first_input_row * lanes_;
    for (const Tensor& x : inputs) {
      const std::int64_t last = x.dim(0) - 1;
      const std::int64_t stride = x.stride(0);
      dispatch(x.dtype(), [&]<class T>(T) {
        for (std::int64_t i = 0; i < x.dim(1); ++i) {
          const T* from = x.data<T>() + i * x.stride(1);
          for (std::int64_t lane = 0; lane < lanes_; ++lane) {
            *to++ = repacked<double>(from[std::min(first + lane, last) * stride]);
          }
        }
      });
    }
  }

  // Returns whether all checks held.
  bool run() {
    void* const ports[] = {rows_.data(), nullptr};
    kernel_.run(ports, 1);
    while (any_in(going_row)) {
      host::poll_interrupt();
      kernel_.run(ports, 1);
    }
    return !any_in(failed_row);
  }

  void store(const Tensors& outputs, std::int64_t first, std::int64_t members) const {
    const double* from = rows_.data() + first_input_row * lanes_;
    const std::int64_t count = std::min(lanes_, members - first);
    for (const Tensor& y : outputs) {
      const std::int64_t size = y.size() / members;
      dispatch(y.dtype(), [&]<class T>(T) {
        for (std::int64_t i = 0; i < size; ++i, from += lanes_) {
          for (std::int64_t lane = 0; lane < count; ++lane) {
            y.mutable_data<T>()[(first + lane) * size + i] = repacked<T>(from[lane]);
          }
        }
      });
    }
  }

 private:
  [[nodiscard]] bool any_in(int row) const {
    const double* first = rows_.data() + row * lanes_;
    return std::any_of(first, first + lanes_, [](double flag) { return flag != 0; });
  }

  const Kernel& kernel_;
  std::int64_t lanes_;
  std::vector<double> rows_;
};

// Stores the next state in the lanes that are still going. Those in which a check failed retreat.
void store_step(ScalarProgram& body, const ScalarArrays& state, const ScalarArrays& next,
                std::int64_t max_steps) {
  const auto slot = [&](Slot which) { return state[which].elements[0]; };
  const Scalar active = slot(status_slot) == 0;
  const Scalar steps = slot(steps_slot) + 1;
  const std::array retreated{select(steps < max_steps, slot(status_slot), out_of_steps), steps,
                             slot(retreat_slot) * retreat_factor};
  const Scalar advances = active & ~body.failed();
  Scalar status;
  int row = first_input_row;
  for (std::size_t k = 0; k < next.size(); ++k) {
    for (std::size_t i = 0; i < next[k].elements.size(); ++i) {
      const Scalar old = state[k].elements[i];
      const Scalar otherwise = k < retreated.size() ? select(active, retreated[k], old) : old;
      const Scalar value = select(advances, next[k].elements[i], otherwise);
      status = k == status_slot ? value : status;
      body.store(0, row++, packed(value));
    }
  }
  const Scalar failed =
      (body.load(0, failed_row) != 0) | (active & body.failed() & (slot(retreat_slot) == 0));
  body.store(0, failed_row, packed(failed));
  body.store(0, going_row, packed(~failed & (status == 0)));
}

}  // namespace

std::optional<LaneLoop> LaneLoop::unroll(const Graph& graph, std::int64_t max_steps,
                                         std::int64_t step_budget) {
  const std::optional<TensorTypes> types = known_types(graph, graph.inputs);
  MemberLayout layout{.ports = {first_input_row}, .inputs = {}};
  for (const TensorType& type : types.value_or(TensorTypes())) {
    layout.inputs.push_back({0, layout.ports[0]});
    layout.ports[0] += element_count(type.dims);
  }
  if (!types || layout.ports[0] > step_budget) {
    return std::nullopt;
  }
  const std::shared_ptr<MemberProgram> step = compile(graph, layout, {step_budget});
  if (step == nullptr || !step->constants.empty()) {
    return std::nullopt;
  }
  ScalarArrays state;
  for (std::size_t k = 0; k < step->outputs.size(); ++k) {
    state.push_back(load_packed(step->program, layout.inputs[k], (*types)[k]));
  }
  store_step(step->program, state, step->outputs, max_steps);
  LaneLoop loop;
  loop.body_ = {step, &step->program};
  loop.outputs_ = state.size();
  loop.kernels_ = std::make_shared<std::array<Lazy<Kernel>, 2>>();
  return loop;
}

bool LaneLoop::run(const Tensors& inputs, const Tensors& outputs) const {
  const std::int64_t members = inputs[0].size();
  const int lanes = members == 1 ? 1 : native_lanes(DType::float64);
  const Kernel& kernel = (*kernels_)[members == 1 ? 0 : 1].get(
      [&] { return compile_kernel(*body_, {.lanes = lanes}); });
  Tensors by_member;
  for (const Tensor& x : inputs) {
    by_member.push_back(x.reshaped({members, x.size() / members}));
  }
  std::atomic<bool> ok = true;
  parallel_for((members + members_per_task - 1) / members_per_task, [&](std::int64_t task) {
    Pack pack(kernel, body_->ports()[0].count);
    const std::int64_t end = std::min(members, (task + 1) * members_per_task);
    for (std::int64_t first = task * members_per_task; first < end; first += lanes) {
      pack.load(by_member, first);
      if (!pack.run()) {
        ok = false;
      }
      pack.store(outputs, first, members);
    }
  });
  return ok;
}

ScalarArrays LaneLoop::emit(ScalarProgram& program, const ScalarArrays& inputs) const {
  const std::int64_t members = std::ssize(inputs[0].elements);
  ScalarArrays outputs;
  for (std::size_t k = 0; k < outputs_; ++k) {
    outputs.push_back({inputs[k].type, {}});
  }
  for (std::int64_t member = 0; member < members; ++member) {
    std::vector<Scalar> rows(first_input_row, program.literal(DType::float64, 0));
    rows[going_row] = program.literal(DType::float64, 1);
    for (const ScalarArray& input : inputs) {
      const std::int64_t size = std::ssize(input.elements) / members;
      for (std::int64_t i = 0; i < size; ++i) {
        rows.push_back(packed(input.elements[member * size + i]));
      }
    }
    rows = program.iterate(body_, rows);
    const Scalar failed = rows[failed_row] != 0;
    program.fail_if(failed);
    auto row = rows.begin() + first_input_row;
    for (ScalarArray& output : outputs) {
      for (std::int64_t i = 0; i < element_count(output.type.dims) / members; ++i) {
        output.elements.push_back(unpacked(*row++, output.type.dtype));
      }
    }
  }
  return outputs;
}

}  // namespace pullback::detail

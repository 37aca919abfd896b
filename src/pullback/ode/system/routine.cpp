#include "pullback/ode/system/routine.h"

#include <algorithm>
#include <atomic>
#include <cstring>
#include <limits>
#include <utility>

#include "pullback/ode/lanes/vector_math.h"
#include "pullback/ode/model/lookups.h"
#include "pullback/ode/system/counts.h"
#include "pullback/transforms/simplify.h"

namespace pullback::detail::integration {
namespace {

constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();

// With fewer, the search for NaN costs what plain products save.
constexpr int fewest_chains = 24;

std::atomic<Index> steps_built = 0;

// Runs `work`. If that fails because of the numbers it was given, which a trial step may well
// cause, keeps the error and returns false.
template <class Work>
bool succeeds(std::exception_ptr& kept, const Work& work) {
  try {
    work();
    return true;
  } catch (const Error& error) {
    const ErrorKind kind = error.kind();
    if (kind != ErrorKind::index && kind != ErrorKind::linalg && kind != ErrorKind::root &&
        kind != ErrorKind::solve && kind != ErrorKind::value) {
      throw;
    }
    kept = kept != nullptr ? kept : std::current_exception();
    return false;
  }
}

// Whether the values of `lanes` have been made, and no lane's modes have changed since.
bool is_current(const Hoisted& hoisted, const double* modes, Mask lanes) {
  return (lanes & ~hoisted.made) == 0 &&
         std::memcmp(hoisted.modes.data(), modes, hoisted.modes.size() * sizeof(double)) == 0;
}

Tensor read_lane(const TensorType& type, const double* rows, int width) {
  Tensor tensor = Tensor::empty(type);
  copy_strided(tensor.mutable_data<double>(), 1, rows, width, tensor.size());
  return tensor;
}

Tensor plain(const Tensor& tensor) { return tensor.dense("ode.solve").contiguous(); }

// Adds `count` slices along an axis to the cotangent of a parameter. `value(i)` is element i of the
// slices, and `index(k)` the place of slice k.
template <class Value, class Place>
void scatter(Parameters& parameters, int lane, const Contribution& contribution, Index count,
             const Value& value, const Place& index) {
  const ParameterSlot& slot = parameters.layout.slots[contribution.slot];
  const Dims& dims = slot.type.dims;
  Index inner = 1;
  for (std::size_t axis = contribution.axis + 1; axis < dims.size(); ++axis) {
    inner *= dims[axis];
  }
  const Index length = dims[contribution.axis];
  Index next = 0;
  for (Index first = 0; first < slot.size; first += length * inner) {
    for (Index k = 0; k < count; ++k) {
      const Index place = index(k);  // It may be `no_slice`.
      for (Index i = 0; i < inner && place >= 0 && place < length; ++i) {
        parameters.cotangents.at(slot.cotangent_row + first + place * inner + i, lane) +=
            value(next + i);
      }
      next += inner;
    }
  }
}

template <class T>
void add_dense(double* sums, int width, const T* values, Index count) {
  if (width == 1) {
#pragma omp simd
    for (Index i = 0; i < count; ++i) {
      sums[i] += values[i];
    }
    return;
  }
  for (Index i = 0; i < count; ++i) {
    sums[i * width] += values[i];
  }
}

void add_contributions(const std::vector<Contribution>& contributions, const Tensor* next,
                       Parameters& parameters, int lane) {
  for (const Contribution& contribution : contributions) {
    const Tensor values = plain(*next++);
    dispatch_floating(values.dtype(), [&]<class T>(T) {
      if (contribution.axis < 0) {
        const Index row = parameters.layout.slots[contribution.slot].cotangent_row;
        add_dense(parameters.cotangents.row(row) + lane, parameters.width, values.data<T>(),
                  values.size());
        return;
      }
      const Tensor indices = plain(*next++);
      scatter(
          parameters, lane, contribution, indices.size(),
          [&](Index i) { return values.data<T>()[i]; },
          [&](Index k) { return indices.data<Index>()[k]; });
    });
  }
}

}  // namespace

Index routine_steps_built() { return steps_built; }

Routine::Routine(Blueprint blueprint, const ParameterLayout& layout, StepBudget budget,
                 std::unique_ptr<const Lowered> lowered)
    : blueprint_(std::move(blueprint)),
      input_types_(fixed_types(blueprint_.graph, blueprint_.graph.inputs)),
      output_types_(fixed_types(blueprint_.graph, blueprint_.graph.outputs)) {
  steps_built += std::ssize(blueprint_.graph.types);
  lowered_ = std::move(lowered);
  if (lowered_ == nullptr) {
    blueprint_.graph = simplify(blueprint_.graph);
    lowered_ = lower(blueprint_, layout, budget);
  }
  if (lowered_ == nullptr && blueprint_.masks_lookups) {
    if (std::optional<Graph> graph = with_masked_lookups(blueprint_.graph)) {
      Blueprint masked = blueprint_;
      masked.graph = *std::move(graph);
      lowered_ = lower(masked, layout, budget);
    }
  }
  if (lowered_ == nullptr) {
    return;
  }
  steps_built += std::ssize(lowered_->program().steps());
  prepare_runners();
  if (blueprint_.is_hot) {
    const auto& steps = lowered_->program().steps();
    const auto is_chain = [](const auto& step) { return step.primitive == Primitive::chain; };
    tries_plain_products_ = std::count_if(steps.begin(), steps.end(), is_chain) >= fewest_chains;
    output_rows_ = blueprint_.outputs[0] * element_count(output_types_[0].dims);
  }
}

void Routine::prepare_runners() {
  const ScalarProgram* program = &lowered_->program();
  if (blueprint_.has_modes && element_count(input_types_[1].dims) > 0) {
    const int extra = static_cast<int>(program->ports().size()) - extra_ports;
    const int steady[] = {1, extra + values_port, extra + hoisted_port, extra + constants_port};
    shared_ = with_shared_pieces(*program, steady);
    program = shared_ != nullptr ? shared_.get() : program;
    if (blueprint_.is_hot && !lowered_->prelude) {
      split_ = split_off_steady(*program, steady, extra + hoisted_port);
    }
  }
  if (split_.steady != nullptr) {
    steady_runner_.emplace(*split_.steady, blueprint_.free_steps);
  }
  runner_.emplace(split_.moving != nullptr ? *split_.moving : *program, blueprint_.free_steps);
}

void Routine::run(Buffers buffers, Parameters& parameters, Mask lanes) const {
  const int width = parameters.width;
  if (lowered_ == nullptr || parameters.explains) {
    for (int lane = 0; lane < width; ++lane) {
      if (!has(lanes, lane)) {
        fill_outputs(buffers.begin(), width, lane, 0);
      } else if (!succeeds(parameters.errors[lane],
                           [&] { run_plan(buffers.begin(), parameters, lane); })) {
        fill_outputs(buffers.begin(), width, lane, not_a_number);
      }
    }
    return;
  }
  void* ports[max_ports];
  const Mask failed = bind(buffers, parameters, lanes, ports);
  if (steady_runner_) {
    run_steady(ports, parameters);
  }
  const bool can_repeat = blueprint_.contributions.empty();
  const bool plain = tries_plain_products_ && (can_repeat || parameters.allows_plain_sums);
  runner_->run(ports, width, plain);
  if (plain && can_repeat && has_nan(buffers.end()[-1], output_rows_ * width)) {
    runner_->run(ports, width, false);
  }
  for (const int lane : lanes_of(failed)) {
    fill_outputs(buffers.begin(), width, lane, not_a_number);
  }
  if (lowered_->slice_rows > 0) {
    add_slices(static_cast<double*>(ports[buffers.size() + slices_port]), parameters, lanes);
  }
}

Mask Routine::bind(Buffers buffers, Parameters& parameters, Mask lanes, void** ports) const {
  for (const double* buffer : buffers) {
    *ports++ = const_cast<double*>(buffer);
  }
  ports[values_port] = parameters.values.data();
  ports[cotangents_port] = parameters.cotangents.data();
  ports[hoisted_port] = ports[slices_port] = nullptr;
  ports[constants_port] = const_cast<double*>(lowered_->code->constants.data());
  if (lowered_->prelude || lowered_->slice_rows > 0) {
    const Hoisted& hoisted = hoist(buffers.begin()[1], parameters, lanes);
    ports[hoisted_port] = hoisted.values.data();
    ports[slices_port] = hoisted.slices.data();
    return hoisted.failed & lanes;
  }
  return 0;
}

Hoisted& Routine::kept_in(Parameters& parameters) const {
  const int width = parameters.width;
  auto found = std::find_if(parameters.hoisted.begin(), parameters.hoisted.end(),
                            [this](const auto& entry) { return entry->routine == this; });
  if (found == parameters.hoisted.end()) {
    const Index rows =
        split_.steady != nullptr ? std::ssize(split_.steady->stores()) : lowered_->hoisted_rows;
    found = parameters.hoisted.insert(
        found, std::make_unique<Hoisted>(Hoisted{this, Rows(rows, width),
                                                 Rows(element_count(input_types_[1].dims), width),
                                                 Rows(lowered_->slice_rows, width)}));
  }
  return **found;
}

void Routine::run_steady(void** ports, Parameters& parameters) const {
  Hoisted& hoisted = kept_in(parameters);
  const auto* modes = static_cast<const double*>(ports[1]);
  const Mask all = only(parameters.width) - 1;
  ports[split_.steady->ports().size() - extra_ports + hoisted_port] = hoisted.values.data();
  if (!is_current(hoisted, modes, all)) {
    steady_runner_->run(ports, parameters.width, false);
    hoisted.modes.copy_from(modes);
    hoisted.made = all;
  }
}

Hoisted& Routine::hoist(const double* modes, Parameters& parameters, Mask lanes) const {
  const int width = parameters.width;
  Hoisted& hoisted = kept_in(parameters);
  const bool may_be_stale = lowered_->prelude && !is_current(hoisted, modes, lanes);
  for (const int lane : lanes_of(may_be_stale ? lanes : 0)) {
    bool current = has(hoisted.made, lane);
    for (Index row = 0; current && row < hoisted.modes.count(); ++row) {
      current = hoisted.modes.at(row, lane) == modes[row * width + lane];
    }
    if (current) {
      continue;
    }
    const auto make = [&] {
      Tensors inputs = parameters.tensors(lane);
      inputs.insert(inputs.begin(), read_lane(input_types_[1], modes + lane, width));
      Index row = 0;
      for (const Tensor& output : lowered_->prelude->run(std::move(inputs))) {
        pack(hoisted.values, row, lane, output.dtype(), plain(output).data(), output.size());
        row += output.size();
      }
    };
    const bool made = succeeds(parameters.errors[lane], make);
    hoisted.failed = made ? hoisted.failed & ~only(lane) : hoisted.failed | only(lane);
    hoisted.modes.copy_from(modes, lane);
    hoisted.made |= only(lane);
  }
  return hoisted;
}

void Routine::add_slices(const double* slices, Parameters& parameters, Mask lanes) const {
  const int width = parameters.width;
  std::size_t output = 0;
  for (const int count : blueprint_.outputs) {
    output += count;
  }
  for (const Contribution& contribution : blueprint_.contributions) {
    if (contribution.axis < 0) {
      ++output;
      continue;
    }
    const double* indices = slices + element_count(output_types_[output++].dims) * width;
    const Index count = element_count(output_types_[output++].dims);
    for (const int lane : lanes_of(lanes)) {
      scatter(
          parameters, lane, contribution, count, [&](Index i) { return slices[i * width + lane]; },
          [&](Index k) { return static_cast<Index>(indices[k * width + lane]); });
    }
    slices = indices + count * width;
  }
}

void Routine::run_plan(const double* const* buffers, Parameters& parameters, int lane) const {
  const int width = parameters.width;
  Tensors inputs;
  inputs.reserve(input_types_.size());
  for (const int count : blueprint_.inputs) {
    const double* rows = *buffers++ + lane;
    for (int block = 0; block < count; ++block) {
      inputs.push_back(read_lane(input_types_[inputs.size()], rows, width));
      rows += inputs.back().size() * width;
    }
  }
  const Tensors& tensors = parameters.tensors(lane);
  for (const int slot : blueprint_.slots) {
    inputs.push_back(tensors[slot]);
  }
  const Plan& plan = plan_.get([this] { return std::make_unique<Plan>(blueprint_.graph); });
  const Tensors outputs = plan.run(std::move(inputs));
  const Tensor* next = outputs.data();
  for (const int count : blueprint_.outputs) {
    double* rows = const_cast<double*>(*buffers++) + lane;
    for (int block = 0; block < count; ++block) {
      const Tensor output = plain(*next++);
      copy_strided(rows, width, output.data<double>(), 1, output.size());
      rows += output.size() * width;
    }
  }
  add_contributions(blueprint_.contributions, next, parameters, lane);
}

void Routine::fill_outputs(const double* const* buffers, int width, int lane, double value) const {
  buffers += blueprint_.inputs.size();
  auto type = output_types_.begin();
  for (const int count : blueprint_.outputs) {
    const Index rows = count * element_count(type->dims);
    copy_strided(const_cast<double*>(*buffers++) + lane, width, &value, 0, rows);
    type += count;
  }
}

}  // namespace pullback::detail::integration

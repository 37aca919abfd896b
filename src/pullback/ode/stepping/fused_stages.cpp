#include "pullback/ode/stepping/fused_stages.h"

#include <algorithm>
#include <map>
#include <numeric>

#include "pullback/ir/scalar.h"
#include "pullback/ode/system/program_tools.h"

namespace pullback::detail::integration {
namespace {

// In steps of a scalar program. The largest takes about 0.15 s to compile.
constexpr Index largest_kernel = 2000;
// How many steps a system takes first, for each in the kernel. A single short solve compiles none.
constexpr Index patience = 4;

// The kernel has the ports of f, with stacks in place of its vectors, and then four more.
enum Port : std::uint8_t {
  start_port,
  modes_port,
  inputs_port,
  slopes_port,
  inputs_bar_port,  // In reverse.
  end_port = Routine::max_ports - 4,
  step_port,
  proposal_bar_port,
  scratch_port,
};

using Vector = std::vector<Scalar>;

class Writer {
 public:
  Writer(const ScalarProgram& f, const Tableau& tableau, const StageSums& sums)
      : f_(f), tableau_(tableau), sums_(sums), rows_(f.ports()[inputs_port].count) {
    for (int port = 0; port < Routine::max_ports; ++port) {
      const bool is_own = port >= std::ssize(f.ports());
      program.add_port(is_own ? ScalarProgram::Port{.count = rows_} : f.ports()[port]);
    }
    step_ = program.load(step_port);
  }

  void write_forward() {
    const Vector state = load(inputs_port, 0);
    std::vector<Vector> slopes{load(slopes_port, 0)};
    Scalar total = program.literal(DType::float64, 0);
    for (int stage = 1; stage <= tableau_.end; ++stage) {
      const Vector input = combined(state, sums_.inputs[stage], slopes);
      slopes.push_back(call(stage, input, slopes_port));
      store(inputs_port, stage, input);
      store(slopes_port, stage, slopes.back());
      total =
          total + std::accumulate(slopes.back().begin() + 1, slopes.back().end(), slopes.back()[0]);
    }
    store(scratch_port, 0, {total});
  }

  void write_reverse() {
    const int last = tableau_.end;
    const int cotangents = inputs_bar_port + 1 + cotangents_port;
    std::vector<Vector> inputs_bar(tableau_.c.size());
    for (int stage = last + 1; stage < std::ssize(inputs_bar); ++stage) {
      inputs_bar[stage] = load(inputs_bar_port, stage);
    }
    const auto slope_bar = [&](int stage) {
      return combined(load(slopes_port, stage), sums_.input_readers[stage], inputs_bar);
    };
    for (int stage = last; stage > 0; --stage) {
      const auto plus_last = [&](const Vector& x, int port) {
        return stage == last ? added(x, load(port, 0)) : x;
      };
      assign(slopes_port, plus_last(slope_bar(stage), scratch_port));
      inputs_bar[stage] =
          plus_last(call(stage, load(inputs_port, stage), inputs_bar_port), proposal_bar_port);
      store(inputs_bar_port, stage, inputs_bar[stage]);
    }
    store(scratch_port, 0, slope_bar(0));
    for (const auto& [place, sum] : seen_) {
      if (place.first == cotangents) {
        program.store(cotangents, place.second, sum);
      }
    }
  }

  ScalarProgram program;

 private:
  // As `combine` rounds it.
  Vector combined(Vector base, const Combination& sum, const std::vector<Vector>& stack) {
    for (int i = 0; i < rows_; ++i) {
      Scalar total = program.literal(DType::float64, 0);
      for (int term = 0; term < sum.count; ++term) {
        total = total + sum.weights[term] * stack[sum.vectors[term]][i];
      }
      base[i] = base[i] + step_ * total;
    }
    return base;
  }

  static Vector added(Vector x, const Vector& y) {
    std::transform(x.begin(), x.end(), y.begin(), x.begin(), std::plus());
    return x;
  }

  // Copies f, and returns what it stores to `output`.
  Vector call(int stage, const Vector& input, int output) {
    const double c = tableau_.c[stage];
    assign(start_port, {c == 1 ? program.load(end_port) : program.load(start_port) + c * step_});
    assign(inputs_port, input);
    Vector copies;
    for (const ScalarProgram::Step& step : f_.steps()) {
      copies.push_back(copy(step, copies));
    }
    Vector result(rows_);
    for (const auto& [port, element, value] : f_.stores()) {
      (port == output ? result[element] : seen_[{port, element}]) = copies[value];
    }
    return result;
  }

  Scalar copy(const ScalarProgram::Step& step, const Vector& copies) {
    const std::pair place(step.operands[0], step.operands[1]);
    const bool is_seen = step.primitive == Primitive::load && seen_.contains(place);
    return is_seen ? seen_[place] : copy_step(program, step, copies);
  }

  void assign(int port, const Vector& values) {
    for (int i = 0; i < std::ssize(values); ++i) {
      seen_[{port, i}] = values[i];
    }
  }

  Vector load(int port, int stage) {
    program.resize_port(port, std::max(program.ports()[port].count, (stage + 1) * rows_));
    Vector values;
    for (int i = 0; i < rows_; ++i) {
      values.push_back(program.load(port, stage * rows_ + i));
    }
    return values;
  }

  void store(int port, int stage, const Vector& values) {
    program.resize_port(port, std::max(program.ports()[port].count, (stage + 1) * rows_));
    for (int i = 0; i < std::ssize(values); ++i) {
      program.store(port, stage * rows_ + i, values[i]);
    }
  }

  const ScalarProgram& f_;
  const Tableau& tableau_;
  const StageSums& sums_;
  const int rows_;
  Scalar step_;
  // What the next copy of f finds at a port and an element, in place of memory.
  std::map<std::pair<int, int>, Scalar> seen_;
};

// More than any limit, if f is not all straight-line code.
Index kernel_size(const Group& group, const Tableau& tableau, Sweep sweep) {
  constexpr Index too_large = largest_kernel + 1;
  const Lowered* f = group.system.routine(FormKind::slope, sweep).lowered();
  if (f == nullptr || f->prelude || f->slice_rows > 0 || group.system.rows == 0) {
    return too_large;
  }
  const auto& steps = group.system.routine(FormKind::slope, sweep).program().steps();
  const Index size = tableau.end * (std::ssize(steps) + tableau.end * group.system.rows);
  const auto is_loop = [](const auto& step) { return step.primitive == Primitive::iterate; };
  return size > largest_kernel || std::any_of(steps.begin(), steps.end(), is_loop) ? too_large
                                                                                   : size;
}

}  // namespace

FusedStages::FusedStages(Group& group, const Tableau& tableau, const StageSums& sums, Sweep sweep,
                         const Buffers& buffers)
    : group_(group), tableau_(tableau), sums_(sums), sweep_(sweep), buffers_(buffers) {}

bool FusedStages::suits(const Group& group, const Tableau& tableau, Sweep sweep) {
  return kernel_size(group, tableau, sweep) <= largest_kernel;
}

bool FusedStages::compile_if_due() {
  size_ = size_ > 0 ? size_ : kernel_size(group_, tableau_, sweep_);
  System::Fused& shared = group_.system.fused[sweep_ == Sweep::forward ? 0 : 1];
  if (size_ > largest_kernel || ++shared.steps_taken < patience * size_) {
    return false;
  }
  const Routine& f = group_.system.routine(FormKind::slope, sweep_);
  const Kernel& kernel =
      shared.kernels[std::countr_zero(static_cast<unsigned>(group_.width))].get([&] {
        Writer writer(f.program(), tableau_, sums_);
        if (sweep_ == Sweep::forward) {
          writer.write_forward();
        } else {
          writer.write_reverse();
        }
        return std::make_unique<Kernel>(compile_kernel(writer.program, {group_.width, true}));
      });
  const auto& [start, end, step, inputs, slopes, inputs_bar, scratch] = buffers_;
  const double* modes = group_.modes.data();
  if (sweep_ == Sweep::forward) {
    f.bind({start->values, modes, inputs, slopes}, group_.parameters, 0, ports_);
  } else {
    f.bind({start->values, modes, inputs, slopes, inputs_bar}, group_.parameters, 0, ports_);
  }
  ports_[end_port] = const_cast<double*>(end->values);
  ports_[step_port] = const_cast<double*>(step->values);
  ports_[scratch_port] = scratch;
  entry_ = kernel.run;
  return true;
}

void FusedStages::run(const double* proposal_bar) {
  ports_[proposal_bar_port] = const_cast<double*>(proposal_bar);
  entry_(ports_, 1);
}

}  // namespace pullback::detail::integration

#include "pullback/ode/system/program_runner.h"

#include <algorithm>
#include <functional>
#include <string>

#include "pullback/ode/system/program_tools.h"

namespace pullback::detail::integration {
namespace {

// A step takes 50 to 200 microseconds to compile, and under a nanosecond to interpret. So waiting
// this long costs about as much as compiling at once would have.
constexpr Index runs_that_repay = 150'000;
// What the shortest kernel costs to compile, in steps.
constexpr Index overhead_steps = 100;

}  // namespace

ProgramRunner::ProgramRunner(const ScalarProgram& program, Index free_steps) : program_(program) {
  const Index cost =
      std::ranges::count(needed_steps(program, /*plain_products=*/true), true) + overhead_steps;
  const Index owed = cost - free_steps;
  if (owed <= 0 || has_loop(program)) {
    return;
  }
  patience_ = runs_that_repay * owed / cost;
  // A solve outside `jit` writes its programs anew at each call, so equal ones count together.
  static const auto* const usages = new Recent<Usage, 64>;
  usage_ = usages->get({static_cast<Index>(std::hash<std::string>()(program.structure()))},
                       [] { return std::make_shared<Usage>(); });
}

void ProgramRunner::run_without_kernel(const Once<Kernel>& kernel, void* const* ports, int width,
                                       bool plain_products) const {
  if (patience_ > 0 && usage_->runs.fetch_add(width, std::memory_order_relaxed) < patience_) {
    interpreter_.get([this] { return std::make_unique<Interpreter>(program_); })
        .run(ports, width, plain_products);
    return;
  }
  const auto compile = [&] {
    return std::make_unique<Kernel>(compile_kernel(program_, {width, plain_products}));
  };
  kernel.get(compile).run(ports, 1);
}

}  // namespace pullback::detail::integration

#include "pullback/ode/describe.h"

#include <algorithm>
#include <utility>

#include "pullback/ode/system/call.h"

namespace pullback::detail::integration {

std::string describe_switches(const Model& model, const std::optional<TensorTypes>& inputs) {
  if (!model.switches) {
    return "switches are turned off\n";
  }
  if (!inputs || model.is_size != Flags(model.is_size.size())) {
    return "switches are found once the sizes are known\n";
  }
  const auto member_axes = std::ssize((*inputs)[is_active].dims);
  TensorTypes parameters;
  for (int source = model.first_parameter; source < model.sources(); ++source) {
    const auto& [dtype, dims] = (*inputs)[settings + source];
    parameters.push_back({dtype, {dims.begin() + member_axes, dims.end()}});
  }
  const Problem problem(model, (*inputs)[settings + start_state].dims.back(), parameters,
                        Tensors(parameters.size()), Sharpness::usual);
  std::string lines = problem.switch_guard_count == 0 ? "no switches\n" : "";
  for (const GuardGroup& group : problem.groups) {
    lines += text(group.first < problem.switch_guard_count ? "switch" : "event", " in ",
                  (group.dependence & on_state) != 0 ? "the state" : "time", ", ", group.count,
                  group.count == 1 ? " guard  " : " guards  ", group.line, "\n");
  }
  return lines +
         (problem.has_loose_kinks ? "kinks in large arrays are left to step control\n" : "");
}

}  // namespace pullback::detail::integration

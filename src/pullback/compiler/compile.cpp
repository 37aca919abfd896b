#include "pullback/compiler/compile.h"

#include <algorithm>

#include "pullback/compiler/lower/lowerer.h"
#include "pullback/compiler/run/native_region.h"

namespace pullback::detail {

using compiler::Buffer;

Stretch::Stretch(std::shared_ptr<const compiler::NativeRegion> native)
    : instructions_(native->region().instructions),
      native_(std::move(native)),
      inputs_(native_->sizes()) {
  const compiler::Region& region = native_->region();
  for (const Buffer* input : region.inputs) {
    inputs_.push_back(input->value);
  }
  for (const Buffer* output : region.outputs) {
    outputs_.push_back(output->value);
  }
  for (const compiler::Total& total : region.totals) {
    outputs_.push_back(total.result->value);
  }
}

bool Stretch::run(Tensors& values) const {
  const auto size_of = [&values](ValueId id) { return values[id].item<std::int64_t>(); };
  Tensors ports;
  ports.reserve(inputs_.size() + outputs_.size());
  for (const Buffer* input : native_->region().inputs) {
    ports.push_back(values[input->value]);
  }
  const std::size_t given = ports.size();
  if (!native_->accepts(ports, size_of)) {
    return false;
  }
  std::int64_t trouble = native_->run(ports, size_of, /*plain_products=*/true);
  if ((trouble & product_spoiled) != 0) {
    ports.resize(given);
    trouble = native_->run(ports, size_of, /*plain_products=*/false);
  }
  for (std::size_t k = 0; k < outputs_.size() && trouble == 0; ++k) {
    values[outputs_[k]] = std::move(ports[given + k]);
  }
  return trouble == 0;
}

std::string Stretch::describe() const { return native_->describe(); }

std::vector<Stretch> compile(const Graph& graph) {
  const auto flow = std::make_shared<compiler::Flow>();
  const compiler::Usage usage(graph);
  compiler::Lowerer lowerer(*flow, graph, usage);
  lowerer.lower();
  compiler::Buffers results;
  for (const ValueId id : graph.outputs) {
    include(results, lowerer.result(id)->roots);
  }
  flow->tasks = std::move(lowerer.tasks);
  std::vector<Stretch> stretches;
  for (compiler::Region& region : find_regions(*flow, results)) {
    if (region.statements.empty()) {
      stretches.emplace_back(std::move(region.instructions));
    } else {
      stretches.emplace_back(
          std::make_shared<const compiler::NativeRegion>(flow, std::move(region)));
    }
  }
  return stretches;
}

}  // namespace pullback::detail

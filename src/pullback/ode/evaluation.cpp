#include "pullback/ode/evaluation.h"

#include <memory>
#include <optional>
#include <utility>

#include "pullback/ode/adjoint/record.h"
#include "pullback/ode/adjoint/sweeps.h"
#include "pullback/ode/driver/integrator.h"
#include "pullback/ode/driver/probe.h"

namespace pullback::detail::integration {
namespace {

// The paths that a token names. They are solved for again if a copy of it has lost them.
class RecordedPaths {
 public:
  RecordedPaths(const Call& call, const Purpose& purpose, const Tensors& inputs,
                const Tensor& token) {
    if (find(call, token)) {
      return;
    }
    Dims ys = call.members;
    ys.insert(ys.end(), {call.outputs(), call.terms[start_state].size()});
    Dims report = call.members;
    report.push_back(Report::fields);
    const TensorTypes types{{DType::float64, ys},
                            {DType::float64, call.members},
                            {DType::int64, report},
                            {DType::int64, call.members}};
    find(call, evaluate_solve(call.model, purpose, inputs, types).back());
  }

  Paths paths;

 private:
  bool find(const Call& call, const Tensor& token) {
    record_ = std::static_pointer_cast<const Record>(token.owned());
    const MemberArray tokens(token, token.rank());
    paths.assign(call.count, nullptr);
    for (Index member = 0; member < call.count; ++member) {
      if (!*call.given[is_active].of<bool>(member)) {
        continue;
      }
      const Index place =
          record_ == nullptr ? -1 : *tokens.of<Index>(member) - record_->first_token;
      if (place < 0 || place >= std::ssize(record_->paths) || record_->paths[place].nodes.empty()) {
        return false;
      }
      paths[member] = &record_->paths[place];
    }
    return true;
  }

  std::shared_ptr<const Record> record_;
};

}  // namespace

Tensors evaluate_solve(const Model& model, const Purpose& purpose, const Tensors& inputs,
                       const TensorTypes& types) {
  Call call(model, inputs, model.sources(), purpose.order);
  const std::optional<Call> effects =
      purpose.order > 0 ? call_for_effects(call, purpose.sources) : std::nullopt;
  call.prepare(add_probe(call, purpose.order, purpose.sources));
  Tensors outputs{Tensor::empty(types[0]), Tensor::empty(types[1]), Tensor::empty(types[2]),
                  Tensor::zeros(types[3].dtype, types[3].dims)};
  std::shared_ptr<Record> record = purpose.order > 0 ? new_record(call.count) : nullptr;
  std::vector<Report> reports(call.count);
  integrate(call, effects ? &*effects : nullptr,
            {{outputs[0].mutable_data<double>()}, {outputs[1].mutable_data<double>()}},
            reports.data(), record != nullptr ? record->paths.data() : nullptr);
  static_assert(sizeof(Report) == Report::fields * sizeof(Index));
  for (Index member = 0; member < call.count; ++member) {
    std::memcpy(outputs[2].mutable_data<Index>() + member * Report::fields, &reports[member],
                sizeof(Report));
    outputs[3].mutable_data<Index>()[member] = record != nullptr ? record->first_token + member : 0;
  }
  if (record != nullptr) {
    outputs[3] = outputs[3].owning(std::move(record));
  }
  return outputs;
}

Tensors evaluate_tangents(const Model& model, const Purpose& purpose, const Derivative& derivative,
                          const Tensors& inputs, const TensorTypes& types) {
  Call call(model, inputs, derivative.terms.size(), purpose.order);
  call.prepare(derivative);
  Tensors outputs;
  Results results;
  for (int block = 0; block < derivative.blocks(); ++block) {
    results.ys.push_back(outputs.emplace_back(Tensor::empty(types[0])).mutable_data<double>());
    outputs.push_back(Tensor::zeros(DType::float64, types[1].dims));
    results.end_times.push_back(outputs.back().mutable_data<double>());
  }
  sweep_forward(call, RecordedPaths(call, purpose, inputs, inputs.back()).paths, results);
  return outputs;
}

Tensors evaluate_adjoint(const Model& model, const Purpose& purpose, const Derivative& derivative,
                         const Tensors& inputs, const TensorTypes& types) {
  Call call(model, inputs, derivative.terms.size(), purpose.order);
  call.prepare(derivative);
  const std::size_t token = settings + derivative.terms.size();
  const int axes = static_cast<int>(call.members.size());
  AdjointIo exchange;
  for (std::size_t i = token + 1; i < inputs.size(); i += 2) {
    exchange.ys_bar.emplace_back(inputs[i], axes);
    exchange.end_times_bar.emplace_back(inputs[i + 1], axes);
  }
  Tensors outputs;
  for (const bool wanted : derivative.wanted) {
    if (wanted) {
      outputs.push_back(Tensor::zeros(types[outputs.size()].dtype, types[outputs.size()].dims));
    }
    exchange.terms_bar.push_back(wanted ? outputs.back() : Tensor());
  }
  sweep_back(call, RecordedPaths(call, purpose, inputs, inputs[token]).paths, exchange);
  return outputs;
}

}  // namespace pullback::detail::integration

// The changes of the inputs that a probe starts from.
#include <algorithm>
#include <cmath>
#include <utility>

#include "pullback/core/scattered.h"
#include "pullback/ode/driver/probe.h"

namespace pullback::detail::integration {
namespace {

MemberArray parameter_probe(const MemberArray& values, std::uint64_t seed) {
  return dispatch_floating(values.dtype(), [&]<class T>(T) {
    return values.mapped<T>([&](const T* value, T* tangent) {
      for (Index i = 0; i < values.size(); ++i) {
        const double size = std::abs(value[i]);
        tangent[i] =
            static_cast<T>((size != 0 && std::isfinite(size) ? size : 1) * scattered(seed + i));
      }
    });
  });
}

// A state has the size at which its two tolerances meet, if that is more than its own. Without
// either it moves by a small part of the largest. A time is weighted at its jump.
MemberArray start_probe(const Call& call, int source, std::uint64_t seed) {
  const MemberArray& values = call.terms[source];
  Dims dims = call.members;
  dims.push_back(values.size());
  const Tensor tangents = Tensor::empty(DType::float64, dims);
  double* tangent = tangents.mutable_data<double>();
  for (Index member = 0; member < call.count; ++member) {
    const double rtol = call.given[controls].of(member)[relative_tolerance];
    double largest = 0;
    for (Index i = 0; i < values.size() && source == start_state; ++i) {
      largest = std::max(largest, std::abs(values.of(member)[i]));
    }
    for (Index i = 0; i < values.size(); ++i) {
      const double scale = source != start_state
                               ? 1
                               : std::max(std::abs(values.of(member)[i]),
                                          call.given[absolute_tolerance].of(member)[i] / rtol);
      const double guess = largest > 0 ? 1e-3 * largest : 1;
      *tangent++ = (scale != 0 && std::isfinite(scale) ? scale : guess) * scattered(seed + i);
    }
  }
  return {tangents, static_cast<int>(call.members.size())};
}

}  // namespace

Derivative add_probe(Call& call, int order, const Flags& sources) {
  Derivative derivative = underived(call.model);
  derivative.order = order;
  std::uint64_t seed = 0;
  for (int level = 0; level < order; ++level) {
    for (int source = 0; source < call.model.sources(); ++source) {
      if (sources[source]) {
        derivative.terms.push_back({source, 1U << level});
        call.terms.push_back(source < call.model.first_parameter
                                 ? start_probe(call, source, seed)
                                 : parameter_probe(call.terms[source], seed));
        seed += call.terms.back().size();
      }
    }
  }
  return derivative;
}

std::optional<Call> call_for_effects(const Call& call, const Flags& sources) {
  bool has_inputs = false;
  for (int source = start_time; source < call.model.sources(); ++source) {
    has_inputs = has_inputs || (sources[source] && source != output_times);
  }
  if (!has_inputs || call.count == 0) {
    return std::nullopt;
  }
  Call effects = call;
  Derivative derivative = underived(call.model);
  derivative.wanted = sources;
  effects.prepare(derivative);
  return effects.system().can_transpose() ? std::optional(std::move(effects)) : std::nullopt;
}

}  // namespace pullback::detail::integration

#include "pullback/infer/sample.h"

#include <algorithm>
#include <random>

#include "pullback/core/host.h"
#include "pullback/graph/trace.h"
#include "pullback/infer/mixing.h"
#include "pullback/infer/sampling/schedule.h"
#include "pullback/infer/sampling/verdict.h"
#include "pullback/ops/reduce/reduce.h"

namespace pullback::infer {
namespace {

using detail::Chain;

constexpr std::int64_t most_chains = 1 << 16;
constexpr std::int64_t most_iterations = std::int64_t{1} << 40;
constexpr std::int64_t deepest = 30;

SampleOptions checked(SampleOptions options, const std::vector<Parameter>& parameters) {
  if (const auto* trace = pullback::detail::innermost_trace()) {
    throw TraceError("sample: it cannot run under `", trace->caller,
                     "`. It compiles and "
                     "differentiates the log density itself.");
  }
  const auto require = [](const char* name, std::int64_t given, std::int64_t least,
                          std::int64_t most) {
    if (given < least || given > most) {
      throw ValueError("sample: `", name, "` must be from ", least, " to ", most, ", but is ",
                       given, ".");
    }
  };
  require("chains", options.chains, 1, most_chains);
  require("tune", options.tune, 0, most_iterations);
  require("draws", options.draws, 1, most_iterations);
  require("max_depth", options.max_depth, 1, deepest);
  if (const auto target = options.target_accept; target && !(*target > 0 && *target < 1)) {
    throw ValueError("sample: `target_accept` must lie between 0 and 1, but is ", *target, ".");
  }
  for (const Parameter& parameter : parameters) {
    if (parameter.starts.size() > 1 && std::ssize(parameter.starts) != options.chains) {
      throw ValueError("sample: there are ", parameter.starts.size(), " starts for ",
                       options.chains, " chains.");
    }
  }
  if (!options.seed) {
    std::random_device entropy;
    options.seed = std::uniform_int_distribution<std::uint32_t>()(entropy);
  }
  return options;
}

// The length at which the chains that reach it hold the most draws.
std::int64_t best_length(const detail::Chains& chains) {
  std::vector<std::int64_t> lengths(chains.size());
  std::ranges::transform(chains, lengths.begin(), &Chain::draws);
  std::ranges::sort(lengths, std::greater());
  std::int64_t best = 0;
  for (std::int64_t k = 1; k < std::ssize(lengths); ++k) {
    best = lengths[k] * (k + 1) >= lengths[best] * (best + 1) ? k : best;
  }
  return lengths[best];
}

// The first `length` draws of some chains.
Array kept(const Tensor& all, const std::vector<std::int64_t>& chains, std::int64_t length) {
  Dims dims = all.dims();
  dims[0] = std::ssize(chains);
  dims[1] = length;
  if (dims == all.dims()) {
    return Array(all);
  }
  const Tensor part = Tensor::empty(all.dtype(), dims);
  dims[0] = 1;
  for (std::int64_t k = 0; k < std::ssize(chains); ++k) {
    part.view(dims, part.strides(), k * part.stride(0))
        .assign(all.view(dims, all.strides(), chains[k] * all.stride(0)));
  }
  return Array(part);
}

}  // namespace

struct Sampler::Run {
  SampleOptions options;
  detail::Density density;
  detail::Record record{options.chains, options.draws, density.space().size()};
  detail::Chains chains = {};
};

Sampler::Sampler(const ScalarFunction& log_density, const std::vector<Parameter>& parameters,
                 SampleOptions options)
    : run_(new Run{checked(std::move(options), parameters),
                   {log_density, detail::Space(parameters)}}) {
  const bool shares_start =
      std::ranges::all_of(parameters, [](auto& p) { return p.starts.size() == 1; });
  detail::Point start;
  for (std::int64_t k = 0; k < run_->options.chains; ++k) {
    if (k == 0 || !shares_start) {
      start = run_->density.start(k);
    }
    run_->chains.emplace_back(run_->density, run_->options, k, start, shares_start);
  }
}

Sampler::~Sampler() = default;

void Sampler::run() { run_chains(run_->chains, run_->record, run_->options); }

std::optional<Samples> Sampler::samples() const {
  const auto& [options, density, record, all_chains] = *run_;
  const std::int64_t length = best_length(all_chains);
  if (length == 0) {
    return std::nullopt;
  }
  std::vector<std::int64_t> numbers;
  std::vector<const Chain*> chains;
  for (std::int64_t k = 0; k < options.chains; ++k) {
    if (all_chains[k].draws() >= length) {
      numbers.push_back(k);
      chains.push_back(&all_chains[k]);
    }
  }
  const auto part = [&](const Tensor& all) { return kept(all, numbers, length); };
  const Array positions = part(record.positions);
  Samples samples;
  samples.seed = *options.seed;
  samples.draws = density.space().values(positions).parameters;
  for (const Array& draws : samples.draws) {
    const auto [rhat, ess, ess_tail] = mixing(draws);
    samples.rhat.push_back(rhat);
    samples.ess.push_back(ess);
    samples.ess_tail.push_back(ess_tail);
  }
  samples.transitions = {part(record.log_density), part(record.energy), part(record.acceptance),
                         part(record.step_size),   part(record.depth),  part(record.steps),
                         part(record.diverged)};
  samples.divergences = sum(samples.transitions.diverged).item<std::int64_t>();

  std::vector<std::string> faults = faults_of(samples, positions, chains, density);
  if (length < options.draws || std::ssize(chains) < options.chains) {
    faults.insert(faults.begin(),
                  text("The run was interrupted, and has kept ", length, " of ", options.draws,
                       " draws from ", chains.size(), " of ", options.chains, " chains."));
  }
  samples.ok = faults.empty();
  samples.message = samples.ok ? "The chains agree, and none diverged." : "";
  for (const std::string& fault : faults) {
    samples.message += text(samples.message.empty() ? "" : "\n", fault);
  }
  return samples;
}

Samples sample(const ScalarFunction& log_density, const std::vector<Parameter>& parameters,
               const SampleOptions& options) {
  Sampler sampler(log_density, parameters, options);
  sampler.run();
  return sampler.samples().value();
}

}  // namespace pullback::infer

#include "pullback/compiler/run/native_region.h"

#include <algorithm>
#include <atomic>
#include <bit>

#include "pullback/compiler/run/launch.h"
#include "pullback/compiler/run/totals.h"
#include "pullback/core/host.h"
#include "pullback/core/slices.h"
#include "pullback/core/text.h"
#include "pullback/core/thread_pool.h"

namespace pullback::detail::compiler {
namespace {

// A part is worth a thread from about 15 us. More than two are only for more cores than two.
constexpr double least_part_cycles = 4e4;
constexpr double usual_part_cycles = 2e5;
constexpr double most_parts = 32;
// To clear an element of a part's total, and to fold it into the first's.
constexpr double total_cycles = 2;
constexpr double most_share_of_totals = 0.05;
// An array with too many elements may never be stored, and only plain evaluation would refuse it.
constexpr double endless_cycles = 1e16;

void add_sizes(const Extents& shape, ValueIds& sizes) {
  for (const Extent& extent : shape) {
    if (!extent.is_fixed() && std::ranges::count(sizes, extent.value) == 0) {
      sizes.push_back(extent.value);
    }
  }
}

void add_sizes(const Statement& statement, ValueIds& sizes) {
  add_sizes(statement.axes, sizes);
  for (const auto* uses : {&statement.reads, &statement.writes}) {
    for (const Use& use : *uses) {
      add_sizes(use.buffer->type.shape, sizes);
    }
  }
  for (const Source* operand : statement.operands) {
    add_sizes(operand->type.shape, sizes);
  }
  for (const Statements& block : statement.blocks) {
    for (const Statement& inner : block) {
      add_sizes(inner, sizes);
    }
  }
}

auto lengths_by(SizeOf size_of) {
  return [size_of](const Extent& extent) {
    return static_cast<double>(extent.is_fixed() ? extent.fixed : size_of(extent.value));
  };
}

TensorType type_of(const Buffer& buffer, SizeOf size_of) {
  TensorType type{buffer.type.dtype, {}};
  type.dims.reserve(buffer.type.shape.size());
  for (const Extent& extent : buffer.type.shape) {
    type.dims.push_back(extent.is_fixed() ? extent.fixed : size_of(extent.value));
  }
  return type;
}

// Returns bits of `Trouble`. What is left after the last whole tile joins it, if it is short.
std::int64_t run_tiles(Launch& launch, std::int64_t first, std::int64_t end, std::int64_t tile,
                       const std::atomic<std::int64_t>& trouble) {
  constexpr int tiles_between_polls = 64;
  for (std::int64_t taken = 1; first < end && trouble.load(std::memory_order_relaxed) == 0;
       ++taken) {
    const std::int64_t left = end - first;
    const std::int64_t rows = left <= capacity_for(tile) ? left : tile;
    if (const std::int64_t own = launch.run(first, rows); own != 0) {
      return own;
    }
    first += rows;
    if (taken % tiles_between_polls == 0) {
      host::poll_interrupt();
    }
  }
  return 0;
}

}  // namespace

NativeRegion::NativeRegion(std::shared_ptr<const Flow> flow, Region region)
    : flow_(std::move(flow)),
      region_(std::move(region)),
      block_(find_groups(region_.statements)),
      storage_(region_, block_) {
  for (const Placed& placed : region_.statements) {
    add_sizes(*placed.statement, sizes_);
    fixed_cycles_ += cycles_of(*placed.statement);
  }
}

bool NativeRegion::accepts(const Tensors& inputs, SizeOf size_of) const {
  return std::ranges::none_of(inputs, [](const Tensor& x) { return x.slices() != nullptr; }) &&
         std::ranges::all_of(sizes_, [&](ValueId size) { return size_of(size) > 0; }) &&
         cycles(size_of) < endless_cycles && !(flow_->densifies && forbids_densifying());
}

double NativeRegion::cycles(SizeOf size_of) const {
  if (sizes_.empty()) {
    return fixed_cycles_;
  }
  double total = 0;
  for (const Placed& placed : region_.statements) {
    total += cycles_of(*placed.statement, lengths_by(size_of));
  }
  return total;
}

const Program& NativeRegion::program_for(const Tensors& inputs, bool plain_products) const {
  Strides strides;
  for (int port = 0; port < std::ssize(inputs); ++port) {
    const Tensor& x = inputs[port];
    for (int axis = 0; axis < x.rank() && !x.is_contiguous(); ++axis) {
      const std::int64_t stride =
          region_.inputs[port]->type.shape[axis] == Extent{1} ? 0 : x.stride(axis);
      strides[port].push_back(stride == 0 ? Stride::zero : stride == 1 ? Stride::one : Stride::any);
    }
  }
  const auto compile = [&] {
    return std::make_unique<const Program>(block_, storage_, strides, plain_products);
  };
  if (strides.empty() && plain_products) {
    return *usual_.get(compile);
  }
  std::unique_lock lock(mutex_);
  if (const auto found = unusual_.find({plain_products, strides}); found != unusual_.end()) {
    return *found->second;
  }
  lock.unlock();  // A compile may wait for the host's lock.
  std::unique_ptr<const Program> program = compile();
  lock.lock();
  return *unusual_.try_emplace({plain_products, strides}, std::move(program)).first->second;
}

// From the shapes alone, since it decides how sums round.
std::int64_t NativeRegion::parts_for(std::int64_t rows, std::int64_t tile, SizeOf size_of) const {
  const double work = cycles(size_of);
  double totals = 1;
  for (const Total& total : region_.totals) {
    totals +=
        total_cycles * static_cast<double>(element_count(type_of(*total.running, size_of).dims));
  }
  const double for_two = work >= 2 * least_part_cycles && work >= totals ? 2 : 1;
  const double for_more =
      std::min({work / usual_part_cycles, most_share_of_totals * work / totals, most_parts,
                static_cast<double>(rows) / static_cast<double>(tile)});
  const auto parts = static_cast<std::uint64_t>(std::max(for_two, for_more));
  return std::min(static_cast<std::int64_t>(std::bit_floor(parts)), rows / quantum_for(rows, tile));
}

std::int64_t NativeRegion::run(Tensors& ports, SizeOf size_of, bool plain_products) const {
  const Program& program = program_for(ports, plain_products);
  for (const Buffer* output : region_.outputs) {
    ports.push_back(Tensor::empty(type_of(*output, size_of)));
  }
  if (!region_.rows) {
    return Launch(program, storage_, ports, {}, size_of, 0).run();
  }
  const std::int64_t rows =
      region_.rows->is_fixed() ? region_.rows->fixed : size_of(region_.rows->value);
  const std::int64_t tile =
      storage_.fixed_tile() > 0 ? storage_.fixed_tile() : storage_.tile_for(lengths_by(size_of));
  const std::int64_t parts = parts_for(rows, tile, size_of);
  const std::int64_t quantum = quantum_for(rows, tile);
  const auto start_of = [&](std::int64_t part) {
    return part == parts ? rows : rows / quantum * part / parts * quantum;
  };
  std::vector<Tensors> totals(region_.totals.size(), Tensors(parts));
  std::atomic<std::int64_t> trouble = 0;
  parallel_for(parts, [&](std::int64_t part) {
    Tensors own;
    for (std::size_t k = 0; k < totals.size(); ++k) {
      const Total& total = region_.totals[k];
      totals[k][part] =
          own.emplace_back(empty_totals(type_of(*total.running, size_of), total.fold));
    }
    Launch launch(program, storage_, ports, own, size_of, tile);
    trouble |= run_tiles(launch, start_of(part), start_of(part + 1), tile, trouble);
  });
  for (std::size_t k = 0; k < totals.size() && trouble == 0; ++k) {
    const Total& total = region_.totals[k];
    ports.push_back(merged_totals(totals[k], total.fold, total.result->type.dtype));
  }
  return trouble;
}

std::string NativeRegion::describe() const {
  std::string nests = compiler::describe(block_, storage_);
  if (!region_.rows) {
    return nests;
  }
  const Extent& rows = *region_.rows;
  return text("rows: ", rows.is_fixed() ? text(rows.fixed) : text("%", rows.value),
              storage_.fixed_tile() > 0 ? text(", in tiles of ", storage_.fixed_tile()) : "", "\n",
              nests);
}

}  // namespace pullback::detail::compiler

// Runs a region on tensors, and compiles it when it first does.
#pragma once

#include <mutex>

#include "pullback/compiler/emit/program.h"
#include "pullback/core/lazy.h"

namespace pullback::detail::compiler {

// The length of an open size, by its value.
using SizeOf = FunctionRef<std::int64_t(ValueId)>;

// Safe from several threads at once.
class NativeRegion {
 public:
  NativeRegion(std::shared_ptr<const Flow> flow, Region region);

  [[nodiscard]] const Region& region() const { return region_; }
  // The open sizes that it has.
  [[nodiscard]] const ValueIds& sizes() const { return sizes_; }
  // Whether machine code can run on them: they are dense, and no open size is empty.
  [[nodiscard]] bool accepts(const Tensors& inputs, SizeOf size_of) const;
  [[nodiscard]] double cycles(SizeOf size_of) const;

  // `ports` has the inputs, and gains the outputs and then the totals. Returns bits of `Trouble`,
  // and then none of those has a meaning. Without `plain_products` nothing is spoiled.
  [[nodiscard]] std::int64_t run(Tensors& ports, SizeOf size_of, bool plain_products) const;

  [[nodiscard]] std::string describe() const;

 private:
  [[nodiscard]] const Program& program_for(const Tensors& inputs, bool plain_products) const;
  [[nodiscard]] std::int64_t parts_for(std::int64_t rows, std::int64_t tile, SizeOf size_of) const;

  std::shared_ptr<const Flow> flow_;
  Region region_;
  Block block_;
  Storage storage_;
  ValueIds sizes_;
  double fixed_cycles_ = 0;  // If it has no open sizes.
  Lazy<std::unique_ptr<const Program>> usual_;
  mutable std::mutex mutex_;
  mutable std::map<std::pair<bool, Strides>, std::unique_ptr<const Program>> unusual_;
};

}  // namespace pullback::detail::compiler

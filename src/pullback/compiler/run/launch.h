// One thread's use of a program: its frame, its rooms, and the calls that come back from it.
#pragma once

#include "pullback/compiler/run/native_region.h"
#include "pullback/core/memory.h"

namespace pullback::detail::compiler {

class Launch {
 public:
  // The tensors must outlive it.
  Launch(const Program& program, const Storage& storage, const Tensors& ports,
         const Tensors& totals, SizeOf size_of, std::int64_t tile);
  Launch(const Launch&) = delete;  // The frame points at it.
  Launch& operator=(const Launch&) = delete;
  ~Launch() = default;

  // Returns bits of `Trouble`. An error in a routine counts as a check that has failed, since
  // plain evaluation will raise it again. Anything else is thrown.
  std::int64_t run(std::int64_t first_row = 0, std::int64_t rows = 0);

 private:
  static void hook(std::int64_t* frame, std::int64_t routine) noexcept;

  const Program& program_;
  std::vector<std::int64_t> frame_;
  std::optional<Scratch> arena_;
  std::vector<std::unique_ptr<Memory>> own_rooms_;  // Where overruns are to be caught.
  std::exception_ptr thrown_;
};

}  // namespace pullback::detail::compiler

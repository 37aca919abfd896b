// Keeps in registers, through branches and loops, the elements that a procedure writes only at
// literal offsets and only in nests that are written in place. Passing a loop's carry through
// memory would double the time of a short step.
#pragma once

#include <map>
#include <set>

#include "pullback/codegen/code.h"
#include "pullback/ir/procedure.h"

namespace pullback::detail {

struct Cell {
  Address buffer;
  std::int64_t offset = 0;
  DType dtype = DType::float64;

  auto operator<=>(const Cell&) const = default;
};

// Their values at some point of the function.
using CellValues = std::map<Cell, std::string>;

class Cells {
 public:
  explicit Cells(const Procedure& procedure);

  // A nest without loops is cheaper than a call.
  [[nodiscard]] bool is_inlined(const RunNest& run) const { return inlined_.contains(&run); }
  [[nodiscard]] bool is_in_registers(const Address& buffer) const;
  // Whether something may read the memory itself, so that writes go there too.
  [[nodiscard]] bool is_in_memory(const Address& buffer) const;
  [[nodiscard]] std::set<Cell> written_by(const Procedure& procedure) const;

  // A cell without one has its value in memory, if it has any.
  CellValues values;

 private:
  void survey(const Procedure& procedure, bool in_loop);
  void survey(const RunNest& run);

  std::set<const RunNest*> inlined_;
  std::int64_t inlined_steps_ = 0;
  std::set<Address> written_in_loops_;
  std::set<Address> written_freely_;
  std::set<Address> read_freely_;
};

}  // namespace pullback::detail

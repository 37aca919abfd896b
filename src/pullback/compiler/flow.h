// A graph as the compiler sees it: statements that read and write buffers, in an order in which
// they can run.
#pragma once

#include <deque>
#include <optional>
#include <vector>

#include "pullback/graph/formula.h"
#include "pullback/ir/nest.h"

namespace pullback::detail::compiler {

// An open extent names a value of the outermost graph. For guesses at costs, it is this long.
inline constexpr double assumed_extent = 10'000;

// Extents and offsets up to this are written into machine code. Larger ones are arguments, so that
// a new size compiles nothing.
inline constexpr std::int64_t largest_literal = 16;

inline double length_of(const Extent& extent) {
  return extent.is_fixed() ? static_cast<double>(extent.fixed) : assumed_extent;
}
double volume_of(const Extents& shape);
double bytes_of(const ValueType& type);
bool is_fixed(const Extents& shape);

struct Buffer {
  int id = 0;
  ValueType type;
  // The value of the outermost graph that it holds, if any.
  ValueId value = -1;
  Tensor constant = {};
  // The graph in which it was made. The outermost is 0.
  int scope = 0;
};

// A set, in the order of the ids.
using Buffers = std::vector<const Buffer*>;
void include(Buffers& set, const Buffer* buffer);
void include(Buffers& set, const Buffers& more);
bool contains(const Buffers& set, const Buffer* buffer);

// How the elements of a value are had: from a buffer, through a view of the first operand, or by
// computing them wherever they are read.
struct Source {
  ValueType type;
  const Buffer* buffer = nullptr;
  PlaceFunction place = {};
  ElementFunction element = {};
  std::vector<const Source*> operands = {};
  bool regroups = false;  // Whether the places of a view need division.

  Buffers roots = {};         // All that a read may touch, the sizes included.
  double traffic = 0;         // Bytes that reading all of it takes from memory, roughly.
  int cost = 0;               // Steps for an element.
  int depth = 0;              // Of the sources beneath it.
  bool is_strided = false;    // It lies in a buffer, with a stride for each axis.
  bool is_whole = false;      // It is all of a buffer, each element once.
  bool looks_up = false;      // It is a look-up, or a view of one.
  bool is_scattered = false;  // It looks up short runs, which is dear to repeat.
  // What it stands for as a size.
  std::optional<Extent> as_size = {};
  // The graph in which it was made, and where.
  int scope = -1;
  ValueId value = -1;
  int instruction = -1;
};

using Sources = std::vector<const Source*>;

// The buffer beneath a source's views. Null if it is computed.
const Buffer* base_of(const Source* source);

// How a statement indexes one axis of a buffer.
struct AxisUse {
  Variables axes = 0;       // The statement's that move it.
  int same = -1;            // The one that it equals, over the whole of its extent.
  bool is_dynamic = false;  // It depends on numbers that are read.
};

struct Use {
  const Buffer* buffer = nullptr;
  std::vector<AxisUse> dims;
};

struct Statement;
using Statements = std::vector<Statement>;

struct Statement {
  enum class Kind : std::uint8_t {
    sweep,     // Without a target, it only checks.
    product,   // By the library. Its sweep says what it reads and writes.
    unrolled,  // `op`, element by element.
    routine,   // `op`, by `evaluate`.
    loop,      // The first block, while the first operand holds.
    branch,    // The first block if the first operand holds, and otherwise the second.
  };

  [[nodiscard]] const Source* target() const { return targets.empty() ? nullptr : targets[0]; }

  Kind kind = Kind::sweep;
  Sources operands = {};
  Sources targets = {};
  Sweep sweep = {};
  // Whether its fold gives each element all its terms, and so starts from none.
  bool is_fresh = false;
  bool zero_wins = false;  // In its products.
  const Op* op = nullptr;
  std::vector<Statements> blocks = {};
  int scope = 0;  // That around its blocks, whose own come later.

  // The rest is found by `probe`. Each of the sweep's axes is run as these, or as none if it has
  // one index. A reshape makes more than one.
  std::vector<Extents> splits = {};
  Extents axes = {};
  std::vector<Use> reads = {};
  std::vector<Use> writes = {};
  int cost = 0;  // Steps for one index.
  bool has_products = false;
  bool can_fail = false;
};

// Rough cycles for one run, or for one pass if it is a loop.
double cycles_of(const Statement& statement, FunctionRef<double(const Extent&)> length);
double cycles_of(const Statement& statement);

// What one instruction of the outermost graph does.
struct Task {
  // It is left to `evaluate`.
  [[nodiscard]] bool is_plain() const { return statements.empty(); }

  int instruction = 0;
  Statements statements = {};
  // The statement that folds terms into the result, from none. The others clear or convert that.
  int total = -1;
  Buffers needs = {};
  Buffers makes = {};
  // Those that `evaluate` overwrites if it is the last to read them.
  Buffers consumes = {};
  bool is_check = false;
  // It may not end, or may be seen from outside, so earlier checks must have held.
  bool is_barrier = false;
};

// Owns what statements point at.
class Flow {
 public:
  const Source* add_buffer(Buffer buffer);
  const Source* add(Source source) { return &sources_.emplace_back(std::move(source)); }
  const Graph& keep(Graph graph) { return graphs_.emplace_back(std::move(graph)); }
  int new_scope() { return scopes_++; }
  [[nodiscard]] std::size_t buffer_count() const { return buffers_.size(); }

  std::vector<Task> tasks;
  bool densifies = false;  // Whether `sparse::Strict` forbids some of it.

 private:
  std::deque<Buffer> buffers_;
  std::deque<Source> sources_;
  std::deque<Graph> graphs_;
  int scopes_ = 0;
};

}  // namespace pullback::detail::compiler

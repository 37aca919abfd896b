// Turns the instructions of one graph into tasks.
#pragma once

#include <exception>
#include <unordered_map>

#include "pullback/compiler/flow.h"

namespace pullback::detail::compiler {

// How the values of a graph are read.
struct Usage {
  explicit Usage(const Graph& graph);

  std::vector<int> reads;      // By value, how many times.
  std::vector<int> last_read;  // By value, the instruction. Outputs are read after them all.
  Flags is_size;
};

// Thrown within a loop whose step cannot be machine code.
struct NotNative : std::exception {};

// What a loop runs on. It overwrites the carry, and counts `remaining` down to zero.
struct LoopSources {
  const Source* number = nullptr;
  const Source* remaining = nullptr;
  const Source* going = nullptr;
  Sources carry;
  Sources xs;
  Sources captures;
  Sources ys;
  Sources sums;
};

class Lowerer {
 public:
  // The first that is made on a flow has the outermost graph. There, what cannot be lowered is a
  // plain task, and a value that has not been bound is given from outside.
  Lowerer(Flow& flow, const Graph& graph, const Usage& usage);

  void lower();
  // Puts the value in memory, for the caller.
  const Source* result(ValueId id) { return in_memory(source_of(id)); }
  // A buffer of the outermost graph that is filled from outside.
  const Source* given(ValueId id, ValueType type);
  Statement loop_statement(const LoopFormula& form, const LoopSources& sources);

  std::vector<Task> tasks;

 private:
  // lowerer.cpp: one instruction.
  [[nodiscard]] bool is_outermost() const { return scope_ == 0; }
  [[nodiscard]] const Instruction& instruction() const { return graph_.instructions[position_]; }
  const Source* source_of(ValueId id);
  ValueType type_of(ValueId id);
  void bind(ValueId id, const Source* source);
  const Source* new_buffer(ValueType type, ValueId id = -1);
  const Source* new_output(std::size_t k = 0);
  Task& add_task(Statements statements);
  void lower_instruction();
  bool suits_machine_code(const Formula& formula);
  bool lower_formula(const Formula& formula);
  bool lower_unrolled();
  void lower_call(const Formula& formula);
  void add_check(const Formula& formula);

  // values.cpp: what is inlined, and what is stored.
  Source derived(ValueType type, Sources operands);
  const Source* view_of(Source view, const Source* base);
  void lower_view(const Formula& formula);
  void lower_map(const Formula& formula);
  const Source* stored(const Source* source);
  const Source* as_tensor(const Source* view);
  const Source* in_memory(const Source* source);
  const Source* strided(const Source* source);

  // folds.cpp: reductions, scatters and products.
  void lower_pieces(const Formula& formula);
  void add_fold(Statement fold, bool widens);
  bool lower_scatter(const Formula& formula);
  bool lower_update(const Formula& formula);
  bool lower_product(const Formula& formula);

  // ownership.cpp: what may be overwritten.
  bool release_viewers(const Buffer* buffer, std::size_t operand);
  [[nodiscard]] bool may_overwrite(const Source* source) const;
  const Source* claim(std::size_t operand, bool needs_buffer);
  void write_back(const Sources& targets, const Sources& results);

  // control.cpp: graphs within graphs.
  void lower_inner(const Sources& inputs, const Sources& lent);
  Sources results();
  Statements take_statements();
  void lower_loop(const Formula& formula);
  void lower_branch(const Formula& formula);
  const Source* new_scalar(DType dtype, Sources operands, ElementFunction value);

  Flow& flow_;
  const Graph& graph_;
  const Usage& usage_;
  int scope_;
  int position_ = 0;
  Sources operands_;  // Of the instruction.
  std::unordered_map<ValueId, const Source*> sources_;
  // The values that have read a buffer where they were themselves read.
  std::unordered_map<const Buffer*, ValueIds> viewers_;
  Buffers lent_;    // From outer graphs, to be overwritten.
  Buffers sparse_;  // Those that may be stored as slices.
};

}  // namespace pullback::detail::compiler

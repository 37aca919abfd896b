// Writes the values of a nest in LLVM text, each in the outermost loop that it can lie in.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "pullback/codegen/cells.h"
#include "pullback/codegen/module.h"
#include "pullback/ir/nest.h"

namespace pullback::detail {

// What the text of a nest calls things.
struct NestNames {
  std::string prefix;  // Of its own values and labels.
  std::vector<std::string> buffers;
  std::vector<std::string> numbers;
  // For a nest that is written in place.
  Cells* cells = nullptr;
  const std::vector<Address>* addresses = nullptr;
};

// A step that is the same in all lanes is a scalar, and so is the arithmetic of addresses.
class PackWriter {
 public:
  // `program` is the nest's, expanded. Loop k's index must be called `%<prefix>i<k>`, and the
  // running total of write k `%<prefix>total<k>`.
  PackWriter(const Nest& nest, const ScalarProgram& program, Callee callee, const NestNames& names,
             Module& module);
  PackWriter(const PackWriter&) = delete;  // The code points at the counter.
  PackWriter& operator=(const PackWriter&) = delete;
  ~PackWriter() = default;

  // In the order of the program, which keeps the writing of a long chain from recursing.
  void prepare(const std::vector<Scalar>& values);

  // All lanes of a step.
  std::string pack(std::int32_t id);
  // One of them.
  std::string lane(std::int32_t id, int lane);
  // Of the element that a lane has at `offset`.
  std::string address(int buffer, DType dtype, std::int32_t offset, int which);
  // One lane's element, or `lanes` adjacent ones from there on.
  std::string load(int buffer, DType dtype, std::int32_t offset, int lane, int lanes, Code& code);
  void store(int buffer, const std::string& value, DType dtype, std::int32_t offset, int lane,
             int lanes, Code& code);

  [[nodiscard]] int lanes() const { return lanes_; }
  [[nodiscard]] const Pace& pace(std::int32_t id) const { return paces_[id]; }
  [[nodiscard]] bool varies(std::int32_t id) const { return pace(id).kind != Pace::Kind::still; }
  // How many loops are around it.
  [[nodiscard]] int depth(std::int32_t id) const { return depths_[id]; }
  // What comes first within that many loops.
  Code& code(int depth) { return code_[depth]; }
  [[nodiscard]] Code new_code() { return {names_.prefix, name_count_}; }
  // They belong at the start of the function.
  [[nodiscard]] const std::string& allocas() const { return allocas_; }

 private:
  using Step = ScalarProgram::Step;
  static constexpr int all_lanes = -1;

  [[nodiscard]] const Step& step(std::int32_t id) const { return program_.steps()[id]; }
  [[nodiscard]] bool is_fallback(const Step& select) const;
  // At `lanes_` if it varies, and otherwise at one.
  std::string compute(std::int32_t id);
  std::string operand(std::int32_t id, int lanes) { return lanes > 1 ? pack(id) : lane(id, 0); }
  std::string index(const Step& variable, int lanes, Code& code);
  std::string read(const Step& element, int lanes, Code& code);
  std::string read_guarded(const Step& element, std::int32_t offset, Code& code);
  [[nodiscard]] std::optional<Cell> cell_at(int buffer, DType dtype, std::int32_t offset) const;
  std::string call_text(const Step& call, int lanes);
  std::string iterate(std::int32_t id, Code& code);
  std::string lane_of_varying(std::int32_t id, int which);

  const Nest& nest_;
  const ScalarProgram& program_;
  Callee callee_;
  const NestNames& names_;
  Module& module_;
  int lanes_;
  std::vector<Pace> paces_;
  std::vector<int> depths_;
  int name_count_ = 0;
  std::vector<Code> code_;
  std::string allocas_;
  std::map<std::pair<std::int32_t, int>, std::string> values_;  // By step and lane.
  std::map<std::string, std::string> pointers_;                 // By their instruction.
};

}  // namespace pullback::detail

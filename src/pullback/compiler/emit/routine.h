// A call from machine code to the library: a matrix product, or an operation's `evaluate`.
#pragma once

#include "pullback/compiler/emit/nest_builder.h"

namespace pullback::detail::compiler {

class Routine {
 public:
  Routine(const Group& group, const Setting& setting);

  [[nodiscard]] CallRoutine call(std::int64_t number) const;

  // Returns bits of `Trouble`, or throws what the operation does.
  [[nodiscard]] std::int64_t run(const std::int64_t* frame) const;

 private:
  // In steps of the program.
  struct View {
    int buffer = 0;
    DType dtype = DType::float64;
    std::int32_t offset = 0;
    std::vector<std::int32_t> dims;
    std::vector<std::int32_t> strides;
  };

  // Runs the program, which is a little arithmetic on integers.
  void interpret(const std::int64_t* frame, std::vector<std::int64_t>& values) const;
  [[nodiscard]] std::byte* start_of(const View& view, const std::int64_t* frame,
                                    const std::vector<std::int64_t>& values) const;
  void evaluate(const std::int64_t* frame, const std::vector<std::int64_t>& values) const;
  template <class T>
  bool multiply(const std::int64_t* frame, const std::vector<std::int64_t>& values) const;

  std::vector<ScalarProgram::Step> steps_;
  std::vector<Address> buffers_;
  std::vector<int> slots_;
  std::vector<View> operands_;
  std::vector<View> targets_;
  const Op* op_;       // Null for a product.
  bool adds_ = false;  // Whether the product is added to its target.
  bool zero_wins_ = false;
  bool plain_products_ = true;
};

}  // namespace pullback::detail::compiler

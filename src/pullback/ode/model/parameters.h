// The parameters of the members in one group of lanes, and the sums of their cotangents.
#pragma once

#include <exception>
#include <memory>
#include <vector>

#include "pullback/ode/model/member_array.h"

namespace pullback::detail::integration {

// Where a parameter, or a tangent of one, lives in the lanes.
struct ParameterSlot {
  int term = 0;
  TensorType type;
  Index size = 0;
  Index row = -1;            // None if it is too large for compiled code to read.
  Index cotangent_row = -1;  // None unless its cotangent is wanted.
};

struct ParameterLayout {
  void add(int term, const TensorType& type, bool wanted);

  std::vector<ParameterSlot> slots;
  Index rows = 0;
  Index cotangent_rows = 0;
};

// What a routine keeps between calls: the values that depend on modes and parameters alone.
struct Hoisted {
  const void* routine = nullptr;
  Rows values;
  Rows modes;  // Those for which the values were made.
  Rows slices;
  Mask made = 0;
  Mask failed = 0;
};

class Parameters {
 public:
  // `members` has one entry for each of the `width` lanes.
  Parameters(const ParameterLayout& layout, const std::vector<MemberArray>& terms,
             const Index* members, int width);

  // One tensor for each slot.
  const Tensors& tensors(int lane);
  // Gives a lane the numbers that a floating slot was given, times a lane of `factors`.
  void scale(std::size_t slot, int lane, const double* factors);

  const ParameterLayout& layout;
  const int width;
  // Doubles. An int64 is stored as its bits, since a double would round it.
  Rows values;
  Rows cotangents;
  std::vector<std::unique_ptr<Hoisted>> hoisted;
  // The first error that one of the user's functions has raised in each lane's present attempt.
  std::exception_ptr errors[max_width];
  // Makes every routine run as a plan, which can say what went wrong.
  bool explains = false;
  // Lets routines that add to `cotangents` take `chain` as a plain product. They cannot undo a NaN,
  // so whoever sets this must start again without it if one comes out.
  bool allows_plain_sums = false;

 private:
  const std::vector<MemberArray>& terms_;
  const Index* members_;
  Tensors tensors_[max_width];  // Each is undefined until it is asked for.
  Mask scaled_ = 0;
};

// Writes the elements of `source` to a lane, in the form of `Parameters::values`.
void pack(const Rows& rows, Index first, int lane, DType dtype, const void* source, Index count);

}  // namespace pullback::detail::integration

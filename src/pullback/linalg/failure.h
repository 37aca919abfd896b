// Raising LinAlgError. The factorisations never raise: they mark a failed member, and a check of
// the marks follows. So each can run on lanes, and an idle member of a batch is masked in one
// place.
#pragma once

#include <functional>
#include <string>

#include "pullback/linalg/arguments.h"

namespace pullback::linalg::detail {

struct Failure {
  // "the matrix", or "member 3 of the batch".
  std::string subject;
  // Of the first mark in that member.
  Index position = 0;
  // That member of the evidence, or empty.
  Matrix<double> evidence;
};

using Complaint = std::function<std::string(const Failure&)>;

// Raises, when the program runs, if any of the bools `marks` holds. They have the batch's axes and
// one more. `evidence` is matrices for the complaint to examine.
void raise_if_any(const Array& marks, Complaint complaint, const Array& evidence = {});

// What is wrong with the evidence, as a sentence, or nothing.
std::string describe_non_finite(const Failure& failure);
// `scale(i, j)` is what the difference of a[i, j] and a[j, i] is compared with.
std::string describe_asymmetry(const Failure& failure, DType dtype,
                               FunctionRef<double(Index, Index)> scale);

}  // namespace pullback::linalg::detail

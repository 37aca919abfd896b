// The unbounded vector that chains move, and the user's parameters that it stands for.
#pragma once

#include <string>
#include <vector>

#include "pullback/infer/sampling/charts.h"
#include "pullback/infer/sampling/vectors.h"

namespace pullback::infer::detail {

class Space {
 public:
  explicit Space(const std::vector<Parameter>& parameters);

  [[nodiscard]] std::int64_t size() const { return std::ssize(coordinates_); }
  [[nodiscard]] bool is_logarithmic(std::int64_t i) const { return coordinates_[i].is_logarithmic; }
  // Of the narrowest parameter: the rounding unit, and the logarithm of the largest number whose
  // square is finite with room to spare.
  [[nodiscard]] double epsilon() const;
  [[nodiscard]] double log_reach() const;

  struct Values {
    Arrays parameters;
    Array log_jacobian;
  };
  // The coordinates lie along the last axis of `u`. Any others come first in each parameter.
  [[nodiscard]] Values values(const Array& u) const;
  // One on the edge of its support is moved inside. Raises ValueError for one that is outside.
  [[nodiscard]] Vector start(std::int64_t chain) const;

  // For each coordinate near `u`, a change that alters its element by about its size, or by 1 if
  // that is 0. In a logarithmic one it is at most 1.
  [[nodiscard]] Vector sizes(const Vector& u) const;

  // The elements of all the parameters are numbered in one row.
  [[nodiscard]] std::int64_t element_of(std::int64_t i) const { return coordinates_[i].element; }
  [[nodiscard]] std::string name(std::int64_t element) const;
  // The first few, and how many more there are.
  [[nodiscard]] std::string names(const std::vector<std::int64_t>& elements) const;

 private:
  struct Part {
    Parameter parameter;
    TensorType type;
    Chart chart;
  };

  std::vector<Part> parts_;
  std::vector<Coordinate> coordinates_;
  bool is_narrow_ = false;
};

}  // namespace pullback::infer::detail

// Mixins beside `Op`, by which one tells a solve what its form does not show: whether it can jump.
#pragma once

namespace pullback::detail {

// It is continuous wherever it is defined, or gives factors that only such an operation reads.
// `lu` and `qr` are not, since a pivot or a sign may change, and nor are eigenvectors.
class Continuous {
 protected:
  Continuous() = default;
  ~Continuous() = default;
};

// It is smooth but for branch cuts, which are not among its `Pieces`.
class HasCuts {
 protected:
  HasCuts() = default;
  ~HasCuts() = default;
};

}  // namespace pullback::detail

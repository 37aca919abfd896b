// Cotangents as the outputs of a graph, which are arrays of sizes known outside it.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "pullback/graph/stage.h"

namespace pullback::detail {

struct Packing {
  enum class Form : std::uint8_t {
    zero,    // No array.
    dense,   // One.
    slices,  // Two: `count` values, and their indices.
    stored,  // One, stored as slices, since the graph itself decides their number.
  };

  Form form = Form::zero;
  int axis = 0;
  Size count;
};

using Packings = std::vector<Packing>;

// The cheapest packing of a cotangent, to leave the graph that is being staged.
Packing packing_of(const Cotangent& cotangent);

// One that serves the cotangents of both of two branches.
Packing common_packing(const Packing& a, const Packing& b);

// The arrays for cotangents of `primals`. `reader` is blamed if slices have to become dense.
Arrays pack(const Cotangents& cotangents, const Packings& packings, const Arrays& primals,
            std::string_view reader);
Cotangents unpack(const Arrays& arrays, const Packings& packings);

// A reverse pass that has been deferred, so that its packings are known before it is placed.
class DeferredCotangents {
 public:
  DeferredCotangents(std::string_view caller, FunctionRef<Cotangents()> f);

  [[nodiscard]] const Packings& packings() const { return packings_; }
  [[nodiscard]] Cotangents resume() const;

 private:
  Packings packings_;
  Packings staged_as_;
  Staged staged_;
};

}  // namespace pullback::detail

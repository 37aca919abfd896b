// From a function to its graph.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "pullback/graph/graph.h"

namespace pullback::detail {

// Which operations go into the graph, beyond those that depend on its arguments. The others run,
// or are recorded, outside it.
enum class Keep : std::uint8_t {
  dependent,
  fallible,    // Those that can raise too: for a loop body, which may never run.
  everything,  // All but constants and arithmetic on sizes: for a branch.
};

struct Staged {
  // Its inputs are the arguments, then the captures.
  Graph graph;
  // Values of outer transformations that the function used, the sizes in its arguments among them.
  Arrays captures;
};

class Trace;

// Records what this thread does to the arguments, from construction until `finish`.
class Stage {
 public:
  // `caller` is the transformation's name for errors, and must be a literal.
  explicit Stage(std::string_view caller, Keep keep = Keep::dependent);
  Stage(const Stage&) = delete;
  Stage& operator=(const Stage&) = delete;
  ~Stage();

  // Adds an argument. Its sizes may be earlier arguments. `name` is how it prints as a size.
  Array argument(ArrayType type, std::string name = {});
  Staged finish(const Arrays& outputs);

 private:
  std::shared_ptr<Trace> trace_;
  Arrays arguments_;
};

Staged stage(std::string_view caller, const ArrayTypes& types, ArraysFunction f,
             Keep keep = Keep::dependent);

// The graph of `f`, called on arguments like the inputs of `like`. It must capture nothing.
Graph restage(const Graph& like, ArraysFunction f);

// Adds arguments like the inputs of `like` to `stage`.
Arrays arguments_like(Stage& stage, const Graph& like);

ArrayTypes types_of(const Arrays& arrays);

}  // namespace pullback::detail

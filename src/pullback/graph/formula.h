// An operation as functions from an index to a scalar, from which the compiler makes loops.
#pragma once

#include <functional>
#include <optional>
#include <utility>
#include <vector>

#include "pullback/graph/graph.h"
#include "pullback/ir/fold.h"
#include "pullback/ir/scalar.h"

namespace pullback {

using detail::Extent;
using detail::Graph;
using detail::ValueType;
using Extents = std::vector<Extent>;
// An int64 index along each axis.
using Place = std::vector<Scalar>;

// What a formula's functions may ask for. They may be called long after `Op::lower`, while the
// operation lives.
class Elements {
 public:
  virtual ScalarProgram& program() = 0;
  // The place must lie within the input whatever the numbers are, even if a check has failed.
  virtual Scalar at(std::size_t input, const Place& place) = 0;
  // The place need lie within the input only where `condition` holds. Elsewhere the result is
  // arbitrary.
  virtual Scalar at_if(Scalar condition, std::size_t input, const Place& place) = 0;
  // An extent to compare `index` with. Unlike a literal, a long one stays out of the machine code.
  virtual Scalar bound(const Extent& extent, Scalar index) = 0;
  // The place in the fixed shape `to` that is as far along, row by row, as `place` is in `from`.
  virtual Place reshaped(const Place& place, const Extents& from, const Extents& to) = 0;

 protected:
  ~Elements() = default;
};

// What one index contributes, and to which element of the output.
struct Term {
  Place place;
  Scalar value;
  Scalar factor = {};  // If there is one, the term is the product, and is fused into the sum.
};

using ElementFunction = std::function<Scalar(Elements&, const Place&)>;
using PlaceFunction = std::function<Place(Elements&, const Place&)>;

// A term for each index within `extents`.
struct Sweep {
  Extents extents;
  std::function<Term(Elements&, const Place& index)> term;
  Fold fold = Fold::none;
};

// A step takes its number, the carry, a row of each of `xs`, and the captures. It gives the carry,
// a row of each of `ys`, a term of each of `sums`, and in a while loop, whether another follows.
struct LoopFormula {
  const Graph* step = nullptr;
  std::size_t carries = 0;
  std::size_t xs = 0;
  std::size_t ys = 0;
  std::size_t sums = 0;
  bool reverse = false;
  // The operands follow a scan's length and count of steps, or whether a while loop starts.
  bool is_while = false;
};

// A graph, and which of the operation's inputs it takes.
struct HeldGraph {
  const Graph* graph = nullptr;
  std::vector<std::size_t> inputs;
};

// Integers that are evenly spaced.
struct Progression {
  std::int64_t first = 0;
  std::int64_t step = 1;
};

// `Op::lower` is given the types, and calls at most one of the methods that set a kind. No input or
// output is known to be empty. An operation that declines is unrolled if it is small, and otherwise
// evaluated.
class Formula {
 public:
  enum class Kind : std::uint8_t {
    none,
    view,
    regroup,
    look_up,
    map,
    pieces,
    reduction,
    scatter,
    update,
    product,
    loop,
    branch,
    call,
    slices,
  };

  std::vector<ValueType> inputs;
  std::vector<ValueType> outputs;
  // For each input that is a constant integer scalar.
  std::vector<std::optional<std::int64_t>> integers;
  // For each input that is a constant vector of int64, if it is one.
  std::vector<std::optional<Progression>> progressions;

  // The elements of input 0, at places that are linear in the index.
  void view(PlaceFunction f) { set(Kind::view, place, std::move(f)); }
  // The same, but the places need division.
  void regroup(PlaceFunction f) { set(Kind::regroup, place, std::move(f)); }
  // Each element by itself.
  void map(ElementFunction f) { set(Kind::map, element, std::move(f)); }
  // The same, from runs of `run` adjacent elements of the table in input 0.
  void look_up(ElementFunction f, Extents adjacent) {
    set(Kind::look_up, element, std::move(f));
    run = std::move(adjacent);
  }
  // Sweeps that set every element between them. A later one may overwrite an earlier, or add to it.
  void pieces(std::vector<Sweep> all) { set(Kind::pieces, sweeps, std::move(all)); }
  // Each place drops axes of the index. Sums of float32 are taken in float64.
  void reduce(Sweep sweep) { set(Kind::reduction, sweeps, {std::move(sweep)}); }
  // Terms that are added to zeros, at any places.
  void scatter(Sweep sweep) { set(Kind::scatter, sweeps, {std::move(sweep)}); }
  // Terms that are folded into input 0, in place if nothing reads that again.
  void update(Sweep sweep) { set(Kind::update, sweeps, {std::move(sweep)}); }
  // A matrix product. Input 1 has the leading axes of input 0, or none.
  void product(bool chains) { set(Kind::product, zero_wins, chains); }
  void repeat(LoopFormula form) { set(Kind::loop, loop, form); }
  // On input 0.
  void branch(HeldGraph if_true, HeldGraph if_false) {
    set(Kind::branch, graphs, {std::move(if_true), std::move(if_false)});
  }
  void call(HeldGraph graph) { set(Kind::call, graphs, {std::move(graph)}); }
  // The output is stored as slices, which machine code cannot make.
  void gives_slices() { kind = Kind::slices; }

  Kind kind = Kind::none;
  PlaceFunction place;
  ElementFunction element;
  Extents run;
  std::vector<Sweep> sweeps;
  bool zero_wins = false;
  LoopFormula loop;
  std::vector<HeldGraph> graphs;
  // With any kind: a bool for each element of input 0, which holds where `evaluate` would raise.
  ElementFunction fails;
  // Whether `element` only lays its inputs over each other. An update may have such a one too.
  bool overlays = false;
  // Whether `sparse::Strict` forbids it.
  bool densifies = false;

 private:
  template <class T>
  void set(Kind own, T& field, T value) {
    kind = own;
    field = std::move(value);
  }
};

namespace detail {

// For `Formula::view`.
inline Place same_place(Elements& /*in*/, const Place& place) { return place; }

}  // namespace detail
}  // namespace pullback

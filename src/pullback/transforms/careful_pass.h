// A pass over a tape that has hazards. Beside each derivative that may meet one it keeps a mask of
// the live elements (see `ops/elementwise/chain.h`), so that a zero wins over an infinite slope
// only if it is there by structure. Everywhere else the numbers are those of a plain pass.
#pragma once

#include <cstddef>
#include <vector>

#include "pullback/ops/elementwise/chain.h"
#include "pullback/transforms/cotangent_sum.h"
#include "pullback/transforms/hazards.h"

namespace pullback::detail {

// What the two directions share. An entry is given by its place in the record.
class CarefulPass {
 public:
  CarefulPass(const TapeRecord& record, const Surroundings& surroundings, Hazards hazards)
      : record_(record), surroundings_(surroundings), hazards_(std::move(hazards)) {}

 protected:
  // One operand of an elementwise entry, and the derivative that passes between it and the result.
  struct Edge {
    std::size_t entry = 0;
    std::size_t operand = 0;
    bool forward = false;
    Array derivative;
    Array live;
  };

  // The derivative on the other side, with its mask. Both are undefined if it is zero.
  [[nodiscard]] Marked cross(const Edge& edge, const Primal& primal) const;
  // Zeros like the operand of a reduction, whose own derivative is NaN where that leaves a kink.
  [[nodiscard]] static Array kink_term(const Op& op, const Primal& primal, const Array& derivative,
                                       const Array& live);
  [[nodiscard]] Array live_seeds(const Array& seeds) const;
  // For the rule of an entry that holds graphs.
  [[nodiscard]] Surroundings surroundings_of(std::size_t entry, bool forward) const;

  const TapeRecord& record_;
  Surroundings surroundings_;
  Hazards hazards_;

 private:
  [[nodiscard]] Array vanishing(const Edge& edge, const Primal& primal, const Factors& partial,
                                const Array& passing) const;
  // The mask, with the condition under which a compiled program may do without it.
  [[nodiscard]] Array as_precaution(const Array& exposure) const;
  [[nodiscard]] Array find_all_clear() const;

  mutable Array all_clear_;  // Undefined until it is needed.
};

class CarefulPush : public CarefulPass {
 public:
  using CarefulPass::CarefulPass;

  void seed(int slot, const Array& tangent);
  Arrays jvp(std::size_t entry, const Primal& primal, const Arrays& tangents);
  [[nodiscard]] Array result(int slot, const Array& tangent) const;

 private:
  [[nodiscard]] Marked through_elements(std::size_t entry, const Primal& primal,
                                        const Arrays& tangents, const Arrays& live) const;
  [[nodiscard]] Array unabsorbed(std::size_t entry, const Primal& primal, const Arrays& tangents,
                                 const Array& result) const;

  Arrays live_ = Arrays(record_.slot_count);
};

// Cotangents, and for each a mask like its values. A mask that is not needed is undefined.
struct LiveCotangents {
  Cotangents cotangents;
  Arrays live;
};

class CarefulPull : public CarefulPass {
 public:
  using CarefulPass::CarefulPass;

  // Whether the entry needs more than its plain rule.
  [[nodiscard]] bool concerns(std::size_t entry) const;

  void seed(const Cotangents& cotangents);
  // The masks follow the sums of the cotangents: `take` is given the sum that has been taken.
  void add(std::span<const int> slots, const LiveCotangents& terms);
  void add(int slot, Piece piece, const Array& live, const Array& primal);
  Array take(int slot, const Cotangent& total, const Array& primal);

  // The rule of the entry, which may be given only some slices of its operands.
  [[nodiscard]] LiveCotangents vjp(std::size_t entry, const Primal& primal,
                                   const LiveCotangents& given, const Flags& wanted) const;
  Cotangent result(int slot, Cotangent total, const Array& primal);

 private:
  struct MaskSum {
    Array dense;
    CotangentSum slices;
  };

  [[nodiscard]] bool needs_mask(int slot) const {
    return slot >= 0 && hazards_.after[slot] != Concern::none;
  }
  [[nodiscard]] LiveCotangents through_elements(std::size_t entry, const Primal& primal,
                                                const LiveCotangents& given,
                                                const Flags& wanted) const;
  [[nodiscard]] LiveCotangents through_graphs(std::size_t entry, const Primal& primal,
                                              const LiveCotangents& given,
                                              const Flags& wanted) const;
  [[nodiscard]] Array unabsorbed(std::size_t entry, const Primal& primal, const Array& cotangent,
                                 const Array& result) const;

  std::vector<MaskSum> sums_ = std::vector<MaskSum>(record_.slot_count);
};

}  // namespace pullback::detail

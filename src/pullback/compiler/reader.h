// Follows a place through views and inlined values, down to the buffers.
#pragma once

#include <unordered_map>

#include "pullback/compiler/flow.h"

namespace pullback::detail::compiler {

// `constant` plus each term's step times its factor.
struct Affine {
  struct Part {
    std::int32_t id = 0;
    std::int64_t factor = 0;
  };

  std::int64_t constant = 0;
  std::vector<Part> terms;
};

struct Location {
  const Buffer* buffer = nullptr;
  Place place;
};

class Reader : public Elements {
 public:
  explicit Reader(ScalarProgram& program) : program_(program) {}
  Reader(const Reader&) = delete;
  Reader& operator=(const Reader&) = delete;

  ScalarProgram& program() final { return program_; }
  Scalar at(std::size_t input, const Place& place) final {
    return read(*(*operands_)[input], place);
  }
  Scalar bound(const Extent& extent, Scalar index) final;
  Scalar at_if(Scalar condition, std::size_t input, const Place& place) final;
  Place reshaped(const Place& place, const Extents& from, const Extents& to) final;

  Scalar read(const Source& source, const Place& place);
  // Of a source that lies in a buffer.
  Location locate(const Source& source, Place place);
  // The sweep's term, given an index along each of the statement's axes.
  Term term_of(const Statement& statement, const Place& axes);
  // The outputs of an operation that is unrolled. Empty if it declines.
  ScalarArrays unrolled(const Statement& statement);
  // Every place in a small fixed shape, row by row.
  std::vector<Place> all_places(const Extents& shape);

  Scalar size(const Extent& extent);
  Scalar integer(std::int64_t value) { return program_.integer_literal(DType::int64, value); }
  // With `keeps_indices`, it does not look inside what `declare_index` was given.
  [[nodiscard]] Affine affine_of(Scalar x, bool keeps_indices) const;
  // Says that `index` runs from 0 to below `extent`.
  void declare_index(Scalar index, const Extent& extent) { indices_[index.id] = extent; }
  [[nodiscard]] bool is_declared(Scalar index) const { return indices_.contains(index.id); }

 protected:
  ~Reader() = default;

  // Unless it is undefined, a load's place may be out of bounds where this does not hold.
  [[nodiscard]] Scalar guard() const { return guard_; }
  // An extent that is no literal. Readers must agree on which those are, since statements are fused
  // by the places that one finds to be literal, and another then passes values between those.
  virtual Scalar number(const Extent& extent) = 0;
  virtual Scalar load(const Buffer& buffer, const Place& place) = 0;
  // A reshape would need no division if `index` were two, of which the inner has this extent.
  virtual void wish_split(Scalar /*index*/, std::int64_t /*inner*/) {}

 private:
  template <class F>
  auto with_operands(const Sources& operands, const F& f);
  std::optional<Scalar> literal_element(const Tensor& constant, const Place& place);
  void add_to(Affine& sum, std::int32_t id, std::int64_t factor, bool keeps_indices) const;
  Scalar scalar_of(const Affine& sum);
  // Leaves the quotient in `x`, and returns the remainder.
  Scalar divide(Scalar& x, std::int64_t divisor);

  ScalarProgram& program_;
  const Sources* operands_ = nullptr;
  Scalar guard_;
  std::unordered_map<std::int32_t, Extent> indices_;
};

}  // namespace pullback::detail::compiler

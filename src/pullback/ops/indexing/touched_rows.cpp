#include "pullback/ops/indexing/touched_rows.h"

#include <algorithm>
#include <utility>

#include "pullback/core/slices.h"
#include "pullback/graph/node.h"
#include "pullback/graph/scalar_array.h"
#include "pullback/ir/scalar.h"
#include "pullback/ops/elementwise/arithmetic.h"
#include "pullback/ops/families.h"
#include "pullback/ops/indexing/take.h"
#include "pullback/ops/shape/create.h"
#include "pullback/ops/shape/size.h"

namespace pullback::detail {
namespace {

// Inputs: the vectors of indices, the number of rows, and the length of the output.
class TouchedRows final : public Named<"touched_rows", FlatOp> {
 public:
  TouchedRows() : Named(2) {}

  OpTraits traits() const override { return {.mergeable = true}; }

  ArrayTypes infer(const Arrays& inputs) const override {
    ArrayType type = inputs[0].type();
    type.shape.back() = Size(inputs.back());
    return {type};
  }

  Tensors evaluate(const Tensors& inputs, const TensorTypes& types) const override {
    const Tensor output = Tensor::empty(types[0]);
    const std::int64_t length = output.dim(-1);
    const bool joins = length < inputs.end()[-2].item<std::int64_t>();
    auto* entries = output.mutable_data<std::int64_t>();
    std::fill_n(entries, output.size(), no_slice);
    std::int64_t start = 0;
    for (auto part = inputs.begin(); part != inputs.end() - 2; ++part) {
      const Tensor packed = part->contiguous();
      const std::int64_t count = packed.dim(-1);
      for (std::int64_t member = 0; member * length < output.size(); ++member) {
        const std::int64_t* own = packed.data<std::int64_t>() + member * count;
        if (joins) {
          std::copy_n(own, count, entries + member * length + start);
        } else {
          mark(own, count, entries + member * length, length);
        }
      }
      start += count;
    }
    return {output};
  }

  ScalarArrays unroll(ScalarProgram& program, const ScalarArrays& inputs,
                      const TensorTypes& types) const override {
    const std::int64_t length = types[0].dims.back();
    const Tensor& rows = inputs.end()[-2].constant;
    if (!rows.defined()) {
      return {};
    }
    const std::int64_t size = element_count(types[0].dims);
    ScalarArray output{types[0], {}};
    for (std::int64_t member = 0; member * length < size; ++member) {
      std::vector<Scalar> indices;
      for (auto part = inputs.begin(); part != inputs.end() - 2; ++part) {
        const std::int64_t count = part->type.dims.back();
        const auto first = part->elements.begin() + member * count;
        indices.insert(indices.end(), first, first + count);
      }
      if (length == rows.item<std::int64_t>()) {
        indices = marked(program, indices, length);
      }
      output.elements.insert(output.elements.end(), indices.begin(), indices.end());
    }
    return {output};
  }

  // Counting a long vector's indices runs beside the scatter of their values.
  Arrays simplify(const Arrays& inputs) const override {
    constexpr std::int64_t least_repeats = 4;
    const Size rows(inputs.end()[-2]);
    Arrays shorter = inputs;
    bool changed = false;
    for (auto part = shorter.begin(); part != shorter.end() - 2; ++part) {
      const Size& count = part->shape(-1);
      if (part->rank() == 1 && rows.is_fixed() && count.is_fixed() &&
          count.fixed() / least_repeats > rows.fixed()) {
        const Array counts = scatter_add(ones({count}, DType::int64), *part, 0, rows);
        *part = where(counts != 0, arange(rows), no_slice);
        changed = true;
      }
    }
    return changed ? apply_op(shared_from_this(), std::move(shorter)) : Arrays();
  }

 private:
  static void mark(const std::int64_t* indices, std::int64_t count, std::int64_t* entries,
                   std::int64_t rows) {
    for (const std::int64_t* index = indices; index != indices + count; ++index) {
      if (*index >= 0 && *index < rows) {
        entries[*index] = *index;
      }
    }
  }

  static std::vector<Scalar> marked(ScalarProgram& program, const std::vector<Scalar>& indices,
                                    std::int64_t rows) {
    std::vector<Scalar> entries(rows, program.integer_literal(DType::int64, no_slice));
    for (std::int64_t row = 0; row < rows; ++row) {
      for (const Scalar index : indices) {
        entries[row] = select(index == row, index, entries[row]);
      }
    }
    return entries;
  }
};

}  // namespace

Array touched_rows(const Arrays& indices, const Size& rows) {
  Size count = 0;
  for (const Array& part : indices) {
    count = count + part.shape(0);
  }
  Arrays inputs = indices;
  inputs.insert(inputs.end(), {rows, min_size(count, rows)});
  return apply_new<TouchedRows>(std::move(inputs));
}

bool is_touched_rows(const Array& indices, const Size& rows) {
  return producer<TouchedRows>(indices) != nullptr &&
         Size(indices.node()->inputs.end()[-2]) == rows;
}

bool is_in_row_order(const Array& indices, const Size& rows) {
  if (indices.rank() != 1 || indices.shape(0) != rows) {
    return false;
  }
  return indices.has_value() ? is_in_row_order(indices.peek(), rows.fixed())
                             : is_touched_rows(indices, rows);
}

bool is_in_row_order(const Tensor& indices, std::int64_t rows) {
  if (indices.rank() != 1 || indices.size() != rows || indices.slices() != nullptr) {
    return false;
  }
  for (std::int64_t k = 0; k < rows; ++k) {
    const std::int64_t index = indices.data<std::int64_t>()[k * indices.stride(0)];
    if (index != k && index != no_slice) {
      return false;
    }
  }
  return true;
}

}  // namespace pullback::detail

#include <algorithm>
#include <array>
#include <span>
#include <type_traits>

#include "pullback/core/host.h"
#include "pullback/core/simd/fused_registers.h"
#include "pullback/core/thread_pool.h"
#include "pullback/graph/formula.h"
#include "pullback/graph/scalar_array.h"
#include "pullback/graph/sparsity_rules.h"
#include "pullback/ops/elementwise/arithmetic.h"
#include "pullback/ops/elementwise/numbers.h"
#include "pullback/ops/families.h"
#include "pullback/ops/reduce/sampled.h"
#include "pullback/ops/shape/join.h"
#include "pullback/ops/shape/repeat.h"
#include "pullback/ops/shape/size.h"

namespace pullback {
namespace {

// One line of y[k] = the sum over j of a[k + j + offset] v[j], where both exist.
template <class T>
struct Line {
  using Wide = std::conditional_t<std::is_floating_point_v<T>, double, std::uint64_t>;
  // Outputs that are summed together, in eight registers.
  static constexpr std::int64_t strip = 32;

  [[nodiscard]] std::int64_t first_term(std::int64_t k) const {
    return std::max<std::int64_t>(-k - offset, 0);
  }
  [[nodiscard]] std::int64_t end_term(std::int64_t k) const {
    return std::min(v_length, a_length - k - offset);
  }

  // Outputs [first, last), of which there are at most `strip`. Each adds its terms in order.
  void run(T* y, std::int64_t first, std::int64_t last) const {
    first = run_blocks<strip>(y, first, last);
    first = run_blocks<8>(y, first, last);
    first = run_blocks<4>(y, first, last);
    run_blocks<1>(y, first, last);
  }

  // Returns the first output that is left.
  template <int Count>
  std::int64_t run_blocks(T* y, std::int64_t first, std::int64_t last) const {
    for (; first + Count <= last; first += Count) {
      // The terms that all of the outputs have lie between those that only some do.
      const std::int64_t begin = first_term(first);
      const std::int64_t end = std::max(begin, end_term(first + Count - 1));
      std::array<Wide, Count> totals = {};
      add_some(totals, first, first_term(first + Count - 1), std::min(begin, v_length));
      const auto add = [&] { return with_all(totals, a + (first + offset), begin, end); };
      using detail::NarrowRegisters;
      totals = NarrowRegisters::exist() ? NarrowRegisters::run(add) : add();
      add_some(totals, first, end, end_term(first));
      std::ranges::transform(totals, y + first, [](Wide total) { return static_cast<T>(total); });
    }
    return first;
  }

  template <std::size_t Count>
  [[nodiscard]] auto with_all(std::array<Wide, Count> totals, const T* window, std::int64_t begin,
                              std::int64_t end) const {
    for (std::int64_t j = begin; j < end; ++j) {
      const auto weight = static_cast<Wide>(v[j]);
#pragma GCC unroll 32
      for (std::size_t k = 0; k < Count; ++k) {
        totals[k] += static_cast<Wide>(window[j + static_cast<std::int64_t>(k)]) * weight;
      }
    }
    return totals;
  }

  void add_some(std::span<Wide> totals, std::int64_t first, std::int64_t begin,
                std::int64_t end) const {
    for (std::int64_t j = begin; j < end; ++j) {
      const std::int64_t shift = first + j + offset;
      const std::int64_t count = std::min(std::ssize(totals), a_length - shift);
      for (std::int64_t k = std::max<std::int64_t>(-shift, 0); k < count; ++k) {
        totals[k] += static_cast<Wide>(a[k + shift]) * static_cast<Wide>(v[j]);
      }
    }
  }

  // y[k] term by term, for Scalars and for `chain`.
  [[nodiscard]] T total(std::int64_t k, T sum, bool zero_wins) const {
    using elementwise::chain;
    for (std::int64_t j = first_term(k); j < end_term(k); ++j) {
      sum = sum + (zero_wins ? chain(a[k + j + offset], v[j]) : a[k + j + offset] * v[j]);
    }
    return sum;
  }

  const T* a;
  const T* v;
  std::int64_t a_length;
  std::int64_t v_length;
  std::int64_t offset;
};

// Inputs: a, v, the offset, and the length of y. It is linear in each of a and v, and both
// transposes are correlations again.
class Correlate final : public Named<"correlate", TrailingOp>, public detail::StatesTerms {
 public:
  explicit Correlate(bool zero_wins) : Named(2), zero_wins_(zero_wins) {}

  std::string attributes() const override { return zero_wins_ ? "chain" : ""; }
  OpTraits traits() const override { return {.mergeable = true}; }
  Algebra algebra() const override { return {.slopes = SlopeForm::elements}; }

  ArrayTypes infer(const Arrays& inputs) const override {
    ArrayType type = inputs[0].type();
    type.shape.back() = Size(inputs[3]);
    return {type};
  }

  Tensors evaluate(const Tensors& inputs, const TensorTypes& types) const override {
    const Tensor y = Tensor::empty(types[0]);
    if (y.size() > 0) {
      dispatch(y.dtype(), [&]<class T>(T) {
        run<T>(inputs[0].contiguous(), inputs[1].contiguous(), inputs[2].item<std::int64_t>(), y);
      });
    }
    return {y};
  }

  Arrays jvp(const Primal& primal, const Arrays& tangents) const override {
    const Arrays& x = primal.inputs;
    const auto term = [&x](const Array& a, const Array& v) {
      return a.defined() && v.defined() ? apply_new<Correlate>({a, v, x[2], x[3]}, true) : Array();
    };
    return {detail::add_tangents(term(tangents[0], x[1]), term(x[0], tangents[1]))};
  }

  Cotangents vjp(const Primal& primal, const Arrays& cotangents,
                 const Flags& wanted) const override {
    const Array& a = primal.inputs[0];
    const Array& v = primal.inputs[1];
    const Size offset(primal.inputs[2]);
    Cotangents results(4);
    if (wanted[0]) {
      const Size back = Size(1) - v.shape(-1) - offset;
      results[0] =
          apply_new<Correlate>({cotangents[0], flip(v, Axes{-1}), back, a.shape(-1)}, true);
    }
    if (wanted[1]) {
      results[1] = apply_new<Correlate>({a, cotangents[0], offset, v.shape(-1)}, true);
    }
    return results;
  }

  std::vector<int> slicewise(const Arrays& inputs, int axis) const override {
    return axis == inputs[0].rank() - 1 ? std::vector<int>() : operands_along(inputs, axis);
  }

  void state_terms(Formula& formula) const override {
    // Listing the terms takes as long as a pattern of as many entries, and none may have more.
    constexpr std::int64_t most_terms = 1 << 27;
    Extents extents = formula.outputs[0].shape;
    const Extent taps = formula.inputs[1].shape.back();
    if (!formula.integers[2] || extents.back().fixed > most_terms / taps.fixed) {
      return;
    }
    extents.push_back(taps);
    const auto term = [offset = *formula.integers[2], length = formula.inputs[0].shape.back()](
                          Elements& in, const Place& index) {
      const Place in_y(index.begin(), index.end() - 1);
      Place in_a = in_y;
      Place in_v = in_y;
      in_v.back() = index.back();
      const Scalar i = in_a.back() = in_y.back() + index.back() + offset;
      const Scalar exists = (i >= 0) & (i < in.bound(length, i));
      const Scalar product = in.at_if(exists, 0, in_a) * in.at(1, in_v);
      return Term{in_y, select(exists, product, in.program().literal(product.dtype(), 0))};
    };
    formula.reduce({extents, term, Fold::add});
  }

  ScalarArrays unroll(ScalarProgram& program, const ScalarArrays& inputs,
                      const TensorTypes& types) const override {
    // `unroll` tests its budget only between operations, so a huge one declines beforehand.
    constexpr std::int64_t max_products = 1 << 18;
    const std::int64_t size = element_count(types[0].dims);
    const std::int64_t n = inputs[0].type.dims.back();
    const std::int64_t m = inputs[1].type.dims.back();
    if (!inputs[2].constant.defined() || !is_floating(types[0].dtype) || size * m > max_products) {
      return {};
    }
    ScalarArray y{types[0], {}};
    for (std::int64_t i = 0; i < size; ++i) {
      const std::int64_t row = i / types[0].dims.back();
      const Line<Scalar> line{inputs[0].elements.data() + row * n,
                              inputs[1].elements.data() + row * m, n, m,
                              inputs[2].constant.item<std::int64_t>()};
      y.elements.push_back(
          line.total(i % types[0].dims.back(), program.literal(types[0].dtype, 0), zero_wins_));
    }
    return {y};
  }

 private:
  template <class T>
  void run(const Tensor& a, const Tensor& v, std::int64_t offset, const Tensor& y) const {
    constexpr std::int64_t strip = Line<T>::strip;
    const std::int64_t length = y.dim(-1);
    const std::int64_t strips_each = (length + strip - 1) / strip;
    const std::int64_t strips = y.size() / length * strips_each;
    const std::int64_t each = 1 + (1 << 17) / (std::min(strip, length) * v.dim(-1) + strip);
    detail::parallel_for((strips + each - 1) / each, [&](std::int64_t task) {
      detail::host::poll_interrupt();
      for (std::int64_t s = task * each; s < std::min(strips, (task + 1) * each); ++s) {
        const std::int64_t row = s / strips_each;
        const std::int64_t first = s % strips_each * strip;
        const std::int64_t last = std::min(first + strip, length);
        const Line<T> line{a.data<T>() + row * a.dim(-1), v.data<T>() + row * v.dim(-1), a.dim(-1),
                           v.dim(-1), offset};
        T* out = y.mutable_data<T>() + row * length;
        line.run(out, first, last);
        if constexpr (std::is_floating_point_v<T>) {
          for (std::int64_t k = first; zero_wins_ && k < last; ++k) {
            out[k] = std::isnan(out[k]) ? line.total(k, 0, true) : out[k];
          }
        }
      }
    });
  }

  bool zero_wins_;
};

// Part of the full correlation. NumPy centres "same" for a longer `v` as for exchanged operands,
// which for a correlation mirrors the result.
Array overlaps(std::string_view caller, const Array& a, const Array& v, Overlap mode,
               bool mirrors) {
  if (a.rank() != 1 || v.rank() != 1) {
    throw ShapeError(caller, ": both must be vectors, but have shapes ", a.shape(), " and ",
                     v.shape(), ".");
  }
  const Size& n = a.shape(0);
  const Size& m = v.shape(0);
  const Size shorter = min_size(n, m);
  detail::require(greater(shorter, 0), ErrorKind::value, text(caller, ": a vector is empty."));
  Size skipped = 0;
  Size count = n + m - 1;
  if (mode == Overlap::same) {
    skipped = (mirrors ? Size(where(less(n, m), shorter, shorter - 1)) : shorter - 1) / 2;
    count = max_size(n, m);
  } else if (mode == Overlap::valid) {
    skipped = shorter - 1;
    count = max_size(n, m) - skipped;
  }
  const DType dtype = result_type({a, v});
  const DType working = dtype == DType::boolean ? DType::int64 : dtype;
  const Arrays inputs{astype(a, working), astype(v, working), skipped + 1 - m, count};
  return astype(apply_new<Correlate>(inputs, false), dtype);
}

}  // namespace

Array convolve(const Array& a, const Array& v, Overlap mode) {
  return overlaps("convolve", atleast_1d(a), flip(atleast_1d(v)), mode, false);
}

Array correlate(const Array& a, const Array& v, Overlap mode) {
  return overlaps("correlate", a, v, mode, true);
}

}  // namespace pullback

#include "pullback/ops/products/correlation/transformed.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <vector>

#include "pullback/core/fft.h"
#include "pullback/core/simd/clones.h"
#include "pullback/core/strided.h"
#include "pullback/core/thread_pool.h"
#include "pullback/ops/products/correlation/direct.h"

namespace pullback::detail {
namespace {

using Kind = Transform::Kind;

// A transform errs by a few roundings of its largest output, and by less than one of the product of
// the operands' norms. An output is trusted if its terms reach these shares of the two.
constexpr double share_of_peak = 0x1p-10;
constexpr double share_of_norms = 0x1p-17;

// A block is a circular correlation of `period`, which gives `outputs` sums of `taps` terms. Along
// each axis the more numerous of those are shared among blocks.
struct Tiling {
  explicit Tiling(const Correlation& sums)
      : period(sums.rank(), 1),
        outputs(period),
        taps(period),
        output_blocks(period),
        tap_blocks(period) {
    for (int axis = 0; axis < sums.rank(); ++axis) {
      const std::int64_t length = sums.y.dim(axis);
      const std::int64_t m = sums.taps(axis);
      if (std::min(length, m) > 1) {
        choose_period(sums, axis);
      }
      output_blocks[axis] = (length + outputs[axis] - 1) / outputs[axis];
      tap_blocks[axis] = (m + taps[axis] - 1) / taps[axis];
    }
  }

  // Of a transform and the passes around it. Measured against direct sums with AVX-512.
  static double cost_of(double size) { return 4 * size * (std::log2(size) + 5) + 4000; }

  void choose_period(const Correlation& sums, int axis) {
    const std::int64_t length = outputs[axis] = sums.y.dim(axis);
    const std::int64_t m = taps[axis] = sums.taps(axis);
    const std::int64_t offset = sums.offsets[axis];
    // In one block, what wraps around may be the zeros before `a`, if zeros were due.
    const std::int64_t read = length + m - 1;
    const std::int64_t wrapped = std::max({sums.a.dim(axis) - offset, read + offset, length, m});
    const std::int64_t whole = period[axis] = fast_length(std::min(read, wrapped));
    double least = 3 * cost_of(static_cast<double>(whole));
    const auto [fewer, more] = std::minmax(length, m);
    for (std::int64_t size = std::bit_ceil<std::uint64_t>(2 * fewer); size < whole; size *= 2) {
      const std::int64_t each = size - fewer + 1;
      const std::int64_t transforms = (more + each - 1) / each * 2 + 1;
      if (const double cost = static_cast<double>(transforms) * cost_of(static_cast<double>(size));
          cost < least) {
        least = cost;
        period[axis] = size;
        (length > m ? outputs : taps)[axis] = each;
      }
    }
  }

  Dims period;
  Dims outputs;
  Dims taps;
  Dims output_blocks;
  Dims tap_blocks;
};

// Where block `index` of a grid of `blocks` begins, from `origin`.
Dims block_origin(Dims origin, std::int64_t index, const Dims& blocks, const Dims& steps) {
  for (std::size_t axis = origin.size(); axis-- > 0; index /= blocks[axis]) {
    origin[axis] += index % blocks[axis] * steps[axis];
  }
  return origin;
}

// Writes a block of shape `period`: what `x` has of the box from `origin` on, and then zeros.
void copy_box(const Tensor& x, const Dims& origin, Dims box, const Dims& period, double* block) {
  const Dims strides = row_major_strides(period);
  std::int64_t from = 0;
  std::int64_t to = 0;
  for (int axis = 0; axis < x.rank(); ++axis) {
    const std::int64_t first = std::max<std::int64_t>(origin[axis], 0);
    box[axis] = std::max<std::int64_t>(std::min(origin[axis] + box[axis], x.dim(axis)) - first, 0);
    from += first * x.stride(axis);
    to += (first - origin[axis]) * strides[axis];
  }
  if (box != period) {
    std::fill_n(block, element_count(period), 0);
  }
  if (element_count(box) > 0) {
    copy_strided(reinterpret_cast<std::byte*>(block + to), strides,
                 reinterpret_cast<const std::byte*>(x.data<double>() + from), x.strides(), box,
                 sizeof(double));
  }
}

PULLBACK_SIMD_CLONES double sum_of_squares(const double* x, std::int64_t size) {
  double total = 0;
#pragma omp simd simdlen(16) reduction(+ : total)
  for (std::int64_t i = 0; i < size; ++i) {
    total += x[i] * x[i];
  }
  return total;
}

// The bits of magnitudes are ordered as they are, and have no NaN to keep a loop from lanes.
PULLBACK_SIMD_CLONES double largest_magnitude(const double* x, std::int64_t size) {
  std::int64_t largest = 0;
#pragma omp simd reduction(max : largest)
  for (std::int64_t i = 0; i < size; ++i) {
    const auto bits = std::bit_cast<std::int64_t>(std::abs(x[i]));
    largest = bits > largest ? bits : largest;
  }
  return std::bit_cast<double>(largest);
}

// y = a conj(v), or with `adds` y += a conj(v), for complex numbers. `y` may be `a`.
PULLBACK_SIMD_CLONES void multiply_spectra(const double* a, const double* v, double* y,
                                           std::int64_t size, bool adds) {
  if (adds) {
#pragma omp simd
    for (std::int64_t i = 0; i < size; i += 2) {
      y[i] += a[i] * v[i] + a[i + 1] * v[i + 1];
      y[i + 1] += a[i + 1] * v[i] - a[i] * v[i + 1];
    }
    return;
  }
#pragma omp simd
  for (std::int64_t i = 0; i < size; i += 2) {
    const double real = a[i] * v[i] + a[i + 1] * v[i + 1];
    y[i + 1] = a[i + 1] * v[i] - a[i] * v[i + 1];
    y[i] = real;
  }
}

// Numbers that have been divided by 2 to the `exponent`, and then have this norm.
struct Scale {
  int exponent = 0;
  double norm = 0;
};

// Keeps the transforms and their products from overflow and underflow.
Scale bring_into_range(double* x, std::int64_t size) {
  if (const double squares = sum_of_squares(x, size); squares > 0x1p-400 && squares < 0x1p400) {
    return {0, std::sqrt(squares)};
  }
  int exponent = 0;
  std::frexp(largest_magnitude(x, size), &exponent);
  std::for_each(x, x + size, [exponent](double& each) { each = std::ldexp(each, -exponent); });
  return {exponent, std::sqrt(sum_of_squares(x, size))};
}

// The blocks of an operand, in groups whose products are added up.
struct Spectra {
  Tensor values;  // The group, the block in it, the frequencies and the part.
  std::vector<Scale> scales;
};

class Blocks {
 public:
  explicit Blocks(const Correlation& sums)
      : sums_(sums),
        tiling_(sums),
        size_(element_count(tiling_.period)),
        group_(element_count(tiling_.tap_blocks)) {}

  void run(Finish finish) const {
    Dims members = tiling_.output_blocks;
    std::fill(members.begin() + sums_.members, members.end(), 1);
    const Spectra a = spectra(sums_.a, tiling_.output_blocks, sums_.offsets, tiling_.period);
    const Spectra v = spectra(sums_.v, members, Dims(sums_.rank()), tiling_.taps);
    const std::int64_t count = std::ssize(a.scales);
    const std::int64_t per_member = count / std::ssize(v.scales);
    const Tensor products = multiply(a.values, v.values);
    const Tensor results = Tensor::empty(DType::float64, dims_of(count, 1, false));
    transform_leading_axes({Kind::backward, Scaling::period}, products);
    transform_along({Kind::to_real, Scaling::period}, products, results, results.rank() - 1);
    parallel_ranges(count, 3.0 * static_cast<double>(size_), [&](auto first, auto end) {
      for (std::int64_t i = first; i < end; ++i) {
        deliver(i, results.mutable_data<double>() + i * size_, a.scales[i],
                v.scales[i / per_member], finish);
      }
    });
  }

 private:
  [[nodiscard]] Dims dims_of(std::int64_t groups, std::int64_t each, bool is_spectrum) const {
    Dims dims{groups, each};
    std::ranges::copy_if(tiling_.period, std::back_inserter(dims), [](auto n) { return n > 1; });
    if (is_spectrum) {
      dims.back() = dims.back() / 2 + 1;
      dims.push_back(2);
    }
    return dims;
  }

  static void transform_leading_axes(const Transform& transform, const Tensor& spectra) {
    for (int axis = 2; axis < spectra.rank() - 2; ++axis) {
      transform_along(transform, spectra, spectra, axis);
    }
  }

  [[nodiscard]] Spectra spectra(const Tensor& x, const Dims& groups, const Dims& start,
                                const Dims& box) const {
    const std::int64_t count = element_count(groups);
    const Tensor blocks = Tensor::empty(DType::float64, dims_of(count, group_, false));
    Spectra result{Tensor::empty(DType::float64, dims_of(count, group_, true)),
                   std::vector<Scale>(count)};
    parallel_ranges(count, 2.0 * static_cast<double>(group_ * size_), [&](auto first, auto end) {
      for (std::int64_t i = first; i < end; ++i) {
        const Dims origin = block_origin(start, i, groups, tiling_.outputs);
        double* group = blocks.mutable_data<double>() + i * group_ * size_;
        for (std::int64_t j = 0; j < group_; ++j) {
          copy_box(x, block_origin(origin, j, tiling_.tap_blocks, tiling_.taps), box,
                   tiling_.period, group + j * size_);
        }
        result.scales[i] = bring_into_range(group, group_ * size_);
      }
    });
    transform_along({Kind::from_real}, blocks, result.values, blocks.rank() - 1);
    transform_leading_axes({Kind::forward}, result.values);
    return result;
  }

  [[nodiscard]] Tensor multiply(const Tensor& a, const Tensor& v) const {
    Tensor y = group_ == 1 ? a : Tensor::empty(DType::float64, dims_of(a.dim(0), 1, true));
    const std::int64_t size = a.stride(1);
    const std::int64_t per_member = a.dim(0) / v.dim(0);
    parallel_ranges(a.dim(0), static_cast<double>(a.stride(0)), [&](auto first, auto end) {
      for (std::int64_t i = first; i < end; ++i) {
        for (std::int64_t j = 0; j < group_; ++j) {
          multiply_spectra(a.data<double>() + (i * group_ + j) * size,
                           v.data<double>() + (i / per_member * group_ + j) * size,
                           y.mutable_data<double>() + i * size, size, j > 0);
        }
      }
    });
    return y;
  }

  void deliver(std::int64_t index, double* block, Scale a, Scale v, Finish finish) const {
    const Tensor& y = sums_.y;
    const Dims origin = block_origin(Dims(y.rank()), index, tiling_.output_blocks, tiling_.outputs);
    const int exponent = a.exponent + v.exponent;
    double floor = 0;
    if (finish == Finish::sum_small) {
      floor = std::max(share_of_peak * largest_magnitude(block, size_),
                       share_of_norms * a.norm * v.norm);
    }
    if (finish == Finish::round) {
      // Adding this leaves no bits for a fraction, nor a negative zero.
      constexpr double large = 0x1.8p52;
      std::for_each(block, block + size_, [](double& x) { x = (x + large) - large; });
    } else if (exponent != 0) {
      std::for_each(block, block + size_, [exponent](double& x) { x = std::ldexp(x, exponent); });
    }
    Dims box = tiling_.outputs;
    double* first = y.mutable_data<double>();
    for (int axis = 0; axis < y.rank(); ++axis) {
      box[axis] = std::min(box[axis], y.dim(axis) - origin[axis]);
      first += origin[axis] * y.stride(axis);
    }
    copy_strided(reinterpret_cast<std::byte*>(first), y.strides(),
                 reinterpret_cast<const std::byte*>(block), row_major_strides(tiling_.period), box,
                 sizeof(double));
    if (floor > 0) {
      sum_small_outputs(sums_, origin, box, std::ldexp(floor, exponent));
    }
  }

  const Correlation& sums_;
  Tiling tiling_;
  std::int64_t size_;   // Of a block.
  std::int64_t group_;  // The blocks that add to one block of outputs.
};

}  // namespace

double transformed_cost(const Correlation& sums) {
  const Tiling tiling(sums);
  const Dims& blocks = tiling.output_blocks;
  const auto outputs = static_cast<double>(element_count(blocks));
  const auto members =
      static_cast<double>(element_count(Dims(blocks.begin(), blocks.begin() + sums.members)));
  const auto group = static_cast<double>(element_count(tiling.tap_blocks));
  const double each = Tiling::cost_of(static_cast<double>(element_count(tiling.period)));
  return least_transformed_cost + ((outputs + members) * group + outputs) * each;
}

void sum_by_transforms(const Correlation& sums, Finish finish) { Blocks(sums).run(finish); }

}  // namespace pullback::detail

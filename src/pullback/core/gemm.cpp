#include "pullback/core/gemm.h"

#include <algorithm>
#include <atomic>
#include <cstring>
#include <optional>
#include <vector>

#include "pullback/core/blas.h"
#include "pullback/core/host.h"
#include "pullback/core/matrix_product.h"
#include "pullback/core/simd/lanes.h"

namespace pullback::detail {
namespace {

// Integers wrap, and bools take `and` and `or`.
template <class T>
T add_product(T sum, T a, T b) {
  if constexpr (std::is_same_v<T, bool>) {
    return sum || (a && b);
  } else if constexpr (std::is_integral_v<T>) {
    using Unsigned = std::make_unsigned_t<T>;
    return static_cast<T>(Unsigned(sum) + Unsigned(a) * Unsigned(b));
  } else {
    return sum + a * b;
  }
}

template <class T>
void multiply_in_loops(const Batch<T>& a, const Batch<T>& b, const Batch<T>& out) {
  const double flops = 2.0 * double(b.rows()) * double(b.columns());
  for_each_range(out.members() * out.rows(), flops, 1, [&](Index first, Index end) {
    for (Index index = first; index < end; ++index) {
      const Index member = index / out.rows();
      const Index row = index % out.rows();
      const Matrix<T> left = a[member];
      const Matrix<T> right = b[member];
      T* sums = &out[member](row, 0);
      std::fill_n(sums, right.columns, T{});
      for (Index k = 0; k < right.rows; ++k) {
        const T factor = left(row, k);
        for (Index column = 0; column < right.columns; ++column) {
          sums[column] = add_product(sums[column], factor, right(k, column));
        }
      }
    }
  });
}

// Fills `Width` columns of `out` from `first` on. Their sums are independent, which hides the
// latency of each addition.
template <int Width, class P>
void multiply_columns(Matrix<P> a, Matrix<P> b, Matrix<P> out, Index first) {
  for (Index row = 0; row < out.rows; ++row) {
    [&]<int... Column>(std::integer_sequence<int, Column...>) {
      P sums[Width] = {};
      for (Index k = 0; k < a.columns; ++k) {
        ((sums[Column] = sums[Column] + a(row, k) * b(k, first + Column)), ...);
      }
      ((out(row, first + Column) = sums[Column]), ...);
    }(std::make_integer_sequence<int, Width>{});
  }
}

template <class T>
void multiply_on_lanes(const Batch<T>& a, const Batch<T>& b, const Batch<T>& out, double flops) {
  for_each_pack<T>(out.members(), flops, [&](auto& lanes) {
    const auto left = lanes.load(a);
    const auto right = lanes.load(b);
    const auto product = lanes.scratch(out.rows(), out.columns());
    Index column = 0;
    for (; column + 4 <= product.columns; column += 4) {
      multiply_columns<4>(left, right, product, column);
    }
    for (; column < product.columns; ++column) {
      multiply_columns<1>(left, right, product, column);
    }
    lanes.store(product, out);
  });
}

// Whether the members share `b`, and the rows of all members of `a` are evenly spaced. The batch
// is then one tall product.
bool stacks_into_one_product(const Tensor& a, const Tensor& b) {
  Index rows = a.dim(-2);
  for (int axis = a.rank() - 3; axis >= 0; --axis) {
    if (a.dim(axis) != 1 && (b.stride(axis) != 0 || a.stride(axis) != rows * a.stride(-2))) {
      return false;
    }
    rows *= a.dim(axis);
  }
  return true;
}

template <class T>
bool multiply_floats(const Tensor& a, const Tensor& b, const Tensor& out) {
  // Below this a call of BLAS costs more than the arithmetic, to say nothing of loading it.
  constexpr double flops_worth_a_call = 256;
  const Batch<T> products(out);
  const Index depth = a.dim(-1);
  const double flops = 2.0 * double(out.dim(-2)) * double(out.dim(-1)) * double(depth);
  if (flops * double(products.members()) <= flops_worth_a_call) {
    multiply_in_loops(Batch<T>(a), Batch<T>(b), products);
    return true;
  }
  if (products.members() > 1 && stacks_into_one_product(a, b)) {
    const Index rows = products.members() * out.dim(-2);
    return multiply_floats<T>(a.view({rows, depth}, {a.stride(-2), a.stride(-1)}),
                              b.view({depth, out.dim(-1)}, {b.stride(-2), b.stride(-1)}),
                              out.view({rows, out.dim(-1)}, {out.dim(-1), 1}));
  }
  if (products.members() > 1 && std::max({out.dim(-2), out.dim(-1), depth}) <= max_lane_extent) {
    multiply_on_lanes(Batch<T>(a), Batch<T>(b), products, flops);
    return true;
  }
  const Batch<T> left(in_blas_layout(a));
  const Batch<T> right(in_blas_layout(b));
  std::optional<blas::OneThread> one_thread;  // Once, rather than for each member.
  if (!blas::is_direct(out.dim(-2), out.dim(-1), depth)) {
    one_thread.emplace();
  }
  std::atomic<bool> may_hold_nan = false;
  for_each_member(products.members(), flops, [&](Index member) {
    if (blas::multiply(1, left[member], right[member], 0, products[member])) {
      may_hold_nan = true;
    }
  });
  return may_hold_nan;
}

// A batch of columns against one shared matrix, as `vmap` of a matrix-vector product makes, is the
// transpose of a batch of rows, which can stack. A single row may have any stride that helps that.
Tensor as_rows(const Tensor& vectors, int long_axis) {
  Dims dims = vectors.dims();
  Dims strides = vectors.strides();
  const int last = vectors.rank() - 1;
  dims[last] = vectors.dim(long_axis);
  strides[last] = vectors.stride(long_axis);
  dims[last - 1] = 1;
  strides[last - 1] = vectors.stride(-3);
  return vectors.view(dims, strides);
}

Tensor transposed(const Tensor& matrices) {
  Dims dims = matrices.dims();
  Dims strides = matrices.strides();
  std::swap(dims.end()[-1], dims.end()[-2]);
  std::swap(strides.end()[-1], strides.end()[-2]);
  return matrices.view(dims, strides);
}

template <class T>
bool multiply_batch(const Tensor& a, const Tensor& b, const Tensor& out) {
  if constexpr (!std::is_floating_point_v<T>) {
    multiply_in_loops(Batch<T>(a), Batch<T>(b), Batch<T>(out));
    return false;
  } else if (out.rank() > 2 && out.dim(-1) == 1 && a.stride(-3) == 0) {
    return multiply_floats<T>(as_rows(b, -2), transposed(a), as_rows(out, -2));
  } else if (out.rank() > 2 && out.dim(-2) == 1) {
    return multiply_floats<T>(as_rows(a, -1), b, out);
  } else {
    return multiply_floats<T>(a, b, out);
  }
}

// The terms that a float32 product adds in float32, as many as a chunk of `sum` has.
constexpr Index stretch = 1024;

// `count` stretches of `length` along `axis`, from `first` on, as a new first axis.
Tensor stretches_of(const Tensor& x, int axis, Index first, Index count, Index length) {
  Dims dims = x.dims();
  Dims strides = x.strides();
  dims.end()[axis] = length;
  dims.insert(dims.begin(), count);
  strides.insert(strides.begin(), length * x.stride(axis));
  return x.view(dims, strides, first * x.stride(axis));
}

// The products of the stretches of the inner axis are added in float64, so the error does not grow
// with its length. Small ones are made many at a time, as a batch that threads can share.
bool multiply_in_stretches(const Tensor& a, const Tensor& b, const Tensor& out) {
  constexpr Index elements_at_once = 1 << 16;
  const Index depth = a.dim(-1);
  const Index size = out.size();
  std::vector<double> totals(size);
  for (Index first = 0; first < depth;) {
    host::poll_interrupt();
    const Index length = std::min(stretch, depth - first);
    const Index count = std::min((depth - first) / length, 1 + elements_at_once / size);
    Dims dims = out.dims();
    dims.insert(dims.begin(), count);
    const Tensor parts = Tensor::empty(DType::float32, dims);
    multiply_batch<float>(stretches_of(a, -1, first, count, length),
                          stretches_of(b, -2, first, count, length), parts);
    for (Index part = 0; part < count; ++part) {
      const float* terms = parts.data<float>() + part * size;
#pragma omp simd
      for (Index i = 0; i < size; ++i) {
        totals[i] += terms[i];
      }
    }
    first += count * length;
  }
  std::copy(totals.begin(), totals.end(), out.mutable_data<float>());
  return true;
}

}  // namespace

bool gemm(const Tensor& a, const Tensor& b, const Tensor& out) {
  if (out.size() == 0) {
    return false;
  }
  if (a.dim(-1) == 0) {
    std::memset(out.mutable_data(), 0, out.size() * size_of(out.dtype()));
    return false;
  }
  if (out.dtype() == DType::float32 && a.dim(-1) > stretch) {
    return multiply_in_stretches(a, b, out);
  }
  return dispatch(out.dtype(), [&]<class T>(T) { return multiply_batch<T>(a, b, out); });
}

}  // namespace pullback::detail

#include "pullback/linalg/structured.h"

#include "pullback/core/host.h"
#include "pullback/linalg/arguments.h"
#include "pullback/ops/complex/complex.h"
#include "pullback/ops/indexing/take.h"
#include "pullback/ops/products/products.h"
#include "pullback/ops/shape/join.h"

namespace pullback::linalg {
namespace detail {
namespace {

// `arrays`, with all but their last `own` axes broadcast together.
Arrays with_one_batch(const char* caller, Arrays arrays, int own) {
  std::vector<Shape> shapes;
  for (const Array& x : arrays) {
    shapes.emplace_back(x.shape().begin(), x.shape().end() - own);
  }
  const Shape members = broadcast_shapes(caller, shapes);
  for (Array& x : arrays) {
    Shape shape = members;
    shape.insert(shape.end(), x.shape().end() - own, x.shape().end());
    x = broadcast_as(caller, x, shape);
  }
  return arrays;
}

// i - j at [i, j].
Array distances_below(const Size& rows, const Size& columns) {
  return expand_dims(arange(rows), -1) - arange(columns);
}

// The cheapest way to multiply each run of a chain of matrices, from that of the shorter runs.
class Chain {
 public:
  explicit Chain(const Arrays& factors)
      : factors_(factors), count_(std::ssize(factors)), cuts_(count_ * count_) {
    std::vector<double> sizes;
    for (const Array& x : factors) {
      sizes.push_back(x.rank() == 1 && sizes.empty() ? 1 : guess(x.shape(0)));
    }
    sizes.push_back(factors.back().rank() == 1 ? 1 : guess(factors.back().shape(1)));
    std::vector<double> costs(count_ * count_);
    for (Index last = 1; last < count_; ++last) {
      host::poll_interrupt();
      for (Index first = last - 1; first >= 0; --first) {
        double& least = costs[place(first, last)] = small::infinity;
        for (Index cut = first; cut < last; ++cut) {
          const double cost = costs[place(first, cut)] + costs[place(cut + 1, last)] +
                              sizes[first] * sizes[cut + 1] * sizes[last + 1];
          if (cost < least) {
            least = cost;
            cuts_[place(first, last)] = cut;
          }
        }
      }
    }
  }

  [[nodiscard]] Array product(Index first, Index last) const {
    if (first == last) {
      return factors_[first];
    }
    const Index cut = cuts_[place(first, last)];
    const Array left = product(first, cut);
    return matmul(left, product(cut + 1, last));
  }

 private:
  static double guess(const Size& size) { return size.is_fixed() ? double(size.fixed()) : 1e6; }
  [[nodiscard]] Index place(Index first, Index last) const { return first * count_ + last; }

  const Arrays& factors_;
  Index count_;
  std::vector<Index> cuts_;
};

}  // namespace
}  // namespace detail

Array block_diag(const Arrays& blocks) {
  if (blocks.empty()) {
    return zeros({1, 0});
  }
  Arrays rows;
  Shape starts{0};
  for (const Array& block : blocks) {
    rows.push_back(atleast_2d(block));
    starts.push_back(starts.back() + rows.back().shape(-1));
  }
  rows = detail::with_one_batch("block_diag", std::move(rows), 2);
  for (std::size_t i = 0; i < rows.size(); ++i) {
    rows[i] = unslice(rows[i], -1, starts[i], starts.back());
  }
  return concat(rows, -2);
}

Array toeplitz(const Array& c, const Array& r) {
  const Arrays sides =
      detail::with_one_batch("toeplitz", {atleast_1d(c), atleast_1d(r.defined() ? r : conj(c))}, 1);
  const Size& columns = sides[1].shape(-1);
  const Array below = detail::distances_below(sides[0].shape(-1), columns);
  return take(concat({sides[1], sides[0]}, -1), where(below < 0, -below, below + columns), -1);
}

Array circulant(const Array& c) {
  const Array column = atleast_1d(c);
  return take(column, detail::distances_below(column.shape(-1), column.shape(-1)), -1);
}

Array multi_dot(const Arrays& factors) {
  const std::size_t count = factors.size();
  if (count < 2) {
    throw ValueError("multi_dot: there must be at least two arrays, but there are ", count, ".");
  }
  if (count == 2) {
    return dot(factors[0], factors[1]);
  }
  for (std::size_t i = 0; i < count; ++i) {
    const bool may_be_vector = i == 0 || i + 1 == count;
    if (factors[i].rank() != 2 && !(may_be_vector && factors[i].rank() == 1)) {
      throw ShapeError("multi_dot: array ", i, " must be a matrix",
                       may_be_vector ? " or a vector" : "", ", but has shape ", factors[i].shape(),
                       ". For a batch, use `vmap`.");
    }
  }
  return detail::Chain(factors).product(0, std::ssize(factors) - 1);
}

}  // namespace pullback::linalg

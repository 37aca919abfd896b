#include "pullback/sparse/kernels/thin_lu.h"

#include <algorithm>
#include <cmath>
#include <queue>
#include <utility>

#include "pullback/ir/scalar.h"

namespace pullback::sparse::detail {
namespace {

// Compiled, a multiplication takes a third of the time. It takes 0.1 ms to compile, so a kernel is
// for a task of up to so many, that has run this often.
constexpr Index most_compiled = 4000;
constexpr Index runs_before_compiling = 100'000;
// A factorisation serves about so many solves, and is compiled when they are.
constexpr Index solves_per_factor = 8;

template <class T>
struct Lane {
  T& operator[](Index i) const { return data[i * width]; }

  T* data;
  Index width;
};

}  // namespace

ThinLu::ThinLu(const Pattern& pattern, const Numbers& rows, Numbers order)
    : column_order_(std::move(order)), places_(inverted(column_order_)), starts_{0} {
  const Index size = pattern.height;
  Numbers seen_by(size, -1);
  std::priority_queue<Index, Numbers, std::greater<>> waiting;
  for (Index i = 0; i < size; ++i) {
    const Index row = row_order_.emplace_back(rows[column_order_[i]]);
    const auto include = [&](Index column) {
      if (std::exchange(seen_by[column], i) != i) {
        waiting.push(column);
      }
    };
    std::ranges::for_each(pattern.row(row), [&](Index column) { include(places_[column]); });
    while (!waiting.empty()) {
      const Index k = waiting.top();
      waiting.pop();
      if (k == i) {
        diagonal_.push_back(std::ssize(columns_));
      }
      columns_.push_back(static_cast<std::int32_t>(k));
      sources_.push_back(pattern.find(row, column_order_[k]));
      mirrors_.push_back(-1);
      for (Index at = k < i ? diagonal_[k] + 1 : 0; k < i && at < starts_[k + 1]; ++at) {
        include(columns_[at]);
        mirrors_.back() = columns_[at] == i ? at : mirrors_.back();
        ++multiplications_;
      }
    }
    starts_.push_back(std::ssize(columns_));
  }
}

template <class Given, class Result, class T>
void ThinLu::eliminate(const Given& values, const Result& factors, T* work, T zero) const {
  using std::abs;
  T growth = zero;
  for (Index i = 0; i < std::ssize(diagonal_); ++i) {
    for (Index at = starts_[i]; at < starts_[i + 1]; ++at) {
      work[columns_[at]] = sources_[at] < 0 ? zero : values[sources_[at]];
    }
    const T given = work[i];
    T grown = zero;
    for (Index at = starts_[i]; at < diagonal_[i]; ++at) {
      const Index k = columns_[at];
      const T multiplier = factors[at] = work[k] * factors[diagonal_[k]];
      for (Index above = diagonal_[k] + 1; above < starts_[k + 1]; ++above) {
        work[columns_[above]] = work[columns_[above]] - multiplier * factors[above];
      }
      if (mirrors_[at] >= 0) {
        grown = grown + abs(multiplier * factors[mirrors_[at]]);
      }
    }
    factors[diagonal_[i]] = 1 / work[i];
    for (Index at = diagonal_[i] + 1; at < starts_[i + 1]; ++at) {
      factors[at] = work[columns_[at]];
    }
    if (starts_[i] < diagonal_[i]) {
      growth = growth + grown / abs(given);
    }
  }
  factors[size()] = growth;
}

template <class Given, class Result, class T>
void ThinLu::perform(Task task, const Given& given, const Result& result, T* work, T zero) const {
  const Index count = std::ssize(diagonal_);
  if (task == Task::factor) {
    eliminate(given, result, work, zero);
  } else if (task == Task::solve) {
    for (Index i = 0; i < count; ++i) {
      T sum = result[row_order_[i]];
      for (Index at = starts_[i]; at < diagonal_[i]; ++at) {
        sum = sum - given[at] * work[columns_[at]];
      }
      work[i] = sum;
    }
    for (Index i = count; i-- > 0;) {
      T sum = work[i];
      for (Index at = starts_[i + 1] - 1; at > diagonal_[i]; --at) {
        sum = sum - given[at] * work[columns_[at]];
      }
      result[column_order_[i]] = work[i] = sum * given[diagonal_[i]];
    }
  } else {
    for (Index i = 0; i < count; ++i) {
      work[i] = result[column_order_[i]];
    }
    const auto subtract = [&](Index first, Index end, T solved) {
      for (Index at = first; at < end; ++at) {
        work[columns_[at]] = work[columns_[at]] - given[at] * solved;
      }
    };
    for (Index i = 0; i < count; ++i) {
      subtract(diagonal_[i] + 1, starts_[i + 1], work[i] = work[i] * given[diagonal_[i]]);
    }
    for (Index i = count; i-- > 0;) {
      subtract(starts_[i], diagonal_[i], result[row_order_[i]] = work[i]);
    }
  }
}

pullback::detail::Kernel ThinLu::compile(Task task, int width) const {
  const Index count = std::ssize(diagonal_);
  const bool factors = task == Task::factor;
  ScalarProgram program;
  const auto loaded = [&](Index elements) {
    const int port = program.add_port({.count = static_cast<std::int32_t>(elements)});
    std::vector<Scalar> scalars(elements);
    for (int i = 0; i < elements; ++i) {
      scalars[i] = program.load(port, i);
    }
    return scalars;
  };
  const std::vector<Scalar> given = loaded(factors ? std::ranges::max(sources_) + 1 : size());
  std::vector<Scalar> result = loaded(factors ? size() + 1 : count);
  std::vector<Scalar> work(count);
  perform(task, given.data(), result.data(), work.data(), program.literal(DType::float64, 0));
  for (int i = 0; i < std::ssize(result); ++i) {
    program.store(1, i, result[i]);
  }
  return pullback::detail::compile_kernel(program, {width});
}

void ThinLu::run_without_kernel(Task task, const double* given, double* result, int width) const {
  Code& code = code_[static_cast<int>(task)];
  const bool factors = task == Task::factor;
  const Index runs = factors ? solves_per_factor * width : width;
  if (size() > 0 && size() + (factors ? multiplications_ : 0) <= most_compiled &&
      code.runs.fetch_add(runs, std::memory_order_relaxed) > runs_before_compiling) {
    code.kernels[std::countr_zero(static_cast<unsigned>(width))].get(
        [&] { return std::make_unique<pullback::detail::Kernel>(compile(task, width)); });
    run(task, given, result, width);
    return;
  }
  constexpr Index most_on_stack = 512;
  double small[most_on_stack];
  std::vector<double> large(std::ssize(diagonal_) > most_on_stack ? diagonal_.size() : 0);
  double* work = large.empty() ? small : large.data();
  if (width == 1) {
    perform(task, given, result, work, 0.0);
    return;
  }
  for (int lane = 0; lane < width; ++lane) {
    perform(task, Lane<const double>{given + lane, width}, Lane<double>{result + lane, width}, work,
            0.0);
  }
}

}  // namespace pullback::sparse::detail

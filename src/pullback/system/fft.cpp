// Fourier transforms for the C++ library: Eigen's, in float64.
#include "pullback/core/fft.h"

#include <algorithm>
#include <cmath>
#include <complex>
#include <memory>
#include <numbers>
#include <unsupported/Eigen/FFT>
#include <vector>

#include "pullback/core/error.h"

namespace pullback::detail::host {
namespace {

using Complex = std::complex<double>;
using Line = std::vector<Complex>;
using Kind = Transform::Kind;

// exp(-i pi a / b).
Complex turn(double a, std::int64_t b) {
  return std::polar(1.0, -std::numbers::pi * a / static_cast<double>(b));
}

// Eigen takes p steps for each element and each prime factor p.
bool has_small_factors(std::int64_t n) {
  for (std::int64_t p = 2; p <= 23; ++p) {
    while (n % p == 0) {
      n /= p;
    }
  }
  return n == 1;
}

// The forward transform of one length. Where that has a large prime factor, Bluestein's identity
// 2 j k = j^2 + k^2 - (k - j)^2 makes it a convolution with a chirp, which any longer transform
// does.
class Plan {
 public:
  explicit Plan(std::int64_t n) : n_(n), work_(has_small_factors(n) ? n : fast_length(2 * n - 1)) {
    const std::int64_t padded = std::ssize(work_);
    if (padded == n) {
      return;
    }
    Line kernel(padded);
    for (std::int64_t j = 0; j < n; ++j) {
      chirp_.push_back(turn(static_cast<double>(j * j % (2 * n)), n));
      kernel[j] = kernel[(padded - j) % padded] =
          std::conj(chirp_[j]) / static_cast<double>(padded);
    }
    eigen_.fwd(spectrum_, kernel);
  }

  [[nodiscard]] std::int64_t length() const { return n_; }

  void run(Line& x) {
    if (!chirp_.empty()) {
      convolve_with_chirp(x);
    } else if (n_ > 1) {
      eigen_.fwd(work_, x);
      x.swap(work_);
    }
  }

 private:
  // The backward transform is the forward one between two conjugations.
  void convolve_with_chirp(Line& x) {
    std::ranges::transform(x, chirp_, x.begin(), std::multiplies<>());
    x.resize(work_.size());
    eigen_.fwd(work_, x);
    for (std::size_t k = 0; k < work_.size(); ++k) {
      work_[k] = std::conj(work_[k] * spectrum_[k]);
    }
    eigen_.fwd(x, work_);
    x.resize(n_);
    for (std::int64_t k = 0; k < n_; ++k) {
      x[k] = std::conj(x[k]) * chirp_[k];
    }
  }

  std::int64_t n_;
  Line work_;
  Line chirp_;
  Line spectrum_;
  Eigen::FFT<double> eigen_;
};

// A plan has scratch space, so each thread keeps its own last few.
Plan& plan_for(std::int64_t n) {
  constexpr std::size_t most_plans = 8;
  constexpr std::int64_t longest = 1 << 28;  // Eigen counts in `int`.
  if (n > longest) {
    throw ValueError("A Fourier transform may have a period of ", longest, ", but has ", n, ".");
  }
  thread_local std::vector<std::unique_ptr<Plan>> plans;
  const auto found = std::ranges::find(plans, n, &Plan::length);
  if (found != plans.end()) {
    return **found;
  }
  if (plans.size() == most_plans) {
    plans.erase(plans.begin());
  }
  return *plans.emplace_back(std::make_unique<Plan>(n));
}

// Any kind of transform, as a forward one of its period.
class Transformer {
 public:
  Transformer(const Transform& transform, std::int64_t taken, std::int64_t given)
      : transform_(transform), taken_(taken), given_(given), period_(std::max(taken, given)) {
    if (transform.kind >= Kind::cosine) {
      prepare_turns();
    }
    const auto period = static_cast<double>(period_);
    const double divisors[] = {1, std::sqrt(period), period};
    divisor_ = divisors[static_cast<int>(transform.scaling)];
  }

  template <class T>
  void run(const T* x, std::int64_t x_stride, T* y, std::int64_t y_stride) {
    const Kind kind = transform_.kind;
    const double sign = kind == Kind::backward || kind == Kind::to_real ? -1 : 1;
    Plan& plan = plan_for(period_);
    line_.assign(period_, 0);
    for (std::int64_t j = 0; j < taken_; ++j, x += x_stride) {
      line_[j] = {x[0], transform_.takes_complex() ? sign * x[1] : 0};
    }
    if (kind == Kind::to_real) {
      complete_spectrum();
    }
    std::ranges::transform(before_, line_, line_.begin(), std::multiplies<>());
    plan.run(line_);
    std::ranges::transform(after_, line_, line_.begin(), std::multiplies<>());
    if (kind == Kind::from_real) {
      make_ends_real();
    }
    for (std::int64_t k = 0; k < given_; ++k, y += y_stride) {
      y[0] = static_cast<T>((kind == Kind::sine ? -line_[k].imag() : line_[k].real()) / divisor_);
      if (transform_.gives_complex()) {
        y[1] = static_cast<T>(sign * line_[k].imag() / divisor_);
      }
    }
  }

 private:
  // y[k] sums 2 x[j] times the cosine or the sine of pi (j + a) (k + b) / half. A sample on which
  // the extension is mirrored counts once.
  void prepare_turns() {
    const int type = transform_.type;
    const double whole = transform_.kind == Kind::sine ? 1 : 0;
    const double a = type % 2 == 0 ? 0.5 : whole;
    const double b = type > 2 ? 0.5 : whole;
    const std::int64_t half = type > 1 ? taken_ : taken_ + (transform_.kind == Kind::sine ? 1 : -1);
    period_ = 2 * half;
    for (std::int64_t i = 0; i < taken_; ++i) {
      const auto j = static_cast<double>(i);
      const bool is_mirror = j + a == 0 || j + a == static_cast<double>(half);
      before_.push_back(turn(j * b, half) * (is_mirror ? 1.0 : 2.0));
      after_.push_back(turn(a * (j + b), half));
    }
  }

  void make_ends_real() {
    line_[0].imag(0);
    line_[period_ % 2 == 0 ? period_ / 2 : 0].imag(0);
  }

  void complete_spectrum() {
    make_ends_real();
    for (std::int64_t k = taken_; k < period_; ++k) {
      line_[k] = std::conj(line_[period_ - k]);
    }
  }

  Transform transform_;
  std::int64_t taken_;
  std::int64_t given_;
  std::int64_t period_;
  double divisor_ = 1;
  Line before_;
  Line after_;
  Line line_;
};

}  // namespace

void transform_lines(const Transform& transform, const Tensor& x, const Tensor& y) {
  Transformer transformer(transform, x.dim(1), y.dim(1));
  dispatch_floating(x.dtype(), [&]<class T>(T) {
    for (std::int64_t i = 0; i < x.dim(0); ++i) {
      for (std::int64_t k = 0; k < x.dim(2); ++k) {
        transformer.run(x.data<T>() + i * x.stride(0) + k * x.stride(2), x.stride(1),
                        y.mutable_data<T>() + i * y.stride(0) + k * y.stride(2), y.stride(1));
      }
    }
  });
}

}  // namespace pullback::detail::host

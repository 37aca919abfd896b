// pullback's three jobs from C++. Each compares its result with a known answer, and the program
// fails if one is off.
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <numbers>
#include <random>
#include <vector>

#include "pullback/pullback.h"

namespace {

namespace pb = pullback;
using pb::Array;
using pb::Arrays;

bool report(const std::string& what, double result, double expected, double tolerance) {
  const bool is_right = std::abs(result - expected) <= tolerance;
  std::printf("  %-28s %12.8f  expected %12.8f  %s\n", what.c_str(), result, expected,
              is_right ? "ok" : "WRONG");
  return is_right;
}

// det(s I + x x^T) = s^(n - 1) (s + x.x), and one trace serves every n.
bool differentiate_a_cholesky_factor() {
  std::puts("A log determinant through a Cholesky factor of unknown size");
  const auto log_determinant = [](const Arrays& args) {
    const Array& s = args[0];
    const Array& x = args[1];
    const Array a = s * pb::eye(x.shape(0)) + pb::expand_dims(x, 1) * x;
    return 2 * pb::sum(pb::log(pb::diagonal(pb::linalg::cholesky(a))));
  };
  const pb::Function gradient =
      pb::jit(pb::grad(log_determinant), {std::nullopt, pb::ShapeSpec{"n"}});

  bool is_right = true;
  for (const int n : {3, 50, 300}) {
    const double slope = gradient({2.0, pb::ones({n})})[0].item();
    is_right &= report(pb::text("d/ds at n = ", n), slope, (n - 1) / 2.0 + 1.0 / (2 + n), 1e-9);
  }
  return is_right;
}

// A chamber empties into an artery through a valve that opens once a beat, for part of it. After
// three beats the chamber holds exp(-3 peak width / 2).
bool differentiate_a_piecewise_ode() {
  std::puts("A solve whose coefficient is piecewise in time");
  const auto flow = [](const Array& t, const Arrays& y, const Arrays& args) -> Arrays {
    const Array& peak = args[0];
    const Array& width = args[1];
    const Array phase = pb::remainder(t, 1.0);
    const Array opening = pb::square(pb::sin(std::numbers::pi * phase / width));
    const Array outflow = pb::where(phase < width, peak * opening, 0.0) * pb::index(y[0], {0});
    return {pb::concat({-outflow, outflow})};
  };
  const auto left_in_chamber = [&flow](const Arrays& args) {
    const pb::ode::Solution solution =
        pb::ode::solve(flow, {pb::asarray({1, 0})}, pb::asarray({0, 2.9}), args, {.rtol = 1e-9});
    return pb::index(solution.ys[0], {-1, 0});
  };
  const Arrays result = pb::jit(pb::value_and_grad(left_in_chamber, {0, 1}))({2.0, 0.4});

  const double volume = std::exp(-1.2);
  bool is_right = report("volume", result[0].item(), volume, 1e-6);
  is_right &= report("d/d peak", result[1].item(), -0.6 * volume, 1e-6);
  is_right &= report("d/d width", result[2].item(), -3 * volume, 1e-6);
  return is_right;
}

// The outputs are (W X[features])[rows]. Training teaches three rows of W to sum the features.
bool train_through_gathers() {
  std::puts("Gather, matmul and gather, with lazy Adam and batches of unknown size");
  const Array features = pb::index_array({0, 2, 4, 6});
  const Array rows = pb::index_array({7, 500, 9999});
  const auto loss = [&](const Arrays& args) {
    const Array inputs = pb::take(args[1], features);
    const Array outputs = pb::take(pb::matmul(args[0], inputs), rows);
    return pb::mean(pb::square(outputs - pb::sum(inputs, pb::Axes{0})));
  };
  const pb::Function gradient = pb::jit(pb::grad(loss), {std::nullopt, pb::ShapeSpec{8, "batch"}});

  constexpr int steps = 500;
  const auto falling = [](std::int64_t step) {
    return 0.1 * static_cast<double>(steps - step) / steps;
  };
  pb::optim::Adam adam({pb::zeros({10'000, 4})}, {.lr = falling, .lazy = true});
  std::mt19937 engine;  // NOLINT(bugprone-random-generator-seed): every run is the same.
  std::normal_distribution<double> normal;
  const pb::sparse::Strict never_dense;
  for (int step = 0; step < steps; ++step) {
    const std::int64_t batch = 16 + step % 17;
    std::vector<double> x(8 * batch);
    for (double& element : x) {
      element = normal(engine);
    }
    const Arrays grads = gradient({adam.params()[0], pb::asarray(x, pb::Dims{8, batch})});
    adam.step(grads);
  }

  const Array weights = adam.params()[0];
  bool is_right = report("a weight that was read", pb::index(weights, {500, 1}).item(), 1, 1e-4);
  is_right &= report("one that was not", pb::index(weights, {501, 1}).item(), 0, 0);
  return is_right;
}

}  // namespace

int main() try {
  bool is_right = differentiate_a_cholesky_factor();
  is_right &= differentiate_a_piecewise_ode();
  is_right &= train_through_gathers();
  return is_right ? EXIT_SUCCESS : EXIT_FAILURE;
} catch (const pb::Error& error) {
  std::fprintf(stderr, "error: %s\n", error.what());
  return EXIT_FAILURE;
}

// The first-order optimisers. Below, x is a parameter, g its gradient and t the step, from 1.
//
// With `lazy`, a step on a gradient of slices leaves the other slices and their moments alone, and
// costs only those that it touches. Otherwise their gradient is zero, as in the published methods.
#pragma once

#include <array>

#include "pullback/optim/optimizer.h"

namespace pullback::optim {

struct SGDOptions {
  LearningRate lr = 1e-2;
  double momentum = 0;
  bool nesterov = false;
  double eps = 0;  // Has no effect: SGD divides by nothing. Every method takes it.
  bool lazy = false;
};

// v = momentum v + g, then x -= lr v, or with `nesterov` x -= lr (g + momentum v).
class SGD : public Optimizer {
 public:
  explicit SGD(const Arrays& params, const SGDOptions& options = {}, Labels labels = {});
};

struct AdagradOptions {
  LearningRate lr = 1e-2;
  double eps = 1e-10;
  bool lazy = false;
};

// s += g^2, then x -= lr g / (sqrt(s) + eps). Duchi, Hazan and Singer, 2011.
class Adagrad : public Optimizer {
 public:
  explicit Adagrad(const Arrays& params, const AdagradOptions& options = {}, Labels labels = {});
};

struct RMSpropOptions {
  LearningRate lr = 1e-3;
  double decay = 0.9;
  double eps = 1e-8;
  bool lazy = false;
};

// v = decay v + (1 - decay) g^2, then x -= lr g / (sqrt(v) + eps). Tieleman and Hinton, 2012.
class RMSprop : public Optimizer {
 public:
  explicit RMSprop(const Arrays& params, const RMSpropOptions& options = {}, Labels labels = {});
};

struct AdamOptions {
  LearningRate lr = 1e-3;
  std::array<double, 2> betas = {0.9, 0.999};
  double eps = 1e-8;
  bool lazy = false;
};

// m and v are moving averages of g and g^2, with decays b1 and b2, and
// x -= lr (m / (1 - b1^t)) / (sqrt(v / (1 - b2^t)) + eps). Kingma and Ba, 2015.
class Adam : public Optimizer {
 public:
  explicit Adam(const Arrays& params, const AdamOptions& options = {}, Labels labels = {});
};

struct AdamWOptions {
  LearningRate lr = 1e-3;
  std::array<double, 2> betas = {0.9, 0.999};
  double eps = 1e-8;
  double weight_decay = 1e-2;
  bool lazy = false;
};

// Adam, whose step also subtracts lr weight_decay x. Loshchilov and Hutter, 2019.
class AdamW : public Optimizer {
 public:
  explicit AdamW(const Arrays& params, const AdamWOptions& options = {}, Labels labels = {});
};

}  // namespace pullback::optim

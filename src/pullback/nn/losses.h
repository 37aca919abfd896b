// Losses from logits, which stay accurate where the probabilities would round to 0 or 1. Each
// gives a loss for every example.
#pragma once

#include "pullback/graph/array.h"

namespace pullback::nn {

// -y log(p) - (1 - y) log(1 - p), where p = sigmoid(logits). The labels y are in [0, 1], and are a
// scalar or have the shape of the logits.
Array sigmoid_cross_entropy(const Array& logits, const Array& labels);

// -sum(y log(softmax(logits))) over the last axis. The labels are either probabilities y with the
// shape of the logits, or integer classes without that axis.
Array softmax_cross_entropy(const Array& logits, const Array& labels);

}  // namespace pullback::nn

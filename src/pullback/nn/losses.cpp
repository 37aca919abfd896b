#include "pullback/nn/losses.h"

#include <string_view>

#include "pullback/nn/activations.h"
#include "pullback/ops/elementwise/arithmetic.h"
#include "pullback/ops/elementwise/special.h"
#include "pullback/ops/indexing/take.h"
#include "pullback/ops/reduce/reduce.h"
#include "pullback/ops/shape/size.h"

namespace pullback::nn {
namespace {

// Labels never broadcast: (n, 1) against (n,) would quietly pair every example with every label.
Array with_shape(std::string_view caller, const Array& labels, const Shape& shape) {
  return conform(labels, shape, [&] {
    return text(caller, ": `labels` must have shape ", shape, ", but has ", labels.shape());
  });
}

Array probabilities(std::string_view caller, const Array& labels, DType dtype) {
  Array converted = astype(labels, dtype);
  detail::require(all((converted >= 0) & (converted <= 1)), ErrorKind::value,
                  text(caller, ": `labels` must be in [0, 1]."));
  return converted;
}

}  // namespace

Array sigmoid_cross_entropy(const Array& logits, const Array& labels) {
  constexpr std::string_view caller = "nn.sigmoid_cross_entropy";
  const Array log_true = log_sigmoid(logits);
  const Array shaped = labels.rank() == 0 ? labels : with_shape(caller, labels, logits.shape());
  const Array y = probabilities(caller, shaped, log_true.dtype());
  return -chain(y, log_true) - chain(1 - y, log_sigmoid(-logits));
}

Array softmax_cross_entropy(const Array& logits, const Array& labels) {
  constexpr std::string_view caller = "nn.softmax_cross_entropy";
  if (logits.rank() == 0) {
    throw ShapeError(caller, ": `logits` must have an axis of classes, but is a scalar.");
  }
  const Array log_p = nn::log_softmax(logits);
  if (is_floating(labels.dtype()) || labels.rank() == logits.rank()) {
    const Array y = probabilities(caller, with_shape(caller, labels, log_p.shape()), log_p.dtype());
    return -sum(chain(y, log_p), Axes{-1});
  }
  const Shape examples(logits.shape().begin(), logits.shape().end() - 1);
  const Array classes = astype(with_shape(caller, labels, examples), DType::int64);
  // As an index, the usual mark of a missing label, -1, would be the last class.
  detail::require(all((classes >= 0) & (classes < logits.shape(-1))), ErrorKind::index,
                  text(caller, ": a label is not one of the {} classes."), {logits.shape(-1)});
  return -squeeze(take_along_axis(log_p, expand_dims(classes, -1)), {-1});
}

}  // namespace pullback::nn

// Bindings of pullback::nn. `nn.py` has the defaults and the documentation.
#include "pullback/nn/activations.h"
#include "pullback/nn/layers.h"
#include "pullback/nn/losses.h"
#include "pullback/python/bindings.h"

namespace pullback::python {
namespace {

template <Array (*Unary)(const Array&)>
Array unary(const ArrayLike& x) {
  return Unary(x);
}

template <Array (*Binary)(const Array&, const Array&)>
Array binary(const ArrayLike& a, const ArrayLike& b) {
  return Binary(a, b);
}

const Bindings bindings([](nb::module_& module) {
  module.def("nn_relu", unary<nn::relu>);
  module.def("nn_gelu", unary<nn::gelu>);
  module.def("nn_silu", unary<nn::silu>);
  module.def("nn_leaky_relu", binary<nn::leaky_relu>);
  module.def("nn_elu", binary<nn::elu>);
  module.def("nn_softmax", [](const ArrayLike& x, int axis) { return nn::softmax(x, axis); });
  module.def("nn_log_softmax",
             [](const ArrayLike& x, int axis) { return nn::log_softmax(x, axis); });
  module.def("nn_sigmoid_cross_entropy", binary<nn::sigmoid_cross_entropy>);
  module.def("nn_softmax_cross_entropy", binary<nn::softmax_cross_entropy>);

  module.def("nn_mlp_init", [](const ArrayLike& key, const ShapeLike& sizes, nb::handle dtype) {
    return ArrayList{nn::mlp_init(key, fixed_dims(sizes), to_dtype(dtype))};
  });
  module.def("nn_mlp", [](const ArrayList& params, const ArrayLike& x, nb::handle activation) {
    return nn::mlp(params, x, [activation](const Array& y) { return to_array(activation(y)); });
  });
  module.def("nn_dropout", [](const ArrayLike& key, const ArrayLike& x, const ArrayLike& rate) {
    return nn::dropout(key, x, rate);
  });
  module.def("nn_spectral_norm", [](const ArrayLike& w, const ArrayLike& u) {
    const nn::SpectralNorm result = nn::spectral_norm(w, u);
    return ArrayList{{result.w, result.u}};
  });
});

}  // namespace
}  // namespace pullback::python

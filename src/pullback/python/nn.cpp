// Bindings of pullback::nn. `nn.py` has the defaults and the documentation.
#include "pullback/nn/activations.h"
#include "pullback/nn/layers.h"
#include "pullback/nn/losses.h"
#include "pullback/python/define.h"

namespace pullback::python {
namespace {

const Bindings bindings([](nb::module_& module) {
  define(module, "nn_relu", nn::relu);
  define(module, "nn_leaky_relu", nn::leaky_relu);
  define(module, "nn_elu", nn::elu);
  define(module, "nn_gelu", nn::gelu);
  define(module, "nn_silu", nn::silu);
  define(module, "nn_softmax", nn::softmax);
  define(module, "nn_log_softmax", nn::log_softmax);
  define(module, "nn_sigmoid_cross_entropy", nn::sigmoid_cross_entropy);
  define(module, "nn_softmax_cross_entropy", nn::softmax_cross_entropy);
  define(module, "nn_dropout", nn::dropout);

  module.def("nn_mlp_init", [](const ArrayLike& key, const ShapeLike& sizes, nb::handle dtype) {
    return ArrayList{nn::mlp_init(key, fixed_dims(sizes), to_dtype(dtype))};
  });
  module.def("nn_mlp", [](const ArrayList& params, const ArrayLike& x, nb::handle activation) {
    return nn::mlp(params, x, [activation](const Array& y) { return to_array(activation(y)); });
  });
  module.def("nn_spectral_norm", [](const ArrayLike& w, const ArrayLike& u) {
    const nn::SpectralNorm result = nn::spectral_norm(w, u);
    return ArrayList{{result.w, result.u}};
  });
});

}  // namespace
}  // namespace pullback::python

// Bindings of pullback::random. `random.py` has the defaults and the documentation.
#include "pullback/random/random.h"

#include "pullback/python/define.h"
#include "pullback/random/kernels.h"

namespace pullback::python {
namespace {

using namespace nb::literals;

const Bindings bindings([](nb::module_& module) {
  define(module, "threefry", random::detail::threefry);
  define(module, "random_key", random::key);
  define(module, "random_split", random::split);
  define(module, "random_fold_in", random::fold_in);
  define(module, "random_bits", random::bits);
  define(module, "random_permutation", random::permutation);
  module.def("random_uniform", [](const ArrayLike& key, const ShapeLike& shape, nb::handle dtype,
                                  const ArrayLike& minval, const ArrayLike& maxval) {
    return random::uniform(key, shape, to_dtype(dtype), minval, maxval);
  });
  module.def("random_normal", [](const ArrayLike& key, const ShapeLike& shape, nb::handle dtype) {
    return random::normal(key, shape, to_dtype(dtype));
  });
  module.def(
      "random_bernoulli",
      [](const ArrayLike& key, const ArrayLike& p, nb::handle shape) {
        return random::bernoulli(key, p, shape.is_none() ? p.shape() : to_shape(shape));
      },
      "key"_a, "p"_a, "shape"_a.none());
  module.def("random_randint",
             [](const ArrayLike& key, const ShapeLike& shape, const ArrayLike& minval,
                const ArrayLike& maxval, nb::handle dtype) {
               return random::randint(key, shape, minval, maxval, to_dtype(dtype));
             });
});

}  // namespace
}  // namespace pullback::python

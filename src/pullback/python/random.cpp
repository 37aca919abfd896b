// Bindings of pullback::random. `random.py` has the defaults and the documentation.
#include "pullback/random/random.h"

#include "pullback/python/bindings.h"
#include "pullback/random/kernels.h"

namespace pullback::python {
namespace {

using namespace nb::literals;

const Bindings bindings([](nb::module_& module) {
  module.def("threefry", [](const ArrayLike& key, const ArrayLike& counter) {
    return random::detail::threefry(key, counter);
  });
  module.def("random_key", [](const ArrayLike& seed) { return random::key(seed); });
  module.def("random_split",
             [](const ArrayLike& key, const Size& n) { return random::split(key, n); });
  module.def("random_fold_in", [](const ArrayLike& key, const ArrayLike& data) {
    return random::fold_in(key, data);
  });
  module.def("random_bits",
             [](const ArrayLike& key, const ShapeLike& shape) { return random::bits(key, shape); });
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
  module.def("random_permutation", [](const ArrayLike& key, const ArrayLike& x, int axis) {
    return random::permutation(key, x, axis);
  });
});

}  // namespace
}  // namespace pullback::python

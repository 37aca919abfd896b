// Bindings of pullback::random. `random.py` has the defaults and the documentation.
#include "pullback/random/random.h"

#include <nanobind/stl/string_view.h>

#include "pullback/python/define.h"
#include "pullback/random/kernels.h"

namespace pullback::python {
namespace {

using namespace nb::literals;

std::optional<Shape> to_optional_shape(nb::handle shape) {
  return shape.is_none() ? std::nullopt : std::optional(to_shape(shape));
}

// A draw of one parameter, with an optional shape and dtype.
void define_draw(nb::module_& module, const char* name, decltype(&random::gamma) draw) {
  module.def(
      name,
      [draw](const ArrayLike& key, const ArrayLike& a, nb::handle shape, const DTypeLike& dtype) {
        return draw(key, a, to_optional_shape(shape), dtype);
      },
      "key"_a, "a"_a, "shape"_a.none(), "dtype"_a.none());
}

const Bindings continuous_bindings([](nb::module_& module) {
  module.def("random_exponential",
             [](const ArrayLike& key, const ShapeLike& shape, nb::handle dtype) {
               return random::exponential(key, shape, to_dtype(dtype));
             });
  define_draw(module, "random_gamma", random::gamma);
  define_draw(module, "random_loggamma", random::loggamma);
  define_draw(module, "random_dirichlet", random::dirichlet);
  define_draw(module, "random_t", random::t);
  module.def(
      "random_beta",
      [](const ArrayLike& key, const ArrayLike& a, const ArrayLike& b, nb::handle shape,
         const DTypeLike& dtype) {
        return random::beta(key, a, b, to_optional_shape(shape), dtype);
      },
      "key"_a, "a"_a, "b"_a, "shape"_a.none(), "dtype"_a.none());
  module.def(
      "random_multivariate_normal",
      [](const ArrayLike& key, const ArrayLike& mean, const ArrayLike& cov, nb::handle shape,
         const DTypeLike& dtype, std::string_view method) {
        // The singular vectors of a covariance are its eigenvectors.
        const bool is_spectral = choose<int>("random.multivariate_normal: `method`", method,
                                             {"cholesky", "eigh", "svd"}) > 0;
        using enum random::CovarianceRoot;
        return random::multivariate_normal(key, mean, cov, to_optional_shape(shape), dtype,
                                           is_spectral ? eigh : cholesky);
      },
      "key"_a, "mean"_a, "cov"_a, "shape"_a.none(), "dtype"_a.none(), "method"_a);
});

const Bindings discrete_bindings([](nb::module_& module) {
  module.def(
      "random_poisson",
      [](const ArrayLike& key, const ArrayLike& lam, nb::handle shape, nb::handle dtype) {
        return random::poisson(key, lam, to_optional_shape(shape), to_dtype(dtype));
      },
      "key"_a, "lam"_a, "shape"_a.none(), "dtype"_a);
  module.def(
      "random_binomial",
      [](const ArrayLike& key, const ArrayLike& n, const ArrayLike& p, nb::handle shape,
         nb::handle dtype) {
        return random::binomial(key, n, p, to_optional_shape(shape), to_dtype(dtype));
      },
      "key"_a, "n"_a, "p"_a, "shape"_a.none(), "dtype"_a);
  module.def(
      "random_categorical",
      [](const ArrayLike& key, const ArrayLike& logits, int axis, nb::handle shape, bool replace) {
        return random::categorical(key, logits, axis, to_optional_shape(shape), replace);
      },
      "key"_a, "logits"_a, "axis"_a, "shape"_a.none(), "replace"_a);
  module.def(
      "random_choice",
      [](const ArrayLike& key, const ArrayLike& a, const ShapeLike& shape, bool replace,
         nb::handle p,
         int axis) { return random::choice(key, a, shape, replace, to_optional_array(p), axis); },
      "key"_a, "a"_a, "shape"_a, "replace"_a, "p"_a.none(), "axis"_a);
});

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
        return random::bernoulli(key, p, to_optional_shape(shape));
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

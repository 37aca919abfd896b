// Sparse matrices. `pullback.sparse` makes trees of them, and adds the operators and the docs.
#include <nanobind/stl/vector.h>

#include <numeric>

#include "pullback/python/bindings.h"
#include "pullback/sparse/jacobian.h"
#include "pullback/sparse/solve.h"

namespace pullback::python {
namespace {

using sparse::Cholesky;
using sparse::Matrix;

// The engine's threads may drop a pattern, so Python shares it and does not own it.
struct SharedPattern {
  sparse::PatternPtr pattern;
};

void define_pattern(nb::module_& module) {
  using Shared = const SharedPattern&;
  nb::class_<SharedPattern>(module, "SparsePattern")
      .def("height", [](Shared self) { return self.pattern->height; })
      .def("width", [](Shared self) { return self.pattern->width; })
      .def("size", [](Shared self) { return self.pattern->size(); })
      .def("rows", [](Shared self) { return self.pattern->row_array(); })
      .def("columns", [](Shared self) { return self.pattern->column_array(); })
      .def("equals",
           [](Shared a, Shared b) { return a.pattern == b.pattern || *a.pattern == *b.pattern; });
  nb::class_<Matrix>(module, "SparseMatrix")
      .def("__init__", [](Matrix* self, Shared shared,
                          const ArrayLike& values) { new (self) Matrix(shared.pattern, values); })
      .def("pattern", [](const Matrix& a) { return SharedPattern{a.pattern()}; })
      .def("values", [](const Matrix& a) { return a.values(); })
      .def("transposed", &Matrix::transposed)
      .def("diagonal", &Matrix::diagonal)
      .def("todense", &Matrix::todense)
      .def("plus", [](const Matrix& a, const Matrix& b) { return a + b; })
      .def("times", [](const Matrix& a, const ArrayLike& scalar) { return a * scalar; })
      .def("over", [](const Matrix& a, const ArrayLike& scalar) { return a / scalar; })
      .def("at_matrix", [](const Matrix& a, const Matrix& b) { return matmul(a, b); })
      .def("at_array", [](const Matrix& a, const ArrayLike& b) { return matmul(a, Array(b)); })
      .def("after_array", [](const Matrix& b, const ArrayLike& a) { return matmul(Array(a), b); })
      .def("kron", sparse::kron)
      .def("solve", [](const Matrix& a, const ArrayLike& b) { return solve(a, b); });
}

void define_factors(nb::module_& module) {
  nb::class_<Cholesky>(module, "SparseCholesky")
      .def("__init__", [](Cholesky* self, const Matrix& a,
                          const ArrayLike& token) { new (self) Cholesky(a, token); })
      .def("matrix", [](const Cholesky& factors) { return factors.matrix(); })
      .def("token", [](const Cholesky& factors) { return factors.token(); })
      .def("solve", [](const Cholesky& factors, const ArrayLike& b) { return factors.solve(b); })
      .def("logdet", &Cholesky::logdet)
      .def("inverse_diagonal", &Cholesky::inverse_diagonal);
  module.def("sparse_cholesky", sparse::cholesky);
}

std::vector<int> all_of(const Arrays& arrays) {
  std::vector<int> places(arrays.size());
  std::iota(places.begin(), places.end(), 0);
  return places;
}

const Bindings bindings([](nb::module_& module) {
  define_pattern(module);
  define_factors(module);
  module.def("sparse_matrix",
             [](const ArrayLike& values, const ArrayLike& rows, const ArrayLike& columns,
                const Dims& shape) { return sparse::matrix(values, rows, columns, shape); });
  module.def("sparse_asmatrix", [](const ArrayLike& dense) { return sparse::asmatrix(dense); });
  module.def("sparse_diags", [](const ArrayLike& values) { return sparse::diags(values); });
  module.def("sparse_eye", sparse::eye);
  module.def("sparse_hessian", [](const nb::callable& f, const ArrayList& primals) {
    const auto scalar = [f = to_function(f)](const Arrays& x) { return f(x)[0]; };
    return sparse::hessian(scalar, all_of(primals))(primals);
  });
  module.def("sparse_jacobian", [](const nb::callable& f, const ArrayList& primals) {
    return sparse::jacobian(to_function(f), all_of(primals))(primals);
  });
});

}  // namespace
}  // namespace pullback::python

#include "pullback/python/complex.h"

#include "pullback/ops/complex/complex.h"
#include "pullback/python/define.h"
#include "pullback/python/ndarray.h"

namespace pullback::python {
namespace {

using namespace nb::literals;

const Bindings bindings([](nb::module_& module) {
  define(module, "make_complex", make_complex, "real"_a, "imag"_a,
         "real + 1j * imag, but with infinities and the signs of zeros kept.");
  define(module, "angle", angle, "z"_a, "The phase of `z`, in radians from -pi to pi.");
});

}  // namespace

Array from_interleaved(const void* data, DType part_dtype, const Dims& dims, const Dims& strides) {
  const void* second = static_cast<const std::byte*>(data) + size_of(part_dtype);
  return Array::of_parts(Array(Tensor::copy_of(data, part_dtype, dims, strides)),
                         Array(Tensor::copy_of(second, part_dtype, dims, strides)));
}

nb::object interleaved(const Tensor& real, const Tensor& imag, std::string_view reader) {
  const Tensor first = real.dense(reader).contiguous();
  const Tensor second = imag.dense(reader).contiguous();
  const std::int64_t count = real.size();
  const Tensor pairs = Tensor::empty(real.dtype(), {2 * count});
  dispatch_floating(real.dtype(), [&]<class T>(T) {
    const T* x = first.data<T>();
    const T* y = second.data<T>();
    T* z = pairs.mutable_data<T>();
#pragma omp simd
    for (std::int64_t i = 0; i < count; ++i) {
      z[2 * i] = x[i];
      z[2 * i + 1] = y[i];
    }
  });
  nb::list shape;
  for (const std::int64_t size : real.dims()) {
    shape.append(size);
  }
  return to_ndarray<>(pairs)
      .attr("view")(from_dtype(complex_dtype(real.dtype())))
      .attr("reshape")(shape);
}

}  // namespace pullback::python

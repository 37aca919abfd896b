// New arrays. A filled array stores one element, whatever its shape.
#pragma once

#include <optional>
#include <vector>

#include "pullback/graph/array.h"

namespace pullback {

// Copies numbers given in row-major order. Without `dims` the result is a vector.
Array asarray(const std::vector<double>& numbers, const std::optional<Dims>& dims = std::nullopt);
// An int64 vector.
Array index_array(const std::vector<std::int64_t>& indices);

Array full(const Shape& shape, const Array& fill, std::optional<DType> dtype = std::nullopt);
Array zeros(const Shape& shape, DType dtype = DType::float64);
Array ones(const Shape& shape, DType dtype = DType::float64);
Array zeros_like(const Array& x);
Array ones_like(const Array& x);

// 0, 1, ..., count - 1, as int64.
Array arange(const Size& count);
// start, start + step, ... up to but without `stop`.
Array arange(const Array& start, const Array& stop, const Array& step = 1);
Array linspace(const Array& start, const Array& stop, const Size& count, bool endpoint = true);

Array eye(const Size& n, DType dtype = DType::float64);
// Ones on diagonal `k`.
Array eye(const Size& rows, const Size& columns, std::int64_t k = 0, DType dtype = DType::float64);

}  // namespace pullback

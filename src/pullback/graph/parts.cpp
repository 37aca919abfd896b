#include "pullback/graph/parts.h"

#include <algorithm>

#include "pullback/graph/stage.h"

namespace pullback::detail {

bool any_complex(const Arrays& arrays) { return std::ranges::any_of(arrays, &Array::is_complex); }

Parts::Parts(const Arrays& arrays) {
  for (std::size_t i = 0; i < arrays.size(); ++i) {
    if (arrays[i].is_complex()) {
      complex_.resize(i);
      complex_.push_back(true);
    }
  }
}

Parts::Parts(const ArrayTypes& types) {
  for (std::size_t i = 0; i < types.size(); ++i) {
    if (pullback::is_complex(types[i].dtype)) {
      complex_.resize(i);
      complex_.push_back(true);
    }
  }
}

std::size_t Parts::place(std::size_t i) const {
  const auto end = complex_.begin() + static_cast<std::ptrdiff_t>(std::min(i, complex_.size()));
  return i + static_cast<std::size_t>(std::count(complex_.begin(), end, true));
}

Arrays Parts::split(Arrays arrays) const {
  if (!any()) {
    return arrays;
  }
  Arrays parts;
  for (std::size_t i = 0; i < arrays.size(); ++i) {
    const Array& x = arrays[i];
    if (!is_complex(i)) {
      parts.push_back(x);
    } else if (x.defined()) {
      parts.insert(parts.end(), {x.part(0), x.part(1)});
    } else {
      parts.resize(parts.size() + 2);
    }
  }
  return parts;
}

ArrayTypes Parts::split(const ArrayTypes& types) const {
  ArrayTypes parts = repeat(types);
  for (ArrayType& type : parts) {
    type.dtype = real_dtype(type.dtype);
  }
  return parts;
}

Arrays Parts::join(Arrays parts) const {
  if (!any()) {
    return parts;
  }
  Arrays arrays;
  for (std::size_t k = 0; k < parts.size(); ++k) {
    if (!is_complex(arrays.size())) {
      arrays.push_back(parts[k]);
      continue;
    }
    const Array& real = parts[k];
    const Array& imag = parts.at(++k);
    arrays.push_back(real.defined() ? Array::of_parts(real, imag).with_weak(real.is_weak()) : real);
  }
  return arrays;
}

ArrayTypes Parts::join(const ArrayTypes& parts) const {
  ArrayTypes types;
  for (std::size_t k = 0; k < parts.size(); ++k) {
    const bool is_pair = is_complex(types.size());
    types.push_back({is_pair ? complex_dtype(parts[k].dtype) : parts[k].dtype, parts[k].shape});
    k += is_pair ? 1 : 0;
  }
  return types;
}

Arrays split_parts(Arrays arrays) {
  const Parts layout(arrays);
  return layout.split(std::move(arrays));
}

Array argument_by_parts(Stage& stage, ArrayType type) {
  if (!is_complex(type.dtype)) {
    return stage.argument(std::move(type));
  }
  type.dtype = real_dtype(type.dtype);
  const Array real = stage.argument(type);
  return Array::of_parts(real, stage.argument(type));
}

void require_real(std::string_view caller, const Array& x) {
  if (x.is_complex()) {
    throw TypeError(caller, " does not take complex numbers, but got ", x.dtype(),
                    ". Give it `pb.real`, `pb.imag` or `abs` of them.");
  }
}

}  // namespace pullback::detail

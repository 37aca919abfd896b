// Broadcasting: finding the common shape, and repeating axes to reach it.
#include <algorithm>
#include <utility>

#include "pullback/ops/shape/shape.h"
#include "pullback/ops/shape/size.h"

namespace pullback {

Shape detail::broadcast_shapes(std::string_view caller, const std::vector<Shape>& shapes) {
  Shape common;
  for (const Shape& shape : shapes) {
    common.insert(common.begin(), std::max(shape.size(), common.size()) - common.size(), 1);
    auto own = common.end() - std::ssize(shape);
    for (const Size& size : shape) {
      if (size != 1 && *own != 1 && size != *own && size.is_fixed() && own->is_fixed()) {
        std::string listed;
        for (const Shape& each : shapes) {
          listed += text(listed.empty() ? "" : " and ", each);
        }
        throw ShapeError(caller, ": the shapes ", listed, " do not broadcast.");
      }
      if (*own == 1 || (size != 1 && size.is_fixed())) {
        *own = size;
      }
      ++own;
    }
  }
  return common;
}

Array detail::broadcast_as(std::string_view caller, const Array& x, const Shape& shape) {
  const auto complaint = [&] {
    const bool unknown = !is_fixed(x.shape());
    return text(caller, ": the shape ", x.shape(), " does not broadcast to ", shape,
                unknown ? " (only a size that is fixed at 1 broadcasts)" : "");
  };
  const int added = static_cast<int>(shape.size()) - x.rank();
  if (added < 0) {
    throw ShapeError(complaint(), ".");
  }
  Array checked = x;
  Axes sources;
  Shape sizes;
  for (int axis = -added; axis < x.rank(); ++axis) {
    const Size& size = shape[axis + added];
    if (axis < 0 || (x.shape(axis) == 1 && size != 1)) {
      sources.push_back(new_axis);
      sizes.push_back(size);
    } else {
      sources.push_back(axis);
      checked = conform(checked, axis, size, complaint);
    }
  }
  return rearrange(checked, std::move(sources), sizes);
}

Array broadcast_to(const Array& x, const Shape& shape) {
  return x.shape() == shape ? x.with_weak(false) : detail::broadcast_as("broadcast_to", x, shape);
}

Arrays broadcast_arrays(const Arrays& arrays) {
  std::vector<Shape> shapes;
  for (const Array& x : arrays) {
    shapes.push_back(x.shape());
  }
  const Shape shape = detail::broadcast_shapes("broadcast_arrays", shapes);
  Arrays results;
  for (const Array& x : arrays) {
    results.push_back(detail::broadcast_as("broadcast_arrays", x, shape));
  }
  return results;
}

}  // namespace pullback

#include "pullback/ode/model/parameters.h"

#include <bit>
#include <type_traits>

namespace pullback::detail::integration {
namespace {

// An array any larger is not worth unrolling, whatever is done with it.
constexpr Index largest_packed_parameter = 2048;

}  // namespace

void ParameterLayout::add(int term, const TensorType& type, bool wanted) {
  ParameterSlot slot{term, type, element_count(type.dims)};
  if (slot.size <= largest_packed_parameter) {
    slot.row = rows;
    rows += slot.size;
  }
  if (wanted) {
    slot.cotangent_row = cotangent_rows;
    cotangent_rows += slot.size;
  }
  slots.push_back(slot);
}

Parameters::Parameters(const ParameterLayout& layout, const std::vector<MemberArray>& terms,
                       const Index* members, int width)
    : layout(layout),
      width(width),
      values(layout.rows, width),
      cotangents(layout.cotangent_rows, width),
      terms_(terms),
      members_(members) {
  for (const ParameterSlot& slot : layout.slots) {
    for (int lane = 0; lane < width && slot.row >= 0; ++lane) {
      const void* source = dispatch(slot.type.dtype, [&]<class T>(T) -> const void* {
        return terms[slot.term].of<T>(members[lane]);
      });
      pack(values, slot.row, lane, slot.type.dtype, source, slot.size);
    }
  }
}

const Tensors& Parameters::tensors(int lane) {
  Tensors& tensors = tensors_[lane];
  tensors.resize(layout.slots.size());
  for (std::size_t slot = 0; slot < tensors.size(); ++slot) {
    const ParameterSlot& place = layout.slots[slot];
    if (tensors[slot].defined()) {
      continue;
    }
    if (!has(scaled_, lane) || place.row < 0 || !is_floating(place.type.dtype)) {
      tensors[slot] = terms_[place.term].tensor_of(members_[lane]);
      continue;
    }
    tensors[slot] = Tensor::empty(place.type);
    dispatch_floating(place.type.dtype, [&]<class T>(T) {
      for (Index i = 0; i < place.size; ++i) {
        tensors[slot].mutable_data<T>()[i] = static_cast<T>(values.at(place.row + i, lane));
      }
    });
  }
  return tensors;
}

void Parameters::scale(std::size_t slot, int lane, const double* factors) {
  const ParameterSlot& place = layout.slots[slot];
  scaled_ |= only(lane);
  if (place.row < 0 || !tensors_[lane].empty()) {
    tensors_[lane].resize(layout.slots.size());
    tensors_[lane][slot] = place.row < 0 ? Tensor::empty(place.type) : Tensor();
  }
  dispatch_floating(place.type.dtype, [&]<class T>(T) {
    const T* given = terms_[place.term].of<T>(members_[lane]);
    T* unpacked = place.row < 0 ? tensors_[lane][slot].mutable_data<T>() : nullptr;
    for (Index i = 0; i < place.size; ++i) {
      const auto scaled = static_cast<T>(given[i] * factors[i * width + lane]);
      if (unpacked != nullptr) {
        unpacked[i] = scaled;
      } else {
        values.at(place.row + i, lane) = scaled;
      }
    }
  });
  for (const std::unique_ptr<Hoisted>& entry : hoisted) {
    entry->made &= ~only(lane);
  }
}

void pack(const Rows& rows, Index first, int lane, DType dtype, const void* source, Index count) {
  dispatch(dtype, [&]<class T>(T) {
    for (Index i = 0; i < count; ++i) {
      const T value = static_cast<const T*>(source)[i];
      if constexpr (std::is_same_v<T, std::int64_t>) {
        rows.at(first + i, lane) = std::bit_cast<double>(value);
      } else {
        rows.at(first + i, lane) = static_cast<double>(value);
      }
    }
  });
}

}  // namespace pullback::detail::integration

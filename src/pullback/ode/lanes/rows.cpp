#include "pullback/ode/lanes/rows.h"

#include <new>

#include "pullback/core/recycling.h"

namespace pullback::detail::integration {
namespace {

// A solve makes some seventy vectors. For a small system, malloc would be a tenth of its time.
template <Index Size>
struct alignas(cache_line_bytes) Block {
  double numbers[Size];
};
constexpr Index small_size = 16;
constexpr Index medium_size = 128;

template <Index Size>
double* take_block() {
  return RecyclingAllocator<Block<Size>>().allocate(1)->numbers;
}

template <Index Size>
void return_block(double* numbers) {
  RecyclingAllocator<Block<Size>>().deallocate(reinterpret_cast<Block<Size>*>(numbers), 1);
}

constexpr std::align_val_t alignment{cache_line_bytes};

double* allocate(Index size) {
  if (allocates_exactly || size > medium_size) {
    return static_cast<double*>(::operator new(size * sizeof(double), alignment));
  }
  return size > small_size ? take_block<medium_size>() : take_block<small_size>();
}

}  // namespace

Rows::Rows(Index count, int width)
    : numbers_(allocate(count * width), Release{count * width}), count_(count), width_(width) {
  clear();
}

void Rows::Release::operator()(double* numbers) const {
  if (allocates_exactly || size > medium_size) {
    ::operator delete(numbers, alignment);
  } else if (size > small_size) {
    return_block<medium_size>(numbers);
  } else {
    return_block<small_size>(numbers);
  }
}

}  // namespace pullback::detail::integration

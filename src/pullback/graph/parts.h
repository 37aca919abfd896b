// Between lists that hold complex arrays and lists of real ones. A transformation splits its
// arguments and its function's results on the way in, and joins them on the way out.
#pragma once

#include <cstddef>
#include <string_view>
#include <utility>
#include <vector>

#include "pullback/graph/op.h"

namespace pullback::detail {

class Stage;

bool any_complex(const Arrays& arrays);

// Which arrays of a list are complex. Each of those takes two places in the split list: its real
// part, and then its imaginary one.
class Parts {
 public:
  Parts() = default;
  explicit Parts(const Arrays& arrays);
  explicit Parts(const ArrayTypes& types);

  [[nodiscard]] bool any() const { return !complex_.empty(); }
  [[nodiscard]] bool is_complex(std::size_t i) const { return i < complex_.size() && complex_[i]; }
  // The place in the split list of entry `i`, or of its real part.
  [[nodiscard]] std::size_t place(std::size_t i) const;

  // Each array must be complex exactly where these are, or undefined, which it stays in both parts.
  [[nodiscard]] Arrays split(Arrays arrays) const;
  [[nodiscard]] ArrayTypes split(const ArrayTypes& types) const;
  [[nodiscard]] Arrays join(Arrays parts) const;
  [[nodiscard]] ArrayTypes join(const ArrayTypes& parts) const;

  // A setting for each place of the split list, from one for each entry.
  template <class T>
  [[nodiscard]] std::vector<T> repeat(const std::vector<T>& settings) const {
    std::vector<T> repeated;
    for (std::size_t i = 0; i < settings.size(); ++i) {
      repeated.insert(repeated.end(), is_complex(i) ? 2 : 1, settings[i]);
    }
    return repeated;
  }

  bool operator==(const Parts&) const = default;

 private:
  Flags complex_;  // Up to the last complex entry.
};

// `arrays`, split as they are.
Arrays split_parts(Arrays arrays);

// `stage.argument`, which for a complex type adds two.
Array argument_by_parts(Stage& stage, ArrayType type);

// Raises TypeError, naming `caller`, if `x` is complex.
void require_real(std::string_view caller, const Array& x);

// `f` as a function from parts to parts. Each call leaves the layout of its results in `results`.
// `f` and `results` must outlive it.
template <class F>
auto on_parts(const F& f, const Parts& arguments, Parts& results) {
  return [&f, arguments, &results](const Arrays& parts) {
    Arrays outputs = f(arguments.join(parts));
    results = Parts(outputs);
    return results.split(std::move(outputs));
  };
}

}  // namespace pullback::detail

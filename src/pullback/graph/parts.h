// Between lists that hold complex arrays and lists of real ones. A transformation splits its
// arguments and its function's results on the way in, and joins them on the way out.
#pragma once

#include <cstddef>
#include <string_view>
#include <vector>

#include "pullback/graph/op.h"

namespace pullback::detail {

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

  // A real array in a complex place gets an imaginary part of zeros, and an undefined one stays so
  // in both parts. A complex array in a real place raises TypeError, which names it as `what`.
  [[nodiscard]] Arrays split(const Arrays& arrays, std::string_view what = "An array") const;
  [[nodiscard]] ArrayTypes split(const ArrayTypes& types) const;
  // Where one part is undefined it is zeros, and where both are so is the result.
  [[nodiscard]] Arrays join(const Arrays& parts) const;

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
Arrays split_parts(const Arrays& arrays);

// `f` as a function from parts to parts. Each call leaves the layout of its results in `results`.
// `f` and `results` must outlive it.
template <class F>
auto on_parts(const F& f, const Parts& arguments, Parts& results) {
  return [&f, arguments, &results](const Arrays& parts) {
    const Arrays outputs = f(arguments.join(parts));
    results = Parts(outputs);
    return results.split(outputs);
  };
}

}  // namespace pullback::detail

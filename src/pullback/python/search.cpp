// Sorting and searching.
#include "pullback/ops/indexing/search.h"

#include <nanobind/stl/string_view.h>

#include "pullback/ops/indexing/index.h"
#include "pullback/ops/indexing/take.h"
#include "pullback/ops/shape/shape.h"
#include "pullback/python/define.h"

namespace pullback::python {
namespace {

using namespace nb::literals;

constexpr auto about_counts =
    "\n\nThe size of the result depends on the data, so this raises ShapeError under `vmap`.";

Array search(const Array& x1, const Array& x2, std::string_view side, nb::handle sorter) {
  return searchsorted(sorter.is_none() ? x1 : take(x1, to_array(sorter)), x2,
                      choose<Side>("searchsorted: `side`", side, {"left", "right"}));
}

Array sum_segments(const Array& data, const Array& ids, nb::handle count) {
  return segment_sum(data, ids, count.is_none() ? std::nullopt : std::optional(to_size(count)));
}

Arrays all_of_unique(const Array& x, bool equal_nan) {
  const Unique found = unique_all(x, equal_nan);
  return {found.values, found.indices, found.inverse_indices, found.counts};
}

void define_sort(nb::module_& module, const char* name, decltype(sort)* function, const char* doc) {
  module.def(
      name,
      [function](const ArrayLike& x, std::optional<int> axis, bool descending, bool /*stable*/) {
        return function(axis ? Array(x) : ravel(x), axis.value_or(0), descending);
      },
      "x"_a, "axis"_a.none() = -1, nb::kw_only(), "descending"_a = false, "stable"_a = true,
      text(doc, " along `axis`, or flattened if that is None.\n\n",
           "The order is always stable, and NaN counts as the largest. Raises ShapeError for an\n"
           "axis that `x` does not have.")
          .c_str());
}

const Bindings bindings([](nb::module_& module) {
  define_sort(module, "sort", sort, "The elements in order");
  define_sort(module, "argsort", argsort, "The indices that put the elements in order");
  for (const auto& [name, function] : {std::pair{"argmax", &argmax}, {"argmin", &argmin}}) {
    define(module, name, function, "x"_a, "axis"_a = nb::none(), nb::kw_only(),
           "keepdims"_a = false,
           text("The first place of the ", name + 3, "imum or of a NaN along `axis`, or in the ",
                "flattened array.\n\nRaises ValueError for an empty axis.")
               .c_str());
  }
  define(module, "searchsorted", search, "x1"_a, "x2"_a, "side"_a = "left", "sorter"_a = nb::none(),
         "For each of x2, how many elements of the ascending vector x1 are below it, or with\n"
         "side=\"right\", not above it. `sorter` gives the indices that make x1 ascend.\n\n"
         "Raises ShapeError unless x1 is a vector.");
  define(module, "segment_sum", sum_segments, "data"_a, "segment_ids"_a,
         "num_segments"_a = nb::none(),
         "For each s below `num_segments`, the sum of the data[i] with segment_ids[i] == s.\n\n"
         "The default count is one more than the largest id. Raises IndexError for an id that is\n"
         "negative or too large, and ShapeError unless the shape of `data` begins with the ids'.");
  define(module, "flatnonzero", flatnonzero, "x"_a,
         text("The places of what is not zero in the flattened array.", about_counts).c_str());
  define(module, "argwhere", argwhere, "x"_a,
         text("A row of indices for each element that is not zero.", about_counts).c_str());
  define(module, "nonzero", nonzero, "x"_a);
  define(module, "unique_all", all_of_unique, "x"_a, "equal_nan"_a);
  define(module, "unique_values", unique_values, "x"_a, "equal_nan"_a);
});

}  // namespace
}  // namespace pullback::python

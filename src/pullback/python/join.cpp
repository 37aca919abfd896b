// Joining, splitting, repeating and extending.
#include "pullback/ops/shape/join.h"

#include <nanobind/stl/string_view.h>

#include "pullback/ops/shape/repeat.h"
#include "pullback/python/define.h"
#include "pullback/python/function_table.h"

namespace pullback::python {
namespace {

using namespace nb::literals;

void define_split(nb::module_& module, const char* name, decltype(split)* evenly, const char* doc) {
  module.def(
      name,
      [evenly](const ArrayLike& x, nb::handle how, int axis) {
        const bool places = nb::hasattr(how, "ndim") ? nb::cast<int>(how.attr("ndim")) > 0
                                                     : nb::hasattr(how, "__len__");
        return ArrayList{places ? split_at(x, to_shape(how), axis)
                                : evenly(x, to_size(how).fixed(), axis)};
      },
      "x"_a, "indices_or_sections"_a, "axis"_a = 0,
      text("The parts of `x` along `axis`: between the given indices, or so many.\n\n", doc)
          .c_str());
}

void define_joins(nb::module_& module) {
  using Join = Entry<Array(const Arrays&)>;
  for (const auto& [name, function, doc] : {
           Join{"column_stack", column_stack,
                "The matrices side by side, with vectors as columns."},
           Join{"dstack", dstack, "The arrays, made `atleast_3d`, joined along the third axis."},
           Join{"hstack", hstack, "The arrays joined along the second axis, or the only one."},
           Join{"vstack", vstack, "The arrays joined along the first axis, with vectors as rows."},
       }) {
    define(module, name, function, "arrays"_a,
           text(doc, "\n\nRaises ShapeError if their other sizes differ.").c_str());
  }
  define(module, "append", append, "x"_a, "values"_a, "axis"_a = nb::none(),
         "`values` after `x` along `axis`, or both flattened.\n\n"
         "Raises ShapeError if their other sizes differ.");
  define(module, "atleast_1d", atleast_1d, "x"_a);
  define(module, "atleast_2d", atleast_2d, "x"_a);
  define(module, "atleast_3d", atleast_3d, "x"_a);
  define(module, "unstack", unstack, "x"_a, "axis"_a);
  define_split(module, "split", split, "Raises ShapeError unless that many can have one size.");
  define_split(module, "array_split", array_split, "The first parts may be longer by one.");
}

Array pad_by_name(const Array& x, const Array& widths, std::string_view mode, nb::handle fill) {
  const auto chosen =
      choose<PadMode>("pad: `mode`", mode, {"constant", "edge", "reflect", "symmetric", "wrap"});
  if (chosen != PadMode::constant && !fill.is_none()) {
    throw ValueError("pad: the mode \"", mode, "\" takes no `constant_values`.");
  }
  return pad(x, widths, chosen, fill.is_none() ? Array(0) : to_array(fill));
}

void define_repeats(nb::module_& module) {
  define(module, "transpose", transpose, "x"_a, "axes"_a = nb::none(),
         "The array with its axes in the order `axes`, or reversed.");
  define(module, "flip", flip, "x"_a, "axis"_a = nb::none(),
         text("The elements in reverse order along `axis`, or all axes.", about_axis).c_str());
  define(module, "roll", roll, "x"_a, "shift"_a, "axis"_a = nb::none(),
         text("The elements moved `shift` places on along `axis`, or in the flattened array.\n"
              "Those that pass the end come in at the start. Both may be tuples.",
              about_axis)
             .c_str());
  define(module, "repeat", repeat, "x"_a, "repeats"_a, "axis"_a = nb::none(),
         "Each slice along `axis`, or each element, repeated. `repeats` is one count or one for\n"
         "each.\n\nRaises ValueError for a negative count, and ShapeError if there are too many.");
  define(module, "tile", tile, "x"_a, "repetitions"_a,
         "The whole array, repeated so often along each of the last axes.\n\n"
         "Raises ValueError for a negative count.");
  define(module, "pad", pad_by_name, "x"_a, "pad_width"_a, "mode"_a = "constant", nb::kw_only(),
         "constant_values"_a = nb::none(),
         "The array extended before and after each axis.\n\n"
         "`pad_width` and `constant_values` (0 by default) are one number, a pair, or a pair for\n"
         "each axis. `mode` is \"constant\", \"edge\", \"reflect\", \"symmetric\" or \"wrap\".\n"
         "Raises ValueError for a negative width, or an empty axis that a mode would read.");
  module.def(
      "meshgrid",
      [](const nb::args& vectors, std::string_view indexing, bool sparse) {
        const auto chosen = choose<GridIndexing>("meshgrid: `indexing`", indexing, {"xy", "ij"});
        return ArrayList{meshgrid(to_arrays(vectors), chosen, sparse)};
      },
      "arrays"_a, "indexing"_a = "xy", "sparse"_a = false,
      "The coordinates of the grid that the vectors span. The k-th varies along axis k, but\n"
      "indexing=\"xy\", unlike \"ij\", exchanges the first two axes. `sparse` does not broadcast.");
}

const Bindings bindings([](nb::module_& module) {
  define_joins(module);
  define_repeats(module);
});

}  // namespace
}  // namespace pullback::python

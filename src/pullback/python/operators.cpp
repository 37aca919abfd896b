// The operators of `Array`.
#include "pullback/ops/elementwise/arithmetic.h"
#include "pullback/ops/elementwise/math.h"
#include "pullback/ops/products/matmul.h"
#include "pullback/python/bindings.h"
#include "pullback/python/foreign.h"

namespace pullback::python {
namespace {

using Binary = Array (*)(const Array&, const Array&);

// Operands that have a say of their own, or none: `x == None` is False, not an error.
bool is_refused(nb::handle other) {
  PyObject* const raw = other.ptr();
  if (PyFloat_Check(raw) || PyLong_Check(raw) || nb::isinstance<Array>(other) ||
      PyList_Check(raw) || PyTuple_Check(raw) || PyComplex_Check(raw) || PyRange_Check(raw)) {
    return false;
  }
  const nb::object protocol = nb::getattr(other, "__array_ufunc__", nb::handle());
  return protocol.is_valid() ? protocol.is_none() : !nb::hasattr(other, "__array__");
}

void define_operator(nb::class_<Array>& array, const char* stem, Binary function, bool reflected,
                     bool arithmetic) {
  const std::string name = text(reflected ? "__r" : "__", stem, "__");
  const bool overrides_object = name == "__eq__" || name == "__ne__";
  const std::string signature = text(
      "def ", name, "(self, other: ", overrides_object ? "object" : "pullback._typing.ArrayLike",
      ", /) -> ", overrides_object ? "typing.Any" : "Array");
  array.def(
      name.c_str(),
      [=](nb::pointer_and_handle<Array> self, nb::handle other) -> nb::object {
        const bool is_number = PyFloat_CheckExact(other.ptr()) || nb::isinstance<Array>(other);
        if (!is_number && is_refused(other)) {
          return nb::borrow(Py_NotImplemented);
        }
        if (has_labels(self.h) || has_labels(other) || (!is_number && is_foreign_array(other))) {
          return nb::module_::import_("pullback._foreign")
              .attr("operate")(stem, reflected ? other : self.h, reflected ? self.h : other);
        }
        const Array operand = to_array(other);
        const Array& a = reflected ? operand : *self.p;
        const Array& b = reflected ? *self.p : operand;
        return nb::cast(arithmetic ? detail::apply_operator(function, a, b) : function(a, b));
      },
      nb::arg("other").none(), nb::sig(signature.c_str()));
}

void define_unary(nb::class_<Array>& array, const char* name, Array (*function)(const Array&)) {
  array.def(
      name,
      [function](nb::pointer_and_handle<Array> self) {
        return with_labels_of(self.h, nb::cast(function(*self.p)));
      },
      nb::sig(text("def ", name, "(self) -> Array").c_str()));
}

struct Operator {
  const char* name;
  Binary function;
};

}  // namespace

void define_operators(nb::class_<Array>& array) {
  const auto define_both = [&array](std::initializer_list<Operator> operators, bool arithmetic) {
    for (const auto& [name, function] : operators) {
      define_operator(array, name, function, false, arithmetic);
      define_operator(array, name, function, true, arithmetic);
    }
  };
  define_both({{"add", add},
               {"sub", subtract},
               {"mul", multiply},
               {"truediv", divide},
               {"floordiv", floor_divide},
               {"mod", remainder},
               {"pow", pow},
               {"lshift", bitwise_left_shift},
               {"rshift", bitwise_right_shift}},
              true);
  define_both({{"matmul", matmul}, {"and", bitwise_and}, {"or", bitwise_or}, {"xor", bitwise_xor}},
              false);
  for (const auto& [name, function] : std::initializer_list<Operator>{{"eq", equal},
                                                                      {"ne", not_equal},
                                                                      {"lt", less},
                                                                      {"le", less_equal},
                                                                      {"gt", greater},
                                                                      {"ge", greater_equal}}) {
    define_operator(array, name, function, false, false);
  }
  const auto quotient_and_remainder = [](const Array& a, const Array& b) {
    return nb::make_tuple(detail::apply_operator(floor_divide, a, b),
                          detail::apply_operator(remainder, a, b));
  };
  array.def("__divmod__", [=](const Array& x, const ArrayLike& other) {
    return quotient_and_remainder(x, other);
  });
  array.def("__rdivmod__", [=](const Array& x, const ArrayLike& other) {
    return quotient_and_remainder(other, x);
  });
  array.def(
      "__round__", [](const Array& x, int digits) { return round(x, digits); },
      nb::arg("ndigits") = 0);
  define_unary(array, "__neg__", [](const Array& x) { return -x; });
  define_unary(array, "__pos__", [](const Array& x) { return x; });
  define_unary(array, "__abs__", [](const Array& x) { return abs(x).with_weak(x.is_weak()); });
  define_unary(array, "__invert__", bitwise_invert);
  array.attr("__pandas_priority__") =
      5000;  // Above a DataFrame's, so that it leaves `df * x` to us.
  array.attr("__hash__") = nb::none();
}

}  // namespace pullback::python

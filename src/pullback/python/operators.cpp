// The operators of `Array`.
#include "pullback/ops/arithmetic.h"
#include "pullback/ops/math.h"
#include "pullback/ops/matmul.h"
#include "pullback/python/bindings.h"

namespace pullback::python {
namespace {

using Binary = Array (*)(const Array&, const Array&);

// Operands that have a say of their own, or none: `x == None` is False, not an error.
bool is_foreign(nb::handle other) {
  PyObject* const raw = other.ptr();
  if (PyFloat_Check(raw) || PyLong_Check(raw) || nb::isinstance<Array>(other) ||
      PyList_Check(raw) || PyTuple_Check(raw) || PyComplex_Check(raw) || PyRange_Check(raw)) {
    return false;
  }
  return !nb::hasattr(other, "__array__") ||
         nb::getattr(other, "__array_ufunc__", nb::bool_(true)).is_none();
}

void define_operator(nb::class_<Array>& array, const std::string& name, Binary function,
                     bool reflected, bool arithmetic) {
  const bool overrides_object = name == "__eq__" || name == "__ne__";
  const std::string signature = text(
      "def ", name, "(self, other: ", overrides_object ? "object" : "pullback._typing.ArrayLike",
      ", /) -> ", overrides_object ? "typing.Any" : "Array");
  array.def(
      name.c_str(),
      [=](const Array& self, nb::handle other) -> nb::object {
        if (is_foreign(other)) {
          return nb::borrow(Py_NotImplemented);
        }
        const Array operand = to_array(other);
        const Array& a = reflected ? operand : self;
        const Array& b = reflected ? self : operand;
        return nb::cast(arithmetic ? detail::apply_operator(function, a, b) : function(a, b));
      },
      nb::arg("other").none(), nb::sig(signature.c_str()));
}

struct Operator {
  const char* name;
  Binary function;
};

}  // namespace

void define_operators(nb::class_<Array>& array) {
  const auto define_both = [&array](std::initializer_list<Operator> operators, bool arithmetic) {
    for (const auto& [name, function] : operators) {
      define_operator(array, text("__", name, "__"), function, false, arithmetic);
      define_operator(array, text("__r", name, "__"), function, true, arithmetic);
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
    define_operator(array, text("__", name, "__"), function, false, false);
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
  array.def("__neg__", [](const Array& x) { return -x; });
  array.def("__pos__", [](const Array& x) { return x; });
  array.def("__abs__", [](const Array& x) { return abs(x).with_weak(x.is_weak()); });
  array.def("__invert__", bitwise_invert);
  array.attr("__hash__") = nb::none();
}

}  // namespace pullback::python

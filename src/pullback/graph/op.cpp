#include "pullback/graph/op.h"

#include "pullback/graph/algebra.h"
#include "pullback/graph/scalar_array.h"

namespace pullback {
namespace {

std::vector<std::string_view>& registry() {
  static std::vector<std::string_view> names;
  return names;
}

}  // namespace

std::vector<int> Op::slicewise(const Arrays& /*inputs*/, int /*axis*/) const { return {}; }

Algebra Op::algebra() const { return {}; }
void Op::lower(Formula& /*formula*/) const {}

ScalarArrays Op::unroll(ScalarProgram& /*program*/, const ScalarArrays& /*inputs*/,
                        const TensorTypes& /*types*/) const {
  return {};
}

Arrays Op::simplify(const Arrays& /*inputs*/) const { return {}; }
Arrays Op::for_derivative(const Arrays& /*inputs*/, const Flags& /*active*/) const { return {}; }
Arrays Op::when(const Array& /*active*/, const Arrays& /*inputs*/) const { return {}; }

std::vector<std::string_view> registered_ops() { return registry(); }

bool detail::register_op(std::string_view name) {
  registry().push_back(name);
  return true;
}

}  // namespace pullback

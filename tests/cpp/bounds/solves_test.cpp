// Ensembles of solves, a member to a lane, against closed forms.
#include "bounds/guard_pages.h"
#include "pullback/pullback.h"
#include "samples.h"

namespace pullback::testing {
namespace {

const std::vector<std::int64_t> few_members = either_side_of({2, 4, 8, 16});

// `found` and `expected` take a vector of `states` for each member.
void check_ensembles(const Function& found, const Function& expected, std::int64_t states,
                     const std::vector<std::int64_t>& counts, double tolerance) {
  guarded([&] {
    const Function ensemble = jit(vmap(found), {ShapeSpec{"members", states}});
    for (const std::int64_t members : counts) {
      const Arrays args{sample({members, states})};
      ASSERT_TRUE(close(ensemble(args), vmap(expected)(args), tolerance));
    }
  });
}

Arrays decay(const Array& /*t*/, const Arrays& y, const Arrays& args) { return {-args[0] * y[0]}; }

const Function decayed =
    value_and_grad([](const Arrays& k) { return sum(k[0] * (1 + exp(-0.5 * k[0]) + exp(-k[0]))); });

Function decay_by(const ode::Options& options) {
  return value_and_grad([options](const Arrays& k) {
    return sum(ode::solve(decay, k, asarray({0, 0.5, 1}), k, options).ys[0]);
  });
}

TEST(Ensembles, OfEachMethod) {
  using enum ode::Method;
  for (const ode::Method method : {dopri5, tsit5, dop853, rodas5p}) {
    check_ensembles(decay_by({.method = method}), decayed, 3, few_members, 1e-5);
  }
}

TEST(Ensembles, OfEachAdjoint) {
  for (const ode::Adjoint adjoint : {ode::Adjoint::forward, ode::Adjoint::backsolve}) {
    check_ensembles(decay_by({.adjoint = adjoint}), decayed, 2, few_members, 1e-5);
  }
}

// Many groups, over all threads.
TEST(Ensembles, OfManyMembers) {
  check_ensembles(decay_by({}), decayed, 3, either_side_of({128, 132}), 1e-5);
}

// The stepper takes its vectors 16, 4, 2 and 1 numbers at a time.
TEST(Ensembles, OfStatesOfAwkwardLengths) {
  for (const std::int64_t states : {1, 4, 15, 17}) {
    check_ensembles(decay_by({}), decayed, states, {1, 9}, 1e-5);
  }
}

// y' is 1 until y = p[0], and then p[1]. The solve stops at y = 2.
TEST(Ensembles, WhoseMembersSwitchAndStopAtTimesOfTheirOwn) {
  const auto arrival = [](const Arrays& p) {
    const auto f = [](const Array&, const Arrays& y, const Arrays& args) {
      return Arrays{where(y[0] < args[0], 1.0, args[1])};
    };
    const ode::Event arrives{[](const Array&, const Arrays& y, const Arrays&) { return y[0] - 2; }};
    return ode::solve(f, {0.0}, asarray({0, 9}), unstack(p[0]), {.events = {arrives}}).t_end;
  };
  const auto closed_form = [](const Arrays& p) {
    const Arrays each = unstack(p[0]);
    return each[0] + (2 - each[0]) / each[1];
  };
  check_ensembles(value_and_grad(arrival), value_and_grad(closed_form), 2, few_members, 1e-6);
}

// The integral of a piecewise linear table, which is read to its last knot.
TEST(Ensembles, ThatLookUpATable) {
  const Array knots = linspace(0.0, 1.0, 9);
  const auto integral = [&](const Arrays& table) {
    const auto f = [&](const Array& t, const Arrays&, const Arrays& args) {
      return Arrays{interp(t, knots, args[0])};
    };
    return ode::solve(f, {0.0}, asarray({0, 1}), table).y_end[0];
  };
  const auto by_rule = [&](const Arrays& table) { return trapezoid(table[0], knots); };
  check_ensembles(value_and_grad(integral), value_and_grad(by_rule), 9, few_members, 1e-6);
}

Array square_root(const Array& a) {
  return root([&](const Arrays& x) { return Arrays{x[0] * x[0] - a}; }, {1.0})[0];
}

// A task takes 512 members.
TEST(Ensembles, OfRoots) {
  const Function found = value_and_grad([](const Arrays& a) { return square_root(sum(a[0])); });
  const Function expected = value_and_grad([](const Arrays& a) { return sqrt(sum(a[0])); });
  check_ensembles(found, expected, 1, either_side_of({2, 4, 8, 16, 512}), 1e-12);
}

// y' = sqrt(y), by a loop inside the kernel.
TEST(Ensembles, WithARootInTheRightHandSide) {
  const auto found = [](const Arrays& y0) {
    const auto f = [](const Array&, const Arrays& y, const Arrays&) {
      return Arrays{square_root(y[0])};
    };
    return ode::solve(f, {sum(y0[0])}, asarray({0, 1})).y_end[0];
  };
  const auto expected = [](const Arrays& y0) { return square(sqrt(sum(y0[0])) + 0.5); };
  check_ensembles(value_and_grad(found), value_and_grad(expected), 1, few_members, 1e-5);
}

}  // namespace
}  // namespace pullback::testing

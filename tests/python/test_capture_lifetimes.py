"""A compiled function keeps what it captures alive for as long as it is needed, and no longer."""

import gc
import weakref

import pytest

import pullback as pb


class Owner:
    def __init__(self, kind):
        rule = pb.custom_jvp(self.double)
        rule.defjvp(lambda primals, tangents: (self.double(*primals), self.double(*tangents)))
        outside = lambda x: pb.callback(self.double, x, x)
        self.step = pb.jit({"method": self.double, "rule": rule, "callback": outside}[kind])

    def double(self, x):
        return 2 * x


@pytest.mark.parametrize("kind", ["method", "rule", "callback"])
def test_an_object_that_compiles_its_own_method_is_collected(kind):
    owner = Owner(kind)
    assert owner.step(1.0) == owner.step(x=1.0) == 2
    gc.collect()
    assert owner.step(2.0) == 4
    alive = weakref.ref(owner)
    del owner
    gc.collect()
    assert alive() is None


def test_a_rule_outlives_the_compiled_function_that_a_derivative_took_it_from():
    _, back = pb.vjp(Owner("rule").step, 1.0)
    gc.collect()
    assert back(1.0) == (2,)

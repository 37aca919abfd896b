"""A jitted function under `grad`, `jvp` and `vmap`, where its rules run compiled too."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import pullback as pb
from checker import Arg, Case, Failure, check
from pullback import _core


def waves(x, w, rows):
    for _ in range(3):
        x = np.sin(x * w) + x
    return x, np.sum(x[rows] ** 2), rows + 1


@pytest.mark.parametrize("shapes", [None, [(None,), None, None]])
def test_every_mode_and_order(shapes):
    arguments = [Arg("m"), Arg(), Arg(2, low=0, high=2, dtype=np.int64)]
    failure = Failure((np.ones(3), 1.0, [0, 7]), IndexError, "index 7")
    check(Case("waves", pb.jit(waves, shapes), arguments, waves, [failure], lengths=(0, 5)))


@pytest.mark.parametrize(("transform", "bend"), [(pb.grad, pb.tanh), (pb.vmap, pb.atan)])
def test_the_rules_are_compiled_once(transform, bend):
    def f(x):
        for power in (2.5, -1.5, 3.5, -2.5):
            x = bend(x) ** power + 1
        return pb.sum(x)

    jitted, xs = pb.jit(f), np.linspace(1, 2, 12).reshape(3, 4)
    expected, before = transform(f)(xs), _core.kernels_compiled()
    assert_allclose(transform(jitted)(xs), expected, rtol=1e-12)
    after = _core.kernels_compiled()
    transform(jitted)(xs + 1)
    assert before < after == _core.kernels_compiled()


def test_slices_go_in_and_come_out():
    def scale(table):
        for _ in range(8):
            table = table * 2
        return table

    with pb.sparse.strict():
        gradient = pb.grad(lambda table: pb.sum(pb.jit(scale)(table)[[4, 9, 4]]))(np.ones(50))
    _, indices, values = pb.sparse.slices(gradient)
    assert np.asarray(indices).tolist() == [4, 9]
    assert_allclose(values, [512, 256])

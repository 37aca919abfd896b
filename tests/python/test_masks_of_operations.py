"""Between two singular points, every operation carries a mask of its live derivatives."""

import runpy
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

import pullback as pb
from checker import _of_floats

MODULES = sorted(Path(__file__).with_name("operations").glob("test_*.py"))


def guarded_root(z):
    return pb.sum(pb.where(z > 0, pb.sqrt(z), 0))


def compare(f, xs):
    z, argnums = np.array([0.0, 1]), tuple(range(len(xs) + 1))
    total = lambda xs: 1e-3 * sum(pb.sum(pb.sin(y.real + y.imag)) for y in f(*xs))
    plain = lambda z, *xs: pb.sqrt(1 + total(xs))
    careful = lambda z, *xs: guarded_root(z + z * total([x * guarded_root(z) for x in xs]))
    expected = pb.grad(plain, argnums)(z, *xs)[1:]
    for derivative in (pb.grad, pb.jacfwd):
        for actual, wanted in zip(derivative(careful, argnums)(z, *xs)[1:], expected, strict=True):
            assert_allclose(np.asarray(actual), np.asarray(wanted), rtol=1e-4, atol=1e-9)


@pytest.mark.parametrize("module", MODULES, ids=lambda path: path.stem)
def test_a_mask_changes_no_derivative(module):
    for case in runpy.run_path(str(module)).get("CASES", ()):
        f, xs = _of_floats(case.leaves, case.draw(np.random.default_rng(0)))
        if case.order > 0 and xs and f(*xs):
            compare(f, xs)

"""Models and helpers that several tests of `pb.ode` share."""

from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

import pullback as pb

METHODS = ["dopri5", "tsit5", "dop853", "rodas5p"]


def close(actual, expected, rtol=1e-4, atol=1e-8):
    """What the default tolerances must give."""
    leaves = [np.ravel(leaf) for leaf in pb.tree.leaves(actual)]
    wanted = [np.ravel(leaf) for leaf in pb.tree.leaves(expected)]
    assert_allclose(np.concatenate(leaves), np.concatenate(wanted), rtol=rtol, atol=atol)


def end(f, y0, t1, args=None, start=0.0, **options):
    return pb.ode.solve(f, y0, [start, t1], args, **options).y_end


def decay(t, y, k):
    return -k * y


def differences(f, x, step=1e-5):
    """The Jacobian by central differences, with the axis of x last."""
    x = np.asarray(x, float)
    columns = [np.asarray(f(x + step * e)) - np.asarray(f(x - step * e)) for e in np.eye(x.size)]
    return np.stack(columns, axis=-1) / (2 * step)


def check_against(solved, exact, x, second=True, rtol=1e-4, atol=1e-7):
    """The value and both modes of `solved`, and its Hessian, against a closed form."""
    x = np.asarray(x, float)
    expected = pb.value_and_grad(exact)(x)
    close(pb.value_and_grad(solved)(x), expected, rtol, atol)
    close(pb.jacfwd(solved)(x), expected[1], rtol, atol)
    if second:
        close(pb.hessian(solved)(x), pb.hessian(exact)(x), 3 * rtol, 30 * atol)


def check_every_way(solved, x, value=None, slope=None, rtol=1e-4):
    """The value, and the slope in both modes, with and without `jit`. No error is too small."""
    ways = {"value": (solved, value), "grad": (pb.grad(solved), slope)}
    ways["jacfwd"] = (pb.jacfwd(solved), slope)
    for name, (function, expected) in ways.items():
        if expected is not None:
            assert_allclose(function(pb.asarray(x)), expected, rtol, err_msg=name)
            assert_allclose(pb.jit(function)(pb.asarray(x)), expected, rtol, err_msg=f"jit {name}")


def shared_file(*parts):
    path = Path(__file__).parents[3].joinpath("shared", *parts)
    if not path.exists():
        pytest.skip(f"{path.name} is third-party data that is kept outside the repository")
    return path

"""What other libraries ask of arrays and functions: copies, sizes and signatures."""

import inspect
import sys

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import pullback as pb

X = np.arange(12.0).reshape(3, 4)
VIEWS = {
    "whole": lambda xp, x: x,
    "transposed": lambda xp, x: x.T,
    "reversed": lambda xp, x: x[::-1, 1::2],
    "broadcast": lambda xp, x: xp.broadcast_to(x[1], (5, 4)),
}


def slices(rows):
    return pb.grad(lambda table: pb.sum(table[np.array([7, 3])]))(pb.zeros((rows, 100)))


@pytest.mark.parametrize("view", VIEWS.values(), ids=VIEWS)
def test_copy_false_gives_a_read_only_view(view):
    x = pb.asarray(X)
    shared = np.asarray(view(pb, x), dtype=float, copy=False)
    assert_array_equal(shared, view(np, X), strict=True)
    assert np.shares_memory(shared, np.asarray(x))
    assert not shared.flags.writeable


@pytest.mark.parametrize("x", [np.float32(2), np.zeros((0, 3)), np.array([True, False])])
def test_copy_false_on_small_arrays(x):
    assert_array_equal(np.asarray(pb.asarray(x), copy=False), x, strict=True)


def test_copy_false_raises_where_only_a_copy_would_do():
    with pytest.raises(ValueError, match="cannot change the dtype"):
        np.asarray(pb.asarray(X), dtype=np.float32, copy=False)
    with pytest.raises(ValueError, match="slices"):
        np.asarray(slices(1000), copy=False)
    with pytest.raises(BufferError, match="copy=False"):
        pb.asarray(X).__dlpack__(copy=False)
    assert_array_equal(np.from_dlpack(pb.asarray(X)), X)


def test_an_array_counts_the_bytes_that_it_stores():
    def check(x, stored):
        assert stored <= sys.getsizeof(x) < stored + 200
        return x

    check(pb.asarray(np.ones(10**5, np.float32)), 4 * 10**5)
    check(pb.broadcast_to(np.ones(100), (10**6, 100)), 800)
    check(slices(10**5), 2 * (800 + 8))
    pb.jit(lambda x: check(x, 0))(X)


@pytest.mark.parametrize(
    "owner",
    [pb, pb.linalg, pb.nn, pb.ode, pb.optim, pb.random, pb.sparse, pb.tree, pb.Array, pb.eye(2)],
    ids=lambda owner: getattr(owner, "__name__", "bound"),
)
def test_every_public_function_has_a_signature(owner):
    members = [getattr(owner, name) for name in dir(owner) if name[0] != "_"]
    for function in members:
        if callable(function) and not isinstance(function, type):
            assert not {"arg", "arg0"} & set(inspect.signature(function).parameters)


def test_a_signature_has_the_kinds_and_the_defaults():
    def bare(function):
        parameters = inspect.signature(function).parameters.values()
        return str(inspect.Signature([each.replace(annotation=each.empty) for each in parameters]))

    assert bare(pb.sum) == bare(pb.jit(pb.sum)) == "(x, axis=None, dtype=None, *, keepdims=False)"
    assert bare(pb.Array.to_device) == "(self, device, *, stream=None)"
    assert bare(pb.eye(2).to_device) == "(device, *, stream=None)"

"""One call tests an operation, in every mode and order, at every awkward size, errors included.

    CASES = [Case("matmul", pb.matmul, [Arg("n", 3), Arg(3, "m")], np.matmul)]
    test_operation = check_each(CASES)

The sizes "n", "m" and "k" vary, and are the ones that `jit` leaves open.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import pullback as pb
from pullback import _core

# 0 and 1, and both sides of 4, 8 and 16 lanes.
LENGTHS = (0, 1, 3, 4, 5, 7, 8, 9, 15, 16, 17)
MEMBERS = 3
_OFFSETS = {"n": 0, "m": 2, "k": 1}


class Arg:
    """An argument: uniform on [low, high) in each part, or else `make(rng, shape)`."""

    def __init__(self, *shape, low=-1.0, high=1.0, dtype=np.float64, make=None):
        self.shape, self.low, self.high, self.dtype, self.make = shape, low, high, dtype, make

    def draw(self, rng, n):
        shape = tuple(n + _OFFSETS[size] if isinstance(size, str) else size for size in self.shape)
        if self.make is not None:
            return np.asarray(self.make(rng, shape))
        if self.dtype is bool:
            return np.asarray(rng.random(shape) < 0.5)
        values = rng.uniform(self.low, self.high, shape)
        if np.issubdtype(self.dtype, np.complexfloating):
            values = values + 1j * rng.uniform(self.low, self.high, shape)
        floating = np.issubdtype(self.dtype, np.inexact)
        return np.asarray(values if floating else np.floor(values), self.dtype)


@dataclass
class Failure:
    """Arguments for which every mode must raise `error`, with a message that fits `match`."""

    args: tuple
    error: type
    match: str


@dataclass
class Case:
    """`f` returns an array or a tree. `reference` gives the same without pullback."""

    name: str
    f: Callable
    args: list
    reference: Callable
    failures: tuple = ()
    lengths: tuple = LENGTHS
    n: int = 3  # The length for the derivative and batching checks.
    order: int = 2
    tolerance: float = 1e-12  # Of values. float32 is allowed 1e-4, or this if it is larger.
    derivative_tolerance: float = 1e-6  # Against finite differences.
    open_sizes: bool = True  # False if `f` needs its sizes as Python numbers.
    batches: bool = True  # False if an output's size depends on the data.
    float32: bool = True

    def draw(self, rng, n=None):
        return [arg.draw(rng, self.n if n is None else n) for arg in self.args]

    def leaves(self, *args):
        return [pb.asarray(leaf) for leaf in pb.tree.leaves(self.f(*map(pb.asarray, args)))]


def against(library, name, f, args, lengths=(0, 1, 3, 9), **options):
    """The case of a composite `f(xp, *args)`, whose reference is itself with `library` as `xp`."""
    ours, theirs = (lambda *xs: f(pb, *xs)), (lambda *xs: f(library, *xs))
    return Case(name, ours, args, theirs, lengths=lengths, **options)


def _floating(x):
    return np.issubdtype(x.dtype, np.inexact)


def _normal_like(rng, x):
    real = rng.standard_normal(x.shape)
    return real + 1j * rng.standard_normal(x.shape) if x.dtype.kind == "c" else real


def _in_precision(x, bits):
    return np.asarray(x, f"{x.dtype.kind}{bits // (4 if x.dtype.kind == 'c' else 8)}")


def _same(actual, expected, tolerance, what):
    assert len(actual) == len(expected), what
    for got, wanted in zip(map(np.asarray, actual), map(np.asarray, expected), strict=True):
        assert (got.shape, got.dtype) == (wanted.shape, wanted.dtype), what
        if _floating(wanted):
            scale = max(np.abs(wanted[np.isfinite(wanted)]).max(initial=0), 1)
            assert_allclose(got, wanted, rtol=tolerance, atol=tolerance * scale, err_msg=what)
        else:
            assert_array_equal(got, wanted, err_msg=what)


def _of_floats(f, args):
    """`f` from its floating arguments to its floating results, and those arguments."""
    places = [i for i, arg in enumerate(args) if _floating(arg)]

    def restricted(*floats):
        merged = list(args)
        for place, value in zip(places, floats, strict=True):
            merged[place] = value
        return [y for y in f(*merged) if _floating(y)]

    return restricted, [args[i] for i in places]


def _weight(y):
    return (1 + 0.5j) / (2 + abs(y) ** 2) if y.dtype.kind == "c" else 1 / (2 + y * y)


def _gradient(f, select=lambda y: y):
    """The gradients of a sum in which each element's cotangent depends on that element."""

    def gradients(*args):
        restricted, floats = _of_floats(f, args)
        outputs, back = pb.vjp(lambda *xs: [select(y) for y in restricted(*xs)], *floats)
        return list(back([_weight(y) for y in outputs]))

    return gradients


def _differences(f, primals, tangents, step=1e-4):
    """Central differences of the fourth order."""
    samples = [
        [
            np.asarray(y)
            for y in f(*(x + k * step * v for x, v in zip(primals, tangents, strict=True)))
        ]
        for k in (-2, -1, 1, 2)
    ]
    return [(a - 8 * b + 8 * c - d) / (12 * step) for a, b, c, d in zip(*samples, strict=True)]


def _inner(left, right):
    pairs = zip(left, right, strict=True)
    return sum(np.vdot(np.asarray(a), np.asarray(b)).real for a, b in pairs)


def _check_derivatives(f, primals, rng, order, tolerance):
    """Forward mode against differences, reverse against forward, and then each of those in turn."""
    tangents = [_normal_like(rng, x) for x in primals]
    outputs, slopes = pb.jvp(f, primals, tangents)
    _same(slopes, _differences(f, primals, tangents), tolerance, "jvp against differences")
    cotangents = [_normal_like(rng, y) for y in outputs]
    pulled = pb.vjp(f, *primals)[1](cotangents)
    assert_allclose(
        _inner(pulled, tangents),
        _inner(cotangents, slopes),
        rtol=1e-9,
        atol=1e-10,
        err_msg="<J^T u, v> against <u, J v>",
    )
    if order > 1:
        count = len(primals)
        forward = lambda *xs: pb.jvp(f, xs[:count], xs[count:])[1]
        reverse = lambda *xs: list(pb.vjp(f, *xs[:count])[1](list(xs[count:])))
        _check_derivatives(forward, primals + tangents, rng, order - 1, tolerance)
        _check_derivatives(reverse, primals + cotangents, rng, order - 1, tolerance)


def _check_sizes(case, rng, functions):
    """Plain evaluation against the reference, and one trace against plain evaluation."""
    shapes = [arg.shape for arg in case.args] if case.open_sizes else None
    compiled = [pb.jit(f, shapes=shapes) for f in functions]
    varies = any(isinstance(size, str) for arg in case.args for size in arg.shape)
    for n in case.lengths if varies else (case.n,):
        args = case.draw(rng, n)
        expected = pb.tree.leaves(case.reference(*args))
        _same(case.leaves(*args), expected, case.tolerance, f"the reference, at n = {n}")
        for f, jitted in zip(functions, compiled, strict=True):
            _same(jitted(*args), f(*args), case.tolerance, f"compiled against plain, at n = {n}")


def _check_fixed_sizes(case, args, functions):
    for f in functions:
        plain = f(*args)
        _same(pb.jit(f)(*args), plain, case.tolerance, "compiled at fixed sizes")
        unrolled = _core.run_unrolled(lambda xs, f=f: f(*xs), args)
        if unrolled is not None:
            _same(unrolled, plain, case.tolerance, "unrolled against plain")


def _check_float32(case, args, functions):
    narrow = [_in_precision(x, 32) if _floating(x) else x for x in args]
    wide = [_in_precision(x, 64) if _floating(x) else x for x in narrow]
    for f in functions:
        expected = [_in_precision(y, 32) if _floating(y) else y for y in f(*wide)]
        for mode in (f, pb.jit(f)):
            _same(mode(*narrow), expected, max(case.tolerance, 1e-4), "float32 against float64")


def _looped(f, axes):
    def each(*args):
        pairs = list(zip(args, axes, strict=True))
        rows = [f(*(x if axis is None else x[i] for x, axis in pairs)) for i in range(MEMBERS)]
        return [pb.stack(parts) for parts in zip(*rows, strict=True)]

    return each


def _check_batches(case, rng, functions):
    """`vmap` against a loop, with all the arguments mapped and with each alone."""
    columns = list(zip(*(case.draw(rng) for _ in range(MEMBERS)), strict=True))
    places = range(len(columns))
    patterns = {tuple(0 if k in (i, None) else None for i in places) for k in (None, *places)}
    for axes in sorted(patterns, key=str):
        args = [columns[i][0] if axes[i] is None else np.stack(columns[i]) for i in places]
        pairs = [(pb.vmap(f, in_axes=axes), _looped(f, axes)) for f in functions]
        if len(functions) > 1:
            pairs.append(tuple(map(_gradient, pairs[0])))
        for batched, looped in pairs:
            _same(batched(*args), looped(*args), case.tolerance, f"vmap {axes} against a loop")


def _last_slice(axis, key):
    def read(y):
        size = y.shape[axis] if y.ndim > axis else 0  # Traced, if it depends on the data.
        return y if isinstance(size, int) and size == 0 else y[(slice(None),) * axis + (key,)]

    return read


def _check_slices(case, args):
    """A gather from each axis of the results, against the range that reads the same."""
    for axis in range(max(y.ndim for y in case.leaves(*args))):
        gathered = _gradient(case.leaves, _last_slice(axis, [-1]))
        expected = _gradient(case.leaves, _last_slice(axis, slice(-1, None)))(*args)
        for mode in (gathered, pb.jit(gathered)):
            _same(mode(*args), expected, case.tolerance, f"slices along axis {axis}")


def _check_failure(case, failure):
    args = [np.asarray(arg) for arg in failure.args]
    modes = [
        case.leaves,
        pb.jit(case.leaves),
        _gradient(case.leaves),
        pb.jit(_gradient(case.leaves)),
    ]
    if case.open_sizes:
        modes.append(pb.jit(case.leaves, shapes=[(None,) * x.ndim for x in args]))
    if case.batches:
        modes.append(lambda *xs: pb.vmap(case.leaves)(*(np.stack([x, x]) for x in xs)))
    for mode in modes:
        with pytest.raises(failure.error, match=failure.match) as raised:
            mode(*args)
        assert isinstance(raised.value, pb.Error)
        assert ".py:" in str(raised.value), "an error names the user's line"


def _functions(case, args):
    """`f`, and its gradient if it has one."""
    restricted, floats = _of_floats(case.leaves, args)
    differentiable = case.order > 0 and floats and restricted(*floats)
    return [case.leaves, _gradient(case.leaves)] if differentiable else [case.leaves]


def check(case):
    rng = np.random.default_rng(0)
    args = case.draw(rng)
    functions = _functions(case, args)
    _check_sizes(case, rng, functions)
    _check_fixed_sizes(case, args, functions)
    if len(functions) > 1:
        _check_derivatives(
            *_of_floats(case.leaves, args), rng, case.order, case.derivative_tolerance
        )
        _check_slices(case, args)
    if case.float32 and any(map(_floating, args)):
        _check_float32(case, args, functions)
    if case.batches and args:
        _check_batches(case, rng, functions)
    for failure in case.failures:
        _check_failure(case, failure)


def check_each(cases):
    """The test of a module's `CASES`."""

    @pytest.mark.parametrize("case", cases, ids=lambda case: case.name)
    def test(case):
        check(case)

    return test


def operations_checked(case):
    """The names of the operations that `check` reaches, in `f` and in its derivatives."""
    args = case.draw(np.random.default_rng(0))
    functions = _functions(case, args)
    if len(functions) > 1:

        def forward(*xs):
            restricted, floats = _of_floats(case.leaves, xs)
            return pb.jvp(restricted, floats, floats)[1]

        functions += [forward, _gradient(functions[1])] if case.order > 1 else [forward]
    shapes = [arg.shape for arg in case.args] if case.open_sizes else None
    traces = [pb.jit(f, shapes=shapes)._traced(tuple(args), {})[0] for f in functions]
    return {name for trace in traces for name in _core.operations_of(trace)}

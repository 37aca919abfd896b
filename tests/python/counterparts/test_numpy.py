import subprocess
import sys

import numpy as np
import pytest
from numpy import polynomial

import pullback as pb
from counterparts.against_library import agrees, ours, run, same_values
from pullback._counterparts import counterpart, subscript

A = np.array([[1.0, 2.0], [-3.0, 0.5]])
X = np.array([0.7, -1.3, 2.1, 0.2])

IN_LISTS = [
    lambda call, x: call(np.sum, [x[0], x[1]]),
    lambda call, x: call(np.max, [x[0], 0]),
    lambda call, x: call(np.exp, [x[0], (x[1])]),
    lambda call, x: call(np.maximum, [x[0], x[1]], 0),
    lambda call, x: call(np.add.reduce, [x, x**2]),
    lambda call, x: call(np.dot, A, [x[0], x[1]]),
    lambda call, x: call(np.interp, 0.3, [0, x[0]], [x[1], x[2]]),
    lambda call, x: call(np.hstack, (x[0], [x[1], 2])),
    lambda call, x: call(np.block, [[x[0], 1], [2, x[1]]]),
    lambda call, x: call(np.diag, [x[0], x[1]]),
    lambda call, x: call(np.zeros_like, [x[0], x[1]]) + x[2],
    lambda call, x: call(np.linalg.solve, [[x[0], 1], [2, x[1]]], b=[1, x[2]]),
    lambda call, x: call(A.dot, x[:2]),
    lambda call, x: call(A.clip, x[1], x[0]),
]
MAKING = [
    lambda call, x: call(np.array, [[x[0], 1], x[2:]], float, ndmin=3, order="F"),
    lambda call, x: [call(f, (x[0], 2)) for f in (np.asarray, np.asanyarray, np.float64)],
    lambda call, x: call(np.ascontiguousarray, x[0]),
    lambda call, x: call(np.fromiter, list(x), float, 3),
    lambda call, x: call(np.full, (2, 4), x),
    lambda call, x: call(np.linspace, x[:2], 3, 4, False, True, axis=1),
    lambda call, x: call(np.geomspace, x[0], x[2:], 4),
]
OTHERS = [
    lambda call, x: call(np.piecewise, x[0], [x[0] < 0, x[0] > 0.5], [-1, lambda v: v**2]),
    lambda call, x: call(np.piecewise, x[1], x[1] > 0, [np.log, lambda v: 2 * v]),
    lambda call, x: call(np.insert, x, [0, 2], [x[0], 5]),
    lambda call, x: call(np.insert, A, 1, x[:2], axis=1),
    lambda call, x: call(np.delete, x, slice(1, 3)),
    lambda call, x: call(np.delete, x, np.argmax(x)),
    lambda call, x: call(np.ediff1d, x, to_begin=[x[0], 1]),
    lambda call, x: call(np.rot90, x.reshape(2, 2), k=3),
    lambda call, x: call(np.resize, x, (2, 3)),
    lambda call, x: call(np.diagflat, x, 1),
    lambda call, x: [call(f, x.reshape(2, 2), 2) for f in (np.hsplit, np.vsplit)],
    lambda call, x: call(np.dsplit, x.reshape(1, 1, 4), [1]),
    lambda call, x: call(np.vander, x, 3),
    lambda call, x: call(np.linalg.multi_dot, [x[:2], A, x.reshape(2, 2), A]),
    lambda call, x: call(np.linalg.multi_dot, [x[:2], A, x[2:]]),
    lambda call, x: call(np.apply_along_axis, np.outer, 0, x.reshape(2, 2), [1, 2, 3]),
    lambda call, x: call(np.poly1d([1, -2, 3]), x),
    lambda call, x: call(np.poly1d, x)(x[0]),
    lambda call, x: call(np.poly1d, x).deriv().integ(2, 1.0).c,
    lambda call, x: call(polynomial.polynomial.polyval, x, x.reshape(2, 2)),
    lambda call, x: call(polynomial.polynomial.polyval, x, [x[0]]),
    lambda call, x: call(polynomial.chebyshev.chebval, x, x),
    lambda call, x: call(polynomial.legendre.legval, x[:2], x[:, None] * [1, 2], tensor=False),
]


@pytest.mark.parametrize("use", IN_LISTS + MAKING + OTHERS)
def test_calls(use):
    agrees(use, X)


@pytest.mark.parametrize(
    "kind", ["Chebyshev", "Hermite", "HermiteE", "Laguerre", "Legendre", "Polynomial"]
)
def test_series(kind):
    agrees(lambda call, x: call(getattr(polynomial, kind)([1, 2, -1, 3], domain=[0, 4]), x), X)


def test_a_piece_sees_only_its_elements():
    pieces = [lambda v, k: k * (v - v.mean()), lambda v, k: np.log(v), 7]
    use = lambda call, x: call(np.piecewise, x, [x < 0.5, x > 1], pieces, 3)
    agrees(use, X, batches=False)


@pytest.mark.parametrize(
    "use",
    [
        lambda call, x: [call(f, x) for f in (np.int64, np.int32, np.float32, np.bool_)],
        lambda call, x: call(np.arange, x[1], x[2], 0.5),
        lambda call, x: [call(np.digitize, x, [-1, 0.2, 2], right) for right in (False, True)],
        lambda call, x: [call(np.digitize, x, [2, x[3], -1], right) for right in (False, True)],
        lambda call, x: [call(f, [np.nan, *x]) for f in (np.nanargmax, np.nanargmin)],
        lambda call, x: [call(np.array_equal, x, other) for other in (X, -X, A)],
        lambda call, x: call(np.take, X, np.argmax(x)),
        lambda call, x: call(X.take, np.argmax(x)),
    ],
)
def test_what_has_no_gradient(use):
    same_values(use, X)


@pytest.mark.parametrize(
    "make",
    [
        lambda call, n: call(np.zeros, (n, 2), int),
        lambda call, n: call(np.ones, n),
        lambda call, n: call(np.empty, n).shape[0],
        lambda call, n: call(np.full, n, 3),
        lambda call, n: call(np.arange, n),
        lambda call, n: call(np.arange, stop=n, step=2),
        lambda call, n: call(np.linspace, 0, 1, n),
        lambda call, n: call(np.eye, n, k=1),
        lambda call, n: call(np.identity, n),
    ],
)
def test_open_sizes(make):
    compiled = pb.jit(lambda x: make(ours, x.shape[0]), shapes=[("n",)])
    for n in (1, 3):
        expected = make(lambda f, *args, **kwargs: f(*args, **kwargs), n)
        np.testing.assert_array_equal(np.asarray(compiled(np.ones(n))), expected, strict=True)


@pytest.mark.parametrize(
    ("joiner", "key"),
    [
        (np.r_, lambda x: (0, x, [x[0], 2], slice(3), slice(0, x[0], 3j))),
        (np.r_, lambda x: (A, x.reshape(2, 2))),
        (np.c_, lambda x: (x[:2], A, [1, x[0]])),
        (np.c_, lambda x: x),
    ],
)
def test_joining_by_subscript(joiner, key):
    agrees(lambda call, x: subscript(joiner, key(x)) if call is ours else joiner[key(x)], X)


@pytest.mark.parametrize(
    ("use", "words"),
    [
        (lambda call, x: call(np.array, x, dtype=object), "numpy.array.*object"),
        (lambda call, x: call(np.float16, x), "float16"),
        (lambda call, x: call(np.poly1d, x, True), "poly1d.*`r`"),
        (lambda call, x: call(np.sort_complex, [x[0], x[1]]), "np.sort_complex"),
        (lambda call, x: call(np.sum, [x[0], x[1]], where=[True, False]), "`where`"),
        (lambda call, x: subscript(np.r_, ("r", x)), "r_.*directive"),
    ],
)
def test_refusals_name_the_function_and_the_line(use, words):
    with pytest.raises(pb.TraceError, match=f"{words}.*Called at (against_library|test_numpy).py"):
        run(use, X)


def test_what_only_shares_a_name_is_not_converted():
    class Unhashable:
        __hash__ = None

        def __call__(self):
            return None

    class Shifted(np.poly1d):
        def __call__(self, x):
            return super().__call__(x) + 1

    def zeros():
        return None

    assert [counterpart(f) for f in (Unhashable(), Shifted([1]), zeros, len, [].append)] == [
        None
    ] * 5


def test_a_lookup_imports_no_scipy():
    script = (
        "import sys, pullback; before = set(sys.modules); import pullback._counterparts as c;"
        "c.counterpart(print); print([m for m in set(sys.modules) - before if 'scipy' in m])"
    )
    program = f"import sys; sys.path[:] = {sys.path!r}; {script}"
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == "[]"

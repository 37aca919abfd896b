"""The NumPy functions that call ours on a traced value, and run in NumPy on any other."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import pullback as pb
from pullback import _numpy_calls

X = np.array([[0.5, -1.5, 2.0], [3.0, 0.25, -0.75], [1.0, 4.0, -2.5]])
whole = lambda x: abs(x[0]).astype(int)
gaps = lambda x: np.where(X > 2, np.nan, x)

# For each function, its arguments. They go by position as far as NumPy lets them.
ARGUMENTS = {
    "angle": lambda x: (x + 1j, True),
    "apply_along_axis": lambda x: (np.outer, 0, x, [1, 2]),
    "argpartition": lambda x: (x, [0, 1, 2], 0, "introselect", None),
    "array_equal": lambda x: (gaps(x), gaps(X), True),
    "bincount": lambda x: ([0, 2, 0], x[0], 4),
    "corrcoef": lambda x: (x, x[0], False),
    "delete": lambda x: (X, whole(x)[:2], 1),
    "diag_indices_from tril_indices_from triu_indices_from": lambda x: (x,),
    "digitize": lambda x: (x, [0, 2], True),
    "dsplit hsplit vsplit": lambda x: (x[:, :, None], [1]),
    "ediff1d": lambda x: (x, 1, [2, 3]),
    "geomspace": lambda x: (1, abs(x), 4, False, None, 1),
    "histogram": lambda x: (X, 3, (0, 3), True, x**2),
    "histogram_bin_edges": lambda x: (x, "auto"),
    "insert": lambda x: (X, whole(x), x, 0),
    "isin": lambda x: (X, x[0], False, True),
    "ix_": lambda x: (whole(x), x[0] > 0),
    "nanargmax nanargmin": lambda x: (gaps(x), 0),
    "nanmedian": lambda x: (gaps(x), 0, None, False, True),
    "nanpercentile nanquantile": lambda x: (gaps(x), 0.4, 1, None, False, "hazen", True),
    "partition": lambda x: (x, [0, 1, 2], 0),
    "piecewise": lambda x: (x, [X > 0], [np.multiply, np.add], 3),
    "poly": lambda x: (x[0],),
    "polyadd polymul polysub": lambda x: (x[0], [1, 2]),
    "polyder": lambda x: (x[0], 2),
    "polyfit": lambda x: (X[0], x, 1, None, False, abs(x[1]), "unscaled"),
    "polyint": lambda x: (x[0], 2, [1, 3]),
    "ravel_multi_index": lambda x: ((whole(x), 1), (2, 3), "wrap", "F"),
    "roots": lambda x: (x[1, :2],),
    "rot90": lambda x: (x, 3, (1, 0)),
    "unravel_index": lambda x: (whole(x), (2, 3), "F"),
    "unwrap": lambda x: (x, 5, 0),
    "vander": lambda x: (x[0], 4, True),
    "linalg.eig linalg.eigvals": lambda x: (np.triu(x),),
    "linalg.multi_dot": lambda x: ([X[0], x, X, x],),
    "fft.fft fft.ifft fft.rfft fft.irfft fft.hfft fft.ihfft": lambda x: (x, 4, 0, "ortho", None),
    "fft.fft2 fft.ifft2 fft.rfft2 fft.irfft2": lambda x: (x[None] + x[:, None], None, None),
    "fft.fftn fft.ifftn fft.rfftn fft.irfftn": lambda x: (x, (4, 2), (1, 0), "forward"),
    "fft.fftshift fft.ifftshift": lambda x: (x, 1),
}
CALLS = {name: given for names, given in ARGUMENTS.items() for name in names.split()}


def function_of(name):
    module, _, last = name.rpartition(".")
    return getattr(getattr(np, module) if module else np, last)


def test_each_has_a_call():
    only_traced = {f for f, call in _numpy_calls.known_calls().items() if call._only_traced}
    assert only_traced == set(map(function_of, CALLS))


@pytest.mark.parametrize("name", CALLS)
def test_traced_and_untraced(name):
    f = lambda x: pb.tree.leaves(function_of(name)(*CALLS[name](x)))
    untraced = f(pb.asarray(X))
    assert not any(isinstance(leaf, pb.Array) for leaf in untraced)
    for results in (pb.jit(f)(X), untraced):
        for found, expected in zip(results, f(X), strict=True):
            assert np.shape(found) == np.shape(expected)
            assert_allclose(found, expected, rtol=1e-11, atol=1e-13)


def test_plain_python_is_called_for_each_line():
    @pb.traceable
    def f(x):
        calls = []

        def counted(row):
            calls.append(1)
            return row * len(calls)

        return np.apply_along_axis(counted, 0, x) + len(calls)

    assert_allclose(pb.jit(f)(X), f(X))


def test_sizes_and_closures_in_plain_python():
    @pb.traceable
    def f(x):
        n = x.shape[0]
        lines = np.apply_along_axis(lambda row: row[0] * x[0], 1, X)
        pieces = np.piecewise(X[0], X[0] > 0, [lambda v: v * x[1]])
        counts = np.tri(n).sum() + np.triu_indices(n, 1)[1].sum() + np.indices((n, 2)).sum()
        return lines + pieces + counts + np.array([x[0], 1j], dtype=complex).sum().imag

    assert_allclose(pb.jit(f, shapes=[("n",)])(X[1]), f(X[1]))

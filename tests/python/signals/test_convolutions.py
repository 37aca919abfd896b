"""Convolutions against SciPy's, and what must not change when transforms take over."""

import itertools

import numpy as np
import pytest
import scipy.signal
from numpy.testing import assert_allclose, assert_array_equal

import pullback as pb

rng = np.random.default_rng(0)
MODES = ["full", "same", "valid"]
SMALL = [((7,), (3,)), ((2,), (70,)), ((5, 6), (4, 3)), ((2, 3), (5, 8)), ((9, 70, 3), (4, 2, 1))]
SMALL += [((13, 75), (6, 5)), ((3, 11, 20), (2, 7, 3))]
# One block; blocks of outputs; blocks of terms; and each of those with further axes.
LARGE = [
    ((3001,), (2900,)),
    ((40000,), (700,)),
    ((700,), (40000,)),
    ((40000,), (39400,)),
    ((300, 170), (40, 37)),
    ((9000, 3), (800, 1)),
    ((24, 25, 26), (20, 17, 12)),
]


def draw(shape, dtype=float):
    x = 9 * rng.normal(size=shape)
    return (x + 9j * rng.normal(size=shape) if np.dtype(dtype).kind == "c" else x).astype(dtype)


def same(found, expected):
    assert (found.shape, found.dtype) == (expected.shape, expected.dtype)
    tolerance = 1e-5 if expected.dtype in (np.float32, np.complex64) else 1e-13
    assert_allclose(found, expected, rtol=0, atol=tolerance * abs(expected).max())


@pytest.mark.parametrize("shapes", SMALL)
@pytest.mark.parametrize("name", ["convolve", "correlate", "fftconvolve"])
def test_modes_and_dtypes(name, shapes):
    dtypes = [
        (float, float),
        (complex, complex),
        (float, complex),
        ("F", "f"),
        ("f", "f"),
        (int, "i"),
    ]
    for mode, kinds in itertools.product(MODES, dtypes):
        a, v = map(draw, shapes, kinds)
        same(getattr(pb.signal, name)(a, v, mode), getattr(scipy.signal, name)(a, v, mode))


def test_numpys_correlate_conjugates():
    a, v = draw(6, complex), draw(9, complex)
    for mode in MODES:
        same(pb.correlate(a, v, mode), np.correlate(a, v, mode))
        same(pb.convolve(a, v, mode), np.convolve(a, v, mode))


@pytest.mark.parametrize("name", ["convolve2d", "correlate2d"])
@pytest.mark.parametrize("boundary", ["fill", "wrap", "symm"])
def test_boundaries(name, boundary):
    kernels = [(3, 3), (4, 2), (1, 5), (6, 9)]
    for mode, shape, dtype in itertools.product(MODES, kernels, [float, complex, int]):
        a, v = draw((5, 6), dtype), draw(shape, dtype)
        expected = getattr(scipy.signal, name)(a, v, mode, boundary, 2)
        if (
            mode == "valid"
        ):  # With the smaller first, SciPy's `correlate2d` conjugates the wrong one.
            expected = getattr(scipy.signal, name[:-2])(a, v, mode)
        same(getattr(pb.signal, name)(a, v, mode, boundary, 2), expected)


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize(
    ("first", "second", "axes"),
    [
        ((4, 9, 3), (4, 5, 3), 1),
        ((1, 9, 3), (4, 5, 1), [-2]),
        ((6, 3, 8), (2, 3, 4), (2, 0)),
        ((1, 7), (5, 3), None),
        ((3, 9000), (3, 900), -1),
        ((3, 9000), (1, 900), -1),
        ((1, 9000), (3, 900), -1),
    ],
)
def test_fftconvolve_along_some_axes(first, second, axes, mode):
    a, v = draw(first), draw(second)
    same(pb.signal.fftconvolve(a, v, mode, axes), scipy.signal.fftconvolve(a, v, mode, axes))


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("shapes", LARGE)
def test_long_convolutions_and_their_transposes(shapes, mode):
    a, v = map(draw, shapes)
    y, back = pb.vjp(lambda a, v: pb.signal.convolve(a, v, mode), a, v)
    same(y, scipy.signal.fftconvolve(a, v, mode))
    y_bar, a_dot, v_dot = map(draw, (y.shape, *shapes))
    a_bar, v_bar = back(y_bar)
    for found, pair in ((np.vdot(a_bar, a_dot), (a_dot, v)), (np.vdot(v_bar, v_dot), (a, v_dot))):
        assert found == pytest.approx(
            np.vdot(y_bar, scipy.signal.fftconvolve(*pair, mode)), rel=1e-9
        )


def test_open_sizes_choose_when_they_run():
    f = lambda a, v: pb.sum(pb.convolve(a, v, "same") ** 2)
    compiled = pb.jit(pb.grad(f, 1), shapes=[("n",), ("m",)])
    for n, m in ((9, 3), (400_000, 300_000)):  # The second has 1e11 terms.
        a, v, step = draw(n), draw(m), draw(m)
        y, y_dot = (scipy.signal.fftconvolve(a, each, "same") for each in (v, step))
        assert np.vdot(compiled(a, v), step) == pytest.approx(2 * y @ y_dot, rel=1e-9)


@pytest.mark.parametrize(
    ("bits", "dtype"), [(1, bool), (9, float), (9, "i"), (24, int), (31, "i"), (62, int)]
)
def test_whole_numbers_stay_exact(bits, dtype):
    a, v = (rng.integers(-(2**bits), 2**bits, 9000).astype(dtype) for _ in range(2))
    assert_array_equal(pb.convolve(a, v), np.convolve(a, v), strict=True)


@pytest.mark.parametrize("method", ["auto", "direct", "fft"])
@pytest.mark.parametrize("in_kernel", [0.5, np.inf, np.nan])
def test_nan_and_inf_spoil_only_their_outputs(in_kernel, method):
    a, v = draw(20000), abs(draw(1500))
    a[[2000, 5000, 9000, 9100, 15000]] = np.nan, np.inf, -np.inf, np.inf, 0
    v[[3, 700, 1000]] = 0, in_kernel, -1
    with np.errstate(invalid="ignore"):
        expected = np.convolve(a, v)
    assert np.isfinite(expected).any()
    assert_allclose(pb.signal.convolve(a, v, method=method), expected, atol=1e-9)


@pytest.mark.parametrize("spoiled", [0, 1])
def test_an_infinite_pixel_spoils_only_its_outputs(spoiled):
    operands = [abs(draw((14, 40))), abs(draw((7, 5)))]
    marks = [np.ones(x.shape) for x in operands]
    operands[spoiled][3, 2] = 0
    marks[spoiled] = operands[spoiled] == 0
    touched = scipy.signal.convolve2d(*marks) > 0
    expected = np.where(touched, np.inf, scipy.signal.convolve2d(*operands))
    operands[spoiled][3, 2] = np.inf
    assert_allclose(pb.signal.convolve2d(*operands), expected)


def test_a_masked_nan_stays_out_of_a_long_gradient():
    a, v = draw(20000), draw(1500)
    a[7000] = np.nan
    kept = np.isfinite(np.convolve(a, v))
    slope = lambda a: pb.grad(lambda v: pb.sum(pb.where(kept, pb.convolve(a, v), 0) ** 2))(v)
    same(slope(a), np.asarray(slope(np.nan_to_num(a))))


GRID = np.arange(6000.0)
BELL = np.exp(-(((GRID - 2500) / 100) ** 2))
WIDE = {
    "two densities": (BELL, np.exp(-GRID / 30)),
    "a density among zeros": (np.pad(BELL, 9000), BELL),
    "spikes": (np.where(np.arange(40000) % 7001 == 5000, 0.7, 0), np.exp(-GRID[:2000] / 9)),
    "an outlier": (np.where(GRID == 5900, 1e30, 1.1 + np.sin(GRID)), 1 / (1 + GRID[:3000])),
    "huge and tiny": (1e305 * (1.1 + np.sin(GRID)), 1e-300 / (1 + GRID)),
}


@pytest.mark.parametrize("name", WIDE)
def test_tails_keep_their_relative_accuracy(name):
    a, v = WIDE[name]
    expected = np.convolve(a, v)
    assert_allclose(pb.convolve(a, v), expected, rtol=1e-11, atol=1e-320)
    assert_array_equal(pb.convolve(a, v) == 0, expected == 0)
    weights = np.exp(-np.arange(len(expected)) / 70)
    slopes = pb.vjp(lambda v: pb.convolve(a, v), v)[1](weights)[0]
    assert_allclose(slopes, np.correlate(weights, a), rtol=1e-11, atol=1e-320)


def test_tails_of_an_image():
    across = BELL[::40]
    image, kernel = np.outer(across, across), np.outer(across[30:90], across[40:100])
    expected = np.outer(np.convolve(across, across[30:90]), np.convolve(across, across[40:100]))
    assert_allclose(pb.signal.convolve2d(image, kernel), expected, rtol=1e-11, atol=1e-300)


@pytest.mark.parametrize(
    ("call", "error", "match"),
    [
        (lambda: pb.signal.convolve(draw(3), draw((2, 2))), ValueError, "same number of axes"),
        (lambda: pb.signal.convolve(draw((1, 3)), draw((2, 2)), "valid"), ValueError, "every axis"),
        (lambda: pb.signal.convolve([1], [1], method="quick"), ValueError, "`method` must be"),
        (lambda: pb.signal.fftconvolve([], [1]), ValueError, "empty"),
        (
            lambda: pb.signal.fftconvolve(draw((3, 3)), draw((2, 2)), axes=0),
            ValueError,
            "broadcast",
        ),
        (lambda: pb.signal.convolve2d([1], [1]), ValueError, "matrices"),
        (lambda: pb.signal.convolve2d([[1]], [[1, 2]], fillvalue=0.5), TypeError, "truncated"),
        (lambda: pb.signal.convolve2d([[1.0]], [[1, 2]], fillvalue=1j), TypeError, "complex"),
    ],
)
def test_bad_input(call, error, match):
    with pytest.raises(error, match=match):
        call()

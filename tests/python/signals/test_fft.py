"""`pb.fft` against NumPy and SciPy."""

import itertools
import threading

import numpy as np
import pytest
import scipy.fft
from numpy.testing import assert_allclose, assert_array_equal

import pullback as pb
from pullback import _fft

rng = np.random.default_rng(0)
X = rng.normal(size=(4, 5, 6))
Z = X + 1j * rng.normal(size=X.shape)
NORMS = [None, "backward", "ortho", "forward"]


def same(found, expected):
    assert (found.shape, found.dtype) == (expected.shape, expected.dtype)
    assert_allclose(found, expected, atol=300 * np.finfo(expected.dtype).eps * abs(expected).max())


def inputs_of(name):
    reals = [X, X.astype(np.float32), np.round(9 * X).astype(int)]
    return reals if name.startswith(("rfft", "ihfft")) else [*reals, Z, Z.astype(np.complex64)]


def has_its_transpose(f, x):
    y, back = pb.vjp(f, x)
    y_bar = rng.normal(size=y.shape) * (1 + 2j if y.dtype.kind == "c" else 1)
    assert np.vdot(back(y_bar)[0], x).real == pytest.approx(np.vdot(y_bar, y).real)


@pytest.mark.parametrize("name", ["fft", "ifft", "rfft", "irfft", "hfft", "ihfft"])
def test_along_one_axis(name):
    ours, theirs = getattr(pb.fft, name), getattr(scipy.fft, name)
    for n, axis, norm in itertools.product([None, 1, 2, 3, 8, 13], [0, 1, -1], NORMS):
        for x in inputs_of(name):
            same(ours(x, n, axis, norm), theirs(x, n, axis, norm))
            if x is X or x is Z:
                has_its_transpose(lambda x, options=(n, axis, norm): ours(x, *options), x)


@pytest.mark.parametrize("suffix", ["2", "n"])
@pytest.mark.parametrize("name", ["fft", "ifft", "rfft", "irfft"])
def test_along_several_axes(name, suffix):
    ours, theirs = getattr(pb.fft, name + suffix), getattr(scipy.fft, name + suffix)
    settings = [
        {},
        {"s": (3, 7)},
        {"axes": (2, 0)},
        {"s": (-1, 4), "axes": (1, 0), "norm": "ortho"},
    ]
    for x, options in itertools.product(inputs_of(name), settings):
        same(ours(x, **options), theirs(x, **options))


@pytest.mark.parametrize("name", ["dct", "idct", "dst", "idst"])
def test_cosine_and_sine_transforms(name):
    ours, theirs = getattr(pb.fft, name), getattr(scipy.fft, name)
    for *options, even in itertools.product(
        [1, 2, 3, 4], [None, 2, 7], [0, -1], NORMS[1:], [None, False, True]
    ):
        same(ours(X, *options, orthogonalize=even), theirs(X, *options, orthogonalize=even))
        has_its_transpose(lambda x, options=options: ours(x, *options), X)
    for x in inputs_of(name):
        same(ours(x), theirs(x))
        same(
            getattr(pb.fft, name + "n")(x, 3, (2, 7)), getattr(scipy.fft, name + "n")(x, 3, (2, 7))
        )


@pytest.mark.parametrize("n", [1, 2, 5, 8])
def test_frequencies_and_shifts(n):
    for name in ("fftfreq", "rfftfreq"):
        ours, expected = getattr(pb.fft, name), getattr(np.fft, name)(n, 0.3)
        assert_array_equal(ours(n, d=0.3), expected)
        assert_array_equal(ours(n, 0.3, dtype=np.float32), expected.astype(np.float32), strict=True)
    for name, axes in itertools.product(("fftshift", "ifftshift"), (None, 1, (0, -1))):
        assert_array_equal(getattr(pb.fft, name)(Z[:n], axes), getattr(np.fft, name)(Z[:n], axes))


def test_one_program_serves_every_length():
    def slope(fft, x):
        n = x.shape[0]
        return fft.fftshift(fft.irfft(2j * np.pi * fft.rfftfreq(n, 0.1) * fft.rfft(x), n))

    compiled = pb.jit(lambda x: slope(pb.fft, x), shapes=[("n",)])
    for n in (5, 16, 4099):
        x = rng.normal(size=n)
        same(compiled(x), slope(np.fft, x))


def test_views_and_empty_batches():
    x = pb.asarray(X)
    same(pb.fft.rfft(x[::-1, :, ::2].T), np.fft.rfft(X[::-1, :, ::2].T))
    same(
        pb.fft.dct(pb.broadcast_to(x[0, 0, 0], (3, 5))), scipy.fft.dct(np.full((3, 5), X[0, 0, 0]))
    )
    spectrum = pb.fft.fft(Z)
    same(pb.fft.ifft(spectrum[:, 1:]), Z[:, 1:])
    same(pb.fft.ifft(spectrum), Z)
    same(spectrum, np.fft.fft(Z))
    assert pb.fft.fft(np.ones((0, 3))).shape == (0, 3)
    assert_array_equal(pb.fft.fft(np.ones(0), 3), np.zeros(3))


@pytest.mark.parametrize("name", ["fft", "rfft", "irfft", "dct"])
def test_columns_a_power_of_two_apart(name):
    x = rng.normal(size=(2, 300, 128))
    x = x * (1 + 1j) if name == "fft" else x
    same(getattr(pb.fft, name)(x, axis=1), getattr(scipy.fft, name)(x, axis=1))


def test_large_transforms_from_several_threads():
    x, found = rng.normal(size=(301, 260)), []
    threads = [threading.Thread(target=lambda: found.append(pb.fft.fft2(x))) for _ in range(3)]
    for step in (threading.Thread.start, threading.Thread.join):
        for thread in threads:
            step(thread)
    assert len(found) == 3
    same(found[0], np.fft.fft2(x))
    assert_array_equal(found[0], found[1])
    assert_array_equal(found[0], found[2])


@pytest.mark.skipif(_fft.transform is not _fft.by_kernels, reason="The other tests take this path.")
@pytest.mark.parametrize(
    ("kind", "x", "like"),
    [(0, Z, Z), (1, Z, Z), (2, X, Z[:, :3]), (3, Z[:, :3], X), (4, X, X), (5, X, X)],
)
def test_both_ways_into_scipy_agree(kind, x, like):
    for scaling, type in itertools.product(range(3), range(1, 5)):
        direct, public = np.empty_like(like), np.empty_like(like)
        _fft.by_kernels(kind, type, scaling, x, direct)
        _fft.by_public_functions(kind, type, scaling, x, public)
        same(direct, public)


def test_a_flat_spectrum_hides_no_infinite_slope():
    f = lambda x: pb.fft.rfft(pb.sqrt(x)).real[1] ** 2
    assert np.isnan(pb.grad(f)(np.zeros(4))[0])


@pytest.mark.parametrize(
    ("call", "error", "match"),
    [
        (lambda: pb.fft.rfft(Z), TypeError, "must be real"),
        (lambda: pb.fft.fft(X, -2), ValueError, "at least 1, but is -2"),
        (lambda: pb.fft.irfft([1.0]), ValueError, "at least 1, but is 0"),
        (lambda: pb.fft.fft(1.0), ValueError, "axis"),
        (lambda: pb.fft.fft(X, norm="unit"), ValueError, "`norm` must be one of"),
        (lambda: pb.fft.fftn(X, (2, 3), (0,)), ValueError, "do not fit the axes"),
        (lambda: pb.fft.rfftn(X, axes=()), ValueError, "an axis to transform"),
        (lambda: pb.fft.dct(X, 5), ValueError, "`type` must be"),
        (lambda: pb.fft.fftfreq(4, 0.0), ValueError, "spacing is zero"),
        (lambda: pb.fft.fftfreq(4, dtype=int), TypeError, "must be floating"),
    ],
)
def test_bad_input(call, error, match):
    with pytest.raises(error, match=match):
        call()

"""`pb.ndimage` against SciPy's."""

import itertools

import numpy as np
import pytest
import scipy.ndimage
from numpy.testing import assert_allclose, assert_array_equal

import pullback as pb

rng = np.random.default_rng(0)
MODES = ["reflect", "constant", "nearest", "mirror", "wrap"]
MODES += ["grid-constant", "grid-mirror", "grid-wrap"]
IMAGE = rng.normal(size=(21, 17))


def agree(name, *args, atol=1e-12, **options):
    found, expected = (
        getattr(each, name)(*args, **options) for each in (pb.ndimage, scipy.ndimage)
    )
    assert_allclose(np.asarray(found), expected, rtol=0, atol=atol, strict=True)


@pytest.mark.parametrize("mode", MODES)
def test_gaussian_filter(mode):
    images = [IMAGE, IMAGE[:1, :3], IMAGE[:0], rng.normal(size=(30, 40, 3))]
    for x, sigma, order in itertools.product(images, [0.1, 1.3, 9], [0, 1, 3]):
        agree("gaussian_filter", x, sigma, order, mode=mode, cval=0.7)
    agree("gaussian_filter", IMAGE * (1 + 2j), 1.3, mode=mode, cval=1 - 1j)
    agree("gaussian_filter1d", IMAGE, 2, 0, 2, mode=mode, truncate=1.5)


def test_settings_for_each_axis():
    x = rng.normal(size=(5, 6, 7))
    agree("gaussian_filter", x, (1, 0, 2), (0, 2, 1), mode=("wrap", "mirror", "nearest"))
    agree("gaussian_filter", x, np.array([1, 2]), radius=(None, 3), axes=(-1, 0))
    agree("gaussian_filter", x.astype(np.float32), 1, axes=1, atol=1e-6)
    agree("gaussian_filter", np.arange(9), 1, output=float)
    agree("gaussian_filter", 2.0, 1)


def test_one_program_serves_every_sigma():
    weights = rng.normal(size=IMAGE.shape)
    f = lambda ndimage, sigma: (weights * ndimage.gaussian_filter(IMAGE, sigma)).sum()
    compiled = pb.jit(pb.value_and_grad(lambda sigma: f(pb.ndimage, sigma)))
    for sigma in (-1.0, 0.7, 3.3):
        below, value, above = (f(scipy.ndimage, sigma + step) for step in (-1e-6, 0, 1e-6))
        assert_allclose(compiled(np.float64(sigma)), (value, (above - below) / 2e-6), rtol=1e-7)


@pytest.mark.parametrize("order", range(6))
@pytest.mark.parametrize("mode", MODES)
def test_map_coordinates(mode, order):
    options = {"order": order, "mode": mode, "cval": 0.7}
    agree("map_coordinates", IMAGE, rng.uniform(-25, 45, (2, 30, 20)), **options)
    agree("map_coordinates", IMAGE * 1j, rng.uniform(-2, 20, (2, 50)), **options)
    halves = np.arange(-90, 90, 0.5)[None]
    agree("map_coordinates", IMAGE[0], halves, **options)
    for length in (1, 2, 3):
        agree("map_coordinates", IMAGE[0, :length], halves, prefilter=False, **options)
    if order > 1:
        # SciPy's "reflect" is not exact on a short axis.
        agree("spline_filter", rng.normal(size=(30, 33)), order, mode=mode)


@pytest.mark.parametrize("mode", MODES)
def test_a_spline_meets_its_samples_however_few(mode):
    x = rng.normal(size=(1, 2, 3))
    for order in range(6):
        found = pb.ndimage.map_coordinates(x, np.indices(x.shape), order=order, mode=mode)
        assert_allclose(found, x, rtol=0, atol=1e-13)


def test_dtypes():
    whole, at = rng.integers(-99, 99, (6, 7)), rng.uniform(0, 5, (2, 40))
    agree("map_coordinates", whole, at, order=0)
    agree("map_coordinates", whole, at, float, 1)
    agree("map_coordinates", whole.astype(np.float32), at.astype(int), atol=1e-5)


def test_an_image_of_integers_gives_a_slope_or_an_error():
    image, at = np.arange(4, dtype=np.uint8) ** 2, np.array([[1.5]])
    slope = pb.grad(lambda at, output: 1.0 * pb.ndimage.map_coordinates(image, at, output, 1)[0])
    assert_allclose(slope(at, float), 3)
    with pytest.raises(TypeError, match="must be floating"):
        slope(at, None)


def test_vmap_over_sigma_asks_for_a_radius():
    smooth = lambda sigma: pb.ndimage.gaussian_filter(IMAGE, sigma)
    for f in (pb.vmap(smooth), pb.vmap(pb.jit(smooth)), pb.jit(pb.vmap(smooth))):
        with pytest.raises(pb.ShapeError, match="give `radius`"):
            f(np.array([1.0, 2]))


def test_slopes_at_the_ends_and_beyond():
    f = lambda at: pb.sum(pb.ndimage.map_coordinates([1.0, 3, 8], [at], order=1))
    at = np.array([-0.5, 0, 1, 2, 2.5, 1e300, np.inf, np.nan])
    assert_array_equal(pb.grad(f)(at), [0, 2, 5, 5, 0, 0, 0, 0])
    far = pb.ndimage.map_coordinates([1.0, 3, 8], [[1e300, np.nan]], order=1, mode="nearest")
    assert_array_equal(far, [8, np.nan])


@pytest.mark.parametrize(
    ("call", "error", "match"),
    [
        (lambda: pb.ndimage.gaussian_filter([1, 2], 1), TypeError, "truncated"),
        (lambda: pb.ndimage.gaussian_filter(IMAGE, 1, output=IMAGE), TypeError, "may be a dtype"),
        (lambda: pb.ndimage.gaussian_filter(IMAGE, np.nan), ValueError, "sigma is nan"),
        (lambda: pb.ndimage.gaussian_filter(IMAGE, 1e300), ValueError, "no radius"),
        (lambda: pb.ndimage.gaussian_filter(IMAGE, [1, 2, 3]), ValueError, "sigma has shape"),
        (lambda: pb.ndimage.gaussian_filter(IMAGE, 1, [0]), ValueError, "`order` has 1"),
        (lambda: pb.ndimage.gaussian_filter(IMAGE, 1, -1), ValueError, "order -1 is negative"),
        (lambda: pb.ndimage.gaussian_filter(IMAGE, 1, radius=-1), ValueError, "radius -1"),
        (lambda: pb.ndimage.gaussian_filter(IMAGE, 1, mode="edge"), ValueError, "`mode` must be"),
        (lambda: pb.ndimage.gaussian_filter1d(IMAGE, 0), ValueError, "must be positive"),
        (lambda: pb.ndimage.map_coordinates(IMAGE, [[1.0]]), ValueError, "a row for each axis"),
        (lambda: pb.ndimage.map_coordinates([], [[1.0]]), ValueError, "empty"),
        (lambda: pb.ndimage.map_coordinates([1.0], [[1j]]), TypeError, "complex"),
        (lambda: pb.ndimage.map_coordinates([1.0], [[0]], order=6), ValueError, "from 0 to 5"),
    ],
)
def test_bad_input(call, error, match):
    with pytest.raises(error, match=match):
        call()

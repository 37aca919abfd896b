"""The interpolators against SciPy's, and as trees. The counterparts' tests cover more options."""

import pickle

import numpy as np
import pytest
import scipy.interpolate as si
from numpy.testing import assert_allclose
from scipy.sparse.linalg import spsolve

import pullback as pb
from pullback import interpolate as pi

rng = np.random.default_rng(0)
X = np.array([0.0, 0.5, 1.25, 2.0, 3.5, 4.0, 5.0])
Y = rng.normal(size=(2, 7, 3))
Z = Y[0] + 1j * Y[1]
T = np.array([0, 0, 0, 0, 1, 2.5, 4, 5, 5, 5, 5])
POINTS = np.array([[-0.7, 0, 1.25, np.nan], [2.9, 4.6, 5, 5.8]])
GRID = (X, np.array([4.0, 3, 1, 0.5, 0, -1]), X[:6] ** 2)
TABLE = rng.normal(size=(7, 6, 6, 2))
PLACES = np.array([[0.3, 0.2, 1], [4.4, 3.1, 16], [5.5, 1.2, 3], [1.0, -1.5, 0]])

SPLINES = [
    lambda xp: xp.CubicSpline(X, Y, -2, extrapolate=False),
    lambda xp: xp.CubicSpline(X, Z, bc_type=((1, Z[0]), (2, 1j * Z[1]))),
    lambda xp: xp.CubicSpline(X, Z[[0, 1, 2, 3, 4, 5, 0]], bc_type="periodic"),
    lambda xp: xp.CubicHermiteSpline(X, Y[0], Z),
    lambda xp: xp.Akima1DInterpolator(X, Y, 1, method="makima"),
    lambda xp: xp.PchipInterpolator(X, Y, 1),
    lambda xp: xp.PchipInterpolator([0, 1, 3, 5], [0, 1, 1, 4], extrapolate=False),
    lambda xp: xp.PchipInterpolator([0, 5], [1, 2]),
    lambda xp: xp.PPoly(Y[:, :6], X[::-1]),
    lambda xp: xp.BSpline(T, Y, 3, axis=1),
    lambda xp: xp.BSpline(T, Y[1], 3, False),
    lambda xp: xp.BSpline(np.arange(-2.0, 8), Y[0], 2, "periodic"),
    lambda xp: xp.BSpline.basis_element([0, 1, 3, 5], False),
]


def same(found, expected):
    assert (found.shape, found.dtype) == (expected.shape, expected.dtype)
    assert_allclose(found, expected, rtol=1e-11, atol=1e-11)


@pytest.mark.parametrize("build", SPLINES)
def test_splines(build):
    def use(f):
        others = f, f.derivative(), f.antiderivative(2)
        limits = (0.2, 4.5), (5, 0), (-1, 12.5)
        values = [f(POINTS, nu) for nu in (1, 2)] + [f(1.0, 5), f(POINTS, extrapolate=True)]
        areas = [f.integrate(*each) for each in limits]
        return values + areas + [g(POINTS) for g in others] + [g.c for g in others]

    for found, expected in zip(use(build(pi)), use(build(si)), strict=True):
        same(found, np.asarray(expected))


def test_a_complex_bspline():
    same(pi.BSpline(T, Z, 3)(X, 1), si.BSpline(T, Z, 3)(X, 1))
    real, imag = (si.BSpline(T, part, 3).integrate(1, 4) for part in Y)
    same(pi.BSpline(T, Z, 3).integrate(1, 4), real + 1j * imag)


def test_the_integral_of_a_basis_element_whose_last_knot_repeats():
    assert_allclose(pi.BSpline.basis_element([0, 1, 1], False).integrate(-1, 2), 0.5)


def test_a_small_integral_beside_a_large_one():
    x = np.linspace(0, 60, 601)
    assert_allclose(pi.PchipInterpolator(x, np.exp(-x)).integrate(50, 60), np.exp(-50), rtol=1e-3)


@pytest.mark.parametrize("method", ["linear", "nearest", "slinear", "cubic", "quintic", "pchip"])
@pytest.mark.parametrize("fill", [None, np.nan, 3])
def test_grids(method, fill):
    exact = {"solver": spsolve} if method in ("slinear", "cubic", "quintic") else {}
    ours = pi.RegularGridInterpolator(GRID, TABLE, method, False, fill)
    theirs = si.RegularGridInterpolator(GRID, TABLE, method, False, fill, **exact)
    for xi in (PLACES, PLACES[0], (X[:2, None], X[:3], 1.0)):
        same(ours(xi), theirs(xi))
    same(ours(PLACES, "linear"), theirs(PLACES, "linear"))
    same(ours.values, theirs.values)
    if exact:
        same(ours(PLACES, nu=(1, 0, 1)), theirs(PLACES, nu=(1, 0, 1)))


def test_a_complex_grid_with_an_axis_of_one_node():
    use = lambda xp: xp.RegularGridInterpolator((X, [2.0]), Z[:, :1], "linear", False, None)
    same(use(pi)(PLACES[:, :2]), use(si)(PLACES[:, :2]))


def test_a_cubic_grid_in_its_traced_descending_points():
    def f(xp, y, **exact):
        return xp.RegularGridInterpolator((X, y), TABLE[..., 0, 0], "cubic", **exact)((0.3, 0.2))

    step = 1e-6 * rng.normal(size=6)
    difference = f(si, GRID[1] + step, solver=spsolve) - f(si, GRID[1] - step, solver=spsolve)
    slopes = pb.jit(pb.grad(lambda y: f(pi, y)))(GRID[1])
    assert_allclose(slopes @ step, difference / 2, rtol=1e-6)


LONG = np.linspace(0, 5, 400)
LOCAL = {
    "y": lambda v: pi.PchipInterpolator(LONG, v),
    "c": lambda v: pi.BSpline(np.linspace(-1, 6, 404), v, 3),
    "table": lambda v: pi.RegularGridInterpolator((LONG, X[:3]), v),
}


@pytest.mark.parametrize("leaf", LOCAL)
def test_a_tree_with_a_sparse_gradient(leaf):
    values = np.cumsum(rng.random((400, 3)), 0)
    read = lambda f, x: pb.sum(f((x, 0.7) if leaf == "table" else x))
    f, x = LOCAL[leaf](values), np.array([1.0, 3.0])
    with pb.sparse.strict():
        built = pb.grad(lambda v: read(LOCAL[leaf](v), x))(values)
        passed = getattr(pb.jit(pb.grad(read))(pickle.loads(pickle.dumps(f)), x), leaf)
    for gradient in (built, passed):
        assert len(pb.sparse.slices(gradient)[1]) <= 8
        assert_allclose(np.sum(np.asarray(gradient) * values), read(f, x))  # It is homogeneous.


def test_a_cubic_grid_has_no_gradient_in_its_values():
    f = pi.RegularGridInterpolator([X], X**2, "cubic")
    gradient = pb.grad(lambda f: f([1.0])[0])(f)
    assert_allclose(pb.sum(gradient.table), 1)
    with pytest.raises(pb.TraceError, match="table"):
        _ = gradient.values


def test_a_grid_of_time_and_state_in_a_right_hand_side():
    def end(k):  # y' = -k t y, which a bilinear table holds exactly.
        f = pi.RegularGridInterpolator((X, X - 1), -k * np.outer(X, X - 1))
        return pb.ode.solve(lambda t, y, _: f((t, y)), 2.0, [0.0, 2.0], rtol=1e-9).y_end

    assert_allclose(pb.value_and_grad(end)(0.5), [2 / np.e, -4 / np.e], rtol=1e-7)


@pytest.mark.parametrize(
    ("use", "words"),
    [
        (lambda: pi.CubicSpline(X[::-1], X), "increasing"),
        (lambda: pi.CubicSpline(X, X[1:]), "length"),
        (lambda: pi.CubicSpline(X, X, bc_type="periodic"), "equal"),
        (lambda: pi.CubicSpline(X, X, bc_type=("periodic", "natural")), "both ends"),
        (lambda: pi.CubicSpline(X, X, bc_type=((3, 0), "natural")), "order"),
        (lambda: pi.CubicSpline(X, X)(1.0, -1), "negative"),
        (lambda: pi.PchipInterpolator(X, Z), "real"),
        (lambda: pi.PchipInterpolator(X, X * np.nan), "finite"),
        (lambda: pi.PchipInterpolator([1], [1]), "at least 2"),
        (lambda: pi.BSpline(T, X[1:], 3), "inconsistent"),
        (lambda: pi.BSpline(T, X, -1), "degree"),
        (lambda: pi.BSpline(T, X, 3).derivative(4), "exceed"),
        (lambda: pi.BSpline([0, 0, 1, 1, 2, 2], X, 1).derivative(), "repeated"),
        (lambda: pi.RegularGridInterpolator(GRID, TABLE)(PLACES), "out of bounds in dimension 0"),
        (lambda: pi.RegularGridInterpolator(GRID, TABLE)(PLACES[:, :2]), "dimensions"),
        (lambda: pi.RegularGridInterpolator(GRID, TABLE[1:]), "do not fit"),
        (lambda: pi.RegularGridInterpolator([[0, 1, 1]], X[:3]), "strictly"),
        (lambda: pi.RegularGridInterpolator([X[:3]], X[:3], "cubic"), "at least 4"),
        (lambda: pi.RegularGridInterpolator([X], X)([1.0], nu=[1]), "`nu`"),
    ],
)
def test_errors(use, words):
    with pytest.raises(ValueError, match=words):
        use()


def test_complex_values_of_the_plain_functions():
    x, at = np.arange(5.0), np.array([-1, 0.3, 2.5, 7])
    y = np.exp(1j * x)
    for options in ({}, {"left": 2, "right": 3j}, {"period": 4.5}):
        assert_allclose(pb.interp(at, x, y, **options), np.interp(at, x, y, **options))
    assert_allclose(pb.cubic_spline(at, x, y), pb.interpolate.CubicSpline(x, y)(at))
    for f in (pb.interp, pb.cubic_spline):
        with pytest.raises(TypeError, match="only the values"):
            f(1j * at, x, y)

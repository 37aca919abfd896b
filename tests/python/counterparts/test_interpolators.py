import numpy as np
import pytest
from scipy import interpolate as si
from scipy.sparse.linalg import spsolve

import pullback as pb
from counterparts.against_library import agrees, run, same_values

KNOTS = np.array([0.0, 0.5, 1.25, 2.0, 3.5, 4.0, 5.0])
VALUES = np.array([1.0, 2.2, 0.3, -1.0, -1.4, 0.9, 1.0])
BLOCK = np.random.default_rng(1).normal(size=(2, 7, 3))
POINTS = np.array([[-0.7, 0.1, 1.3], [2.9, 4.6, 5.8]])
TIES = np.r_[KNOTS, (KNOTS[1:] + KNOTS[:-1]) / 2]
KINDS = [
    "linear",
    "nearest",
    "nearest-up",
    "previous",
    "next",
    "zero",
    "slinear",
    "quadratic",
    "cubic",
    5,
]


def both_ways(kind, x, y, *args, points=POINTS, **options):
    """Built from plain data, and then from traced values."""
    plain = kind(x, y, *args, **options)
    built = lambda call, y, t: call(kind, x, y, *args, **options)(t)
    agrees(lambda call, t, y: [call(plain, t), built(call, y, t)], points, y)
    same_values(lambda call, t, y: [call(plain, t), built(call, y, t), call(plain, t[3])], TIES, y)


@pytest.mark.parametrize("kind", KINDS)
def test_interp1d(kind):
    both_ways(si.interp1d, KNOTS[::-1], VALUES, kind, bounds_error=False, fill_value=(-5, 7))
    both_ways(si.interp1d, KNOTS, BLOCK, kind, 1, fill_value="extrapolate")


@pytest.mark.parametrize("kind", ["linear", "previous", "cubic"])
def test_interp1d_of_traced_knots_and_fill(kind):
    def use(call, x, y, fill):
        return call(si.interp1d, x, y, kind, 1, bounds_error=False, fill_value=(fill, 2))(POINTS)

    agrees(use, KNOTS[::-1], BLOCK, [1, 2, 3])


@pytest.mark.parametrize("fill", [np.nan, "extrapolate"])
def test_interp1d_with_a_jump_takes_scipys_side(fill):
    table = si.interp1d([0, 1, 1, 2.0], [0, 1, 5, 3.0], bounds_error=False, fill_value=fill)
    same_values(lambda call, t: call(table, t), [-1, 0, 0.5, 1, 1.5, 2, np.nan])


@pytest.mark.parametrize("gap", [np.nan, np.inf])
def test_interp1d_beside_a_gap_in_the_data(gap):
    table = si.interp1d([0, 1, 2, 3.0], [0, 1, gap, 3])
    same_values(lambda call, t: call(table, t), [0, 0.5, 1, 1.5, 2, 2.5, 3])


@pytest.mark.parametrize(("point", "word"), [(-1e-9, "below"), (5.1, "above")])
def test_interp1d_out_of_bounds(point, word):
    with pytest.raises(ValueError, match=word):
        run(lambda call, t: call(si.interp1d(KNOTS, VALUES), t), [1.0, point])


ENDS = ["not-a-knot", "natural", "clamped", ((1, 0.5), (2, -1.0)), ((2, 3.0), "not-a-knot")]


@pytest.mark.parametrize("ends", ENDS)
@pytest.mark.parametrize("count", [2, 3, 7])
def test_cubic_spline(ends, count):
    def use(call, x, y, t):
        plain = si.CubicSpline(KNOTS[:count], VALUES[:count], bc_type=ends)
        return call(si.CubicSpline, x, y, bc_type=ends)(t), call(plain, t)

    agrees(use, KNOTS[:count], VALUES[:count], POINTS)


@pytest.mark.parametrize("count", [1, 2, 6])
@pytest.mark.parametrize("kind", [si.CubicSpline, si.make_interp_spline])
def test_periodic(kind, count):
    def use(call, y, t):
        closed = call(np.append, y, y[0])
        spline = call(kind, KNOTS[: count + 1], closed, bc_type="periodic")
        return spline(t), spline.integrate(t[0, 0], t[1, 2])

    agrees(use, VALUES[:count], 2.01 * POINTS)


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        (si.CubicSpline, {"extrapolate": False}),
        (si.CubicSpline, {"extrapolate": "periodic"}),
        (si.PchipInterpolator, {}),
        (si.Akima1DInterpolator, {}),
        (si.Akima1DInterpolator, {"method": "makima", "extrapolate": True}),
        (si.CubicHermiteSpline, {"dydx": BLOCK**2}),
        *((si.make_interp_spline, {"k": k}) for k in (0, 1, 2, 5)),
        (si.make_interp_spline, {"bc_type": "natural"}),
        (si.make_interp_spline, {"k": 2, "bc_type": (None, [(1, np.ones((2, 3)))])}),
    ],
)
def test_splines_along_an_axis(kind, options):
    both_ways(kind, KNOTS, BLOCK, axis=1, **options)


@pytest.mark.parametrize("kind", [si.PchipInterpolator, si.Akima1DInterpolator])
@pytest.mark.parametrize("y", [[1.0, 2], [1.0, 1, 1, 2, 2, 2], [0.0, 0.1, 5, 0, 0.1]])
def test_flat_and_short_data(kind, y):
    same_values(lambda call, y: call(kind, KNOTS[: y.shape[0]], y)(TIES), np.array(y))


PLAIN = [
    si.CubicSpline(KNOTS, VALUES, bc_type="periodic"),
    si.CubicSpline(KNOTS, BLOCK, axis=1, extrapolate=False),
    si.PPoly(BLOCK[:, :6, 0], KNOTS[::-1]),
    si.PPoly.from_spline(si.splrep(KNOTS, VALUES)),
    si.BSpline.basis_element([0, 1, 1, 3, 5], extrapolate=False),
    si.BSpline(np.arange(-2.0, 8), VALUES, 2, "periodic"),
    si.BSpline([0, 0, 0, 0, 2, 2, 5, 5, 5, 5], VALUES, 3),
]


@pytest.mark.parametrize("spline", PLAIN)
def test_derivatives_and_integrals(spline):
    def use(call, t):
        values = [call(spline, t, nu) for nu in (0, 1, 4)], call(spline, t, extrapolate=True)
        return values, call(spline.integrate, t[1, 1], t[0, 1])

    agrees(use, POINTS)
    same_values(lambda call, t: call(spline, t), np.r_[TIES, np.nan])


@pytest.mark.parametrize(
    "build",
    [
        lambda call, y: call(si.CubicSpline, KNOTS, y, bc_type=((1, y[0]), "natural")),
        lambda call, y: call(si.BSpline, np.arange(-2.0, 8), y, 2, False),
        lambda call, y: call(si.PPoly, [y[1:], y[:-1]], KNOTS),
    ],
)
def test_methods_of_a_traced_spline(build):
    def use(call, y):
        spline = build(call, y)
        area = spline.antiderivative(2)
        return (
            spline.derivative()(POINTS),
            area(3.0, 2),
            area(3.0, 1) - area(1.0, 1),
            spline.integrate(-1, 4),
        )

    agrees(use, VALUES)


def test_a_bspline_with_spare_knots_at_its_ends():
    spline = si.BSpline([0, 0, 0, 0, 1, 2, 2, 2, 2], VALUES[:6], 2)
    same_values(lambda call, t: call(spline, t), [-0.5, 0, 0.5, 2, 2.5])


@pytest.mark.parametrize("ext", [0, "zeros", 3])
def test_fitpack(ext):
    spline = si.UnivariateSpline(KNOTS, VALUES, s=0.3, ext=ext)
    exact = si.InterpolatedUnivariateSpline(KNOTS, VALUES, k=2)

    def use(call, t):
        return call(spline, t), call(exact, t, 1), call(spline.integral, t[0, 0], t[1, 0])

    agrees(use, POINTS)


def test_splev_and_its_kin():
    t, c, k = si.splrep(KNOTS, VALUES)
    curve = si.splprep([KNOTS, VALUES], s=0)[0]

    def use(call, x, c):
        return [
            call(si.splev, x, (t, c, k), 1),
            call(si.splev, x[0] / 5, curve),
            call(si.splev, x, si.make_interp_spline(KNOTS, VALUES)),
            call(si.splint, x[0, 1], 9, (t, c, k)),
            call(si.pchip_interpolate, KNOTS, c[:7], x, [0, 1]),
        ]

    agrees(use, POINTS, c)
    with pytest.raises(ValueError, match="domain"):
        run(lambda call, x: call(si.splev, x, (t, c, k), ext=2), 6.0)


GRID = (KNOTS, np.array([4.0, 3, 1, 0.5, 0, -1]))
TABLE = np.random.default_rng(2).normal(size=(7, 6, 2))
PLACES = np.array([[0.3, 0.2], [4.4, 3.1], [5.5, 1.2], [1.0, -1.5]])


@pytest.mark.parametrize("method", ["linear", "nearest", "slinear", "cubic", "quintic"])
@pytest.mark.parametrize("fill", [None, 3.0])
def test_regular_grid(method, fill):
    grid = si.RegularGridInterpolator(GRID, TABLE, method, False, fill)

    def use(call, p):
        return (
            call(grid, p),
            call(grid, (p[0, 0], p[0, 1])),
            call(grid, [p[0, 0], 1]),
            call(grid, p, "linear"),
        )

    agrees(use, PLACES)
    same_values(lambda call, p: call(grid, p), [[0.25, 2], [5, 4], [0, -1], [np.nan, 0]])


def test_regular_grid_of_traced_values():
    def use(call, x, table):
        grid = call(si.RegularGridInterpolator, (x, GRID[1]), table, bounds_error=False)
        return grid(PLACES), call(si.interpn, GRID, table, PLACES[:2], "nearest")

    agrees(use, KNOTS, TABLE)


def test_cubic_grid_of_traced_values():
    def use(call, table):  # SciPy's default solver stops at about 1e-6.
        exact = {} if isinstance(table, pb.Array) else {"solver": spsolve}
        return call(si.RegularGridInterpolator, GRID, table, "cubic", **exact)(
            PLACES[:2], nu=(1, 0)
        )

    agrees(use, TABLE)


@pytest.mark.parametrize("point", [[6.0, 0], [1, np.nan]])
def test_regular_grid_out_of_bounds(point):
    with pytest.raises(ValueError, match="out of bounds"):
        run(lambda call, p: call(si.RegularGridInterpolator(GRID, TABLE), p), point)


def test_bivariate_spline():
    spline = si.RectBivariateSpline(KNOTS, GRID[1][::-1], TABLE[..., 0], ky=2)

    def use(call, p):
        return (
            call(spline, p[:3, 0], p[0, 1]),
            call(spline.ev, p[:, 0], p[:, 1], dx=1),
            call(spline, *p[2], grid=False),
        )

    agrees(use, PLACES)


@pytest.mark.parametrize(
    ("use", "error", "words"),
    [
        (lambda call, x: call(si.CubicSpline, -x, VALUES)(1.0), ValueError, "increasing"),
        (
            lambda call, x: call(si.CubicSpline, KNOTS, x, bc_type="periodic")(1),
            ValueError,
            "periodic",
        ),
        (lambda call, x: call(si.interp1d, KNOTS[1:], x), ValueError, "length"),
        (lambda call, x: call(si.interp1d, x, x, "quadratic"), pb.TraceError, "interp1d.*kind"),
        (lambda call, x: call(si.BSpline, -x, VALUES, 2), ValueError, "non-decreasing"),
        (lambda call, x: call(si.interpn, [KNOTS], x, 1, "cubic_legacy"), pb.TraceError, "legacy"),
    ],
)
def test_errors(use, error, words):
    with pytest.raises(error, match=words):
        run(use, KNOTS)


@pytest.mark.parametrize("kind", ["linear", "nearest", "previous", "cubic"])
def test_interp1d_of_complex_values(kind):
    values = VALUES + 1j * KNOTS
    options = {"bounds_error": False, "fill_value": 2j}
    plain = si.interp1d(KNOTS, values, kind, **options)
    same_values(lambda call, x: call(plain, x), POINTS)
    same_values(lambda call, y: call(si.interp1d, KNOTS, y, kind, **options)(POINTS), values)

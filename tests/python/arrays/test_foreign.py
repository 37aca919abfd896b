"""Other libraries' arrays and functions mean under a transformation what they mean without one."""

import collections

import numpy as np
import pytest
import scipy.integrate
import scipy.interpolate
import scipy.linalg
import scipy.optimize
import scipy.special
import scipy.stats
from numpy.testing import assert_allclose

import pullback as pb

pd = pytest.importorskip("pandas")

DOSE = pd.Series([1.0, 2.0, 4.0], index=["c", "a", "b"])
SEEN = pd.Series([6.0, 3.0, -1.0], index=["b", "a", "c"])
GAPS = SEEN.where(SEEN != 3)
FRAME = pd.DataFrame([[1.0, 2, 3], [5, 7, 11]], index=[1, 0], columns=["a", "b", "c"])
WEIGHTS = np.array([1.0, 10, 100])


@pytest.mark.parametrize(
    "f",
    [
        lambda k: ((k * DOSE - SEEN) ** 2).sum(),
        lambda k: ((SEEN - DOSE * k) ** 2 * WEIGHTS).sum(),
        lambda k: np.sum(np.exp(-abs(DOSE / k)) * SEEN),
        lambda k: np.maximum(SEEN, np.multiply(DOSE, k)).mean(),
        lambda k: ((k * DOSE) * (SEEN**2 + k)).sum(),
        lambda k: (k * DOSE) @ SEEN + (k * DOSE).dot(SEEN),
        lambda k: ((k * DOSE).cumsum().clip(0, 5).astype(float).copy() * SEEN).sum(),
        lambda k: (k * DOSE).std() + (k * DOSE).var() + np.std(k * DOSE),
        lambda k: (k * DOSE)["a"] + ((k * DOSE)[SEEN > 0] * SEEN[SEEN > 0]).sum(),
        lambda k: ((k * DOSE)[1:] * SEEN[:2]).sum() + sum(k * DOSE),
        lambda k: (k * FRAME[::-1]["a"])[0] + (k * FRAME["a"])[0],
        lambda k: ((k * FRAME * DOSE - FRAME[::-1]) ** 2).sum().sum(),
        lambda k: ((FRAME * k).mean() * DOSE).sum() + (FRAME * k).sum(axis=1)[0],
        lambda k: (((k * FRAME) @ DOSE) * FRAME["a"][::-1]).sum(),
        lambda k: pb.sum(pb.exp(k * DOSE) * SEEN),
        lambda k: ((k * DOSE - GAPS) ** 2).sum() + np.mean(np.exp(k * GAPS)),
        lambda k: (k * GAPS).std() + np.var(k * GAPS) + (k * GAPS).prod() + (-k * GAPS).min(),
        lambda k: (k * GAPS).cumsum().sum() + (k * FRAME * GAPS).mean().sum(),
        lambda k: (k * DOSE).sum() + (k * pd.Series([1.0, 2, 3])).sum(),
    ],
)
def test_labels_are_followed_as_in_pandas(f):
    slope = (f(1.1 + 1e-6) - f(1.1 - 1e-6)) / 2e-6
    assert_allclose(float(f(pb.asarray(1.1))), float(f(1.1)))
    for run in (pb.value_and_grad(f), pb.jit(pb.value_and_grad(f))):
        assert_allclose(run(1.1), [f(1.1), slope], rtol=1e-6)


def test_a_nan_of_the_model_is_not_taken_for_a_missing_value():
    assert np.isnan(pb.jit(lambda k: np.log(k * SEEN).sum())(1.0))


def test_labels_that_one_operand_lacks_are_refused():
    with pytest.raises(ValueError, match=r"by label.*to_numpy.*test_foreign.py"):
        pb.grad(lambda k: (k * DOSE[1:] - DOSE[:-1]).sum())(1.0)


def test_an_untraced_array_leaves_a_table_to_pandas():
    for result in (pb.asarray(2.0) * DOSE, DOSE * pb.asarray(2.0), np.add(pb.asarray(DOSE), DOSE)):
        pd.testing.assert_series_equal(result, 2 * DOSE)


def test_a_compiled_result_keeps_its_labels():
    model = pb.jit(lambda k: k * DOSE)
    for _ in range(2):
        pd.testing.assert_series_equal(2 * model(1.0) - SEEN, 2 * DOSE - SEEN)
    assert pb.grad(lambda k: (model(k) * SEEN).sum())(1.0) == DOSE @ SEEN


def test_a_table_broadcasts_and_promotes_as_an_array_does():
    assert (pb.ones((2, 1)) * DOSE).tolist() == [[1, 2, 4]] * 2
    assert pb.jit(lambda k: k * DOSE.astype("f4"))(2.0).dtype == np.float32


def test_arguments_whose_labels_are_in_different_orders_are_refused():
    both, one = pb.jit(lambda a, b: (a * b).sum()), pb.jit(lambda a: (a * DOSE).sum())
    assert both(DOSE, DOSE) == one(DOSE) == 21
    for call in (
        lambda: both(DOSE, SEEN),
        lambda: one(SEEN),
        lambda: pb.grad(lambda k: both(k * DOSE, k * SEEN))(1.0),
        lambda: pb.grad(lambda a: (a * DOSE).sum())(SEEN),
        lambda: pb.vmap(pb.multiply)(DOSE, SEEN),
    ):
        with pytest.raises(ValueError, match=r"different order.*test_foreign.py"):
            call()


def test_columns_of_several_dtypes():
    frame = pd.DataFrame({"x": [0.5, 2], "on": [True, False], "n": pd.array([3, 4], "Int64")})
    assert pb.asarray(frame).tolist() == [[0.5, 1, 3], [2, 0, 4]]
    with pytest.raises(TypeError, match="DataFrame"):
        pb.asarray(frame.assign(name="a"))


def test_xarray_matches_axes_by_name():
    xr = pytest.importorskip("xarray")
    a = xr.DataArray([[1.0, 2], [3, 4]], dims=("x", "y"))
    for f in (lambda k: pb.sum(k * a * a.T), lambda k: (np.multiply(a, k) * a.T).sum()):
        assert pb.grad(f)(2.0) == pb.jit(pb.grad(f))(2.0) == 30
    with pytest.raises(ValueError, match="different order"):
        pb.jit(pb.multiply)(a, a.T)


@pytest.mark.parametrize(
    "name", ["cumprod", "cumsum", "max", "mean", "min", "prod", "std", "sum", "var"]
)
def test_reductions_that_skip_nan(name):
    values = np.array([[1.0, np.nan, 4], [-2, 3, np.nan], [5, 7, 2]])
    table = pytest.importorskip("xarray").DataArray(values, dims=("x", "y"))
    for f in (
        lambda k: getattr(np, f"nan{name}")(k * values, 1),
        lambda k: getattr(k * table, name)("x"),
    ):
        total = lambda k, f=f: pb.sum(f(k))
        assert_allclose(pb.jit(f)(1.5), f(1.5))
        assert_allclose(pb.grad(total)(1.5), (total(1.5 + 1e-6) - total(1.5 - 1e-6)) / 2e-6)


@pytest.mark.filterwarnings("ignore:The unit of the quantity is stripped")
def test_pint_keeps_its_units():
    units = pytest.importorskip("pint").UnitRegistry()
    far, near = np.array([1.0]) * units.km, np.array([1.0]) * units.m
    assert pb.grad(lambda k: (k * far + near * k).to("m").magnitude[0])(2.0) == pytest.approx(1001)
    with pytest.raises(TypeError, match="Quantity.*units"):
        pb.jit(pb.add)(far, near)


def test_columns_of_polars_and_indexes_are_numbers():
    column = pytest.importorskip("polars").Series([1.0, 2])
    assert (
        pb.grad(lambda k: pb.sum(k * column + np.add(k, column) + pd.Index([3, 4]) * k))(1.0) == 12
    )


class Theirs:
    def __array__(self, dtype=None, copy=None):
        return np.ones(2)

    def __array_ufunc__(self, *args, **kwargs):
        return "theirs"

    __array_function__ = __array_ufunc__


@pytest.mark.parametrize(
    "call", [np.add, lambda x, y: np.stack([x, y]), lambda x, y: x * y, lambda x, y: y < x]
)
def test_a_type_that_takes_over_numpy_gets_its_turn(call):
    assert call(pb.ones(2), Theirs()) == pb.jit(lambda x: call(x, Theirs()) + "")(1.0) == "theirs"


@pytest.mark.filterwarnings("ignore::PendingDeprecationWarning")
def test_the_product_of_np_matrix_is_not_taken_for_an_elementwise_one():
    m = np.matrix([[1.0, 2], [3, 4]])
    assert (m * pb.ones((2, 2))).tolist() == [[3, 3], [7, 7]]
    square = pb.jit(lambda x: x * x)
    square(np.asarray(m))
    for call in (
        lambda: pb.grad(lambda x: (m * x).sum())(np.eye(2)),
        lambda: pb.grad(lambda k: ((k * m) ** 2).sum())(1.0),
        lambda: pb.grad(lambda x: (x * x).sum())(m),
        lambda: square(m),
    ):
        with pytest.raises(TypeError, match=r"np.matrix.*np.asarray.*test_foreign.py"):
            call()


@pytest.mark.parametrize(
    "wrap", [lambda m: [m, m], lambda m: ([m],), list, lambda m: collections.deque([m])]
)
def test_a_mask_is_not_lost_inside_a_sequence(wrap):
    with pytest.raises(TypeError, match="mask"):
        pb.asarray(wrap(np.ma.array([1.0, -999], mask=[0, 1])))


def test_unsigned_totals():
    total = np.array([200, 100], np.uint8).sum()
    assert pb.grad(lambda gain: gain * total)(1.0) == 300


@pytest.mark.parametrize("transform", [pb.grad, pb.jit])
@pytest.mark.parametrize(
    ("f", "message"),
    [
        (lambda x: scipy.special.logsumexp(x), "scipy.special.logsumexp`.*pb.logsumexp"),
        (lambda x: scipy.linalg.expm(x * np.eye(2)), "scipy.linalg.expm`.*pb.linalg.expm"),
        (lambda x: scipy.linalg.solve(x * np.eye(2), [1, 1]), "scipy.linalg.solve`"),
        (lambda x: scipy.stats.norm.logpdf(x), "scipy.stats.norm.logpdf`.*pb.callback"),
        (lambda x: scipy.stats.skew(x * np.ones(3)), "scipy.stats.skew`"),
        (lambda x: scipy.integrate.quad(lambda t: x * t, 0, 1), "scipy.integrate.quad`"),
        (lambda x: scipy.optimize.brentq(lambda t: t - x, 0, 2), "scipy.optimize.brentq`.*pb.root"),
        (
            lambda x: scipy.interpolate.CubicSpline([0, 1], [0, 1])(x),
            "scipy.interpolate.CubicSpline`",
        ),
        (lambda x: scipy.linalg.lapack.dpotrf(x * np.eye(2)), "scipy.linalg.lapack.dpotrf`"),
        (lambda x: FRAME @ (x * WEIGHTS), "pandas.DataFrame.__matmul__`.*to_numpy"),
        (lambda x: np.ma.ones(2) * x, "numpy.ma.MaskedArray.__mul__`.*filled"),
        (lambda x: pd.Series(x * np.ones(2)), "pandas.Series`"),
    ],
)
def test_a_function_that_cannot_be_traced_is_named(transform, f, message):
    line = f.__code__.co_firstlineno
    with pytest.raises(pb.TraceError, match=f"^`{message}.*test_foreign.py:{line}.$"):
        transform(f)(1.0)


A = np.array([[1.0, 2], [3, 5], [4, 9]])


@pytest.mark.parametrize(
    "f",
    [
        lambda a: np.linalg.lstsq(a, np.ones(3))[1],
        lambda a: np.linalg.lstsq(a, np.eye(3), rcond=-1)[1],
        lambda a: np.linalg.lstsq(a.T, np.ones(2), rcond=-1)[1],
        lambda a: np.linalg.lstsq(a[:, [0, 0]], np.ones(3))[1],
        lambda a: np.linalg.cond(0 * a[:2], 1),
        lambda a: [np.linalg.matrix_rank(a[0]), np.linalg.matrix_rank(0 * a[0])],
        lambda a: [np.ravel(b, order) for b in (a, a.T) for order in "ACFK"],
        lambda a: np.reshape(a.T, (3, 2), order="A"),
        lambda a: [np.iscomplexobj(a), np.isrealobj(a), np.isreal(a).all(), np.iscomplex(a).any()],
        lambda a: np.empty_like(a, dtype=int).shape,
        lambda a: A.clip(2, a[1, 1]),
    ],
)
def test_numpy_gives_the_same_for_our_array(f):
    assert np.shape(f(pb.asarray(A))) == np.shape(f(A))
    assert_allclose(np.array(f(pb.asarray(A)), float), np.array(f(A), float))


def test_a_bad_axis_is_numpys_error_too():
    for call in (
        lambda x: np.sum(x, 5),
        lambda x: pb.expand_dims(x, axis=-3),
        lambda x: x.max(2**40),
    ):
        with pytest.raises(np.exceptions.AxisError, match="test_foreign.py") as caught:
            call(pb.ones(3))
        assert isinstance(caught.value, pb.ShapeError)

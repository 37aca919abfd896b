"""NumPy's composite functions against NumPy itself: values, dtypes and errors."""

import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import pullback as pb
from array_strategies import assert_same

nan, inf = np.nan, np.inf
CUBE = np.random.default_rng(0).normal(size=(2, 3, 4))
GAPS = np.where((CUBE > 0.6) | (np.arange(3)[:, None] == 1), nan, CUBE)
MATRIX, VECTOR = CUBE[0], CUBE.ravel()
WHOLE = np.round(3 * CUBE).astype(np.int32)
MANY = np.random.default_rng(1).gamma(2, size=300)
METHODS = """
lower higher nearest midpoint linear inverted_cdf averaged_inverted_cdf closest_observation
interpolated_inverted_cdf hazen weibull median_unbiased normal_unbiased
"""


def in_parts(result):
    """Each complex array as its two parts, which are compared to a tolerance."""
    return pb.tree.map(lambda x: [x.real, x.imag] if np.iscomplexobj(x) else x, result)


def same_as_numpy(f):
    """`f(xp)` gives the same arrays, or raises the same kind of error."""
    with warnings.catch_warnings(action="ignore"):
        try:
            expected = f(np)
        except (ValueError, TypeError, IndexError) as error:
            kind = next(k for k in (ValueError, TypeError, IndexError) if isinstance(error, k))
            with pytest.raises(kind) as raised:
                f(pb)
            assert isinstance(raised.value, pb.Error)
            return
    assert_same(in_parts(f(pb)), in_parts(expected))


@pytest.mark.parametrize(
    "name", ["max", "min", "prod", "std", "var", "median", "argmax", "argmin", "cumsum", "cumprod"]
)
def test_summaries_without_nan(name):
    has_one_axis = name[:3] in ("arg", "cum")
    arrays = [GAPS, GAPS[:, ::2].astype(np.float32), WHOLE, CUBE > 0, CUBE[:, :0], CUBE[:0, :0]]
    for x in arrays:
        for axis in (None, 1, -1, 3, *([] if has_one_axis else [(2, 0)])):
            for options in [{}] if name[:3] == "cum" else [{}, {"keepdims": True}]:
                if name == "median" and x.size == 0:  # NumPy takes another path for those.
                    reference = lambda xp: xp.nanmean if xp is np else xp.nanmedian
                else:
                    reference = lambda xp: getattr(xp, f"nan{name}")
                same_as_numpy(lambda xp, f=reference, x=x, a=axis, o=options: f(xp)(x, a, **o))


@pytest.mark.parametrize("method", METHODS.split())
def test_quantiles_without_nan(method):
    q = np.linspace(0, 1, 9)
    same_as_numpy(lambda xp: xp.nanquantile(GAPS, q, 2, method=method, keepdims=True))
    same_as_numpy(lambda xp: xp.nanpercentile(GAPS, [[10, 50], [75, 99]], method=method))
    same_as_numpy(lambda xp: xp.nanquantile(WHOLE.ravel(), q, method=method))


@pytest.mark.parametrize("rule", ["auto", "fd", "doane", "scott", "rice", "sturges", "sqrt"])
def test_the_rules_for_bins(rule):
    for x in (MANY, MANY[:64], MANY.astype(int), np.ones(5), MANY[:2], MANY[:0]):
        same_as_numpy(lambda xp, x=x: xp.histogram(x, rule))
    same_as_numpy(lambda xp: xp.histogram_bin_edges(MANY, rule, (1, 4)))


CALLS = [
    lambda xp: xp.nanvar(GAPS, 2, ddof=2),
    lambda xp: xp.nanstd(GAPS, 0, np.float32, correction=1),
    lambda xp: xp.nanstd(GAPS, ddof=1, correction=1),
    lambda xp: xp.nanprod(WHOLE[0], 0, np.int32),
    lambda xp: [xp.nanmax(2.5), xp.nanmedian(2.5), xp.nanmin([nan, inf]), xp.nanmedian([inf, nan])],
    lambda xp: xp.nanquantile(GAPS[:, 0].astype(np.float32), 0.3),
    lambda xp: xp.nanquantile(GAPS, 1.5),
    lambda xp: xp.nanpercentile(GAPS, nan),
    lambda xp: [xp.bincount([3, 0, 3]), xp.bincount([True, False]), xp.bincount([1], None, 4)],
    lambda xp: xp.bincount([3, 0, 3], np.float32([1, 2, 4]), minlength=2),
    lambda xp: [xp.bincount([1, 1], [2, 3]), xp.bincount(WHOLE[:0, 0, 0], minlength=2)],
    lambda xp: xp.bincount([1, -1]),
    lambda xp: xp.bincount(np.ones(2)),
    lambda xp: xp.bincount([[1]]),
    lambda xp: xp.bincount([1], [1, 2]),
    lambda xp: xp.bincount([1], minlength=-1),
    lambda xp: [xp.histogram(x) for x in (CUBE, WHOLE, [], [2, 2], CUBE.astype(np.float32))],
    lambda xp: xp.histogram(np.arange(11) / 10, 10, (0, 1)),
    lambda xp: xp.histogram(GAPS.astype(np.float32), 3, (-1, 0.5)),
    lambda xp: xp.histogram(CUBE, 4, density=True, weights=CUBE**2),
    lambda xp: xp.histogram([0, 1, 1, 3, 4, nan], [0, 1, 1, 3], weights=np.arange(6)),
    lambda xp: xp.histogram(CUBE, [-inf, 0, inf], weights=CUBE.astype(np.float32)),
    lambda xp: xp.histogram(GAPS),
    lambda xp: xp.histogram(CUBE, 0),
    lambda xp: xp.histogram(CUBE, 2.5),
    lambda xp: xp.histogram(CUBE, [1, 0]),
    lambda xp: xp.histogram(CUBE, range=(1, 0)),
    lambda xp: xp.histogram(CUBE, weights=VECTOR),
    lambda xp: xp.histogram([1, 1 + 4e-16]),
    lambda xp: [xp.digitize([-1, 0, 1, 2, nan], [0, 1, 1, 2], side) for side in (False, True)],
    lambda xp: [xp.digitize([[-1, 0, 1, 2, nan]], [2, 1, 0], side) for side in (False, True)],
    lambda xp: [xp.digitize(0.1, np.float32([0.1])), xp.digitize([1, 2], [])],
    lambda xp: xp.digitize(1, [0, 2, 1]),
    lambda xp: [xp.isin(WHOLE, [[1, 2.0], [-2, 0.5]]), xp.isin(WHOLE, 2, invert=True)],
    lambda xp: [xp.isin([nan, 0.0, inf], [inf, nan, -0.0]), xp.isin([0], []), xp.isin([], [1])],
    lambda xp: [xp.isin(2**62 + 1, [2**62]), xp.isin([True, False], [True])],
    lambda xp: [xp.insert(MATRIX, 1, 9), xp.insert(MATRIX, -1, [7, 8, 9], 1)],
    lambda xp: [xp.insert(MATRIX, [1], [7, 8, 9], 1), xp.insert(MATRIX, 3, CUBE[1], 0)],
    lambda xp: [xp.insert(VECTOR, [3, -21, 24, 0], [1, 2, 3, 4]), xp.insert(VECTOR, [], [])],
    lambda xp: [xp.insert(WHOLE, slice(1, None, 2), 2.7, 2), xp.insert(VECTOR, VECTOR > 0, 0)],
    lambda xp: [xp.insert([], 0, [1, 2]), xp.insert(CUBE, 1, CUBE[:, 0].T[:1], 2)],
    lambda xp: xp.insert(VECTOR, 25, 0),
    lambda xp: xp.insert(VECTOR, [1, 2], [1, 2, 3]),
    lambda xp: [xp.delete(CUBE, -1), xp.delete(CUBE, [0, -1, 0], 2), xp.delete(CUBE, [], 0)],
    lambda xp: [xp.delete(CUBE, slice(None, None, -2), 1), xp.delete(VECTOR, VECTOR > 0)],
    lambda xp: xp.delete(VECTOR, [0, 24]),
    lambda xp: xp.delete(VECTOR, [True]),
    lambda xp: [xp.ediff1d(WHOLE, [[1, 2]], 7), xp.ediff1d([]), xp.ediff1d([1.0], to_begin=2)],
    lambda xp: xp.ediff1d(WHOLE, 0.5),
    lambda xp: xp.ediff1d([True, False]),
    lambda xp: [xp.unwrap(5 * CUBE, axis=1), xp.unwrap(5 * CUBE, 5), xp.unwrap(WHOLE)],
    lambda xp: [xp.unwrap(WHOLE, period=period) for period in (4, 5, 4.0)],
    lambda xp: [xp.unwrap([]), xp.unwrap([inf]), xp.unwrap([0, 9, nan, 1])],
    lambda xp: xp.unwrap(np.float32([0, 6, 1, -5])),
    lambda xp: [xp.geomspace(1, 1e3, n) for n in (0, 1, 4)] + [xp.geomspace(-9, -1, 2, False)],
    lambda xp: [xp.geomspace([1, 2], [[3], [4]], 3, axis=-1), xp.geomspace(-1, 1, 3)],
    lambda xp: [xp.geomspace(1, 1e6, 7, dtype=int), xp.geomspace(np.float32(1), np.float32(2))],
    lambda xp: xp.geomspace(0, 1),
    lambda xp: [xp.corrcoef(MATRIX), xp.corrcoef(*CUBE, rowvar=False), xp.corrcoef(VECTOR)],
    lambda xp: [xp.corrcoef(WHOLE[0], [1, 1, 1, 1]), xp.corrcoef(MATRIX, dtype=np.float32)],
    lambda xp: xp.corrcoef(MATRIX, VECTOR),
    lambda xp: xp.partition(GAPS, [1, -1])[..., 1::2],
    lambda xp: [xp.argpartition(CUBE, 5, None)[5], xp.partition(CUBE[:0], 0, 0)],
    lambda xp: xp.partition(VECTOR, 24),
    lambda xp: xp.argpartition(VECTOR, 1.0),
    lambda xp: [xp.tri(3), xp.tri(2, 4, -1, bool), xp.tri(0, 2), xp.tri(-1)],
    lambda xp: [xp.tril_indices(3), xp.tril_indices(2, 1, 4), xp.triu_indices(4, -1, 2)],
    lambda xp: [xp.diag_indices(2, 3), xp.ix_([2, 0], [True, False, True], []), xp.ix_()],
    lambda xp: xp.ix_([[1]]),
    lambda xp: [xp.indices((2, 3)), xp.indices((2, 0), float, True), xp.indices(())],
    lambda xp: xp.indices((-1,)),
    lambda xp: [xp.unravel_index([[5, 23]], (2, 3, 4), order) for order in "CF"],
    lambda xp: [xp.unravel_index(np.int32(3), 4), xp.unravel_index(0, ())],
    lambda xp: xp.unravel_index(-1, (2, 3)),
    lambda xp: xp.unravel_index(1.0, (2, 3)),
    lambda xp: xp.ravel_multi_index(([-1, 5], 7), (2, 3), ("clip", "wrap"), "F"),
    lambda xp: xp.ravel_multi_index(np.array([[0, 1], [2, 2]]), (2, 3)),
    lambda xp: xp.ravel_multi_index((0, 3), (2, 3)),
    lambda xp: [xp.hsplit(CUBE, 3), xp.hsplit(VECTOR, [1]), xp.vsplit(CUBE, 2), xp.dsplit(CUBE, 2)],
    lambda xp: xp.vsplit(VECTOR, 2),
    lambda xp: [xp.rot90(CUBE, k, axes) for k in range(-1, 5) for axes in ((0, 1), (-1, 0))],
    lambda xp: xp.rot90(CUBE, 1, (0, -3)),
    lambda xp: [xp.iscomplex(VECTOR), xp.isreal(WHOLE)],
    lambda xp: xp.piecewise(CUBE, [CUBE < 0, CUBE > -0.5, CUBE > 9], [np.exp, 2, np.max]),
    lambda xp: xp.piecewise(WHOLE, [WHOLE > 0], [lambda v, a, b: v * a + b, -1], 0.5, b=1),
    lambda xp: [xp.piecewise(2.0, True, [np.sqrt]), xp.piecewise(2.0, [False, False], [1, 2, 3])],
    lambda xp: xp.piecewise(VECTOR, VECTOR > 0, [VECTOR[VECTOR > 0] ** 2]),
    lambda xp: xp.piecewise(VECTOR, VECTOR > 0, [1, 2, 3]),
    lambda xp: [xp.apply_along_axis(f, 1, CUBE) for f in (np.sum, np.sort, np.diag)],
    lambda xp: xp.apply_along_axis(lambda v, a, b: [v[0] * a, b], -1, VECTOR, 2, b=1.5),
    lambda xp: xp.vectorize(lambda a, b: (a * b, a > b))(MATRIX, b=CUBE[:, :1]),
    lambda xp: xp.vectorize(np.polyval, "f", excluded={0})([1, 2, 3], MATRIX),
    lambda xp: [xp.vectorize(otypes=[int])(lambda a: 2.5)(x) for x in (1.0, MATRIX, [])],
    lambda xp: xp.vectorize(np.convolve, signature="(n), (m) -> (k)")(CUBE, CUBE[0, :, :2]),
    lambda xp: xp.vectorize(np.matmul, signature="(m,n),(n)->(m)")(CUBE, MATRIX[:2, None]),
    lambda xp: xp.vectorize(np.add, signature="(n),(n)->(n)")(MATRIX, [1]),
    lambda xp: xp.vectorize(np.add, signature="(n),(n)->()")(MATRIX, MATRIX),
    lambda xp: xp.vectorize(np.add, signature="n->n"),
    lambda xp: xp.broadcast_shapes((2,), (3,)),
]


@pytest.mark.parametrize("f", CALLS)
def test_calls(f):
    same_as_numpy(f)


Z = CUBE[0] + 1j * CUBE[1]
Z_GAPS = GAPS[0] + 1j * CUBE[1]
COMPLEX_CALLS = [
    *(
        lambda xp, name=name: getattr(xp, f"nan{name}")(Z_GAPS, 0)
        for name in ["prod", "std", "var", "median", "cumsum", "cumprod"]
    ),
    lambda xp: xp.nanquantile(Z, 0.5),
    lambda xp: xp.bincount([0, 1, 1, 0], Z[0]),
    lambda xp: xp.histogram(MATRIX, 3, weights=Z),
    lambda xp: xp.digitize(Z, [0]),
    lambda xp: xp.unwrap(Z),
    lambda xp: [xp.isin([1 + 2j, 1 + 4j, 3, 1j, nan], [1 + 2j, 3 + 4j, 3, nan]), xp.isin(1, [1j])],
    lambda xp: [xp.insert(Z, [0, 2], 1, 1), xp.delete(Z, 1), xp.ediff1d(Z, 1), xp.rot90(Z)],
    lambda xp: [xp.geomspace(1j, -8, 4), xp.geomspace(-1, 1, 5, dtype=complex)],
    lambda xp: xp.corrcoef(Z, MATRIX[0]),
    lambda xp: xp.partition(Z, 2)[:, 2],
    lambda xp: [xp.iscomplex([1j, 1]), xp.isreal([1j, 1])],
    lambda xp: xp.piecewise(Z, [MATRIX > 0], [np.exp, lambda v: v - v.mean()]),
    lambda xp: [xp.vectorize(np.multiply)(Z, 1j), xp.apply_along_axis(np.cumsum, 0, Z)],
]


@pytest.mark.parametrize("f", COMPLEX_CALLS)
def test_complex_calls(f):
    same_as_numpy(f)


def test_complex_gradients():
    f = lambda z: pb.sum(pb.nanvar(z, 0)) + abs(pb.nanmedian(z)) + abs(pb.corrcoef(z)[0, 1])
    pb.check_grads(f, (Z,))
    assert_allclose(pb.jit(pb.grad(f))(Z), pb.grad(f)(Z))


def test_a_traced_piece_may_be_complex():
    f = lambda z: np.piecewise(z, [z.real > 0], [np.exp, lambda v: v - v.mean()])
    assert_allclose(pb.jit(f)(Z), f(Z))


def test_plain_answers():
    assert pb.broadcast_shapes((2, 1), 3, ()) == (2, 3)
    assert pb.broadcast_shapes() == ()
    scalars = [1, 2.5, "a", np.float32(1), pb.sum(VECTOR), np.array(1), [1], pb.ones(1)]
    assert list(map(pb.isscalar, scalars)) == [True] * 5 + [False] * 3
    assert pb.isrealobj([1, 2])
    assert pb.iscomplexobj(np.zeros(2, complex))


def test_equal_arrays_at_fixed_and_open_sizes():
    for equal_nan in (False, True):
        plain = lambda a, b, equal_nan=equal_nan: pb.array_equal(a, b, equal_nan)
        compiled = pb.jit(plain, shapes=[("n",), ("m",)])
        for a, b in [([1, 2], [1, 2]), ([1], [1, 1]), ([1, nan], [1, nan]), ([], []), ([], [1])]:
            a, b = np.array(a, float), np.array(b, float)
            assert plain(a, b) == compiled(a, b) == np.array_equal(a, b, equal_nan)
    assert not pb.array_equal(1, [1])


def test_an_infinity_wins_over_nan():
    assert pb.nanargmax([nan, -inf]) == pb.nanargmin([nan, inf]) == 1


@pytest.mark.parametrize(
    "name", ["max", "min", "prod", "std", "var", "median", "cumsum", "cumprod"]
)
def test_a_gap_takes_no_gradient_and_spoils_none(name):
    x = np.array([[0.5, nan, 2.0, -1.0], [nan] * 4])
    skipping = lambda x: pb.sum(pb.ravel(getattr(pb, f"nan{name}")(x, 1)[0])[-1])
    expected = np.zeros_like(x)
    expected[0, [0, 2, 3]] = pb.grad(lambda v: pb.ravel(getattr(pb, name)(v))[-1])(x[0, [0, 2, 3]])
    assert_allclose(pb.grad(skipping)(x), expected, atol=1e-15)


def test_sizes_that_depend_on_the_data_need_one_trace():
    def f(xp, x):
        kept = xp.delete(x, xp.flatnonzero(x > 1))
        counts = xp.histogram(kept, "sturges")[0]
        longer = xp.insert(kept, kept > 0, 9.0)
        return [counts, xp.bincount(counts), longer, xp.nanmedian(kept), xp.tril_indices(x.size)]

    compiled = pb.jit(lambda x: f(pb, x), shapes=[("n",)])
    for x in (VECTOR, VECTOR[:5], np.array([2.0, 3.0])):
        same_as_numpy(lambda xp, x=x: f(np, x) if xp is np else compiled(x))


def test_a_solve_sees_where_a_piece_ends():
    # The state falls at the rate k to 1, and then decays, so it ends at exp(1 - 2k).
    slope = lambda t, y, k: -k * pb.piecewise(y, [y > 1], [1.0, lambda v: v])
    end = lambda k: pb.ode.solve(slope, pb.full(2, 2.0), [0.0, 2.0], k, rtol=1e-9).y_end[0]
    assert_allclose(pb.value_and_grad(end)(1.5), [np.exp(-2), -2 * np.exp(-2)], rtol=1e-6)


def test_a_perfect_correlation_is_one_and_keeps_its_curvature():
    rows = np.random.default_rng(2).normal(size=(40, 1)) * VECTOR
    assert np.abs(pb.corrcoef(rows)).max() == 1
    # Along a centred direction at right angles, of the same length, it is 1 / sqrt(1 + t^2).
    x, across = np.array([1.0, -1, 1, -1]), np.array([1.0, 1, -1, -1])
    for scale in (1, 0.3, 0.7, 1.1):
        curvature = pb.hessian(lambda t, s=scale: pb.corrcoef(s * x, x + t * across)[0, 1])(0.0)
        assert_allclose(curvature, -1)


def test_a_piece_is_given_only_its_own_elements():
    table = pb.asarray([5.0, 6, 7])
    pieces = [lambda v: v - v.mean(), lambda v: v * v.size, lambda v: table[v.astype(int)] * v]
    f = lambda x: pb.piecewise(x, [x < 0, x > 3], pieces)
    compiled = pb.jit(f)
    assert_array_equal(compiled(np.array([-9.0, 1, -1, 40, 50])), [-4, 6, 4, 80, 100])
    assert_array_equal(compiled(np.array([0.0, 1, 2, 1, 0])), [0, 6, 14, 6, 0])
    with pytest.raises(pb.ShapeError, match="depends on the data"):
        pb.vmap(f)(MATRIX)
    scalars = pb.vmap(lambda x: pb.piecewise(x, (x >= 0) & (x < 3), pieces[2:]))
    assert_array_equal(scalars(np.array([-9.0, 1, 40])), [0, 6, 0])


def test_a_piece_outside_its_range_adds_nothing_to_a_gradient():
    f = lambda x: pb.sum(pb.piecewise(x, [x > 0], [pb.sqrt, pb.negative]))
    for gradient in (pb.grad(f), pb.jit(pb.grad(f)), pb.vmap(pb.grad(f))):
        assert_array_equal(gradient(np.array([[-4.0, 0, 4]])), [[-1, -1, 0.25]])


def test_a_fixed_length_lets_counts_be_mapped():
    counts = pb.vmap(lambda x: pb.bincount(x, length=3))(np.array([[0, 2, 2], [1, 7, 1]]))
    assert_array_equal(counts, [[1, 0, 2], [0, 2, 0]])


def test_vectorize_takes_plain_python_and_a_docstring():
    @pb.vectorize
    @pb.traceable
    def ramp(x):
        """Its own words."""
        return x if x > 0 else 0.0

    assert_array_equal(ramp([-1.0, 2.0]), [0, 2])
    assert (ramp.__name__, ramp.__doc__) == ("ramp", "Its own words.")

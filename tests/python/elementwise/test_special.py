"""`pb.special` against mpmath and closed forms, over its range and at its awkward points."""

import math

import mpmath as mp
import numpy as np
import pytest
import scipy.special
from numpy.testing import assert_allclose, assert_array_equal

import pullback as pb
from elementwise.special_accuracy import FUNCTIONS
from pullback import special

INF, NAN = np.inf, np.nan


def derivatives(f, x, highest):
    """f and its derivatives at the number x."""
    results = []
    for _ in range(highest + 1):
        results.append(float(f(float(x))))
        f = pb.grad(f)
    return results


@pytest.mark.parametrize("function", FUNCTIONS, ids=lambda function: function.name)
def test_ulp_error(function):
    assert np.less_equal(function.worst_errors(np.float64, 40), function.bounds).all()
    assert max(function.worst_errors(np.float32, 15)) <= 1


def voigt(x, sigma, gamma):
    if sigma == 0:
        return gamma / (mp.pi * (x * x + gamma * gamma))
    z = mp.mpc(x, gamma) / (abs(sigma) * mp.sqrt(2))
    return (mp.exp(-z * z) * mp.erfc(-1j * z)).real / (abs(sigma) * mp.sqrt(2 * mp.pi))


SMOOTH = {
    "gamma": (special.gamma, mp.gamma, [-20.5, -2.5, -0.01, 1, 2, 24]),
    "betaln": (lambda a: special.betaln(a, 1.5), lambda a: mp.log(mp.beta(a, 1.5)), [0.1, 8, 1e9]),
    "beta": (lambda a: special.beta(2.25, a), lambda a: mp.beta(2.25, a), [-3.5, -0.5, 1, 50]),
    "comb": (lambda k: special.comb(10, k), lambda k: mp.binomial(10, k), [0, 3, 4.5, 10]),
    "j0": (special.j0, mp.j0, [0, 1e-9, -2.9, 3.1, 50]),
    "j1": (special.j1, mp.j1, [0, -1e-9, 2.9, -3.1, 50]),
    "y1": (special.y1, lambda x: mp.bessely(1, x), [100]),
    "i1": (special.i1, lambda x: mp.besseli(1, x), [0, 1e-9, -7.9, 8.1, -300]),
    "i1e": (special.i1e, lambda x: mp.besseli(1, x) * mp.exp(-abs(x)), [1e-9, -5, 25, 1e9]),
    "k1e": (special.k1e, lambda x: mp.besselk(1, x) * mp.exp(x), [1e-9, 1.4, 1e9]),
    "jv": (lambda x: special.jv(3, x), lambda x: mp.besselj(3, x), [0, -2, 40]),
    "iv": (lambda x: special.iv(-1.5, x), lambda x: mp.besseli(-1.5, x), [1e-3, 2, 40]),
    "ive": (lambda x: special.ive(2, x), lambda x: mp.besseli(2, x) * mp.exp(-abs(x)), [-2, 1e9]),
    "exp1": (special.exp1, mp.e1, [1e-9, 1, 300]),
    "expi": (special.expi, mp.ei, [-300, 1e-9, 2, 300]),
    "exprel": (special.exprel, lambda x: mp.hyp1f1(1, 2, x), [0, 1e-9, -1, 2.2, 45, -1e9]),
    "erfcx": (special.erfcx, lambda x: mp.exp(x * x) * mp.erfc(x), [-9, 0, 7.9, 8.1, 1e6]),
    "ellipk": (special.ellipk, mp.ellipk, [0, 1e-9, -0.24, 0.26, 0.999, -1e9]),
    "ellipe": (special.ellipe, mp.ellipe, [0, 1e-9, -0.26, 0.24, 0.999, -1e9]),
    "entr": (special.entr, lambda x: -x * mp.log(x), [1e-9, 2]),
    "lambertw": (lambda x: special.lambertw(x).real, mp.lambertw, [0, 1e-9, -0.36, 1, 1e9]),
    "boxcox": (
        lambda power: special.boxcox(3.0, power),
        lambda power: mp.log(3) * mp.hyp1f1(1, 2, power * mp.log(3)),
        [0, 1e-9, -1, 5],
    ),
    "boxcox in x": (lambda x: special.boxcox(x, 0.0), mp.log, [1e-9, 1, 1e9]),
    "voigt in x": (
        lambda x: special.voigt_profile(x, 0.5, 0.25),
        lambda x: voigt(x, 0.5, 0.25),
        [0, 1, 5.6, 5.7, 1e6],
    ),
    "voigt in sigma": (
        lambda s: special.voigt_profile(1.0, s, 0.25),
        lambda s: voigt(1, s, 0.25),
        [0.01, 0.5, 30],
    ),
    "voigt in gamma": (
        lambda g: special.voigt_profile(1.0, 0.5, g),
        lambda g: voigt(1, 0.5, g),
        [0, 1e-9, 1e6],
    ),
}


@pytest.mark.parametrize("name", SMOOTH)
def test_three_derivatives(name):
    f, exact, points = SMOOTH[name]
    for x in points:
        with mp.workdps(40):
            expected = [float(y.real) for y in mp.diffs(exact, mp.mpf(x), 3)]
        assert_allclose(derivatives(f, x, 3), expected, rtol=2e-11, atol=0 if x else 1e-30)


@pytest.mark.parametrize(
    ("f", "x", "expected"),
    [
        (lambda s: special.voigt_profile(0.0, s, 1.0), 0, [1 / np.pi, 0, -2 / np.pi]),
        (lambda x: special.voigt_profile(x, 0.0, 1.0), 0, [1 / np.pi, 0, -2 / np.pi]),
        (lambda g: special.voigt_profile(1.0, 0.0, g), 0, [0, 1 / np.pi, 0]),
        (lambda x: special.voigt_profile(x, 0.0, 0.0), 0, [INF, NAN]),
        (lambda power: special.boxcox(0.0, power), 2, [-1 / 2, 1 / 4, -1 / 4]),
        (lambda x: special.boxcox(x, 2.0), 0, [-1 / 2, 0]),
        (lambda x: special.boxcox(x, 0.5), 0, [-2, INF]),
        (lambda x: special.jv(0.5, x), 0, [0, INF]),
        (lambda x: special.jv(0.5, x) ** 2, 0, [0, NAN]),
        (lambda x: special.yv(2.5, x), 0, [-INF, INF]),
        (lambda y: special.rel_entr(0.0, y), 0, [0, 0, 0]),
        (lambda x: special.rel_entr(x, 1.0), 0, [0, -INF]),
        (special.entr, 0, [0, INF, -INF]),
        (special.ellipk, 1, [INF, INF, INF]),
        (special.ellipe, 1, [1, -INF, -INF]),
        (special.k0, 0, [INF, -INF, INF]),
        (special.i0e, 0, [1, 0]),
        (special.i1e, 0, [0, 0.5]),
        (special.i0, INF, [INF, INF, INF]),
        (special.j0, INF, [0, 0, 0]),
        (special.gamma, 0, [INF, -INF]),
        (special.gamma, -2, [NAN, NAN, NAN]),
        (special.factorial, -2, [0, 0, 0]),
        (special.ellipk, 2, [NAN, NAN, NAN]),
        (special.erfcinv, 3, [NAN, NAN, NAN]),
        (special.exp1, -1, [NAN, NAN, NAN]),
        (special.k0, -1, [NAN, NAN, NAN]),
        (lambda x: special.iv(0.5, x), -1, [NAN, NAN, NAN]),
        (lambda x: special.boxcox(x, 3.0), -1, [NAN, NAN, NAN]),
        (lambda s: special.voigt_profile(0.0, s, 1.0), -1, [NAN, NAN, NAN]),
    ],
)
def test_at_awkward_points(f, x, expected):
    assert_allclose(derivatives(f, x, len(expected) - 1), expected, rtol=1e-15)


EDGES = np.array([0, -0.0, 1e-300, 0.5, -0.5, 1, -1, 2, -2, 3, 1000, -1000, NAN])


@pytest.mark.parametrize("name", sorted(set(special.__all__) - set(dir(pb))))
def test_scipys_values_at_poles_and_ends(name):
    theirs = getattr(scipy.special, name)
    count = {"comb": 2, "multigammaln": 2}.get(name) or getattr(theirs, "nin", 1)
    args = np.meshgrid(*[[EDGES, [0, 0.5, 1, 2, 3, -3], [0, 1, 1000]][count - 1]] * count)
    if name == "multigammaln":
        args = [np.array([1.5, 1000, NAN]), 3]
    with np.errstate(all="ignore"):
        expected = theirs(*args)
    result = np.asarray(getattr(special, name)(*args))
    if name == "beta":  # A pole has no sign.
        result, expected = (np.where(np.isinf(y), INF, y) for y in (result, expected))
    assert_allclose(result, expected, rtol=1e-12)


def test_counts_are_exact():
    assert_array_equal(
        special.factorial(np.arange(23)), [float(math.factorial(n)) for n in range(23)]
    )
    n, k = np.indices((45, 47))
    assert_array_equal(special.comb(n, k), np.vectorize(math.comb)(n, k))
    assert_array_equal(special.comb([0, 0, 1, 5], [0, 2, 4, 3], repetition=True), [1, 0, 1, 35])
    assert special.comb(100, 50, exact=True) == math.comb(100, 50)
    assert special.factorial(pb.asarray(30), exact=True) == math.factorial(30)
    assert_allclose(special.factorial(-1.5, extend="complex"), -2 * np.sqrt(np.pi))


@pytest.mark.parametrize("k", [0, -1, 1, 2])
def test_lambertw_keeps_to_its_branch(k):
    x, y = np.meshgrid(np.linspace(-1.5, 1, 40), [-0.7, -0.1, -1e-9, -0.0, 0, 1e-9, 0.1, 0.7])
    z = np.vectorize(complex)(x, y)
    lower = np.conj(scipy.special.lambertw(np.conj(z), -k, 1e-14))
    expected = np.where(np.signbit(y), lower, scipy.special.lambertw(z, k, 1e-14))
    assert_allclose(special.lambertw(z, k), expected, rtol=1e-14)


def test_lambertw_is_real_where_it_should_be():
    x = np.linspace(-0.3678, -1e-3, 50)
    assert_array_equal(special.lambertw(x, [[0], [-1]]).imag, 0)


def test_wofz_below_the_axis():
    z = np.array([1 - 2j, -3 - 0.1j, -0.5j, 30 - 1j])
    w, slope = pb.jvp(special.wofz, [z], [np.ones_like(z)])
    assert_allclose(w, scipy.special.wofz(z), rtol=1e-13)
    assert_allclose(slope, 2j / np.sqrt(np.pi) - 2 * z * scipy.special.wofz(z), rtol=1e-11)


@pytest.mark.parametrize("v", [1e3, 1e6, 1e12])
def test_bessel_functions_of_large_order_keep_their_wronskian(v):
    x = v + np.linspace(-25, 25, 21) * v ** (1 / 3)
    wronskian = special.jv(v + 1, x) * special.yv(v, x) - special.jv(v, x) * special.yv(v + 1, x)
    condition = v ** (2 / 3)  # The relative change of J for one of x.
    assert_allclose(wronskian, 2 / (np.pi * x), rtol=1e-14 * condition)
    expected = 2 ** (1 / 3) / (3 ** (2 / 3) * math.gamma(2 / 3) * v ** (1 / 3))
    assert_allclose(special.jv(v, v), expected, rtol=max(v ** (-4 / 3), 1e-9))


@pytest.mark.parametrize(
    ("call", "error", "match"),
    [
        (lambda: pb.grad(lambda v: special.iv(v, 2.0))(1.0), TypeError, "iv has no.*order"),
        (lambda: pb.jvp(special.jv, [0.5, 2.0], [1.0, 1.0]), TypeError, "jv has no.*order"),
        (lambda: special.gamma(1j), TypeError, "gamma takes real"),
        (lambda: special.jv(0.5, 1j), TypeError, "jv takes real"),
        (lambda: special.logsumexp([1j]), TypeError, "takes real"),
        (lambda: special.lambertw(1.0, 1j), TypeError, "complex"),
        (lambda: special.multigammaln(3.0, 1.5), ValueError, "integer"),
        (lambda: special.multigammaln(3.0, 0), ValueError, "positive"),
        (lambda: special.factorial(3, extend="up"), ValueError, "extend"),
        (lambda: pb.jit(lambda n: special.comb(n, 2, exact=True))(4), pb.TraceError, "exact"),
    ],
)
def test_refusals(call, error, match):
    with pytest.raises(error, match=match):
        call()


@pytest.mark.parametrize(
    "use",
    [
        lambda s, x: s.j0(x) + s.gamma(x) + s.erf(x) + s.psi(x),
        lambda s, x: s.iv(1.5, x) + s.boxcox(x, 0.3) + s.voigt_profile(x, 1, 0.5),
        lambda s, x: s.lambertw(x).real,
    ],
)
def test_scipys_ufuncs_take_traced_values(use):
    ours, theirs = (pb.value_and_grad(lambda x, s=s: use(s, x)) for s in (special, scipy.special))
    assert_array_equal(theirs(0.7), ours(0.7))


def test_numpys_i0_takes_a_traced_value():
    assert_allclose(pb.grad(np.i0)(2.0), scipy.special.i1(2.0), rtol=1e-15)


def test_traceable_converts_scipys_other_functions():
    s = scipy.special
    f = lambda x: s.comb(x, 2) + s.factorial(x) + s.multigammaln(x, 2) + s.lambertw(x).real
    assert_allclose(pb.jit(pb.traceable(f))(3.5), f(3.5), rtol=1e-14)


def test_scipys_ufuncs_still_take_our_complex_arrays():
    assert scipy.special.gamma(pb.asarray(1j)) == scipy.special.gamma(1j)


def test_logsumexp_has_scipys_options():
    a, b = np.array([[1.0, 800], [-INF, -INF]]), np.array([2.0, -1])
    for options in ({}, {"b": b}):
        expected = scipy.special.logsumexp(a, 1, return_sign=True, **options)
        assert_allclose(special.logsumexp(a, 1, return_sign=True, **options), expected)


@pytest.mark.parametrize(
    ("f", "integral"),
    [
        (special.j1, lambda x: 1 - scipy.special.j0(x)),
        (
            lambda x: special.jv(3, x),
            lambda x: 1 - scipy.special.j0(x) - 2 * scipy.special.jv(2, x),
        ),
        (
            lambda x: special.lambertw(x).real,
            lambda x: (lambda w: x * (w - 1 + 1 / w) - 1)(scipy.special.lambertw(x).real),
        ),
    ],
)
def test_in_a_right_hand_side(f, integral):
    def end(rate):
        slope = lambda t, y, rate: rate * f(rate * t) + 0 * y
        return pb.ode.solve(slope, 0.0, [0.0, 3.0], rate, rtol=1e-10, atol=1e-12).ys[-1]

    assert_allclose(pb.value_and_grad(end)(2.0), [integral(6.0), 3 * f(6.0)], rtol=1e-7)


def test_a_stiff_solve_holds_the_order_fixed():
    def end(level):
        slope = lambda t, y, p: -1e3 * (special.iv(p[1], y) - p[0])
        return pb.ode.solve(slope, 1.0, [0.0, 1.0], (level, 1.5), method="rodas5p").ys[-1]

    y, slope = map(float, pb.value_and_grad(end)(0.7))
    assert_allclose([scipy.special.iv(1.5, y), slope * scipy.special.ivp(1.5, y)], [0.7, 1], 1e-6)


def test_derivatives_end_with_an_error():
    assert_allclose(derivatives(special.exprel, 0, 10), 1 / np.arange(1, 12), rtol=1e-15)
    with pytest.raises(ValueError, match="exprel has derivatives up to order 10"):
        derivatives(special.exprel, 0, 11)

"""A zero that meets an infinite slope wins only if it is there by structure."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import pullback as pb

INF, E = np.inf, np.e
SWAP = np.array([[0.0, 1], [1, 0]])


def batched(derivative):
    return lambda f: lambda x: pb.vmap(derivative(f))(pb.stack([x + 0.25, x]))[1]


def padded(f):
    """`f` with enough operations to stay one compiled call under a derivative."""
    return pb.jit(lambda x: f(x + 0 + 0 + 0 + 0 + 0 + 0 + 0 + 0))


def of_a_batch(derivative):
    return lambda f: derivative(lambda x: pb.vmap(f)(pb.stack([x + 0.25, x]))[1])


FIRST = {
    "reverse": pb.jacrev,
    "forward": pb.jacfwd,
    "jit reverse": lambda f: pb.jit(pb.jacrev(f)),
    "jit forward": lambda f: pb.jit(pb.jacfwd(f)),
    "vmap reverse": batched(pb.jacrev),
    "vmap forward": batched(pb.jacfwd),
    "reverse of vmap": of_a_batch(pb.jacrev),
    "reverse of jit": lambda f: pb.jacrev(padded(f)),
    "forward of jit": lambda f: pb.jacfwd(padded(f)),
}
SECOND = {
    "forward reverse": lambda f: pb.jacfwd(pb.jacrev(f)),
    "reverse reverse": lambda f: pb.jacrev(pb.jacrev(f)),
    "forward forward": lambda f: pb.jacfwd(pb.jacfwd(f)),
    "reverse forward": lambda f: pb.jacrev(pb.jacfwd(f)),
    "jit": lambda f: pb.jit(pb.hessian(f)),
    "of a compiled gradient": lambda f: pb.jacfwd(pb.jit(pb.jacrev(f))),
}


def assert_true_or_nan(actual, expected):
    actual = np.asarray(actual)
    assert_allclose(np.where(np.isnan(actual), expected, actual), expected, atol=1e-12)


def in_branch(f):
    return lambda x: pb.cond(x < 5, lambda: f(x), lambda: x)


def in_loop(f):
    return lambda x: pb.scan(lambda c, _: (f(c), c), x, np.ones(1))[0]


def root_then_square(c, step):
    return pb.where(step == 0, pb.sqrt(c), c * c), c


def captured_square(x):
    root = pb.sqrt(x)
    return pb.scan(lambda c, w: (c + (w * root) ** 2, c), 0.0, np.ones(3))[0]


def with_jvp(f, slope):
    stated = pb.custom_jvp(f)
    stated.defjvp(lambda xs, ts: (f(xs[0]), ts[0] * slope(xs[0])))
    return stated


def with_vjp(f, slope):
    stated = pb.custom_vjp(f)
    stated.defvjp(lambda x: (f(x), x), lambda x, y_bar: (y_bar * slope(x),))
    return stated


JVP_ROOT = with_jvp(pb.cbrt, lambda x: 1 / (3 * pb.cbrt(x) ** 2))
VJP_ROOT = with_vjp(pb.cbrt, lambda x: 1 / (3 * pb.cbrt(x) ** 2))

# Each is smooth on its domain, with the slope given.
HIDDEN = {
    "square of root": (lambda x: pb.sqrt(x) ** 2, 0.0, 1),
    "product of roots": (lambda x: pb.sqrt(x) * pb.sqrt(2 * x), 0.0, 2**0.5),
    "cosine of root": (lambda x: pb.cos(pb.sqrt(x)), 0.0, -0.5),
    "cancelling": (lambda x: (lambda r: pb.exp(r) - r)(pb.sqrt(x)), 0.0, 0.5),
    "root of cube": (lambda x: pb.cbrt(x**3), 0.0, 1),
    "cube of root": (lambda x: pb.cbrt(x) ** 3, 0.0, 1),
    "powers": (lambda x: (x**0.2) ** 5, 0.0, 1),
    "powers reversed": (lambda x: (x**5) ** 0.2, 0.0, 1),
    "exp of log": (lambda x: pb.exp(pb.log(x)), 0.0, 1),
    "mixture": (lambda w: pb.logaddexp(pb.log(w), pb.log1p(-w) - 1), 0.0, E - 1),
    "logsumexp": (lambda w: pb.logsumexp(pb.log(pb.stack([w, 2 - 2 * w]))), 0.0, -0.5),
    "softmax": (lambda w: pb.softmax(pb.log(pb.stack([w, 1 - w])))[0], 0.0, 1),
    "reciprocals": (lambda x: 1 / (1 + 1 / x), 0.0, 1),
    "arctangent": (lambda x: pb.atan(1 / x), 0.0, -1),
    "arccosine": (lambda x: pb.acos(x) ** 2, 1.0, -2),
    "arcsine": (lambda x: (pb.asin(x) + np.pi / 2) ** 2, -1.0, 2),
    "atanh": (lambda x: pb.tanh(pb.atanh(x)), 1.0, 1),
    "logit": (lambda p: pb.sigmoid(pb.logit(p)), 1.0, 1),
    "probit": (lambda p: pb.ndtr(pb.ndtri(p)), 0.0, 1),
    "gamma": (lambda x: pb.exp(-pb.lgamma(x)), 0.0, 1),
    "gamma at -2": (lambda x: pb.exp(-pb.lgamma(x)), -2.0, 2),  # From the right.
    "digamma at -1": (lambda x: 1 / pb.digamma(x), -1.0, -1),
    "cube of a JVP rule": (lambda x: JVP_ROOT(x) ** 3, 0.0, 1),
    "JVP rule of a cube": (lambda x: JVP_ROOT(x**3), 0.0, 1),
    "cube of a VJP rule": (lambda x: VJP_ROOT(x) ** 3, 0.0, 1),
    "VJP rule of a cube": (lambda x: VJP_ROOT(x**3), 0.0, 1),
    "dot in a loop": (in_loop(lambda x: (lambda r: r @ r)(pb.sqrt(x * np.ones(2)))), 0.0, 2),
    "pole in a loop": (in_loop(lambda x: 1 / (1 + 1 / x)), 0.0, 1),
    "rule in a loop": (lambda x: in_loop(JVP_ROOT)(x) ** 3, 0.0, 1),
    "underflow": (lambda x: pb.log(pb.exp(x)), -800.0, 1),
    "dot": (lambda x: (lambda r: r @ r)(pb.sqrt(x * np.ones(2))), 0.0, 2),
    "matrix": (lambda x: pb.sum((np.ones((2, 2)) @ pb.sqrt(x * np.ones(2))) ** 2), 0.0, 8),
    "prod": (lambda x: pb.prod(pb.sqrt(x * np.ones(2))), 0.0, 1),
    "geometric mean": (lambda x: pb.cbrt(pb.prod(x * np.ones(3))), 0.0, 1),
    "cumprod": (lambda x: pb.cumprod(pb.sqrt(x * np.ones(2)))[1], 0.0, 1),
    "determinant": (lambda x: pb.linalg.det(pb.sqrt(x) * np.eye(2)), 0.0, 1),
    "root of a determinant": (lambda x: pb.sqrt(pb.linalg.det(x * np.eye(2))), 0.0, 1),
    "cholesky": (lambda x: pb.linalg.cholesky(np.eye(2) + pb.sqrt(x) * SWAP)[1, 1], 0.0, -0.5),
    "eigenvalue": (lambda x: pb.linalg.eigvalsh(np.diag([1, 2]) + pb.sqrt(x) * SWAP)[0], 0.0, -1),
    "solve": (lambda x: pb.cbrt(pb.linalg.solve(np.eye(2), x**3 * np.ones(2))[0]), 0.0, 1),
    "convolution": (lambda x: pb.cbrt(pb.convolve(x**3 * np.ones(2), np.ones(2))[0]), 0.0, 1),
    "gathered": (lambda x: pb.sum(pb.sqrt(x + np.arange(3.0))[np.array([0, 0])] ** 2), 0.0, 2),
    "root in a branch": (lambda x: in_branch(pb.sqrt)(x) ** 2, 0.0, 1),
    "square in a branch": (lambda x: in_branch(pb.square)(pb.sqrt(x)), 0.0, 1),
    "cube in a loop": (lambda x: pb.cbrt(in_loop(lambda c: c**3)(x)), 0.0, 1),
    "root in a loop": (lambda x: in_loop(pb.sqrt)(x) ** 2, 0.0, 1),
    "across steps": (lambda x: pb.scan(root_then_square, x, np.arange(2))[0], 0.0, 1),
    "captured by a loop": (captured_square, 0.0, 3),
    "compiled root": (lambda x: padded(pb.sqrt)(x) ** 2, 0.0, 1),
    "compiled square": (lambda x: padded(pb.square)(pb.sqrt(x)), 0.0, 1),
    "checkpoint": (lambda x: pb.checkpoint(pb.sqrt)(x) ** 2, 0.0, 1),
}


@pytest.mark.parametrize("name", HIDDEN)
def test_a_computed_zero_hides_no_infinite_slope(name):
    f, x, slope = HIDDEN[name]
    for mode, derivative in FIRST.items():
        actual = float(derivative(f)(pb.asarray(x)))
        assert np.isnan(actual) or np.isclose(actual, slope), mode


@pytest.mark.parametrize("mode", SECOND)
@pytest.mark.parametrize(
    ("f", "curvature"),
    [
        (lambda x: pb.sqrt(x) ** 4, 2),
        (lambda x: (x**1.5) ** (4 / 3), 2),
        (lambda x: pb.sqrt(x**4), 2),
        (lambda x: pb.exp(2 * pb.log(x)), 2),
        (lambda x: x * pb.sqrt(x) * pb.sqrt(x), 2),
        (lambda x: pb.cos(pb.sqrt(x)), 1 / 12),
    ],
)
def test_nor_does_it_at_second_order(mode, f, curvature):
    assert_true_or_nan(SECOND[mode](f)(pb.asarray(0.0)), curvature)


DOSES = np.array([0.0, 1.0])
PLACES = np.array([[0.0, 0], [3, 4]])
MIXING = np.array([[0.0, 2], [1, 0]])


def distances(points):
    return pb.sqrt(pb.sum((points[:, None] - points[None]) ** 2, -1))


def unused_by_a_loop(x):
    root = pb.sqrt(x)
    return pb.scan(lambda c, w: (c + pb.where(w > 0, root * w, x), c), 0.0, np.zeros(3))[0]


def masked_member(x):
    matrices = (1 / x)[:, None, None] * np.eye(2)
    return pb.sum(pb.where(x > 0, pb.vmap(lambda a: pb.linalg.slogdet(a)[1])(matrices), 0))


STRUCTURAL = {
    "where": (lambda x: pb.where(x > 0, pb.sqrt(x), 3 * x) ** 2, 0.0, 0),
    "where of log": (lambda x: pb.exp(pb.where(x > 0, x * pb.log(x), x)), 0.0, 1),
    "inner where": (lambda x: pb.sqrt(pb.where(x > 0, x, 0)) ** 2, -1.0, 0),
    "maximum": (lambda x: pb.sqrt(pb.maximum(x, 0)) ** 2, -1.0, 0),
    "floor under a root": (lambda x: pb.maximum(pb.sqrt(x), 1) ** 2, 0.0, 0),
    "max": (lambda x: pb.max(pb.log(x)), [0.0, 2], [0, 0.5]),
    "branch": (lambda x: (lambda r: pb.cond(x > 0, lambda: r, lambda: x))(pb.sqrt(x)), 0.0, 1),
    "loop": (unused_by_a_loop, 0.0, 3),
    "index": (lambda x: pb.sqrt(x)[1] ** 2, [0.0, 1], [0, 1]),
    "gather": (lambda x: pb.sum(pb.sqrt(x)[np.array([1, 1])]), [0.0, 1], [0, 1]),
    "overwritten": (lambda x: pb.sum(pb.log(x).at[0].set(0.0) ** 2), [0.0, E], [0, 2 / E]),
    "jacobian": (pb.sqrt, [0.0, 1], [[INF, 0], [0, 0.5]]),
    "jacobian of log": (lambda x: 2 * pb.log(x), [0.0, 1], [[INF, 0], [0, 2]]),
    "constant matrix": (lambda x: MIXING @ pb.sqrt(x), [0.0, 1], [[0, 1], [INF, 0]]),
    "constant matrix first": (lambda x: pb.sqrt(MIXING @ x), [0.0, 2], [[0, 0.5], [INF, 0]]),
    "running product": (lambda x: pb.cumprod(pb.sqrt(x)), [1.0, 0], [[0.5, 0], [0, INF]]),
    "max at": (lambda x: pb.ones(2).at[np.array([0])].max(pb.sqrt(x))[0] ** 2, 0.0, 0),
    "weight of zero": (lambda x: pb.sum(DOSES * pb.sqrt(x)), [0.0, 1], [0, 0.5]),
    "dose of zero": (lambda k: pb.sum(pb.sqrt(DOSES / k)), 1.0, -0.5),
    "hill": (lambda p: pb.sum(1 / (1 + (p[0] / DOSES) ** p[1])), [1.0, 2], [-0.5, 0]),
    "log dose": (lambda p: pb.sum(pb.sigmoid(p[1] * pb.log(DOSES / p[0]))), [1.0, 2], [-0.5, 0]),
    "scale of a zero": (lambda p: pb.sqrt(p[0] / p[1]), [0.0, 2], [INF, 0]),
    "weir": (lambda x: x * pb.sqrt(x), 0.0, 0),
    "exponent": (lambda n: pb.sum(DOSES**n), 0.5, 0),
    "guarded power": (lambda p: pb.where(p[0] > 0, p[0] ** p[1], 0), [-1.0, 0.5], [0, 0]),
    "clamped power": (lambda p: pb.maximum(p[0], 0) ** p[1], [-1.0, 0.5], [0, 0]),
    "overflow": (lambda p: 1 / (1 + pb.exp(-p[0] / p[1])), [-1e3, 1], [0, 0]),
    "masked class": (
        lambda x: pb.logsumexp(pb.log(pb.softmax(x + np.array([0, -INF]))) + x),
        [1.0, 2],
        [1, 0],
    ),
    "distances": (
        lambda x: pb.sum(pb.log(1 + distances(x))),
        PLACES,
        np.outer([-1, 1], [3, 4]) / 15,
    ),
    "length scale": (lambda s: pb.sum(distances(PLACES / s)), 1.0, -10),
    "rule not chosen": (lambda x: pb.where(x > 0, JVP_ROOT(x) ** 3, 2 * x), 0.0, 2),
    "rule not chosen in a loop": (
        in_loop(lambda x: pb.where(x > 0, JVP_ROOT(x) ** 3, 2 * x)),
        0.0,
        2,
    ),
    "jacobian of a rule": (JVP_ROOT, [0.0, 1], [[INF, 0], [0, 1 / 3]]),
    "finite rule": (lambda x: with_jvp(pb.sin, pb.cos)(x**2) ** 2, 0.0, 0),
    "std": (pb.std, [3.0, 3], [0, 0]),
    "norm of order 3": (lambda x: pb.linalg.vector_norm(x, ord=3), [0.0, 0], [0, 0]),
    "failed member": (masked_member, [0.0, 2], [0, -1]),
}


@pytest.mark.parametrize("name", STRUCTURAL)
def test_a_structural_zero_wins(name):
    f, x, slope = STRUCTURAL[name]
    for mode, derivative in FIRST.items():
        assert_allclose(derivative(f)(pb.asarray(x)), slope, atol=1e-14, err_msg=mode)


@pytest.mark.parametrize("mode", SECOND)
@pytest.mark.parametrize(
    ("f", "x", "curvature"),
    [
        (lambda x: pb.sum(pb.where(x > 0, pb.sqrt(x), x) ** 2), [0.0, 4], [[2, 0], [0, 0]]),
        (lambda x: pb.sin(pb.where(x > 0, x**1.5, 0)), 0.0, 0),
        (lambda n: pb.sum(DOSES**n) ** 2, 0.5, 0),
        (lambda p: p[0] ** p[1], [0.0, 3], [[0, 0], [0, 0]]),
        (lambda p: pb.maximum(p[0], 0) ** p[1], [-1.0, 0.5], [[0, 0], [0, 0]]),
        (lambda p: pb.where(p[0] > 0, p[0] ** p[1], 0), [0.0, 0.5], [[0, 0], [0, 0]]),
        (lambda k: pb.sum(pb.sqrt(DOSES / k)), 1.0, 0.75),
        (lambda x: pb.log(x)[1] ** 2, [0.0, 1], [[0, 0], [0, 2]]),
    ],
)
def test_and_does_at_second_order(mode, f, x, curvature):
    assert_allclose(SECOND[mode](f)(pb.asarray(x)), curvature, atol=1e-14)


def filtered(noise, reports):
    """A local level model, whose likelihood has a logarithm and a quotient in its step."""

    def step(belief, y):
        level, variance = belief
        total = variance + noise[0]
        cost = pb.log(total) + (y - level) ** 2 / total
        gain = variance / total
        return (level + gain * (y - level), variance * (1 - gain) + pb.sqrt(noise[1])), cost

    return pb.sum(pb.scan(step, (0.0, 1.0), reports)[1])


@pytest.mark.parametrize("derivative", [pb.grad, pb.jacfwd, pb.hessian])
def test_a_compiled_loop_carries_no_masks_until_it_needs_them(derivative):
    noise, reports = np.array([0.5, 0.25]), np.sin(np.arange(20.0))
    compiled = pb.jit(derivative(filtered))
    assert "mark" not in pb.explain(compiled, noise, reports)
    for at in noise, np.array([0.5, 0.0]), noise:
        assert_allclose(compiled(at, reports), derivative(filtered)(at, reports))


def test_a_custom_rule_may_call_a_derivative():
    f = pb.custom_jvp(lambda x: pb.sqrt(x) / x)
    f.defjvp(lambda primals, tangents: pb.jvp(lambda x: pb.sqrt(x) / x, primals, tangents))
    for derivative in FIRST.values():
        assert_allclose(derivative(f)(pb.asarray(4.0)), -1 / 16)


@pytest.mark.parametrize("derivative", [pb.grad, pb.jacfwd])
def test_in_a_right_hand_side(derivative):
    def end(slope, y0, k):
        return pb.ode.solve(slope, y0, [0.0, 1.0], k).y_end

    try:
        hidden = derivative(lambda k: end(lambda t, y, k: pb.sqrt(k * y) ** 2, 1.0, k))(0.0)
    except pb.Error:
        hidden = np.nan
    assert_true_or_nan(hidden, 1)
    # With y = t, the integral of sqrt(y / k) is 2 / (3 sqrt(k)).
    hill = lambda t, y, k: [1.0, (y[0] / k) ** 0.5]
    assert_allclose(derivative(lambda k: end(hill, [0.0, 0.0], k)[1])(1.0), -1 / 3, rtol=1e-4)
    empty = lambda t, y, k: -k * pb.sqrt(pb.maximum(y, 0))
    assert derivative(lambda k: end(empty, 0.0, k))(1.0) == 0


@pytest.mark.parametrize("mode", ["reverse", "forward", "jit reverse", "jit forward"])
@pytest.mark.parametrize(
    ("f", "x", "slope"),
    [
        (lambda x: pb.log(1 / (1 + pb.exp(-x))), -400.0, 1),
        (lambda x: pb.log(1 / (1 + pb.exp(-x))), np.float32(-60), 1),
        (lambda x: pb.log(1 / pb.exp(x)), -400.0, -1),
        (lambda x: pb.log(pb.exp(x) ** -1.5), 400.0, -1.5),
        (lambda x: pb.log(pb.exp(x) ** -2), -300.0, -2),
        (lambda x: pb.atan(pb.exp(x)), 400.0, np.exp(-400)),
        (lambda x: pb.log(pb.atan2(1, pb.exp(x))), 400.0, -1),
    ],
)
def test_a_partial_out_of_range_does_not_lose_a_derivative_within_it(mode, f, x, slope):
    if mode.endswith("reverse") and slope == np.exp(-400):
        f, slope = (lambda x, f=f: 1e200 * f(x)), 1e200 * slope
    assert_allclose(FIRST[mode](f)(pb.asarray(x)), slope, rtol=1e-6)

"""Slopes and curvatures exactly at a kink."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import pullback as pb

norm = pb.linalg.norm

NESTED = {
    "forward reverse": pb.hessian,
    "reverse reverse": lambda f: pb.jacrev(pb.jacrev(f)),
    "forward forward": lambda f: pb.jacfwd(pb.jacfwd(f)),
    "reverse forward": lambda f: pb.jacrev(pb.jacfwd(f)),
    "jit": lambda f: pb.jit(pb.hessian(f)),
    "vmap": lambda f: lambda x: pb.vmap(pb.hessian(f))(pb.stack([x + 1, x]))[1],
    "of vmap": lambda f: pb.hessian(lambda x: pb.vmap(f)(pb.stack([x + 1, x]))[1]),
    "of jit": lambda f: pb.hessian(pb.jit(f)),
}
STAGED = {
    "of a compiled gradient": lambda f: pb.jacfwd(pb.jit(pb.grad(f))),
    "of a checkpoint": lambda f: pb.hessian(pb.checkpoint(f)),
    "of a loop": lambda f: pb.hessian(
        lambda x: pb.scan(lambda c, w: (c + f(w * x), c), 0.0, np.ones(1))[0]
    ),
}


def matern(distance):
    """Of order 5/2: 1 - 5 x^2 / 6 + O(x^4)."""

    def kernel(x):
        r = 5**0.5 * distance(x)
        return (1 + r + r**2 / 3) * pb.exp(-(5**0.5) * distance(-x))

    return kernel


ON_A_LINE = {
    "abs": lambda x: abs(x[0]),
    "norm": norm,
    "maximum": lambda x: pb.maximum(x, -x)[0],
    "max": lambda x: pb.max(pb.concat([x, -x])),
    "relu": lambda x: pb.sum(pb.maximum(x, 0) - pb.minimum(0, x)),
    "product": lambda x: pb.sum(abs(np.array([[0.25], [-0.75]]) @ x)),
}
IN_A_PLANE = {
    "norm": norm,
    "hypot": lambda x: pb.hypot(x[0], x[1]),
    "squares": lambda x: pb.sqrt(pb.sum(x**2)),
    "dot": lambda x: pb.sqrt(x @ x),
    "power": lambda x: (x[0] * x[0] + x[1] * x[1]) ** 0.5,
}


@pytest.mark.parametrize("mode", NESTED)
@pytest.mark.parametrize("name", ON_A_LINE)
def test_a_matern_kernel_has_its_curvature_at_zero(name, mode):
    assert_allclose(NESTED[mode](matern(ON_A_LINE[name]))(pb.zeros(1)), [[-5 / 3]])


@pytest.mark.parametrize("mode", NESTED | STAGED)
@pytest.mark.parametrize(
    ("distance", "size"),
    [*((f, 2) for f in IN_A_PLANE.values()), (ON_A_LINE["abs"], 1)],
    ids=[*IN_A_PLANE, "abs"],
)
def test_or_else_nan(distance, size, mode):
    actual = np.asarray((NESTED | STAGED)[mode](matern(distance))(pb.zeros(size)))
    expected = -5 / 3 * np.eye(size)
    assert_allclose(np.where(np.isnan(actual), expected, actual), expected, atol=1e-14)


@pytest.mark.parametrize("mode", NESTED | STAGED)
@pytest.mark.parametrize("direction", [1, -1])
def test_an_odd_function_written_by_sign_and_size(mode, direction):
    odd = lambda x: pb.sign(x) * pb.tanh(2 * abs(x))
    f = lambda x: pb.exp(odd(direction * x))
    assert pb.grad(f)(0.0) == pb.jacfwd(pb.jit(f))(0.0) == 2 * direction
    assert_allclose((NESTED | STAGED)[mode](f)(pb.asarray(0.0)), 4)


def test_copysign_is_loud_there():
    f = lambda x: pb.copysign(pb.log1p(abs(x)), x)
    assert_allclose(pb.vmap(pb.grad(f))(np.array([-1.0, 0, 1])), [0.5, np.nan, 0.5])


def test_the_covariance_of_a_derivative():
    kernel = lambda a, b: matern(abs)(a - b)
    assert_allclose(pb.grad(pb.grad(kernel, 0), 1)(0.5, 0.5), 5 / 3)


@pytest.mark.parametrize("run", [lambda f: f, pb.jit])
@pytest.mark.parametrize("name", ["norm", "hypot", "squares", "abs"])
def test_a_lag_that_stays_zero_leaves_the_curvature_in_a_length_scale_alone(name, run):
    places = np.array([[1.0, 2], [2, 2]])
    kernel = matern((IN_A_PLANE | ON_A_LINE)[name])

    def total(scale):
        lags = (places / scale)[:, None] - (places / scale)[None]
        return pb.sum(pb.vmap(kernel)(lags.reshape(4, 2)))

    expected = 2 * pb.hessian(lambda scale: matern(abs)(1 / scale))(1.5)
    assert_allclose(run(pb.hessian(total))(1.5), expected)


@pytest.mark.parametrize("mode", NESTED)
def test_kinks_that_cancel(mode):
    line = lambda x: pb.maximum(x, 0) - pb.maximum(-x, 0)
    softplus = lambda x: pb.maximum(0, x) + pb.log1p(pb.exp(-abs(x)))
    zero = pb.asarray(0.0)
    assert_allclose([pb.grad(line)(zero), pb.grad(softplus)(zero)], [1, 0.5])
    assert_allclose(NESTED[mode](lambda x: pb.exp(line(x)))(zero), 1)
    assert_allclose(NESTED[mode](softplus)(zero), 0.25)


@pytest.mark.parametrize("mode", NESTED | STAGED)
def test_a_kink_that_is_not_chosen_gives_no_nan(mode):
    f = lambda x: pb.where(x @ x > 0, pb.exp(norm(x)), x @ x)
    assert_allclose((NESTED | STAGED)[mode](f)(pb.zeros(2)), 2 * np.eye(2))


@pytest.mark.parametrize("mode", NESTED)
def test_a_clamp_that_is_only_touched(mode):
    assert_allclose(NESTED[mode](lambda x: pb.exp(-pb.maximum(x * x, 0)))(pb.asarray(0.0)), -2)
    assert_allclose(NESTED[mode](lambda x: abs(pb.cos(x) - 1))(pb.asarray(0.0)), 1)


@pytest.mark.parametrize("mode", NESTED | STAGED)
def test_a_shift_by_the_largest_of_equal_scores_cancels(mode):
    f = lambda x: pb.max(x) + pb.log(pb.sum(pb.exp(x - pb.max(x))))
    assert_allclose((NESTED | STAGED)[mode](f)(pb.zeros(2)), [[0.25, -0.25], [-0.25, 0.25]])


relu = pb.nn.relu


def stable_sigmoid(x):
    small = pb.exp(-abs(x))
    return pb.where(x >= 0, 1 / (1 + small), small / (1 + small))


def stable_softplus(x):
    return pb.where(x > 0, x + pb.log1p(pb.exp(-abs(x))), pb.log1p(pb.exp(-abs(x))))


# Each is smooth at 0, with this value, slope and curvature.
MEETING = {
    "relu twice": (lambda x: relu(relu(x)) - relu(-x), 0, 1, 0),
    "relu thrice": (lambda x: relu(3 * relu(relu(x))) - 3 * relu(-x), 0, 3, 0),
    "abs of relu": (lambda x: abs(relu(x)) - abs(pb.minimum(x, 0)), 0, 1, 0),
    "relu of abs": (lambda x: relu(abs(x) + 2 * x) - 3 * relu(-x), 0, 3, 0),
    "clips": (lambda x: pb.clip(x, 0, 0) + pb.sin(x), 0, 1, 0),
    "shifted": (lambda x: pb.maximum(pb.exp(relu(x)), 1) * pb.exp(-relu(-x)), 1, 1, 1),
    "both operands": (lambda x: pb.minimum(abs(x), x), 0, 1, 0),
    "sigmoid": (stable_sigmoid, 0.5, 0.25, 0),
    "softplus": (stable_softplus, np.log(2), 0.5, 0.25),
    "reversed": (lambda x: stable_softplus(-2 * x), np.log(2), -1, 1),
    "negative first": (lambda x: pb.where(x < 0, -pb.tanh(abs(x)), pb.tanh(abs(x))), 0, 1, 0),
    "scaled": (lambda x: pb.where(x + 1 <= 1, -abs(-2 * x), 2 * relu(x)), 0, 2, 0),
    "exponential": (lambda x: pb.where(x > 0, pb.exp(abs(x)), pb.exp(-abs(x))), 1, 1, 1),
    "of a sigmoid": (
        lambda x: relu(stable_sigmoid(x) - 0.5) - relu(0.5 - pb.sigmoid(x)),
        0,
        0.25,
        0,
    ),
}


def in_a_loop(f):
    return lambda x: pb.scan(lambda c, w: (c + f(w * x), c), 0.0, np.ones(1))[0]


def of_many(f):
    return lambda x: pb.sum(f(x + np.arange(100.0))[:1])


@pytest.mark.parametrize("name", MEETING)
@pytest.mark.parametrize("wrap", [lambda f: f, pb.jit, pb.checkpoint, in_a_loop, of_many])
def test_kinks_that_meet_have_the_true_slope(name, wrap):
    f, value, slope, _ = MEETING[name]
    f = wrap(f)
    assert_allclose(pb.value_and_grad(f)(0.0), [value, slope])
    assert_allclose([pb.jacfwd(f)(0.0), pb.jit(pb.grad(f))(0.0)], slope)
    assert_allclose(pb.vmap(pb.grad(f))(np.array([-1e-9, 0, 1e-9])), slope, rtol=1e-6)


@pytest.mark.parametrize("name", MEETING)
@pytest.mark.parametrize("mode", NESTED | STAGED)
def test_and_the_true_curvature(name, mode):
    f, value, slope, curvature = MEETING[name]
    actual = float((NESTED | STAGED)[mode](lambda x: f(x) * pb.exp(x))(pb.asarray(0.0)))
    if mode in NESTED or not np.isnan(actual):
        assert_allclose(actual, curvature + 2 * slope + value, atol=1e-14)


def test_a_comparison_and_a_kink_of_two_arguments():
    line = lambda x, t: pb.where(x >= t, abs(x - t), -abs(t - x))
    assert_allclose(pb.grad(line, (0, 1))(2.0, 2.0), [1, -1])


def test_a_true_kink_keeps_the_mean_of_its_sides():
    assert pb.grad(lambda x: relu(relu(x)))(0.0) == 0.5
    assert pb.grad(lambda x: relu(abs(x)))(0.0) == 0
    assert_allclose(pb.vmap(pb.grad(lambda x: pb.clip(x, 0, 1)))(np.array([0.0, 1])), 0.5)


@pytest.mark.parametrize(
    "f",
    [
        lambda x: pb.clip(x, -1, 1),
        lambda x: relu(abs(x) - 1),
        lambda x: relu(relu(x) + x @ np.eye(3)),
    ],
)
def test_kinks_that_cannot_meet_cost_nothing(f):
    assert "bitwise_and" not in pb.explain(pb.jit(pb.grad(lambda x: pb.sum(f(x)))), np.ones(3))

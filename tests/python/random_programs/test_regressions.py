"""Programs that once failed, as the shrinker left them, with others of their kind."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import pullback as pb
from random_programs.checks import check, second_derivative, second_transpose, transpose
from random_programs.helpers import by_jvp, by_vjp, definite, separated, solved
from random_programs.subject import Subject

SIZES = ((2, 3, 1), (3, 1, 2))


def passes(function, *shapes, seeds=4, **options):
    """The seed picks the modes, so several are tried."""
    inputs = {f"x{i}": ("float", shape) for i, shape in enumerate(shapes)}
    for seed in range(seeds):
        subject = Subject(lambda *args: [function(*args)], inputs, SIZES, seed, **options)
        assert check(subject, checks=[transpose, second_derivative, second_transpose]) == {}


@pytest.mark.parametrize("shape", [(3, "n"), ("n", "m")])
def test_a_root_of_a_matrix_of_open_size(shape):
    halves = pb.jit(lambda x: pb.root(lambda z, a: 2 * z - a, x, x), shapes=[shape])
    x = np.arange(6.0).reshape(3, 2)
    assert_allclose(halves(x), x / 2, atol=1e-15)


@pytest.mark.parametrize("with_rule", [by_jvp, by_vjp])
@pytest.mark.parametrize(
    "f",
    [
        lambda xp, a: xp.linalg.pinv(separated(xp, a)),
        lambda xp, a: xp.linalg.eigvalsh(definite(xp, a)),
        lambda xp, a: xp.linalg.polar(separated(xp, a))[0],
    ],
    ids=["pinv", "eigvalsh", "polar"],
)
def test_a_rule_that_differentiates_a_spectral_function_is_transposed(with_rule, f):
    passes(lambda xp, a: with_rule(xp, lambda b: f(xp, b))(a), ("n", "n"))


def test_a_rule_that_differentiates_a_solve_is_transposed():
    def program(xp, y0, rate):
        end = lambda y0, rate: solved(xp, lambda t, y, _: rate * y * y, y0, [0, 0.2]).y_end
        return by_jvp(xp, end)(y0, rate)

    passes(program, (), (), approximate=True)


ROWS = np.array([1, 0])
LOOPS_OVER_GATHERS = {
    "flat": lambda xp, x: xp.fori_loop(0, 2, lambda i, y: xp.sin(y) * x[i], x),
    "branch": lambda xp, x: xp.fori_loop(
        0, 2, lambda i, y: xp.cond(y[0] > 0, lambda: xp.sin(y) * x[i], lambda: y), x
    ),
    "nested": lambda xp, x: xp.scan(
        lambda c, count: (xp.fori_loop(0, count + 1, lambda i, y: xp.sin(y) * x[i], c), c), x, ROWS
    )[0],
}


@pytest.mark.parametrize("with_rule", [by_jvp, by_vjp])
@pytest.mark.parametrize("name", LOOPS_OVER_GATHERS)
def test_a_rule_that_differentiates_a_loop_over_gathers_is_transposed(with_rule, name):
    passes(lambda xp, x: with_rule(xp, lambda y: LOOPS_OVER_GATHERS[name](xp, y))(x), (2,), seeds=1)


def with_loop_in_rule(tangent_step):
    """exp(x^3), whose rule carries a value and its tangent through one loop."""
    f = pb.custom_jvp(lambda x: pb.exp(x**3))

    def rule(primals, tangents):
        (x,), (x_dot,) = primals, tangents
        step = lambda _, c: (c[0] * x, tangent_step(c[1] * x + c[0] * x_dot))
        cube, cube_dot = pb.fori_loop(0, 2, step, (x, x_dot))
        return f(x), pb.exp(cube) * cube_dot

    f.defjvp(rule)
    return f


@pytest.mark.parametrize("derivative", [pb.grad, pb.jacfwd])
def test_a_rule_may_carry_a_value_beside_its_tangent(derivative):
    assert_allclose(derivative(with_loop_in_rule(lambda d: d))(0.5), 0.75 * np.exp(0.125))


@pytest.mark.parametrize("derivative", [pb.grad, pb.jacfwd])
@pytest.mark.parametrize(
    "tangent_step",
    [
        lambda d: pb.clip(d, -9, 9),
        lambda d: d + 1,
        lambda d: d * d,
        lambda d: pb.max(pb.stack([d, -d])),
        lambda d: pb.cond(d > 9, lambda: 0 * d, lambda: d),
        lambda d: pb.while_loop(lambda e: e > 9, lambda e: e / 2, d),
    ],
    ids=["clip", "offset", "square", "max", "cond", "while_loop"],
)
def test_a_rule_whose_loop_is_not_linear_is_still_refused(derivative, tangent_step):
    with pytest.raises(pb.TraceError, match="not linear"):
        derivative(with_loop_in_rule(tangent_step))(0.5)


@pytest.mark.parametrize("with_rule", [by_jvp, by_vjp])
def test_a_check_inside_a_transposed_rule_stays_out_of_the_compiled_program(with_rule):
    """The root's check of convergence makes its checkpoint something that must run."""
    square_root = with_rule(pb, pb.checkpoint(lambda a: pb.root(lambda x, _: x * x - a, a)))
    for derivative in (pb.grad, pb.jacfwd):
        assert_allclose(pb.jit(derivative(square_root))(4.0), 0.25)


@pytest.mark.parametrize("derivative", [pb.grad, pb.jacfwd])
@pytest.mark.parametrize("with_rule", [by_jvp, by_vjp])
def test_a_root_whose_function_gives_a_captured_value_to_a_custom_rule(with_rule, derivative):
    """What the function computes from `a` alone is captured too, and has no derivative."""
    scaled = with_rule(pb, lambda x, a: x * pb.exp(a))
    solution = lambda a: pb.root(lambda x, _: scaled(x, a) - 1, 1.0)
    assert_allclose(pb.jit(derivative(solution))(0.5), -np.exp(-0.5))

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

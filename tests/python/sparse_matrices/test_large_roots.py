"""`root` with a sparse Jacobian, whose unknowns and equations come in no order."""

import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_allclose
from scipy.sparse.linalg import spsolve

import pullback as pb
from sparse_matrices.patterns import assert_close, laplacian, shuffled

each_mode = pytest.mark.parametrize("mode", [lambda f: f, pb.jit], ids=["plain", "jit"])


class Reaction:
    """L x + k x^3 = b, where b makes `solution` the root at k = 1."""

    def __init__(self, *sides):
        rng = np.random.default_rng(0)
        self.linear = shuffled(rng, laplacian(*sides), symmetric=True)
        self.size = self.linear.shape[0]
        self.solution = rng.uniform(0.5, 2, self.size)
        self.source = self.linear @ self.solution + self.solution**3
        self.order = rng.permutation(self.size)

    def residuals(self, x, k):
        return (pb.sparse.asmatrix(self.linear) @ x + k * x**3 - self.source)[self.order]

    def root(self, k, **options):
        return pb.root(self.residuals, np.zeros(self.size), k, **options)

    def slopes(self):
        """The first two derivatives in k, from differentiating the equations."""
        x = self.solution
        jacobian = (self.linear + scipy.sparse.diags_array(3 * x**2)).tocsc()
        first = spsolve(jacobian, -(x**3))
        return first, spsolve(jacobian, -6 * x**2 * first - 6 * x * first**2)


@pytest.mark.parametrize("sides", [(48,), (49,), (5000,), (50, 60), (10, 11, 12)], ids=str)
def test_the_root_and_two_derivatives(sides):
    problem = Reaction(*sides)
    first, second = problem.slopes()
    forward = lambda f: lambda k: pb.jvp(f, (k,), (1.0,))[1]
    total = lambda k: problem.solution @ problem.root(k)
    assert_close(problem.root(1.0), problem.solution, 1e-14)
    assert_close(forward(problem.root)(1.0), first)
    assert_close(forward(forward(problem.root))(1.0), second)
    assert_close(pb.jit(pb.grad(total))(1.0), problem.solution @ first)
    assert_close(pb.grad(pb.grad(total))(1.0), problem.solution @ second)


@pytest.mark.parametrize("decades", [6, 30])
def test_the_units_do_not_matter(decades):
    problem = Reaction(15, 15)
    rows, units = 10 ** np.random.default_rng(1).uniform(-decades, decades, (2, problem.size))
    found = pb.root(lambda x, k: rows * problem.residuals(x / units, k), np.zeros(225), 1.0)
    assert_close(found / units, problem.solution, 1e-13)


def test_float32():
    wanted = np.linspace(0.5, 2, 500, dtype=np.float32)
    f = lambda x: x**3 + 3 * x - pb.roll(x, 7)
    found = pb.root(lambda x, b: f(x) - b, np.zeros_like(wanted), f(wanted))
    assert found.dtype == np.float32
    assert_close(found, wanted, 1e-6)


def test_a_tree_with_a_full_row_and_column():
    """Each x is its weight times the multiplier, and their squares add up to `total`."""
    weights = np.linspace(1, 2, 3000)

    def multiplier(total):
        f = lambda u, _: (u["x"] - u["m"] * weights, pb.sum(u["x"] ** 2) - total)
        return pb.root(f, {"x": np.ones(3000), "m": 1.0})["m"]

    value, slope = pb.value_and_grad(multiplier)(4.0)
    assert_close(value, 2 / np.linalg.norm(weights))
    assert_close(slope, 0.25 / np.linalg.norm(weights))


def test_a_start_from_which_full_steps_diverge():
    wanted = np.linspace(-1, 1, 200)
    f = lambda x, _: pb.arctan(x - wanted + 0.3 * pb.roll(x - wanted, 1))
    assert_close(pb.root(f, np.full(200, 10.0)), wanted)


def test_a_step_that_leaves_the_domain():
    wanted = np.geomspace(1e-6, 1, 200)
    f = lambda x, _: pb.log(x / wanted) + 0.3 * pb.roll(pb.log(x / wanted), 1)
    assert_allclose(pb.root(f, np.ones(200)), wanted, rtol=1e-13)


def test_a_root_at_zero():
    found = pb.root(lambda x, _: pb.sinh(x) + 0.3 * pb.roll(x, 1), np.ones(200))
    assert np.abs(found).max() < 1e-30


def test_a_box_keeps_the_search_from_other_roots():
    found = pb.root(lambda x, _: pb.sin(x), np.full(100, 1.7), bracket=(1.6, 4.0))
    assert_close(found, np.full(100, np.pi))


def test_the_pattern_holds_for_a_parameter_that_is_zero():
    b = np.linspace(1, 2, 100)
    root = lambda w: pb.root(lambda x, w: x + w * pb.roll(x, 1) - b, np.zeros(100), w)
    assert_close(pb.jacfwd(pb.jacfwd(root))(0.0), 2 * np.roll(b, 2))
    compiled = pb.jit(root)
    assert_close(compiled(0.0), b)
    assert_close(compiled(0.5), np.linalg.solve(np.eye(100) + np.roll(np.eye(100), 1, 0) / 2, b))


@each_mode
@pytest.mark.parametrize(
    ("f", "message"),
    [
        (lambda x: pb.roll(x, 1) - x, "singular.*unknown"),
        (lambda x: x.at[17].set(x[16] ** 2) - 2, "singular.*unknown 17"),
        (lambda x: (x - 2).at[17].set(x[17] ** 2 + 2), "singular|did not converge"),
        (lambda x: (x - 2).at[17].set((x[17] - 3) ** 2), "singular"),
        (lambda x: pb.log(x - 2), "NaN"),
    ],
    ids=["conserved", "absent", "no root", "double root", "not finite"],
)
def test_failures(mode, f, message):
    with pytest.raises(pb.RootError, match=rf"({message}).*test_large_roots.py"):
        mode(lambda x0: pb.root(lambda x, _: f(x), x0))(np.linspace(1, 1.5, 100))


def test_an_equation_that_is_a_sum_of_others():
    for rng in map(np.random.default_rng, range(40)):
        a = shuffled(rng, laplacian(8, 8)).toarray() * rng.uniform(0.5, 2, (64, 64))
        a[1] = a[2] + a[3]
        with pytest.raises(pb.RootError, match="singular"):
            pb.root(lambda x, b, a=a: a @ x - b, np.zeros(64), a @ np.ones(64))


def test_too_few_steps():
    with pytest.raises(pb.RootError, match="did not converge in 2 steps"):
        Reaction(100).root(1.0, max_steps=2)

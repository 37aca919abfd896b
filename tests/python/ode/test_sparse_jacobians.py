"""Stiff systems whose Jacobians are sparse, whatever the order of their states.

A step is only as good as its Jacobian, so a missing entry shows in the values and in the count of
steps. A system of `LARGE` states is refused unless its sparsity is found.
"""

import numpy as np
import pytest
import scipy.sparse
from scipy.integrate import solve_ivp
from scipy.linalg import expm

import pullback as pb
from ode_models import check_against, close, differences, end

LARGE = 30_000
both_methods = pytest.mark.parametrize("method", ["auto", "rodas5p"])


def stiff_end(f, y0, args, method="rodas5p"):
    return end(f, y0, 1.0, args, method=method, max_steps=400)


def check_mode(operator, shape, rate, method="rodas5p"):
    """`operator` multiplies `shape` by `-rate`."""

    def amplitude(k):
        y = stiff_end(lambda t, y, k: k / rate * operator(y), shape, k, method)
        return pb.sum(y * shape) / np.sum(shape * shape)

    close(pb.value_and_grad(amplitude)(1.5), np.exp(-1.5) * np.array([1, -1]))


def ring(size, waves=1):
    """A mode of the second difference around a ring, and its rate."""
    angle = 2 * np.pi * waves / size
    return np.cos(angle * (np.arange(size) + 0.5)), 4 * np.sin(angle / 2) ** 2


def around(y, axis=0):
    return pb.roll(y, 1, axis) + pb.roll(y, -1, axis) - 2 * y


def by_scatter(y):
    left = np.arange(len(y))
    right = (left + 1) % len(y)
    flow = y[left] - y[right]
    return pb.zeros_like(y).at[right].add(flow).at[left].add(-flow)


def by_matrix(y):
    size = len(y)
    offsets = [1 - size, -1, 0, 1, size - 1]
    return pb.sparse.asmatrix(scipy.sparse.diags([1.0, 1, -2, 1, 1], offsets, (size, size))) @ y


SECOND_DIFFERENCES = {
    "roll": around,
    "diff": lambda y: pb.diff(pb.concat([y[-1:], y, y[:1]]), 2),
    "pad": lambda y: (lambda p: p[2:] + p[:-2] - 2 * y)(pb.pad(y, 1, mode="wrap")),
    "convolve": lambda y: pb.convolve(pb.concat([y[-1:], y, y[:1]]), [1.0, -2, 1], "valid"),
    "scatter": by_scatter,
    "sparse matrix": by_matrix,
    "vmap": lambda y: pb.vmap(pb.sum)(pb.stack([pb.roll(y, 1), -2 * y, pb.roll(y, -1)], 1)),
    "gradient": pb.grad(lambda y: -pb.sum((y - pb.roll(y, 1)) ** 2) / 2),
}


@pytest.mark.parametrize("spelling", SECOND_DIFFERENCES)
def test_a_large_ring_however_it_is_written(spelling):
    check_mode(SECOND_DIFFERENCES[spelling], *ring(LARGE, 30))


@both_methods
def test_a_large_ring_in_shuffled_order(method):
    order = np.random.default_rng(0).permutation(LARGE)
    shape, rate = ring(LARGE, 30)
    check_mode(lambda y: around(y[np.argsort(order)])[order], shape[order], rate, method)


@both_methods
@pytest.mark.parametrize("sides", [(40, 48), (8, 8, 12)])
def test_a_periodic_grid_in_shuffled_order(sides, method):
    """Its first axis is far the stiffest."""
    weights = [1e5] + [1] * (len(sides) - 1)
    shape, rate = ring(sides[-1])
    order = np.random.default_rng(1).permutation(np.prod(sides))

    def operator(y):
        u = y[np.argsort(order)].reshape(sides)
        return sum(w * around(u, axis) for axis, w in enumerate(weights)).ravel()[order]

    check_mode(operator, np.broadcast_to(shape, sides).ravel()[order], rate, method)


@both_methods
@pytest.mark.parametrize("hub", [0, LARGE // 2, LARGE])
def test_an_arrowhead(hub, method):
    """Every state exchanges with one hub, which so follows their mean."""
    spokes = np.linspace(1, 3, LARGE)

    def f(t, y, k):
        others = pb.concat([y[:hub], y[hub + 1 :]])
        slopes = k * (y[hub] - others)
        return pb.concat([slopes[:hub], 1e7 * (pb.mean(others) - y[hub]), slopes[hub:]])

    spoke = lambda k: stiff_end(f, np.insert(spokes, hub, 2), k, method)[int(hub == 0)]
    close(pb.value_and_grad(spoke)(1.5), [2 - np.exp(-1.5), np.exp(-1.5)])


@both_methods
def test_a_random_reaction_network(method):
    rng, species, reactions = np.random.default_rng(2), 60, 150
    a, b, c, d = rng.integers(species, size=(4, reactions))
    rates, y0 = 10 ** rng.uniform(-1, 5, reactions), rng.uniform(0.5, 1, species)
    eye = np.eye(species)
    net = eye[:, c] + eye[:, d] - eye[:, a] - eye[:, b]
    flows = lambda y, k: rates * (y[a] * y[b] - k * y[c] * y[d])

    def exact(k):
        f = lambda t, y: net @ flows(y, k[0])
        return solve_ivp(f, (0, 1), y0, "LSODA", rtol=1e-11, atol=1e-13).y[:, -1]

    solved = lambda k: stiff_end(lambda t, y, k: net @ flows(y, k), y0, k, method)
    close(solved(0.7), exact([0.7]))
    close(pb.jacfwd(solved)(0.7), differences(exact, [0.7], 1e-4), atol=1e-5)


def test_fields_that_are_stored_one_after_the_other():
    """Two species are in a fast equilibrium, and only one diffuses."""
    shape, rate = ring(LARGE // 2, 30)

    def f(t, y, k):
        binding = 1e8 * (y["free"] - y["bound"])
        return {"bound": binding, "free": k / rate * around(y["free"]) - binding}

    first = lambda k: stiff_end(f, {"bound": shape, "free": shape}, k)["bound"][0] / shape[0]
    close(pb.value_and_grad(first)(3.0), np.exp(-1.5) * np.array([1, -0.5]))


def follow(t, y, args):
    leaders, k = args
    return 1e6 * (y[leaders] - y) - k * y


def followed(leaders, y0):
    return expm(1e6 * (np.eye(len(y0))[leaders] - np.eye(len(y0)))) @ y0 * np.exp(-0.5)


@both_methods
def test_indices_that_change_between_calls_and_between_members(method):
    rng = np.random.default_rng(3)
    all_leaders, y0 = rng.integers(40, size=(3, 40)), rng.uniform(1, 2, 40)
    expected = [followed(leaders, y0) for leaders in all_leaders]
    run = lambda leaders: stiff_end(follow, y0, (leaders, 0.5), method)
    for function in (run, pb.jit(run)):
        close([function(leaders) for leaders in all_leaders], expected)
    close(pb.vmap(run)(all_leaders), expected)


@both_methods
def test_a_matrix_whose_zeros_change_between_calls(method):
    rng = np.random.default_rng(4)
    y0 = rng.uniform(1, 2, 40)
    for leaders in rng.integers(40, size=(3, 40)):
        a = 1e6 * (np.eye(40)[leaders] - np.eye(40))
        close(stiff_end(lambda t, y, a: a @ y - 0.5 * y, y0, a, method), followed(leaders, y0))


def test_an_index_that_changes_during_the_solve():
    """A fast state follows one slow state and then another."""

    def f(t, y, k):
        leader = 1 + pb.astype(39 * t, np.int64) % 39
        return pb.concat([1e7 * (y[leader] - y[0]), -k * y[1:]])

    last = lambda k: end(f, np.arange(40.0), 0.2, k, method="rodas5p", max_steps=2000)[0]
    close(pb.value_and_grad(last)(1.5), 8 * np.exp(-0.3) * np.array([1, -0.2]))


@both_methods
def test_entries_that_are_zero_at_the_start(method):
    """The coupling is switched on later, and is in proportion to a state that starts at zero."""
    shape, rate = ring(2000, 2)

    def f(t, y, x):
        return pb.where(t > x[1], x[0] / rate * y[1] * around(y[0]), 0.0), 1.0

    solved = lambda x: stiff_end(f, (shape, 0.0), x, method)[0][0] / shape[0]
    check_against(solved, lambda x: pb.exp(-x[0] * (1 - x[1] ** 2) / 2), [1.5, 0.3], second=False)


def test_a_diagonal_that_is_empty():
    """Fast rotations, at rest about a centre that moves: the factorisation must pivot."""
    speeds = np.geomspace(1e5, 1e8, 500)
    f = lambda t, y, k: (speeds * (y[1] - 1) + k, speeds * (1 + k * t - y[0]))
    close(stiff_end(f, (np.ones(500), np.ones(500)), 2.0)[0], np.full(500, 3))


def test_second_order_and_an_ensemble():
    shape, rate = ring(200)
    f = lambda t, y, x: x[0] / rate * around(y) - x[1] * y
    solved = lambda x: stiff_end(f, shape, x)[0] / shape[0]
    check_against(solved, lambda x: pb.exp(-pb.sum(x)), [1.5, 0.3])
    xs = np.linspace([0.1, 0], [2, 1], 5)
    close(pb.vmap(pb.grad(solved))(xs), -np.exp(-xs.sum(1, keepdims=True)) * np.ones(2))

"""Outside code in a traced program."""

import math
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_allclose

import pullback as pb

each_mode = pytest.mark.parametrize("mode", [lambda f: f, pb.jit, pb.vmap])


@each_mode
def test_the_function_gets_its_own_numpy_arrays_and_other_leaves(mode):
    def spoil(p, label, n):
        assert (type(p["x"]), label, n) == (np.ndarray, "label", 2)
        p["x"] *= n
        return {"positive": p["x"] > 0, "twice": p["x"]}

    def f(x):
        result = pb.callback(spoil, {"twice": x, "positive": x > 0}, {"x": x}, "label", 2)
        return pb.where(result["positive"], result["twice"], x)

    assert_allclose(mode(f)(np.array([1.0, -2.0])), [2, -2])


def test_it_runs_at_every_call_and_for_every_member():
    seen = []
    f = lambda x, y: pb.callback(lambda x, y: seen.append((x, y)) or x - y, x, x, y)
    grid = pb.jit(pb.vmap(pb.vmap(f, in_axes=(None, 0)), in_axes=(0, None)), shapes=[("n",), None])
    for x in (np.arange(3.0), np.zeros(0), np.ones(1)):
        assert_allclose(grid(x, np.arange(2.0)), x[:, None] - np.arange(2))
    assert len(seen) == 8


@each_mode
def test_an_exception_arrives_as_it_is_and_leaves_nothing_behind(mode):
    problem = KeyError("mine")

    def root(x):
        if np.any(x < 0):
            raise problem
        return np.sqrt(x)

    f = mode(lambda x: pb.callback(root, x, x) + 1)
    with pytest.raises(KeyError) as raised:
        f(np.array([1.0, -1.0]))
    assert raised.value is problem
    assert_allclose(f(np.array([4.0, 9.0])), [3, 4])
    assert_allclose(pb.grad(lambda x: x * x)(3.0), 6)


def test_differentiating_it_raises_with_the_remedy():
    f = lambda x: pb.callback(np.sin, x, x)
    for slope in (pb.grad(f), pb.jit(pb.jacfwd(f)), pb.grad(pb.jit(f))):
        with pytest.raises(pb.TraceError, match=r"custom_vjp.*test_callback\.py"):
            slope(1.0)
    assert_allclose(pb.grad(lambda x: x * f(pb.stop_gradient(x)))(1.0), np.sin(1))


@each_mode
@pytest.mark.parametrize(
    ("f", "error", "complaint"),
    [
        (lambda i: np.zeros(5, int), pb.ShapeError, r"gave \(5,\)"),
        (lambda i: i / 2, TypeError, "must be int64"),
        (lambda i: None, TypeError, "gave nothing"),
    ],
)
def test_a_wrong_result_raises(mode, f, error, complaint):
    with pytest.raises(error, match=rf"{complaint}.*test_callback\.py"):
        mode(lambda i: pb.callback(f, i, i))(np.arange(2))


def test_it_does_not_run_in_a_branch_that_is_not_taken():
    log = lambda x: pb.callback(math.log, 1.0, x)
    f = lambda x: pb.cond(x > 0, log, pb.negative, x)
    assert_allclose(pb.vmap(f)(np.array([1.0, -2.0])), [0, 2])
    assert_allclose(pb.jit(lambda x: pb.cond(x > 0, lambda: log(-1.0), lambda: x))(-3.0), -3)


def test_in_a_right_hand_side_on_the_pool():
    def ensemble(f, rates):
        slope = lambda t, y, k: k * pb.callback(f, y, -y)
        return pb.vmap(lambda k: pb.ode.solve(slope, 0.0, [0, 1], k).ys[-1])(rates)

    rates = np.linspace(0, 2, 40)
    with pytest.raises(ValueError, match="math domain|positive"):
        ensemble(math.log, rates)
    assert_allclose(ensemble(math.exp, rates), np.log1p(rates), rtol=1e-5)


def test_it_must_have_a_result():
    with pytest.raises(ValueError, match="must have a result"):
        pb.callback(print, None, 1.0)


def test_it_may_use_pullback_and_run_on_many_threads():
    inner = pb.jit(pb.grad(lambda x: x**3))
    f = pb.jit(lambda x: pb.callback(inner, x, x))
    with ThreadPoolExecutor(4) as pool:
        assert_allclose(list(pool.map(f, np.arange(40.0))), 3 * np.arange(40) ** 2)

"""`solve_ivp` as a SciPy script calls it: arguments, results and errors."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import integrate

import pullback as pb
from pullback.ode import solve_ivp

TIGHT = {"rtol": 1e-10, "atol": 1e-12}


def lotka(t, z, a=1.5, b=1.0):
    x, y = z
    return [a * x - b * x * y, -3 * y + x * y]


def robertson(t, y):
    fast = 1e4 * y[1] * y[2] - 0.04 * y[0]
    return fast, -fast - 3e7 * y[1] ** 2, 3e7 * y[1] ** 2


def decay(t, y):
    return -y


NAMES = ["RK23", "RK45", "DOP853", "Radau", "BDF", "LSODA"]


@pytest.mark.parametrize("method", [*NAMES, integrate.RK45, integrate.Radau, "tsit5"])
def test_every_method_agrees_with_scipy(method):
    ts = np.linspace(0.5, 4, 6)
    ours = solve_ivp(lotka, (0, 5), [10, 5], method, ts, args=(1.4, 0.9), **TIGHT)
    theirs = integrate.solve_ivp(lotka, (0, 5), [10, 5], "DOP853", ts, args=(1.4, 0.9), **TIGHT)
    assert_array_equal(ours.t, ts)
    assert_allclose(ours.y, theirs.y, rtol=1e-6)
    assert (ours.nlu > 0) == (ours.njev > 0) == (method in ("Radau", "BDF", integrate.Radau))


def test_the_fields_are_scipys_and_serve_a_plain_script():
    ours, theirs = (f(decay, [0, 1], [1, 2]) for f in (solve_ivp, integrate.solve_ivp))
    assert set(ours) == set(theirs)
    for key in theirs:
        assert type(ours[key]) is type(theirs[key]), key
        assert ours[key] is getattr(ours, key)
    assert (ours.message, ours.status, ours.success) == (theirs.message, 0, True)
    assert "success: True" in repr(ours)
    assert_array_equal(pickle.loads(pickle.dumps(ours)).y, ours.y)
    ours.y[0, 0], ours.t[0] = 7, 8
    assert (ours["y"][0, 0], ours["t"][0]) == (7, 8)
    with pytest.raises(KeyError):
        ours["ys"]


@pytest.mark.parametrize("span", [(0, 3), (3, 0)])
@pytest.mark.parametrize("wrap", [lambda f: f, pb.jit])
def test_outputs_at_the_steps(span, wrap):
    sol = wrap(lambda y0: solve_ivp(decay, span, y0, max_step=0.25, **TIGHT))(np.array([1.0, 2]))
    t = np.asarray(sol.t)
    assert (t[0], t[-1]) == span
    steps = np.diff(t) * np.sign(span[1] - span[0])
    assert np.all((steps > 0) & (steps < 0.2501))
    assert_allclose(sol.y, np.outer([1, 2], np.exp(span[0] - t)), rtol=1e-8)


def test_the_steps_are_those_of_the_solve():
    sol = solve_ivp(decay, (0, 3), [1.0], first_step=0.01)
    assert sol.t[1] == 0.01
    plain = pb.ode.solve(lambda t, y, _: -y, [1.0], [0.0, 3.0], first_step=0.01)
    assert (len(sol.t), sol.nfev) == (plain.stats.steps + 1, plain.stats.evaluations)


@pytest.mark.parametrize(
    ("span", "t_eval"), [((2, 0), [1.5, 0.5]), ((0, 2), range(3)), ((0, 2), [1]), ((1, 1), None)]
)
def test_spans_and_times(span, t_eval):
    ours = solve_ivp(decay, span, [1], t_eval=t_eval, **TIGHT)
    theirs = integrate.solve_ivp(decay, span, [1], t_eval=t_eval, **TIGHT)
    assert_array_equal(ours.t, theirs.t)
    assert_allclose(ours.y, theirs.y, rtol=1e-8)


def test_no_times_and_no_states():
    assert solve_ivp(decay, (0, 1), [1, 2], t_eval=[]).y.shape == (2, 0)
    assert solve_ivp(decay, (0, 1), [], t_eval=[0.5]).y.shape == (0, 1)


@pytest.mark.parametrize(
    "f",
    [
        lambda t, y: -y[0],
        lambda t, y: (-y[0],),
        lambda t, y: [-y],
        lambda t, y: [[-y[0]]],
        lambda t, y: -y[None],
    ],
)
def test_forms_of_one_slope(f):
    assert_allclose(solve_ivp(f, (0, 1), np.ones(1, np.float32)).y[:, -1], [np.exp(-1)], rtol=1e-5)


def test_constant_slopes_and_columns():
    assert_allclose(solve_ivp(lambda t, y: [1, 2], (0, 2), [0, 0]).y[:, -1], [2, 4])
    f = lambda t, y: [y[1, :], -y[0, :]]
    sol = solve_ivp(f, (0, 1), [0, 1], vectorized=True, **TIGHT)
    assert_allclose(sol.y[:, -1], [np.sin(1), np.cos(1)], rtol=1e-8)


def test_args_arrive_untouched():
    given = ({"rate": 2}, np.array([1.0, 3.0]), "word")

    def f(t, y, table, vector, word):
        assert vector is given[1]
        return -table["rate"] * vector[0] * len(word) * y

    assert_allclose(solve_ivp(f, (0, 0.1), [1], args=given).y[0, -1], np.exp(-0.8), rtol=1e-5)


def test_hints_are_unused_and_unknown_options_warn():
    hints = {"jac": lambda t, y: 1 / 0, "jac_sparsity": None, "lband": 0, "uband": 0, "min_step": 1}
    plain = solve_ivp(decay, (0, 1), [1], "BDF").y
    assert_array_equal(solve_ivp(decay, (0, 1), [1], "BDF", **hints).y, plain)
    with pytest.warns(UserWarning, match="no effect for a chosen solver: `rtoll`") as caught:
        solve_ivp(decay, (0, 1), [1], rtoll=1e-3)
    assert caught[0].filename == __file__
    with pytest.warns(UserWarning, match="`rtol` is too small"):
        assert_allclose(solve_ivp(decay, (0, 1), [1], rtol=0).y[0, -1], np.exp(-1), rtol=1e-12)


def test_vector_tolerances():
    f = lambda t, y: [0, -y[1]]
    tail = lambda atol: solve_ivp(f, (0, 30), [1, 1], atol=atol, rtol=[1e-3, 1e-8]).y[1, -1]
    assert_allclose(tail([1, 1e-25]), np.exp(-30), rtol=1e-5)
    assert abs(tail([1e-25, 1]) / np.exp(-30) - 1) > 1


@pytest.mark.parametrize("method", ["RK45", "LSODA", "BDF"])
def test_a_stiff_system_with_scipys_tolerances(method):
    ours = solve_ivp(robertson, (0, 1e5), [1, 0, 0], method, rtol=1e-3, atol=1e-6)
    theirs = integrate.solve_ivp(robertson, (0, 1e5), [1, 0, 0], "Radau", **TIGHT)
    assert ours.success
    assert len(ours.t) < 1000
    assert_allclose(ours.y[:, -1], theirs.y[:, -1], rtol=2e-2, atol=1e-5)


def test_there_is_no_limit_on_the_steps():
    sol = solve_ivp(decay, (0, 1), [1], max_step=4e-6)
    assert sol.success
    assert len(sol.t) > 250_000
    assert_allclose(sol.y[0], np.exp(-sol.t), rtol=1e-10)


def test_a_failure():
    blows_up = lambda t, y: y * y
    sol = solve_ivp(blows_up, (0, 2), [1], t_eval=[0.5, 1.5], dense_output=True)
    assert (sol.success, sol.status) == (False, -1)
    assert "blows up" in sol.message
    assert_allclose(sol.y, [[2, np.nan]], rtol=1e-5)
    assert_allclose(sol.sol([0.5, 1.5]), sol.y, rtol=1e-5)
    steps = solve_ivp(blows_up, (0, 2), [1])
    assert steps.t[-1] == 2
    assert np.isnan(steps.y[0, -1])
    assert np.isfinite(steps.y[0, :-1]).all()
    assert_allclose(steps.t[-2], 1, rtol=1e-4)
    both = pb.vmap(lambda y0: solve_ivp(blows_up, (0, 2), [y0], t_eval=[2]))(np.array([0.25, 1]))
    assert_array_equal(both.status, [0, -1])
    assert "STEP_UNDERFLOW" in both.message
    assert_allclose(both.y[:, 0, 0], [0.5, np.nan], rtol=1e-5)


def test_dense_output():
    sol = solve_ivp(lotka, (0, 2), [10, 5], dense_output=True, **TIGHT).sol
    theirs = integrate.solve_ivp(lotka, (0, 2), [10, 5], dense_output=True, **TIGHT).sol
    assert (sol.t_min, sol.t_max) == (0, 2)
    for t in (0.3, [1.5, 0.2, 2], np.array([2 + 1e-15])):
        assert type(sol(t)) is np.ndarray
        assert sol(t).shape == theirs(t).shape
        assert_allclose(sol(t), theirs(t), rtol=1e-7)
    assert_allclose(pb.jacfwd(sol)(0.7), lotka(0.7, theirs(0.7)), rtol=1e-6)
    with pytest.raises(ValueError, match=r"not extrapolated to t = 2\.5"):
        sol(2.5)


def test_an_ensemble_returns_its_results():
    rates, ts = np.array([0.5, 1, 2]), np.array([0.25, 1])
    solved = lambda k: solve_ivp(lambda t, y: -k * y, (0, 1), [1, 2], t_eval=ts, dense_output=True)
    sol = pb.jit(pb.vmap(solved))(rates)
    exact = np.array([[1], [2]]) * np.exp(-rates[:, None, None] * ts)
    assert_allclose(sol.y, exact, rtol=1e-5)
    assert_allclose(sol.sol(ts), exact, rtol=1e-5)
    assert_array_equal(sol["success"], [True] * 3)


def bad_event(t, y):
    return y[0]


bad_event.terminal = 1.5


@pytest.mark.parametrize(
    ("changes", "kind", "words"),
    [
        ({"method": "RK4"}, ValueError, "`method` must be one of"),
        ({"y0": 1.0}, ValueError, "`y0` must be 1-dimensional"),
        ({"y0": [np.nan]}, ValueError, "initial state `y0` must be finite"),
        ({"t_eval": [[0.5]]}, ValueError, "`t_eval` must be 1-dimensional"),
        ({"t_eval": [0.5, 2]}, ValueError, "not within `t_span`"),
        ({"t_eval": [0.5, 0.5]}, ValueError, "not properly sorted"),
        ({"args": 2.0}, TypeError, "cannot be unpacked"),
        ({"first_step": 0}, ValueError, "`first_step` must be positive"),
        ({"first_step": 2}, ValueError, "`first_step` exceeds bounds"),
        ({"max_step": -1}, ValueError, "`max_step` must be positive"),
        ({"atol": [1, 1]}, ValueError, "`atol` has wrong shape"),
        ({"atol": -1}, ValueError, "`atol` must be positive"),
        ({"events": bad_event}, ValueError, "must be a boolean or positive integer"),
    ],
)
def test_scipys_errors(changes, kind, words):
    call = {"fun": decay, "t_span": (0, 1), "y0": [1.0]} | changes
    with pytest.raises(kind, match=words):
        integrate.solve_ivp(**call)
    with pytest.raises(kind, match=f"{words}.*test_solve_ivp.py"):
        solve_ivp(**call)


@pytest.mark.parametrize(
    ("changes", "kind", "words"),
    [
        ({"t_span": (0, 1, 2)}, ValueError, "must be a pair"),
        ({"t_span": 1.0}, ValueError, "must be a pair"),
        ({"t_span": (0, np.inf), "events": decay}, ValueError, "unless an event stops"),
        ({"t_eval": [1j]}, TypeError, "is complex"),
        ({"y0": ["one"]}, ValueError, "must be numbers"),
        ({"fun": 3}, TypeError, "must be a function"),
        ({"fun": lambda t, y: None}, TypeError, "`return` missing"),
        ({"fun": lambda t, y: [1, 2]}, pb.ShapeError, r"returned shape \(2,\)"),
        ({"events": lambda t, y: [t, t]}, pb.ShapeError, "an event must return one number"),
    ],
)
def test_our_errors(changes, kind, words):
    with pytest.raises(kind, match=f"{words}.*test_solve_ivp.py"):
        solve_ivp(**({"fun": decay, "t_span": (0, 1), "y0": [1.0]} | changes))


def test_traced_times_are_checked_when_they_are_known():
    solved = pb.jit(lambda end: solve_ivp(decay, [0, end], [1], t_eval=[0.5, 1]).y)
    assert_allclose(solved(1.0), [np.exp([-0.5, -1])], rtol=1e-5)
    with pytest.raises(ValueError, match="must run one way"):
        solved(0.75)

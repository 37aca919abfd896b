"""States, times, options, ensembles and failures."""

import dataclasses
import os
import subprocess
import sys

import numpy as np
import pytest

import pullback as pb
from ode_models import METHODS, close, decay, end


def test_repeated_times_and_integers():
    close(
        pb.grad(lambda y0: pb.sum(pb.ode.solve(decay, y0, [0, 0, 1, 1], 1).ys))(1.0), 2 + 2 / np.e
    )
    solution = pb.ode.solve(decay, 1, [0, 1], 1)
    close(solution.ys, [1, 1 / np.e])
    assert solution.ys.dtype == solution.ts.dtype == np.float64


def test_a_span_of_no_length_and_a_state_of_no_size():
    solved = lambda y0, t: pb.ode.solve(decay, y0, [t], 2.0, t0=1.0).ys[0]
    close(pb.value_and_grad(solved, (0, 1))(3.0, 1.0), [3, 1, -6])
    for method in ("dopri5", "rodas5p"):
        empty = lambda k, method=method: (
            pb.ode.solve(decay, np.ones(0), [0, 1], k, method=method).ys
        )
        assert empty(1.0).shape == (2, 0)
        assert pb.grad(lambda k, empty=empty: pb.sum(empty(k)))(1.0) == 0
    assert pb.vmap(pb.grad(lambda k: end(decay, 1.0, 1.0, k)))(np.ones(0)).shape == (0,)


@dataclasses.dataclass
class Pool:
    level: object
    rest: object


def test_a_tree_as_the_state():
    f = lambda t, y, k: Pool(-k * y.level, {"b": [y.level, 0.0], "a": -y.rest["a"]})
    start = lambda level: Pool(level, {"a": np.ones((2, 3)), "b": (0, 5.0)})
    atol = Pool(1e-9, {"a": 1e-8, "b": [1e-9, 1e-7]})
    solved = lambda level: pb.ode.solve(f, start(level), [0, 1, 2], 2.0, atol=atol)
    solution = pb.jit(solved)(4.0)
    assert solution.ys.rest["a"].shape == (3, 2, 3)
    close(solution.y_end, [4 * np.exp(-4), np.full(6, np.exp(-2)), 2 - 2 * np.exp(-4), 5])
    close(pb.grad(lambda level: solved(level).y_end.rest["b"][0])(4.0), 0.5 - 0.5 * np.exp(-4))


def test_further_results_are_saved_and_differentiated():
    calls = []

    def f(t, y, k):
        calls.append(t)
        return -k * y, {"flux": k * y, "late": t >= 1, "k": k}

    aux = lambda k: pb.ode.solve(f, 1.0, [0, 1, 2], k, has_aux=True).aux
    close(aux(2.0), [2 * np.exp([0, -2, -4]), [0, 1, 1], [2, 2, 2]])
    assert len(calls) == 1
    close(pb.grad(lambda k: aux(k)["flux"][1])(2.0), -np.exp(-2))


def test_one_trace_serves_every_size():
    traces = []

    def total(rates, ts):
        traces.append(1)
        y0 = {"many": pb.ones(rates.shape[0]), "one": 0.0}
        f = lambda t, y, k: {"many": -k * y["many"], "one": pb.mean(y["many"])}
        return pb.sum(pb.ode.solve(f, y0, ts, rates).ys["many"])

    gradient = pb.jit(pb.grad(total), shapes=[("n",), ("m",)])
    for n, m in [(1, 2), (3, 5), (4000, 3)]:
        rates, ts = np.linspace(1, 2, n), np.linspace(0, 1, m)
        close(gradient(rates, ts), -np.exp(-np.outer(rates, ts)) @ ts)
    assert len(traces) == 1


@pytest.mark.parametrize("rows_of", [lambda a: a, lambda a: a[a[:, 0] > 0]], ids=["shape", "data"])
def test_a_size_that_only_a_loop_in_f_has(rows_of):
    def solved(a):
        def f(t, y, _):
            def step(_, total):
                u, _ = pb.linalg.polar(pb.roll(rows_of(a), 1, 0))
                return total + pb.sum(pb.roll(u, -1, 0) * rows_of(a) * y) / 2

            return pb.where(t < 0.5, -pb.fori_loop(0, 2, step, 0.0), 0.0)

        return end(f, 1.0, 1.0, None)

    gradient = pb.jit(pb.grad(solved), shapes=[("m", 3)])
    for rows in (2, 4):
        a = np.random.default_rng(0).uniform(0.1, 0.6, (rows, 3))
        u, s, vt = np.linalg.svd(a, full_matrices=False)
        close(gradient(a), -u @ vt / 2 * np.exp(-np.sum(s) / 2))


def decay_at(rate):
    return end(lambda t, y, _: -rate(y) * pb.ones(4), np.ones(4), 0.3, None)[0]


@pytest.mark.parametrize(
    "total",
    [
        lambda y, n: pb.fori_loop(0, n, lambda i, total: total + pb.mean(y[: i + 1]), 0.0),
        lambda y, n: pb.cond(y[0] > 0, lambda: pb.sum(y[:n]), lambda: 0.0),
        lambda y, n: pb.checkpoint(lambda y: pb.sum(y[:n]))(y),
    ],
    ids=["loop", "branch", "checkpoint"],
)
def test_members_may_differ_in_a_size_that_only_a_body_in_f_has(total):
    counts = np.array([1, 2, 3])
    close(pb.vmap(lambda n: decay_at(lambda y: total(y, n)))(counts), np.exp(-0.3 * counts))


def test_the_members_that_are_solved_must_agree_in_a_size_in_f():
    solved = lambda n: decay_at(lambda y: pb.sum(y[:n]))
    with pytest.raises(pb.ShapeError, match="1 for one member and 3 for another"):
        pb.vmap(solved)(np.array([1, 1, 3]))
    where_long = pb.vmap(lambda n: pb.cond(n > 1, lambda: solved(n), lambda: 0.0))
    close(where_long(np.array([1, 3, 3])), np.exp(-0.9) * np.array([0, 1, 1]))


@pytest.mark.parametrize("method", METHODS)
def test_float32(method):
    f = lambda t, y, p: pb.where((t < p[0]) & (y < 5), 1.0, 0.0) - p[1] * y
    solved = lambda p: end(f, np.float32(0), 1.0, p, method=method)
    value, gradient = pb.value_and_grad(solved)(np.array([0.5, 1], np.float32))
    assert value.dtype == gradient.dtype == np.float32
    close([value, gradient[0]], [np.exp(-0.5) - np.exp(-1), np.exp(-0.5)], rtol=1e-3)
    with pytest.raises(ValueError, match=r"rtol is 1e-08.*float32.*float64"):
        end(decay, np.float32(1), 1.0, 1.0, rtol=1e-8)


def test_every_input_may_differ_by_member():
    def solved(y0, ts, k, rtol):
        return pb.ode.solve(decay, y0, ts, k, rtol=rtol, stops=ts[-1:] / 3)

    y0, ks = np.arange(1.0, 6), np.linspace(0.5, 1, 5)
    ts = np.outer([1, -1, 2, 0, 0.5], [0, 1, 2.0])
    solution = pb.vmap(solved)(y0, ts, ks, np.array([1e-6, 1e-6, 1e-6, 1e-6, 1e-12]))
    close(solution.ys, y0[:, None] * np.exp(-ks[:, None] * ts))
    assert solution.stats["steps"][3] == 0
    assert solution.stats.steps[4] > solution.stats.steps[0]


def test_nested_ensembles_and_a_shared_parameter():
    solved = lambda y0, k: end(decay, y0, 1.0, k)
    grid = pb.vmap(pb.vmap(solved, (0, None)), (None, 0))
    y0, ks = np.arange(1.0, 4), np.array([0.5, 2])
    gradients = pb.grad(lambda *x: pb.sum(grid(*x)), (0, 1))(y0, ks)
    close(gradients, [np.full(3, np.exp(-ks).sum()), -6 * np.exp(-ks)])


INDEPENDENCE = """
import sys, numpy as np, pullback as pb
def loss(p, method):
    f = lambda t, y, p: [y[1], pb.where(t % 2 < p[1], 1., 0.) - p[0] * pb.abs(y[0]) * pb.sign(y[0])]
    kick = pb.ode.Event(lambda t, y, p: y[1] + .5, lambda t, y, p: .9 * y, -1)
    return pb.sum(pb.sin(pb.ode.solve(f, [1., 0], np.arange(6.), p, events=kick, method=method).ys))
p = np.random.default_rng(0).uniform(.5, 1.5, (11, 2))
members = eval(sys.argv[1])
for method in ("dop853", "rodas5p"):
    value, gradient = pb.vmap(pb.value_and_grad(lambda p: loss(p, method)))(p[members])
    print(np.array([value[-1], *gradient[-1]]).tobytes().hex())
"""


def test_a_member_has_the_same_bits_whatever_its_neighbours_lanes_and_threads():
    def run(members, lanes, threads):
        settings = {"PULLBACK_LANES": str(lanes), "PULLBACK_NUM_THREADS": str(threads)}
        settings["PYTHONPATH"] = os.pathsep.join(sys.path)
        command = [sys.executable, "-c", INDEPENDENCE, members]
        return subprocess.check_output(command, env=os.environ | settings)

    alone = run("[10]", 4, 1)
    assert run("[3, 1, 4, 5, 9, 10]", 2, 1) == alone
    assert run("list(range(11))", 8, 3) == alone


def blow_up(y0, **options):
    return pb.ode.solve(lambda t, y, _: y * y, y0, [0.0, 0.25, 1.0], **options)


def test_a_failure_names_its_member_its_time_and_the_line():
    with pytest.raises(pb.ode.SolveError, match=r"member 5 .* t = 0\.5.*test_interface.py"):
        pb.vmap(lambda y0: blow_up(y0).ys)(np.array([0.5] * 5 + [2, 3]))


@pytest.mark.parametrize("method", ["dopri5", "rodas5p"])
def test_a_failed_member_is_nan_and_adds_nothing_once_masked(method):
    solved = lambda y0: blow_up(y0, on_failure="status", method=method)
    y0 = np.array([0.5, 2, np.nan])
    solution = pb.vmap(solved)(y0)
    assert np.array_equal(solution.ok, [True, False, False])
    assert solution.status[2] == pb.ode.Status.NOT_FINITE
    close(solution.ys[1], [2, 4, np.nan])
    close(solution.t_end, [1, 0.5, 0])

    kept = lambda y0: (lambda s: pb.where(s.ok, s.ys[-1] ** 2, 0.0))(solved(y0))
    close(pb.grad(lambda y0: pb.sum(pb.vmap(kept)(y0)))(y0), [8, 0, 0])
    close(pb.jacfwd(pb.vmap(kept))(y0), np.diag([8.0, 0, 0]))
    close(pb.grad(lambda y0: solved(y0).ys[1])(2.0), 4)
    assert np.isnan(pb.grad(lambda y0: solved(y0).ys[2])(2.0))


def test_a_member_of_a_branch_not_taken_does_not_fail():
    guarded = lambda y0: pb.cond(y0 < 1, lambda: blow_up(y0).y_end, lambda: y0)
    close(pb.vmap(pb.value_and_grad(guarded))(np.array([0.5, 2])), [1, 2, 4, 1])


@pytest.mark.parametrize("method", METHODS[:3])
def test_a_stiff_problem_names_the_remedy(method):
    f = lambda t, y, _: -1e6 * (y - pb.cos(t))
    with pytest.raises(pb.ode.SolveError, match=r"max_steps.*stiff.*rodas5p"):
        end(f, 0.0, 10.0, method=method, max_steps=1000)
    with pytest.raises(pb.ode.SolveError, match="Raise max_steps"):
        end(lambda t, y, _: [y[1], -y[0]], [1, 0], 1e4, method=method, max_steps=100)


def test_an_error_inside_f_is_the_cause_of_the_failure():
    f = lambda t, y, table: table[pb.floor(t).astype(pb.int64)]
    with pytest.raises(pb.ode.SolveError, match=r"t = 3.*index 3 is out of range"):
        end(f, 0.0, 5.0, np.ones(3))
    g = lambda t, y, _: pb.linalg.cholesky((1 - t) * pb.eye(2))[0, 0]
    with pytest.raises(pb.ode.SolveError, match=r"t = 1.*positive definite"):
        end(g, 0.0, 2.0)


@pytest.mark.parametrize(
    ("change", "error", "match"),
    [
        ({"ts": [0, 2, 1]}, ValueError, "must run one way"),
        ({"t0": 0.5}, ValueError, "must run one way"),
        ({"ts": [0, np.nan]}, ValueError, "finite"),
        ({"ts": [0, np.inf]}, ValueError, "finite"),
        ({"ts": []}, ValueError, "at least one"),
        ({"ts": 1.0}, ValueError, "vector"),
        ({"ts": np.ones((2, 2))}, ValueError, "vector"),
        ({"rtol": -1}, ValueError, "rtol"),
        ({"rtol": [1e-3, 1e-3]}, ValueError, "rtol must be a scalar"),
        ({"atol": -1}, ValueError, "atol"),
        ({"atol": np.ones(3)}, ValueError, "atol"),
        ({"first_step": 0}, ValueError, "first_step"),
        ({"max_step": 0}, ValueError, "max_step"),
        ({"max_steps": 0}, ValueError, "max_steps"),
        ({"max_steps": 1.5}, ValueError, "max_steps"),
        ({"method": "rk4"}, ValueError, "'dopri5'"),
        ({"adjoint": None}, ValueError, "adjoint"),
        ({"on_failure": "ignore"}, ValueError, "on_failure"),
        ({"has_aux": True}, ValueError, "pair"),
        ({"y0": {}}, ValueError, "no arrays"),
        ({"y0": [1, np.inf]}, pb.ode.SolveError, "not finite at t = 0"),
        ({"f": None}, TypeError, "function"),
        ({"f": lambda t, y, k: y[0]}, pb.ShapeError, r"shape of y0, \(2,\)"),
        ({"f": lambda t, y, k: y if t < 1 else -y}, pb.TraceError, "pb.where"),
        ({"y0": {"a": 1.0}, "f": lambda t, y, k: {"b": 1.0}}, ValueError, "structure"),
    ],
)
def test_bad_input(change, error, match):
    with pytest.raises(error, match=match) as raised:
        pb.ode.solve(**{"f": decay, "y0": [1.0, 2.0], "ts": [0, 1], "args": 1.0} | change)
    assert isinstance(raised.value, pb.Error)
    assert "test_interface.py" in str(raised.value)

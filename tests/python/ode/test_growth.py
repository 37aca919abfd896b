"""What a solve builds and compiles grows in proportion to its model, and no faster."""

import numpy as np
import pytest

import pullback as pb
from ode_models import close, end
from pullback import _core, _llvm
from pullback.ode import Event

# Each model gives a function, its argument and its gradient.


def thresholds(n, method):
    """A clock passes k + c, and adds 1 to a state that decays at the rate 0.01."""

    def level(c):
        add = lambda t, y, _: [y[0], y[1] + 1]
        events = [Event(lambda t, y, _, k=k: y[0] - k - c, add) for k in range(n)]
        f = lambda t, y, _: [1.0, -0.01 * y[1]]
        return end(f, [0.0, 0.0], n + 1.0, events=events, method=method)[1]

    return level, 0.5, 0.01 * np.sum(np.exp(-0.01 * (n + 0.5 - np.arange(n))))


def doses_in_a_dict(n, method):
    def level(doses):
        events = [
            Event.at([k + 0.5], lambda t, y, _, i, k=k: y + (k + 0.3) * doses[k]) for k in range(n)
        ]
        return end(lambda t, y, _: -0.01 * y, 0.0, float(n), events=events, method=method)

    gradient = {k: (k + 0.3) * np.exp(-0.01 * (n - k - 0.5)) for k in range(n)}
    return level, dict.fromkeys(range(n), 1.0), gradient


def ring_of_scalars(n, method):
    """Its Jacobian has no band. From ones it stays uniform, and y = 1 / (1 + k t)."""
    f = lambda t, y, k: [-k * y[i] * y[i - 1] for i in range(n)]
    return lambda k: end(f, np.ones(n), 1.0, k, method=method)[0], 3.0, -1 / 16


def dicts(n, method):
    f = lambda t, y, rates: {name: -rates[name] * y[name] ** 2 for name in y}
    rates = {f"x{i}": 1 + i / n for i in range(n)}
    total = lambda k: sum(end(f, dict.fromkeys(k, 1.0), 1.0, k, method=method).values())
    return total, rates, {name: -1 / (1 + rate) ** 2 for name, rate in rates.items()}


def infusions(n, method):
    starts = 12.0 * np.arange(n)
    f = lambda t, y, rates: pb.sum(pb.where((t >= starts) & (t < starts + 1), rates, 0)) - 0.1 * y
    gradient = 10 * (np.exp(0.1) - 1) * np.exp(-0.1 * (12.0 * n - starts))
    return lambda rates: end(f, 0.0, 12.0 * n, rates, method=method), np.ones(n), gradient


@pytest.fixture
def first_gradient(monkeypatch):
    """Checks a model's gradient, and counts the steps built and the lines of each module."""
    modules = []
    compile_object = _llvm._object_file

    def counted(source, optimize):
        modules.append(source.count("\n"))
        return compile_object(source, optimize)

    def run(function, argument, gradient):
        modules.clear()
        before = _core.routine_steps_built()
        close(pb.grad(function)(argument), gradient, 1e-3, 1e-6)
        return _core.routine_steps_built() - before, list(modules)

    monkeypatch.setattr(_llvm, "_object_file", counted)
    return run


@pytest.mark.parametrize("method", ["dopri5", "rodas5p"])
@pytest.mark.parametrize("model", [thresholds, doses_in_a_dict, ring_of_scalars, dicts, infusions])
def test_ten_times_the_model(model, method, first_gradient):
    few, _ = first_gradient(*model(30, method))
    many, modules = first_gradient(*model(300, method))
    assert 0 < many <= 12 * few
    assert len(modules) < 20
    assert sum(modules) < 10_000


@pytest.mark.parametrize("method", ["dopri5", "rodas5p"])
@pytest.mark.parametrize("sizes", [(3, 4, 7), (40, 41, 55), (1500, 1501, 2000)])
def test_a_model_in_arrays_compiles_nothing_for_a_new_size(sizes, method, first_gradient):
    def model(n):
        rates = np.linspace(1, 2, n)
        total = lambda k: pb.sum(end(lambda t, y, k: -k * y * y, np.ones(n), 1.0, k, method=method))
        return total, rates, -1 / (1 + rates) ** 2

    first_gradient(*model(sizes[0]))
    assert [first_gradient(*model(n))[1] for n in sizes[1:]] == [[], []]


def test_more_events_than_a_byte_counts():
    """Event k adds k, so no event can stand in for another."""
    events = [Event.at([k + 0.5], lambda t, y, _, i, k=k: y + k) for k in range(600)]
    assert end(lambda t, y, _: 0 * y, 0.0, 600.0, events=events) == 600 * 599 / 2


def test_equal_work_on_a_parameter_gives_the_solve_one_input():
    function, k, gradient = ring_of_scalars(50, "tsit5")
    adjoint = next(
        line for line in pb.explain(pb.grad(function), k).splitlines() if "adjoint" in line
    )
    assert adjoint.split(" = ")[0].count("%") == 1

    def near_twins(k):
        f = lambda t, y, _: [
            -k * 2 * y[0],
            -k * 3 * y[1],
            -k * 2 * y[2],
            (2 - k) * y[3],
            (k - 2) * y[4],
        ]
        return pb.sum(end(f, np.ones(5), 1.0))

    wanted = -4 * np.exp(-2 * k) - 3 * np.exp(-3 * k) - np.exp(2 - k) + np.exp(k - 2)
    close([pb.grad(function)(k), pb.grad(near_twins)(k)], [gradient, wanted], 1e-4, 1e-6)

"""Pieces of f that share their costly steps, and sums over modes that are kept between calls."""

import numpy as np
import pytest
from scipy import integrate

import pullback as pb
from ode_models import check_against, close, differences, end
from pullback import _llvm


def in_pieces(xp, t, y, p):
    """A quotient feeds a cosine in one piece, and a cosine feeds a quotient in the other."""
    early = xp.cos(y / p[0]) + xp.exp(-y) / (1 + y * y)
    middle = xp.cos(y) / p[1] + xp.exp(y / 7)
    late = xp.sqrt(1 + y * y) / (p[0] + t) - xp.cos(p[1] * y)
    both = xp.sin(y * p[0]) / 3
    return xp.where(t < 1, early + both, xp.where(t < 2, middle * both, late))


@pytest.mark.parametrize("method", ["dopri5", "rodas5p"])
def test_nested_pieces_with_the_same_functions(method):
    def reference(p):
        y = 0.3
        for start in range(3):
            f = lambda t, y, start=start: in_pieces(np, min(t, start + 1 - 1e-15), y, p)
            y = integrate.solve_ivp(f, (start, start + 1), [y], "DOP853", rtol=1e-12).y[0, -1]
        return y

    solved = lambda p: end(lambda t, y, p: in_pieces(pb, t, y, p), 0.3, 3.0, p, method=method)
    p = np.array([1.3, 0.7])
    slope = differences(reference, p, 1e-3)
    close(pb.value_and_grad(solved)(p), (reference(p), slope))
    close(pb.jacfwd(solved)(p), slope)


def test_two_pieces_take_one_division(monkeypatch):
    divisions = []
    compile_object = _llvm._object_file

    def counted(source, optimize):
        divisions.append(source.count("fdiv"))
        return compile_object(source, optimize)

    monkeypatch.setattr(_llvm, "_object_file", counted)
    # In scalars, so that it is compiled at once.
    f = lambda t, ys, p: [pb.where(t < 1, -y / p[0], (y - 3 * y) / p[1]) for y in ys]
    close(end(f, np.ones(7), 2.0, np.array([3.0, 5.0])), np.full(7, np.exp(-1 / 3 - 2 / 5)))
    assert max(divisions) == 7


def test_an_idle_piece_that_is_not_a_number():
    f = lambda t, y, p: pb.where(t < 1, p[0] * pb.sqrt(1.5 - t), p[1] * pb.sqrt(t - 0.5)) * y
    area = (1.5**1.5 - 0.5**1.5) / 1.5
    check_against(lambda p: end(f, 1.0, 2.0, p), lambda p: pb.exp(area * p.sum()), [0.3, -0.7])


def test_members_with_long_schedules_of_their_own():
    def level(rates, starts):
        f = lambda t, y, _: pb.sum(pb.where((t >= starts) & (t < starts + 1), rates, 0)) - 0.05 * y
        return end(f, 0.0, 130.0)

    starts = 2.0 * np.arange(60) + np.linspace(0.1, 3, 5)[:, None]
    rates = np.linspace(1e-3, 2, 300).reshape(5, 60)
    weights = 20 * (np.exp(0.05) - 1) * np.exp(-0.05 * (130 - starts))
    value, gradient = pb.vmap(pb.value_and_grad(level, argnums=(0, 1)))(rates, starts)
    close(value, np.sum(weights * rates, axis=1))
    close(gradient, (weights, 0.05 * weights * rates))

"""A large fit pays once for each eigenvalue of its Hessian that stands apart from the rest."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import pullback as pb
from pullback.optim import _krylov, _minimize, minimize
from pullback.optim._unknowns import generic

pytestmark = pytest.mark.filterwarnings("error")

SIZE, RANK, EPSILON = 600, 60, np.finfo(float).eps
AXES = np.linalg.qr(np.random.default_rng(0).normal(size=(SIZE, SIZE)))[0]


def subspace_with(least):
    """The least Ritz value, whether it was shown definite, the step's error, and the products."""
    values = np.full(SIZE, 1e-5)
    values[:RANK], values[-1] = np.geomspace(1e-4, 1, RANK), least
    matrix, gradient, calls = AXES * values @ AXES.T, generic(SIZE, 1), []
    times = lambda vectors: calls.append(1) or matrix @ vectors
    basis, images, is_definite = _krylov.subspace(times, gradient, generic(SIZE), EPSILON)
    step = basis @ np.linalg.lstsq(basis.T @ images, gradient @ basis, rcond=None)[0]
    error = np.abs(matrix @ step - gradient).max()
    return np.linalg.eigvalsh(basis.T @ images)[0], is_definite, error, len(calls)


def test_a_few_precise_readings_of_many_unknowns(monkeypatch):
    design = np.geomspace(3, 300, RANK)[:, None] * AXES[:RANK]
    data = design @ generic(SIZE)
    best = np.linalg.solve(design.T @ design + np.eye(SIZE), data @ design)
    points, second_order = [], _minimize._Scalar.second_order

    def counted(self, whole, directions):
        points.append(whole.tobytes())
        return second_order(self, whole, directions)

    monkeypatch.setattr(_minimize._Scalar, "second_order", counted)
    fit = minimize(lambda p: pb.sum((design @ p - data) ** 2) + p @ p, np.zeros(SIZE))
    assert fit.message == "Converged."
    assert_allclose(fit.params, best, atol=1e-9)
    assert max(map(points.count, set(points))) < 2 * RANK


@pytest.mark.parametrize(("room", "most"), [(SIZE, RANK + 10), (RANK // 2, 2 * RANK)])
def test_less_room_costs_products_but_no_accuracy(monkeypatch, room, most):
    monkeypatch.setattr(_krylov, "_MOST_ELEMENTS", room * SIZE)
    _, is_definite, error, products = subspace_with(1e-5)
    assert is_definite and error < 1e-4
    assert products < most


@pytest.mark.parametrize("room", [SIZE, RANK // 2])
@pytest.mark.parametrize("least", [0.0, -1e-8])
def test_one_flat_or_falling_direction_is_still_found(monkeypatch, room, least):
    monkeypatch.setattr(_krylov, "_MOST_ELEMENTS", room * SIZE)
    found, is_definite, _, _ = subspace_with(least)
    assert not is_definite
    assert found < least / 2 + 1e-12

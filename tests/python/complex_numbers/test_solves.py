"""Complex roots, and complex states of differential equations."""

import numpy as np
import pytest
import scipy.linalg
import scipy.sparse
from numpy.testing import assert_allclose

import pullback as pb

SX, SZ = np.array([[0, 1.0], [1, 0]]), np.diag([1.0, -1])
UP = np.array([1 + 0j, 0])


def test_a_root_and_its_derivatives():
    cube_root = lambda c: pb.root(lambda z, _: z**3 - c, -1 + 1j)
    exact = 2 * np.exp(2j * np.pi / 3)
    assert_allclose(pb.jit(cube_root)(8.0), exact)
    assert_allclose(pb.grad(lambda c: cube_root(c).real)(8 + 0j), np.conj(exact / 24))
    assert_allclose(pb.jacfwd(pb.jacrev(cube_root))(8.0), -2 * exact / (9 * 64))


def test_a_complex_root_may_be_real():
    assert_allclose(pb.root(lambda z, _: z * z - 2, 1 + 0.5j), np.sqrt(2), atol=1e-15)


def test_a_root_says_what_must_be_complex():
    with pytest.raises(pb.ShapeError, match="make `x0` complex"):
        pb.root(lambda z, _: z * z + 1j, 1.0)
    with pytest.raises(TypeError, match="no `bracket`"):
        pb.root(lambda z, _: z, 1j, bracket=(0, 1))


@pytest.mark.parametrize("options", [{}, {"method": "rodas5p"}, {"adjoint": "backsolve"}])
def test_rabis_oscillation(options):
    def excited(drive):
        slope = lambda t, psi, _: -1j * (SZ + drive * SX) @ psi
        return abs(pb.ode.solve(slope, UP, [0.0, 2.0], rtol=1e-9, **options).y_end[1]) ** 2

    exact = lambda d: d * d / (1 + d * d) * np.sin(2 * np.sqrt(1 + d * d)) ** 2
    value, slope = pb.value_and_grad(excited)(0.7)
    assert_allclose([value, slope], [exact(0.7), exact(0.7 + 1e-20j).imag * 1e20], rtol=1e-6)


def test_a_part_that_is_only_rounding_costs_no_steps():
    """The diagonal of a density matrix is real, but for the errors of its products."""
    rng = np.random.default_rng(0)
    a = rng.normal(size=(4, 4)) + 1j * rng.normal(size=(4, 4))
    energy, start = a + a.conj().T, a @ a.conj().T
    slope = lambda t, rho, _: -1j * (energy @ rho - rho @ energy)
    solution = pb.ode.solve(slope, start, [0.0, 1.0])
    turn = scipy.linalg.expm(-1j * energy)
    assert_allclose(solution.y_end, turn @ start @ turn.conj().T, atol=1e-3)
    assert solution.stats.steps < 200


def test_real_and_complex_states_with_events_extras_and_dense_output():
    def slope(t, y, w):
        return {"z": 1j * w * y["z"], "heat": abs(y["z"]) ** 2}, (t, 2 * y["z"])

    kick = pb.ode.Event(lambda t, y, _: y["z"].real, lambda t, y, _: {**y, "z": 2 * y["z"]})

    def solve(w):
        start = {"z": 1 + 0j, "heat": 0.0}
        options = {"rtol": 1e-9, "atol": 1e-12, "has_aux": True, "dense": True}
        return pb.ode.solve(slope, start, [0.0, 3.0], w, events=kick, **options)

    solution = solve(1.0)
    assert solution.ys["heat"].dtype == float
    assert_allclose(solution.aux[1], [2, 4 * np.exp(3j)], rtol=1e-7)
    assert_allclose(solution(np.array([1.0, 2]))["z"], [np.exp(1j), 2 * np.exp(2j)], rtol=1e-7)
    # The heat is 12 - 3 pi / (2 w).
    assert_allclose(pb.grad(lambda w: solve(w).y_end["heat"])(1.0), 1.5 * np.pi, rtol=1e-6)


def test_a_solve_locates_a_branch_cut():
    # z = exp(i t) crosses the cut at pi, where its root turns from i to -i.
    def area(start):
        slope = lambda t, y, _: pb.sqrt(pb.exp(1j * (t + start)))
        return pb.ode.solve(slope, 0j, [0.0, 1.0], rtol=1e-9).y_end.imag

    assert_allclose(pb.grad(area)(2.5), np.sin((3.5 - 2 * np.pi) / 2) - np.sin(1.25), rtol=1e-6)


@pytest.mark.parametrize(
    "mass", [np.array([2.0, 1]), np.array([[2, 1j], [0, 1]]), scipy.sparse.csr_array(SX + 2 * SZ)]
)
def test_a_mass_matrix(mass):
    dense = np.diag(mass) if mass.ndim == 1 else mass @ np.eye(2)
    solution = pb.ode.solve(lambda t, y, _: -1j * SX @ y, UP, [0.0, 1.0], mass=mass, rtol=1e-9)
    assert_allclose(
        solution.y_end, scipy.linalg.expm(np.linalg.solve(dense, -1j * SX)) @ UP, atol=1e-7
    )


def test_a_steady_state():
    driven = lambda w: pb.ode.steady_state(lambda t, z, _: 1 - (1 + 1j * w) * z, 0j)
    assert_allclose(pb.jvp(driven, (2.0,), (1.0,)), [1 / (1 + 2j), -1j / (1 + 2j) ** 2], rtol=1e-5)


def test_scipys_call():
    def turned(w):
        quarter = lambda t, y: y[0].real
        return pb.ode.solve_ivp(lambda t, y: [1j * w * y[0]], (0, 2), [1 + 0j], events=quarter)

    result = turned(1.0)
    assert_allclose(result.y[0], np.exp(1j * result.t), atol=1e-5)
    assert_allclose(result.y_events[0], [[1j]], atol=1e-5)
    assert_allclose(pb.grad(lambda w: turned(w).y[0, -1].imag)(1.0), 2 * np.cos(2), rtol=1e-4)
    ends = lambda w: turned(w).y[0, -1] + turned(w).y_events[0][0][0]
    assert_allclose(pb.jit(ends)(1.0), np.exp(2j) + 1j, atol=1e-5)
    assert_allclose(pb.vmap(ends)(np.array([1.0, 2])), np.exp([2j, 4j]) + 1j, atol=1e-4)


def test_one_part_of_a_product_in_a_right_hand_side():
    """The other part's cotangent is a constant, which must not pass for the whole result."""
    end = lambda slope: lambda y0: pb.ode.solve(slope, y0, [0.0, 0.4]).y_end.sum()
    ours = end(lambda t, y, _: pb.cumprod(y + 0.3j * y).imag)
    expanded = end(lambda t, y, _: [0.3 * y[0], 0.6 * y[0] * y[1]])
    start = np.array([0.5, -0.9])
    assert_allclose(pb.grad(ours)(start), pb.grad(expanded)(start))

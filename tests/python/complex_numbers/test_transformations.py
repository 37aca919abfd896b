"""Complex values through each transformation, branch, loop and custom rule."""

import cmath

import numpy as np
import pytest
from numpy.testing import assert_allclose

import pullback as pb

Z = np.array([1 + 2j, -0.5j, 0.3 - 1j])
X = np.array([0.5, -1.0, 2.0])


def test_the_gradient_points_uphill_in_any_tree():
    f = lambda p: abs(p["z"] - 1j) ** 2 + pb.sum((p["x"] * p["w"]).imag)
    for mode in (pb.grad(f), pb.jit(pb.grad(f))):
        slopes = mode({"z": 3 + 4j, "x": X, "w": Z.astype(np.complex64)})
        assert_allclose(slopes["z"], 6 + 6j)
        assert_allclose(slopes["x"], Z.imag)
        assert_allclose(slopes["w"], 1j * X)
        assert [slopes[name].dtype for name in "zxw"] == [complex, float, np.complex64]


def test_reverse_mode_multiplies_by_the_conjugate_transpose():
    a = np.outer(Z, X + 1j) + np.eye(3)
    assert_allclose(pb.jvp(lambda z: a @ z, (Z,), (X,))[1], a @ X)
    assert_allclose(pb.vjp(lambda z: a @ z, Z)[1](Z)[0], a.conj().T @ Z)


@pytest.mark.parametrize("jacobian", [pb.jacfwd, pb.jacrev])
def test_jacobians(jacobian):
    blocks = jacobian(lambda x, s: (s * x, pb.exp(1j * s * x)), (0, 1))(X, 2.0)
    assert_allclose(blocks[0][1], X)
    assert_allclose(blocks[1][0], np.diag(2j * np.exp(2j * X)))
    assert_allclose(blocks[1][1], 1j * X * np.exp(2j * X))
    by_z, by_s = jacobian(lambda z, s: s * abs(z) ** 2, (0, 1))(Z, 3.0)
    assert_allclose(by_z, np.diag(6 * Z))
    assert_allclose(by_s, abs(Z) ** 2)
    with pytest.raises(TypeError, match="two matrices.*holomorphic"):
        jacobian(pb.exp)(Z)
    assert_allclose(jacobian(lambda x: pb.exp(Z + x))(np.zeros(3)), np.diag(np.exp(Z)))


def test_a_hessian_times_a_vector():
    # |z|^4 has the gradient 4 |z|^2 z.
    expected = 8 * (Z.conj() * 1j).real * Z + 4 * abs(Z) ** 2 * 1j
    assert_allclose(pb.hvp(lambda z: pb.sum(abs(z) ** 4), (Z,), (1j + 0 * Z,)), expected)


def test_check_grads_finds_a_wrong_convention():
    @pb.custom_vjp
    def cube(z):
        return z**3

    cube.defvjp(lambda z: (z**3, z), lambda z, y_bar: (y_bar * pb.conj(3 * z**2),))
    pb.check_grads(cube, (Z,), order=2)
    assert_allclose(pb.jit(pb.grad(lambda z: cube(z).real.sum()))(Z), np.conj(3 * Z**2))
    cube.defvjp(lambda z: (z**3, z), lambda z, y_bar: (y_bar * 3 * z**2,))
    with pytest.raises(AssertionError, match=r"\.(real|imag)"):
        pb.check_grads(cube, (Z,))


def test_a_forward_rule_around_a_callback():
    @pb.custom_jvp
    def exp(z):
        return pb.callback(np.exp, z, z)

    exp.defjvp(lambda primals, tangents: (exp(*primals), exp(*primals) * tangents[0]))
    f = pb.grad(lambda x: exp(1j * x).imag)
    assert_allclose(pb.jit(pb.vmap(f))(X), np.cos(X))
    assert_allclose(pb.grad(f)(0.5), -np.sin(0.5))


def test_members_may_share_one_part():
    f = lambda x, z: (pb.make_complex(x, 2.0), z, 1j)
    own, shared, constant = pb.vmap(f, (0, None), (0, None, 0))(X, Z)
    assert_allclose(own, X + 2j)
    assert_allclose(shared, Z)
    assert_allclose(constant, [1j] * 3)


def test_a_python_number_becomes_complex_in_a_carry_or_a_branch():
    def f(z):
        total, partial = pb.scan(lambda c, x: (c + x, c * x), 0, z)
        turned = pb.while_loop(lambda c: abs(c) < 5, lambda c: c * z[0], 1.0)
        chosen = pb.cond(total.real > 0, lambda w: w[1], lambda w: 0.0, z)
        return total + partial[-1] + turned + pb.checkpoint(pb.exp)(chosen)

    exact = lambda z: z.sum() + (z[0] + z[1]) * z[2] + z[0] ** 3 + np.exp(z[1])
    start = Z * [0.9, 1, 1]
    slopes = [
        1 + start[2] + 3 * start[0] ** 2,
        1 + start[2] + np.exp(start[1]),
        1 + start[:2].sum(),
    ]
    for mode in (lambda g: g, pb.jit, lambda g: pb.jit(g, shapes=[("n",)])):
        assert_allclose(mode(f)(start), exact(start))
        assert_allclose(mode(pb.grad(lambda z: f(z).real))(start), np.conj(slopes))
    assert_allclose(pb.vmap(f)(np.stack([start, start])), [exact(start)] * 2)


def test_a_nan_in_either_part_is_found():
    with pb.debug_nans(), pytest.raises(FloatingPointError, match="log"):
        pb.jit(lambda x: pb.make_complex(x, pb.log(x)))(-1.0)


def test_plain_python():
    @pb.traceable
    def reflection(n):
        ratio, layers = 0.0, np.zeros(3, dtype=complex)
        for k in range(3):
            layers[k] = cmath.sqrt(n * n - 1.5 * k) if n > 0 else 1j
            ratio = (ratio + layers[k]) / (1 + ratio * complex(n, k))
        layers *= cmath.rect(2, n)
        return abs(ratio) + cmath.phase(ratio) + layers.imag.sum() + np.real(layers)[1]

    step = 1e-6
    value, slope = pb.jit(pb.value_and_grad(reflection))(1.4)
    assert_allclose(value, reflection(1.4))
    assert_allclose(
        slope, (reflection(1.4 + step) - reflection(1.4 - step)) / (2 * step), rtol=1e-7
    )


def test_plain_python_drops_no_part():
    @pb.traceable
    def stored(x):
        table = np.zeros(2)
        table[0] = 1j * x
        return table.sum()

    @pb.traceable
    def written_through(x):
        z = np.ones(2, dtype=complex) * x
        z.imag[0] = x
        return abs(z).sum()

    with pytest.raises(TypeError, match="imaginary"):
        pb.grad(stored)(1.0)
    with pytest.raises(pb.TraceError):
        pb.grad(written_through)(1.0)


def test_a_real_branch_joins_a_complex_one():
    step = lambda c, z: (pb.cond(z.real > 0, lambda: c + 1j * z, lambda: c + abs(z)), None)
    assert_allclose(pb.scan(step, 0, Z)[0], 1j * (Z[0] + Z[2]) + 0.5)

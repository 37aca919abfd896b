"""Jacobians and Hessians, against closed forms."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import pullback as pb

each_mode = pytest.mark.parametrize("jacobian", [pb.jacfwd, pb.jacrev])


def scaled(x):
    return x * pb.sum(x * x)


def jacobian_of_scaled(x):
    return np.eye(len(x)) * (x @ x) + 2 * np.outer(x, x)


@each_mode
def test_a_block_has_the_axes_of_the_result_and_then_the_argument(jacobian):
    a, x = np.arange(8.0).reshape(4, 2), np.ones((2, 3))
    assert_allclose(jacobian(lambda x: a @ x)(x), np.einsum("ik,jl->ijkl", a, np.eye(3)))


@each_mode
def test_trees_and_several_arguments(jacobian):
    def f(p, label, s, *, shift):
        return {"line": p["w"] * s + p["b"] + shift, "total": pb.sum(p["w"]), label: 1.0}

    w = np.array([2.0, 3.0])
    blocks = jacobian(f, argnums=(0, 2))({"w": w, "b": 1.0}, "one", 5.0, shift=1)
    assert list(blocks) == ["line", "total", "one"]
    expected = [5 * np.eye(2), [1, 1], w, [1, 1], 0, 0, [0, 0], 0, 0]
    for block, wanted in zip(pb.tree.leaves(blocks), expected, strict=True):
        assert block.shape == np.shape(wanted)
        assert_allclose(block, wanted)


@each_mode
def test_one_trace_serves_every_size(jacobian):
    both = pb.jit(jacobian(lambda x, y: (scaled(x), y * y), (0, 1)), shapes=[("n",), ("m", 2)])
    for n, m in [(3, 1), (0, 2), (1, 0), (0, 0), (5, 3)]:
        x, y = np.arange(1.0, n + 1), np.arange(2.0 * m).reshape(m, 2)
        (xx, xy), (yx, yy) = both(x, y)
        assert_allclose(xx, jacobian_of_scaled(x))
        assert (xy.shape, yx.shape) == ((n, m, 2), (m, 2, n))
        assert_allclose(yy, np.diag(2 * y.ravel()).reshape(m, 2, m, 2))


@each_mode
def test_empty_arrays_and_trees(jacobian):
    assert jacobian(scaled)(np.zeros(0)).shape == (0, 0)
    assert jacobian(lambda x: pb.sum(x) + pb.ones(2))(np.zeros((3, 0))).shape == (2, 3, 0)
    assert jacobian(lambda p: pb.ones(2))({}) == {}
    assert jacobian(lambda x: ())(1.0) == ()


@each_mode
def test_the_function_runs_once_on_numbers(jacobian):
    calls = []

    def f(x):
        calls.append(x)
        return (x * x if x[0] > 0 else -x), {"first": x[0], "note": "kept"}

    block, aux = jacobian(f, has_aux=True)(np.array([1.0, 2.0], np.float32))
    assert (len(calls), block.dtype, aux["note"], float(aux["first"])) == (1, np.float32, "kept", 1)
    assert_allclose(block, np.diag([2, 4]))


@each_mode
def test_gathers(jacobian):
    assert_allclose(jacobian(lambda x: x[[2, 2, 0]])(np.ones(3)), np.eye(3)[[2, 2, 0]])


@pytest.mark.parametrize("outer", [pb.jacfwd, pb.jacrev])
@pytest.mark.parametrize("inner", [pb.jacfwd, pb.jacrev])
def test_every_nesting_with_vmap_and_jit(outer, inner):
    xs = np.array([[1.0, 2.0], [-3.0, 0.5]])
    f = lambda x: pb.sum(x * x) ** 2 / 4
    expected = np.stack([jacobian_of_scaled(x) for x in xs])
    for second in (outer(inner(f)), outer(pb.jit(inner(f))), pb.jit(outer(inner(pb.jit(f))))):
        assert_allclose(pb.vmap(second)(xs), expected)
    assert_allclose(pb.jit(pb.vmap(outer(inner(f))))(xs), expected)
    assert_allclose(np.einsum("bibj->bij", outer(pb.vmap(inner(f)))(xs)), expected)


def test_hessian_and_its_product():
    f = lambda x, s: s**2 * pb.sum(x**3)
    x, v = np.array([1.0, 2.0]), np.array([1.0, -1.0])
    (xx, xs), (sx, ss) = pb.hessian(f, (0, 1))(x, 3.0)
    assert_allclose(xx, np.diag(54 * x))
    assert_allclose([xs, sx], [18 * x**2] * 2)
    assert_allclose(ss, 18)
    assert_allclose(pb.hvp(lambda x: f(x, 3.0), (x,), (v,)), 54 * x * v)
    along_x, along_s = pb.hvp(f, (x, 3.0), (v, None))
    assert_allclose([*along_x, along_s], [*(54 * x * v), 18 * x**2 @ v])
    assert pb.hessian(lambda x: x**2 * pb.ones(3))(1.0).shape == (3,)


@each_mode
def test_what_has_no_jacobian_is_refused(jacobian):
    with pytest.raises(pb.TraceError, match="only floats"):
        jacobian(scaled)(np.arange(3))
    with pytest.raises(pb.TraceError, match=r"result 0 .* bool.*test_jacobians\.py"):
        jacobian(lambda x: x > 0)(1.0)
    with pytest.raises(TypeError, match="must return arrays"):
        jacobian(lambda x: (x, "label"))(1.0)
    with pytest.raises(ValueError, match="argnums"):
        jacobian(scaled, 1)(np.ones(2))

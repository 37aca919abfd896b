"""The bridge to JAX, against closed forms and JAX's own rules."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose

import pullback as pb
from pullback.interop import to_jax

jax.config.update("jax_enable_x64", True)

TIMES = np.array([0.5, 1.0, 2.0])
X = np.linspace(-1, 2, 12).reshape(4, 3)
W = np.array([0.3, -0.8, 1.1])


def assert_trees_close(actual, expected, rtol=1e-9):
    assert jax.tree.structure(actual) == jax.tree.structure(expected)
    for a, b in zip(jax.tree.leaves(actual), jax.tree.leaves(expected), strict=True):
        assert (a.dtype, a.shape) == (b.dtype, b.shape)
        assert_allclose(a, b, rtol=rtol, atol=1e-12)


def wave(xp, x, w):
    return xp.sin(x @ w) * w[0]


OURS = to_jax(lambda x, w: wave(pb, x, w))


def scanned(f):
    return lambda w: jax.lax.scan(lambda total, x: (total + f(x, w), None), 0.0, X.repeat(6, 0))[0]


USES = {
    "value": lambda f: f(X[0], W),
    "grad": lambda f: jax.grad(f, (0, 1))(X[0], W),
    "jit of grad": lambda f: jax.jit(jax.value_and_grad(f, 1))(X[0], W),
    "grad of jit": lambda f: jax.grad(jax.jit(f))(X[0], W),
    "vmap": lambda f: jax.vmap(f, (1, None))(X.T, W),
    "vmap of vmap": lambda f: jax.jit(jax.vmap(jax.vmap(f, (0, None)), (None, 0)))(X, X[:2]),
    "vmap of grad": lambda f: jax.jit(jax.vmap(jax.grad(f, 1), (0, None)))(X, W),
    "grad of vmap": lambda f: jax.grad(lambda w: jax.vmap(f, (0, None))(X, w).sum())(W),
    "jacfwd": lambda f: jax.jacfwd(f)(X[0], W),
    "jacrev": lambda f: jax.jacrev(f)(X[0], W),
    "hessian": lambda f: jax.jit(jax.hessian(f, 1))(X[0], W),
    "grad of grad": lambda f: jax.grad(lambda w: jax.grad(f)(X[0], w)[0])(W),
    "grad of a long scan": lambda f: jax.grad(scanned(f))(W),
    "checkpoint": lambda f: jax.grad(jax.checkpoint(f))(X[0], W),
}


@pytest.mark.parametrize("use", USES.values(), ids=USES)
def test_it_transforms_as_the_same_function_in_jax_does(use):
    assert_trees_close(use(OURS), use(jax.jit(lambda x, w: wave(jnp, x, w))))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_trees_integers_and_plain_values(dtype):
    def f(xp, p, rows, scale, power):
        picked = p["x"][0][rows]
        return {"y": xp.sum(scale * picked**power * p["w"]), "best": xp.argmax(picked)}

    def value_and_grad(g):
        def loss(p, rows, scale):
            out = g(p, rows, scale=scale, power=2)
            return out["y"], out

        p = {"x": [W.astype(dtype)], "w": dtype(1.5)}
        return jax.jit(jax.value_and_grad(loss, (0, 2), has_aux=True))(p, np.array([2, 0, 2]), 0.1)

    ours = value_and_grad(to_jax(lambda *args, **kwargs: f(pb, *args, **kwargs)))
    assert_trees_close(ours, value_and_grad(lambda *args, **kwargs: f(jnp, *args, **kwargs)), 1e-6)


def test_float64_inside_is_float32_outside_by_default():
    f = to_jax(lambda x: pb.sum(x.astype(pb.float64) * W))
    with jax.enable_x64(False):
        value, gradient = jax.jit(jax.value_and_grad(f))(jnp.ones(3))
        assert_trees_close((value, gradient), (jnp.asarray(W.sum()), jnp.asarray(W)), 1e-6)


@pytest.mark.parametrize("compiled", [lambda f: f, jax.jit], ids=["eager", "jit"])
def test_the_backward_pass_does_not_solve_again(decay, compiled):
    f = to_jax(decay)
    both = jax.value_and_grad(lambda rate: f(rate, TIMES).sum())
    exact = lambda rate: (np.exp(-rate * TIMES).sum(-1), (-TIMES * np.exp(-rate * TIMES)).sum(-1))
    assert_allclose(compiled(both)(0.7), exact(0.7), rtol=1e-8)
    assert decay.calls == 1
    rates = np.array([0.2, 0.9])
    assert_allclose(compiled(jax.vmap(both))(rates), exact(rates[:, None]), rtol=1e-8)
    assert decay.calls == 1 + len(rates)


def test_each_backward_pass_gets_its_own_residuals():
    f, points = to_jax(pb.sin), np.linspace(0, 3, 40)
    backs = [jax.vjp(f, x)[1] for x in points]
    assert_allclose([back(1.0)[0] for back in backs + backs], np.tile(np.cos(points), 2))


def test_donating_a_result_changes_nothing_else():
    constant = pb.arange(64.0)
    f = to_jax(lambda x: constant)
    jax.jit(lambda y: y + 1, donate_argnums=0)(f(1.0)).block_until_ready()
    assert constant.tolist() == f(1.0).tolist() == list(range(64))


def test_errors_keep_their_message():
    f = to_jax(pb.linalg.cholesky)
    with pytest.raises(pb.linalg.LinAlgError, match="not positive definite"):
        f(-np.eye(2))
    with pytest.raises(jax.errors.JaxRuntimeError, match="not positive definite"):
        jax.jit(f)(-np.eye(2)).block_until_ready()
    with pytest.raises(pb.ShapeError, match="depends on the data"):
        to_jax(lambda x: x[x > 0])(W)


@pytest.mark.parametrize("page", ["bridges.md", "coming-from.md"])
def test_docs(run_docs, page):
    run_docs(page, "jax")

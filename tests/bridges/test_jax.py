"""The bridge to JAX, against closed forms and JAX's own rules."""

import textwrap
import types

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose

import pullback as pb
from host.process import run
from pullback.interop import to_jax

jax.config.update("jax_enable_x64", True)
jax.config.update("jax_num_cpu_devices", 2)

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


def sharded(f, check=True):
    """The sum over the rows of `x`, which two devices divide. They share `w`."""
    mesh = jax.make_mesh((2,), ("i",), axis_types=(jax.sharding.AxisType.Auto,))
    specs = {"in_specs": (jax.P("i"), jax.P()), "out_specs": jax.P("i"), "check_vma": check}
    return lambda x, w: jax.shard_map(f, mesh=mesh, **specs)(x, w).sum()


def spread(x, kind):
    mesh = jax.make_mesh((2,), ("i",), axis_types=(getattr(jax.sharding.AxisType, kind),))
    return jax.device_put(x, jax.NamedSharding(mesh, jax.P("i")))


def summed(f):
    return lambda x, w: f(x, w).sum()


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
    "linearize": lambda f: jax.jit(jax.linearize(f, X, W)[1])(X, W),
    "cond": lambda f: jax.grad(lambda w: jax.lax.cond(w[0] > 0, f, jnp.dot, X[0], w))(W),
    "no rows": lambda f: jax.jit(jax.value_and_grad(summed(f), (0, 1)))(X[:0], W),
    "grad of shard_map": lambda f: jax.grad(sharded(f), (0, 1))(X, W),
    "jit of grad of shard_map": lambda f: jax.jit(jax.grad(sharded(f), (0, 1)))(X, W),
    "unchecked shard_map": lambda f: jax.jit(jax.grad(sharded(f, False), (0, 1)))(X, W),
    "hessian of shard_map": lambda f: jax.jit(jax.hessian(sharded(f), 1))(X, W),
    "shard_map of vmap": lambda f: jax.jit(jax.grad(sharded(jax.vmap(f, (0, None))), 1))(X, W),
    "shard_map of grad": lambda f: jax.jit(sharded(jax.grad(summed(f))))(X, W),
    "shard_map of a shared grad": lambda f: jax.jit(sharded(jax.grad(summed(f), 1)))(X, W),
    "pmap of grad": lambda f: jax.pmap(jax.grad(f, 1), in_axes=(0, None))(X[:2], W),
    "grad of pmap": lambda f: jax.grad(summed(jax.pmap(f, in_axes=(0, None))), 1)(X[:2], W),
    "sharded rows": lambda f: jax.jit(jax.grad(summed(f), (0, 1)))(spread(X, "Auto"), W),
    "explicit sharding": lambda f: jax.jit(jax.grad(summed(f)))(spread(X, "Explicit"), W),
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


def test_an_integer_is_never_wrapped():
    f = to_jax(lambda n: n.astype(pb.int64) * 10**9)
    with jax.enable_x64(False):
        assert f(np.int64(2)) == jax.jit(f)(2) == 2 * 10**9
        with pytest.raises(pb.Error, match="a result holds 3000000000.*jax_enable_x64"):
            f(np.int64(3))
        with pytest.raises(Exception, match="a result holds -3000000000"):
            jax.jit(f)(-3).block_until_ready()
        with pytest.raises(pb.Error, match="an argument holds 4294967297"):
            f(np.array([1, 2**32 + 1]))


def prints(script, **environment):
    done = run(f"import jax, numpy as np, pullback as pb\n{textwrap.dedent(script)}", **environment)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def test_one_core_is_enough_and_float64_may_be_one_threads_choice():
    script = """
        import faulthandler, os
        faulthandler.dump_traceback_later(200, exit=True)
        os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
        f = pb.interop.to_jax(lambda x: pb.sum(x * (1 + 2.0**-40)))
        with jax.enable_x64(True):
            slope = jax.jit(jax.grad(lambda x: f(x @ x)))
            slopes = [slope(jax.numpy.ones((512, 512)) * i) for i in range(10)]
        print(all(np.all(np.array(g) == 1024 * i * (1 + 2.0**-40)) for i, g in enumerate(slopes)))
    """
    assert prints(script) == "True"


def test_subnormal_numbers_survive_on_xlas_threads_and_afterwards():
    script = """
        round_trip = lambda x: pb.log(pb.exp(x))
        x = np.full(1_000_000, -90, np.float32)
        for f in (jax.jit(pb.interop.to_jax(round_trip)), pb.jit(round_trip)):
            print(np.allclose(f(x), x), np.allclose(f(x[:3]), x[:3]))
    """
    assert prints(script, PULLBACK_NUM_THREADS="2").split() == ["True"] * 4


@pytest.mark.parametrize("transform", [jax.grad, jax.jit, jax.jacfwd])
def test_a_captured_tracer_is_refused(transform):
    with pytest.raises(pb.TraceError, match="captures a tensor.*argument.*test_jax.py"):
        transform(lambda w: to_jax(lambda x: x * w)(3.0))(2.0)


def test_a_name_that_becomes_a_tracer_is_refused():
    model = types.SimpleNamespace(w=jnp.asarray(2.0))
    f = to_jax(lambda x: x * model.w)

    def loss(w):
        model.w = w
        return f(3.0) + w * w

    assert f(3.0) == 6
    assert loss(jnp.asarray(4.0)) == 28
    with pytest.raises(pb.TraceError, match="captures a tensor"):
        jax.grad(loss)(2.0)


def test_what_changes_is_traced_again_and_nothing_else():
    class Model:
        rate = 1.0

    traces, data, model = [], np.ones(3), Model()
    f = to_jax(lambda x, model: traces.append(x.shape) or model.rate * pb.sum(data * x))
    assert f(1.0, model) == f(1.0, model) == 3
    data[0] = 5
    assert f(1.0, model) == 7
    model.rate = 2.0
    assert f(1.0, model) == f(1.0, model) == 14
    assert len(traces) == 3


def test_a_mask_is_not_dropped():
    with pytest.raises(pb.Error, match="mask"):
        to_jax(pb.sum)(np.ma.masked_less(W, 0))


def test_a_captured_array_is_a_constant():
    w = jnp.asarray(W)
    assert_allclose(jax.jit(jax.grad(to_jax(lambda x: pb.sum(x * w))))(X[0]), W)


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


def test_complex_arrays_have_jaxs_gradient():
    z = W + 1j * TIMES
    f = lambda xp: lambda z, x: xp.exp(x * z) * xp.conj(z)
    loss = lambda f: lambda z, x: jnp.sum(jnp.imag((2 + 1j) * f(z, x)))
    ours, theirs = to_jax(f(pb)), f(jnp)
    assert_trees_close(
        jax.jit(jax.grad(loss(ours), (0, 1)))(z, 0.7), jax.grad(loss(theirs), (0, 1))(z, 0.7)
    )
    assert_allclose(jax.grad(to_jax(pb.sin), holomorphic=True)(1 + 2j), np.cos(1 + 2j))

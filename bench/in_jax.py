"""The workloads of `in_pullback` in JAX, with Diffrax and Optax."""

import functools
from collections.abc import Callable
from typing import Any

import diffrax
import jax
import jax.numpy as jnp
import optax

import models
from models import Call, Ode

jax.config.update("jax_enable_x64", True)


def _timed(f: Callable[..., Any], *args: Any) -> Call:
    arrays = jax.tree.map(jnp.asarray, args)
    return lambda: jax.block_until_ready(f(*arrays))


def _solve(field: Any, y0: Any, ts: Any, args: Any, stiff: bool, rtol: float) -> Any:
    # As many checkpoints as steps, so that nothing is recomputed: Diffrax's fastest reverse mode.
    room = 1 if rtol >= models.RTOL else 8
    return diffrax.diffeqsolve(
        diffrax.ODETerm(field),
        diffrax.Kvaerno5() if stiff else diffrax.Dopri5(),
        *(ts[0], ts[-1], None, jnp.asarray(y0), args),
        saveat=diffrax.SaveAt(ts=ts),
        stepsize_controller=diffrax.PIDController(rtol, rtol * models.ATOL / models.RTOL),
        max_steps=4096 * room,
        adjoint=diffrax.RecursiveCheckpointAdjoint(room * (2048 if len(ts) > 100 else 256)),
    ).ys


def ode(model: Ode, members: int = 1, rtol: float = models.RTOL) -> Call:
    field = lambda t, y, p: jnp.stack(model.slopes(jnp, t, y, p))
    loss = lambda p: model.loss(jnp, _solve(field, model.y0, model.ts, p, model.stiff, rtol))
    if members == 1:
        return _timed(jax.jit(jax.grad(loss)), model.parameters)
    return _timed(jax.jit(jax.vmap(jax.grad(loss))), model.population(members))


def neural_ode() -> Call:
    weights, y0 = models.neural_ode_data()
    field = lambda _t, y, w: models.mlp(jnp, w, y)
    loss = lambda w: jnp.mean(_solve(field, y0, models.NEURAL_TS, w, False, models.RTOL) ** 2)
    return _timed(jax.jit(jax.grad(loss)), weights)


def cholesky(n: int) -> Call:
    pull_back = jax.jit(lambda a, cotangent: jax.vjp(jnp.linalg.cholesky, a)[1](cotangent)[0])
    return _timed(pull_back, models.positive_definite(n), models.lower_triangle(n))


def small_cholesky() -> Call:
    gradient = jax.jit(jax.grad(lambda a, weights: jnp.sum(jnp.linalg.cholesky(a) * weights)))
    return _timed(gradient, models.positive_definite(20_000, 8), models.lower_triangle(8))


def _gp_gradient() -> Any:
    solve = functools.partial(jax.scipy.linalg.solve_triangular, lower=True)
    return jax.jit(jax.grad(functools.partial(models.gp_loss, jnp, solve)))


def gp(n: int) -> Call:
    return _timed(_gp_gradient(), models.GP_PARAMETERS, *models.gp_data(n))


def ragged_gp() -> Call:
    gradient, data = _gp_gradient(), [models.gp_data(n) for n in models.RAGGED_SIZES]
    return lambda: jax.block_until_ready(
        sum(gradient(models.GP_PARAMETERS, *each) for each in data)
    )


def chain() -> Call:
    gradient = jax.jit(jax.grad(functools.partial(models.chain_loss, jnp)))
    return _timed(gradient, *models.chain_data())


def mlp() -> Call:
    adam = optax.adam(1e-3)
    weights, x = jax.tree.map(jnp.asarray, models.mlp_data())
    state = [weights, adam.init(weights)]

    @functools.partial(jax.jit, donate_argnums=(0, 1))
    def update(weights: Any, moments: Any, x: Any) -> tuple[Any, Any, Any]:
        value, gradient = jax.value_and_grad(lambda w: jnp.mean(models.mlp(jnp, w, x) ** 2))(
            weights
        )
        change, moments = adam.update(gradient, moments)
        return value, optax.apply_updates(weights, change), moments

    def step() -> Any:
        value, *state[:] = jax.block_until_ready(update(*state, x))
        return value

    return step

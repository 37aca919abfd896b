"""The workloads in pullback."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

import models
import pullback as pb
from models import Call, Ode


def _read(result: Any) -> Any:
    """Takes the numbers as they are stored, so that no work is left outside the timing."""
    for part in result if isinstance(result, list) else [result]:
        stored = pb.sparse.slices(part)
        np.asarray(part if stored is None else stored.values)
    return result


def _timed(f: Callable[..., Any], *args: Any) -> Call:
    arrays = pb.tree.map(pb.asarray, args)
    return lambda: _read(f(*arrays))


def ode(model: Ode, members: int = 1, rtol: float = models.RTOL) -> Call:
    """The gradient through one solve, or through each of an ensemble."""

    def loss(p: pb.Array) -> Any:
        solution = pb.ode.solve(
            lambda t, y, p: model.slopes(pb, t, y, p),
            model.y0,
            model.ts,
            p,
            method="rodas5p" if model.stiff else "dopri5",
            rtol=rtol,
            atol=rtol * models.ATOL / models.RTOL,
        )
        return model.loss(pb, solution.ys)

    if members == 1:
        return _timed(pb.jit(pb.grad(loss)), model.parameters)
    return _timed(pb.jit(pb.vmap(pb.grad(loss))), model.population(members))


def neural_ode() -> Call:
    """The gradient in the weights of a right-hand side that is a network."""
    weights, y0 = models.neural_ode_data()

    def loss(w: list[pb.Array]) -> pb.Array:
        field = lambda _t, y, w: models.mlp(pb, w, y)
        solution = pb.ode.solve(field, y0, models.NEURAL_TS, w, rtol=models.RTOL, atol=models.ATOL)
        return pb.mean(solution.ys**2)

    return _timed(pb.jit(pb.grad(loss)), weights)


def cholesky(n: int) -> Call:
    """The factor and its reverse rule."""
    pull_back = pb.jit(lambda a, cotangent: pb.vjp(pb.linalg.cholesky, a)[1](cotangent)[0])
    return _timed(pull_back, models.positive_definite(n), models.lower_triangle(n))


def small_cholesky() -> Call:
    """The same for 20,000 matrices of 8 by 8."""
    gradient = pb.jit(pb.grad(lambda a, weights: pb.sum(pb.linalg.cholesky(a) * weights)))
    return _timed(gradient, models.positive_definite(20_000, 8), models.lower_triangle(8))


def _gp_gradient() -> Callable[..., Any]:
    solve = functools.partial(pb.linalg.solve_triangular, lower=True)
    return pb.grad(functools.partial(models.gp_loss, pb, solve))


def gp(n: int) -> Call:
    """The gradient of a Gaussian process's likelihood."""
    return _timed(pb.jit(_gp_gradient()), models.GP_PARAMETERS, *models.gp_data(n))


def ragged_gp() -> Call:
    """The same at fifty sizes."""
    gradient = pb.jit(_gp_gradient(), shapes=[(3,), ("n",), ("n",), ("n", "n")])
    data = [models.gp_data(n) for n in models.RAGGED_SIZES]
    return lambda: _read(sum(gradient(models.GP_PARAMETERS, *each) for each in data))


def chain(*rows: int) -> Call:
    """The gradient in a table that is multiplied and then gathered from."""
    gradient = pb.jit(pb.grad(functools.partial(models.chain_loss, pb)))
    return _timed(gradient, *models.chain_data(*rows))


def _training(loss: Callable[..., Any], params: Any, *data: Any, lazy: bool = False) -> Call:
    adam = pb.optim.Adam(params, lr=1e-3, lazy=lazy)
    value_and_grad = pb.jit(pb.value_and_grad(loss))

    def step(*arrays: pb.Array) -> Any:
        value, gradient = value_and_grad(adam.params, *arrays)
        adam.step(gradient)
        return value

    return _timed(step, *data)


def embed(*rows: int) -> Call:
    """A step of lazy Adam on a table."""
    return _training(functools.partial(models.embed_loss, pb), *models.embed_data(*rows), lazy=True)


def mlp() -> Call:
    """A step of Adam on a network."""
    return _training(lambda w, x: pb.mean(models.mlp(pb, w, x) ** 2), *models.mlp_data())


def eager() -> Call:
    """A gradient without `jit`."""
    return _timed(pb.grad(functools.partial(models.scalar_chain, pb)), 1.0)

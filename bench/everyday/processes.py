"""Gaussian processes and random fields: kernels, Cholesky factors and triangular solves."""

from typing import Any

import numpy as np
from numpy.random import Generator

from everyday.libraries import Library
from everyday.workload import Builder, Workload


def _matern(xp: Any, a: Any, b: Any, log_scales: Any) -> Any:
    """The Matérn 5/2 kernel between the rows of `a` and of `b`, from their differences."""
    a, b = a * xp.exp(-log_scales), b * xp.exp(-log_scales)
    squares = xp.sum((a[:, None, :] - b[None, :, :]) ** 2, axis=-1)
    r = xp.sqrt(5 * xp.maximum(squares, 1e-12))  # The root has no slope at 0.
    return (1 + r + r * r / 3) * xp.exp(-r)


def svgp(lib: Library, rng: Generator) -> Workload:
    """A whitened sparse variational GP with 256 inducing points, on 512 points of 8 inputs."""
    xp = lib.xp
    inducing, batch, inputs, batches_in_data = 256, 512, 8, 100

    def negative_elbo(params: Any, x: Any, y: Any) -> Any:
        z, log_scales, log_noise, mean, root = params
        factor = xp.linalg.cholesky(_matern(xp, z, z, log_scales) + 1e-5 * xp.eye(inducing))
        cross = lib.linalg.solve_triangular(factor, _matern(xp, z, x, log_scales), lower=True)
        root = xp.tril(root)
        variance = 1 - xp.sum(cross * cross, axis=0) + xp.sum((root.T @ cross) ** 2, axis=0)
        misfit = xp.sum(((y - cross.T @ mean) ** 2 + variance) * xp.exp(-log_noise) + log_noise)
        divergence = xp.sum(root**2) + mean @ mean - xp.sum(xp.log(xp.diagonal(root) ** 2))
        return 0.5 * (batches_in_data * misfit + divergence)

    x = rng.normal(size=(batch, inputs))
    root = np.eye(inducing) + 0.01 * rng.normal(size=(inducing, inducing))
    z, mean = rng.normal(size=(inducing, inputs)), rng.normal(size=inducing)
    params = [z, np.full(inputs, 0.7), np.array(-1.0), mean, root]
    return Workload(lib.grad(negative_elbo), params, x, np.sin(x.sum(axis=1)))


def ard_matern(lib: Library, rng: Generator) -> Workload:
    """An exact GP on 800 points, with a length scale for each of 8 inputs."""
    xp = lib.xp
    points, inputs = 800, 8

    def loss(params: Any, x: Any, y: Any) -> Any:
        log_scales, log_variance, log_noise = params
        signal = xp.exp(log_variance) * _matern(xp, x, x, log_scales)
        factor = xp.linalg.cholesky(signal + xp.exp(log_noise) * xp.eye(points))
        whitened = lib.linalg.solve_triangular(factor, y, lower=True)
        return 0.5 * whitened @ whitened + xp.sum(xp.log(xp.diagonal(factor)))

    x = rng.normal(size=(points, inputs))
    params = [np.full(inputs, 0.7), np.array(0.0), np.array(-2.0)]
    return Workload(lib.grad(loss), params, x, np.sin(x.sum(axis=1)))


def kernel_by_vmap(lib: Library, rng: Generator) -> Workload:
    """The Gram matrix of 600 points of 3 inputs, made by mapping a scalar kernel twice."""
    xp = lib.xp
    points, inputs = 600, 3

    def loss(params: Any, x: Any, weights: Any) -> Any:
        scales, log_variance = params
        kernel = lambda a, b: xp.exp(log_variance - 0.5 * xp.sum(((a - b) / scales) ** 2))
        row = lambda a: lib.vmap(lambda b: kernel(a, b))(x)
        return xp.sum(weights * lib.vmap(row)(x))

    x, weights = rng.normal(size=(points, inputs)), rng.normal(size=(points, points))
    return Workload(lib.grad(loss), [np.ones(inputs), np.array(0.1)], x, weights)


def laplace_gmrf(lib: Library, rng: Generator) -> Workload:
    """Laplace's approximation for Poisson counts on a 20 by 20 field, with dense factors."""
    xp = lib.xp
    side, newton_steps = 20, 4
    cells = side**2

    def log_det(matrix: Any) -> Any:
        return 2 * xp.sum(xp.log(xp.diagonal(xp.linalg.cholesky(matrix))))

    def loss(params: Any, laplacian: Any, counts: Any) -> Any:
        log_scale, log_shift, intercept = params
        precision = xp.exp(log_scale) * (laplacian + xp.exp(log_shift) * xp.eye(cells))

        def newton(field: Any, _: None) -> tuple[Any, None]:
            rate = xp.exp(intercept + field)
            factor = xp.linalg.cholesky(precision + xp.diag(rate))
            slope = precision @ field + rate - counts
            return field - lib.linalg.cho_solve((factor, True), slope), None

        mode, _ = lib.control.scan(newton, xp.zeros(cells), None, length=newton_steps)
        rate = xp.exp(intercept + mode)
        joint = 0.5 * mode @ precision @ mode + xp.sum(rate - counts * (intercept + mode))
        return joint + 0.5 * (log_det(precision + xp.diag(rate)) - log_det(precision))

    line = 2 * np.eye(side) - np.eye(side, k=1) - np.eye(side, k=-1)
    laplacian = np.kron(line, np.eye(side)) + np.kron(np.eye(side), line)
    params = [np.array(0.0), np.array(-1.0), np.array(1.0)]
    return Workload(lib.grad(loss), params, laplacian, rng.poisson(3, cells).astype(float))


WORKLOADS: dict[str, Builder] = {
    "svgp": svgp,
    "ard_matern": ard_matern,
    "kernel_by_vmap": kernel_by_vmap,
    "laplace_gmrf": laplace_gmrf,
}

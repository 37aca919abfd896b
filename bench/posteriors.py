"""Four posteriors, written once for pullback and for NumPyro."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np

from models import Call

CHAINS, DRAWS = 4, 1000
FILES = {"lynx": "lynx_hare.csv"}


@dataclass(frozen=True)
class Posterior:
    """A log density of one vector, whose first `positive` elements are."""

    log_density: Callable[[Any], Any]
    start: list[float]
    positive: int


def normal(lib: Any, x: Any, mean: Any, scale: Any) -> Any:
    """The log density of them all, without its constant."""
    return -lib.xp.sum(((x - mean) / scale) ** 2 / 2 + lib.xp.log(scale))


def schools(lib: Any, _folder: Path) -> Posterior:
    """The coaching effects in eight schools (Rubin, 1981), as multiples of their scale."""
    effects = np.array([28.0, 8, -3, 7, -1, 1, 18, 12])
    errors = np.array([15.0, 10, 16, 11, 9, 11, 10, 18])

    def log_density(p: Any) -> Any:
        scale, mean, z = p[0], p[1], p[2:]
        prior = normal(lib, z, 0, 1.0) + normal(lib, mean, 0, 5.0) - lib.xp.log1p(scale**2 / 25)
        return prior + normal(lib, effects, mean + scale * z, errors)

    return Posterior(log_density, [1.0] + [0.0] * 9, 1)


def logistic(lib: Any, _folder: Path) -> Posterior:
    """A regression on 4,000 rows, with 10 slopes and an intercept for each of 40 groups."""
    rng = np.random.default_rng(0)
    x, group = rng.normal(size=(4000, 10)), rng.integers(40, size=4000)
    truth = x @ rng.normal(0, 0.5, 10) + rng.normal(-0.5, 1, 40)[group]
    y = (rng.logistic(size=4000) < truth).astype(float)

    def log_density(p: Any) -> Any:
        scale, mean, slopes, levels = p[0], p[1], p[2:12], p[12:]
        score = x @ slopes + levels[group]
        prior = normal(lib, p[:12], 0, 2.0) + normal(lib, levels, mean, scale)
        return prior + lib.xp.sum(y * score - lib.xp.logaddexp(0.0, score))

    return Posterior(log_density, [1.0] + [0.0] * 11 + list(np.linspace(-1, 1, 40)), 1)


def gp(lib: Any, _folder: Path) -> Posterior:
    """The logarithms of a Gaussian process's variance, length and noise, on 50 points."""
    rng = np.random.default_rng(0)
    x = np.sort(rng.uniform(0, 10, 50))
    y, squares = np.sin(x) + rng.normal(0, 0.1, 50), np.subtract.outer(x, x) ** 2

    def log_density(p: Any) -> Any:
        variance, length, noise = lib.xp.exp(p)
        kernel = variance * lib.xp.exp(-squares / (2 * length**2)) + noise * np.eye(50)
        factor = lib.xp.linalg.cholesky(kernel)
        white = lib.solve_triangular(factor, y, lower=True)
        log_root = lib.xp.sum(lib.xp.log(lib.xp.diagonal(factor)))
        return normal(lib, p, 0, 2.0) + normal(lib, white, 0, 1.0) - log_root

    return Posterior(log_density, [0.0, 0.0, -2.0], 0)


def lynx(lib: Any, folder: Path) -> Posterior:
    """The Lotka-Volterra equations on the pelts of 1900 to 1920, with posteriordb's priors."""
    table = np.genfromtxt(folder / FILES["lynx"], delimiter=",", names=True, case_sensitive="lower")
    pelts, log = np.c_[table["hare"], table["lynx"]], lib.xp.log

    def slopes(y: Any, rates: Any) -> Any:
        return lib.xp.stack([rates[0] - rates[1] * y[1], rates[3] * y[0] - rates[2]]) * y

    def log_density(p: Any) -> Any:
        rates, first, noise = p[:4], p[4:6], p[6:]
        path = lib.solve(slopes, first, np.arange(len(pelts), dtype=float), rates)
        prior = normal(lib, rates, np.tile([1, 0.05], 2), np.tile([0.5, 0.05], 2))
        prior += normal(lib, log(p[4:]), np.repeat([np.log(10), -1], 2), 1.0)
        return prior - lib.xp.sum(log(p[4:])) + normal(lib, np.log(pelts), log(path), noise)

    return Posterior(log_density, [0.6, 0.03, 0.8, 0.03, *pelts[0], 0.3, 0.3], 8)


POSTERIORS = {f.__name__: f for f in (schools, logistic, gp, lynx)}
_TOLERANCES: dict[str, Any] = {"rtol": 1e-6, "atol": 1e-9}


def _in_pullback(name: str, folder: Path) -> Call:
    import pullback as pb

    def solve(f: Any, y0: Any, ts: Any, rates: Any) -> Any:
        return pb.ode.solve(lambda t, y, p: f(y, p), y0, ts, rates, **_TOLERANCES).ys

    lib = SimpleNamespace(xp=pb, solve=solve, solve_triangular=pb.linalg.solve_triangular)
    posterior = POSTERIORS[name](lib, folder)
    start = np.array(posterior.start)
    bounds = np.where(np.arange(len(start)) < posterior.positive, 0, -np.inf), None
    return lambda: (
        pb.infer.sample(
            posterior.log_density, start, bounds=bounds, chains=CHAINS, draws=DRAWS, seed=0
        ).draws
    )


def _in_numpyro(name: str, folder: Path) -> Call:
    os.environ["OPENBLAS_NUM_THREADS"] = "1"  # Its threads would compete with the chains.
    import numpyro

    numpyro.set_host_device_count(CHAINS)
    numpyro.enable_x64()
    import jax
    import jax.numpy as xp
    from jax.experimental.ode import odeint  # On this model it is faster than Diffrax.

    def solve(f: Any, y0: Any, ts: Any, rates: Any) -> Any:
        return odeint(lambda y, t, p: f(y, p), y0, ts, rates, mxstep=1000, **_TOLERANCES)

    lib = SimpleNamespace(xp=xp, solve=solve, solve_triangular=jax.scipy.linalg.solve_triangular)
    posterior = POSTERIORS[name](lib, folder)
    count, start = posterior.positive, np.array(posterior.start)
    start[:count] = np.log(start[:count])
    values = lambda u: xp.concatenate([xp.exp(u[..., :count]), u[..., count:]], axis=-1)
    potential = lambda u: -posterior.log_density(values(u)) - xp.sum(u[:count])

    def call() -> Any:
        kernel = numpyro.infer.NUTS(potential_fn=potential)
        run = numpyro.infer.MCMC(
            kernel, num_warmup=DRAWS, num_samples=DRAWS, num_chains=CHAINS, progress_bar=False
        )
        run.run(jax.random.key(0), init_params=np.tile(start, (CHAINS, 1)))
        return np.asarray(values(run.get_samples(group_by_chain=True)))

    return call


def sampler(tool: str, name: str, folder: Path) -> Call:
    """The call that gives the draws, with the axes (chain, draw, element)."""
    return (_in_pullback if tool == "pullback" else _in_numpyro)(name, folder)

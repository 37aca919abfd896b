"""Time series and signals. Most are long loops with a small state."""

from functools import partial
from typing import Any

import numpy as np
from numpy.random import Generator

from everyday.libraries import Function, Library
from everyday.workload import Builder, Workload
from models import Floats


def kalman(lib: Library, rng: Generator, *, states: int, sensors: int, steps: int) -> Workload:
    """A Kalman filter's likelihood, in its transition matrix and its noise levels."""
    xp = lib.xp

    def loss(params: Any, readout: Any, ys: Any) -> Any:
        transition, log_state_noise, log_sensor_noise = params
        state_noise = xp.diag(xp.exp(log_state_noise))
        sensor_noise = xp.diag(xp.exp(log_sensor_noise))

        def step(belief: Any, y: Any) -> tuple[Any, Any]:
            mean, covariance = belief
            factor = xp.linalg.cholesky(readout @ covariance @ readout.T + sensor_noise)
            surprise = lib.linalg.solve_triangular(factor, y - readout @ mean, lower=True)
            gain = lib.linalg.solve_triangular(factor, readout @ covariance, lower=True).T
            mean, covariance = mean + gain @ surprise, covariance - gain @ gain.T
            cost = 0.5 * surprise @ surprise + xp.sum(xp.log(xp.diagonal(factor)))
            return (transition @ mean, transition @ covariance @ transition.T + state_noise), cost

        _, costs = lib.control.scan(step, (xp.zeros(states), xp.eye(states)), ys)
        return xp.sum(costs)

    rotation, _ = np.linalg.qr(rng.normal(size=(states, states)))
    params = [0.9 * rotation, np.zeros(states), np.zeros(sensors)]
    readout, ys = rng.normal(size=(sensors, states)), rng.normal(size=(steps, sensors))
    return Workload(lib.grad(loss), params, readout, ys)


def _hidden_markov(
    lib: Library, rng: Generator, states: int, steps: int
) -> tuple[Function, list[Floats], Floats]:
    """The loss of one sequence, its parameters, and a sequence."""
    xp = lib.xp

    def loss(params: Any, ys: Any) -> Any:
        logits, means, log_spreads = params
        log_moves = lib.nn.log_softmax(logits, axis=1)
        log_emissions = -0.5 * ((ys[:, None] - means) * xp.exp(-log_spreads)) ** 2 - log_spreads

        def step(log_joint: Any, log_emission: Any) -> tuple[Any, None]:
            return lib.logsumexp(log_joint[:, None] + log_moves, axis=0) + log_emission, None

        log_joint, _ = lib.control.scan(step, xp.zeros(states), log_emissions)
        return -lib.logsumexp(log_joint)

    params = [rng.normal(size=(states, states)), rng.normal(size=states), np.zeros(states)]
    return loss, params, rng.normal(size=steps)


def hmm(lib: Library, rng: Generator, *, states: int, steps: int) -> Workload:
    """A hidden Markov model with Gaussian emissions, by the forward algorithm in logarithms."""
    loss, params, ys = _hidden_markov(lib, rng, states, steps)
    return Workload(lib.grad(loss), params, ys)


def many_hmms(lib: Library, rng: Generator) -> Workload:
    """The same with 4 states, mapped over 200 sequences of 200 steps."""
    sequence_loss, params, _ = _hidden_markov(lib, rng, states=4, steps=1)

    def loss(params: Any, sequences: Any) -> Any:
        return lib.xp.sum(lib.vmap(lambda ys: sequence_loss(params, ys))(sequences))

    return Workload(lib.grad(loss), params, rng.normal(size=(200, 200)))


def garch(lib: Library, rng: Generator) -> Workload:
    """The likelihood of GARCH(1, 1) over 100,000 steps."""
    xp = lib.xp

    def loss(weights: Any, returns: Any) -> Any:
        def step(variance: Any, y: Any) -> tuple[Any, Any]:
            following = weights[0] + weights[1] * y * y + weights[2] * variance
            return following, xp.log(variance) + y * y / variance

        _, costs = lib.control.scan(step, 1.0, returns)
        return xp.sum(costs)

    return Workload(lib.grad(loss), np.array([0.1, 0.1, 0.8]), rng.normal(size=100_000))


def small_gru(lib: Library, rng: Generator) -> Workload:
    """A gated recurrent unit of width 16, over one sequence of 2,000 steps."""
    xp = lib.xp
    width, inputs, steps = 16, 4, 2000

    def loss(params: Any, xs: Any) -> Any:
        gates, candidate = params

        def step(h: Any, x: Any) -> tuple[Any, Any]:
            update, reset = xp.split(lib.sigmoid(xp.concatenate([h, x]) @ gates), 2)
            h = (1 - update) * h + update * xp.tanh(xp.concatenate([reset * h, x]) @ candidate)
            return h, h[0]

        _, outputs = lib.control.scan(step, xp.zeros(width), xs)
        return xp.sum(outputs**2)

    params = [0.2 * rng.normal(size=(width + inputs, out)) for out in (2 * width, width)]
    return Workload(lib.grad(loss), params, rng.normal(size=(steps, inputs)))


def fir_filter(lib: Library, rng: Generator) -> Workload:
    """The energy of 20,000 samples convolved with 129 taps, in both the samples and the taps."""

    def energy(params: Any) -> Any:
        samples, taps = params
        return lib.xp.sum(lib.xp.convolve(samples, taps, mode="same") ** 2)

    return Workload(lib.grad(energy), [rng.normal(size=20_000), rng.normal(size=129)])


WORKLOADS: dict[str, Builder] = {
    "kalman_4": partial(kalman, states=4, sensors=2, steps=10_000),
    "kalman_8": partial(kalman, states=8, sensors=3, steps=2000),
    "kalman_30": partial(kalman, states=30, sensors=10, steps=800),
    "hmm_4": partial(hmm, states=4, steps=10_000),
    "hmm_12": partial(hmm, states=12, steps=5000),
    "many_hmms": many_hmms,
    "garch": garch,
    "small_gru": small_gru,
    "fir_filter": fir_filter,
}

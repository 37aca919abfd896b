"""The Kalman filter, against the joint density of a whole track."""

import numpy as np
from numpy.testing import assert_allclose
from scipy import linalg, stats

import kalman_noise as kalman
import pullback as pb


def joint_negative_log_density(noise, positions):
    """The positions are a linear map of the first state and the kicks, plus the sensor's errors."""
    steps = len(positions)
    motion, sensor = map(np.asarray, kalman.covariances(noise))
    effect = lambda lag: kalman.SENSOR @ np.linalg.matrix_power(kalman.MOTION, lag) * (lag >= 0)
    effects = np.block([[effect(i - j) for j in range(steps)] for i in range(steps)])
    causes = linalg.block_diag(kalman.PRIOR, *[motion] * (steps - 1))
    covariance = effects @ causes @ effects.T + np.kron(np.eye(steps), sensor)
    return -stats.multivariate_normal(cov=covariance).logpdf(positions.ravel())


def test_the_likelihood_and_its_gradient():
    positions, noise = kalman.simulate(12), kalman.TRUTH
    value, gradient = pb.value_and_grad(kalman.negative_log_likelihood)(noise, positions)
    assert_allclose(value, joint_negative_log_density(noise, positions), rtol=1e-10)
    for name, level in noise.items():
        below, above = (
            joint_negative_log_density({**noise, name: level + step}, positions)
            for step in (-1e-4, 1e-4)
        )
        assert_allclose(gradient[name], (above - below) / 2e-4, rtol=1e-5)


def test_the_fit_recovers_the_noise_within_its_errors():
    result = kalman.fit(kalman.simulate(2000))
    assert result.ok
    for name, truth in kalman.TRUTH.items():
        assert abs(result.params[name] - truth) < 3 * result.stderr[name] < 0.2 * truth

"""Fits the noise levels of a Kalman filter by maximum likelihood, through `scan` and `cholesky`.

A target drifts over a plane, pushed by random accelerations, and a sensor with correlated errors
reports its position. The track is simulated, so the estimates can be compared with the truth.
"""

import numpy as np

import pullback as pb

# The state is (x, y, x velocity, y velocity), and a step is one unit of time.
MOTION = np.kron([[1, 1], [0, 1]], np.eye(2))
KICKS = np.kron([[1 / 3, 1 / 2], [1 / 2, 1]], np.eye(2))  # The covariance of unit acceleration.
SENSOR = np.eye(2, 4)
PRIOR = 100 * np.eye(4)

TRUTH = {"acceleration": 0.2, "x_error": 1.0, "y_error": 2.0, "correlation": 0.6}
GUESS = {"acceleration": 1.0, "x_error": 0.3, "y_error": 0.3, "correlation": 0.0}
BOUNDS = (
    {"acceleration": 1e-3, "x_error": 1e-3, "y_error": 1e-3, "correlation": -0.99},
    {"acceleration": 10.0, "x_error": 10.0, "y_error": 10.0, "correlation": 0.99},
)


def covariances(noise: dict) -> tuple[pb.Array, pb.Array]:
    """Returns those of the motion and of the sensor."""
    x, y, correlation = noise["x_error"], noise["y_error"], noise["correlation"]
    sensor = pb.asarray([[x * x, correlation * x * y], [correlation * x * y, y * y]])
    return pb.asarray(KICKS) * noise["acceleration"] ** 2, sensor


def negative_log_likelihood(noise: dict, positions: pb.Array) -> pb.Array:
    """Runs the filter over the reported positions, of shape (steps, 2)."""
    motion_noise, sensor_noise = covariances(noise)

    def step(belief: tuple, position: pb.Array) -> tuple[tuple, pb.Array]:
        mean, covariance = belief
        factor = pb.linalg.cholesky(SENSOR @ covariance @ SENSOR.T + sensor_noise)
        surprise = pb.linalg.solve_triangular(factor, position - SENSOR @ mean, lower=True)
        gain = pb.linalg.solve_triangular(factor, SENSOR @ covariance, lower=True).T
        mean, covariance = mean + gain @ surprise, covariance - gain @ gain.T
        cost = surprise @ surprise / 2 + pb.sum(pb.log(pb.diagonal(factor))) + np.log(2 * np.pi)
        return (MOTION @ mean, MOTION @ covariance @ MOTION.T + motion_noise), cost

    return pb.sum(pb.scan(step, (np.zeros(4), PRIOR), positions)[1])


def simulate(steps: int, seed: int = 0) -> np.ndarray:
    """Returns the reported positions of one track."""
    rng = np.random.default_rng(seed)
    motion_noise, sensor_noise = map(np.asarray, covariances(TRUTH))
    states = [rng.multivariate_normal(np.zeros(4), PRIOR)]
    for kick in rng.multivariate_normal(np.zeros(4), motion_noise, steps - 1):
        states.append(MOTION @ states[-1] + kick)
    return np.array(states) @ SENSOR.T + rng.multivariate_normal(np.zeros(2), sensor_noise, steps)


def fit(positions: np.ndarray) -> pb.optim.Fit:
    """Returns the most likely noise levels, with their standard errors."""
    return pb.optim.minimize(negative_log_likelihood, GUESS, args=(positions,), bounds=BOUNDS)


def main() -> None:
    """Prints the estimates from one track."""
    result = fit(simulate(2000))
    for name, truth in TRUTH.items():
        estimate, error = float(result.params[name]), float(result.stderr[name])
        print(f"{name:>12}: {estimate:.3f} +- {error:.3f}   (truth {truth})")


if __name__ == "__main__":
    main()

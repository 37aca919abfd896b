"""Checks the r-GAN where the answer is known.

The model is y = (3 + 0.6 x1 + 0.6 x2, 3 + 0.8 x1 + 0.6 x2) and the prior is U(0, 2)^2. The model is
invertible, so the generator must find the box from which the observations come.
"""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

import pullback as pb
import rgan_command
from rgan import RGan, Settings

WEIGHTS = np.array([[0.6, 0.8], [0.6, 0.6]])
LOW, HIGH = np.array([0.85, 1.6]), np.array([1.45, 1.8])
POPULATION = 5000


def parameters(normalised: pb.Array) -> pb.Array:
    """Takes N(0, I) to the prior."""
    return 2 * pb.ndtr(normalised)


def outputs(x: pb.Array) -> pb.Array:
    """The linear model, for a batch."""
    return 3 + x @ WEIGHTS


def model(normalised: pb.Array) -> tuple[pb.Array, pb.Array]:
    """No member ever fails."""
    return outputs(parameters(normalised)), pb.ones(normalised.shape[0], pb.bool)


def train(settings: Settings, checkpoint: Path | None = None) -> dict[str, np.ndarray]:
    """Returns the parameters of the prior, the target and the trained generator."""
    prior_key, target_key, generator_key = pb.random.split(pb.random.key(100), 3)
    target = pb.random.uniform(target_key, (POPULATION, 2), minval=LOW, maxval=HIGH)
    gan = RGan(model, 2, outputs(target), settings)
    gan.train(checkpoint)
    return {
        "prior": np.asarray(parameters(pb.random.normal(prior_key, (POPULATION, 2)))),
        "target": np.asarray(target),
        "generated": np.asarray(parameters(gan.sample(generator_key, POPULATION))),
    }


def score(x: np.ndarray) -> tuple[float, np.ndarray]:
    """The share of the points in the box, and their standard deviations over the box's."""
    inside = np.all((x >= LOW) & (x <= HIGH), axis=1)
    return float(inside.mean()), x.std(axis=0) / ((HIGH - LOW) / np.sqrt(12))


def plot(populations: dict[str, np.ndarray]) -> Figure:
    """Draws the points against the box, and each coordinate's histogram."""
    figure = Figure(figsize=(12, 4), layout="constrained")
    plane, *margins = figure.subplots(1, 3)
    for name in ("prior", "generated"):
        plane.scatter(*populations[name][:1500].T, s=2, color=rgan_command.COLOURS[name])
    corners = np.array([LOW, [HIGH[0], LOW[1]], HIGH, [LOW[0], HIGH[1]]])
    plane.fill(*corners.T, fill=False, color=rgan_command.COLOURS["target"])
    plane.set(xlabel="x1", ylabel="x2", aspect="equal")
    rgan_command.histograms(margins, ["x1", "x2"], populations)
    margins[-1].legend()
    return figure


def main(settings: Settings, checkpoint: Path) -> Figure:
    """Trains, and reports how well the box was found."""
    populations = train(settings, checkpoint)
    inside, spreads = score(populations["generated"])
    print(f"{inside:.1%} of the generated points are in the box.")
    print(f"Their standard deviations are {spreads[0]:.2f} and {spreads[1]:.2f} times the box's.")
    return plot(populations)


if __name__ == "__main__":
    rgan_command.run(main, __doc__, "rgan_linear", Settings())

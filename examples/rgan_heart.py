"""Finds a population of hearts whose pressures are distributed as an observed population's are.

An r-GAN is trained through the 12-state heart model: each step solves and differentiates a batch of
hearts. The observations are simulated from a hypertensive population, whose parameters it never
sees. Ctrl-C saves the run, and the same command resumes it.
"""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

import heart_model
import pullback as pb
import rgan_command
from rgan import RGan, Settings

# The prior is lognormal about the model's defaults. For each parameter: the standard deviation of
# its logarithm, and then the target's mean and standard deviation in units of that.
FREE = {
    "left_ventricle.active_elastance": (0.2, 0.5, 0.6),
    "left_ventricle.passive_elastance": (0.2, 0.5, 0.6),
    "right_ventricle.active_elastance": (0.2, 0.8, 0.6),
    "ventricles.contraction": (0.12, -1.2, 0.5),
    "systemic_arteries.resistance": (0.2, 1.5, 0.5),
    "systemic_arteries.compliance": (0.2, -1.0, 0.6),
    "pulmonary_arteries.resistance": (0.2, 1.0, 0.6),
    "pulmonary_arteries.compliance": (0.2, -1.0, 0.6),
}
PRIOR_WIDTH, TARGET_MEAN, TARGET_WIDTH = np.array(list(FREE.values())).T
FEATURES = [
    "systemic systolic (mmHg)",
    "systemic diastolic (mmHg)",
    "pulmonary systolic (mmHg)",
    "pulmonary diastolic (mmHg)",
    "systemic upstroke (mmHg/s)",
]
# The fourth beat after the model's initial state.
TIMES = (3 + np.arange(50) / 50) * heart_model.DEFAULTS["period"]
POPULATION = 2000
SETTINGS = Settings(data_steps=1500, batch=64)


@dataclass
class Population:
    """The members whose solves succeeded."""

    parameters: np.ndarray
    waveforms: np.ndarray
    features: np.ndarray


def parameters(normalised: pb.Array) -> pb.Array:
    """Takes N(0, I) to the prior."""
    return np.array([heart_model.DEFAULTS[name] for name in FREE]) * pb.exp(
        PRIOR_WIDTH * normalised
    )


def beat(normalised: pb.Array) -> tuple[pb.Array, pb.Array]:
    """One heart's systemic and pulmonary pressure at `TIMES`, and whether its solve succeeded."""
    changes = dict(zip(FREE, parameters(normalised), strict=True))
    solution = pb.ode.solve(
        heart_model.circulation,
        heart_model.INITIAL_STATE,
        TIMES,
        heart_model.DEFAULTS | changes,
        t0=0.0,
        rtol=1e-4,
        atol=1e-3,
        max_steps=5000,
        on_failure="status",
    )
    pressures = solution.ys[:, [heart_model.SYSTEMIC_PRESSURE, heart_model.PULMONARY_PRESSURE]]
    return pb.where(solution.ok, pressures, 0), solution.ok


def features(waveforms: pb.Array) -> pb.Array:
    """The `FEATURES` of a batch of beats."""
    high, low = pb.max(waveforms, axis=1), pb.min(waveforms, axis=1)
    slopes = (waveforms[:, 1:, 0] - waveforms[:, :-1, 0]) / np.diff(TIMES)
    return pb.stack([high[:, 0], low[:, 0], high[:, 1], low[:, 1], pb.max(slopes, axis=1)], axis=1)


def model(normalised: pb.Array) -> tuple[pb.Array, pb.Array]:
    """The features of a batch of hearts, which is solved as one ensemble."""
    waveforms, ok = pb.vmap(beat)(normalised)
    return features(waveforms), ok


def simulate(normalised: pb.Array) -> Population:
    """Solves a population."""
    waveforms, ok = pb.vmap(beat)(normalised)
    if not pb.all(ok):
        print(f"{int(pb.sum(~ok))} of {len(ok)} hearts failed, and are left out.")
    parts = parameters(normalised), waveforms, features(waveforms)
    return Population(*(np.asarray(part[ok]) for part in parts))


def train(
    settings: Settings, checkpoint: Path | None = None, size: int = POPULATION
) -> dict[str, Population]:
    """Returns the populations of the prior, the target and the trained generator."""
    prior_key, target_key, generator_key = pb.random.split(pb.random.key(100), 3)
    shape = (size, len(FREE))
    target = simulate(TARGET_MEAN + TARGET_WIDTH * pb.random.normal(target_key, shape))
    gan = RGan(model, len(FREE), target.features, settings)
    gan.train(checkpoint)
    print(
        f"{gan.failures} of {settings.data_steps * settings.batch} solves failed and were masked."
    )
    return {
        "prior": simulate(pb.random.normal(prior_key, shape)),
        "target": target,
        "generated": simulate(gan.sample(generator_key, size)),
    }


def mismatch(population: Population, target: Population) -> np.ndarray:
    """The errors of the features' means and of their spreads, in the target's spreads."""
    own, wanted = population.features, target.features
    return np.abs([own.mean(0) - wanted.mean(0), own.std(0) - wanted.std(0)]) / wanted.std(0)


def plot(populations: dict[str, Population]) -> Figure:
    """Draws the waveforms, the features and the parameters of each population."""
    figure = Figure(figsize=(13, 10), layout="constrained")
    grid = figure.add_gridspec(3, height_ratios=[1.3, 1, 1.8])
    top, middle, bottom = (figure.add_subfigure(grid[row]) for row in range(3))
    top.suptitle("Pressures: the median, and the middle 90%")
    for side, axes in enumerate(top.subplots(1, 2)):
        for name, population in populations.items():
            low, median, high = np.quantile(population.waveforms[..., side], [0.05, 0.5, 0.95], 0)
            times, colour = TIMES - TIMES[0], rgan_command.COLOURS[name]
            axes.plot(times, median, color=colour, label=name)
            axes.plot(times, np.c_[low, high], color=colour, linestyle=":")
        axes.set(xlabel="time (s)", ylabel=f"{['systemic', 'pulmonary'][side]} pressure (mmHg)")
    axes.legend()
    middle.suptitle("Features, which the GAN matches")
    columns = {name: population.features for name, population in populations.items()}
    rgan_command.histograms(list(middle.subplots(1, len(FEATURES))), FEATURES, columns)
    bottom.suptitle("Parameters, which the features determine only in part")
    columns = {name: population.parameters for name, population in populations.items()}
    rgan_command.histograms(list(bottom.subplots(2, 4).flat), list(FREE), columns)
    return figure


def main(settings: Settings, checkpoint: Path) -> Figure:
    """Trains, and reports each feature's mean and standard deviation."""
    populations = train(settings, checkpoint)
    print(f"{'':28}" + "".join(f"{name:>18}" for name in populations))
    for column, label in enumerate(FEATURES):
        values = (population.features[:, column] for population in populations.values())
        print(f"{label:28}" + "".join(f"{f'{v.mean():.1f} +- {v.std():.2f}':>18}" for v in values))
    worst = mismatch(populations["generated"], populations["target"]).max()
    print(f"The worst mean or spread is off by {worst:.2f} of the target's standard deviation.")
    return plot(populations)


if __name__ == "__main__":
    rgan_command.run(main, __doc__, "rgan_heart", SETTINGS)

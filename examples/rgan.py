"""The regularised GAN (r-GAN) of arXiv 2009.08267.

It learns a population of a model's parameters whose outputs are distributed as observed ones are,
and which otherwise keeps to the prior. Parameters are normalised, so that the prior is N(0, I).

    generator          maps noise z to parameters x
    reconstructor      maps x back to z, which keeps the generator from collapsing
    parameter_critic   tells x from the prior
    output_critic      tells the model's standardised outputs from the observed ones
"""

import json
import os
import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np
from tqdm import tqdm

import pullback as pb

# From a batch of parameters to its outputs, and whether each member's are valid.
Model = Callable[[pb.Array], tuple[pb.Array, pb.Array]]
Networks = dict[str, Any]

CHECKPOINT_STEPS = 200
RECONSTRUCTION_WEIGHT = 3.0


class TrainingError(Exception):
    """Training cannot start or go on."""


@dataclass(frozen=True)
class Settings:
    """The networks and the schedule. Training is on the prior first, and then on the data."""

    prior_steps: int = 500
    data_steps: int = 4000
    batch: int = 100
    hidden: tuple[int, ...] = (64, 64, 64)
    generator_rate: float = 2e-4
    critic_rate: float = 1e-3
    prior_weight: float = 0.03
    seed: int = 0


def network(params: Any, x: pb.Array) -> pb.Array:
    """Networks run in float32, at half the cost, and the model in float64."""
    return pb.nn.mlp(params, pb.astype(x, pb.float32), pb.nn.relu)


def masked_mean(values: pb.Array, valid: pb.Array) -> pb.Array:
    """The mean over the valid members."""
    count = pb.astype(pb.maximum(pb.sum(valid), 1), values.dtype)
    return pb.sum(pb.where(valid, values, 0)) / count


def critic_loss(critic: Any, real: pb.Array, fake: pb.Array, valid: pb.Array) -> pb.Array:
    """The cross-entropy of telling `real` from the valid members of `fake`."""
    on_real = pb.nn.sigmoid_cross_entropy(network(critic, real)[:, 0], 1)
    on_fake = pb.nn.sigmoid_cross_entropy(network(critic, fake)[:, 0], 0)
    return pb.mean(on_real) + masked_mean(on_fake, valid)


@contextmanager
def deferred_interrupt() -> Iterator[None]:
    """Holds Ctrl-C back until the block ends, so that a step or a checkpoint is never half made."""
    received = []
    previous = signal.signal(signal.SIGINT, lambda *_: received.append(True))
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, previous)
    if received:
        signal.raise_signal(signal.SIGINT)


class RGan:
    """A training run. Its random numbers depend on the step alone, so it resumes bit for bit.

    Attributes:
        steps: How many have been taken.
        failures: How many members have been masked because the model failed for them.
    """

    def __init__(self, model: Model, dimension: int, observed: Any, settings: Settings) -> None:
        self.model, self.dimension, self.settings = model, dimension, settings
        self.observed = np.asarray(observed)
        self.centre, self.spread = self.observed.mean(axis=0), self.observed.std(axis=0)
        if not np.all(self.spread > 0):
            raise TrainingError("every observed output must be finite, and must vary.")
        self.steps = self.failures = 0
        self.key, *keys = pb.random.split(pb.random.key(settings.seed), 5)

        def adam(index: int, inputs: int, outputs: int, rate: float) -> pb.optim.Adam:
            params = pb.nn.mlp_init(keys[index], [inputs, *settings.hidden, outputs], pb.float32)
            return pb.optim.Adam(params, lr=lambda _: rate * self.decay(), betas=(0.5, 0.999))

        self.optimizers = {
            "generator": adam(0, dimension, dimension, settings.generator_rate),
            "reconstructor": adam(1, dimension, dimension, settings.generator_rate),
            "parameter_critic": adam(2, dimension, 1, settings.critic_rate),
            "output_critic": adam(3, self.observed.shape[1], 1, settings.critic_rate),
        }
        self._gradients = pb.jit(self.gradients, static_argnums=2)

    @property
    def total_steps(self) -> int:
        """The length of the whole run."""
        return self.settings.prior_steps + self.settings.data_steps

    def decay(self) -> float:
        """The factor on the learning rates, which falls to 0 over the data's second half."""
        return min(1.0, 2 * (self.total_steps - self.steps) / max(self.settings.data_steps, 1))

    def sample(self, key: pb.Array, count: int) -> pb.Array:
        """Draws parameters from the generator."""
        noise = pb.random.normal(key, (count, self.dimension))
        return pb.astype(network(self.optimizers["generator"].params, noise), pb.float64)

    def gradients(self, networks: Networks, step: Any, on_data: bool) -> tuple[Networks, pb.Array]:
        """Every network's gradient and the number of failures, for one run of the model."""
        noise_key, prior_key, data_key = pb.random.split(pb.random.fold_in(self.key, step), 3)
        shape = (self.settings.batch, self.dimension)
        noise = pb.random.normal(noise_key, shape, pb.float32)
        prior = pb.random.normal(prior_key, shape, pb.float32)
        rows = pb.random.randint(data_key, shape[0], 0, len(self.observed))
        observed = pb.asarray((self.observed - self.centre) / self.spread)[rows]
        everyone = pb.ones(shape[0], pb.bool)

        # Each player sees its opponents as constants, so one gradient serves them all.
        def loss(own: Networks) -> tuple[pb.Array, pb.Array]:
            x = network(own["generator"], noise)
            total = RECONSTRUCTION_WEIGHT * pb.mean((noise - network(own["reconstructor"], x)) ** 2)
            prior_weight = self.settings.prior_weight if on_data else 1.0
            games = [("parameter_critic", prior_weight, prior, x, everyone)]
            valid = everyone
            if on_data:
                outputs, valid = self.model(pb.astype(x, pb.float64))
                standardised = pb.where(valid[:, None], (outputs - self.centre) / self.spread, 0)
                games.append(("output_critic", 1.0, observed, standardised, valid))
            for name, weight, real, fake, mask in games:
                total -= weight * masked_mean(network(networks[name], fake)[:, 0], mask)
                total += critic_loss(own[name], real, pb.stop_gradient(fake), mask)
            return total, pb.sum(~valid)

        return pb.grad(loss, has_aux=True)(networks)

    def step(self) -> None:
        """Updates each network once."""
        on_data = self.steps >= self.settings.prior_steps
        names = [name for name in self.optimizers if on_data or name != "output_critic"]
        gradients, failed = self._gradients(
            {name: self.optimizers[name].params for name in names}, self.steps, on_data
        )
        if int(failed) == self.settings.batch:
            raise TrainingError(f"the model failed for every member at step {self.steps}.")
        with deferred_interrupt():
            for name in names:
                self.optimizers[name].step(gradients[name])
            self.steps += 1
            self.failures += int(failed)

    def train(self, checkpoint: Path | None = None) -> None:
        """Runs to the end. Resumes from `checkpoint`, and saves to it often and on Ctrl-C."""
        if checkpoint is not None and checkpoint.exists():
            self.load(checkpoint)
        with tqdm(total=self.total_steps, initial=self.steps, unit=" steps", disable=None) as bar:
            try:
                while self.steps < self.total_steps:
                    self.step()
                    bar.set_postfix(masked=self.failures, refresh=False)
                    bar.update()
                    if self.steps % CHECKPOINT_STEPS == 0:
                        self.save(checkpoint)
            except KeyboardInterrupt:
                self.save(checkpoint)
                raise
        self.save(checkpoint)

    def save(self, path: Path | None) -> None:
        """Replaces the file in one move, so that a crash leaves the last checkpoint whole."""
        if path is None:
            return
        state: dict[str, Any] = {
            f"{name}:{key}": array
            for name, optimizer in self.optimizers.items()
            for key, array in optimizer.state_dict().items()
        }
        state |= {"run": self._identity(), "observed": self.observed}
        partial = path.with_name(path.name + ".partial")
        with deferred_interrupt():
            path.parent.mkdir(parents=True, exist_ok=True)
            with partial.open("wb") as file:
                np.savez(file, steps=self.steps, failures=self.failures, **state)
            os.replace(partial, path)

    def load(self, path: Path) -> None:
        """Takes up the run that `save` wrote."""
        try:
            with np.load(path) as file:
                state = dict(file)
            run, observed = str(state["run"]), state["observed"]
        except (BadZipFile, EOFError, KeyError, TypeError, ValueError) as error:
            raise TrainingError(f"{path} is not a checkpoint ({error}).") from None
        if run != self._identity() or not np.array_equal(observed, self.observed):
            raise TrainingError(f"{path} is of other settings or data. Delete it to start anew.")
        for name, optimizer in self.optimizers.items():
            own = {key: array for key, array in state.items() if key.startswith(f"{name}:")}
            optimizer.load_state_dict({key.partition(":")[2]: own[key] for key in own})
        self.steps, self.failures = int(state["steps"]), int(state["failures"])

    def _identity(self) -> str:
        return json.dumps(asdict(self.settings) | {"dimension": self.dimension})

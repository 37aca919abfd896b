"""Trains a Keras generator through the heart model.

The generator turns a wanted blood pressure (systolic and diastolic) into the parameters of a heart
that has it. It never sees a right answer: pullback simulates each heart that it proposes, and the
error in pressure flows back through the solver into the network.
"""

import argparse

import keras
import numpy as np

import heart_model
import pullback as pb

FREE = ["systemic_arteries.resistance", "systemic_arteries.compliance"]
# The fourth beat, by which the arteries have nearly settled.
TIMES = heart_model.DEFAULTS["period"] * np.linspace(3, 4, 40)
TYPICAL = np.array([115.0, 78.0])  # mmHg.
BATCH = 8


def pressures(log_factors: pb.Array) -> pb.Array:
    """Returns the systolic and diastolic pressure of one heart, whose `FREE` parameters vary."""
    factors = pb.exp(log_factors.astype(pb.float64))  # The network is float32, the solve float64.
    changes = {name: heart_model.DEFAULTS[name] * factors[i] for i, name in enumerate(FREE)}
    wave = heart_model.simulate(changes, TIMES)[:, heart_model.SYSTEMIC_PRESSURE]
    return pb.stack([wave.max(), wave.min()]).astype(pb.float32)


def patients(count: int, seed: int) -> np.ndarray:
    """Returns made-up systolic and diastolic pressures."""
    diastolic, pulse = np.random.default_rng(seed).uniform([68, 30], [88, 50], (count, 2)).T
    return np.stack([diastolic + pulse, diastolic], axis=1).astype(np.float32)


def train(steps: int, verbose: int = 1) -> tuple[float, float]:
    """Returns the RMS error in mmHg on new patients, before and after training."""
    keras.utils.set_random_seed(0)
    generator = keras.Sequential(
        [
            keras.Input((2,)),
            keras.layers.Normalization(mean=TYPICAL, variance=[100.0, 100.0]),
            keras.layers.Dense(16, "tanh"),
            # The tanh keeps each parameter within a factor e of its default.
            keras.layers.Dense(len(FREE), "tanh", kernel_initializer="zeros"),
        ]
    )
    hearts = keras.layers.Lambda(pb.interop.to_tensorflow(pb.vmap(pressures)))
    model = keras.Sequential([generator, hearts])
    rate = keras.optimizers.schedules.CosineDecay(0.02, steps)
    model.compile(keras.optimizers.Adam(rate, beta_1=0.7), "mse", jit_compile=False)

    seen, unseen = patients(steps * BATCH, seed=0), patients(32, seed=1)
    before = model.evaluate(unseen, unseen, verbose=0)
    model.fit(seen, seen, batch_size=BATCH, verbose=verbose)
    return np.sqrt(before), np.sqrt(model.evaluate(unseen, unseen, verbose=0))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=400, help="how many batches to train on")
    before, after = train(parser.parse_args().steps)
    print(f"The RMS error on new patients fell from {before:.2f} to {after:.2f} mmHg.")

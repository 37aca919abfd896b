"""Predicts film ratings by matrix factorisation, holding out a fifth of them.

Each step gathers a batch of rows from the tables. The gradient is those rows alone, lazy Adam
touches no others, and one trace serves every batch size. The CSV file needs the columns user_id,
imdb_id (or item_id) and rating.
"""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from matplotlib.figure import Figure
from tqdm import tqdm

import pullback as pb
import support
from csv_columns import Column, DataError, read_columns

COLUMNS = [
    Column(["user_id", "user"], is_label=True),
    Column(["imdb_id", "item_id", "movie_id", "film_id", "item", "movie", "film"], is_label=True),
    Column(["rating"], low=-100, high=100),
]
RANK = 8
EPOCHS = 20
BATCHES = 40  # An epoch.
BIAS_PENALTY = 2.0
FACTOR_PENALTIES = [1.0, 4.0, 16.0]  # A validation split chooses one.

Tables = dict[str, Any]


class Ratings(NamedTuple):
    """Who gave which film what score. Users and films are numbered from 0."""

    users: Any
    films: Any
    scores: Any

    def take(self, rows: np.ndarray) -> "Ratings":
        """Returns some of the ratings."""
        return Ratings(*(column[rows] for column in self))


@dataclass
class Scores:
    """The held-out RMSE of each model: for those that are trained, after each epoch."""

    global_mean: float
    biases: list[float]
    factors: list[float]
    penalty: float


def predict(tables: Tables, users: Any, films: Any) -> pb.Array:
    """Returns the scores that the model expects."""
    affinity = pb.sum(tables["user_factors"][users] * tables["film_factors"][films], axis=1)
    return tables["user_bias"][users] + tables["film_bias"][films] + affinity


def loss(tables: Tables, batch: Ratings, counts: Tables, factor_penalty: Any) -> pb.Array:
    """The squared error, and each rating's share of the penalty on the two rows that it reads.

    Dividing by a row's count makes an epoch penalise every row once, as a Gaussian prior would,
    and keeps the gradient as sparse as the batch.
    """
    total = (predict(tables, batch.users, batch.films) - batch.scores) ** 2
    for side, rows in [("user", batch.users), ("film", batch.films)]:
        penalty = BIAS_PENALTY * tables[f"{side}_bias"][rows] ** 2
        penalty += factor_penalty * pb.sum(tables[f"{side}_factors"][rows] ** 2, axis=1)
        total += penalty / counts[side][rows]
    return pb.mean(total)


gradient = pb.jit(pb.grad(loss), shapes=[None, [("batch",)] * 3, None, None])


def train(known: Ratings, held_out: Ratings, rank: int, penalty: float, label: str) -> list[float]:
    """Trains on standardised scores, and returns the RMSE on `held_out` after each epoch."""
    rng = np.random.default_rng(0)
    tables, counts = {}, {}
    for side, rows, others in zip(["user", "film"], known[:2], held_out[:2], strict=True):
        count = np.bincount(rows, minlength=others.max() + 1)
        counts[side] = pb.asarray(count.astype(float))
        tables[f"{side}_bias"] = np.zeros(len(count))
        # A row that training never reads must add nothing to a prediction.
        tables[f"{side}_factors"] = rng.normal(0, 0.1, (len(count), rank)) * (count > 0)[:, None]

    centre, scale = known.scores.mean(), known.scores.std()
    known = known._replace(scores=(known.scores - centre) / scale)
    adam = pb.optim.Adam(tables, lr=lambda step: 0.04 * (1 - step / (EPOCHS * BATCHES)), lazy=True)
    errors = []
    progress = tqdm(range(EPOCHS), desc=label, unit=" epochs")
    for _ in progress:
        with pb.sparse.strict():
            for rows in np.array_split(rng.permutation(len(known.scores)), BATCHES):
                adam.step(gradient(adam.params, known.take(rows), counts, penalty))
        predicted = centre + scale * predict(adam.params, held_out.users, held_out.films)
        errors.append(support.rms(predicted - held_out.scores))
        progress.set_postfix(rmse=f"{errors[-1]:.4f}", refresh=False)
    return errors


def split(ratings: Ratings) -> tuple[Ratings, Ratings]:
    """Returns a random four fifths, and the rest."""
    order = np.random.default_rng(0).permutation(len(ratings.scores))
    return ratings.take(order[len(order) // 5 :]), ratings.take(order[: len(order) // 5])


def compare(ratings: Ratings) -> Scores:
    """Scores three models on ratings that neither their training nor their tuning has seen."""
    if len(ratings.scores) < 100:
        raise DataError(f"the fit needs 100 ratings or more, but has {len(ratings.scores)}.")
    known, held_out = split(ratings)
    tuning, validation = split(known)
    if np.ptp(tuning.scores) == 0:
        raise DataError("the ratings are all the same, so there is nothing to learn.")
    penalty = min(
        FACTOR_PENALTIES, key=lambda p: train(tuning, validation, RANK, p, f"Penalty {p:g}")[-1]
    )
    return Scores(
        global_mean=support.rms(held_out.scores - known.scores.mean()),
        biases=train(known, held_out, 0, 0.0, "Biases only"),
        factors=train(known, held_out, RANK, penalty, f"Rank {RANK}"),
        penalty=penalty,
    )


def read_ratings(path: Path) -> Ratings:
    """Reads a file of ratings. A spreadsheet may have dropped the leading zeros of some IDs."""
    *labels, scores = read_columns(path, COLUMNS)
    users, films = (np.unique(np.char.lstrip(ids, "0"), return_inverse=True)[1] for ids in labels)
    return Ratings(users, films, scores)


def planted_ratings(users: int, films: int, count: int, noise: float) -> Ratings:
    """Generates scores from biases, factors of rank 3 and Gaussian noise."""
    rng = np.random.default_rng(1)
    user, film = np.divmod(rng.choice(users * films, count, replace=False), films)
    biases = rng.normal(0, 0.5, users)[user] + rng.normal(0, 0.5, films)[film]
    affinity = np.sum(
        rng.normal(0, 0.8, (users, 3))[user] * rng.normal(0, 0.8, (films, 3))[film], 1
    )
    return Ratings(user, film, 6 + biases + affinity + rng.normal(0, noise, count))


def plot(scores: Scores) -> Figure:
    """Draws each model's held-out error as it trains."""
    figure = Figure(figsize=(7, 4.2), layout="constrained")
    axes = figure.subplots()
    mean = scores.global_mean
    axes.axhline(mean, color="0.5", linestyle="--", label=f"global mean: {mean:.3f}")
    for name, errors in [("biases only", scores.biases), (f"rank {RANK}", scores.factors)]:
        axes.plot(range(EPOCHS + 1), [mean, *errors], label=f"{name}: {errors[-1]:.3f}")
    axes.set(title="Error on held-out ratings", xlabel="epoch", ylabel="RMSE")
    axes.legend(loc="center right")
    return figure


def main(path: Path | None) -> Figure:
    """Compares the models on the ratings at `path`, or on generated ones."""
    if path is None:
        print("No file given: generating ratings of rank 3, with noise of 0.5.")
    ratings = read_ratings(path) if path else planted_ratings(2000, 1000, 100_000, noise=0.5)
    users, films = ratings.users.max() + 1, ratings.films.max() + 1
    print(f"{len(ratings.scores)} ratings of {films} films by {users} users.")
    scores = compare(ratings)
    print(
        f"Held-out RMSE: global mean {scores.global_mean:.3f}, biases {scores.biases[-1]:.3f}, "
        f"rank {RANK} {scores.factors[-1]:.3f} (penalty {scores.penalty:g})."
    )
    return plot(scores)


if __name__ == "__main__":
    support.run(main, __doc__, "film_ratings.png")

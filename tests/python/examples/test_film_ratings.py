import subprocess
import sys

import numpy as np
import pytest
import scipy.sparse
import scipy.sparse.linalg

import film_ratings
from csv_columns import DataError
from support import rms


def exact_bias_error(ratings):
    """The held-out RMSE of the biases-only model, solved as ridge regression."""
    known, held_out = film_ratings.split(ratings)

    def design(part):
        blocks = [
            scipy.sparse.eye(everyone.max() + 1, format="csr")[rows]
            for everyone, rows in zip(ratings[:2], part[:2], strict=True)
        ]
        return scipy.sparse.hstack(blocks)

    centre, damping = known.scores.mean(), np.sqrt(film_ratings.BIAS_PENALTY)
    biases = scipy.sparse.linalg.lsqr(design(known), known.scores - centre, damping)[0]
    return rms(centre + design(held_out) @ biases - held_out.scores)


def test_factors_find_planted_structure():
    ratings = film_ratings.planted_ratings(users=300, films=200, count=20_000, noise=0.5)
    scores = film_ratings.compare(ratings)
    assert scores.biases[-1] == pytest.approx(exact_bias_error(ratings), abs=0.003)
    assert scores.biases[-1] > 1.1 and 0.48 < scores.factors[-1] < 0.58


@pytest.mark.parametrize(("count", "message"), [(99, "needs 100"), (100, "all the same")])
def test_ratings_that_teach_nothing_are_refused(count, message):
    with pytest.raises(DataError, match=message):
        film_ratings.compare(film_ratings.Ratings(*np.ones((3, count), int)))


def test_the_real_ratings(real_data):
    ratings = film_ratings.read_ratings(real_data("movietweetings_100k.csv"))
    scores = film_ratings.compare(ratings)
    assert scores.global_mean == pytest.approx(1.89, abs=0.03)
    assert scores.factors[-1] < exact_bias_error(ratings) + 0.01 < 1.56


def test_the_command_line_writes_a_plot_or_one_line_of_error(tmp_path):
    def run(header):
        rows = zip(*film_ratings.planted_ratings(20, 20, 200, noise=0.5), strict=True)
        (tmp_path / "in.csv").write_text("\n".join([header, *(f"{u},{f},{s}" for u, f, s in rows)]))
        command = [sys.executable, film_ratings.__file__, "in.csv", "--plots", "out"]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=300)

    wrong = run("user,film,stars")
    assert wrong.returncode == 1 and "Traceback" not in wrong.stderr
    assert "error: in.csv: there is no column headed 'rating'" in wrong.stderr
    right = run("user,film,rating")
    assert right.returncode == 0, right.stderr
    assert (tmp_path / "out" / "film_ratings.png").read_bytes().startswith(b"\x89PNG")

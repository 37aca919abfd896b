"""Times `infer.sample` beside NumPyro's NUTS, and `infer.laplace` beside glmmTMB.

    python bench/inference.py [--data FOLDER] [WORKLOAD ...]

A sampler's score is its least bulk ESS for each second of a fresh process's first call, so
compiling and tuning count. The targets are to be ahead on each workload, and 3 times in the
geometric mean of the posteriors. FOLDER holds `lynx_hare.csv` and `mixed/insteval.csv`, and a
workload without its file is skipped. So is glmmTMB, unless `Rscript`, or RSCRIPT, has it.
"""

import argparse
import os
import shutil
import statistics
import subprocess
import sys
from pathlib import Path

import numpy as np

from measure import measure
from models import Call
from posteriors import CHAINS, DRAWS, FILES, POSTERIORS

MEAN_TARGET = 3
GLMMTMB = """
if (!requireNamespace("glmmTMB", quietly = TRUE)) quit()
ratings <- read.csv(commandArgs(TRUE)[1])
formula <- rating ~ service + (1 | student) + (1 | lecturer)
seconds <- system.time(fit <- glmmTMB::glmmTMB(formula, ratings))[["elapsed"]]
cat(seconds, format(-logLik(fit)[1], digits = 12))
"""


def crossed_effects(_tool: str, path: Path) -> Call:
    """The likelihood and the standard errors of ratings by students of lecturers."""
    import pullback as pb

    student, lecturer, service, rating = np.loadtxt(path, int, delimiter=",", skiprows=1).T
    effects = np.zeros(student.max() + 1), np.zeros(lecturer.max() + 1)

    def joint(p: pb.Array, u: tuple[pb.Array, pb.Array]) -> pb.Array:
        mean = p[0] + p[1] * service + u[0][student] + u[1][lecturer]
        terms = zip((*u, rating - mean), pb.exp(p[2:]), strict=True)
        return -pb.sum([pb.sum(pb.stats.norm.logpdf(x, 0, scale)) for x, scale in terms])

    def call() -> list[object]:
        fit = pb.optim.minimize(pb.infer.laplace(joint, effects), np.zeros(5), progress=False)
        return [fit.value, fit.stderr]

    return call


def compare_fits(path: Path) -> float | None:
    """The time of glmmTMB over ours, if it is installed."""
    ours = measure("pullback", "inference.crossed_effects", seconds=0, path=path)
    print(f"{'laplace':9} pullback {ours.first:6.2f} s", end="", flush=True)
    rscript = shutil.which(os.environ.get("RSCRIPT", "Rscript"))
    output = subprocess.check_output([rscript, "-e", GLMMTMB, path], text=True) if rscript else ""
    if not output:
        print("  glmmTMB is not installed")
        return None
    seconds, value = map(float, output.split())
    if not (abs(ours.result[0] - value) < 0.01 and np.isfinite(ours.result).all()):
        raise RuntimeError(f"The fits differ: {ours.result} and {value}.")
    print(f"  glmmTMB {seconds:6.2f} s  {seconds / ours.first:.1f}x")
    return seconds / ours.first


def compare_samplers(name: str, folder: Path) -> float:
    """Our score over NumPyro's."""
    import pullback as pb

    print(f"{name:9}", end="")
    scores, means, variances = [], [], []
    for tool, label in (("pullback", "pullback"), ("jax", "NumPyro")):
        run = measure(tool, "posteriors.sampler", seconds=0, name=name, folder=folder)
        draws = run.result.reshape(CHAINS, DRAWS, -1)
        sizes = np.asarray(pb.infer.ess(draws))
        scores.append(float(sizes.min()) / run.first)
        means.append(draws.mean(axis=(0, 1)))
        variances.append(draws.var(axis=(0, 1)) / sizes)
        print(f" {label} {run.first:6.2f} s, ESS {sizes.min():4.0f} ", end="", flush=True)
    if np.any((means[0] - means[1]) ** 2 > 25 * (variances[0] + variances[1])):
        raise RuntimeError(f"The posteriors differ: their means are {means}.")
    print(f" {scores[0] / scores[1]:.1f}x")
    return scores[0] / scores[1]


def main() -> int:
    """Returns 1 if a target is missed."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=Path())
    parser.add_argument("workloads", nargs="*", default=[*POSTERIORS, "laplace"])
    options = parser.parse_args()
    folder, files = options.data.resolve(), FILES | {"laplace": "mixed/insteval.csv"}
    sampled, fitted = [], None
    for name in options.workloads:
        if name in files and not (folder / files[name]).exists():
            print(f"{name:9} skipped: it needs {files[name]}")
        elif name == "laplace":
            fitted = compare_fits(folder / files[name])
        else:
            sampled.append(compare_samplers(name, folder))
    mean = statistics.geometric_mean(sampled) if sampled else np.inf
    print(f"{mean:.1f}x NumPyro in the geometric mean" if sampled else "")
    return int(mean < MEAN_TARGET or min([*sampled, fitted or np.inf]) <= 1)


if __name__ == "__main__":
    sys.exit(main())

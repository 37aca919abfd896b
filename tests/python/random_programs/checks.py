"""The properties that every program must have.

Each check runs on every program. Where one could be made in several modes, the seed picks.
"""

import numpy as np

import pullback as pb
from random_programs import modes, reference
from random_programs.batch_checks import batched
from random_programs.compiled_checks import compiled, mixed_precision
from random_programs.reference import LARGEST_ERROR, InconclusiveError, flat, scale
from random_programs.sparse_checks import sparse_cotangents, sparse_inputs
from random_programs.trial import Trial


def values(trial):
    for choice in (0, 1):
        x = trial.point(choice).x
        with trial.at(x):
            expected = reference.values(trial.subject, x)
            trial.same(trial.eager(modes.value, choice), expected, "against the twin")


def _against_differences(trial, mode, order):
    point, estimate = trial.point(), trial.differences[order - 1]
    with trial.at(point.x):
        allowed = 10 * (estimate.error + trial.tolerance * scale(estimate.value))
        trial.close(flat(trial.eager(mode)), estimate.value, allowed, "against differences")
    if not estimate.is_within(LARGEST_ERROR):
        raise InconclusiveError("a kink or noise spoils the differences")


def first_derivative(trial):
    _against_differences(trial, modes.forward, 1)


def transpose(trial):
    point = trial.point()
    with trial.at(point.x):
        pulled, pushed = trial.eager(modes.reverse), trial.eager(modes.forward)
        trial.same_product((pulled, point.v), (point.u, pushed), "<J^T u, v> against <u, J v>")


def transpose_at_ties(trial):
    """Whole numbers put a program on its kinks, where both modes must follow one convention."""
    point = trial.point()
    point = point._replace(x=[np.rint(x) if modes.is_float(x) else x for x in point.x])
    with trial.at(point.x):
        pulled, pushed = modes.reverse(trial.f, point), modes.forward(trial.f, point)
        trial.same_product((pulled, point.v), (point.u, pushed), "<J^T u, v> against <u, J v>")


def second_derivative(trial):
    _against_differences(trial, modes.forward_over_forward, 2)


def second_transpose(trial):
    point, mode = trial.point(), trial.hessian_product
    with trial.at(point.x):
        pulled, pushed = trial.eager(mode), trial.eager(modes.forward_over_forward)
        trial.same_product((pulled, point.w), (point.u, pushed), mode.__name__)


CHECKS = (
    values,
    first_derivative,
    transpose,
    transpose_at_ties,
    second_derivative,
    second_transpose,
    compiled,
    mixed_precision,
    batched,
    sparse_cotangents,
    sparse_inputs,
)


class CheckError(AssertionError):
    """Its cause is the mismatch, or whatever the library raised."""

    def __init__(self, check, error):
        super().__init__(f"{check.__name__}: {type(error).__name__}: {error}")
        self.check, self.kind = check, type(error)


def check(subject, xp=pb, checks=CHECKS, operations=None):
    """Raises CheckError, or returns the reason for each check that decided nothing, by name.

    The names of the operations that the checks apply are added to the set `operations`.
    """
    trial, undecided = Trial(subject, xp, operations), {}
    for one in checks:
        try:
            with np.errstate(all="ignore"):
                one(trial)
        except InconclusiveError as reason:
            undecided[one.__name__] = str(reason)
        except Exception as error:
            raise CheckError(one, error) from error
    return undecided

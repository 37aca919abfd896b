"""Random fits. One that is `ok` has the exact values and errors, and one that is not warns."""

import warnings

import numpy as np

import pullback as pb
from random_problems.fits import curves, endless, likelihoods
from random_problems.fits.posing import Posing
from random_problems.tally import Outcome, Verdict

# Each with its weight.
FAMILIES = {
    curves.curve: 10,
    curves.line: 4,
    curves.redundant_line: 2,
    curves.lost_decay: 1,
    likelihoods.normal_sample: 2,
    likelihoods.two_groups: 3,
    likelihoods.mixture_weight: 2,
    likelihoods.waiting_times: 2,
    likelihoods.from_a_saddle: 1,
    likelihoods.past_an_inflection: 1,
    endless.separated_classes: 1,
    endless.group_without_events: 1,
    endless.tail: 1,
    endless.unbounded: 1,
    endless.curve_for_a_line: 1,
    endless.decay_for_a_spike: 0.5,
}


def drawn(seed):
    rng, weights = np.random.default_rng(seed), np.array(list(FAMILIES.values()))
    problem = rng.choice(list(FAMILIES), p=weights / weights.sum())(rng)
    return problem, Posing.draw(rng, problem)


def trial(seed):
    problem, posing = drawn(seed)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            fit = posing.fit(problem)
        except (pb.Error, ValueError) as error:  # Every start is sound, so progress was lost.
            return Outcome(Verdict.WRONG, f"{problem.name}; {posing}: raised {error!r}")
    verdict, reason = judged(problem, posing, fit)
    if verdict is not Verdict.WRONG and len(caught) != (not fit.ok):
        verdict, reason = Verdict.WRONG, f"{len(caught)} warnings"
    return Outcome(verdict, f"{problem.name}; {posing}: {reason}. {fit.steps} steps. {fit.message}")


def judged(problem, posing, fit):
    if not fit.ok:
        is_fair = problem.answer is None or problem.may_be_lost
        return Verdict.RIGHT if is_fair else Verdict.REFUSED, "not ok"
    if problem.answer is None:
        return Verdict.WRONG, "ok without a minimum"
    values, errors = (posing.natural(np.asarray(x)) for x in (fit.params, fit.stderr))
    values = np.abs(values) if problem.is_mirrored else values
    # A ten-thousandth of an error, beyond the rounding of the value itself.
    allowed = 1e-4 * problem.errors + 1e-14 * np.abs(problem.answer)
    if (excess := np.nanmax(np.abs(values - problem.answer) / allowed)) > 1:
        return Verdict.WRONG, f"a value is off by {excess:.2g} tolerances"
    expected = posing.errors(problem)
    if not (is_close := np.isclose(errors, expected, rtol=1e-3, atol=0)).all():
        row = np.argmin(is_close.all(axis=1))
        return Verdict.WRONG, f"the errors are {errors[row]}, not {expected}"
    return Verdict.RIGHT, "right"

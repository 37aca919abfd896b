"""Random roots with closed forms, posed in ways that cannot change them."""

import numpy as np

import pullback as pb
from random_problems.roots.posing import Posing
from random_problems.roots.problems import draw_problem
from random_problems.tally import Outcome, Verdict


def trial(seed):
    rng = np.random.default_rng(seed)
    problem = draw_problem(rng)
    posing = Posing.draw(rng, problem)
    account = f"{problem}, {posing}"
    try:
        found = posing.run(problem)
    except pb.Error as error:
        verdict = Verdict.RIGHT if problem.answer is None else Verdict.REFUSED
        return Outcome(verdict, f"{account}: {error}")
    if problem.answer is None:
        return Outcome(Verdict.WRONG, f"{account}: there is no answer, but it gave {found[0]}")
    for order, (got, exact) in enumerate(zip(found, problem.answer, strict=False)):
        error, allowed = np.abs(got - exact).max(), posing.tolerance(problem, order)
        if not error <= allowed:
            miss = f"derivative {order} is off by {error:.3g}, where {allowed:.3g} is allowed"
            return Outcome(Verdict.WRONG, f"{account}: {miss}")
    return Outcome(Verdict.RIGHT)

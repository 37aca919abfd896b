"""An objective with its constraints, solved in as many charts as its shapes need."""

import contextlib
import dataclasses

import numpy as np

from pullback.optim._constrained import Rounds
from pullback.optim._constraints import Constraints
from pullback.optim._objective import Failure
from pullback.optim._outcome import Outcome
from pullback.optim._program import Program
from pullback.optim._progress import Report
from pullback.optim._reduced import ROUNDINGS
from pullback.optim._search import Search
from pullback.optim._unknowns import Mask, Unknowns
from pullback.optim._verdict import Driver, converge, newton_first


@dataclasses.dataclass(frozen=True)
class Problem:
    """What to minimise, and with which driver.

    Attributes:
        is_warm: Whether the start is thought to be close, so that Newton's method should go first.
    """

    objective: Program
    drive: Driver
    constraints: Constraints | None = None
    is_warm: bool = False

    def over(self, unknowns: Unknowns) -> "Problem":
        """The same from a start that is close. Nothing is compiled again."""
        return dataclasses.replace(self, objective=self.objective.over(unknowns), is_warm=True)

    def failure_at_start(self) -> str | None:
        """Why a start that we chose will not do. The user's own raises its error in `solve`."""
        unknowns = self.objective.unknowns
        try:
            self.objective.at(unknowns.start)
            if self.constraints is not None:
                self.constraints.over(unknowns).at(unknowns.start)
        except Failure as failure:
            return str(failure)
        return None

    def solve(self, max_steps: int, report: Report) -> Outcome:
        """Searches from the start of the objective's unknowns."""
        outcome, may_be_lax = self._search(0, max_steps, report), True
        while True:
            if not outcome.unknowns.is_strained(outcome.point.x):
                if not (may_be_lax and self._is_lax(outcome)):
                    break
                may_be_lax = False
            unknowns = outcome.unknowns.starting_at(outcome.whole, outcome.unknowns.held)
            problem = dataclasses.replace(self, objective=outcome.objective.over(unknowns))
            if cause := problem.failure_at_start():
                outcome.ok = False
                outcome.verdict = f"Stopped where `f` fails a rounding error away: {cause}"
                break
            outcome = problem._search(outcome.steps, max_steps, report)
        if outcome.ok and (vanished := _vanished(outcome)).any():
            whole, held = np.where(vanished, 0.0, outcome.whole), outcome.unknowns.held | vanished
            problem = self.over(outcome.unknowns.starting_at(whole, held))
            if not problem.failure_at_start():
                on_edge = problem._search(outcome.steps, max_steps, report)
                rise = on_edge.value_in(outcome.objective.unit) - outcome.point.value
                slack = 0.0 if outcome.search is None else outcome.search.slack
                if on_edge.ok and rise <= max(outcome.noise, slack):
                    return on_edge
        return outcome

    def _is_lax(self, outcome: Outcome) -> bool:
        """Whether a row is met only to the rounding of a start that was far larger."""
        if self.constraints is None or not outcome.is_feasible:
            return False
        constraints = self.constraints.over(outcome.unknowns)
        linear = constraints.at(outcome.point.x)
        excess, terms = np.abs(constraints.excess(linear.values)), linear.magnitudes()
        is_broken = excess > ROUNDINGS * constraints.epsilon * terms
        return bool(is_broken.any() and (constraints.first_terms > 1e3 * terms)[is_broken].any())

    def _search(self, steps: int, max_steps: int, report: Report) -> Outcome:
        """In one chart, after so many steps."""
        objective, constraints = self.objective, self.constraints
        if constraints is not None:
            rounds = Rounds(
                objective, constraints.over(objective.unknowns), max_steps, report, steps
            )
            return rounds.run(self.is_warm)
        if not objective.unknowns.free.any():
            return Outcome(objective, objective.start(), True, "Converged.", steps)
        search = Search(objective, max_steps, report, steps)
        is_close = self.is_warm and objective.is_dense
        verdict = converge(search, newton_first(self.drive) if is_close else self.drive)
        return Outcome.of(objective, search.point, search, verdict)


def _vanished(outcome: Outcome) -> Mask:
    """The columns of a covariance's factor whose best value is 0.

    A search only nears it. Half way there the value still falls inward, which it would not from a
    minimum that is merely small.
    """
    unknowns, whole = outcome.unknowns, outcome.whole
    parts, vanished = list(unknowns.slight_parts(whole)), np.zeros(len(whole), bool)
    if not parts:
        return vanished
    half = np.where(np.any([part for part, _ in parts], axis=0), whole / 2, whole)
    slopes = np.zeros_like(whole)
    with contextlib.suppress(Failure):
        slopes[unknowns.free] = outcome.slopes_at(half[unknowns.free])
    for part, is_rounding in parts:
        vanished |= part & (is_rounding or slopes[part] @ whole[part] > 0)
    return vanished

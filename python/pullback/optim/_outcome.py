"""How a search ended, whether or not it had constraints."""

import dataclasses
from typing import Self

from pullback.optim._objective import Point
from pullback.optim._program import Program
from pullback.optim._reduced import Reduced
from pullback.optim._search import Search
from pullback.optim._survey import Survey
from pullback.optim._unknowns import Unknowns, Vector
from pullback.optim._verdict import Verdict


class FitWarning(RuntimeWarning):
    """A fit did not end at a minimum, so its `ok` is false, or a profile did not find an end."""


@dataclasses.dataclass(eq=False)
class Outcome:
    """The best point of `objective`, and what is known of it.

    Attributes:
        verdict: Why the search ended.
        search, survey: The last, unless there was nowhere to move.
        chart: The objective of that search, if there are constraints.
        is_plateau: Whether the value has stopped falling, though no minimum is attained.
        active: The names of the constraints that are at a limit.
    """

    objective: Program
    point: Point
    ok: bool
    verdict: str
    steps: int = 0
    search: Search | None = None
    survey: Survey | None = None
    chart: Reduced | None = None
    is_plateau: bool = False
    is_feasible: bool = True
    active: str = ""

    @classmethod
    def of(cls, objective: Program, point: Point, search: Search, verdict: Verdict) -> Self:
        """That of a finished search."""
        outcome = cls(objective, point, verdict.ok, verdict.message, search.steps, search)
        outcome.survey, outcome.is_plateau = verdict.survey, verdict.is_plateau
        return outcome

    @property
    def unknowns(self) -> Unknowns:
        """Those of the point."""
        return self.objective.unknowns

    @property
    def whole(self) -> Vector:
        """All the coordinates."""
        return self.unknowns.whole(self.point.x)

    @property
    def is_definite(self) -> bool:
        """Whether every direction curves upward."""
        return self.survey is None or self.survey.is_definite

    @property
    def noise(self) -> float:
        """A difference in value that rounding can explain."""
        if self.search is None:
            return 8 * self.objective.epsilon * abs(self.point.value)
        return max(self.search.noise, self.search.rounding)

    @property
    def message(self) -> str:
        """The verdict, and what holds the point."""
        message, at_bound = self.verdict, self.unknowns.at_bound(self.whole)
        if at_bound.any():
            message += f" On a bound: {self.unknowns.layout.summary(at_bound)}."
        return message + (f" Active: {self.active}." if self.active else "")

    def value_in(self, unit: float) -> float:
        """The value, divided by the square of `unit`."""
        ratio = self.objective.unit / unit
        return float(self.point.value * ratio * ratio)

    def slopes_at(self, x: Vector) -> Vector:
        """The gradient of the Lagrangian at a point nearby. Raises Failure if there is none."""
        if self.chart is None or self.search is None:
            return self.objective.at(x).gradient
        return self.chart.lagrangian_slopes(self.search.point, x)

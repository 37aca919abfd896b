"""Ordinary differential equations, with derivatives that are right through switches and events."""

from pullback._errors import SolveError
from pullback.ode._event import Event
from pullback.ode._solution import Solution, Stats, Status
from pullback.ode._solve import solve
from pullback.ode._steady_state import steady_state

__all__ = ["Event", "Solution", "SolveError", "Stats", "Status", "solve", "steady_state"]

"""What values say along the directions where derivatives say nothing.

An inflection falls on one side, and a degenerate minimum rises on both. Along a redundant parameter
the value never changes. On a plateau it does, but only on one side or only far away.
"""

import bisect
import enum
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from pullback import _forks
from pullback.optim._objective import Point
from pullback.optim._search import Search
from pullback.optim._survey import Survey
from pullback.optim._unknowns import Mask, Matrix, Vector, generic
from pullback.optim._valley import Valley
from pullback.optim._walks import Path, Walk

# Distances, in the sizes of the elements that move.
_NEAR = [1e-4, 1e-3, 1e-2, 0.1, 0.25, 0.5, 1, 2, 4, 8, 16, 32, 64]
# An element that has no effect here may have a size that means nothing. The close rungs are for a
# peak that is far from the data.
_FAR = [*_NEAR[:6], *1.25 ** np.arange(42), 1e5, 1e6, 1e9, 1e12, 1e18, 1e24, 1e36]
# Logarithms of factors, up to the whole range of float64.
_SCALINGS = [1, 4, 7, 10, 13, 16, 20, 25, 30, 40, 60, 100, 200, 400, 700]
# A rise that is steeper than this power of the distance is the edge of a plateau. If the other side
# stays level, it is enough to be steeper than the quartic wall of a curved valley.
_STEEPEST_OF_TWO, _STEEPEST_OF_ONE = 16, 4.5
# How many directions of a kind are walked one by one, after their generic combination.
_MOST_WALKS = 32


class Ground(enum.Enum):
    """What lies along a line through the best point."""

    LEVEL = enum.auto()
    BOWL = enum.auto()
    LOWER = enum.auto()
    PLATEAU = enum.auto()
    KINK = enum.auto()
    BLUR = enum.auto()


@dataclass
class Finding:
    """The ground along a line, the elements that it moves, and the lower point if there is one."""

    ground: Ground
    moved: Mask
    lower: Point | None = None


def findings(search: Search, survey: Survey) -> Iterator[Finding]:
    """Of the directions that are not sound."""
    x, model, sizes = search.point.x, survey.model, search.unknowns.sizes(search.point.x)
    if survey.loose.any():
        own = np.where(x != 0, np.abs(x), sizes)
        units = np.arange(len(x))[:, None] == np.flatnonzero(survey.loose)[:_MOST_WALKS]
        together = np.where(survey.loose, own * np.abs(generic(len(x))), 0.0)
        lines = _Lines(search, survey, own, is_loose=True)
        yield from lines.of_kind(together, units.astype(float))
        yield from lines.back_to_the_start(survey.loose & (x != 0))
    level = max(search.reference, abs(search.point.value))
    own = np.maximum(np.abs(x), model.hessian.scale * np.sqrt(level))
    own, scale = np.where(own > 0, own, model.hessian.scale), model.hessian.scale[:, None]
    lines = _Lines(search, survey, own, is_loose=False)
    for directions in (model.axes[:, survey.sound & (model.signs < 0)], survey.doubtful):
        if directions.size:
            directions = _separated(directions / scale) * scale
            directions /= np.abs(directions / own[:, None]).max(axis=0)
            yield from lines.of_kind(directions @ generic(directions.shape[1]), directions)
            for direction in directions.T[:_MOST_WALKS]:
                yield from lines.by_scaling(direction)


def _separated(directions: Matrix) -> Matrix:
    """Their span in echelon form, so that unrelated causes get a column each."""
    columns = np.linalg.qr(directions / np.abs(directions).max(axis=0)).Q
    pivots = _forks.imported("scipy.linalg").qr(columns.T, mode="r", pivoting=True)[1]
    return np.linalg.solve(columns[pivots[: columns.shape[1]]].T, columns.T).T


def _scaled_by(x: Vector, powers: Vector, distance: float) -> Vector:
    return x * np.exp(distance * powers)


class _Lines:
    """Walks along loose elements, or else along combinations of elements that have an effect."""

    def __init__(self, search: Search, survey: Survey, sizes: Vector, is_loose: bool) -> None:
        self._search, self._survey, self._sizes, self._is_loose = search, survey, sizes, is_loose
        self._here, self._unknowns = search.point, search.unknowns

    def of_kind(self, together: Vector, directions: Matrix) -> Iterator[Finding]:
        """If their generic combination is level, so are they all."""
        if directions.shape[1] > 1:
            yield (finding := self._line(together))
            if finding.ground is Ground.LEVEL:
                return
        for direction in directions.T[:_MOST_WALKS]:
            yield self._line(direction)

    def back_to_the_start(self, part: Mask) -> Iterator[Finding]:
        """Shrinks elements that have grown so much that no straight step resolves the way back."""
        x, start = self._here.x, np.abs(self._unknowns.origin)
        growth = np.log(np.abs(x)) - np.log(np.where(start > 0, start, np.finfo(float).tiny))
        if (moved := part & (growth > 7)).any():
            most = np.where(moved, growth + 3, 0.0)
            distances = [d for d in _SCALINGS if d < 2 * most.max()]
            yield from self._scaled(lambda d: x * np.exp(-np.minimum(d, most)), distances, moved)

    def by_scaling(self, direction: Vector) -> Iterator[Finding]:
        """The same for elements that have grown together.

        a x / (b + x) looks like the redundant (a / b) x once a and b are huge.
        """
        x, moved = self._here.x, self._moved(direction)
        powers = np.where(moved, direction / x, 0.0)
        powers /= powers[np.argmax(np.abs(powers))]
        if not np.abs(powers[moved]).min() > 0.05:
            return
        if powers[moved].min() > 0 and self._is_no_higher(np.where(moved, 0.0, x)):
            return  # They have shrunk toward a minimum at zero, which is attained.
        for way in (powers, -powers):
            path = partial(_scaled_by, x, way)
            last = bisect.bisect(range(1, 700), False, key=partial(self._is_uncharted, path))
            if last >= 7:
                yield from self._scaled(path, [d for d in _SCALINGS if d < last] + [last], moved)

    def _scaled(self, path: Path, distances: list[int], moved: Mask) -> Iterator[Finding]:
        """A rise counts if it comes late. The model means nothing so far out, so nothing steers."""
        walk = Walk(self._search, self._survey, path, distances, np.zeros_like(self._survey.sound))
        if walk.end is not None and walk.end.value < self._here.value:
            yield Finding(Ground.LOWER, moved, walk.end)
        elif walk.end is not None and walk.extent >= 4:
            yield Finding(Ground.PLATEAU, moved)

    def _is_no_higher(self, x: Vector) -> bool:
        search = self._search
        point, allowed = search.trial(x), search.capped(search.tolerance)
        return point is not None and point.value <= self._here.value + allowed

    def _moved(self, direction: Vector) -> Mask:
        shares = np.abs(direction / self._sizes)
        return shares > self._unknowns.epsilon ** (1 / 3) * shares.max()

    def _is_uncharted(self, path: Path, distance: float) -> bool:
        """Whether it has left the bounds, or the sizes that the search has had."""
        unknowns, x = self._unknowns, path(distance)
        is_inside = (unknowns.lower <= x) & (x <= unknowns.upper)
        is_known = np.abs(x) <= 20 * unknowns.sizes(self._here.x)
        return not np.all(is_inside & is_known) or unknowns.has_vanished(x, self._here.x)

    def _line(self, direction: Vector) -> Finding:
        """Walks both ways, downhill first."""
        here, moved = self._here, self._moved(direction)
        direction = direction / np.abs(direction / self._sizes).max()
        direction = -direction if here.gradient @ direction > 0 else direction
        walks, is_blocked, promise = [], False, 0.0
        for way in (direction, -direction):
            # Elements that are on a bound stay there. A rise that follows may be due to that.
            stuck = self._unknowns.blocked(here.x, way)
            is_blocked |= bool((moved & stuck).any())
            if (moved & ~stuck).any():
                way = np.where(stuck, 0.0, way)
                room = self._unknowns.room(here.x, way)
                promise = max(promise, -here.gradient @ (way * np.minimum(room, 1)))
                walks.append(walk := self._straight(way, room[way != 0]))
                if walk.end is not None and walk.end.value < here.value:
                    return Finding(Ground.LOWER, moved, walk.end)
        if any(walk.is_lost for walk in walks) and not self._is_loose:
            model = self._survey.model
            valley = Valley(self._search, model.hessian, model.part, direction)
            if valley.lower is not None:
                return Finding(Ground.LOWER, moved, valley.lower)
            if valley.is_ridge:
                return Finding(Ground.PLATEAU, moved)
            # The floor is not known while another direction is unresolved too.
            is_exact = abs(here.value) <= self._search.noise
            if valley.is_bowl and self._survey.doubtful.shape[1] > 1 and not is_exact:
                return Finding(Ground.BLUR, moved)
        if ends := [walk.end for walk in walks if walk.end is not None]:
            return Finding(self._between(ends, is_blocked), moved)
        if not any(walk.extent > 0.1 for walk in walks) and promise > 100 * self._search.tolerance:
            return Finding(Ground.KINK, moved)  # It is not level: `f` fails on both sides.
        is_tail = any(walk.has_woken for walk in walks)
        return Finding(Ground.PLATEAU if is_tail else Ground.LEVEL, moved)

    def _straight(self, way: Vector, room: Vector) -> Walk:
        """A combination ends at its first bound. Loose elements each go on to their own."""
        rungs, last = (_FAR, room.max()) if self._is_loose else (_NEAR, room.min())
        distances = [rung for rung in rungs if rung < last] + [last] * int(last <= rungs[-1])
        across = self._survey.sound & (self._survey.model.signs > 0)
        return Walk(self._search, self._survey, lambda d: self._here.x + d * way, distances, across)

    def _between(self, ends: list[Point], is_blocked: bool) -> Ground:
        """The ground that rises to these points."""
        here = self._here
        steepest = _STEEPEST_OF_TWO if len(ends) == 2 or is_blocked else _STEEPEST_OF_ONE
        for end in ends:
            step, rise = end.x - here.x, end.value - here.value
            if is_blocked and here.gradient @ step > 0:
                return Ground.BOWL
            if abs(here.gradient @ step) > 0.3 * rise:
                # With one parameter, a rise on both sides is proof enough.
                return Ground.BOWL if len(step) == 1 and len(ends) == 2 else Ground.KINK
            if self._is_crease(end):
                return Ground.KINK
            is_guard = not self._is_loose and self._unknowns.has_vanished(end.x, here.x)
            if not (0 < end.gradient @ step < steepest * rise or is_guard):
                return Ground.PLATEAU
        return Ground.BOWL

    def _is_crease(self, end: Point) -> bool:
        """Whether the value rises like a V from a point where the gradient is not zero.

        With several such elements it may still fall along the crease, which no line need follow.
        """
        here, loose = self._here, self._survey.loose
        step, rise = end.x - here.x, end.value - here.value
        is_sloped = abs(here.gradient[loose] @ step[loose]) > self._unknowns.epsilon**0.5 * rise
        return bool(loose.sum() > 1 and is_sloped and 0.8 * rise < end.gradient @ step < 1.2 * rise)

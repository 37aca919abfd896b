"""What values say along the directions where derivatives say nothing.

An inflection falls on one side, and a degenerate minimum rises on both. Along a redundant parameter
the value never changes. On a plateau it does, but only on one side or only far away.
"""

import enum
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from pullback.optim._objective import Point
from pullback.optim._search import Search
from pullback.optim._survey import Survey
from pullback.optim._unknowns import Mask, Matrix, Vector, generic, length

# Distances, in the sizes of the elements that move.
_NEAR = [1e-4, 1e-3, 1e-2, 0.1, 0.25, 0.5, 1, 2, 4, 8, 16, 32, 64]
# An element that has no effect here may have a size that means nothing.
_FAR = [128, 256, 512, 1024, 1e4, 1e6, 1e9, 1e12, 1e18, 1e24, 1e36]
# A rise that is steeper than this power of the distance is the edge of a plateau.
# If the other side stays level, it is enough to be steeper than the wall of a curved valley.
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


@dataclass
class Finding:
    """The ground along a line, the elements that it moves, and the lower point if there is one."""

    ground: Ground
    moved: Mask
    lower: Point | None = None


def findings(search: Search, survey: Survey) -> Iterator[Finding]:
    """Of the directions that are not sound. One that is level in combination clears them all."""
    x, model = search.point.x, survey.model
    loose = np.flatnonzero(survey.loose)
    sizes = np.where(x != 0, np.abs(x), search.unknowns.sizes(x))
    if len(loose):
        units = (np.arange(len(x))[:, None] == loose[:_MOST_WALKS]).astype(float)
        together = np.where(survey.loose, sizes * np.abs(generic(len(x))), 0.0)
        yield from _of_kind(_Walker(search, survey, sizes, _NEAR + _FAR), together, units)
    concave = model.axes[:, survey.sound & (model.signs < 0)]
    sizes = np.maximum(np.abs(x), model.hessian.scale * np.sqrt(search.reference))
    sizes = np.where(sizes > 0, sizes, search.unknowns.sizes(x))
    for directions in (concave, survey.doubtful):
        if directions.size:
            directions = _separated(directions / sizes[:, None]) * sizes[:, None]
            together = directions @ generic(directions.shape[1])
            yield from _of_kind(_Walker(search, survey, sizes, _NEAR), together, directions)
    for direction in directions.T[:_MOST_WALKS]:
        moved = np.abs(direction / sizes) > search.unknowns.epsilon ** (1 / 3)
        if _is_a_limit(search, np.where(moved, direction / x, 0.0)):
            yield Finding(Ground.PLATEAU, moved)


def _noise(search: Search) -> float:
    return max(search.noise, search.rounding)


def _is_uncharted(search: Search, x: Vector) -> bool:
    """Whether an element is far smaller than the search has had it.

    There a guard such as + 1e-12, or a solver's `atol`, ends even a harmless redundancy.
    """
    least = np.minimum(np.abs(search.point.x), np.abs(search.unknowns.start))
    return bool((np.abs(x) < least / 20).any())


def _separated(directions: Matrix) -> Matrix:
    """Their span by Gauss-Jordan elimination, so that unrelated causes get a column each."""
    columns = directions / np.abs(directions).max(axis=0)
    for k in range(columns.shape[1]):
        row = np.argmax(np.abs(columns[:, k]))
        pivot = columns[:, k] / columns[row, k]
        columns -= np.outer(pivot, columns[row])
        columns[:, k] = pivot
    return columns


def _is_a_limit(search: Search, powers: Vector) -> bool:
    """Whether the value stays level as the elements scale by these powers, but only one way.

    a x / (b + x) looks like the redundant (a / b) x once a and b are huge. No straight step can
    resolve the way back from there.
    """
    here, powers = search.point, powers / np.abs(powers).max()
    if not np.abs(powers[powers != 0]).min() > 0.05:
        return False
    threshold = max(search.tolerance, 1e4 * _noise(search))

    def reach(powers: Vector) -> tuple[float, bool]:
        """How far it is level, and whether it has then changed."""
        for distance in np.arange(1, -2 * np.log(search.unknowns.epsilon), 3):
            x = here.x * np.exp(distance * powers)
            is_inside = np.all((search.unknowns.lower <= x) & (x <= search.unknowns.upper))
            is_known = np.all(np.abs(x) <= 20 * search.unknowns.sizes(here.x))
            is_known &= not _is_uncharted(search, x)
            if not (is_inside and is_known) or (point := search.trial(x)) is None:
                return distance, False
            if abs(point.value - here.value) > threshold:
                return distance, True
        return np.inf, False

    (one, has_changed), (other, has_too) = reach(powers), reach(-powers)
    return has_changed != has_too and min(one, other) > 1 and (one if has_changed else other) > 4


def _of_kind(walker: "_Walker", together: Vector, directions: Matrix) -> Iterator[Finding]:
    if directions.shape[1] > 1:
        yield (finding := walker.survey_line(together))
        if finding.ground is Ground.LEVEL:
            return
    for direction in directions.T[:_MOST_WALKS]:
        yield walker.survey_line(direction)


class _Walker:
    """Walks out from the best point, and keeps to the floor of the valley along the sound axes."""

    def __init__(self, search: Search, survey: Survey, sizes: Vector, distances: list[float]):
        self._search, self._sizes, self._distances = search, sizes, distances
        self._model, self._here = survey.model, search.point
        self._stiff = survey.sound & (survey.model.signs > 0)
        self._loose = survey.loose

    def survey_line(self, direction: Vector) -> Finding:
        """Walks both ways, downhill first."""
        here, unknowns = self._here, self._search.unknowns
        direction = direction / np.abs(direction / self._sizes).max()
        direction = -direction if here.gradient @ direction > 0 else direction
        moved = np.abs(direction / self._sizes) > unknowns.epsilon ** (1 / 3)
        ends, is_blocked = [], False
        for way in (direction, -direction):
            # Elements that are on a bound stay there. A rise that follows may be due to that.
            stuck = unknowns.blocked(here.x, way)
            end = self._walk(np.where(stuck, 0.0, way)) if (moved & ~stuck).any() else None
            if end is not None and end.value < here.value:
                return Finding(Ground.LOWER, moved, end)
            is_blocked |= bool((moved & stuck).any())
            ends += [] if end is None else [end]
        downhill = np.where(unknowns.blocked(here.x, direction), 0.0, direction)
        promise = -here.gradient @ downhill * min(unknowns.room(here.x, downhill).min(), 1)
        if not ends and promise > self._threshold(0):
            return Finding(Ground.KINK, moved)  # It is not level: `f` fails on both sides.
        return Finding(self._ground(ends, is_blocked), moved)

    def _ground(self, ends: list[Point], is_blocked: bool) -> Ground:
        here = self._here
        if not ends:
            return Ground.LEVEL
        for end in ends:
            step, rise = end.x - here.x, end.value - here.value
            if is_blocked and here.gradient @ step > 0:
                return Ground.BOWL
            if abs(here.gradient @ step) > 0.3 * rise:
                # With one parameter, a rise on both sides is proof enough.
                return Ground.BOWL if len(step) == 1 and len(ends) == 2 else Ground.KINK
            steepest = _STEEPEST_OF_TWO if len(ends) == 2 or is_blocked else _STEEPEST_OF_ONE
            is_steep = not 0 < end.gradient @ step < steepest * rise
            if is_steep and (self._is_loose(end) or not _is_uncharted(self._search, end.x)):
                return Ground.PLATEAU
        return Ground.BOWL

    def _walk(self, direction: Vector) -> Point | None:
        """To the first point at which the value has changed, if there is one."""
        room = float(self._search.unknowns.room(self._here.x, direction).min())
        level, self._is_winding = 0.0, False
        for distance in [d for d in self._distances if d < room] + [room][: room < np.inf]:
            if distance > self._distances[-1]:
                break
            point = self._floor(direction, distance)
            if point is None or self._has_changed(point, distance):
                return self._first_change(direction, level, distance, point)
            level = distance
        return None

    def _first_change(
        self, direction: Vector, near: float, far: float, end: Point | None
    ) -> Point | None:
        """Halves the stretch until the change is slight, since a large one may hide a dip."""
        here = self._here
        for halvings in range(80):
            if end is not None and end.value - here.value < 100 * self._threshold(far):
                break
            # It matters little exactly where a winding valley is lost.
            if far - near <= (0.3 if end is None and self._is_winding else 1e-15) * far:
                break
            if near == 0:
                middle = far * 0.1 ** min(2**halvings, 30)
            else:
                middle = near * np.sqrt(far / near) if far > 4 * near else (near + far) / 2
            point = self._floor(direction, middle)
            if point is None or self._has_changed(point, middle):
                far, end = middle, point
            else:
                near = middle
        for share in (0.5, 0.25, 0.1) if end is not None and end.value > here.value else ():
            point = self._floor(direction, share * far)
            if point and point.value < here.value and self._has_changed(point, share * far):
                return point
        return end

    def _threshold(self, distance: float) -> float:
        """A change that counts. Noise grows with the parameters, unless they have no effect."""
        growth = (1 + min(distance, _NEAR[-1])) ** 2
        return max(self._search.tolerance, 100 * growth * _noise(self._search))

    def _has_changed(self, point: Point, distance: float) -> bool:
        """A slighter fall counts too if the slope agrees with it, as that of noise does not."""
        change, threshold = point.value - self._here.value, self._threshold(distance)
        slope = point.gradient @ (point.x - self._here.x)
        is_falling = change < -8 * (1 + distance) ** 2 * self._search.noise
        return bool(abs(change) > threshold or (is_falling and 8 * change < slope < change / 2))

    def _floor(self, direction: Vector, distance: float) -> Point | None:
        """The lowest point across the valley at this distance, or None if that is not found."""
        search, here, model = self._search, self._here, self._model
        point = straight = search.trial(here.x + distance * direction)
        before = np.inf
        for _ in range(12):
            if point is None:
                return None
            target, gain = model.newton_step(point, self._stiff)
            rise = point.value - here.value
            threshold = self._threshold(distance)
            if rise < -threshold or gain <= max(threshold, rise) / 100:
                self._is_winding |= straight is not None and (
                    straight.value - here.value > threshold > abs(rise)
                )
                return point
            if not gain < before or straight is None or self._strays(straight, target):
                return None
            point, before = search.trial(target), gain
            if point is not None and (self._on_bounds(point) & ~self._on_bounds(straight)).any():
                return None  # A rise would be the bound's doing.
        return None

    def _is_loose(self, point: Point) -> bool:
        return bool((self._loose & (point.x != self._here.x)).any())

    def _on_bounds(self, point: Point) -> Mask:
        return (point.x == self._search.unknowns.lower) | (point.x == self._search.unknowns.upper)

    def _strays(self, straight: Point, target: Vector) -> bool:
        """Whether the valley has turned so far that its floor may no longer cross the path."""
        if self._is_loose(straight):
            return False
        scale = self._model.hessian.scale
        return (
            length((target - straight.x) / scale) > length((straight.x - self._here.x) / scale) / 4
        )

"""Walking out from the best point, on the floor of its valley, until the value changes."""

from collections.abc import Callable, Sequence
from typing import TypeAlias

import numpy as np

from pullback.optim._objective import Point
from pullback.optim._search import Search
from pullback.optim._survey import Survey
from pullback.optim._unknowns import Mask, Vector, length

# From a distance, in the sizes of the elements that move, to a point.
Path: TypeAlias = Callable[[float], Vector]

# Noise grows with the parameters. Further out than this they can only be ones that have no effect.
_NOISIEST_DISTANCE = 64


class Walk:
    """Follows one path. At each distance, Newton steps along the axes `across` find the floor.

    Attributes:
        end: The first point at which the value has changed, or None if it never did.
        extent: The greatest distance at which it had not.
        is_lost: Whether it stopped short because it could not find the floor.
        has_woken: Whether an element that has no effect at the best point had a slope on the way.
    """

    def __init__(
        self, search: Search, survey: Survey, path: Path, distances: Sequence[float], across: Mask
    ) -> None:
        self._across = across
        self._search, self._survey, self._path, self._here = search, survey, path, search.point
        self._is_winding = self.is_lost = self.has_woken = False
        self.end: Point | None = None
        self.extent = 0.0
        is_dead = ~survey.model.hessian.is_live & (self._here.gradient == 0)
        for distance in distances:
            point = self._floor(distance)
            if point is None or self._has_changed(point, distance):
                self.end = self._first_change(distance, point)
                self.is_lost = self.end is None
                break
            self.extent = distance
            self.has_woken |= bool(point.gradient[is_dead & (point.x != self._here.x)].any())

    def _first_change(self, far: float, end: Point | None) -> Point | None:
        """Halves the stretch until the change is slight, since a large one may hide a dip."""
        here = self._here
        for halvings in range(80):
            near = self.extent
            if end is not None and end.value - here.value < 100 * self._threshold(end, far):
                break
            # It matters little exactly where a winding valley is lost.
            if far - near <= (0.3 if end is None and self._is_winding else 1e-15) * far:
                break
            if near == 0:
                middle = far * 0.1 ** min(2**halvings, 30)
            else:
                middle = near * np.sqrt(far / near) if far > 4 * near else (near + far) / 2
            point = self._floor(middle)
            if point is None or self._has_changed(point, middle):
                far, end = middle, point
            else:
                self.extent = middle
        for share in (0.5, 0.25, 0.1) if end is not None and end.value > here.value else ():
            point = self._floor(share * far)
            if point and point.value < here.value and self._has_changed(point, share * far):
                return point
        return end

    def _threshold(self, point: Point, distance: float) -> float:
        """A change that counts. Only the elements that have moved add their rounding."""
        search, here = self._search, self._here
        moved = np.where(point.x != here.x, np.maximum(np.abs(here.x), np.abs(point.x)), 0.0)
        rounding = search.capped(np.square(2 * self._survey.model.rounding(moved)))
        growth = (1 + min(distance, _NOISIEST_DISTANCE)) ** 2
        noise = 100 * growth * max(search.noise, rounding)
        return max(search.capped(search.negligible), noise, 16 * point.rounding)

    def _has_changed(self, point: Point, distance: float) -> bool:
        """A slighter fall counts too if the slope agrees with it, as that of noise does not."""
        change = point.value - self._here.value
        slope = point.gradient @ (point.x - self._here.x)
        is_falling = change < -8 * (1 + distance) ** 2 * self._search.noise
        is_borne_out = is_falling and 8 * change < slope < change / 2
        return bool(is_borne_out or abs(change) > self._threshold(point, distance))

    def _floor(self, distance: float) -> Point | None:
        """The lowest point across the valley at this distance, or None if that is not found."""
        search, here, model = self._search, self._here, self._survey.model
        if (straight := search.trial(self._path(distance))) is None:
            return None
        point, before = straight, np.inf
        for _ in range(12):
            target, gain = model.newton_step(point, self._across)
            rise, threshold = point.value - here.value, self._threshold(point, distance)
            if rise < -threshold or gain <= max(threshold, rise, 100 * search.rounding) / 100:
                self._is_winding |= straight.value - here.value > threshold > abs(rise)
                return point
            if not gain < before or self._strays(straight.x, target):
                break
            trial = search.trial(target)
            # Once a bound has stopped the correction, a rise would be the bound's doing.
            if trial is None or (self._on_bounds(trial) & ~self._on_bounds(straight)).any():
                break
            point, before = trial, gain
        # A loose element has no valley to lose, so what it has changed stays changed.
        return straight if self._moves_loose(straight.x) else None

    def _moves_loose(self, x: Vector) -> bool:
        return bool((self._survey.loose & (x != self._here.x)).any())

    def _on_bounds(self, point: Point) -> Mask:
        unknowns = self._search.unknowns
        return (point.x == unknowns.lower) | (point.x == unknowns.upper)

    def _strays(self, straight: Vector, target: Vector) -> bool:
        """Whether the valley has turned so far that its floor may no longer cross the path."""
        step, scale = straight - self._here.x, self._survey.model.hessian.scale
        if self._moves_loose(straight):
            return False
        return length((target - straight) / scale) > length(step / scale) / 4

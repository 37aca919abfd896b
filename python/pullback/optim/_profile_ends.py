"""Following a profile outward, to where it has risen by its allowance."""

import dataclasses
from collections.abc import Callable

import numpy as np

from pullback.optim._unknowns import Unknowns, Vector

_MOST_REFITS, _MOST_RETREATS = 200, 3
# From a height this near to 1, the secant gives the end to about eight digits.
_CLOSE = 1e-5
# A profile that is level so many times further out than its estimate and its first step stays so.
_FAR = 1e4


@dataclasses.dataclass(eq=False)
class Station:
    """The best fit with the quantity held at `value`.

    Attributes:
        share: Its rise, as a share of the allowance. It is NaN if there is no fit, for `cause`.
        is_infeasible: Whether the quantity cannot have that value.
        is_plateau: Whether other parameters have lost their effect.
    """

    value: float
    share: float
    unknowns: Unknowns
    whole: Vector
    cause: str = ""
    is_infeasible: bool = False
    is_plateau: bool = False

    @property
    def height(self) -> float:
        """The root of the share, which is linear in the value if the model is."""
        return float(np.sqrt(np.maximum(self.share, 0)))


class End:
    """The search for one end of an interval.

    `reach` is where the standard error puts it. If that says nothing, `size` sets the first step.

    Attributes:
        cause: Why it found none.
    """

    def __init__(
        self,
        refit: Callable[[float, list[Station]], Station],
        origin: Station,
        limit: float,
        reach: float,
        size: float,
        noise: float,
        epsilon: float,
    ) -> None:
        self._refit, self._origin, self._limit = refit, origin, limit
        self._reach = reach if reach > 16 * epsilon * abs(origin.value) else np.inf
        self._step = self._reach if self._reach < np.inf else 0.7 * size
        self._noise, self._epsilon, self._longest = noise, epsilon, np.inf
        self._retreats = 0
        self._sign = float(np.sign(limit - origin.value))
        self._inside, self._all = [origin], [origin]
        self._outside: Station | None = None
        self.cause = "they did not settle."

    @property
    def reached(self) -> float:
        """The furthest value that is known to be within the interval."""
        return self._inside[-1].value

    def find(self) -> float:
        """The end, the limit if the profile stays low, or NaN."""
        advances, is_stalling = 0, False
        for _ in range(_MOST_REFITS):
            outside, is_tight = self._outside, self._is_tight()
            if self.reached == self._limit or self._stays_level():
                return self._limit
            # A fit that began far away may have failed, or found a worse minimum, for that reason.
            is_retry = outside is not None and advances > (0 if is_tight else 3)
            if outside is None:
                value = self._further()
            elif is_retry:
                value, advances = outside.value, 0
            elif is_tight:
                return self._at_a_wall(outside)
            else:
                value = self._between(outside, is_stalling)
            miss = min(abs(each.height - 1) for each in self._all)
            station = self._visit(value)
            advances = advances + 1 if station.share < 1 and self._outside else 0
            is_stalling = not abs(station.height - 1) < miss / 2
            if abs(station.height - 1) <= max(_CLOSE, self._noise):
                close = self._secant()
                is_sound = abs(close - value) <= 100 * _CLOSE * self._distance(value)
                return self._within(close) if is_sound else value
        return np.nan

    def _visit(self, value: float) -> Station:
        station = self._refit(value, self._inside)
        if (
            self._outside is None
            and self._retreats < _MOST_RETREATS
            and self._may_have_leapt(station)
        ):
            self._retreats += 1
            self._longest = abs(value - self.reached) / 3
            return dataclasses.replace(station, share=np.nan)
        self._longest, self._retreats = 4 * self._longest, 0
        self._all = [each for each in self._all if each.value != value]
        if not np.isnan(station.share):
            self._all.append(station)
        if not station.share < 1:
            self._outside = station
        else:
            self._inside.append(station)
            if self._outside is not None and self._outside.value == value:
                self._outside = None
        return station

    def _distance(self, value: float) -> float:
        return abs(value - self._origin.value)

    def _within(self, value: float) -> float:
        return float(min(value, self._limit) if self._sign > 0 else max(value, self._limit))

    def _secant(self) -> float:
        """Through the two fits whose heights are nearest to 1."""
        if len(self._all) < 2:
            return np.nan
        a, b = sorted(self._all, key=lambda each: abs(each.height - 1))[:2]
        return float(a.value + np.divide(1 - a.height, b.height - a.height) * (b.value - a.value))

    def _rate(self) -> float:
        """How fast the height grows, as the last two fits have it, or at first the Hessian."""
        if len(self._inside) == 1:
            return 1 / self._reach
        before, last = self._inside[-2:]
        return (last.height - before.height) / abs(last.value - before.value)

    def _further(self) -> float:
        """A little past where the last fits point, in strides that grow."""
        last, rate, origin = self._inside[-1], self._rate(), self._origin.value
        so_far, stride = self._distance(last.value), self._step
        if len(self._inside) > 1:
            ahead = 1.2 * (1 - last.height) / rate if rate > 0 else np.inf
            if last.share < self._inside[-2].share - max(1e-3, self._noise):
                ahead = so_far / 2  # It falls, perhaps to a lower minimum.
            stride = min(ahead, so_far * min(2.0 ** len(self._inside), 32))
        is_straight = so_far > 0 and abs(last.height * self._reach / so_far - 1) < 0.01
        if is_straight:
            stride = (1 - last.height) * so_far / last.height
        elif self._sign * last.value < 0 and abs(last.value) > max(abs(origin), self._step) / 100:
            stride = min(stride, 0.8 * abs(last.value))  # A model often has a pole near 0.
        stride = max(min(stride, self._longest), 4 * self._epsilon * abs(last.value))
        return self._within(last.value + self._sign * stride)

    def _may_have_leapt(self, station: Station) -> bool:
        """Whether it is so much lower than expected that there may be a wall on the way."""
        last = self._inside[-1]
        expected = self._rate() * abs(station.value - last.value)
        return expected > 0.1 + self._noise**0.5 and station.height - last.height < expected / 3

    def _between(self, outside: Station, is_stalling: bool) -> float:
        near, far, guess = self.reached, outside.value, self._secant()
        if not is_stalling and min(near, far) < guess < max(near, far):
            return guess
        share = 0.5
        if len(self._inside) == 1:
            share = 1 / 8
        elif far == self._limit:
            share = 7 / 8
        return near + share * (far - near)

    def _is_tight(self) -> bool:
        """Whether the profile jumps or ends between two values that are all but the same."""
        if (outside := self._outside) is None:
            return False
        distance = self._distance(outside.value)
        if len(self._inside) == 1:
            distance = self._step * (1 if np.isnan(outside.share) else self._epsilon)
        share = self._epsilon ** (0.8 if outside.value == self._limit else 0.5)
        least = max(share * distance, 4 * self._epsilon * abs(outside.value))
        return abs(outside.value - self.reached) <= least

    def _at_a_wall(self, outside: Station) -> float:
        if outside.value == self._limit:
            return self._limit
        if np.isnan(outside.share) and not outside.is_infeasible:
            self.cause = outside.cause
            return np.nan
        return self.reached

    def _stays_level(self) -> bool:
        """Whether it has levelled off, and gone far or as far as `f` works, as to an overflow."""
        last, outside = self._inside[-1], self._outside
        distance, earlier = self._distance(last.value), []
        for factor in (2, 4):
            near = [
                each for each in self._inside if self._distance(each.value) <= distance / factor
            ]
            earlier.append(near[-1].share)
        rise, before = last.share - earlier[0], earlier[0] - earlier[1]
        if len(self._inside) < 3 or rise > 1e-3 * (1 - last.share):
            return False
        if outside is not None:
            if np.isnan(outside.share):
                return not outside.is_infeasible
            is_abrupt = distance > max(0.9 * self._distance(outside.value), 30 * self._step)
            return is_abrupt and outside.is_plateau
        first, second = (each.share for each in self._inside[-3:-1])
        is_slowing = last.share - second <= max(second - first, before, 100 * self._noise)
        return is_slowing and distance >= _FAR * max(self._step, abs(self._origin.value))

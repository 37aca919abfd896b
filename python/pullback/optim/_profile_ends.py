"""Following a profile outward, to where it has risen by its allowance."""

import dataclasses
from collections.abc import Callable

import numpy as np

from pullback.optim._unknowns import Unknowns, Vector

_MOST_REFITS, _MOST_RETREATS, _MOST_LOSSES = 200, 3, 6
# From a height this near to 1, the secant gives the end to about eight digits.
_CLOSE = 1e-5
# A profile that is level so many times further out than its estimate and its first step stays so.
_FAR = 1e4
# A share of the allowance that counts for nothing.
SLIGHT = 1e-3


@dataclasses.dataclass(eq=False)
class Station:
    """The best fit with the quantity held at `value`.

    Attributes:
        share: Its rise, as a share of the allowance. It is NaN if there is no fit, for `cause`.
        is_infeasible: Whether no point was found at which the quantity has that value.
        is_undefined: Whether `f` fails at the start.
        is_rough: Whether the search did not converge, so that the true share may be less.
        is_plateau: Whether other parameters have lost their effect.
        has_run_away: Whether one has grown so far that the terms it cancels have lost most digits.
    """

    value: float
    share: float
    unknowns: Unknowns
    whole: Vector
    cause: str = ""
    is_infeasible: bool = False
    is_undefined: bool = False
    is_rough: bool = False
    is_plateau: bool = False
    has_run_away: bool = False

    @property
    def is_minimum(self) -> bool:
        """Whether the search converged."""
        return not (np.isnan(self.share) or self.is_rough or self.is_plateau)

    @property
    def is_lost(self) -> bool:
        """Whether rounding seems to have overtaken the search."""
        return self.has_run_away and (self.is_rough or bool(np.isnan(self.share)))

    @property
    def height(self) -> float:
        """The root of the share, which is linear in the value if the model is."""
        return float(np.sqrt(np.maximum(self.share, 0)))


class End:
    """The search for one end of an interval.

    `reach` is where the standard error puts it. If that says nothing, `size` sets the first step.
    `guess` is the value at the user's start: a fit on a plateau may be any distance from that.
    `wall` finds the furthest value that the constraints allow, from a station toward a value. It
    gives None if they allow that one.

    Attributes:
        cause: Why it found none.
    """

    def __init__(
        self,
        refit: Callable[[float, list[Station], float], Station],
        wall: Callable[[Station, float], float | None],
        origin: Station,
        limit: float,
        reach: float,
        size: float,
        guess: float,
        noise: float,
        epsilon: float,
    ) -> None:
        self._refit, self._origin, self._limit = refit, origin, limit
        self._reach = reach if reach > 16 * epsilon * abs(origin.value) else np.inf
        self._step = self._reach if self._reach < np.inf else 0.7 * size
        self._noise, self._epsilon, self._longest = noise, epsilon, np.inf
        self._wall, self._guess, self._retreats = wall, guess, 0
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
        advances, losses, is_stalling = 0, 0, False
        for _ in range(_MOST_REFITS):
            outside, is_tight = self._outside, self._is_tight()
            if self.reached == self._limit or self._stays_level() or self._settles():
                return self._limit
            if losses > _MOST_LOSSES:
                self.cause = "parameters grow until rounding hides their effect."
                break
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
            losses += station.is_lost
            if station.is_infeasible:
                self._seek_wall(value)
            advances = advances + 1 if station.share < 1 and self._outside else 0
            is_stalling = not abs(station.height - 1) < miss / 2
            if abs(station.height - 1) <= max(_CLOSE, self._noise):
                if station.is_rough:
                    self.cause = station.cause
                    return np.nan
                close = self._secant()
                is_sound = abs(close - value) <= 100 * _CLOSE * self._distance(value)
                return self._within(close) if is_sound else value
        return np.nan

    def _visit(self, value: float) -> Station:
        station = self._refit(value, self._inside, self._limit)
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

    def _seek_wall(self, value: float) -> None:
        """Makes it the limit, if there is one short of `value`. If not, the fit only failed."""
        if (wall := self._wall(self._inside[-1], value)) is None:
            return
        is_here = self._sign * (wall - self.reached) <= 4 * self._epsilon * abs(wall)
        self._limit, self._outside = self.reached if is_here else wall, None

    def _is_ahead(self, station: Station) -> bool:
        return self._distance(station.value) > self._distance(self.reached)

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
            if last.share < self._inside[-2].share - max(SLIGHT, self._noise):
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
        gap, distance = abs(outside.value - self.reached), self._distance(outside.value)
        if len(self._inside) == 1:
            distance = self._step * (1 if np.isnan(outside.share) else self._epsilon)
        # A value may matter by its logarithm, and then most of its range is close to a limit of 0.
        if outside.value == self._limit:
            least = self._epsilon**0.8 * min(distance, abs(self._limit) or self._epsilon * distance)
        elif np.isnan(outside.share) and not outside.is_undefined:
            least = SLIGHT * distance  # Searches that fail are slow, and have no sharp edge.
        else:
            least = self._epsilon**0.5 * min(distance, abs(self._limit - self.reached))
        return gap <= max(least, 4 * self._epsilon * abs(outside.value))

    def _at_a_wall(self, outside: Station) -> float:
        is_close = abs(self._limit - self.reached) <= self._epsilon**0.5 * self._distance(
            self.reached
        )
        if outside.value == self._limit or (is_close and np.isnan(outside.share)):
            return self._limit
        last = self._inside[-1]
        if np.isnan(outside.share) or last.is_rough or (outside.is_plateau and last.has_run_away):
            self.cause = last.cause if last.is_rough else outside.cause
            return np.nan
        return self.reached

    def _settles(self) -> bool:
        """Whether it converges to a low value, close to a limit at which there is no fit."""
        if self._outside is None or self._outside.value != self._limit or len(self._inside) < 4:
            return False
        if min(self.reached, self._limit) < self._guess < max(self.reached, self._limit):
            return False
        a, b, c = (each.share for each in self._inside[-3:])
        gap, distance = abs(self._limit - self.reached), self._distance(self._limit)
        if gap > SLIGHT * distance or c + 30 * abs(c - b) >= 1:
            return False
        is_slowing = abs(c - b) < 0.6 * abs(b - a) and abs(b - a) > SLIGHT / 100
        return is_slowing or gap < 1e-5 * abs(self._limit)

    def _stays_level(self) -> bool:
        """Whether it has levelled off, and gone far or as far as `f` works, as to an overflow."""
        inside, outside = self._inside, self._outside
        if is_lost := inside[-1].is_lost:  # Only the fits before say what the profile does.
            inside = [each for each in inside if not each.is_rough or each.share < SLIGHT]
        last = inside[-1]
        distance, earlier = self._distance(last.value), []
        for factor in (2, 4):
            near = [each for each in inside if self._distance(each.value) <= distance / factor]
            earlier.append(near[-1].share)
        rise, before = last.share - earlier[0], earlier[0] - earlier[1]
        if len(inside) < 3 - is_lost or rise > SLIGHT * (1 - last.share):
            return False
        if self._sign * (self._guess - self.reached) > 0:
            return False
        if any(each.is_minimum and each.share >= 1 for each in self._all if self._is_ahead(each)):
            return False
        if is_lost:
            return True
        if outside is not None:
            if np.isnan(outside.share):
                is_beyond = (
                    outside.is_undefined or outside.has_run_away or distance > 30 * self._step
                )
                return is_beyond and outside.value != self._limit
            is_abrupt = distance > max(0.9 * self._distance(outside.value), 30 * self._step)
            return is_abrupt and outside.is_plateau
        first, second = (each.share for each in inside[-3:-1])
        is_slowing = last.share - second <= max(second - first, before, 100 * self._noise)
        return is_slowing and distance >= _FAR * max(
            self._step, abs(self._origin.value), abs(self._guess)
        )

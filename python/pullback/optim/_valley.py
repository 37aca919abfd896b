"""Following a curved valley with a new Hessian at each step, where a straight walk loses it.

Along a redundancy, as of a and b in a b, the floor stays level. Along a ridge it does so only
outward: a (1 - exp(-k t)) becomes a line as a grows and k shrinks. Steps are in the logarithms of
the elements, in which such valleys are nearly straight.
"""

import dataclasses

import numpy as np

from pullback import _forks
from pullback.optim._hessian import Hessian
from pullback.optim._model import Model
from pullback.optim._objective import Point
from pullback.optim._search import Search
from pullback.optim._unknowns import Mask, Vector

# Strides are logarithms of the factor by which the fastest element changes.
_FIRST_STRIDE, _LONGEST_STRIDE, _SHORTEST_STRIDE = 0.35, 1.4, 0.005
_MOST_LEVEL_STRIDES, _MOST_FALLING_STRIDES = 12, 60
_MOST_CORRECTIONS = 6


@dataclasses.dataclass
class _Station:
    """A point on the floor, with the valley's direction and the Hessian's scale there.

    Attributes:
        threshold: A change in value that would mean nothing.
        has_risen: Whether the floor has been seen to rise on the way, even by less than that.
    """

    point: Point
    tangent: Vector
    scale: Vector
    threshold: float
    has_risen: bool

    @property
    def rates(self) -> Vector:
        """The tangent over each element, or over its uncertainty if that is larger."""
        x = self.point.x
        sizes = np.maximum(np.abs(x), self.scale * np.sqrt(self.threshold))
        return self.tangent / np.copysign(sizes, x)

    def is_below(self, point: Point) -> bool:
        """By enough to go on from. That is less than a rise must be to prove anything."""
        return self.point.value < point.value - self.threshold / 25


class Valley:
    """The valley of the elements `part` that passes through the best point along `direction`.

    Attributes:
        lower: A lower point on its floor, if one was found.
        is_ridge: Whether the floor rises on one side, and on the other stays level.
        is_bowl: Whether it rises on both.
    """

    def __init__(self, search: Search, hessian: Hessian, part: Mask, direction: Vector) -> None:
        self._search, self._part, self._here = search, part, search.point
        noise, negligible = 100 * search.noise, search.capped(search.negligible)
        # A change that is large beside the value is worth following. But beside an all but exact
        # fit it may be a solve's error, so it proves no ridge.
        is_exact = abs(self._here.value) / 100 < negligible
        self._threshold = max(abs(self._here.value) / 100 if is_exact else negligible, noise)
        self.lower: Point | None = None
        self.is_ridge = self.is_bowl = False
        risen, is_level = [], False
        start = _Station(self._here, direction, hessian.scale, self._threshold, has_risen=False)
        for way in (direction, -direction):
            end, extent = self._follow(dataclasses.replace(start, tangent=way))
            if self._change(end) < 0:
                self.lower = self._bottom(end).point
                self._look_beyond(dataclasses.replace(end, tangent=-end.tangent))
                return
            if self._change(end) > 0:
                risen.append((end, extent))
            else:
                is_level = extent >= np.log(2) and not end.has_risen
        if len(risen) == 1:
            self._look_beyond(risen[0][0])
            self.is_ridge = is_level and not is_exact
        elif risen:
            self.is_bowl = True
            self._look_between(start, back=risen[1][1], forth=risen[0][1])

    def _change(self, station: _Station) -> float:
        """That of the value since the best point, or 0 if it means nothing."""
        change = station.point.value - self._here.value
        return change if change > station.threshold or station.is_below(self._here) else 0.0

    def _is_outside(self, x: Vector) -> bool:
        unknowns = self._search.unknowns
        return bool(((x < unknowns.lower) | (x > unknowns.upper)).any())

    def _follow(self, station: _Station) -> tuple[_Station, float]:
        """To the first change, and how far that was. A bound that ends the way makes it 0."""
        stride, extent = _FIRST_STRIDE, 0.0
        # There must be enough to lead back from however far the search has run away.
        start = np.abs(self._search.unknowns.start)
        growth = np.max(np.log(np.abs(self._here.x)) - np.log(start), where=start > 0, initial=0)
        for _ in range(_MOST_LEVEL_STRIDES + min(int(growth), _MOST_FALLING_STRIDES)):
            x = self._ahead(station, stride)
            if self._is_outside(x):
                return station, 0.0
            if stride < _SHORTEST_STRIDE or self._search.unknowns.has_vanished(x, self._here.x):
                break
            if (ahead := self._floor(x, station)) is None:
                stride /= 3
                continue
            station, extent, stride = ahead, extent + stride, min(2 * stride, _LONGEST_STRIDE)
            if self._change(station):
                break
        return station, extent

    def _bottom(self, station: _Station) -> _Station:
        """Goes on while the floor falls."""
        stride = _FIRST_STRIDE
        for _ in range(_MOST_FALLING_STRIDES):
            ahead = self._floor(self._ahead(station, stride), station)
            if ahead is not None and ahead.is_below(station.point):
                station, stride = ahead, min(2 * stride, _LONGEST_STRIDE)
            elif (stride := stride / 3) < _FIRST_STRIDE / 10:
                break
        return station

    def _look_between(self, start: _Station, back: float, forth: float) -> None:
        """For the bottom, by Brent's method, between two sides that rise at these distances."""
        stations = {0.0: start}

        def change(place: float) -> float:
            nearest = min(stations, key=lambda known: abs(known - place))
            found = self._floor(self._ahead(stations[nearest], place - nearest), stations[nearest])
            if found is None:
                return abs(self._here.value) + self._threshold
            stations[place] = found
            return found.point.value - self._here.value

        _forks.imported("scipy.optimize").minimize_scalar(
            change, bounds=(-back, forth), options={"xatol": _SHORTEST_STRIDE, "maxiter": 12}
        )
        bottom = min(stations.values(), key=lambda station: station.point.value)
        if bottom.is_below(self._here):
            self.lower = bottom.point

    def _look_beyond(self, inward: _Station) -> None:
        """A ridge often goes on falling past infinity, where its elements have changed sign."""
        rates, x = inward.rates, inward.point.x
        signs = np.where(np.abs(rates) > np.abs(rates).max() / 4, -1.0, 1.0)
        # Those that grow outward go straight through zero, which keeps any fixed sum of them.
        x = np.where((signs < 0) & (rates < 0), x - 2 * inward.tangent / rates.min(), signs * x)
        if self._is_outside(x):
            return
        mirrored = self._floor(x, dataclasses.replace(inward, tangent=signs * inward.tangent))
        if mirrored is not None and mirrored.point.value < inward.point.value:
            bottom = self._bottom(mirrored)
            if bottom.point.value < (self.lower or self._here).value - bottom.threshold:
                self.lower = bottom.point

    def _ahead(self, station: _Station, stride: float) -> Vector:
        rates = station.rates
        step = stride / np.abs(rates).max()
        bend = np.where(rates != 0, np.expm1(step * rates) / rates, step)
        return np.asarray(station.point.x + bend * station.tangent)

    def _floor(self, x: Vector, last: _Station) -> _Station | None:
        """Newton's method from `x`, with the fastest element held. None if it finds no floor."""
        search, scale = self._search, last.scale
        across = self._part & (np.arange(len(x)) != np.argmax(np.abs(last.rates)))
        point = search.trial(x)
        ceiling = np.inf if point is None else point.value
        for _ in range(_MOST_CORRECTIONS):
            if point is None:
                break
            hessian = Hessian(search.objective, point, scale, search.objective.is_dense)
            model, scale = Model(hessian, across & hessian.is_live), hessian.scale
            target, gain = model.newton_step(point)
            threshold = max(self._threshold, 10 * search.scatter_at(point))
            change = point.value - self._here.value
            allowance = max(threshold, abs(change)) / 30
            if gain <= allowance:
                if point.value > ceiling + threshold:
                    break  # The steps have jumped out of the valley.
                # A steep slope in an element that is held is a wall: the valley has turned away.
                if np.max(np.square(point.gradient * scale)[self._part]) > 4 * allowance:
                    break
                tangent = last.tangent * np.nan_to_num(np.abs(point.x / last.point.x), posinf=1.0)
                tangent = np.where(last.point.x == 0, last.tangent, tangent)
                tangent -= model.axes @ (model.signs * (tangent @ model.images))
                station = _Station(point, tangent, scale, threshold, last.has_risen)
                # Cancellation can fake a slight rise, so it must be clear and have its slope.
                slope = point.gradient @ tangent / np.abs(station.rates).max()
                station.has_risen |= bool(10 * slope > change - 2 * gain > threshold / 4)
                return station
            point = search.trial(target)
        return None

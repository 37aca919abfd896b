"""Where the quadratic model of a point can be believed.

If the gradient follows a definite model out to many times Newton's step, a minimum lies within that
step (Kantorovich's theorem). That fails at an inflection, at a degenerate minimum, and on a tail
such as exp(-x), however small the gradient is there, and the test involves no units.
"""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from pullback.optim._model import Model
from pullback.optim._objective import Point
from pullback.optim._search import Search
from pullback.optim._unknowns import Mask, Matrix, Vector, generic, length

# The least radius of a test, in Newton steps or in roundings of the point.
_MARGIN = 30
# The share of the predicted change in the gradient by which the real one may differ.
_MISMATCH = 0.25
# After so many elements have failed one by one, groups that fail are no longer divided.
_MOST_SINGLED_OUT = 32


class Survey:
    """Sorts the directions at the best point into those that the model describes, and the rest.

    Attributes:
        loose: The elements along which it fails, or has no curvature.
        model: Of the other elements that are not held on a bound.
        sound: Which of that model's axes it describes.
        radius: How far along them that was last seen.
        lowest: The lowest point that a test came upon.
    """

    def __init__(self, search: Search, model: Model, movable: Mask) -> None:
        self._search, self._hessian, self.model = search, model.hessian, model
        self.lowest, self.radius = search.point, 0.0
        self.loose = movable & ~model.part
        self._enter(model)
        holds = self._axes_hold(self.sound)
        # Among many elements, a few axes would dilute the failure of one.
        if model.part.any() and not (holds and self._hessian.is_dense):
            self._single_out(np.flatnonzero(model.part))
        if (self.loose & model.part).any():
            self._enter(Model(model.hessian, model.part & ~self.loose))
            holds = self._axes_hold(self.sound)
        if holds:
            return
        for i in range(len(self.sound)):
            self.sound[i] = self._axes_hold(np.arange(len(self.sound)) == i)
            if not self.sound[i] and self._axes_hold(self.sound):
                return

    @property
    def doubtful(self) -> Matrix:
        """As columns, the directions in the model that are flat, or not as curved as it says."""
        return np.hstack([self.model.flat, self.model.axes[:, ~self.sound]])

    @property
    def is_definite(self) -> bool:
        """Whether every direction is sound, and curves upward."""
        return not (self.loose.any() or self.doubtful.size or (self.model.signs < 0).any())

    @property
    def undetermined(self) -> Mask:
        """The elements that a direction without sound curvature moves."""
        directions = self.doubtful / self._hessian.scale[:, None]
        shares = np.abs(directions) / np.abs(directions).max(axis=0)
        # Rounding and noise tilt such a direction, but by far less than this.
        return self.loose | (shares > self._search.unknowns.epsilon ** (1 / 3)).any(axis=1)

    def _enter(self, model: Model) -> None:
        point = self._search.point
        self.model, self.sound = model, np.ones(len(model.signs), bool)
        gain = model.newton_step(point)[1]
        self._least = _MARGIN * max(np.sqrt(2 * gain), model.rounding(point.x))

    def _axes_hold(self, among: Mask) -> bool:
        """Along one generic direction, to which any axis that fails adds its error."""
        if not among.any():
            return True
        axes, images = self.model.axes[:, among], self.model.images[:, among]
        weights, slopes = generic(axes.shape[1]), self._search.point.gradient @ axes
        if slopes.any():
            weights += np.copysign(1, weights @ slopes) * slopes / length(slopes)
        # The failure of an axis with little weight would go unseen.
        weights = np.copysign(np.maximum(np.abs(weights), np.abs(weights).max() / 2), weights)
        return self._holds(axes @ weights, lambda change: change @ axes, lambda step: step @ images)

    def _single_out(self, group: NDArray[np.intp]) -> None:
        """Marks the elements that fail when they move alone, by halving a group that fails."""
        hessian, direction = self._hessian, np.zeros(len(self.loose))
        scale = hessian.scale[group]
        direction[group] = scale * generic(len(group))
        read = lambda change: scale * change[group]
        if self._holds(direction, read, lambda step: read(hessian.roughly_times(step))):
            return
        if len(group) == 1 or self.loose.sum() >= _MOST_SINGLED_OUT:
            self.loose[group] = True
        else:
            for half in np.array_split(group, 2):
                self._single_out(half)

    def _holds(
        self,
        direction: Vector,
        read: Callable[[Vector], Vector],
        predict: Callable[[Vector], Vector],
    ) -> bool:
        """Whether it does at some radius: noise spoils a small one, and curvature a large one."""

        def mismatch(radius: float) -> float:
            self.radius = radius
            return self._mismatch(radius * direction, read, predict)

        def holds_around(radius: float) -> bool:
            """At one radius, the quartic wall of a curved valley may pass for a curvature."""
            return mismatch(radius) <= _MISMATCH and any(
                mismatch(other) <= _MISMATCH for other in (2 * radius, radius / 2)
            )

        # Here the values too can show a slope that the gradient lacks.
        first = max(self._least, 2 * np.sqrt(self._search.slack))
        if not first < np.inf:
            return False
        if (last := mismatch(first)) <= _MISMATCH:
            return True
        least = max(self._least, self._search.unknowns.epsilon * first)
        rungs = int(np.ceil(np.log10(first / least) / 2))
        if any(map(holds_around, np.geomspace(first, least, rungs + 1)[1:])):
            return True
        # If nothing has set a scale, the first radius is arbitrarily small.
        factor = 1e4 if first < 1e-100 else 30
        for radius in first * float(factor) ** np.arange(1, 70 if first < 1e-100 else 16):
            before, last = last, mismatch(radius)
            if last <= _MISMATCH or not last <= max(before, 2.0) or last == np.inf:
                break
        return last <= _MISMATCH

    def _mismatch(
        self, step: Vector, read: Callable[[Vector], Vector], predict: Callable[[Vector], Vector]
    ) -> float:
        """The worse of two sides. A bound may close one, and rounding both."""
        here, errors = self._search.point, []
        for side in (step, -step):
            if (trial := self._search.trial(here.x + side)) is None:
                return np.inf
            if trial is not here:
                self.lowest = min(self.lowest, trial, key=_value)
                expected = predict(trial.x - here.x)
                error = length(read(trial.gradient - here.gradient) - expected)
                errors.append(np.nan_to_num(error / np.abs(expected).max(), nan=np.inf))
                if errors[-1] > _MISMATCH:
                    break
        return float(max(errors, default=1.0))


def _value(point: Point) -> float:
    return point.value

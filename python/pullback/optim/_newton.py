"""The steps that finish what a driver began."""

import numpy as np

from pullback.optim._model import Model
from pullback.optim._objective import Point
from pullback.optim._search import Search
from pullback.optim._unknowns import Vector

_MOST_CHORDS = 12


def chord_steps(search: Search, model: Model) -> list[float]:
    """Newton steps with one Hessian, while each leaves less than a quarter of the way.

    They are judged by the gradient, because near a minimum the value hardly changes. Returns the
    gain that the model promised before each step, and after the last.
    """
    target, gain = model.newton_step(search.point)
    gains = [gain]
    while len(gains) <= _MOST_CHORDS and not search.exhausted and not _is_there(search, target):
        if (trial := search.trial(target)) is None:
            break
        target, next_gain = model.newton_step(trial)
        if not (next_gain < gain / 16 and _values_agree(search, trial, gain)):
            break
        if gain <= search.tolerance / 100:
            search.note_scatter(trial)
        search.step_to(trial)
        gains.append(gain := next_gain)
    return gains


def _is_there(search: Search, target: Vector) -> bool:
    x = search.point.x
    return bool(np.all(np.abs(target - x) <= 2 * search.unknowns.epsilon * np.abs(x)))


def _values_agree(search: Search, trial: Point, gain: float) -> bool:
    rise = trial.value - search.point.value
    if rise == 0:
        search.note_scatter(trial)  # Cancellation has left the value few digits.
    elif rise > search.slack - gain / 4:
        search.measure_noise()
    return rise <= search.slack - gain / 4


def line_search(search: Search, target: Vector, gain: float) -> None:
    """Goes towards `target`, which promises `gain`: less far if that fails, further if it pays."""
    here, share, divisor = search.point, 1.0, 3.0
    # A fall that only the slopes show counts where no better can be expected.
    is_faint = gain <= 100 * search.noise
    while share * gain > (gain / 1000 if is_faint else search.noise):
        trial = search.trial(target if share == 1 else here.x + share * (target - here.x))
        if trial is here:
            break
        fall = 0.0 if trial is None else -search.change(here, trial)
        if trial is not None and fall > max(1e-3 * share * gain, 0 if is_faint else search.noise):
            search.step_to(farthest(search, trial) if fall > 1.1 * gain else trial)
            return
        share, divisor = share / divisor, 1.25 * divisor


def farthest(search: Search, lower: Point) -> Point:
    """The lowest of ever longer steps from the best point through `lower`."""
    start, factor = search.point.x, 2.0
    while (trial := search.trial(start + factor * (lower.x - start))) is not None:
        if not search.change(lower, trial) < 0:
            break
        lower, factor = trial, 1.25 * factor
    return lower


def off_a_tail(search: Search) -> None:
    """Leaves a start whose slopes are too slight for the value to show, if they lead anywhere.

    Newton's step from there would blow up an amplitude, and not move the peak that it multiplies.
    """
    here, sizes = search.point, np.abs(search.point.x)
    effects = here.gradient * sizes
    if search.exhausted or not 0 < np.abs(effects).max() < search.noise:
        return
    trial = search.trial(here.x - sizes * effects / np.abs(effects).max() / 2)
    if trial is not None and search.change(here, trial) < 0:
        lowest = farthest(search, trial)
        if lowest.value < here.value - 100 * search.noise:
            search.step_to(lowest)


class Snap:
    """Tries zero for the elements that have all but vanished.

    Their relative error never falls, so a search would go on towards zero until they underflow.
    """

    def __init__(self, search: Search) -> None:
        self._search = search
        self._largest = self._last_tried = np.abs(search.point.x)

    def __call__(self) -> None:
        search, size = self._search, np.abs(self._search.point.x)
        share, self._largest = search.unknowns.epsilon**0.5, np.maximum(self._largest, size)
        vanished = size < share * self._largest
        is_new = vanished & (size > 0) & (size < share * self._last_tried)
        self._last_tried = np.where(is_new, size, np.maximum(self._last_tried, size))
        if not is_new.any() or search.exhausted:
            return
        trial = search.trial(np.where(vanished, 0.0, search.point.x))
        if trial is not None and search.change(search.point, trial) < 0:
            search.step_to(trial)

"""The course of a fit: a driver descends, Newton's method finishes, and the point is judged."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from pullback.optim._ground import Ground, findings
from pullback.optim._hessian import Hessian
from pullback.optim._model import Model
from pullback.optim._newton import Snap, chord_steps, farthest, line_search, off_a_tail
from pullback.optim._objective import Point
from pullback.optim._search import Search
from pullback.optim._survey import Survey
from pullback.optim._unknowns import Mask, Vector
from pullback.optim._valley import Valley

# Goes downhill from the best point, in the scale of a Hessian nearby if there is one.
Driver: TypeAlias = Callable[[Search, Hessian | None], None]

# Steps in a row that noise hides from the values. They may be following noise in the gradient.
_MOST_FAINT_STEPS = 8
# After so many steps, and at each doubling, a search may be crawling along a curved valley.
# Following one costs Hessians, so the steps must first have cost as much.
_CRAWL, _CRAWL_PER_ELEMENT = 60, 20
# A value this low has stopped falling only because it would overflow.
_OUT_OF_RANGE = 1e290

STALLED = (
    "Stopped where the gradient is not zero but no step descends: "
    "`f` is kinked, noisy or unbounded, or a custom derivative is wrong."
)


@dataclass
class Verdict:
    """Whether the best point is a minimum, why the search ended, and what is known there."""

    ok: bool
    message: str
    survey: Survey
    is_plateau: bool = False


def model_at(search: Search, is_dense: bool) -> tuple[Model, Mask]:
    """The model at the best point, and the elements that no bound holds."""
    point, unknowns = search.point, search.unknowns
    hessian = Hessian(search.objective, point, search.scale, is_dense)
    search.scale = np.where(hessian.is_live, hessian.scale, np.nan)
    search.forget_noise()
    # A slope that the value could not show holds nothing: the bound may be at a maximum.
    is_firm = ~hessian.is_live | ((point.gradient * hessian.scale) ** 2 > search.noise)
    movable = ~(is_firm & unknowns.blocked(point.x, -point.gradient))
    model = Model(hessian, movable & hessian.is_live)
    _calibrate(search, model)
    return model, movable


def _calibrate(search: Search, model: Model) -> None:
    x = search.point.x
    search.calibrate(np.square(2 * model.rounding(x)), model.signal(x))


def converge(search: Search, drive: Driver) -> Verdict:
    """Runs the search to its end."""
    return _Course(search, drive).run()


def newton_first(drive: Driver) -> Driver:
    """For a start that is close: the driver runs only if Newton's steps do not do."""

    def later(search: Search, hessian: Hessian | None) -> None:
        if hessian is not None or search.steps > search.first_step:
            drive(search, hessian)

    return later


class _Course:
    def __init__(self, search: Search, drive: Driver) -> None:
        self._search, self._drive = search, drive
        self._snap, self._faint_steps = Snap(search), 0
        self._is_polished = False
        self._next_stride = search.steps + _CRAWL + _CRAWL_PER_ELEMENT * len(search.point.x)

    def run(self) -> Verdict:
        search = self._search
        off_a_tail(search)
        self._drive(search, None)
        while True:
            self._snap()
            search.rescale()
            model, movable = model_at(search, search.objective.is_dense)
            gains = chord_steps(search, model)
            if search.rescale() or self._is_stale(model, movable, gains) or search.look_inside():
                continue
            _calibrate(search, model)
            if self._stride(model):
                continue
            if (verdict := self._judge(model, movable)) is not None:
                return verdict

    def _stride(self, model: Model) -> bool:
        """Follows the least curved axis, if the search has become long. Whether that gained."""
        search = self._search
        if search.steps < self._next_stride or search.exhausted:
            return False
        self._next_stride = 2 * search.steps
        if len(model.signs) < 2 or model.newton_step(search.point)[1] <= search.noise:
            return False
        direction = np.hstack([model.flat, model.axes])[:, 0]
        if (lower := Valley(search, model.hessian, model.part, direction).lower) is not None:
            search.step_to(lower)
        return lower is not None

    def _is_stale(self, model: Model, movable: Mask, gains: list[float]) -> bool:
        """Whether the steps have gone so far that the Hessian must be taken again."""
        search, objective = self._search, self._search.objective
        if len(gains) == 1:
            return False
        point, epsilon = search.point, search.unknowns.epsilon
        if (~movable & ~search.unknowns.blocked(point.x, -point.gradient)).any():
            return True
        distance = np.sqrt(gains[0] / max(search.reference, gains[0]))
        if not objective.is_dense:  # The steps have seen nothing outside their subspace.
            return bool(distance > epsilon ** (0.4 if model.is_complete else 0.7))
        # The first step's error shows how much the Hessian changed along it, or else noise does.
        drift = min(np.sqrt(gains[1] / gains[0]), distance)
        is_noisy = search.is_noisy or gains[0] < 1e6 * gains[-1]
        return bool(
            drift > epsilon ** (0.7 if objective.errors_need_hessian and not is_noisy else 0.3)
        )

    def _judge(self, model: Model, movable: Mask) -> Verdict | None:
        """The verdict on the best point, or None if the search has found a better one."""
        search = self._search
        target, gain = model.newton_step(search.point)
        if self._is_bottomless(model, gain):
            message = "There is no minimum: `f` falls without bound."
            return Verdict(False, message, Survey(search, model, movable))
        is_far = not gain <= search.tolerance
        if not search.objective.is_dense:
            # A few bounds can block a small subspace while there is much to gain outside it.
            floor, lone_gain = max(gain, search.rounding), model.lone_gain(search.point)
            if lone_gain > 100 * max(floor, search.unknowns.epsilon * search.reference):
                gain, is_far = lone_gain, True
            elif lone_gain > 100 * floor and not (self._is_polished or search.exhausted):
                # Newton's steps cannot supply the last digits then, so the driver does.
                self._is_polished = True
                self._drive(search, model.hessian)
                return None
        survey = None if is_far else Survey(search, model, movable)
        if not search.exhausted and (survey is None or not survey.is_definite):
            search.measure_noise()
            if survey is not None:
                target, gain = self._unsettled_step(model, survey)
            if self._descend(model, target, gain, is_far):
                return None
        survey = survey or Survey(search, model, movable)
        if search.exhausted and gain > search.unknowns.epsilon * search.tolerance:
            return self._out_of_steps(survey)
        return self._look_around(survey, gain <= search.tolerance)

    def _is_bottomless(self, model: Model, gain: float) -> bool:
        """Whether `f` is out of range, or still falls in a spike far narrower than a rounding."""
        search = self._search
        is_spike = model.rounding(search.point.x) * search.unknowns.epsilon > search.fall**0.5 > 0
        return search.point.value < -_OUT_OF_RANGE or (is_spike and gain > search.tolerance)

    def _unsettled_step(self, model: Model, survey: Survey) -> tuple[Vector, float]:
        """Newton's step, unless all that it would chase is noise."""
        search, point = self._search, self._search.point
        target, gain = model.newton_step(point)
        is_slight = gain < search.unknowns.epsilon**1.5 * min(abs(point.value), search.fall)
        is_settled = (survey.sound.all() or is_slight) and not (survey.loose & model.part).any()
        return (point.x, 0.0) if is_settled else (target, gain)

    def _descend(self, model: Model, target: Vector, gain: float, is_far: bool) -> bool:
        """Takes Newton's step, and runs the driver if there is more to gain. Whether it moved."""
        search, before = self._search, self._search.point
        noise, unit = search.noise, search.objective.unit
        is_patient = self._faint_steps < _MOST_FAINT_STEPS
        if is_patient or gain > 100 * noise:
            line_search(search, target, gain)
        if (is_far and is_patient) or before.value - search.point.value > noise:
            self._drive(search, model.hessian)
        is_faint = search.objective.unit == unit and before.value - search.point.value <= noise
        self._faint_steps = self._faint_steps + 1 if is_faint else 0
        return search.point is not before

    def _look_around(self, survey: Survey, is_stationary: bool) -> Verdict | None:
        """Judges a point from which Newton's method gets no further."""
        search, names = self._search, self._search.unknowns.names
        if survey.lowest.value < search.point.value - 2 * search.slack:
            return self._go_on(survey, survey.lowest)
        if (lower := self._off_a_saddle(survey)) is not None:
            return self._go_on(survey, lower)
        grounds: dict[Ground, Mask] = {}
        is_level = np.zeros_like(survey.loose)
        for finding in findings(search, survey):
            if finding.lower is not None:
                return self._go_on(survey, finding.lower)
            grounds[finding.ground] = finding.moved
            is_level |= finding.moved & (finding.ground is Ground.LEVEL)
        is_stalled = Ground.KINK in grounds or not is_stationary
        if is_stalled and (cause := search.failure_nearby()):
            message = f"Stopped where `f` fails just downhill: {cause} Set `bounds`."
            return Verdict(False, message, survey)
        is_blank = survey.undetermined.all() and not survey.sound.any()
        if set(grounds) == {Ground.LEVEL} and is_blank and not search.objective.is_restricted:
            grounds[Ground.PLATEAU] = survey.undetermined
        if Ground.PLATEAU not in grounds and (tails := self._faded(survey, is_level)).any():
            grounds[Ground.PLATEAU] = tails
        if Ground.PLATEAU in grounds:
            message = (
                f"Stopped on a plateau, where {names(grounds[Ground.PLATEAU])} no longer changes "
                "`f`. There may be no minimum, or the start is too far from it."
            )
            return Verdict(False, message, survey, is_plateau=True)
        if is_stalled:
            return Verdict(False, STALLED, survey)
        if Ground.BLUR in grounds:
            message = (
                f"Stopped where rounding hides the curvature in {names(grounds[Ground.BLUR])}, "
                "though they change `f`. Use float64, or parameters that are less alike."
            )
            return Verdict(False, message, survey)
        if (undetermined := survey.undetermined).any():
            message = f"Converged, but the curvature does not determine {names(undetermined)}."
            return Verdict(True, message, survey)
        return Verdict(True, "Converged.", survey)

    def _faded(self, survey: Survey, is_level: Mask) -> Mask:
        point = self._search.point
        is_dead = is_level & ~survey.model.hessian.is_live & (point.gradient == 0)
        return self._search.objective.faded(point, is_dead)

    def _off_a_saddle(self, survey: Survey) -> Point | None:
        """A lower point along a sound negative curvature, even if an offset hides the fall."""
        search, model = self._search, survey.model
        for axis in model.axes[:, survey.sound & (model.signs < 0)].T[::-1]:
            for step in (survey.radius * axis, -survey.radius * axis):
                trial = search.trial(search.point.x + step)
                if (
                    trial is not None
                    and search.change(search.point, trial) < -(survey.radius**2) / 8
                ):
                    return trial
        return None

    def _go_on(self, survey: Survey, lower: Point) -> Verdict | None:
        search, here = self._search, self._search.point
        step, fall = lower.x - here.x, here.value - lower.value
        if min(here.gradient @ step, lower.gradient @ step) > fall / 10 > 0:
            return Verdict(False, STALLED, survey)  # The value falls where both slopes rise.
        if search.exhausted:
            return self._out_of_steps(survey)
        search.step_to(farthest(search, lower))
        self._faint_steps = 0
        self._drive(search, None)
        return None

    def _out_of_steps(self, survey: Survey) -> Verdict:
        message = f"Not converged after {self._search.steps} steps. Raise `max_steps`, or go on."
        return Verdict(False, message, survey)

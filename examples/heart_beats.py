"""Cuts a recording of arterial pressure into beats, and says how well their mean is known."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import scipy.interpolate
import scipy.signal

from csv_columns import DataError

# A beat is its mean pressure in each of these parts of the cycle.
EDGES = np.linspace(0, 1, 51)
PHASES = (EDGES[1:] + EDGES[:-1]) / 2


@dataclass
class Beats:
    """A row of pressures at `PHASES` for each regular beat, and the time between beats."""

    pressures: np.ndarray
    period: float

    @property
    def mean(self) -> np.ndarray:
        """The mean beat."""
        return np.asarray(self.pressures.mean(axis=0))

    def covariance_of_mean(self) -> np.ndarray:
        """What the differences between beats leave uncertain in their mean.

        The mean is that of this recording. A slow drift is part of it, and not an error, so this
        does not say how near to it another recording would come.
        """
        return np.asarray(np.cov(self.pressures.T) / len(self.pressures))


def cut(times: np.ndarray, pressure: np.ndarray) -> Beats:
    """Cuts a recording at its upstrokes, and keeps the beats of ordinary length."""
    times, first = np.unique(times, return_index=True)
    if len(times) < len(pressure):
        raise DataError("some times occur twice. Save them with more digits.")
    pressure = pressure[first]
    peaks, _ = scipy.signal.find_peaks(pressure, prominence=max(5, 1.5 * np.std(pressure)))
    if len(peaks) < 5:
        raise DataError(f"the fit needs 5 beats of 5 mmHg or more, but finds {len(peaks)}.")

    upstrokes = []
    for previous, peak in pairwise(peaks):
        halfway = (pressure[previous:peak].min() + pressure[peak]) / 2
        last_below = previous + np.flatnonzero(pressure[previous:peak] < halfway)[-1]
        pair = slice(last_below, last_below + 2)
        upstrokes.append(np.interp(halfway, pressure[pair], times[pair]))

    lengths = np.diff(upstrokes)
    period = float(np.median(lengths))
    if not 0.25 <= period <= 2.5:
        raise DataError(f"the beats come {period:.3g} s apart. Is the time in seconds?")
    # Each beat starts a fifth of a cycle before its upstroke.
    area = scipy.interpolate.PchipInterpolator(times, pressure).antiderivative()
    beats = [
        np.diff(area(upstroke + (EDGES - 0.2) * length)) / np.diff(EDGES * length)
        for upstroke, length in zip(upstrokes[:-1], lengths, strict=True)
        if abs(length / period - 1) < 0.2
    ]
    if len(beats) < len(lengths) / 2:
        raise DataError("the rhythm is too irregular for a mean beat.")
    return Beats(np.array(beats), period)

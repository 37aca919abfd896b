"""The formats of a pickled `Fit`. They hold only the user's tree, arrays and plain values.

Format 1 had no number. It kept the standard errors and the covariance, and nothing of the bounds.
Format 2 keeps `at_bound`, and the covariance as a root and its flat directions.
"""

from typing import Any

import numpy as np

from pullback._errors import InvalidValueError
from pullback.optim._layout import Layout

FORMAT = 2


def upgraded(state: dict[str, Any]) -> dict[str, Any]:
    """The state of a stored fit, in today's format."""
    state = dict(state)
    version = state.pop("_format", 1)
    if version > FORMAT:
        raise InvalidValueError(f"This fit was pickled in format {version}: upgrade pullback.")
    return _from_format_1(state) if version == 1 else state


def _from_format_1(state: dict[str, Any]) -> dict[str, Any]:
    """Which combinations of undetermined parameters are determined was not kept, so none is."""
    stderr, matrix = state.pop("_errors")
    deviations, covariance = np.array(Layout(stderr).vector, float), np.array(matrix, float)
    is_known = np.isfinite(np.diag(covariance))
    varies = is_known & (np.diag(covariance) > 0)
    scale = np.sqrt(np.diag(covariance)[varies])
    values, vectors = np.linalg.eigh(covariance[np.ix_(varies, varies)] / scale / scale[:, None])
    root = np.zeros((len(varies), len(values)))
    root[varies] = scale[:, None] * vectors * np.sqrt(np.maximum(values, 0))
    flat = np.eye(len(varies))[:, ~varies & (deviations != 0)]
    errors = {"root": root, "flat": flat, "tilt": 0.0}
    return state | {"at_bound": None, "_errors": errors, "stderr": stderr, "covariance": matrix}

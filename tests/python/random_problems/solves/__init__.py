"""Solves with closed forms: their values, and their derivatives in each input."""

import numpy as np

import pullback as pb
from random_problems.solves.posing import Posed
from random_problems.tally import Outcome, Verdict

# Of the largest that a state, or its derivative in one input, is over the span. The default rtol is
# 1e-6, for each step and in the mean over the states.
VALUE_TOLERANCE = 3e-4
SLOPE_TOLERANCE = 3e-3
# A jump this much smaller than f is lost in the difference of its two sides.
ROUNDING = 1e-12


def _run(posed, function):
    given = posed.parameters * posed.parameter_units
    if posed.form.wrapper == "vmap":
        return pb.tree.map(lambda x: x[1], pb.vmap(function)(np.stack([given] * 2)))
    return (pb.jit(function) if posed.form.wrapper == "jit" else function)(given)


def _exact_slopes(posed, times):
    """By parameter, time, state and copy."""
    steps = 1e-100j * np.eye(len(posed.parameters))[:, :, None]
    return np.array([posed.exact(posed.parameters + step, times).imag * 1e100 for step in steps])


def _errors(posed):
    """Of the values and of the derivatives, as multiples of what is allowed."""
    grid = posed.model.span * np.linspace(0, 1, 41) ** 2
    throughout = [*posed.times, *grid, *posed.model.moments(posed.parameters)]
    sizes = np.abs(posed.exact(posed.parameters, throughout)).max(0) + 1e-300
    weights = posed.rng.uniform(0.5, 1, (len(posed.times), 1, 1)) / sizes
    loss = lambda given: (lambda ys: (pb.sum(weights * ys), ys))(posed.outputs(given))
    if posed.form.mode == "value":
        ys, slopes = _run(posed, posed.outputs), None
    elif posed.form.mode == "reverse":
        slopes, ys = _run(posed, pb.grad(loss, has_aux=True))
        slopes = slopes * posed.parameter_units
    else:
        # The copies do not interact, so one tangent serves a parameter of them all.
        along = lambda given: lambda unit: pb.jvp(posed.outputs, (given,), (unit,))
        units = np.eye(len(posed.parameters))[:, :, None] * posed.parameter_units
        ys, tangents = _run(posed, lambda given: pb.vmap(along(given))(units))
        ys, slopes = ys[0], pb.sum(weights * tangents, (1, 2))
    value = np.abs(np.asarray(ys) - posed.exact(posed.parameters, posed.times)) / sizes
    if slopes is None:
        return value / VALUE_TOLERANCE, np.zeros(1)
    wanted = np.sum(weights * _exact_slopes(posed, posed.times), (1, 2))
    largest = np.max(np.abs(_exact_slopes(posed, throughout)) / sizes, (1, 2))
    slope = np.abs(np.asarray(slopes) - wanted) / (largest + ROUNDING)
    return value / VALUE_TOLERANCE, slope / SLOPE_TOLERANCE


def trial(seed):
    posed = Posed(seed)
    try:
        value, slope = _errors(posed)
    except pb.Error as error:
        return Outcome(Verdict.REFUSED, f"{posed}. {error}")
    if np.all(value <= 1) and np.all(slope <= 1):
        return Outcome(Verdict.RIGHT)
    with np.printoptions(precision=2):
        errors = f"values {value.max((0, 2))}, and slopes {slope.reshape(len(slope), -1).max(1)}"
    return Outcome(
        Verdict.WRONG, f"{posed}. As multiples of what is allowed, the errors are: {errors}"
    )

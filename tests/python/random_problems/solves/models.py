"""Models with closed forms, in their natural units.

Parameters and states are arrays, with an element for each copy of the model. A closed form takes
complex parameters, so that a tiny imaginary step gives its derivatives to rounding.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import erf

import pullback as pb


@dataclass(frozen=True)
class Model:
    draw: Callable  # From `u` and `log_u`, which draw between two ends, to the parameters.
    start: Callable  # Of the parameters.
    slope: Callable  # Of (t, y, parameters, on), where `on` spells a switch.
    exact: Callable  # Of (t, parameters).
    span: float
    events: tuple = ()  # Each is a condition and an action, of (y, parameters), and a direction.
    doses: Callable | None = None  # Of the parameters: the times, and what each adds to y[0].
    # Of the parameters: times at which a state or a derivative is briefly at its largest.
    moments: Callable = lambda p: []
    is_stiff: bool = False
    is_timed: bool = False  # Whether f reads t, whose rounding then limits the origin.
    # Whether its equations may be added together, which loses a slope far smaller than another.
    may_mix: bool = True
    # Whether a slope is the small difference of large terms, which as a state could not meet rtol.
    cancels: bool = False


def past(x):
    """max(x, 0)."""
    return np.where(np.real(x) > 0, x, 0)


def whole(x):
    return np.floor(np.real(x))


def relaxed(rate, t):
    """The response of y' = 1 - rate y from rest."""
    return -np.expm1(-rate * t) / rate


def softplus(x):
    return past(x) + np.log1p(np.exp(np.where(np.real(x) > 0, -x, x)))


def weak(u, log_u):
    """An amplitude that may be anything from ordinary to nothing."""
    return log_u(1e-12, 1) * (u(0, 1) > 0.2)


def chain(is_stiff):
    def exact(t, p):
        a, slow, fast = p
        return [
            a * np.exp(-slow * t),
            a * slow * (np.exp(-slow * t) - np.exp(-fast * t)) / (fast - slow),
        ]

    return Model(
        draw=lambda u, log_u: [u(1, 2), u(0.5, 2), log_u(1e3, 1e9) if is_stiff else u(3, 9)],
        start=lambda p: [p[0], 0 * p[0]],
        slope=lambda t, y, p, on: [-p[1] * y[0], p[1] * y[0] - p[2] * y[1]],
        exact=exact,
        span=4,
        is_stiff=is_stiff,
        may_mix=not is_stiff,
        cancels=is_stiff,
    )


def oscillator():
    return Model(
        draw=lambda u, log_u: [u(0.5, 2), u(1, 4)],
        start=lambda p: [p[0], 0 * p[0]],
        slope=lambda t, y, p, on: [y[1], -p[1] * p[1] * y[0]],
        exact=lambda t, p: [p[0] * np.cos(p[1] * t), -p[0] * p[1] * np.sin(p[1] * t)],
        span=8,
    )


def weakly_forced():
    def exact(t, p):
        start, k, a, w = p
        forced = k * np.cos(w * t) + w * np.sin(w * t) - k * np.exp(-k * t)
        return [start * np.exp(-k * t) + a * forced / (k * k + w * w)]

    return Model(
        draw=lambda u, log_u: [u(1, 2), u(0.05, 0.2), weak(u, log_u), u(2, 9)],
        start=lambda p: [p[0]],
        slope=lambda t, y, p, on: [p[2] * pb.cos(p[3] * t) - p[1] * y[0]],
        exact=exact,
        span=10,
        is_timed=True,
    )


def logistic():
    return Model(
        draw=lambda u, log_u: [log_u(1e-14, 1e-2), u(1, 1.5)],
        start=lambda p: [p[0]],
        slope=lambda t, y, p, on: [p[1] * y[0] * (1 - y[0])],
        exact=lambda t, p: [1 / (1 + (1 / p[0] - 1) * np.exp(-p[1] * t))],
        span=30,
    )


def trough():
    """It falls by up to thirty powers of ten, and comes back."""
    return Model(
        draw=lambda u, log_u: [u(1, 2), log_u(1, 70)],
        start=lambda p: [p[0], 0 * p[0]],
        slope=lambda t, y, p, on: [2 * p[1] * (y[1] - 1) * y[0], 1 + 0 * y[1]],
        exact=lambda t, p: [p[0] * np.exp(p[1] * t * (t - 2)), t + 0 * p[0]],
        span=2,
        may_mix=False,
    )


def pulse(on_clock):
    def slope(t, y, p, on):
        lag = (y[1] if on_clock else t) - p[2]
        return [p[1] * pb.exp(-((lag / p[3]) ** 2)) / p[3], 1 + 0 * y[1]]

    def exact(t, p):
        rise = erf((t - p[2]) / p[3]) + erf(p[2] / p[3])
        return [p[0] + p[1] * rise * np.sqrt(np.pi) / 2, t + 0 * p[0]]

    return Model(
        draw=lambda u, log_u: [1.0 * (u(0, 1) > 0.5), u(1, 2), u(2, 8), log_u(1e-3, 0.5)],
        start=lambda p: [p[0], 0 * p[0]],
        slope=slope,
        exact=exact,
        span=10,
        moments=lambda p: [p[2], p[2] + p[3]],
        is_timed=not on_clock,
    )


def smoothed_infusion():
    def slope(t, y, p, on):
        return [pb.sigmoid((t - p[0]) / p[2]) - 1 / (1 + pb.exp((p[0] + p[1] - t) / p[2]))]

    def exact(t, p):
        ramp = lambda t, at: p[2] * softplus((t - at) / p[2])
        level = lambda t: ramp(t, p[0]) - ramp(t, p[0] + p[1])
        return [level(t) - level(0)]

    return Model(
        draw=lambda u, log_u: [u(2, 6), log_u(0.05, 2), log_u(0.02, 0.1)],
        start=lambda p: [0 * p[0]],
        slope=slope,
        exact=exact,
        span=10,
        moments=lambda p: [p[0], p[0] + p[1], p[0] + p[1] / 2],
        is_timed=True,
    )


def threshold():
    """The second state is the time that the first has spent above a level."""
    return Model(
        draw=lambda u, log_u: [u(0.5, 1), u(0.5, 1), u(1.5, 4), log_u(1e-9, 1)],
        start=lambda p: [p[0], 1 + 0 * p[0]],
        slope=lambda t, y, p, on: [p[1] * y[0], p[3] * on(y[0] - p[2])],
        exact=lambda t, p: [
            p[0] * np.exp(p[1] * t),
            1 + p[3] * past(t - np.log(p[2] / p[0]) / p[1]),
        ],
        span=5,
    )


def duty_cycle():
    def exact(t, p):
        edge, angle = np.arcsin(p[1]), p[0] * t
        turns = whole(angle / (2 * np.pi))
        rest = angle - 2 * np.pi * turns
        lit = turns * (np.pi - 2 * edge) + past(rest - edge) - past(rest - np.pi + edge)
        return [angle, lit / p[0]]

    return Model(
        draw=lambda u, log_u: [log_u(1, 30), u(0.1, 0.999)],
        start=lambda p: [0 * p[0], 0 * p[0]],
        slope=lambda t, y, p, on: [p[0] + 0 * y[0], on(pb.sin(y[0]) - p[1])],
        exact=exact,
        span=10,
    )


def brief_passage():
    """A straight flight clips a small disc."""

    def exact(t, p):
        half = p[1] * np.sqrt(1 - p[2] ** 2)
        return [t - p[0], (past(t - p[0] + half) - past(t - p[0] - half)) / p[1]]

    return Model(
        draw=lambda u, log_u: [u(2, 8), log_u(1e-4, 0.5), u(0, 0.9)],
        start=lambda p: [-p[0], 0 * p[0]],
        slope=lambda t, y, p, on: [1 + 0 * y[0], on(p[1] - pb.hypot(y[0], p[1] * p[2])) / p[1]],
        exact=exact,
        span=10,
        moments=lambda p: [p[0] + 0.3 * p[1]],
    )


def late_infusion(is_stiff):
    """It is switched on after a long rest, and the outputs fall within its rise."""
    scale = 1e4 if is_stiff else 10

    def exact(t, p):
        start, k, a, at = p
        return [1 + (start - 1) * np.exp(-k * t) + a * relaxed(k, past(t - at)), t + 0 * k]

    return Model(
        draw=lambda u, log_u: [u(1, 2), u(1, 5), weak(u, log_u), scale - u(0.2, 1)],
        start=lambda p: [p[0], 0 * p[0]],
        slope=lambda t, y, p, on: [p[1] * (1 - y[0]) + p[2] * on(t - p[3]), 1 + 0 * y[1]],
        exact=exact,
        span=scale,
        moments=lambda p: [p[3] + 0.01, 1 / p[1]],
        is_stiff=is_stiff,
        is_timed=True,
    )


def fast_equilibrium():
    def exact(t, p):
        total, forth, back = p
        product = total * forth * relaxed(forth + back, t)
        return [total - product, product]

    def draw(u, log_u):
        rate = log_u(1, 1e7)
        return [u(1, 2), rate * u(1, 3), rate * u(1, 3)]

    return Model(
        draw=draw,
        start=lambda p: [p[0], 0 * p[0]],
        slope=lambda t, y, p, on: [p[2] * y[1] - p[1] * y[0], p[1] * y[0] - p[2] * y[1]],
        exact=exact,
        span=100,
        is_stiff=True,
    )


def slaved_threshold():
    """The switch is on a fast state, which follows a slow one."""

    def exact(t, p):
        k, fast, level = p
        gain = fast / (fast + k)
        return [np.exp(k * t), gain * np.exp(k * t), past(t - np.log(level / gain) / k)]

    return Model(
        draw=lambda u, log_u: [u(0.5, 1), log_u(1e2, 1e8), u(1.5, 4)],
        start=lambda p: [1 + 0 * p[0], p[1] / (p[1] + p[0]), 0 * p[0]],
        slope=lambda t, y, p, on: [p[0] * y[0], p[1] * (y[0] - y[1]), on(y[1] - p[2])],
        exact=exact,
        span=4,
        is_stiff=True,
    )


def clamped_power():
    def exact(t, p):
        return [p[0] - t, (p[0] ** (p[1] + 1) - past(p[0] - t) ** (p[1] + 1)) / (p[1] + 1)]

    return Model(
        draw=lambda u, log_u: [u(0.5, 2), u(1, 3)],
        start=lambda p: [p[0], 0 * p[0]],
        slope=lambda t, y, p, on: [-1 + 0 * y[0], pb.maximum(y[0], 0.0) ** p[1]],
        exact=exact,
        span=3,
    )


def washout():
    return Model(
        draw=lambda u, log_u: [u(0.5, 2), u(0.7, 3)],
        start=lambda p: [1 + 0 * p[0], 0 * p[0]],
        slope=lambda t, y, p, on: [-p[0] * y[0], pb.where(y[0] > 0, y[0] ** p[1], 0.0)],
        exact=lambda t, p: [np.exp(-p[0] * t), relaxed(p[0] * p[1], t)],
        span=80,
    )


def neuron():
    """One event resets it, and another on the same threshold counts."""

    def exact(t, p):
        period = -np.log(1 - p[1] / p[0])
        spikes = whole(t / period)
        return [-p[0] * np.expm1(spikes * period - t), spikes + 0 * p[0]]

    reset = (lambda y, p: y[0] - p[1], lambda y, p: [0 * y[0], y[1]], 1)
    count = (lambda y, p: 1 - p[1] / (y[0] + 1) - 1 / (y[0] + 1), lambda y, p: [y[0], y[1] + 1], 1)
    return Model(
        draw=lambda u, log_u: [u(1.5, 3), u(0.5, 1.2)],
        start=lambda p: [0 * p[0], 0 * p[0]],
        slope=lambda t, y, p, on: [p[0] - y[0], 0 * y[1]],
        exact=exact,
        span=5,
        events=(reset, count),
    )


def ball():
    def exact(t, p):
        height, gravity, restitution = p
        speed = np.sqrt(2 * height * gravity)
        since = t + speed / gravity
        for _ in range(40):
            lands = np.real(since - 2 * speed / gravity) > 0
            since = np.where(lands, since - 2 * speed / gravity, since)
            speed = np.where(lands, restitution * speed, speed)
        return [since * (speed - gravity * since / 2), speed - gravity * since]

    return Model(
        draw=lambda u, log_u: [u(2, 5), u(5, 10), u(0.85, 0.95)],
        start=lambda p: [p[0], 0 * p[0]],
        slope=lambda t, y, p, on: [y[1], -p[1] + 0 * y[1]],
        exact=exact,
        span=5,
        events=((lambda y, p: y[0], lambda y, p: [y[0], -p[2] * y[1]], -1),),
    )


def doses(is_stiff):
    """Each is absorbed into a pool, from rest and then again after a washout."""

    def exact(t, p):
        gut = sum(a * (np.real(t - at) > 0) * np.exp(-p[0] * past(t - at)) for at, a in given(p))
        pool = sum(a * p[0] * relaxed(p[0], past(t - at)) for at, a in given(p))
        return [gut, pool]

    given = lambda p: [(p[1], p[2]), (p[3], p[4])]
    return Model(
        draw=lambda u, log_u: [
            log_u(1, 1e9 if is_stiff else 9),
            u(1, 3),
            u(1, 2),
            u(8, 9.9),
            weak(u, log_u),
        ],
        start=lambda p: [0 * p[0], 0 * p[0]],
        slope=lambda t, y, p, on: [-p[0] * y[0], p[0] * y[0]],
        exact=exact,
        span=10,
        doses=given,
        moments=lambda p: [p[1] + 0.1 / p[0], p[3] + 0.1 / p[0]],
        is_stiff=is_stiff,
        is_timed=True,
    )


def tracking(rate, is_timed=False):
    """y[1] is drawn at `rate` to a curve that it starts on, and y[2] integrates it.

    The solution does not depend on the rate, so no derivative is taken in that.
    """

    def slope(t, y, p, on):
        angle = p[1] * y[0]
        pull = rate(t if is_timed else y[0], pb.stop_gradient(p), on) * (2 + pb.sin(angle) - y[1])
        return [1 + 0 * y[0], p[1] * pb.cos(angle) + pull, y[1]]

    return Model(
        draw=lambda u, log_u: [log_u(1e1, 1e8), u(0.5, 3), u(2, 8)],
        start=lambda p: [0 * p[0], 2 + 0 * p[0], 0 * p[0]],
        slope=slope,
        exact=lambda t, p: [t + 0 * p[0], 2 + np.sin(p[1] * t), 2 * t + versine(p[1] * t) / p[1]],
        span=10,
        is_stiff=True,
        is_timed=is_timed,
        cancels=True,
    )


def versine(x):
    return 2 * np.sin(x / 2) ** 2


def quenched():
    """A slow decay into a pool becomes a fast one, at a switch."""

    def exact(t, p):
        start, slow, fast, at = p
        left = start * np.exp(-slow * t - fast * past(t - at))
        return [left, start - left]

    def slope(t, y, p, on):
        flow = (p[1] + p[2] * on(t - p[3])) * y[0]
        return [-flow, flow]

    return Model(
        draw=lambda u, log_u: [u(1, 2), u(0.05, 0.3), log_u(1, 1e6), u(2, 8)],
        start=lambda p: [p[0], 0 * p[0]],
        slope=slope,
        exact=exact,
        span=10,
        moments=lambda p: [p[3] + 0.1 / p[2], p[3] + 1 / p[2]],
        is_stiff=True,
        is_timed=True,
    )


MODELS = {
    "chain": chain(False),
    "stiff chain": chain(True),
    "oscillator": oscillator(),
    "weakly forced": weakly_forced(),
    "logistic": logistic(),
    "trough": trough(),
    "pulse in time": pulse(False),
    "pulse on a clock": pulse(True),
    "smoothed infusion": smoothed_infusion(),
    "threshold": threshold(),
    "duty cycle": duty_cycle(),
    "brief passage": brief_passage(),
    "late infusion": late_infusion(False),
    "stiff late infusion": late_infusion(True),
    "fast equilibrium": fast_equilibrium(),
    "slaved threshold": slaved_threshold(),
    "clamped power": clamped_power(),
    "washout": washout(),
    "neuron": neuron(),
    "ball": ball(),
    "doses": doses(False),
    "stiff doses": doses(True),
}

CHANGING_STIFFNESS = {
    "stiffening": tracking(lambda t, p, on: p[0] ** (t / 10)),
    "softening": tracking(lambda t, p, on: p[0] * pb.exp(-p[2] * t), is_timed=True),
    "stiff by turns": tracking(lambda t, p, on: 1 + p[0] * on(pb.sin(p[2] * t / 2 + 1))),
    "quenched": quenched(),
}

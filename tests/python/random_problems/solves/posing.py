"""One model, posed in a way that cannot change its answer."""

from dataclasses import dataclass

import numpy as np

import pullback as pb
from random_problems.solves.models import MODELS
from random_problems.solves.spellings import SPELLINGS

# This many seeds in a row differ only in their numbers, and so share their machine code.
SEEDS_PER_FORM = 8


@dataclass(frozen=True)
class Form:
    model: str
    copies: int
    is_reversed: bool  # The order of the states, and of the events.
    spelling: str
    method: str
    mode: str
    wrapper: str

    @classmethod
    def of(cls, seed):
        number = seed // SEEDS_PER_FORM
        rng = np.random.default_rng([0, number])
        pick = lambda choices: choices[rng.integers(len(choices))]
        name = list(MODELS)[number % len(MODELS)]
        model = MODELS[name]
        has_events = model.events or model.doses
        return cls(
            model=name,
            copies=pick([1, 1, 2, 3] if has_events else [1, 1, 1, 2, 3, 8, 9, 50]),
            is_reversed=pick([False, True]),
            spelling=pick(list(SPELLINGS)),
            method="rodas5p" if model.is_stiff else pick(["dopri5", "tsit5", "dop853", "rodas5p"]),
            mode=pick(["value", "reverse", "reverse", "forward"]),
            wrapper=pick(["eager", "jit", "vmap"]),
        )


class Posed:
    """`outputs` takes the parameters in their units, and gives the states in natural ones."""

    def __init__(self, seed):
        self.form = form = Form.of(seed)
        self.model = model = MODELS[form.model]
        self.rng = rng = np.random.default_rng([1, seed])
        u = lambda low, high: rng.uniform(low, high, form.copies)
        self.parameters = np.array(model.draw(u, lambda low, high: low * (high / low) ** u(0, 1)))
        states = len(model.start(self.parameters))
        unit = lambda *shape: 10.0 ** rng.uniform(-12, 12, shape)
        # Copies are in the same units, or each in its own.
        width = form.copies if rng.random() < 0.3 else 1
        self.state_units = np.broadcast_to(unit(states, width), (states, form.copies))
        self.parameter_units = unit(len(self.parameters), width) * np.ones(form.copies)
        self.time_unit = float(unit())
        furthest = 1e4 if model.is_timed else 1e11
        self.origin = (
            self.time_unit * model.span * rng.choice([0, 1, -1]) * furthest ** rng.random()
        )
        natural = model.span * np.r_[0, np.sort(rng.uniform(0.05, 1, 2)), 1]
        self.ts = self.origin + self.time_unit * natural
        self.times = (self.ts[1:] - self.origin) / self.time_unit

    def __str__(self):
        return (
            f"{self.form}, with the parameters {self.parameters[:, 0]} in units of "
            f"{self.parameter_units[:, 0]}, states in {self.state_units[:, 0]}, time in "
            f"{self.time_unit:.3g} from {self.origin:.3g}, and outputs at {self.times}"
        )

    def exact(self, parameters, times):
        """By time, state and copy."""
        with np.errstate(all="ignore"):
            return np.array([self.model.exact(t, parameters) for t in times])

    def outputs(self, given):
        p = given / self.parameter_units
        on = SPELLINGS[self.form.spelling]

        def slope(t, y, _):
            natural = self.model.slope((t - self.origin) / self.time_unit, self._natural(y), p, on)
            return self._in_units(natural) / self.time_unit

        start = self._in_units(self.model.start(p))
        events = self._ordered(self._events(p))
        solution = pb.ode.solve(slope, start, self.ts, events=events, method=self.form.method)
        return self._natural(pb.moveaxis(solution.ys[1:], 0, 1), 1).transpose(1, 0, 2)

    def _ordered(self, items):
        return items[::-1] if self.form.is_reversed else items

    def _natural(self, y, times=0):
        return self._ordered(y) / (self.state_units[:, None] if times else self.state_units)

    def _in_units(self, states):
        return self._ordered(pb.stack(states) * self.state_units)

    def _events(self, p):
        events = []
        for copy in range(self.form.copies):
            is_own = np.arange(self.form.copies) == copy

            def act(change, y, is_own=is_own):
                return pb.where(is_own, self._in_units(change(self._natural(y), p)), y)

            for condition, change, direction in self.model.events:
                crosses = lambda t, y, _, g=condition, copy=copy: g(self._natural(y), p)[copy]
                acts = lambda t, y, _, change=change, act=act: act(change, y)
                events.append(pb.ode.Event(crosses, acts, direction))
            if self.model.doses:
                times, amounts = map(pb.stack, zip(*self.model.doses(p), strict=True))

                def dose(t, y, _, i, amounts=amounts, act=act):
                    return act(lambda y, p: [y[0] + amounts[i], *y[1:]], y)

                events.append(pb.ode.Event.at(self.origin + self.time_unit * times[:, copy], dose))
        return events

"""One model, posed in a way that cannot change its answer."""

from dataclasses import dataclass, replace

import numpy as np

import pullback as pb
from random_problems.solves.masses import STORAGES, UNKNOWNS, mixing, stored
from random_problems.solves.models import CHANGING_STIFFNESS, MODELS
from random_problems.solves.spellings import SPELLINGS

# This many seeds in a row differ only in their numbers, and so share their machine code.
SEEDS_PER_FORM = 8
# Seeds from here on also draw method="auto", masses, constraints and dense output.
WIDER_SEEDS = 100_000
ALL_MODELS = MODELS | CHANGING_STIFFNESS


@dataclass(frozen=True)
class Form:
    model: str
    copies: int
    is_reversed: bool  # The order of the states, and of the events.
    spelling: str
    method: str
    mode: str
    wrapper: str
    unknowns: str = "plain"
    mass: str | None = None  # How it is stored.
    mass_varies: bool = False  # With a parameter.
    is_dense: bool = False  # Whether the outputs come from calling the solution.

    @classmethod
    def of(cls, seed):
        number = seed // SEEDS_PER_FORM
        rng = np.random.default_rng([0, number])
        pick = lambda choices: choices[rng.integers(len(choices))]
        names = list(MODELS if seed < WIDER_SEEDS else ALL_MODELS)
        name = names[number % len(names)]
        model = ALL_MODELS[name]
        has_events = model.events or model.doses
        form = cls(
            model=name,
            copies=pick([1, 1, 2, 3] if has_events else [1, 1, 1, 2, 3, 8, 9, 50]),
            is_reversed=pick([False, True]),
            spelling=pick(list(SPELLINGS)),
            method="rodas5p" if model.is_stiff else pick(["dopri5", "tsit5", "dop853", "rodas5p"]),
            mode=pick(["value", "reverse", "reverse", "forward"]),
            wrapper=pick(["eager", "jit", "vmap"]),
        )
        if seed < WIDER_SEEDS:
            return form
        unknowns = pick(["plain", "plain", "mirrored", "mirrored" if model.cancels else "rates"])
        storages = STORAGES if model.may_mix else ["vector", "diagonal"]
        is_plain = unknowns == "plain"
        mass = pick([None, pick(storages)]) if is_plain else pick(storages)
        return replace(
            form,
            copies=min(form.copies, 9) if mass else form.copies,
            method=pick(["auto", "auto", "auto", form.method if is_plain else "rodas5p"]),
            unknowns=unknowns,
            mass=mass,
            mass_varies=bool(mass) and pick([False, False, True]),
            is_dense=pick([False, False, True]),
        )


class Posed:
    """`outputs` takes the parameters in their units, and gives the states in natural ones."""

    def __init__(self, seed):
        self.form = form = Form.of(seed)
        self.model = model = ALL_MODELS[form.model]
        self.unknowns = UNKNOWNS[form.unknowns]
        self.rng = rng = np.random.default_rng([1, seed])
        u = lambda low, high: rng.uniform(low, high, form.copies)
        self.parameters = np.array(model.draw(u, lambda low, high: low * (high / low) ** u(0, 1)))
        states = self.unknowns.size * len(model.start(self.parameters))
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
        if form.mass:
            self.mixing = mixing(rng, form.mass, states, form.copies)
            self.equation_units = unit(states * form.copies)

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

        mass, combined = self._mass(p)

        def slope(t, u, _):
            natural_time = (t - self.origin) / self.time_unit
            f = lambda y: pb.stack(self.model.slope(natural_time, y, p, on))
            return combined(self.unknowns.slope(f, self._natural(u))) / self.time_unit

        start = self._in_units(self.unknowns.start(pb.stack(self.model.start(p))))
        options = {"events": self._ordered(self._events(p)), "method": self.form.method}
        options["max_steps"] = 4000 if self.form.mass else 100_000  # So that a stall ends soon.
        if self.form.is_dense:
            solution = pb.ode.solve(slope, start, self.ts[::3], mass=mass, dense=True, **options)
            us = solution(self.ts[:0:-1])[::-1]
        else:
            us = pb.ode.solve(slope, start, self.ts, mass=mass, **options).ys[1:]
        return self.unknowns.read(self._natural(pb.moveaxis(us, 0, 1), 1)).transpose(1, 0, 2)

    def _mass(self, p):
        """M, and the function from natural slopes and constraints to the right of M u' = g."""
        if not self.form.mass:
            return None, self._in_units
        shape = self.state_units.shape
        order = self._ordered(np.arange(len(self.mixing)).reshape(shape)).ravel()
        is_differential = np.arange(len(order)) < len(order) // self.unknowns.size
        matrix = (self.mixing * is_differential / self.state_units.ravel())[order][:, order]
        factors = self.equation_units
        if self.form.mass_varies:
            factors = factors * (2 + pb.tile(pb.tanh(p[0]), shape[0]))
        # A product with the whole matrix would let each equation read every switch.
        mix = pb.sparse.asmatrix(self.mixing[order])
        combined = lambda natural: (factors * (mix @ natural.ravel())).reshape(shape)
        return stored(matrix, factors, self.form.mass), combined

    def _ordered(self, items):
        return items[::-1] if self.form.is_reversed else items

    def _natural(self, y, times=0):
        return self._ordered(y) / (self.state_units[:, None] if times else self.state_units)

    def _in_units(self, states):
        return self._ordered(states * self.state_units)

    def _events(self, p):
        events = []
        read = lambda y: self.unknowns.read(self._natural(y))
        for copy in range(self.form.copies):
            is_own = np.arange(self.form.copies) == copy

            def act(change, y, is_own=is_own):
                changed = self.unknowns.act(lambda y: pb.stack(change(y, p)), self._natural(y))
                return pb.where(is_own, self._in_units(changed), y)

            for condition, change, direction in self.model.events:
                crosses = lambda t, y, _, g=condition, copy=copy: g(read(y), p)[copy]
                acts = lambda t, y, _, change=change, act=act: act(change, y)
                events.append(pb.ode.Event(crosses, acts, direction))
            if self.model.doses:
                times, amounts = map(pb.stack, zip(*self.model.doses(p), strict=True))

                def dose(t, y, _, i, amounts=amounts, act=act):
                    return act(lambda y, p: [y[0] + amounts[i], *y[1:]], y)

                events.append(pb.ode.Event.at(self.origin + self.time_unit * times[:, copy], dose))
        return events

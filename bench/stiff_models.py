"""Stiff reaction networks and a reaction-diffusion grid, in the form of `models.Ode`."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from models import Floats, Ode

# The species that a reaction consumes, and those that it makes.
Reaction = tuple[Sequence[int], Sequence[int]]


def mass_action(reactions: Sequence[Reaction]) -> Callable[[Any, Any, Any, Any], list[Any]]:
    """The slopes in scalars, with a rate constant for each reaction."""

    def slopes(_xp: Any, _t: Any, y: Any, p: Any) -> list[Any]:
        amounts = [y[i] for i in range(y.shape[0])]
        changes: list[Any] = [0.0] * len(amounts)
        for k, (consumed, made) in enumerate(reactions):
            rate = math.prod((amounts[i] for i in consumed), start=p[k])
            for i in consumed:
                changes[i] = changes[i] - rate
            for i in made:
                changes[i] = changes[i] + rate
        return changes

    return slopes


def _network(reactions: Sequence[Reaction], rates: Any, y0: Floats, end: float) -> Ode:
    loss = lambda xp, ys: xp.mean(ys**2)
    ts = np.linspace(0, end, 21)
    return Ode(mass_action(reactions), loss, np.array(rates), y0, ts, stiff=True)


_POLLUTION = {  # In ppm and minutes.
    "NO2 > NO O3P": 0.35,
    "NO O3 > NO2": 26.6,
    "HO2 NO > NO2 OH": 1.23e4,
    "HCHO > HO2 HO2 CO": 8.6e-4,
    "HCHO > CO": 8.2e-4,
    "HCHO OH > HO2 CO": 1.5e4,
    "ALD > MEO2 HO2 CO": 1.3e-4,
    "ALD OH > C2O3": 2.4e4,
    "C2O3 NO > NO2 MEO2 CO2": 1.65e4,
    "C2O3 NO2 > PAN": 9e3,
    "PAN > C2O3 NO2": 0.022,
    "MEO2 NO > CH3O NO2": 1.2e4,
    "CH3O > HCHO HO2": 1.88,
    "NO2 OH > HNO3": 1.63e4,
    "O3P > O3": 4.8e6,
    "O3 > O1D": 3.5e-4,
    "O3 > O3P": 0.0175,
    "O1D > OH OH": 1e8,
    "O1D > O3P": 4.44e11,
    "SO2 OH > SO4 HO2": 1.24e3,
    "NO3 > NO": 2.1,
    "NO3 > NO2 O3P": 5.78,
    "NO2 O3 > NO3": 0.0474,
    "NO3 NO2 > N2O5": 1.78e3,
    "N2O5 > NO3 NO2": 3.12,
}


def pollution() -> Ode:
    """POLLU of the Test Set for IVP Solvers (Verwer, 1994): 20 species and 25 reactions."""
    species = list(dict.fromkeys(" ".join(_POLLUTION).replace(">", "").split()))
    numbers = lambda side: [species.index(name) for name in side.split()]
    sides = (reaction.split(">") for reaction in _POLLUTION)
    reactions = [(numbers(left), numbers(right)) for left, right in sides]
    y0 = np.zeros(len(species))
    y0[numbers("NO O3 HCHO CO ALD SO2")] = 0.2, 0.04, 0.1, 0.3, 0.01, 0.007
    return _network(reactions, list(_POLLUTION.values()), y0, end=60)


def signalling() -> Ode:
    """A seeded cascade of 16 proteins with cross-talk: 100 species and 200 reactions.

    The species are a stimulus, three phosphatases, each protein off and on, and a complex for each
    step. In a step an enzyme binds its substrate quickly, and converts it slowly.
    """
    rng, proteins = np.random.default_rng(0), 16
    complexes = 4 + 2 * proteins
    off, on = range(4, complexes, 2), range(5, complexes, 2)
    kinases = [0] + [on[rng.integers(max(0, k - 3), k)] for k in range(1, proteins)]
    steps = list(zip(kinases, off, on, strict=True))
    steps += [(1 + k % 3, on[k], off[k]) for k in range(proteins)]
    while len(steps) < 4 * proteins:  # A protein activates later ones, and inhibits earlier ones.
        source, target = rng.choice(proteins, 2, replace=False)
        before, after = (off, on) if source < target else (on, off)
        if (step := (on[source], before[target], after[target])) not in steps:
            steps.append(step)

    reactions: list[Reaction] = []
    rates: list[float] = []
    for bound, (enzyme, substrate, product) in enumerate(steps, complexes):
        free = [enzyme, substrate]
        reactions += [(free, [bound]), ([bound], free), ([bound], [enzyme, product])]
        binding, dissociation, catalysis = 10 ** rng.uniform([2, -0.5, -0.5], [4, 0.5, 0.5])
        rates += [binding, binding * dissociation, catalysis]
    reactions += [([on[k]], [off[k]]) for k in range(0, proteins, 2)]
    rates += list(10 ** rng.uniform(-2, -1, proteins // 2))

    y0 = np.zeros(complexes + len(steps))
    y0[:4], y0[off] = (1, 0.3, 0.3, 0.3), rng.uniform(0.5, 2, proteins)
    return _network(reactions, rates, y0, end=20)


def brusselator(side: int) -> Ode:
    """The periodic grid of Ma, Dixit, Innes, Guo and Rackauckas (2021), before its forcing begins.

    Each cell has two states and four parameters. The slopes are one array, and not a list.
    """

    def slopes(xp: Any, _t: Any, y: Any, p: Any) -> Any:
        def laplacian(w: Any) -> Any:
            around = xp.roll(w, 1, 0) + xp.roll(w, -1, 0) + xp.roll(w, 1, 1) + xp.roll(w, -1, 1)
            return (around - 4 * w) * (side - 1) ** 2

        fields = brusselator_terms(laplacian, *y.reshape(2, side, side), *p.reshape(4, side, side))
        return xp.concatenate(fields).reshape(-1)

    x = np.linspace(0, 1, side)
    bump = np.tile((x * (1 - x)) ** 1.5, (side, 1))
    return Ode(
        slopes,
        lambda xp, ys: xp.mean((ys - 1) ** 2),
        np.repeat([3.4, 1, 10, 10], side * side),
        np.concatenate([22 * bump, 27 * bump.T]).ravel(),
        np.linspace(0, 1, 11),
        stiff=True,
    )


def brusselator_terms(laplacian: Callable[[Any], Any], *fields: Any) -> list[Any]:
    """The slopes of the two species, given those and the four fields of parameters."""
    u, v, rate, feed, u_diffusion, v_diffusion = fields
    turnover = u * u * v - rate * u
    return [u_diffusion * laplacian(u) + feed - u + turnover, v_diffusion * laplacian(v) - turnover]

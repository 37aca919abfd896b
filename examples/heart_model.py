"""A closed-loop model of the circulation: four chambers, four valves and four vessel beds.

The equations are those of Regazzoni, Salvador, Africa, Fedele, Dede' and Quarteroni (arXiv
2011.15040), with the parameters of the first author's implementation and sharp valves. Units are
mmHg, mL and s. Timings are fractions of the period.

One thing is added, and is zero by default: the aorta's impedance, a resistance between its valve
and the arteries' compliance, as in a three-element Windkessel.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

import pullback as pb

Parameters = Mapping[str, Any]

CHAMBERS = {  # Active elastance, passive elastance, unstressed volume.
    "left_atrium": (0.07, 0.09, 4.0),
    "left_ventricle": (2.75, 0.08, 5.0),
    "right_atrium": (0.06, 0.07, 4.0),
    "right_ventricle": (0.55, 0.05, 10.0),
}
VESSELS = {  # Resistance, compliance, inertance.
    "systemic_arteries": (0.8, 1.2, 5e-3),
    "systemic_veins": (0.26, 60.0, 5e-4),
    "pulmonary_arteries": (0.1625, 10.0, 5e-4),
    "pulmonary_veins": (0.1625, 16.0, 5e-4),
}
DEFAULTS = {
    "period": 60 / 72,
    "atria.onset": 0.8,
    "atria.contraction": 0.17,
    "atria.relaxation": 0.17,
    "ventricles.contraction": 0.34,
    "ventricles.relaxation": 0.17,
    "valves.open_resistance": 0.0075,
    "valves.shut_resistance": 75006.2,
    "aorta.impedance": 0.0,
    **{
        f"{part}.{quantity}": value
        for parts, quantities in [
            (CHAMBERS, ["active_elastance", "passive_elastance", "unstressed_volume"]),
            (VESSELS, ["resistance", "compliance", "inertance"]),
        ]
        for part, values in parts.items()
        for quantity, value in zip(quantities, values, strict=True)
    },
}

# The chambers' volumes, then the vessels' pressures, then the flows out of the vessels.
INITIAL_STATE = np.array([65.0, 120, 65, 145, 80, 30, 35, 24, 0, 0, 0, 0])
SYSTEMIC_PRESSURE = 4
PULMONARY_PRESSURE = 6
SYSTEMIC_FLOW = 8


def activation(cycles: pb.Array, contraction: Any, relaxation: Any) -> pb.Array:
    """Rises from 0 to 1 and falls again at the start of each cycle, and then rests."""
    phase = cycles - pb.floor(cycles)
    rise = 0.5 - 0.5 * pb.cos(np.pi * phase / contraction)
    fall = 0.5 + 0.5 * pb.cos(np.pi * (phase - contraction) / relaxation)
    return pb.where(phase < contraction, rise, pb.where(phase < contraction + relaxation, fall, 0))


def circulation(t: pb.Array, y: pb.Array, p: Parameters) -> pb.Array:
    """The twelve derivatives. Each list of four runs in the order of `CHAMBERS` or `VESSELS`."""
    volumes, pressures, flows = ([y[4 * row + i] for i in range(4)] for row in range(3))

    cycles = t / p["period"]
    atria = activation(cycles - p["atria.onset"], p["atria.contraction"], p["atria.relaxation"])
    ventricles = activation(cycles, p["ventricles.contraction"], p["ventricles.relaxation"])
    left_atrium, left_ventricle, right_atrium, right_ventricle = (
        (p[f"{name}.passive_elastance"] + p[f"{name}.active_elastance"] * active)
        * (volume - p[f"{name}.unstressed_volume"])
        for name, volume, active in zip(CHAMBERS, volumes, [atria, ventricles] * 2, strict=True)
    )

    def valve(drop: pb.Array, in_series: Any = 0.0) -> pb.Array:
        own = pb.where(drop > 0, p["valves.open_resistance"], p["valves.shut_resistance"])
        return drop / (own + in_series)

    mitral = valve(left_atrium - left_ventricle)
    aortic = valve(left_ventricle - pressures[0], p["aorta.impedance"])
    tricuspid = valve(right_atrium - right_ventricle)
    pulmonary = valve(right_ventricle - pressures[2])
    filling = [flows[3] - mitral, mitral - aortic, flows[1] - tricuspid, tricuspid - pulmonary]

    inflows = [aortic, flows[0], pulmonary, flows[2]]
    downstream = [pressures[1], right_atrium, pressures[3], left_atrium]
    charging, accelerating = [], []
    for i, name in enumerate(VESSELS):
        charging.append((inflows[i] - flows[i]) / p[f"{name}.compliance"])
        push = pressures[i] - downstream[i] - p[f"{name}.resistance"] * flows[i]
        accelerating.append(push / p[f"{name}.inertance"])
    return pb.concat(filling + charging + accelerating)


def simulate(changes: Parameters, times: Any) -> pb.Array:
    """Returns the states at `times` after `INITIAL_STATE`, with `changes` to `DEFAULTS`."""
    return pb.ode.solve(circulation, INITIAL_STATE, times, {**DEFAULTS, **changes}, t0=0.0).ys


def settled_pressure(changes: Parameters, edges: Any, start: Any = INITIAL_STATE) -> pb.Array:
    """Returns the mean aortic pressure between each two times, on the cycle that is approached.

    The pressure has a corner wherever the valve moves. Its means are smooth in the parameters, as
    samples of it would not be.

    The loop is closed, so the cycle has the blood volume of `start`. A vessel holds its pressure
    times its compliance, so that volume moves with the compliances.
    """

    def with_area(t: pb.Array, y: dict[str, pb.Array], p: Parameters) -> dict[str, pb.Array]:
        state, slopes = y["state"], circulation(t, y["state"], p)
        stored = p["systemic_arteries.compliance"] * slopes[SYSTEMIC_PRESSURE]
        ejected = stored + state[SYSTEMIC_FLOW]
        return {"state": slopes, "area": state[SYSTEMIC_PRESSURE] + p["aorta.impedance"] * ejected}

    p = {**DEFAULTS, **changes}
    state = pb.ode.steady_state(circulation, start, p, period=p["period"], t0=edges[0])
    area = pb.ode.solve(with_area, {"state": state, "area": 0.0}, edges, p).ys["area"]
    return pb.diff(area) / pb.diff(edges)

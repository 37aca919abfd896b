"""native_compare.py [WORKLOAD ...]: pullback beside native ODE solvers, at equal accuracy.

Each entry gives a value and a gradient on one core, in a process of its own. Its tolerance is the
loosest half decade at which the gradient, in the logarithms of the parameters, is within 1e-5 of a
reference. Its time is the least processor time of a call, and a first call includes compiling.

Prints a Markdown table. Exits with 1 unless pullback is ahead on each workload, and twice as fast
as the fastest peers in the geometric mean.

The peers need a C compiler. SUNDIALS 7 with KLU is timed if SUNDIALS_PREFIX names its folder:

    micromamba create --prefix FOLDER --channel conda-forge sundials=7
"""

import math
import os
import statistics
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from compare import duration
from measure import Measurement, measure, use_one_core
from models import Floats
from native.problems import PROBLEMS

ACCURACY = 1e-5
LOOSEST, TIGHTEST = 1, 12  # In digits.
TARGET = 2


@dataclass(frozen=True)
class Entry:
    """A solver with its settings, and the digits of rtol at which to start looking."""

    solver: str
    digits: float
    settings: dict[str, Any]

    def __str__(self) -> str:
        words = (name if value is True else value for name, value in self.settings.items())
        return " ".join([self.solver, *words])

    @property
    def is_installed(self) -> bool:
        """Only SUNDIALS is optional."""
        return self.solver != "sundials" or bool(os.environ.get("SUNDIALS_PREFIX"))

    def run(self, workload: str, digits: float, seconds: float = 0) -> Measurement:
        """With no `seconds` only the result matters, so CasADi is spared its long compile."""
        tool = "pullback" if self.solver == "pullback" else "native"
        arguments = self.settings | {"workload": workload, "rtol": 10.0**-digits}
        if self.solver == "casadi":
            arguments["compiled"] = seconds > 0
        return measure(tool, f"native.in_{self.solver}.gradient", seconds=seconds, **arguments)


def entry(solver: str, digits: float, **settings: Any) -> Entry:
    """The settings are arguments of the solver's `gradient`."""
    return Entry(solver, digits, settings)


# Each peer has its fastest settings. heyoka has no stiff method, and SUNDIALS is for stiff systems.
ENTRIES = {
    "lotka": [
        entry("pullback", 6, method="dopri5"),
        entry("heyoka", 3),
        entry("casadi", 5, variational=True),
        entry("diffsol", 6),
    ],
    "lotka-1024": [
        entry("pullback", 6, method="dopri5"),
        entry("heyoka", 3),
        entry("casadi", 5.5, variational=True),
        entry("diffsol", 6.5),
    ],
    "heart": [
        entry("pullback", 6.5, method="tsit5"),
        entry("heyoka", 4.5, compact=True),
        entry("casadi", 7),
        entry("diffsol", 11, adjoint=True),
    ],
    "robertson": [
        entry("pullback", 5, method="auto"),
        entry("pullback", 5, method="rodas5p"),
        entry("casadi", 2.5),
        entry("diffsol", 10.5),
        entry("sundials", 7),
    ],
    "pollution": [
        entry("pullback", 2.5, method="auto"),
        entry("pullback", 2.5, method="rodas5p"),
        entry("casadi", 2),
        entry("diffsol", 7, adjoint=True),
        entry("sundials", 6.5),
    ],
    "signalling": [
        entry("pullback", 2.5, method="auto"),
        entry("pullback", 2.5, method="rodas5p"),
        entry("casadi", 3.5),
        entry("diffsol", 7.5, adjoint=True, sparse=True),
        entry("sundials", 6.5, optimisation="-O1"),
    ],
    "brusselator-16": [
        entry("pullback", 5.5, method="auto"),
        entry("pullback", 5.5, method="rodas5p"),
        entry("casadi", 2.5),
        entry("diffsol", 8, adjoint=True, sparse=True),
        entry("sundials", 6),
    ],
    "brusselator-32": [entry("pullback", 5.5, method="auto"), entry("sundials", 6.5)],
}
# No reference is pullback's. The heart's is stored.
REFERENCES = {
    "lotka": entry("heyoka", 15),
    "lotka-1024": entry("heyoka", 15),
    "robertson": entry("casadi", 10),
    "pollution": entry("casadi", 10),
    "signalling": entry("casadi", 10),
    "brusselator-16": entry("sundials", 11),
    "brusselator-32": entry("sundials", 11),
}


class Accuracy:
    """Compares gradients with a workload's reference."""

    def __init__(self, workload: str) -> None:
        self._members = PROBLEMS[workload]().members
        if reference := REFERENCES.get(workload):
            result = reference.run(workload, reference.digits).result
        else:
            result = np.loadtxt(Path(__file__).with_name(f"{workload}_gradient.txt"))
        self._truth = self._in_logarithms(result)

    def _in_logarithms(self, result: Floats) -> Floats:
        return result[-self._members.size :].reshape(self._members.shape) * self._members

    def error(self, run: Measurement) -> float:
        """The relative error of the worst member."""
        misses = np.linalg.norm(self._in_logarithms(run.result) - self._truth, axis=1)
        return float(np.max(misses / np.linalg.norm(self._truth, axis=1)))


def loosest(workload: str, entry: Entry, accuracy: Accuracy) -> float:
    """The digits of rtol that suffice where half a digit fewer do not, or else `TIGHTEST`."""

    def suffices(digits: float) -> bool:
        try:
            return accuracy.error(entry.run(workload, digits)) <= ACCURACY
        except RuntimeError:
            if digits == entry.digits:  # It is known to run there, so the tolerance is not why.
                raise
            return False

    digits = entry.digits
    if suffices(digits):
        while digits > LOOSEST and suffices(digits - 0.5):
            digits -= 0.5
        return digits
    while digits < TIGHTEST:
        digits += 0.5
        if suffices(digits):
            break
    return digits


def speed_up(workload: str) -> float | None:
    """Prints a row for each entry. Returns pullback's lead, or None if there is no peer."""
    if workload in REFERENCES and not REFERENCES[workload].is_installed:
        print(f"| {workload} | skipped: its reference needs SUNDIALS_PREFIX |")
        return None
    accuracy = Accuracy(workload)
    ours, theirs = math.inf, math.inf
    for each in ENTRIES[workload]:
        if not each.is_installed:
            print(f"| {workload} | {each} | skipped: SUNDIALS_PREFIX is not set |")
            continue
        digits = loosest(workload, each, accuracy)
        run = each.run(workload, digits, seconds=1)
        error, lead = accuracy.error(run), ""
        if not error <= ACCURACY:
            lead = "not accurate enough"
        elif each.solver == "pullback":
            ours = min(ours, run.least_cpu)
        else:
            theirs, lead = min(theirs, run.least_cpu), f"{run.least_cpu / ours:.3g}x"
        cells = [workload, str(each), duration(run.least_cpu), duration(run.first)]
        print(
            "|", " | ".join([*cells, f"{10**-digits:.0e}", f"{error:.1e}", lead]), "|", flush=True
        )
    return theirs / ours if theirs < math.inf else None


def main(names: list[str]) -> str | None:
    """Returns what to exit with."""
    if unknown := set(names) - set(ENTRIES):
        return f"There is no workload {min(unknown)}. Choose from: {', '.join(ENTRIES)}."
    if prefix := os.environ.get("SUNDIALS_PREFIX"):
        os.environ["SUNDIALS_PREFIX"] = os.path.abspath(prefix)  # Entries run in other folders.
    use_one_core()
    print("| Workload | Entry | Time | First call | rtol | Error | pullback's lead |")
    print("|---" * 7 + "|")
    leads = {name: lead for name in names or ENTRIES if (lead := speed_up(name)) is not None}
    if not leads:
        return None
    mean = statistics.geometric_mean(leads.values()) if all(leads.values()) else 0
    print(f"\nThe lead over the fastest peer is {mean:.3g}x in the geometric mean.")
    missed = [f"{name}, at {lead:.2f}x" for name, lead in leads.items() if lead < 1]
    missed += [f"the mean, whose target is {TARGET}x"] * (mean < TARGET)
    return f"Short of the target: {'; '.join(missed)}." if missed else None


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))

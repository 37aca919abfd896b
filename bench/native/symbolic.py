"""A problem's slopes as CasADi's expressions, from which every peer's model is made."""

import operator
import types
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import casadi
import numpy as np

import stiff_models
from models import Floats
from native.problems import Problem


class Switches:
    """An array namespace that replaces each branch and floor by a mode, for a solver with events.

    A mode is constant until its margin falls to zero. Floors are taken to rise.
    """

    cos = staticmethod(casadi.cos)

    def __init__(self) -> None:
        self.modes: list[Any] = []
        self.margins: list[Any] = []
        self._meanings: list[Any] = []  # What each mode stands for, given the modes before it.

    def _mode(self, meaning: Any) -> Any:
        self.modes.append(casadi.SX.sym("mode"))
        self._meanings.append(meaning)
        return self.modes[-1]

    def where(self, is_less: Any, if_true: Any, if_false: Any) -> Any:
        """CasADi stores every strict comparison as `a < b`."""
        holds = self._mode(is_less)
        self.margins.append((2 * holds - 1) * (is_less.dep(1) - is_less.dep(0)))
        return holds * if_true + (1 - holds) * if_false

    def floor(self, x: Any) -> Any:
        """The mode is the whole number."""
        whole = self._mode(casadi.floor(x))
        self.margins.append(whole + 1 - x)
        return whole

    def after(self, index: int) -> Any:
        """The modes once that margin has reached zero. A floor resets the branches that read it."""
        modes, crossed = list(self.modes), self.modes[index]
        if self._meanings[index].is_op(casadi.OP_FLOOR):
            modes[index] = crossed + 1
            for i, meaning in enumerate(self._meanings):
                if casadi.depends_on(meaning, crossed):
                    modes[i] = casadi.substitute(meaning, crossed, crossed + 1)
        else:
            modes[index] = 1 - crossed
        return casadi.vertcat(*modes)

    def at(self, symbols: list[Any], values: list[Any]) -> Floats:
        """The modes where t, y and p have those values."""
        inputs = [*symbols, casadi.vertcat(casadi.SX(0, 1), *self.modes)]
        modes = np.zeros(len(self.modes))
        for i, meaning in enumerate(self._meanings):
            modes[i] = float(casadi.Function("mode", inputs, [meaning])(*values, modes))
        return modes


@dataclass(frozen=True)
class System:
    """y' = slopes(t, y, p)."""

    t: Any
    y: Any
    p: Any
    slopes: Any


def trace(problem: Problem, switches: Switches | None = None) -> System:
    """In scalars. A grid is in matrices, which become loops in C and so compile quickly."""
    symbol = casadi.MX.sym if problem.side else casadi.SX.sym
    ode = problem.ode
    t, y, p = symbol("t"), symbol("y", len(ode.y0)), symbol("p", len(ode.parameters))
    if cells := problem.side**2:
        stencil = casadi.DM.triplet(
            *map(list, zip(*problem.laplacian(), strict=True)), cells, cells
        )
        fields = casadi.vertsplit(y, cells) + casadi.vertsplit(p, cells)
        slopes = stiff_models.brusselator_terms(lambda w: stencil @ w, *fields)
    else:
        plain = types.SimpleNamespace(cos=casadi.cos, floor=casadi.floor, where=casadi.if_else)
        slopes = ode.slopes(switches or plain, t, y, p)
    return System(t, y, p, casadi.vertcat(*slopes))


def translator(
    names: Sequence[tuple[Any, Any]], number: Callable[[float], Any], **rules: Callable[..., Any]
) -> Callable[[Any], Any]:
    """Returns a function that rebuilds a scalar expression in another library's types.

    Args:
        names: Each scalar symbol, with what it becomes.
        number: Makes a constant.
        **rules: The operations beyond arithmetic, by CasADi's names for them.
    """
    rules |= {name: getattr(operator, name.lower()) for name in ("ADD", "SUB", "MUL")}
    rules |= {
        "DIV": operator.truediv,
        "INV": lambda x: number(1.0) / x,
        "NEG": operator.neg,
        "SQ": lambda x: x * x,
        "TWICE": lambda x: number(2.0) * x,
    }
    by_code = {getattr(casadi, f"OP_{name}"): rule for name, rule in rules.items()}
    known = {symbol.element_hash(): name for symbol, name in names}

    def translate(x: Any) -> Any:
        if x.is_constant():
            return number(float(x))
        if (key := x.element_hash()) not in known:
            known[key] = by_code[x.op()](*(translate(x.dep(i)) for i in range(x.n_dep())))
        return known[key]

    return translate

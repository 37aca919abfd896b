"""The result of `sample`, and the diagnostics of any draws."""

import dataclasses
import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np

from pullback import _core, _forks, _tree, tree
from pullback._core import Array
from pullback._errors import InvalidValueError, located
from pullback._typing import Tree

_MOST_ROWS_OF_A_LEAF = 20
_COLUMNS = ("", "mean", "sd", "5%", "50%", "95%", "ess", "ess_tail", "rhat")


class SampleWarning(RuntimeWarning):
    """The draws of a posterior cannot be trusted, so their `ok` is false."""


def rhat(draws: Tree) -> Tree:
    """The rank-normalised split R-hat of each element, where chain and draw are the first axes."""
    return tree.map(lambda x: _core.mixing(x)[0], draws)


def ess(draws: Tree) -> Tree:
    """The bulk effective sample size of each element, where chain and draw are the first axes."""
    return tree.map(lambda x: _core.mixing(x)[1], draws)


def _names(draws: Tree) -> list[str]:
    """Of the leaves, such as `rate` and `layers.0`."""
    return [".".join(map(str, path)) or "x" for path in _tree.flatten(draws)[1].paths()]


def _row(name: str, draws: Any, bulk: Any, tail: Any, r_hat: Any) -> list[str]:
    """The values have the digits that a hundredth of their spread leaves."""
    with np.errstate(all="ignore"):
        largest = np.abs(draws).max() or 1
        mean, deviation = largest * np.mean(draws / largest), largest * np.std(draws / largest)
        values = [mean, *np.quantile(draws, [0.05, 0.5, 0.95])]
        digits = int(np.nan_to_num(np.log10(abs(mean) / deviation), posinf=3).clip(0, 14)) + 3
    mean, *quantiles = (f"{x:.{digits}g}" for x in values)
    return [
        name,
        mean,
        f"{deviation:.3g}",
        *quantiles,
        f"{bulk:.0f}",
        f"{tail:.0f}",
        f"{r_hat:.3f}",
    ]


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Samples:
    """Draws from a posterior, and whether to trust them. It prints as a table.

    Attributes:
        draws: A tree like the start, whose arrays have the axes (chain, draw) first.
        rhat: A tree like the start. Near 1, the chains agree.
        ess: Likewise: how many independent draws would tell as much about the centre.
        ess_tail: The same for the worse of the 5% and 95% quantiles.
        divergences: How many transitions diverged after tuning.
        ok: Whether the run is whole and passes every check.
        message: What is wrong, and what to try.
        seed: The one that repeats the run.
        stats: An array (chain, draw) for each of "lp", "energy", "acceptance_rate", "step_size",
            "tree_depth", "n_steps" and "diverging".
    """

    draws: Tree
    rhat: Tree
    ess: Tree
    ess_tail: Tree
    divergences: int
    ok: bool
    message: str
    seed: int
    stats: dict[str, Array]

    def to_arviz(self) -> Any:
        """The draws and `stats` as ArviZ's data, with names such as `rate` and `layers.0`.

        Raises:
            ImportError: ArviZ is not installed.
        """
        try:
            arviz = _forks.imported("arviz")
        except ImportError as error:
            raise ImportError("`to_arviz` needs ArviZ: pip install 'pullback[arviz]'") from error
        names = _names(self.draws)
        if len(set(names)) < len(names):
            raise located(InvalidValueError, f"to_arviz: two parameters share a name: {names}.")
        groups = {
            "posterior": dict(zip(names, map(np.array, tree.leaves(self.draws)), strict=True)),
            "sample_stats": {name: np.array(x) for name, x in self.stats.items()},
        }
        takes_keywords = arviz.__version__.startswith("0.")
        return arviz.from_dict(**groups) if takes_keywords else arviz.from_dict(groups)

    def __repr__(self) -> str:
        rows = [list(_COLUMNS), *self._rows()]
        widths = [max(map(len, column)) for column in itertools.zip_longest(*rows, fillvalue="")]
        lines = [
            "  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]).rstrip()
            for row in rows
        ]
        chains, draws = self.stats["lp"].shape
        return "\n".join([*lines, f"{chains} x {draws} draws. {self.message}"])

    def _rows(self) -> Iterator[list[str]]:
        fields = map(tree.leaves, (self.draws, self.ess, self.ess_tail, self.rhat))
        for name, *arrays in zip(_names(self.draws), *fields, strict=True):
            draws, bulk, tail, r_hat = map(np.asarray, arrays)
            for index in itertools.islice(np.ndindex(bulk.shape), _MOST_ROWS_OF_A_LEAF):
                label = f"{name}{list(index)}" if index else name
                column = draws[(..., *index)].astype(np.float64)
                yield _row(label, column, bulk[index], tail[index], r_hat[index])
            if bulk.size > _MOST_ROWS_OF_A_LEAF:
                yield [f"and {bulk.size - _MOST_ROWS_OF_A_LEAF} more"]

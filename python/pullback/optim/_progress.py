"""Showing how a fit or a sampler goes."""

import contextlib
import sys
from collections.abc import Callable, Iterator
from typing import Any, TypeAlias

from pullback import _forks
from pullback._options import flag

Progress: TypeAlias = bool | Callable[[int, float], object] | None
Report: TypeAlias = Callable[[int, float], object]


def silent(_step: int, _value: float) -> None:
    """Reports nothing."""


@contextlib.contextmanager
def progress_bar(
    caller: str, progress: object, unit: str, in_notebooks: bool = False
) -> Iterator[Any]:
    """The bar that `progress`, a flag or None, asks for. It is None if there is to be none."""
    is_notebook = in_notebooks and "ipykernel" in sys.modules
    is_watched = sys.stderr is not None and (sys.stderr.isatty() or is_notebook)
    if is_watched if progress is None else flag(caller, "progress", progress):
        tqdm = _forks.imported("tqdm").tqdm
        with tqdm(desc=caller, unit=f" {unit}", delay=0 if progress else 2) as bar:
            yield bar
    else:
        yield None


@contextlib.contextmanager
def reporting(caller: str, progress: Progress) -> Iterator[Report]:
    """The function to call after each step of a fit."""
    if callable(progress):
        yield progress
        return
    with progress_bar(caller, progress, "steps") as bar:

        def report(_step: int, value: float) -> None:
            bar.set_postfix(value=f"{value:.8g}", refresh=False)
            bar.update()

        yield silent if bar is None else report

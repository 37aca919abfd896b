"""Showing how a fit goes."""

import contextlib
import sys
from collections.abc import Callable, Iterator
from typing import TypeAlias

from pullback import _forks
from pullback._options import flag

Progress: TypeAlias = bool | Callable[[int, float], object] | None
Report: TypeAlias = Callable[[int, float], object]


def silent(_step: int, _value: float) -> None:
    """Reports nothing."""


@contextlib.contextmanager
def reporting(caller: str, progress: Progress) -> Iterator[Report]:
    """The function to call after each step."""
    is_watched = sys.stderr is not None and sys.stderr.isatty()
    if callable(progress):
        yield progress
    elif is_watched if progress is None else flag(caller, "progress", progress):
        tqdm = _forks.imported("tqdm").tqdm
        with tqdm(desc=caller, unit=" steps", delay=0 if progress else 2) as bar:

            def report(_step: int, value: float) -> None:
                bar.set_postfix(value=f"{value:.8g}", refresh=False)
                bar.update()

            yield report
    else:
        yield silent

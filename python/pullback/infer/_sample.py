"""The no-U-turn sampler, on trees."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Literal, TypeAlias

from pullback import _core, _tree
from pullback._core import Array
from pullback._errors import InvalidValueError, TraceError, located, warn
from pullback._flat import require_function
from pullback._options import choose, flag, to_integer, to_number
from pullback._traceable import traceable
from pullback._typing import Tree
from pullback.infer._samples import Samples, SampleWarning
from pullback.optim._arguments import check_args
from pullback.optim._bounds import as_inexact, leaf_bounds
from pullback.optim._progress import progress_bar, silent

_Report: TypeAlias = Callable[[int, int], object]


def _count(name: str, given: object) -> int:
    """An integer that the engine can hold. It knows the true limits."""
    count = to_integer("sample", name, given)
    if not -(2**63) <= count < 2**63:
        raise located(InvalidValueError, f"sample: `{name}` is {count}, which is out of range.")
    return count


def _parameters(
    starts: Sequence[Tree], bounds: Tree
) -> tuple[list[_core.SampledParameter], _tree.Structure]:
    structure = _tree.flatten(starts[0])[1]
    by_chain = [_tree.flatten_like(structure, start, "sample: each start") for start in starts]
    checked = [leaf_bounds("sample", structure.unflatten(leaves), bounds) for leaves in by_chain]
    parameters = []
    for name, bound, *leaves in zip(
        _tree.leaf_names(structure, "params"), checked[0], *by_chain, strict=True
    ):
        form = bound if isinstance(bound, str) else "box"
        lower, upper = (None, None) if isinstance(bound, str) else (bound.lower, bound.upper)
        arrays = [as_inexact(x) for x in leaves]
        parameters.append(_core.SampledParameter(arrays, form, lower, upper, name))
    return parameters, structure


@contextlib.contextmanager
def _reporting(progress: bool | _Report | None) -> Iterator[_Report]:
    if callable(progress):
        yield progress
        return
    with progress_bar("sample", progress, "iterations", in_notebooks=True) as bar:

        def report(done: int, total: int) -> None:
            bar.total = total
            bar.update(done - bar.n)

        yield silent if bar is None else report


def sample(
    log_density: Callable[..., Any],
    start: Tree,
    *,
    args: Sequence[Any] = (),
    bounds: Tree = None,
    chains: int = 4,
    tune: int = 1000,
    draws: int = 1000,
    seed: int | Array | None = None,
    progress: bool | _Report | None = None,
    target_accept: float | None = None,
    max_depth: int = 10,
    metric: Literal["auto", "diagonal"] = "auto",
    per_chain: bool = False,
) -> Samples:
    """Draws from the posterior `log_density(params, *args)` by the no-U-turn sampler.

    If the draws cannot be trusted, it gives a SampleWarning that says what to try. Ctrl-C ends the
    run and returns the draws so far, if there are any.

    Args:
        log_density: Returns a scalar, up to a constant. It is compiled, through `traceable` if it
            needs that. A point where a solve or a factorisation fails is a divergence.
        start: A tree of arrays and numbers. The chains begin at random places near it.
        args: Further arguments of `log_density`, which it gets as they are.
        bounds: As for `optim.minimize`: pairs (lower, upper), or "simplex", "ordered",
            "covariance" or "correlation_cholesky". Write no Jacobian for them.
        chains: How many to run. They share the threads.
        tune: The iterations of each that find its step size and metric, and are not kept.
        draws: The iterations of each that are kept.
        seed: An integer or a key. It gives the same draws on any number of threads.
        progress: Whether to show a bar. None shows one on a terminal or in a notebook, after two
            seconds. A function is called instead, with the iterations made and their total.
        target_accept: The mean acceptance probability to tune for. A higher one takes shorter
            steps, which diverge less. None is 0.85, or 0.95 where tuning meets uneven curvature.
        max_depth: A trajectory has fewer than 2 to this power of steps.
        metric: "auto" undoes the correlations that repay it. "diagonal" only scales.
        per_chain: Whether `start` is a list with each chain's own start.

    Raises:
        ValueError: The start is outside `bounds`, the density or its gradient is not finite there,
            or tuning shows the posterior to be improper.
        TraceError: `log_density` cannot be compiled or differentiated.
    """
    require_function(log_density, "sample", "log_density")
    check_args("sample", args)
    chains = _count("chains", chains)
    starts = start if flag("sample", "per_chain", per_chain) else [start]
    if per_chain and not (isinstance(start, list | tuple) and 0 < len(start) == chains):
        message = f"sample: with `per_chain`, `start` must be a list of {chains} starts."
        raise located(InvalidValueError, message)
    parameters, structure = _parameters(starts, bounds)
    options = (
        chains,
        _count("tune", tune),
        _count("draws", draws),
        None if seed is None else to_integer("sample", "seed", seed) % 2**64,
        None if target_accept is None else to_number("sample", "target_accept", target_accept),
        _count("max_depth", max_depth),
        choose("sample", "metric", metric, {"auto": True, "diagonal": False}),
    )

    def sampler_of(f: Callable[..., Any], report: _Report) -> _core.Sampler:
        flat = lambda leaves: [f(structure.unflatten(leaves), *args)]
        return _core.Sampler(flat, parameters, *options, report)

    with _reporting(progress) as report:
        sampler = None
        with contextlib.suppress(TraceError):
            sampler = sampler_of(log_density, report)
        sampler = sampler or sampler_of(traceable(log_density), report)
        try:
            sampler.run()
            fields = sampler.samples()
        except KeyboardInterrupt:
            if (fields := sampler.samples()) is None:
                raise
    assert fields is not None
    for name in ("draws", "rhat", "ess", "ess_tail"):
        fields[name] = structure.unflatten(fields[name])
    samples = Samples(**fields)
    if not samples.ok:
        warn(f"sample: {samples.message}", SampleWarning)
    return samples

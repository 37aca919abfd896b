"""Sums of gradients over shards of data that stay on a Dask cluster."""

import collections
import functools
import itertools
import operator
import os
import pickle
import socket
import uuid
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from pullback import _core, _derivatives, _jit, tree
from pullback._errors import InvalidTypeError, InvalidValueError, located
from pullback._typing import Tree

try:
    import cloudpickle
    import distributed
    from dask.delayed import Delayed
    from dask.system import CPU_COUNT
    from distributed.comm import get_address_host
except ModuleNotFoundError as _missing:
    _missing.add_note("pullback.distributed needs Dask. Run `pip install 'pullback[dask]'`.")
    raise

__all__ = ["value_and_grad"]

_CALLER = "distributed.value_and_grad"


def value_and_grad(
    loss: Callable[[Tree, Tree], Any], shards: Iterable[Tree], client: Any, *, jit: bool = True
) -> Callable[[Tree], tuple[_core.Array, Tree]]:
    """The function from `params` to the sum of `loss(params, shard)`, and its gradient.

    The shards are placed once, and a call sends only `params`. Terms are added in the order of
    `shards`, so the result has the same bits on any number of like workers. Slices stay slices. If
    a worker dies, Dask places its shards again and repeats its work.

    Args:
        loss: Returns a floating scalar. It travels by cloudpickle.
        shards: Trees of arrays, or Dask futures or delayed values that give such trees.
        client: A `distributed.Client`.
        jit: Whether each worker compiles the gradient. If not, `loss` may branch on its data.

    Raises:
        ValueError: There are no shards.
        TypeError: `client` is not a client.
        pb.Error: From the result, whatever `loss` raises, with a note that names the shard.
    """
    if not isinstance(client, distributed.Client):
        message = f"{_CALLER}: `client` must be a `distributed.Client`, but is {client!r:.60}."
        raise located(InvalidTypeError, message)
    each = _derivatives.value_and_grad(loss)
    placed = _place(shards, client)
    # The name keeps a worker from reusing a trace that read since-changed globals.
    program = _send((uuid.uuid4(), _jit.jit(each) if jit else each), client)

    def total(params: Tree) -> tuple[_core.Array, Tree]:
        sent = _send(params, client)
        homes, crowding = client.who_has(placed), _Crowding(client)
        terms = [
            _submit(client, homes.get(shard.key), _term, program, sent, shard, i, crowding)
            for i, shard in enumerate(placed)
        ]
        results = (pickle.loads(term.result()) for term in terms)
        return functools.reduce(lambda a, b: tree.map(operator.add, a, b), results)

    return total


def _place(shards: Iterable[Tree], client: Any) -> list[Any]:
    """A future for each shard. Each is a task, since Dask cannot restore scattered data."""
    if isinstance(shards, dict):
        raise located(InvalidTypeError, f"{_CALLER}: `shards` must be a list, but is a dict.")
    placed = []
    homes = itertools.cycle([[worker] for worker in sorted(client.nthreads())] or [[]])
    for shard, home in zip(shards, homes, strict=False):
        if isinstance(shard, distributed.Future):
            placed.append(shard)
        elif isinstance(shard, Delayed):
            placed.append(client.compute(shard))
        else:
            placed.append(_submit(client, home, _load_shard, cloudpickle.dumps(shard)))
    if not placed:
        raise located(InvalidValueError, f"{_CALLER}: there must be at least one shard.")
    for future in placed:
        future.exception()  # It waits. `distributed.wait` would ask the default client.
    return placed


def _submit(client: Any, workers: Any, task: Callable[..., Any], *args: Any) -> Any:
    """Runs a task on one of `workers` while any of them lives, and else anywhere."""
    preference = {"workers": list(workers), "allow_other_workers": True} if workers else {}
    return client.submit(task, *args, pure=False, **preference)


def _send(value: Any, client: Any) -> Any:
    """Values travel as bytes, or Dask would search their lists and dicts for tasks."""
    return _submit(client, None, bytes, cloudpickle.dumps(value))


def _load_shard(pickled: bytes) -> Tree:
    """With pullback's arrays for NumPy's, which would be copied at each step."""
    shard = pickle.loads(pickled)
    return tree.map(lambda x: _core.asarray(x) if _holds_numbers(x) else x, shard)


def _holds_numbers(leaf: object) -> bool:
    return isinstance(leaf, np.ndarray) and leaf.dtype.kind in "biufc"


@functools.lru_cache(maxsize=16)
def _load_program(pickled: bytes) -> Callable[..., Any]:
    """Once for each worker, so that it keeps its traces."""
    return pickle.loads(pickled)[1]


def _term(program: bytes, params: bytes, shard: Tree, index: int, crowding: "_Crowding") -> bytes:
    crowding.limit_threads()
    try:
        return cloudpickle.dumps(_load_program(program)(pickle.loads(params), shard))
    except Exception as error:
        error.add_note(f"In shard {index} of {_CALLER}.")
        raise


class _Crowding:
    """How many tasks may run at once on each machine of the cluster."""

    def __init__(self, client: Any) -> None:
        self._client_process = _this_process()
        self._tasks: collections.Counter[str] = collections.Counter()
        for address, threads in client.nthreads().items():
            self._tasks[get_address_host(address)] += threads

    def limit_threads(self) -> None:
        """Gives this worker's engine a task's share of the cores, unless the user has chosen."""
        if _this_process() == self._client_process or os.environ.get("PULLBACK_NUM_THREADS"):
            return
        tasks = self._tasks[get_address_host(distributed.get_worker().address)] or CPU_COUNT
        _core.set_num_threads(max(1, CPU_COUNT // tasks))


def _this_process() -> tuple[str, int]:
    return socket.gethostname(), os.getpid()

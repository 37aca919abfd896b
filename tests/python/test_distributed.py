"""Sums of gradients on a cluster of two worker processes, on loopback."""

import collections
import os
import signal
import time
from pathlib import Path

import dask
import distributed
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import pullback as pb

RANDOM = np.random.default_rng(0)
SHARDS = [{"x": RANDOM.normal(size=(n, 3)), "y": RANDOM.normal(size=n)} for n in (4, 9, 1, 30, 9)]
PARAMS = {"w": np.array([0.5, -1.0, 2.0]), "b": 0.25}


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    with (
        distributed.LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address="127.0.0.1:0",
            scheduler_kwargs={"dashboard": False},
            local_directory=tmp_path_factory.mktemp("dask"),
            env={"PYTHONPATH": str(Path(pb.__file__).parents[1]), "PULLBACK_NUM_THREADS": ""},
        ) as cluster,
        distributed.Client(cluster, timeout=120) as client,
    ):
        yield client


def squares():
    """A new function, which travels by value since the workers cannot import this file."""
    return lambda p, shard: pb.sum((shard["x"] @ p["w"] + p["b"] - shard["y"]) ** 2)


def assert_is_the_local_sum(result):
    value, gradient = result
    x, y = (np.concatenate([shard[name] for shard in SHARDS]) for name in "xy")
    errors = x @ PARAMS["w"] + PARAMS["b"] - y
    assert_allclose(value, errors @ errors, rtol=1e-13)
    assert_allclose(gradient["w"], 2 * errors @ x, rtol=1e-13)
    assert_allclose(gradient["b"], 2 * errors.sum(), rtol=1e-13)

    terms = [pb.jit(pb.value_and_grad(squares()))(PARAMS, shard) for shard in SHARDS]
    in_order = pb.tree.map(lambda *leaves: sum(leaves), *terms)
    assert_array_equal(pb.tree.ravel(result)[0], pb.tree.ravel(in_order)[0])


def test_a_compiled_function_travels(client):
    slope = pb.jit(pb.grad(pb.tanh))
    assert_allclose(client.submit(slope, 0.5).result(), 1 / np.cosh(0.5) ** 2)


def test_shards_may_be_values_futures_or_delayed(client):
    load = lambda i, shards=SHARDS: shards[i]
    shards = [client.submit(load, 0), dask.delayed(load)(1), *SHARDS[2:]]
    assert_is_the_local_sum(pb.distributed.value_and_grad(squares(), shards, client)(PARAMS))


def test_the_order_of_the_sum_is_not_that_of_arrival(client):
    def loss(w, shard):
        time.sleep(0.3 if shard == 1e17 else 0)
        return w * shard

    total = pb.distributed.value_and_grad(loss, [1e17, 1.0, -1e17, 1.0], client, jit=False)
    assert total(1.0) == (1, 1)


def test_shards_are_placed_and_traced_once(client, tmp_path):
    log = tmp_path / "log"

    def noted(event, value):
        with log.open("a") as file:
            print(event, os.getpid(), file=file)
        return value

    class Shard:
        def __reduce__(self):
            return noted, ("placed", np.ones(3))

    loss = lambda w, shard: noted("traced", pb.sum(w * shard))
    total = pb.distributed.value_and_grad(loss, [Shard() for _ in range(4)], client)
    for w in range(4):
        assert total(float(w)) == (12 * w, 12)
    events = collections.Counter(line.split()[0] for line in log.read_text().splitlines())
    assert events["placed"] == 4
    assert events["traced"] <= 2


def test_slices_stay_slices(client):
    loss = lambda table, rows: pb.sum(table[rows] ** 2)
    total = pb.distributed.value_and_grad(loss, [np.array([70, 3]), np.array([70, 70])], client)
    with pb.sparse.strict():
        value, gradient = total(np.arange(1000.0)[:, None])
    axis, indices, values = pb.sparse.slices(gradient)
    assert (value, axis, indices.tolist(), values.tolist()) == (14709, 0, [3, 70], [[6], [420]])


def test_workers_share_the_cores(client):
    client.run(lambda: pb.set_num_threads(64))
    loss = lambda w, _: w * pb.num_threads()
    threads, _ = pb.distributed.value_and_grad(loss, [0], client)(1.0)
    assert threads == max(1, dask.system.CPU_COUNT // 2)


def test_errors_name_the_cause_and_the_shard(client):
    loss = lambda w, a: pb.sum(pb.linalg.cholesky(w * a))
    total = pb.distributed.value_and_grad(loss, [np.eye(2), -np.eye(2)], client)
    with pytest.raises(pb.linalg.LinAlgError, match="(?s)not positive definite.*In shard 1"):
        total(1.0)
    with pytest.raises(ValueError, match="at least one shard"):
        pb.distributed.value_and_grad(loss, [], client)
    with pytest.raises(TypeError, match="must be a list"):
        pb.distributed.value_and_grad(loss, SHARDS[0], client)
    with pytest.raises(TypeError, match="must be a `distributed.Client`"):
        pb.distributed.value_and_grad(loss, SHARDS, None)


def test_a_worker_is_killed_in_mid_step(client, tmp_path):
    fuse, loss = tmp_path / "fuse", squares()

    def die_once(x):
        try:
            fuse.unlink()
        except FileNotFoundError:
            return x
        return os.kill(os.getpid(), signal.SIGKILL)

    def fragile(p, shard):
        return loss(p, {**shard, "x": pb.callback(die_once, shard["x"], shard["x"])})

    total = pb.distributed.value_and_grad(fragile, SHARDS, client)
    assert_is_the_local_sum(total(PARAMS))
    processes = set(client.run(os.getpid).values())
    fuse.touch()
    assert_is_the_local_sum(total(PARAMS))
    client.wait_for_workers(2, timeout=120)
    assert len(processes - set(client.run(os.getpid).values())) == 1
    assert_is_the_local_sum(total(PARAMS))


def test_a_client_that_is_not_the_default(client):
    with distributed.Client(client.scheduler.address, set_as_default=False) as other:
        total = pb.distributed.value_and_grad(squares(), SHARDS, other)
        assert_is_the_local_sum(total(PARAMS))

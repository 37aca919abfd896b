"""Sizes past 32 bits work, and sizes past 64 bits or past the memory raise."""

import resource
from pathlib import Path

import numpy as np
import pytest

import pullback as pb
from host.process import alone
from pullback import _blas

la = pb.linalg
ROWS, COLUMNS = 2**16 + 1, 2**15 + 3
SIZE = ROWS * COLUMNS


def repeated(*shape):
    """An array that takes no memory."""
    return pb.broadcast_to(np.float32(1), shape)


def test_more_than_2_to_the_31_elements_that_share_their_memory():
    x = pb.broadcast_to(pb.arange(float(COLUMNS)), (ROWS, COLUMNS))
    total = ROWS * COLUMNS * (COLUMNS - 1) // 2
    assert x.size == SIZE > 2**31
    assert pb.sum(x) == total
    assert pb.sum(x, 0)[-1] == ROWS * (COLUMNS - 1)
    assert pb.jit(lambda x: pb.sum(2 * x + 1), shapes=[(None, None)])(x) == 2 * total + SIZE


def test_a_gradient_has_rows_past_2_to_the_32():
    rows = np.array([5, 2**31 + 1, 2**32 + 5])
    gradient = pb.grad(lambda w: pb.sum(w[rows] * pb.arange(1, 4)))
    for mode in (gradient, pb.jit(gradient)):
        _, indices, values = pb.sparse.slices(mode(repeated(2**33)))
        assert (indices.tolist(), values.tolist()) == (rows.tolist(), [1, 2, 3])


def available_bytes():
    fields = Path("/proc/meminfo").read_text().split()
    free = 1024 * int(fields[fields.index("MemAvailable:") + 1])
    limit = Path("/sys/fs/cgroup/memory.max")
    setting = limit.read_text().strip() if limit.exists() else "max"
    return min(free, int(setting)) if setting.isdigit() else free


@pytest.mark.skipif(available_bytes() < 3 * SIZE, reason="it needs 2 GB, and 4 more to spare")
@alone
def test_more_than_2_to_the_31_elements_of_their_own():
    places = [7, 2**31 - 1, 2**31, 2**31 + 7, SIZE - 1]
    source = np.zeros(SIZE, bool)  # The system gives it pages only where it is written.
    source[places] = True
    x = pb.asarray(source)
    assert pb.sum(x) == pb.jit(pb.sum)(x) == len(places)
    assert x[-1] and x[2**31] and not x[2**31 + 1]
    assert pb.all(x[np.array(places)]) and pb.jit(lambda x, i: x[i])(x, 2**31 + 7)
    assert pb.flatnonzero(x[2**31 - 2 :]).tolist() == [place - 2**31 + 2 for place in places[1:]]
    by_row = pb.sum(x.reshape(ROWS, COLUMNS), 1)
    assert np.array_equal(by_row, np.bincount(np.array(places) // COLUMNS))


@pytest.mark.skipif(_blas.load().integer_bytes > 4, reason="this LAPACK counts with 64 bits")
@pytest.mark.parametrize(
    ("factorise", "shape"),
    [
        (la.eigh, (32768, 32768)),
        (la.svd, (23171, 23171)),
        (la.svdvals, (2**31, 1)),
        (lambda a: la.qr(a, mode="r"), (1, 2**31)),
    ],
)
def test_a_size_past_lapacks_integers_is_refused(factorise, shape):
    # A small machine refuses the room for the result first, which is never touched.
    with pytest.raises((ValueError, MemoryError), match="32-bit integers|Could not allocate"):
        factorise(repeated(*shape))


@pytest.mark.parametrize(
    "make",
    [
        lambda: pb.zeros((2**32, 2**32)),
        lambda: pb.jit(lambda n: pb.sum(pb.zeros((n, n))))(2**32),
        lambda: pb.concat([repeated(2**59)] * 32),
        lambda: pb.jit(lambda x: pb.concat([x] * 32), shapes=[(None,)])(repeated(2**59)),
        lambda: pb.tile(np.ones(4), 2**62),
        lambda: pb.jit(lambda x: pb.tile(x, 2**62), shapes=[(None,)])(np.ones(4)),
        lambda: pb.repeat(np.ones(4), [2**62] * 4),
        lambda: pb.reshape(np.ones(4), (2**62 + 1, 4)),
        lambda: pb.pad(np.ones(2), 2**63 - 1),
        lambda: pb.outer(repeated(2**32), repeated(2**32)),
        lambda: pb.vmap(lambda x: x + repeated(2**32))(repeated(2**32)),
        lambda: pb.arange(-(2**62), 2**62),
        lambda: pb.arange(2**62, -(2**62), -1),
    ],
)
def test_an_overflowing_shape_raises(make):
    with pytest.raises(ValueError, match="(too many elements|overflows).* Called at test_sizes.py"):
        make()


@pytest.mark.parametrize(
    "make",
    [
        lambda: pb.cumsum(repeated(2**50)),
        lambda: pb.jit(lambda n: pb.arange(n))(2**50),
        lambda: pb.scan(lambda x, _: (x, x), 1.0, length=2**50),
        lambda: pb.ode.solve(lambda t, y, _: -y, repeated(2**50), [0.0, 1.0]),
        lambda: la.cholesky(repeated(2**25, 2**25)),
        lambda: pb.optim.Adam(repeated(2**50)),
        lambda: pb.unstack(repeated(2**50)),
        lambda: pb.split(np.ones(0), 2**62),
        lambda: pb.stack(range(2**50)),
    ],
)
def test_what_no_memory_could_hold_raises(make):
    with pytest.raises(MemoryError, match="Called at test_sizes.py"):
        make()


@alone
def test_running_out_of_memory_part_way_leaves_the_library_working():
    def kept_steps(n):
        step = lambda s: (s[0] + 1, pb.sin(s[1]))
        f = lambda x: pb.sum(pb.while_loop(lambda s: s[0] < n, step, (0, x))[1])
        return pb.grad(f)(np.zeros(500_000))

    kept_steps(2)
    mapped = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_AS, (mapped + 200 * 2**20, resource.RLIM_INFINITY))
    with pytest.raises(pb.Error) as raised:
        kept_steps(1000)
    assert isinstance(raised.value, MemoryError)
    assert pb.all(kept_steps(2) == 1)

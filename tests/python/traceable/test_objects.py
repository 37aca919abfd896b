"""Arrays, containers and the user's own objects keep their identity."""

import collections
import copy
import dataclasses
import functools
import math
import types

import numpy as np
from scipy import optimize, sparse
from scipy.sparse import linalg

from interpreted import agrees, at, cases

TABLE = np.array([[1.0, 2.0], [3.0, 4.0]])
POINTS = [1, -2, 3, 0.7], [-1, 2, 0.5, -3]


@at(*POINTS)
def views_see_each_others_writes(x):
    a = np.zeros((2, 2))
    row, flat, flipped, (left, _) = a[1], a.ravel(), a.T, np.split(a, 2, axis=1)
    copied = a.T.reshape(-1)
    row[:] = x[:2]
    flipped[1, 0] = x[2]
    if x[0] > 0:
        flat[::3] += x[3]
    left *= 2
    np.asarray(a)[0, 0] += 1
    return [*flat, *row, *flipped[0], *copied]


@at(*POINTS)
def a_view_at_a_traced_index(x):
    a = np.zeros((2, 2))
    row = a[np.argmax(x) % 2]
    a[:, 0] = x[:2]
    row[1] = x[3]
    return a + row


def scale(out, factor):
    out *= factor
    out[out < 0] = 0


@at(*POINTS)
def a_helper_writes_into_its_argument(x):
    y = x * 1.0
    scale(y[1:], x[0])
    same = y
    same += 1
    return y


@at(*POINTS)
def a_condition_chooses_which_array_changes(x):
    a, b = np.zeros(2), np.ones(2)
    chosen = a if x[0] > 0 else b
    chosen[1] = x[1]
    chosen += x[2]
    return a + 2 * b + chosen


@at(*POINTS)
def an_integer_array_truncates(x):
    whole = np.array([0, 0])
    whole[0] = 2.2 * x[3]
    return whole * x[0]


@at(*POINTS)
def masks(x):
    y, grid = x.copy(), np.outer(x, x)
    y[x > 0] = np.sqrt(x[x > 0]) + 1
    y[np.where(x < -2.5)] *= 2
    grid[grid < 0] = -1
    rows = grid[x > 0.6]
    return y + rows.sum(axis=0) + x[x > 0].mean() + x[x < 0].max() + np.where(x > 0)[0][-1]


@at(*POINTS)
def numpys_functions_that_write(x):
    a, out = np.zeros((2, 2)), np.ones(4)
    np.fill_diagonal(a, x[:2])
    np.add.at(a, ([0, 0], [1, 1]), x[2:])
    np.divide(1, x, out=out, where=x > 0)
    np.clip(out, 0.4, None, out=out)
    out.sort()
    return out + a.flatten()


@at(*POINTS)
def plain_arrays_stay_plain_under_a_condition(x):
    order = np.arange(4)
    if x[0] > 0:
        order = order[::-1].copy()
        order[0] = 2
        return x[order] * ["a", "bb", "ccc"][order[0]].count("c")
    return x[order] * TABLE[int(x[1] > 0), 1]


@dataclasses.dataclass
class Valve:
    resistance: float
    flows: list = dataclasses.field(default_factory=list)

    def __post_init__(self):
        if self.resistance < 0:
            self.resistance = -self.resistance

    @property
    def total(self):
        return sum(self.flows) if self.resistance > 0.6 else 0.0

    def __call__(self, drop):
        if drop > 0:
            self.flows.append(drop / self.resistance)


class Leaky(Valve):
    __leak = 0.1

    def __call__(self, drop):
        super().__call__(drop + self.__leak)

    def __add__(self, other):
        return self.total + max(other, 0)


@at(*POINTS)
def classes(x):
    valve = Leaky(x[0])
    for drop in x:
        valve(drop)
    return valve + x[1] + dataclasses.replace(valve, resistance=x[1]).resistance


Pair = collections.namedtuple("Pair", "a b")
SETTINGS = {"gains": np.ones(2), "names": ["a"]}


@at(*POINTS)
def containers(x):
    totals, space = collections.defaultdict(float), types.SimpleNamespace(level=1)
    settings = copy.deepcopy(SETTINGS)
    pair = Pair(x[0], 1)
    totals["a"] += 1
    if x[0] > 0:
        totals["a"] += x[1]
        totals["b"] = x[2]
        space.level = x[3]
        settings["gains"][0] = x[0]
        pair = pair._replace(b=x[1])
    first, *rest = {k: v * 2 for k, v in pair._asdict().items()}.values()
    found = totals.get("b", 0) + ("b" in totals) + totals["a"]
    return found + space.level + settings["gains"] + first * rest[0]


def logged(f):
    @functools.wraps(f)
    def wrapper(*args, **kwargs):
        return 2 * f(*args, **kwargs)

    return wrapper


@logged
@functools.cache
def ramp(v, *, slope=2):
    return slope * v if v > 0 else 0


@at(*POINTS)
def decorators_partials_and_vectorize(x):
    steep = functools.partial(ramp, slope=5)
    return np.vectorize(lambda v, w: math.sqrt(v) if v > 0 else w)(x, x[0]) + steep(x[1])


@at(*POINTS)
def vectorize_with_its_options(x):
    scaled = np.vectorize(lambda v, k, side: v * k if v > 0 and side == "up" else k + 0.0)
    chosen = np.vectorize(lambda v, table: table[0] * v if v > 0 else table[1], excluded={"table"})
    longest = np.vectorize(lambda row: max(row[0], row[1]), signature="(n)->()")
    whole = np.vectorize(lambda v: 2.6 * v, otypes=[int])
    total = scaled(x, k=3, side="up") + scaled(x[0], side="up", k=x) + chosen(x, table=[x[1], 2.0])
    return total + longest(x.reshape(2, 2))[1] + whole(x) + whole(x[0])


@at(*POINTS)
def scipy_calls_back_into_converted_code(x):
    root = optimize.brentq(lambda z: (z**3 if z > 0 else z) - x[0], -5, 5, xtol=1e-15)
    matrix = sparse.eye(4, format="csc") + x[0] ** 2 * sparse.diags([1.0, 2, 3, 4], format="csc")
    return root + linalg.spsolve(matrix, np.ones(4)) + sparse.csr_array(np.tri(4)) @ x


def of_scalars_or_arrays(x):
    x = np.asarray(x)
    result = np.zeros_like(x)
    result[x > 0] = np.sqrt(x[x > 0])
    return result


@at(*POINTS)
def arrays_with_no_axes(x):
    count = same = np.array(0.0)
    if x[0] > 0:
        count += x[1]
    return same + of_scalars_or_arrays(x[0]) + of_scalars_or_arrays(x)


@at(*POINTS)
def rarer_views_and_copies(x):
    a = np.outer(x[:2], x[2:])
    seen = [np.diag(a), np.broadcast_to(a[0], (2, 2))[1], np.rot90(a)[1], np.hsplit(a, 2)[0][:, 0]]
    np.einsum("ii->i", a)[:] += 1
    return sum(seen)


@at(*POINTS)
def an_array_keeps_its_dtype_where_sides_differ(x):
    y = np.array([0, 0]) if x[0] > 0 else x[:2].copy()
    y[0] = 1.5
    return y * x[1]


class Pump:
    gain = 1.0

    @functools.cached_property
    def doubled(self):
        return 2 * self.gain


@at(*POINTS)
def a_class_supplies_what_one_side_leaves_unset(x):
    pump = Pump()
    if x[0] > 0:
        pump.gain = x[1]
        first = pump.doubled
    else:
        first = 0
    return pump.gain + pump.doubled + first


@functools.singledispatch
def size_of(thing):
    return 0.0


@size_of.register
def _(thing: float):
    return thing if thing > 0 else -thing


@at(*POINTS)
def the_standard_librarys_containers_and_dispatch(x):
    signs = collections.Counter()
    for v in x[:3]:
        if v > 0:
            signs["up"] += 1
    first = list(x)[: int(abs(x[3]) + 0.5)]
    return signs["up"] + size_of(x[0]) + sum(first) + (int(x[3] + 0.1) in {0, 5})


@cases(globals())
def test_it_agrees_with_the_interpreter(f):
    agrees(f, *f.points, vmap=f.vmap)

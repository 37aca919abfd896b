"""What reaches a function as it is: static arguments, static fields and other attributes."""

import dataclasses
import functools
import pickle
import typing

import numpy as np
import pytest

import pullback as pb


@dataclasses.dataclass
class Configured:
    w: float
    options: object = dataclasses.field(metadata={"static": True})


@dataclasses.dataclass(frozen=True)
class Frozen:
    value: object


class Pair(typing.NamedTuple):
    value: object


@pytest.mark.parametrize(
    "wrap", [lambda v: v, lambda v: ((v,),), lambda v: frozenset([v]), Frozen, Pair]
)
def test_static_values_that_are_equal_but_not_the_same(wrap):
    as_argument = pb.jit(lambda x, s: repr(s), static_argnums=1)
    as_field = pb.jit(lambda model: repr(model.options))
    as_key = pb.jit(lambda table: repr(*table))
    for value in [1, 1.0, True, np.float32(1), 0.0, -0.0, 0j] * 2:
        static = wrap(value)
        assert as_argument(1.0, static) == as_field(Configured(1.0, static)) == repr(static)
        assert as_key({static: 1.0}) == repr(static)


class Options:
    def __init__(self):
        self.gain = [2.0]


@pytest.mark.parametrize(
    ("make", "gain"),
    [
        (lambda: {"gain": [2.0]}, lambda options: options["gain"]),
        (lambda: np.array([2.0, 0]), lambda options: options),
        (lambda: Frozen([2.0]), lambda options: options.value),
        (Options, lambda options: options.gain),
    ],
)
def test_a_static_field_that_is_changed(make, gain):
    model, f = Configured(1.0, make()), pb.jit(lambda m: m.w * gain(m.options)[0])
    assert f(model) == 2
    gain(model.options)[0] = 5.0
    assert f(model) == 5
    assert f(Configured(1.0, make())) == 2


def test_equal_static_fields_share_a_trace():
    traces = []
    f = pb.jit(lambda m: traces.append(1) or m.w * m.options["gain"][0])
    assert [f(Configured(w, {"gain": np.full(2, 2.0)})) for w in (1.0, 2.0)] == [2, 4]
    assert len(traces) == 1


@dataclasses.dataclass
class Spring:
    k: float
    size: dataclasses.InitVar[int] = 2
    scale = 1.0
    squared = 0.0
    _root = None

    def __post_init__(self, size):
        if self.k <= 0:
            raise ValueError("k must be positive")
        self.scale = 10.0
        self.grid = np.arange(size)
        twice = 2 * self.k
        self.squared = twice**2 / 4
        self.cubed = self.cube()

    def cube(self):
        return self.k**3

    def root(self):
        if self._root is None:
            self._root = pb.sqrt(self.k)
        return self._root

    @functools.cached_property
    def inverse(self):
        return 1 / self.k


@dataclasses.dataclass(frozen=True)
class FrozenSpring:
    k: float

    def __post_init__(self):
        object.__setattr__(self, "scale", 10.0)
        object.__setattr__(self, "squared", self.k**2)


@pytest.mark.parametrize("kind", [Spring, FrozenSpring])
def test_an_attribute_that_is_no_field_is_kept(kind):
    value, slopes = pb.value_and_grad(lambda s: s.k * s.scale)(kind(2.0))
    assert (value, slopes.k, slopes.scale) == (20, 10, 10)
    assert pickle.loads(pickle.dumps(slopes)).scale == 10


def test_attributes_that_differ_are_traced_apart_but_are_one_structure():
    f, first, second = pb.jit(lambda s: s.k * s.scale * s.grid.sum()), Spring(2.0), Spring(2.0, 3)
    assert [f(first), f(second)] == [20, 60]
    first.scale = 3.0
    assert f(first) == 6
    assert pb.tree.map(pb.add, first, second).k == 4


@pytest.mark.parametrize(
    "use", [lambda s: s.k * s.squared, lambda s: pb.sin(s.squared), lambda s: 1 + s.squared]
)
@pytest.mark.parametrize("kind", [Spring, FrozenSpring])
def test_an_attribute_that_was_computed_from_a_field_is_not_taken_for_a_constant(kind, use):
    with pytest.raises(pb.TraceError, match=r"Spring.squared.*property.*test_static_values.py"):
        pb.grad(use)(kind(2.0))
    with pytest.raises(pb.TraceError, match="Spring.cubed"):
        float(pb.tree.map(pb.sin, Spring(2.0)).cubed)


def fill(model):
    model.table = [model.k]


def by_item(self):
    self.table = [0.0]
    self.table[0] = self.k


def by_method(self):
    table = []
    table.append(self.k)
    self.table = table


def by_unpacking(self):
    self.other, self.table = divmod(self.k * np.ones(1), 5)


def by_comprehension(self):
    self.table = [self.k * i for i in range(1, 2)]


def by_helper(self):
    fill(self)


def by_a_computed_name(self):
    for name in ["table"]:
        setattr(self, name, [self.k])


@pytest.mark.parametrize(
    "build", [by_item, by_method, by_unpacking, by_comprehension, by_helper, by_a_computed_name]
)
def test_however_an_attribute_was_computed(build):
    def post_init(self):
        build(self)

    for method in (post_init, build):
        method.__code__ = method.__code__.replace(co_name="__post_init__")
        kind = dataclasses.make_dataclass("Model", ["k"], namespace={"__post_init__": method})
        with pytest.raises(pb.TraceError, match="Model.table"):
            pb.grad(lambda model: model.k * model.table[0])(kind(2.0))


def test_a_cache_is_filled_again():
    spring = Spring(4.0)
    f = lambda s: s.root() + s.inverse
    assert f(spring) == 2.25
    assert pb.grad(f)(spring).k == 1 / 4 - 1 / 16


def cube(x):
    return x**3


@pb.jit
@pb.grad
def decorated(x):
    return x**3


@pytest.mark.parametrize(
    ("f", "x", "expected"),
    [
        (pb.grad(cube), 2.0, 12),
        (pb.jit(pb.value_and_grad(cube)), 2.0, (8, 12)),
        (pb.hessian(cube), 3.0, 18),
        (pb.vmap(pb.jacrev(cube)), np.array([2.0]), 12),
        (decorated, 2.0, 12),
    ],
)
def test_transformed_functions_pickle_without_cloudpickle(f, x, expected):
    assert pickle.loads(pickle.dumps(f))(x) == expected

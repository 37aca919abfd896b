"""What a compiled function captures: a change gives the new result, and nothing else retraces."""

import argparse
import array
import collections
import configparser
import contextvars
import dataclasses
import functools
import logging
import sys
import threading
import types

import numpy as np
import pytest
import scipy.interpolate
import scipy.stats

import pullback as pb

CHANGES = []


def change(case):
    """A case yields a function that multiplies by 2, changes that to 5, and yields again."""
    CHANGES.append(case)
    return case


@change
def cell():
    k = 2.0
    yield lambda x: k * x
    k = 5.0
    yield


@change
def cell_of_an_inner_function():
    k = 2.0
    yield lambda x: sum(k * y for y in [x])
    k = 5.0
    yield


@change
def global_of_a_helper_in_a_notebook():
    names = {}
    exec("k = 2.0\ndef helper(x): return k * x\ndef f(x): return helper(x)", names)
    yield names["f"]
    names["k"] = 5.0
    yield


@change
def helper_that_is_defined_again():
    names = {}
    exec("def helper(x): return 2 * x\ndef f(x): return helper(x)", names)
    yield names["f"]
    exec("def helper(x): return 5 * x", names)
    yield


@change
def builtin_that_is_hidden():
    names = {}
    exec("def f(x): return x * abs(-2)", names)
    yield names["f"]
    names["abs"] = lambda _: 5
    yield


@change
def code_that_is_reloaded():
    helper = lambda x: 2 * x
    yield lambda x: helper(x)
    helper.__code__ = (lambda x: 5 * x).__code__
    yield


@change
def global_by_its_name():
    names = {"k": 2.0}
    yield eval("lambda x: globals()['k'] * x", names)
    names["k"] = 5.0
    yield


@change
def attribute_of_a_module():
    config = types.ModuleType("config")
    config.k = 2.0
    yield lambda x: config.k * x
    config.k = 5.0
    yield


@change
def module_that_is_imported_inside():
    config = sys.modules["config_of_a_test"] = types.ModuleType("config_of_a_test")
    config.k = 2.0

    def f(x):
        from config_of_a_test import k

        return k * x

    yield f
    config.k = 5.0
    yield


@change
def default():
    k = np.array(2.0)
    yield lambda x, k=k: k * x
    k[...] = 5
    yield


@change
def keyword_default():
    f = lambda x, *, k=2.0: k * x
    yield f
    f.__kwdefaults__["k"] = 5.0
    yield


@change
def partial():
    rates = {"k": 2.0}
    yield functools.partial(lambda x, rates: rates["k"] * x, rates=rates)
    rates["k"] = 5.0
    yield


@change
def attribute_of_a_function():
    def helper(x):
        return helper.k * x

    helper.k = 2.0
    yield helper
    helper.k = 5.0
    yield


class Model:
    def __init__(self):
        self.k, self.steps = 2.0, 0

    @property
    def rate(self):
        return self.k

    def apply(self, x):
        return self.rate * x

    def __call__(self, x):
        return self.apply(x)

    def __mul__(self, x):
        return self.k * x


class Derived(Model):
    def apply(self, x):
        return super().apply(x)


class Slotted:
    __slots__ = ("k",)

    def __init__(self):
        self.k = 2.0


@dataclasses.dataclass
class Rates:
    k: float = 2.0


def read_k(owner):
    return owner.k


def change_k(make, use):
    def case():
        owner = make()
        yield use(owner)
        owner.k = 5.0
        yield

    case.__name__ = f"{make.__name__}_{len(CHANGES)}"
    change(case)


def namespace():
    return types.SimpleNamespace(k=2.0)


def options():
    return argparse.Namespace(k=2.0)


def own_class():
    return type("Constants", (), {"k": 2.0})


for make in (Model, Slotted, Rates, namespace, options, own_class):
    change_k(make, lambda owner: lambda x: owner.k * x)
    change_k(make, lambda owner: lambda x: read_k(owner) * x)
    change_k(make, lambda owner: lambda x, name="k": getattr(owner, name) * x)
    change_k(make, lambda owner: lambda x: getattr(owner, "k", 0) * x)
    change_k(make, lambda owner: lambda x: sum(each.k for each in [owner]) * x)
for make in (Model, Derived):
    change_k(make, lambda model: model)
    change_k(make, lambda model: model.apply)
    change_k(make, lambda model: lambda x: model * x)
    change_k(make, lambda model: pb.jit(model.apply))
    change_k(make, lambda model: pb.checkpoint(model.apply))
    change_k(make, lambda model: pb.grad(lambda x: model(x) * x / 2))
    change_k(make, lambda model: lambda x: pb.vmap(model)(x[None])[0])
    change_k(make, lambda model: functools.singledispatch(model.apply))
change_k(Rates, lambda rates: lambda x: pb.tree.leaves(rates)[0] * x)
change_k(Rates, lambda rates: lambda x: dataclasses.astuple(rates)[0] * x)
change_k(Model, lambda model: lambda x: vars(model)["k"] * x)


@change
def class_attribute_of_an_object_made_inside():
    class Base:
        k = 2.0

    class Spring(Base):
        def force(self, x):
            return self.k * x

    yield lambda x: Spring().force(x)
    Base.k = 5.0
    yield


@change
def class_attribute_that_an_instance_hides():
    owner = own_class()()
    yield lambda x: read_k(owner) * x
    owner.k = 5.0
    yield


@change
def attribute_that_was_missing():
    owner = Model()
    yield lambda x: getattr(owner, "gain", 2.0) * x
    owner.gain = 5.0
    yield


@change
def attributes_that_come_from_a_dict():
    class Config:
        def __init__(self):
            self.values = {"k": 2.0}

        def __getattr__(self, name):
            return self.values[name]

    config = Config()
    yield lambda x: config.k * x
    config.values["k"] = 5.0
    yield


@change
def custom_rule():
    k = 2.0
    f = pb.custom_jvp(lambda x: x)
    f.defjvp(lambda primals, tangents: (primals[0], k * tangents[0]))
    yield lambda x: pb.grad(f)(x) * x
    k = 5.0
    yield


@change
def right_hand_side():
    k = 2.0
    rate = lambda t, y, _: k
    yield lambda x: pb.ode.solve(rate, 0.0, [0.0, 1.0]).ys[-1] * x
    k = 5.0
    yield


def change_item(make, key):
    for use in (
        lambda box: eval(f"lambda x: box[{key!r}] * x", {"box": box}),
        lambda box: lambda x: box[key] * x,
    ):

        def case(use=use):
            box = make()
            yield use(box)
            box[key] = 5
            yield

        case.__name__ = f"item_of_{type(make()).__name__}"
        change(case)


for kind in (list, collections.deque, collections.UserList, np.array, bytearray):
    change_item(functools.partial(kind, [1, 2]), 1)
change_item(lambda: [1, 2], -1)
change_item(lambda: array.array("d", [2]), 0)
change_item(lambda: np.array([2], object), 0)
change_item(lambda: np.array((2, 1), [("k", "f8"), ("n", "i1")]), "k")
change_item(lambda: collections.defaultdict(lambda: 2), "k")
for kind in (dict, collections.OrderedDict, collections.UserDict, collections.ChainMap):
    change_item(lambda kind=kind: kind({"k": 2}), "k")


@change
def list_that_grows():
    terms = [2.0]
    yield lambda x: terms[-1] * x
    terms.append(5.0)
    yield


@change
def key_that_was_missing():
    rates = {}
    yield lambda x: rates.get("k", 2.0) * x
    rates["k"] = 5.0
    yield


@change
def member_of_a_set():
    active = {"a"}
    yield lambda x: (5 if "b" in active else 2) * x
    active.add("b")
    yield


@change
def array_in_a_named_tuple():
    data = collections.namedtuple("Data", "t y")(None, [np.array([2.0])])
    yield lambda x: data.y[0][0] * x
    data.y[0][0] = 5
    yield


@change
def context_variable():
    k = contextvars.ContextVar("k", default=2.0)
    yield lambda x: k.get() * x
    k.set(5.0)
    yield


@change
def parameters_of_an_optimiser():
    sgd = pb.optim.SGD(2.0, lr=1.0)
    yield lambda x: sgd.params * x
    sgd.step(-3.0)
    yield


@change
def coefficients_of_a_spline():
    spline = scipy.interpolate.CubicSpline([0, 1, 2], [2.0, 2, 2])
    yield lambda x: spline(0.5) * x
    spline.c[-1] = 5
    yield


@change
def setting_deep_inside_an_object_of_a_library():
    prior = scipy.stats.norm(loc=2.0)
    yield lambda x: prior.mean() * x
    prior.kwds["loc"] = 5.0
    yield


@change
def result_of_a_memoized_function():
    load = functools.lru_cache(lambda: np.array([2.0]))
    yield lambda x: load()[0] * x
    load()[0] = 5
    yield


@change
def global_that_a_setter_reads():
    class Reactor:
        def heat(self, temperature):
            self.k = energy * temperature

        temperature = property(fset=heat)

    def f(x):
        reactor.temperature = 1.0
        return reactor.k * x

    energy, reactor = 2.0, Reactor()
    yield f
    energy = 5.0
    yield


@change
def option_of_a_config_parser():
    config = configparser.ConfigParser()
    config["model"] = {}
    yield lambda x: config["model"].getfloat("k", 2.0) * x
    config["model"]["k"] = "5"
    yield


@change
def new_key_of_a_users_mapping():
    rates = type("Rates", (collections.UserDict,), {})()
    yield lambda x: rates.get("k", 2.0) * x
    rates["k"] = 5.0
    yield


@change
def attribute_of_this_thread():
    local = threading.local()
    local.k = 2.0
    yield lambda x: local.k * x
    local.k = 5.0
    yield


@change
def shape_of_an_array():
    data = np.zeros((2, 5))
    yield lambda x: data.shape[0] * x
    data = data.T
    yield


@change
def array_that_is_unlocked():
    data = np.array([2.0])
    data.flags.writeable = False
    yield lambda x: data[0] * x
    data.flags.writeable = True
    data[0] = 5
    yield


@pytest.mark.parametrize("case", CHANGES)
@pytest.mark.parametrize("by_keyword", [False, True])
def test_a_change_gives_the_new_result(case, by_keyword):
    steps = case()
    f = next(steps)
    compiled = pb.jit((lambda *, x: f(x)) if by_keyword else f)
    call = (lambda: compiled(x=1.0)) if by_keyword else lambda: compiled(1.0)
    assert call() == pytest.approx(2)
    trace = compiled._traced(*(((), {"x": 1.0}) if by_keyword else ((1.0,), {})))[0]
    assert trace is compiled._traced(*(((), {"x": 1.0}) if by_keyword else ((1.0,), {})))[0]
    next(steps)
    assert call() == pytest.approx(5)


VIEWS = {
    "whole": lambda a: a,
    "transposed": lambda a: a.T,
    "reversed": lambda a: a[::-1, ::-1],
    "column": lambda a: a[:, -1],
    "block": lambda a: a[1:, 1:],
    "read-only": lambda a: np.broadcast_to(a, (2, *a.shape)),
}


@pytest.mark.parametrize("view", VIEWS)
@pytest.mark.parametrize(("rows", "dtype"), [(2, "f8"), (3, "i2"), (100_001, "f8")])
def test_one_element_is_seen_at_any_size_and_through_any_view(view, rows, dtype):
    base = np.zeros((rows, 3), dtype)
    data = VIEWS[view](base)
    f = pb.jit(lambda x: x * data.max())
    assert f(1.0) == 0
    for value, row in enumerate([1, rows // 2, -1], 1):
        base[row, -1] = value
        assert f(1.0) == value


@pytest.mark.parametrize("query", ["'a > @limits.low'", "rule", "rules[0]", "' '.join(rules)"])
def test_a_global_that_only_a_query_names(query):
    rule = "a > @limits.low"
    frame = pytest.importorskip("pandas").DataFrame({"a": [1.0, 2.0, 4.0]})
    names = {"frame": frame, "limits": types.SimpleNamespace(low=0), "rule": rule, "rules": [rule]}
    total = pb.jit(eval(f"lambda x: x * frame.query({query})['a'].sum()", names))
    assert total(1.0) == 7
    names["limits"].low = 3
    assert total(1.0) == 4


@pytest.mark.parametrize("library", ["pandas", "polars"])
def test_a_data_frame_that_is_edited(library):
    frame = pytest.importorskip(library).DataFrame({"x": [1.0, 2.0], "n": [1, 2]})
    traces = []
    f = pb.jit(lambda k: traces.append(1) or pb.sum(k * frame["x"]))
    for _ in range(3):
        assert f(1.0) == frame["x"].sum() == 3
    assert len(traces) == 1
    (frame.loc if library == "pandas" else frame)[0, "x"] = 4.0
    assert f(1.0) == 6
    if library == "pandas":
        frame["x"] = frame["x"] * 2
        assert f(1.0) == 12
        frame.columns = ["n", "x"]
        assert f(1.0) == 3
        frame.loc[2] = [0.0, 4]
        assert f(1.0) == 7


def test_a_labelled_array_that_is_edited():
    data = pytest.importorskip("xarray").Dataset({"y": ("t", [1.0, 2.0])})
    f = pb.jit(lambda k: k * data.y.values.sum())
    assert f(1.0) == 3
    data.y[0] = 4
    assert f(1.0) == 6
    data["y"] = 2 * data.y
    assert f(1.0) == 12


def test_what_the_function_does_not_read_is_free_to_change():
    model, config, history, traces = Model(), {"k": 1.5, "step": 0}, [], []
    log, data, calls = logging.getLogger("fit"), np.ones(3), 0

    def f(x):
        nonlocal calls
        calls += 1
        model.steps += 1
        traces.append(x.shape)
        log.warning("tracing")
        return model(x) * config["k"] * data.size

    first, second = pb.jit(f), pb.jit(pb.grad(f))
    for step in range(3):
        history.append([first(1.0), second(1.0)])
        config["step"], config["k"], data[0] = step, 3 / (2 + 0 * step), step
        model.steps += 1
    assert history == [[9, 9]] * 3
    assert len(traces) == calls == 2


def test_a_name_that_is_bound_to_a_traced_value_keeps_its_derivative():
    model = Model()
    f = pb.jit(model.apply)
    assert f(3.0) == 6

    def of_rate(k):
        model.k = k
        return f(3.0)

    assert pb.grad(of_rate)(2.0) == 3


def test_the_methods_of_arguments_are_followed():
    k = 2.0

    @dataclasses.dataclass
    class Spring:
        x: float

        def force(self):
            return k * self.x

    model = Model()
    f = pb.jit(lambda spring, model, g: g(model(spring.force())), static_argnums=(1, 2))
    g = lambda x: x + k
    assert f(Spring(1.0), model, g) == 6
    k = 3.0
    assert f(Spring(1.0), model, g) == 9
    model.k = 1.0
    assert f(Spring(1.0), model, g) == 6

"""A static argument may be passed by position or by keyword, however it is listed."""

import pickle

import pytest

import pullback as pb


def scaled(x, mode="same", *, times=1):
    return x * len(range(times)) * {"same": 1, "flipped": -1}[mode]


@pytest.mark.parametrize(
    "listed",
    [{"static_argnames": ["mode", "times"]}, {"static_argnums": 1, "static_argnames": "times"}],
)
def test_by_position_by_keyword_and_by_default(listed):
    f = pickle.loads(pickle.dumps(pb.jit(scaled, **listed)))
    assert f(2.0) == 2
    assert f(2.0, "flipped") == f(2.0, mode="flipped") == -2
    assert f(2.0, times=3, mode="flipped") == f(mode="flipped", x=2.0, times=3) == -6


def test_a_new_value_or_name_traces_again_and_nothing_else_does():
    traces = []

    def f(x, **options):
        traces.append(None)
        return x + options.get("a", 0) - options.get("b", 0)

    g = pb.jit(f, static_argnames=("a", "b"))
    assert [g(1, a=1), g(2, a=1), g(1, b=1), g(1, a=2), g(1, a=2, b=1), g(1, b=2, a=1)] == [
        *(2, 3, 0, 3, 2, 0)
    ]
    assert len(traces) == 5


def test_misuse():
    with pytest.raises(ValueError, match="no such parameter"):
        pb.jit(scaled, static_argnames="mood")
    with pytest.raises(TypeError, match="must be names"):
        pb.jit(scaled, static_argnames=1)
    with pytest.raises(TypeError, match="hashable"):
        pb.jit(scaled, static_argnames="mode")(1.0, mode=[])
